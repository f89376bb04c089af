// SQL steps on MariaDB and MySQL, where DDL commits the open transaction.
#pragma once

#include <memory>

#include "loaders/loader.h"

namespace windlass::loaders {

// BadInput for a step that such a warehouse cannot run: a dimension, a cube, or DDL inside a
// transaction. A setup step may make tables, views and indexes.
absl::Status CheckForMariaDb(const plan::Plan& plan, const plan::Step& step);

// The loader of a setup step's SQL. What makes a table, a view or an index runs beside the
// transaction, and is not done twice when the step runs again.
absl::StatusOr<std::unique_ptr<Loader>> MakeMariaDbSetupLoader(const plan::Plan& plan,
                                                               const plan::Step& step);

}  // namespace windlass::loaders
