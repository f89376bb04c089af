// What the operator's commands share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/invocation.h"

namespace windlass::engine {

// The one id that is `name`, or ends in "/name". BadInput if there is none, or more than one.
absl::StatusOr<std::string> ResolveStep(const std::string& name,
                                        const std::vector<std::string>& ids);

// Invocation::With for a command that answers in words. A preview's answer gains a last line that
// says how to confirm it.
absl::StatusOr<std::string> Operate(
    const Context& context, const std::string& command, bool preview,
    const std::function<absl::StatusOr<std::string>(Invocation&)>& body);

}  // namespace windlass::engine
