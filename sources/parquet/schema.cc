#include "sources/parquet/schema.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>
#include <utility>

#include "database/tables.h"
#include "database/value_text.h"

namespace windlass::sources::parquet {
namespace {

using ScratchFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// A file ends with its footer, the footer's size in four bytes, and "PAR1".
constexpr std::int64_t kTrailerSize = 8;

// Changes the types in a footer, which is in Thrift's compact encoding, to some that libduckdb
// reads whole.
void RetypeNanos(const TopColumn& column, std::string& footer) {
  std::vector<std::pair<std::string, std::string>> changes = {
      // TIMESTAMP and TIME, in NANOS: isAdjustedToUTC becomes false.
      {"\x8c\x11\x1c\x3c", "\x8c\x12\x1c\x3c"},
      {"\x7c\x11\x1c\x3c", "\x7c\x12\x1c\x3c"}};
  // INT96, with or without a length, becomes twelve plain bytes. Its repetition and name follow.
  for (const char repetition : {'\0', '\2', '\4'}) {
    for (const char* before : {"\x15\x06\x25", "\x15\x06\x15\x18\x15"}) {
      if (!column.int96) break;
      changes.emplace_back(fmt::format("{}{}\x18", before, repetition),
                           fmt::format("\x15\x0e\x15\x18\x15{}\x18", repetition));
    }
  }
  absl::StrReplaceAll(changes, &footer);
}

// A nameless copy of the file with RetypeNanos applied. Null leaves the cause in `errno`.
ScratchFile RetypedCopy(const File& file, const TopColumn& column) {
  ScratchFile copy(std::tmpfile(), std::fclose);
  const auto take = [&file](std::string& bytes, std::int64_t from, std::int64_t size) {
    bytes.resize(size);
    return pread(file.descriptor(), bytes.data(), size, from) == size;
  };
  const auto put = [&copy](const std::string& bytes) {
    return std::fwrite(bytes.data(), 1, bytes.size(), copy.get()) == bytes.size();
  };
  std::string bytes;
  std::uint32_t size = 0;
  bool good = copy != nullptr && take(bytes, file.size_on_disk() - kTrailerSize, sizeof size);
  if (good) std::memcpy(&size, bytes.data(), sizeof size);
  const std::int64_t footer = file.size_on_disk() - kTrailerSize - size;
  constexpr std::int64_t kPiece = 1 << 20;
  for (std::int64_t at = 0; good && at < footer; at += kPiece) {
    good = take(bytes, at, std::min(kPiece, footer - at)) && put(bytes);
  }
  good = good && take(bytes, footer, size);
  RetypeNanos(column, bytes);
  size = static_cast<std::uint32_t>(bytes.size());
  bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append("PAR1");
  if (!good || !put(bytes) || std::fflush(copy.get()) != 0) copy.reset();
  return copy;
}

// An INT96 begins with the nanoseconds of its day, lowest byte first.
bool Int96HasNanos(std::string_view bytes) {
  std::int64_t nanos = 0;
  if (bytes.size() == 12) std::memcpy(&nanos, bytes.data(), sizeof nanos);
  return nanos % 1000 != 0;
}

// Nested values come as JSON, where bytes are \\x and hexadecimal digits.
bool HasInt96Nanos(const database::Value& value) {
  if (value.tag != database::Value::Tag::kText) return Int96HasNanos(value.text);
  constexpr std::string_view kMark = R"("\\x)";
  std::string_view rest = value.text;
  for (size_t at = rest.find(kMark); at != std::string_view::npos; at = rest.find(kMark)) {
    rest.remove_prefix(at + kMark.size());
    std::string bytes;
    if (database::AppendUnhexed(bytes, rest.substr(0, rest.find('"'))) && Int96HasNanos(bytes)) {
      return true;
    }
  }
  return false;
}

absl::StatusOr<bool> HasNanos(database::Connection& engine, const std::string& retyped,
                              const TopColumn& column, size_t place) {
  const std::string values = fmt::format("SELECT #{} AS v FROM {}", place + 1, ScanOf(retyped));
  if (column.zoned_nanos) {
    WL_ASSIGN(const database::Rows found,
              engine.Query(fmt::format(R"(SELECT 1 FROM ({}) WHERE regexp_matches(CAST(v AS )"
                                       R"(VARCHAR), '\d\d:\d\d:\d\d\.\d{{7}}') LIMIT 1)",
                                       values),
                           {}, 1));
    if (!found.values.empty()) return true;
  }
  if (!column.int96) return false;
  WL_ASSIGN(const auto reader, engine.tables().Read(values, {}));
  for (std::array<database::Value, 1> row;;) {
    WL_ASSIGN(const bool more, reader->Next(row));
    if (!more || HasInt96Nanos(row[0])) return more;
  }
}

}  // namespace

std::string PathOfDescriptor(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

std::string ScanOf(const std::string& path) {
  return fmt::format("read_parquet('{}', hive_partitioning = false)", path);
}

absl::StatusOr<std::vector<TopColumn>> ReadSchema(database::Connection& engine,
                                                  const std::string& path) {
  WL_ASSIGN(
      const database::Rows elements,
      engine.Query("SELECT name, num_children, precision, type, logical_type, converted_type, "
                   "(SELECT created_by FROM parquet_file_metadata(:path)), repetition_type "
                   "FROM parquet_schema(:path)",
                   {{"path", path}}, database::Connection::kAllRows));
  constexpr std::int64_t kMostDigits = 38;
  std::vector<TopColumn> columns;
  // The first is the root, and each is followed by those that are nested in it.
  std::int64_t nested = 0;
  for (size_t i = 1; i < elements.values.size(); ++i) {
    const auto text = [&](size_t field) { return FormatScalar(elements.values[i][field]); };
    if (nested <= 0) {
      columns.push_back({text(0)});
      // The format says so of its old types. Spark and Hive, unlike Impala, write INT96 in UTC.
      const bool old_type = text(5).starts_with("TIMESTAMP_") && elements.values[i][4] == Scalar();
      columns.back().unmarked_utc =
          text(7) != "REPEATED" &&
          (old_type || (text(3) == "INT96" && text(6).starts_with("parquet-mr")));
    } else {
      --nested;
    }
    nested += database::ParseInteger(text(1)).value_or(0);
    TopColumn& column = columns.back();
    if (database::ParseInteger(text(2)) > kMostDigits) column.long_decimal = true;
    if (text(3) == "INT96") column.int96 = true;
    if (absl::StrContains(text(4), "isAdjustedToUTC=1") &&
        absl::StrContains(text(4), "NanoSeconds")) {
      column.zoned_nanos = true;
    }
  }
  return columns;
}

absl::StatusOr<std::string> LossIn(database::Connection& engine, const File& file,
                                   const TopColumn& column, size_t place) {
  if (column.long_decimal) return "is a decimal of more than 38 digits";
  if (!column.zoned_nanos && !column.int96) return "";
  const ScratchFile copy = RetypedCopy(file, column);
  if (copy == nullptr) {
    return Failed(
        fmt::format("a temporary copy cannot be made: {}", std::generic_category().message(errno)));
  }
  const std::string path = PathOfDescriptor(fileno(copy.get()));
  WL_ASSIGN(const std::vector<TopColumn> retyped, ReadSchema(engine, path));
  if (place >= retyped.size() || retyped[place].zoned_nanos ||
      (column.int96 && retyped[place].int96)) {
    return "may have nanoseconds, which would be cut";
  }
  WL_ASSIGN(const bool cut, HasNanos(engine, path, column, place));
  return cut ? "has nanoseconds, which would be cut" : "";
}

}  // namespace windlass::sources::parquet
