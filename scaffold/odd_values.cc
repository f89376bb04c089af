#include "scaffold/odd_values.h"

#include <algorithm>
#include <optional>

#include "database/value_text.h"
#include "sql/dialect.h"
#include "sql/zero_dates.h"

namespace windlass::scaffold {
namespace {

using database::Kind;

bool HoldsDates(const database::Column& column) {
  return column.kind == Kind::kDate || column.kind == Kind::kTimestamp ||
         column.kind == Kind::kInstant;
}

bool HoldsNumbers(const database::Column& column) {
  return column.kind == Kind::kInteger || column.kind == Kind::kDecimal ||
         column.kind == Kind::kFloat;
}

bool FitsItsColumn(const database::Column& column, const Scalar& value,
                   const std::string& time_format) {
  if (std::holds_alternative<std::monostate>(value)) return true;
  const auto* text = std::get_if<std::string>(&value);
  if (!HoldsDates(column)) return text == nullptr;
  if (text != nullptr) return database::Moment::Parse(*text).has_value();
  const auto* integer = std::get_if<std::int64_t>(&value);
  const double real = integer == nullptr ? std::get<double>(value) : 0;
  const std::string likely =
      FormatOfNumber(integer ? *integer : static_cast<std::int64_t>(std::clamp(real, -1e18, 1e18)));
  // An integer near 1970 may be in either format, but a small fraction is a Julian day.
  return likely.empty() ? integer != nullptr && time_format.starts_with("unix")
                        : likely == time_format;
}

// With loose types, numbers sort before text. So a column's lowest and highest values show whether
// it has both, and the usual stand-ins for a missing value, such as '' and 'n/a'.
std::optional<OddColumn> LooseOddity(const database::Column& column, const std::string& quoted,
                                     const Scalar& lowest, const Scalar& highest,
                                     const std::string& time_format) {
  const Scalar& odd = FitsItsColumn(column, lowest, time_format) ? highest : lowest;
  if (FitsItsColumn(column, odd, time_format)) return std::nullopt;
  if (std::holds_alternative<std::string>(highest)) {
    return OddColumn{
        column.name, fmt::format("CAST({} AS TEXT)", quoted),
        fmt::format("Not every value of {} is of its type {}, so it is copied as text.",
                    column.name, column.type)};
  }
  return OddColumn{column.name, quoted + " + 0",
                   fmt::format("{} holds numbers that are not in the source's time_format, so they "
                               "are copied as numbers. For times, read this table through a second "
                               "source with its own time_format.",
                               column.name)};
}

std::optional<OddColumn> ZeroDateOddity(const database::Column& column, const std::string& quoted,
                                        const sql::ZeroDateSql& dates, bool zero, bool as_text) {
  if (as_text) {
    return OddColumn{
        column.name, dates.as_text(quoted),
        fmt::format("{} has dates that no calendar has, so it is copied as text.", column.name)};
  }
  if (!zero) return std::nullopt;
  return OddColumn{
      column.name, fmt::format("CASE WHEN NOT ({}) THEN {} END", dates.is_zero(quoted), quoted),
      fmt::format("The zero date in {} is copied as NULL.", column.name), /*still_time=*/true};
}

}  // namespace

std::string FormatOfNumber(std::int64_t number) {
  constexpr std::int64_t kLeast = 100'000'000;  // 1973, and above any date written as 20050525
  constexpr std::int64_t kMost = 10'000'000'000;
  if (number >= kLeast && number < kMost) return "unix";
  return number >= kLeast * 1000 && number < kMost * 1000 ? "unix_ms" : "";
}

absl::StatusOr<std::vector<OddColumn>> FindOddColumns(database::Connection& source,
                                                      const database::Table& table,
                                                      const std::vector<std::string>& key,
                                                      const std::string& time_format) {
  const bool loose = source.dialect().abilities().loose_types;
  const sql::ZeroDateSql* dates = source.dialect().zero_dates();
  std::vector<const database::Column*> suspects;
  std::vector<std::string> firsts;
  std::vector<std::string> seconds;
  for (const database::Column& column : table.columns) {
    const std::string quoted = source.tables().Quote(column.name);
    if (loose && (HoldsDates(column) || HoldsNumbers(column))) {
      firsts.push_back(fmt::format("min({})", quoted));
      seconds.push_back(fmt::format("max({})", quoted));
    } else if (dates != nullptr && HoldsDates(column)) {
      firsts.push_back(fmt::format("max({})", dates->is_zero(quoted)));
      seconds.push_back(fmt::format("max({})", dates->is_impossible(quoted)));
    } else {
      continue;
    }
    suspects.push_back(&column);
  }
  std::vector<OddColumn> found;
  if (suspects.empty()) return found;
  // Two rows, so that the result is no wider than the table.
  WL_ASSIGN(const database::Rows seen,
            source.Query(fmt::format("SELECT {0} FROM {2} UNION ALL SELECT {1} FROM {2}",
                                     fmt::join(firsts, ", "), fmt::join(seconds, ", "), table.sql),
                         {}, 2));
  database::Rows defaults;
  if (dates != nullptr) {
    WL_ASSIGN(defaults,
              source.Query(dates->zero_defaults(), {{"schema", table.schema}, {"name", table.name}},
                           database::Connection::kAllRows));
  }
  for (size_t i = 0; i < suspects.size(); ++i) {
    const database::Column& column = *suspects[i];
    const std::string quoted = source.tables().Quote(column.name);
    const Scalar& first = seen.values[0][i];
    const Scalar& second = seen.values[1][i];
    std::optional<OddColumn> odd;
    if (dates == nullptr) {
      odd = LooseOddity(column, quoted, first, second, time_format);
    } else {
      const bool zero =
          FormatScalar(first) == "1" || std::ranges::any_of(defaults.values, [&](const auto& row) {
            return FormatScalar(row[0]) == column.name;
          });
      const bool in_key = std::ranges::count(key, column.name) > 0;
      odd = ZeroDateOddity(column, quoted, *dates, zero,
                           FormatScalar(second) == "1" || (zero && in_key));
    }
    if (odd) found.push_back(*std::move(odd));
  }
  return found;
}

}  // namespace windlass::scaffold
