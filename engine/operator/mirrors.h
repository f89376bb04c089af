// The part that mirrors have in the operator's commands.
#pragma once

#include <optional>
#include <string>

#include "engine/invocation.h"

namespace windlass::engine {

// For `forget`, before the receipt goes: drops what the step made in its source, and gives up its
// tables. Returns lines for people, or nothing if the step is no mirror. Unless `confirmed`, it
// changes nothing. After a kill, a run or another `forget` carries on.
absl::StatusOr<std::optional<std::string>> ForgetMirror(Invocation& invocation,
                                                        const std::string& id, bool confirmed);

// For `reconcile`: adds a change, and a line for people, for each mirror whose source is another
// than it has followed.
void AcceptOtherSources(Invocation& invocation, replay::Amendment& amendment, std::string& lines);

}  // namespace windlass::engine
