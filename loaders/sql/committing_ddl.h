// SQL steps on a warehouse where DDL commits the open transaction, as on MariaDB and MySQL.
#pragma once

#include <memory>

#include "loaders/loader.h"

namespace windlass::loaders {

// BadInput for a step that such a warehouse cannot run: one with DDL inside its transaction. A
// setup step may make tables, views and indexes.
absl::Status CheckCommittingDdl(const plan::Plan& plan, const plan::Step& step);

// The loader of a setup step's SQL. What makes a table, a view or an index runs beside the
// transaction, and is not done twice when the step runs again.
absl::StatusOr<std::unique_ptr<Loader>> MakeSetupBesideLoader(const plan::Plan& plan,
                                                              const plan::Step& step);

}  // namespace windlass::loaders
