// Exports as Parquet: the rows go into a table of libduckdb's own, which then writes the file.
#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/sha256.h"
#include "database/file_engine.h"
#include "database/value_text.h"
#include "loaders/export/writers.h"
#include "loaders/rows/spool.h"
#include "sql/dialect.h"
#include "sql/names.h"

namespace windlass::loaders::exports {
namespace {

using database::Column;
using database::Form;
using database::Kind;

// Of a decimal that libduckdb writes.
constexpr int kParquetDigits = 38;

// Whether its type does not say how many digits its values have, or says too many.
bool IsOpenDecimal(const Column& column, bool loose_types) {
  return column.kind == Kind::kDecimal &&
         (loose_types || column.precision < 0 || column.scale < 0 ||
          std::max(column.precision, column.scale) > kParquetDigits);
}

// Passes rows on, and notes how many digits their numbers need.
class DigitSurvey final : public database::RowReader {
 public:
  explicit DigitSurvey(database::RowReader& rows) : rows_(rows), needs_(rows.columns().size()) {}

  const std::vector<Column>& columns() const override { return rows_.columns(); }

  absl::StatusOr<bool> Next(std::span<database::Value> row) override {
    WL_ASSIGN(const bool found, rows_.Next(row));
    for (size_t i = 0; found && i < row.size(); ++i) {
      const Kind kind = columns()[i].kind;
      if (kind == Kind::kDecimal || kind == Kind::kInteger || kind == Kind::kAny) {
        See(row[i], needs_[i]);
      }
    }
    return found;
  }

  // One type for all windows where it can be, since readers take many files for one table.
  Column TypeFor(size_t place, const Column& declared, bool loose_types) const {
    constexpr std::int64_t kUsualScale = 18;
    const Need& need = needs_[place];
    // Such a database keeps doubles, and would read a wide decimal back as text.
    if (loose_types && declared.scale < 0 && need.doubles) return {.kind = Kind::kFloat};
    if (declared.precision > 0 && declared.precision <= kParquetDigits &&
        need.fraction <= declared.scale && need.whole + declared.scale <= declared.precision) {
      return {.kind = Kind::kDecimal, .precision = declared.precision, .scale = declared.scale};
    }
    if (need.whole + need.fraction > kParquetDigits) return {.kind = Kind::kText};
    const std::int64_t scale =
        std::clamp(declared.scale >= 0 ? std::int64_t{declared.scale} : kUsualScale, need.fraction,
                   kParquetDigits - need.whole);
    return {.kind = Kind::kDecimal, .precision = kParquetDigits, .scale = static_cast<int>(scale)};
  }

 private:
  struct Need {
    std::int64_t whole = 0;
    std::int64_t fraction = 0;
    bool doubles = true;  // hold all the values
  };

  void See(const database::Value& value, Need& need) {
    if (value.null()) return;
    constexpr std::int64_t kExact = std::int64_t{1} << 53;
    const bool small = value.tag == database::Value::Tag::kInteger && value.integer >= -kExact &&
                       value.integer <= kExact;
    need.doubles = need.doubles && (small || value.tag == database::Value::Tag::kFloat);
    text_ = value.text;
    if (value.tag == database::Value::Tag::kInteger) database::AppendInteger(text_, value.integer);
    if (value.tag == database::Value::Tag::kFloat) database::AppendFloat(text_, value.real);
    // No decimal holds NaN.
    const auto number = database::Decimal::Parse(text_);
    need.whole = std::max<std::int64_t>(need.whole, number ? number->point : kParquetDigits + 1);
    if (number) need.fraction = std::max(need.fraction, number->fraction_digits());
  }

  database::RowReader& rows_;
  std::vector<Need> needs_;
  std::string text_;
};

// Whether Parquet has no exact type for it. libduckdb would write a HUGEINT as a double, an
// interval in milliseconds, and a time of day without its offset.
bool ParquetLacks(const Column& column) {
  return column.form == Form::kWhole || column.form == Form::kDuration ||
         column.form == Form::kUnion || column.kind == Kind::kOther ||
         std::ranges::any_of(column.parts, ParquetLacks);
}

Column InParquet(const Column& column) {
  if (ParquetLacks(column)) return {.kind = column.kind == Kind::kJson ? Kind::kJson : Kind::kText};
  return column;
}

absl::Status RefuseAlikeNames(const std::vector<Column>& columns) {
  std::set<std::string> names;
  for (const Column& column : columns) {
    if (names.insert(absl::AsciiStrToLower(column.name)).second) continue;
    return With(Failed(fmt::format("the query has the column `{}` twice, but for letter case",
                                   column.name)),
                Detail::kNext, "drop or rename one of them");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::int64_t> FillTable(Attempt& attempt, database::RowReader& rows,
                                       const database::Store& source,
                                       database::Connection& engine) {
  WL_ASSIGN(const std::optional<database::Table> table, engine.tables().Describe("exported"));
  WL_CHECK(table.has_value());
  // In the source's zone, so that times without one stay as they are.
  const database::Store target{&engine.dialect(), source.zone};
  std::vector<database::Fitter> fitters;
  fitters.reserve(table->columns.size());
  for (size_t i = 0; i < table->columns.size(); ++i) {
    fitters.emplace_back(rows.columns()[i], source, table->columns[i], target);
  }
  WL_ASSIGN(const auto writer, engine.tables().Write(*table, table->columns, {}));
  std::vector<database::Value> row(fitters.size());
  for (std::int64_t count = 1;; ++count) {
    WL_ASSIGN(const bool found, rows.Next(row));
    if (!found) return writer->Finish();
    for (size_t i = 0; i < row.size(); ++i) {
      if (!fitters[i].Fit(row[i])) return Unwritable(count, rows.columns()[i], fitters[i].why());
    }
    WL_TRY(writer->Add(row));
    if (count % 1024 != 0) continue;
    WL_TRY(attempt.watch.Check());
    attempt.Progress(count);
  }
}

}  // namespace

absl::StatusOr<std::int64_t> WriteParquet(Attempt& attempt, database::RowReader& rows,
                                          const database::Store& source, const Draft& draft) {
  WL_TRY(RefuseAlikeNames(rows.columns()));
  // Where rows wait that outgrow libduckdb's memory. A killed attempt may have left it.
  const std::string overflow =
      fmt::format("{}/export-{}", attempt.plan.state, HexSha256(attempt.step.id).substr(0, 16));
  const absl::Cleanup remover = [&overflow] {
    std::error_code litter;
    std::filesystem::remove_all(overflow, litter);
  };
  WL_ASSIGN(const auto engine, database::ConnectFileEngine(source.zone.name(), attempt.watch));
  WL_TRY(engine->Execute("SET temp_directory = :path", {{"path", overflow}}).status());

  const bool loose_types = source.dialect->abilities().loose_types;
  const auto is_open = [loose_types](const Column& column) {
    return IsOpenDecimal(column, loose_types);
  };
  DigitSurvey survey(rows);
  std::unique_ptr<database::RowReader> spooled;
  if (loose_types || std::ranges::any_of(rows.columns(), is_open)) {
    WL_ASSIGN(spooled, Spool(attempt, survey, loose_types ? &source : nullptr));
  }
  database::RowReader& surveyed = spooled ? *spooled : rows;

  std::vector<std::string> definitions;
  definitions.reserve(surveyed.columns().size());
  for (const Column& column : surveyed.columns()) {
    const Column kept = is_open(column) ? survey.TypeFor(definitions.size(), column, loose_types)
                                        : InParquet(column);
    if (is_open(column) && kept.kind == Kind::kText) {
      log::Warning("{}: column `{}` is written as text, since no decimal of {} digits holds it",
                   attempt.step.id, column.name, kParquetDigits);
    }
    definitions.push_back(engine->tables().Quote(column.name) + " " +
                          engine->tables().TypeFor(kept, false));
  }
  WL_TRY(engine->Begin(database::Durability::kLater));
  WL_TRY(engine->tables().Define(
      fmt::format("CREATE TABLE exported ({})", absl::StrJoin(definitions, ", "))));
  WL_ASSIGN(const std::int64_t count, FillTable(attempt, surveyed, source, *engine));
  WL_TRY(engine
             ->Execute("COPY exported TO :path (FORMAT parquet, USE_TMP_FILE false)",
                       {{"path", draft.path()}})
             .status());
  return count;
}

}  // namespace windlass::loaders::exports
