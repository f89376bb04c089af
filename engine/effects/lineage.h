// `lineage`: the tables that the plan's steps use, as a run would find them now.
#pragma once

#include <string>

#include "engine/engine.h"
#include "replay/lineage.h"

namespace windlass::engine {

// Takes no lock and changes nothing. Where the warehouse cannot be asked, it warns and goes by the
// journal. With `table`, as a plan would write it, only that one; BadInput if no step uses it.
absl::StatusOr<replay::Lineage> Lineage(const Context& context, const std::string& table);

}  // namespace windlass::engine
