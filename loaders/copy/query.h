// A step's `query`, and the database that it reads.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "database/tables.h"
#include "loaders/loader.h"

namespace windlass::loaders {

struct StepQuery {
  const plan::Database& database;
  // A key of Plan::sources; empty if it runs on the step's own connection to the warehouse.
  std::string source;
  Sequence sequence;

  bool in_warehouse() const { return source.empty(); }
  absl::StatusOr<database::Connection*> Connect(Attempt& attempt) const;
  // For `check`. False, with a warning, if it reads what an earlier step may yet make.
  absl::StatusOr<bool> Validate(database::Connection& connection, const Bindings& bindings,
                                std::vector<std::string>& warnings) const;
  absl::StatusOr<std::unique_ptr<database::RowReader>> Open(database::Connection& connection,
                                                            const Bindings& bindings) const;
};

// Makes the loader of a step that has `query` and `source`. BadInput unless that is one statement.
absl::StatusOr<std::unique_ptr<Loader>> MakeQueryLoader(
    const plan::Plan& plan, const plan::Step& step, const plan::Script& query,
    const std::string& source, const std::function<std::unique_ptr<Loader>(StepQuery)>& make);

}  // namespace windlass::loaders
