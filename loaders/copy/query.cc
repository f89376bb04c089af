#include "loaders/copy/query.h"

#include <utility>
#include <vector>

#include "loaders/copy/by_dialect.h"
#include "loaders/sql/sql.h"
#include "sql/dialect.h"
#include "sql/url.h"

namespace windlass::loaders {

absl::StatusOr<database::Connection*> StepQuery::Connect(Attempt& attempt) const {
  if (in_warehouse()) return &attempt.warehouse;
  return attempt.Source(source);
}

absl::StatusOr<std::unique_ptr<database::RowReader>> StepQuery::Open(
    database::Connection& connection, const Bindings& bindings) const {
  auto reader = connection.tables().Read(sequence.sql, bindings);
  if (!reader.ok()) return At(reader.status(), sequence);
  if ((*reader)->columns().empty()) return At(Failed("the `query` returns no columns"), sequence);
  return reader;
}

absl::StatusOr<std::unique_ptr<Loader>> MakeQueryLoader(
    const plan::Plan& plan, const plan::Step& step, const plan::Script& query,
    const std::string& source, const std::function<std::unique_ptr<Loader>(StepQuery)>& make) {
  const plan::Database& warehouse = plan.warehouse;
  const plan::Database& read = source.empty() ? warehouse : plan.sources.at(source);
  // A second connection to the warehouse could wait for ever on the step's own locks.
  const bool in_warehouse = read.url == warehouse.url && read.timezone == warehouse.timezone &&
                            read.time_format == warehouse.time_format;
  WL_TRY(sql::CheckUrl(read.url));
  const auto with = [&](const sql::Dialect& dialect) -> absl::StatusOr<std::unique_ptr<Loader>> {
    WL_ASSIGN(std::vector<Sequence> statements, SplitScripts(plan, step, dialect, {&query, 1}));
    if (statements.size() != 1) {
      return BadInput(Diagnostic{
          .headline = fmt::format("the `query` of step `{}` has {} statements, and must have one",
                                  step.id, statements.size()),
          .place = fmt::format("{}:{}", query.file, query.line),
          .next = "put what must run first in the warehouse into `clear`"}
                          .Text());
    }
    return make({read, in_warehouse ? "" : source, std::move(statements[0])});
  };
  if (read.url == warehouse.url) return with(sql::WarehouseDialect(warehouse.url));
  return MakeLoaderByDialect(source, sql::PossibleDialects(read.url), with);
}

}  // namespace windlass::loaders
