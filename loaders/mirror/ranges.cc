#include "loaders/mirror/ranges.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <sstream>

#include "base/sha256.h"
#include "sources/packed_row.h"

namespace windlass::loaders::mirror {
namespace {

constexpr std::int64_t kMostRanges = 4096;
constexpr std::int64_t kNarrowest = 128;
// Further from zero, the bounds of a range might not fit in 64 bits.
constexpr std::int64_t kFarthestKey = std::int64_t{1} << 62;

std::string RangeSql(const Ends& ends, const Chosen& table, const Ranges& ranges) {
  const std::string key = ends.source->connection().tables().Quote(table.columns[0].name);
  return ends.source->Quotient(
      ranges.kind == Ranges::Kind::kText ? ends.source->TextHash(key) : key, ranges.width);
}

// A decimal integer of any length, modulo 2^64.
std::uint64_t Wrapped(const std::string& text) {
  std::uint64_t number = 0;
  for (const char c : text) {
    if (c != '-') number = number * 10 + static_cast<std::uint64_t>(c - '0');
  }
  return text.starts_with('-') ? 0 - number : number;
}

absl::StatusOr<Ranges> ChooseRanges(const Ends& ends, const Chosen& table) {
  using database::Kind;
  const database::Column& first = table.columns[0];
  if (table.key_width == 0) return Ranges();
  if (first.kind == Kind::kText || first.kind == Kind::kUuid) return Ranges{Ranges::Kind::kText, 4};
  if (first.kind != Kind::kInteger) return Ranges();
  database::Connection& source = ends.source->connection();
  const std::string list = fmt::format("coalesce(min({0}), 0), coalesce(max({0}), 0)",
                                       source.tables().Quote(first.name));
  WL_ASSIGN(const database::Rows ends_of_key, source.Query(SourceQuery(table, list, ""), {}, 1));
  const auto low = database::ParseInteger(FormatScalar(ends_of_key.values.at(0).at(0)));
  const auto high = database::ParseInteger(FormatScalar(ends_of_key.values.at(0).at(1)));
  if (!low || !high || *low <= -kFarthestKey || *high >= kFarthestKey) return Ranges();
  Ranges ranges{Ranges::Kind::kInteger, kNarrowest};
  while ((*high - *low) / ranges.width > kMostRanges) ranges.width *= 2;
  return ranges;
}

void Widen(Ranges& ranges, std::int64_t width) {
  std::map<std::int64_t, Ranges::Sum> joined;
  for (const auto& [range, sum] : ranges.sums) {
    Ranges::Sum& into = joined[range / (width / ranges.width)];
    into.rows += sum.rows;
    into.hash += sum.hash;
  }
  ranges.sums = std::move(joined);
  ranges.width = width;
}

// The keys of the wanted ranges as a few spans, which an index can find. The smallest gaps between
// them are included.
std::string KeySpans(const std::string& key, std::int64_t width,
                     const std::set<std::int64_t>& wanted) {
  constexpr size_t kMostSpans = 200;
  std::vector<std::pair<std::int64_t, std::int64_t>> spans;
  for (std::int64_t gap = 1; spans.empty() || spans.size() > kMostSpans; gap *= 2) {
    spans.clear();
    for (const std::int64_t range : wanted) {
      if (spans.empty() || range - spans.back().second > gap) spans.emplace_back(range, range);
      spans.back().second = range;
    }
  }
  const auto between = [&](std::string* list, const std::pair<std::int64_t, std::int64_t>& span) {
    const auto [first, last] = span;
    *list += fmt::format("{} BETWEEN {} AND {}", key,
                         first > 0 ? first * width : (first - 1) * width + 1,
                         last < 0 ? last * width : (last + 1) * width - 1);
  };
  return "(" + absl::StrJoin(spans, " OR ", between) + ")";
}

}  // namespace

std::int64_t Ranges::rows() const {
  std::int64_t total = 0;
  for (const auto& [range, sum] : sums) total += sum.rows;
  return total;
}

std::int64_t Ranges::RowsIn(std::int64_t range) const {
  const auto found = sums.find(range);
  return found == sums.end() ? 0 : found->second.rows;
}

std::optional<std::int64_t> Ranges::RangeOf(std::string_view row) const {
  if (kind == Kind::kWhole) return 0;
  database::Value key;
  sources::UnpackValues(row, {&key, 1});
  if (kind == Kind::kText) {
    static thread_local Sha256 hasher;
    const Digest digest = hasher.Add(key.text).Finish();
    return (digest[0] << 4 | digest[1] >> 4) / width;
  }
  const std::optional<std::int64_t> number =
      key.tag == database::Value::Tag::kInteger ? key.integer : database::ParseInteger(key.text);
  return number ? std::optional(*number / width) : std::nullopt;
}

std::string Ranges::Text() const {
  std::string text = fmt::format("{} {}", static_cast<char>(kind), width);
  for (const auto& [range, sum] : sums) text += fmt::format(" {} {} {}", range, sum.rows, sum.hash);
  return text;
}

std::optional<Ranges> Ranges::Parse(const std::string& text) {
  std::istringstream words(text);
  char kind = 0;
  Ranges ranges;
  if (!(words >> kind >> ranges.width) || ranges.width <= 0) return std::nullopt;
  ranges.kind = static_cast<Kind>(kind);
  std::int64_t range = 0;
  for (Sum sum; words >> range >> sum.rows >> sum.hash;) ranges.sums[range] = sum;
  return ranges;
}

absl::StatusOr<std::optional<Ranges>> HashRanges(const Ends& ends, const Chosen& table,
                                                 std::optional<Ranges>& known) {
  const std::string hash = ends.source->RowHash(table.columns);
  // The hashes and the rows must be of one instant.
  if (hash.empty() || !table.source.steady || table.source.view) {
    known.reset();
    return std::nullopt;
  }
  WL_ASSIGN(Ranges ranges, ChooseRanges(ends, table));
  if (known && known->kind != ranges.kind) known.reset();
  if (known) {
    ranges.width = std::max(ranges.width, known->width);
    Widen(*known, ranges.width);
  }
  const bool whole = ranges.kind == Ranges::Kind::kWhole;
  const std::string list =
      fmt::format("{}, count(*), sum({})", whole ? "0" : RangeSql(ends, table, ranges), hash);
  WL_ASSIGN(
      const database::Rows rows,
      ends.source->connection().Query(SourceQuery(table, list, "") + (whole ? "" : " GROUP BY 1"),
                                      {}, database::Connection::kAllRows));
  for (const std::vector<Scalar>& row : rows.values) {
    const auto range = database::ParseInteger(FormatScalar(row[0]));
    const auto count = database::ParseInteger(FormatScalar(row[1]));
    // A sum that came as a double has lost its last digits.
    if (!range || !count || std::holds_alternative<double>(row[2])) {
      known.reset();
      return std::nullopt;
    }
    if (*count > 0) ranges.sums[*range] = {*count, Wrapped(FormatScalar(row[2]))};
  }
  return ranges;
}

std::set<std::int64_t> ChangedRanges(const Ranges& before, const Ranges& after) {
  std::set<std::int64_t> changed;
  for (const auto& [range, sum] : before.sums) {
    if (!after.sums.contains(range)) changed.insert(range);
  }
  for (const auto& [range, sum] : after.sums) {
    const auto found = before.sums.find(range);
    if (found == before.sums.end() || found->second != sum) changed.insert(range);
  }
  return changed;
}

std::string SourceCondition(const Ends& ends, const Chosen& table, const Ranges& ranges,
                            const std::set<std::int64_t>& wanted) {
  std::string exact =
      fmt::format("{} IN ({})", RangeSql(ends, table, ranges), absl::StrJoin(wanted, ", "));
  if (ranges.kind != Ranges::Kind::kInteger) return exact;
  const std::string key = ends.source->connection().tables().Quote(table.columns[0].name);
  return exact + " AND " + KeySpans(key, ranges.width, wanted);
}

std::string WarehouseCondition(const Ends& ends, const database::Column& key, const Ranges& ranges,
                               const std::set<std::int64_t>& wanted) {
  if (ranges.kind != Ranges::Kind::kInteger || key.kind == database::Kind::kText) return "";
  return KeySpans(ends.attempt.warehouse.tables().Quote(key.name), ranges.width, wanted);
}

}  // namespace windlass::loaders::mirror
