// What can be asked of a plan's mirrors. Neither function takes a lock or changes anything.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "loaders/mirror/table_diff.h"
#include "replay/state.h"

namespace windlass::engine {

using loaders::mirror::TableDiff;

// Compares the mirrored tables of the named steps, or of all enabled mirrors, with their sources.
absl::StatusOr<std::vector<TableDiff>> Diff(const Context& context,
                                            const std::vector<std::string>& steps);

// By step: the bytes of log that each mirror's source keeps for it now. It asks the sources, for a
// few seconds at most, and leaves out those that do not answer.
std::map<std::string, std::int64_t> RetainedLogBytes(const plan::Plan& plan,
                                                     const replay::State& state);

}  // namespace windlass::engine
