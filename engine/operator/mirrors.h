// The part that mirrors have in the operator's commands.
#pragma once

#include <string>

#include "engine/invocation.h"

namespace windlass::engine {

// Whether the step is a mirror, or was one before it left the plan.
absl::StatusOr<bool> IsMirror(Invocation& invocation, const std::string& id);

// For `forget`, before the receipt goes: drops what the mirror made in its source, and gives up its
// tables. Returns lines for people. After a kill, a run or another `forget` carries on.
absl::StatusOr<std::string> ForgetMirror(Invocation& invocation, const std::string& id);

// For `reconcile`: adds a change, and a line for people, for each mirror whose source is another
// than it has followed.
void AcceptOtherSources(Invocation& invocation, replay::Amendment& amendment, std::string& lines);

}  // namespace windlass::engine
