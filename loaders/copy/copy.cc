// The `query` action: copies a query's rows into a table of the warehouse, by column name.
#include <algorithm>

#include "base/log.h"
#include "loaders/action.h"
#include "loaders/copy/query.h"
#include "loaders/rows/remedy.h"
#include "loaders/rows/sink.h"
#include "loaders/rows/spool.h"
#include "loaders/rows/target.h"
#include "sql/dialect.h"
#include "sql/names.h"

namespace windlass::loaders {
namespace {

class CopyLoader : public Loader {
 public:
  CopyLoader(const plan::Copy& copy, StepQuery query) : copy_(copy), query_(std::move(query)) {}

  absl::Status Run(Attempt& attempt) const override {
    WL_ASSIGN(database::Connection* const source, query_.Connect(attempt));
    WL_ASSIGN(std::optional<database::Table> table, FindTable(attempt, copy_.into));
    WL_ASSIGN(std::unique_ptr<database::RowReader> reader, query_.Open(*source, attempt.bindings));

    const bool defining = NeedsDefining(copy_.into, table, reader->columns()) &&
                          !attempt.warehouse.dialect().abilities().loose_types;
    // Such a source's types promise nothing, so its values must choose those of new columns.
    const bool surveyed =
        defining && (source->dialect().abilities().loose_types || Untyped(*reader) != nullptr);
    const database::Store store = StoreOf(query_.database, *source);
    if (query_.in_warehouse() || surveyed) {
      absl::StatusOr<std::unique_ptr<database::RowReader>> spooled =
          Spool(attempt, *reader, surveyed ? &store : nullptr);
      if (!spooled.ok()) return At(spooled.status(), query_.sequence);
      reader = *std::move(spooled);
    }
    if (const database::Column* untyped = Untyped(*reader); defining && untyped != nullptr) {
      log::Warning(
          "{}: the query's column `{}` has no type and no value, so a new column for it is text",
          attempt.step.id, untyped->name);
    }
    WL_ASSIGN(const Target target,
              MakeTarget(attempt, copy_.into, std::move(table), reader->columns(), "the query"));
    if (copy_.into.write == plan::Write::kReplace) WL_TRY(EmptyTarget(attempt, target));

    const auto blame = [this](const absl::Status& error, const RowFault& fault) {
      return At(BlameRow(error, fault), query_.sequence);
    };
    WL_ASSIGN(const RowCounts counts, WriteRows(attempt, target, *reader, store, blame));
    return attempt.Ran({.sql = query_.sequence.sql,
                        .place = PlaceOf(query_.sequence),
                        .rows = counts.written,
                        .rows_read = counts.read,
                        .inserted = counts.inserted,
                        .updated = counts.updated});
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WL_ASSIGN(database::Connection* const source, query_.Connect(attempt));
    WL_ASSIGN(const bool ready, query_.Validate(*source, attempt.bindings, warnings));
    if (!ready) return CheckTarget(attempt, copy_.into, {}, "the query", warnings);
    WL_ASSIGN(const auto reader, query_.Open(*source, attempt.bindings));
    const database::Store store = StoreOf(query_.database, *source);
    WL_TRY(CheckTarget(attempt, copy_.into, reader->columns(), "the query", warnings, &store));
    return Untyped(*reader) == nullptr ? Expect(attempt, reader->columns()) : absl::OkStatus();
  }

  std::vector<Sequence> Sequences() const override { return {query_.sequence}; }

 private:
  // Tells `check` the columns that the table will have, unless a setup step may make it first.
  absl::Status Expect(Attempt& attempt, std::span<const database::Column> offered) const {
    database::Tables& tables = attempt.warehouse.tables();
    WL_ASSIGN(const std::optional<database::Table> table, tables.Describe(copy_.into.table));
    const bool made = table
                          ? NeedsDefining(copy_.into, table, offered)
                          : copy_.into.create && attempt.plan.steps[0].phase != plan::Phase::kSetup;
    if (!made) return absl::OkStatus();
    WL_ASSIGN(const std::string name, tables.QuoteTable(copy_.into.table));
    std::vector<database::Column>& columns = (*attempt.expected)[name];
    if (table && columns.empty()) columns = table->columns;
    const database::Table known{.columns = columns};
    for (const database::Column& column : offered) {
      if (known.Find(column.name) != nullptr) continue;
      columns.push_back({column.name, tables.TypeFor(column, false)});
    }
    return absl::OkStatus();
  }

  static const database::Column* Untyped(const database::RowReader& reader) {
    const auto found =
        std::ranges::find(reader.columns(), database::Kind::kAny, &database::Column::kind);
    return found == reader.columns().end() ? nullptr : &*found;
  }

  static absl::Status BlameRow(const absl::Status& error, const RowFault& fault) {
    if (fault.row == 0) return error;
    absl::Status blamed =
        Reworded(error, fmt::format("row {} of the query: {}", fault.row, MessageOf(error)));
    if (!fault.misfit) return blamed;
    return With(std::move(blamed), Detail::kNext,
                AdviceOn(error,
                         "correct the value or the column's type, or convert it in the query; then "
                         "run `windlass run`"));
  }

  const plan::Copy& copy_;
  const StepQuery query_;
};

absl::StatusOr<std::unique_ptr<Loader>> MakeCopyLoader(const plan::Plan& plan,
                                                       const plan::Step& step,
                                                       const Functions& /*functions*/) {
  const auto& copy = std::get<plan::Copy>(step.action);
  WL_TRY(With(sql::ParseTableName(copy.into.table).status(), Detail::kPlace,
              fmt::format("{}:{}", plan.file, step.line)));
  return MakeQueryLoader(plan, step, copy.query, copy.source, [&copy](StepQuery query) {
    return std::make_unique<CopyLoader>(copy, std::move(query));
  });
}

}  // namespace

template <>
ActionCode CodeOf<plan::Copy>() {
  return {.make = MakeCopyLoader};
}

}  // namespace windlass::loaders
