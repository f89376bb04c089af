// For a source whose dialect is known only once it is connected, as behind ODBC.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "loaders/loader.h"

namespace windlass::loaders {

// Makes a loader for each of `dialects`, and runs the one that the source turns out to need. It is
// an error only if `make` fails for all of them; otherwise its error waits for the connection.
absl::StatusOr<std::unique_ptr<Loader>> MakeLoaderByDialect(
    const std::string& source, std::span<const sql::Dialect* const> dialects,
    const std::function<absl::StatusOr<std::unique_ptr<Loader>>(const sql::Dialect&)>& make);

}  // namespace windlass::loaders
