// The `query` action: copies a query's rows into a table of the warehouse, by column name.
#include <algorithm>

#include "base/log.h"
#include "loaders/action.h"
#include "loaders/copy/by_dialect.h"
#include "loaders/rows/remedy.h"
#include "loaders/rows/sink.h"
#include "loaders/rows/spool.h"
#include "loaders/rows/target.h"
#include "loaders/sql/sql.h"
#include "sql/dialect.h"
#include "sql/url.h"

namespace windlass::loaders {
namespace {

class CopyLoader : public Loader {
 public:
  CopyLoader(const plan::Copy& copy, const plan::Database& source, bool from_warehouse,
             Sequence query)
      : copy_(copy), source_(source), from_warehouse_(from_warehouse), query_(std::move(query)) {}

  absl::Status Run(Attempt& attempt) const override {
    WL_ASSIGN(database::Connection* const source, SourceOf(attempt));
    WL_ASSIGN(std::optional<database::Table> table, FindTable(attempt, copy_.into));
    WL_ASSIGN(std::unique_ptr<database::RowReader> reader, OpenQuery(attempt, *source));

    const bool defining = NeedsDefining(copy_.into, table, reader->columns()) &&
                          !attempt.warehouse.dialect().abilities().loose_types;
    // Such a source's types promise nothing, so its values must choose those of new columns.
    const bool surveyed =
        defining && (source->dialect().abilities().loose_types || Untyped(*reader) != nullptr);
    const database::Store store = StoreOf(source_, *source);
    if (from_warehouse_ || surveyed) {
      absl::StatusOr<std::unique_ptr<database::RowReader>> spooled =
          Spool(attempt, *reader, surveyed ? &store : nullptr);
      if (!spooled.ok()) return At(spooled.status(), query_);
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

    const auto blame = [this](const absl::Status& error, const Sink::Fault& fault) {
      return At(BlameRow(error, fault), query_);
    };
    WL_ASSIGN(const RowCounts counts, WriteRows(attempt, target, *reader, store, blame));
    return attempt.Ran({.sql = query_.sql,
                        .place = PlaceOf(query_),
                        .rows = counts.written,
                        .rows_read = counts.read,
                        .inserted = counts.inserted,
                        .updated = counts.updated});
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WL_ASSIGN(database::Connection* const source, SourceOf(attempt));
    const absl::Status valid = source->Validate(query_.sql, attempt.bindings);
    if (from_warehouse_ && absl::IsNotFound(valid)) {
      warnings.push_back(MessageOf(valid) + "; an earlier step may yet make it");
      return CheckTarget(attempt, copy_.into, {}, "the query", warnings);
    }
    if (!valid.ok()) return At(valid, query_);
    WL_ASSIGN(const auto reader, OpenQuery(attempt, *source));
    const database::Store store = StoreOf(source_, *source);
    WL_TRY(CheckTarget(attempt, copy_.into, reader->columns(), "the query", warnings, &store));
    return Untyped(*reader) == nullptr ? Expect(attempt, reader->columns()) : absl::OkStatus();
  }

  std::vector<Sequence> Sequences() const override { return {query_}; }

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

  static absl::Status BlameRow(const absl::Status& error, const Sink::Fault& fault) {
    if (fault.row == 0) return error;
    absl::Status blamed =
        Reworded(error, fmt::format("row {} of the query: {}", fault.row, MessageOf(error)));
    if (!fault.misfit) return blamed;
    return With(std::move(blamed), Detail::kNext,
                AdviceOn(error,
                         "correct the value or the column's type, or convert it in the query; then "
                         "run `windlass run`"));
  }

  absl::StatusOr<database::Connection*> SourceOf(Attempt& attempt) const {
    if (from_warehouse_) return &attempt.warehouse;
    return attempt.Source(copy_.source);
  }

  absl::StatusOr<std::unique_ptr<database::RowReader>> OpenQuery(
      Attempt& attempt, database::Connection& source) const {
    auto reader = source.tables().Read(query_.sql, attempt.bindings);
    if (!reader.ok()) return At(reader.status(), query_);
    if ((*reader)->columns().empty()) return At(Failed("the `query` returns no columns"), query_);
    return reader;
  }

  const plan::Copy& copy_;
  const plan::Database& source_;
  const bool from_warehouse_;
  const Sequence query_;
};

absl::StatusOr<std::unique_ptr<Loader>> MakeCopyLoader(const plan::Plan& plan,
                                                       const plan::Step& step,
                                                       const Functions& /*functions*/) {
  const auto& copy = std::get<plan::Copy>(step.action);
  const plan::Database& warehouse = plan.warehouse;
  const plan::Database& source = copy.source.empty() ? warehouse : plan.sources.at(copy.source);
  // A second connection to the warehouse could wait for ever on the step's own locks.
  const bool from_warehouse = source.url == warehouse.url &&
                              source.timezone == warehouse.timezone &&
                              source.time_format == warehouse.time_format;
  WL_TRY(With(sql::ParseTableName(copy.into.table).status(), Detail::kPlace,
              fmt::format("{}:{}", plan.file, step.line)));
  WL_TRY(sql::CheckUrl(source.url));
  const auto make = [&](const sql::Dialect& dialect) -> absl::StatusOr<std::unique_ptr<Loader>> {
    WL_ASSIGN(std::vector<Sequence> query, SplitScripts(plan, step, dialect, {&copy.query, 1}));
    if (query.size() != 1) {
      return BadInput(Diagnostic{
          .headline = fmt::format("the `query` of step `{}` has {} statements, and must have one",
                                  step.id, query.size()),
          .place = fmt::format("{}:{}", copy.query.file, copy.query.line),
          .next = "put what must run first in the warehouse into `clear`"}
                          .Text());
    }
    return std::make_unique<CopyLoader>(copy, source, from_warehouse, std::move(query[0]));
  };
  if (source.url == warehouse.url) return make(sql::WarehouseDialect(warehouse.url));
  return MakeLoaderByDialect(copy.source, sql::PossibleDialects(source.url), make);
}

}  // namespace

template <>
ActionCode CodeOf<plan::Copy>() {
  return {.make = MakeCopyLoader};
}

}  // namespace windlass::loaders
