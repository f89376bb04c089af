#include <algorithm>

#include "database/errors.h"
#include "database/postgres/bulk.h"
#include "database/postgres/script.h"
#include "database/value_text.h"
#include "sql/dialects/dialects.h"

namespace windlass::database::postgres {
namespace {

// Of the type that the value has as a parameter.
absl::StatusOr<std::string> ConstantOf(Client& client, const Scalar& value) {
  if (std::holds_alternative<std::monostate>(value)) return "NULL";
  WL_ASSIGN(const std::string literal, Literal(client, FormatScalar(value)));
  const char* type = "";
  if (std::holds_alternative<bool>(value)) type = "::boolean";
  if (std::holds_alternative<double>(value)) type = "::numeric";
  if (std::holds_alternative<Instant>(value)) type = "::timestamptz";
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    type = *integer == static_cast<std::int32_t>(*integer) ? "::integer" : "::bigint";
  }
  return fmt::format("({}{})", literal, type);
}

// The types must match too, since the binary format does not tell one from another.
absl::Status CheckShape(const std::vector<Column>& announced, const PGresult* shape) {
  std::vector<Column> found(PQnfields(shape));
  for (int i = 0; i < PQnfields(shape); ++i) {
    found[i] = {.name = PQfname(shape, i), .oid = PQftype(shape, i)};
  }
  WL_TRY(CheckSameColumns(announced, found));
  const auto same_type = [](const Column& a, const Column& b) {
    return a.expression || a.oid == b.oid;
  };
  return std::ranges::equal(announced, found, same_type) ? absl::OkStatus() : ColumnsChanged();
}

// Undoes COPY's escapes in place, and returns the new end.
char* Unescape(char* from, const char* end) {
  char* to = from;
  while (from < end) {
    char c = *from++;
    if (c == '\\' && from < end) {
      c = *from++;
      const size_t place = std::string_view("bfnrtv").find(c);
      if (place != std::string_view::npos) c = "\b\f\n\r\t\v"[place];
    }
    *to++ = c;
  }
  return to;
}

}  // namespace

absl::StatusOr<std::unique_ptr<CopyReader>> CopyReader::Make(Client& client, std::string_view sql,
                                                             const Bindings& bindings,
                                                             std::vector<Column> columns) {
  WL_ASSIGN(sql::BoundSql filled,
            sql::BindAsLiterals(sql::Postgres(), sql, bindings, [&client](const Scalar& value) {
              return ConstantOf(client, value);
            }));
  auto reader = std::make_unique<CopyReader>(client, std::move(filled.sql), std::move(columns));
  reader->unlocked_ = !client.in_transaction();
  return reader;
}

CopyReader::CopyReader(Client& client, std::string sql, std::vector<Column> columns)
    : client_(client),
      sql_(std::move(sql)),
      columns_(std::move(columns)),
      bytes_(columns_.size()) {}

CopyReader::~CopyReader() {
  if (copying_ && client_.alive()) client_.Abandon();
}

// With `row_security` off, a policy is an error. The warehouse needs it on again, to write.
std::string CopyReader::SeeingAllRows(const std::string& statement) const {
  const Settings& settings = client_.settings();
  if (settings.accept_row_security) return statement;
  return fmt::format("SET LOCAL row_security = off; {}{}", statement,
                     settings.role == Role::kSource ? "" : "; SET LOCAL row_security TO DEFAULT");
}

absl::Status CopyReader::CheckRowSecurity() {
  return RunScript(client_,
                   SeeingAllRows(fmt::format("SELECT FROM (\n{}\n) AS query LIMIT 0", sql_)))
      .status();
}

absl::Status CopyReader::Start(const char* format) {
  // COPY does not describe its columns. The SELECT does, and locks them until the COPY has ended.
  const std::string describe =
      unlocked_ ? fmt::format("SELECT * FROM (\n{}\n) AS query LIMIT 0; ", sql_) : "";
  const std::string copy =
      fmt::format("{}COPY (\n{}\n) TO STDOUT (FORMAT {})", describe, sql_, format);
  // Behind a pooler, a source's session cannot be made read-only as a whole.
  const bool writer = client_.settings().role == Role::kWarehouse;
  // A role's own settings could round floats, spell bytes and intervals in other ways, or have an
  // index return only some of its rows.
  WL_ASSIGN(
      const std::vector<Result> results,
      RunScript(client_,
                fmt::format("SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; "
                            "SET LOCAL IntervalStyle = postgres; "
                            "SET LOCAL gin_fuzzy_search_limit = 0; {}{}",
                            writer ? "" : "SET TRANSACTION READ ONLY; ", SeeingAllRows(copy))));
  copying_ = true;
  return unlocked_ ? CheckShape(columns_, results[results.size() - 2].get()) : absl::OkStatus();
}

absl::StatusOr<std::span<char>> CopyReader::NextMessage(const char* format) {
  if (!copying_) WL_TRY(Start(format));
  while (true) {
    char* data = nullptr;
    const int size = PQgetCopyData(client_.handle(), &data, /*async=*/1);
    message_.reset(data);
    if (size > 0) return std::span<char>(data, size);
    copying_ = false;
    if (size == -2) return client_.Lost();
    if (size == -1) {
      WL_TRY(CollectResults(client_).status());
      return std::span<char>();
    }
    WL_TRY(client_.AwaitInput());
    copying_ = true;
  }
}

absl::StatusOr<std::string_view> CopyReader::NextBinary() {
  WL_ASSIGN(const std::span<char> message, NextMessage("binary"));
  return std::string_view(message.data(), message.size());
}

absl::StatusOr<bool> CopyReader::Next(std::span<Value> row) {
  WL_ASSIGN(const std::span<char> line, NextMessage("text"));
  if (line.empty()) return false;
  char* field = line.data();
  char* const last = field + line.size() - 1;  // the newline
  for (size_t i = 0; i < row.size(); ++i) {
    if (field > last) return ColumnsChanged();
    char* end = field;
    bool escaped = false;
    for (; end < last && *end != '\t'; ++end) escaped |= *end == '\\';
    if (escaped && end - field == 2 && field[1] == 'N') {
      row[i] = Value();
    } else if (columns_[i].kind == Kind::kBoolean) {
      row[i] = Value::Integer(*field == 't' ? 1 : 0);
    } else if (columns_[i].kind == Kind::kBytes && end - field >= 3) {
      bytes_[i].clear();
      if (!AppendUnhexed(bytes_[i], {field + 3, end}))
        return Failed("bytes came in a strange form");
      row[i] = Value::Bytes(bytes_[i]);
    } else {
      row[i] = Value::Text({field, escaped ? Unescape(field, end) : end});
    }
    field = end + 1;
  }
  if (field <= last) return ColumnsChanged();
  return true;
}

}  // namespace windlass::database::postgres
