#include "engine/effects/bounds.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>

#include "base/words.h"
#include "database/tables.h"
#include "sql/url.h"

namespace windlass::engine {
namespace {

using Depth = BoundsAdvisor::Depth;

// What a column holds, and what settles it. Both are empty where bounds compare rightly.
struct BoundMisfit {
  std::string holds;
  std::string remedy;
};

// One column of one database.
class ComparedColumn {
 public:
  ComparedColumn(const plan::Database& database, database::Connection& connection,
                 const sql::BoundComparison& comparison)
      : database_(database), connection_(connection), name_(comparison.column) {
    const auto part = [&connection](const std::string& text, bool quoted) {
      return quoted ? sql::QuoteName(connection.dialect(), text) : text;
    };
    const sql::TableName& table = comparison.table;
    if (!table.schema.empty()) table_ = part(table.schema, table.schema_quoted) + ".";
    table_ += part(table.name, table.name_quoted);
    column_ = sql::QuoteName(connection.dialect(), name_);
  }

  const std::string& table() const { return table_; }

  BoundMisfit Misfit(Depth depth) {
    if (connection_.dialect().abilities().loose_types) {
      // The newest rows show a writer that has changed its ways.
      const int rows = depth == Depth::kCheck ? 10'000 : depth == Depth::kSample ? 100 : 8;
      BoundMisfit misfit = AmongRows(fmt::format(" ORDER BY _rowid_ DESC LIMIT {}", rows), rows);
      if (!misfit.holds.empty() || depth == Depth::kNewest) return misfit;
      return AmongRows(fmt::format(" LIMIT {}", rows), rows);
    }
    const auto table = connection_.tables().Describe(table_);
    const database::Column* column = table.ok() && *table ? (*table)->Find(name_) : nullptr;
    if (column == nullptr) return {};
    column_ = sql::QuoteName(connection_.dialect(), column->name);
    using database::Kind;
    if (column->kind == Kind::kInteger || column->kind == Kind::kDecimal ||
        column->kind == Kind::kFloat) {
      return {fmt::format("numbers ({})", column->type),
              "convert the bounds in the SQL, as `extract(epoch FROM :window_begin)` or "
              "`unix_timestamp(:window_begin)` does for seconds since 1970"};
    }
    if (column->kind != Kind::kText) return {};
    const std::string compared =
        fmt::format("SELECT 1 FROM {} t WHERE t.{} < :bound", table_, column_);
    if (connection_.Validate(compared, {{"bound", Instant{}}}).ok() &&
        AmongRows(std::string(connection_.dialect().FirstRowOnly()), 1).holds.empty()) {
      return {};
    }
    return {fmt::format("text ({})", column->type),
            "make it a time in the comparison, with `CAST`"};
  }

  Grain GrainOfValues() {
    if (!connection_.dialect().abilities().loose_types) {
      const auto table = connection_.tables().Describe(table_);
      const database::Column* column = table.ok() && *table ? (*table)->Find(name_) : nullptr;
      if (column == nullptr) return Grain::kUnknown;
      return column->kind == database::Kind::kDate ? Grain::kDates : Grain::kTimes;
    }
    const auto rows = connection_.Query(
        fmt::format("SELECT t.{0} FROM {1} t WHERE t.{0} IS NOT NULL LIMIT 1", column_, table_), {},
        1);
    if (!rows.ok() || rows->values.empty()) return Grain::kUnknown;
    const std::string text = FormatScalar(rows->values[0][0]);
    const bool date = text.size() == std::string_view("2024-01-31").size() && text[4] == '-';
    return date ? Grain::kDates : Grain::kTimes;
  }

  // 0 also where they cannot be counted.
  std::int64_t Nulls() {
    const auto rows = connection_.Query(
        fmt::format("SELECT count(*) FROM {} t WHERE t.{} IS NULL", table_, column_), {}, 1);
    std::int64_t count = 0;
    const bool counted = rows.ok() && !rows->values.empty() &&
                         absl::SimpleAtoi(FormatScalar(rows->values[0][0]), &count);
    return counted ? count : 0;
  }

 private:
  BoundMisfit AmongRows(const std::string& which, int most) {
    const auto rows =
        connection_.Query(fmt::format("SELECT t.{} FROM {} t{}", column_, table_, which), {}, most);
    if (!rows.ok()) return {};
    for (const std::vector<Scalar>& row : rows->values) {
      if (BoundMisfit misfit = OfValue(row[0]); !misfit.holds.empty()) return misfit;
    }
    return {};
  }

  std::string SetFormat(std::string_view format) const {
    return fmt::format("say `time_format = \"{}\"` for `{}`", format, database_.name);
  }

  BoundMisfit OfValue(const Scalar& value) const {
    if (std::holds_alternative<std::monostate>(value)) return {};
    const std::string text = FormatScalar(value);
    if (text.empty()) return {};
    if (double number = 0; absl::SimpleAtod(text, &number)) return OfNumber(std::abs(number));
    const auto digits = [&text](size_t at) {
      return at < text.size() && absl::ascii_isdigit(text[at]);
    };
    constexpr size_t kDate = std::string_view("2024-01-31").size();
    if (text.size() < kDate || !digits(0) || text[4] != '-' || text[7] != '-' || !digits(9)) {
      return {"text that does not start as 2024-01-31 does",
              "convert it to that form in the comparison"};
    }
    const std::string& format = database_.time_format;
    const std::string convert =
        database_.timezone == "UTC" && !format.starts_with("unix")
            ? fmt::format(
                  "compare `unixepoch({})` with `unixepoch(:window_begin)` and "
                  "`unixepoch(:window_end)`",
                  name_)
            : fmt::format("{}, and compare `unixepoch({})` with the bounds", SetFormat("unix"),
                          name_);
    const size_t sign = text.find_first_of("+-Zz", kDate);
    const bool utc =
        sign != std::string::npos && text.find_first_not_of("0:", sign + 1) == std::string::npos;
    if (sign != std::string::npos && !(utc && database_.timezone == "UTC")) {
      return {"times with an offset, which compare as text", convert};
    }
    const bool with_t = text.size() > kDate && text[kDate] == 'T';
    if (format.starts_with("unix")) return {"times as text", SetFormat(with_t ? "iso" : "sql")};
    if (text.size() == kDate || with_t == (format == "iso")) return {};
    return {fmt::format("times with {} before the hour", with_t ? "a `T`" : "a space"),
            SetFormat(with_t ? "iso" : "sql") + ", or " + convert};
  }

  BoundMisfit OfNumber(double number) const {
    // As seconds these are 1973 and the year 5138; 0 often stands for "never".
    constexpr double kFewestSeconds = 1e8;
    constexpr double kMostSeconds = 1e11;
    constexpr double kMostMilliseconds = 1e14;
    const std::string& format = database_.time_format;
    if (number == 0 || (number < kFewestSeconds && format == "unix")) return {};
    if (number < kFewestSeconds || number >= kMostMilliseconds) {
      return {"numbers",
              "convert the bounds to their unit in the SQL, as `julianday(:window_begin)` does, or "
              "`:window_begin * 1000` under `time_format = \"unix_ms\"`"};
    }
    const std::string fitting = number < kMostSeconds ? "unix" : "unix_ms";
    if (format == fitting) return {};
    return {fmt::format("numbers, which look like {}seconds since 1970",
                        number < kMostSeconds ? "" : "milli"),
            SetFormat(fitting)};
  }

  const plan::Database& database_;
  database::Connection& connection_;
  std::string name_;
  std::string table_;  // both as SQL
  std::string column_;
};

}  // namespace

std::vector<sql::BoundComparison> BoundComparisonsIn(const sql::Dialect& dialect,
                                                     std::span<const plan::Script> scripts,
                                                     const Bindings& vars) {
  std::vector<sql::BoundComparison> all;
  for (const plan::Script& script : scripts) {
    for (const sql::Statement& statement :
         sql::Split(dialect, script.text).value_or(std::vector<sql::Statement>())) {
      for (sql::BoundComparison& found : sql::FindBoundComparisons(dialect, statement.sql, vars)) {
        all.push_back(std::move(found));
      }
    }
  }
  return all;
}

Grain GrainOf(database::Connection& connection, std::span<const plan::Script> scripts,
              const Bindings& vars) {
  const plan::Database any;
  Grain grain = Grain::kUnknown;
  for (const auto& comparison : BoundComparisonsIn(connection.dialect(), scripts, vars)) {
    grain = std::max(grain, ComparedColumn(any, connection, comparison).GrainOfValues());
  }
  return grain;
}

void BoundsAdvisor::Look(const plan::Step& step, Depth depth, std::vector<std::string>& warnings) {
  const plan::Traits traits = step.traits();
  for (const plan::Script& script : step.clear) LookAt(step, "", script, depth, warnings);
  for (const plan::Script& script : traits.scripts) LookAt(step, "", script, depth, warnings);
  for (const plan::Script& script : traits.source_scripts) {
    LookAt(step, std::string(traits.source), script, depth, warnings);
  }
}

void BoundsAdvisor::LookAt(const plan::Step& step, const std::string& source,
                           const plan::Script& script, Depth depth,
                           std::vector<std::string>& warnings) {
  if (script.text.find_first_of("<>") == std::string::npos &&
      !absl::StrContains(absl::AsciiStrToLower(script.text), "between")) {
    return;
  }
  const plan::Database& database = source.empty() ? plan_.warehouse : plan_.sources.at(source);
  if (depth == Depth::kNewest && !sql::SourceDialect(database.url).abilities().loose_types) return;
  database::Connection* connection = connect_(source);
  if (connection == nullptr) return;
  const sql::Dialect& dialect = connection->dialect();
  for (const sql::Statement& statement :
       sql::Split(dialect, script.text).value_or(std::vector<sql::Statement>())) {
    for (const sql::BoundComparison& comparison :
         sql::FindBoundComparisons(dialect, statement.sql, plan_.VarsOf(step))) {
      ComparedColumn column(database, *connection, comparison);
      const std::string name = fmt::format("{}.{}", column.table(), comparison.column);
      if (!seen_.insert(fmt::format("{}\n{}\n{}", source, name, comparison.skips_nulls)).second) {
        continue;
      }
      const std::string place = fmt::format("{}:{}", script.file, script.line + statement.line - 1);
      if (const BoundMisfit misfit = column.Misfit(depth); !misfit.holds.empty()) {
        warnings.push_back(fmt::format(
            "{}: `{}` compares its window with `{}`, which holds {}, so it can miss rows; {}",
            place, step.id, name, misfit.holds, misfit.remedy));
      }
      if (depth != Depth::kCheck || !comparison.skips_nulls) continue;
      if (const std::int64_t nulls = column.Nulls(); nulls > 0) {
        warnings.push_back(fmt::format(
            "{}: `{}` is NULL in {}, which no window of `{}` takes; to load them in the first, add "
            "`OR (:first_window AND {} IS NULL)`",
            place, name, Counted(nulls, "row"), step.id, comparison.column));
      }
    }
  }
}

}  // namespace windlass::engine
