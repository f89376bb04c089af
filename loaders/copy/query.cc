#include "loaders/copy/query.h"

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "loaders/sql/sql.h"
#include "sql/dialect.h"
#include "sql/url.h"

namespace windlass::loaders {
namespace {

using LoaderOfDialect = std::map<const sql::Dialect*, absl::StatusOr<std::unique_ptr<Loader>>>;

// For a source whose dialect is known only once it is connected, as behind ODBC.
class ByDialectLoader final : public Loader {
 public:
  ByDialectLoader(std::string source, LoaderOfDialect loaders, const Loader& shown)
      : source_(std::move(source)), loaders_(std::move(loaders)), shown_(shown) {}

  absl::Status Run(Attempt& attempt) const override {
    WL_ASSIGN(const Loader* const loader, Choose(attempt));
    return loader->Run(attempt);
  }

  absl::Status Check(Attempt& attempt, std::vector<std::string>& warnings) const override {
    WL_ASSIGN(const Loader* const loader, Choose(attempt));
    return loader->Check(attempt, warnings);
  }

  std::vector<Sequence> Sequences() const override { return shown_.Sequences(); }

 private:
  absl::StatusOr<const Loader*> Choose(Attempt& attempt) const {
    WL_ASSIGN(const database::Connection* const source, attempt.Source(source_));
    const auto& loader = loaders_.at(&source->dialect());
    if (!loader.ok()) return Failed(MessageOf(loader.status()));
    return loader->get();
  }

  std::string source_;
  LoaderOfDialect loaders_;
  const Loader& shown_;  // in a dry run, which does not connect to sources
};

// Makes a loader for each of `dialects`. It is an error only if `make` fails for all of them;
// otherwise its error waits for the connection.
absl::StatusOr<std::unique_ptr<Loader>> MakeLoaderByDialect(
    const std::string& source, std::span<const sql::Dialect* const> dialects,
    const std::function<absl::StatusOr<std::unique_ptr<Loader>>(const sql::Dialect&)>& make) {
  if (dialects.size() == 1) return make(*dialects[0]);
  LoaderOfDialect loaders;
  const Loader* shown = nullptr;
  for (const sql::Dialect* dialect : dialects) {
    const auto& made = loaders.emplace(dialect, make(*dialect)).first->second;
    if (shown == nullptr && made.ok()) shown = made->get();
  }
  if (shown == nullptr) return loaders.at(dialects[0]).status();
  return std::make_unique<ByDialectLoader>(source, std::move(loaders), *shown);
}

}  // namespace

absl::StatusOr<database::Connection*> StepQuery::Connect(Attempt& attempt) const {
  if (in_warehouse()) return &attempt.warehouse;
  return attempt.Source(source);
}

absl::StatusOr<bool> StepQuery::Validate(database::Connection& connection, const Bindings& bindings,
                                         std::vector<std::string>& warnings) const {
  const absl::Status valid = connection.Validate(sequence.sql, bindings);
  if (valid.ok()) return true;
  if (!in_warehouse() || !absl::IsNotFound(valid)) return At(valid, sequence);
  warnings.push_back(MessageOf(valid) + "; an earlier step may yet make it");
  return false;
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
