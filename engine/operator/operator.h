// What the operator's commands share.
#pragma once

#include <functional>
#include <string>

#include "engine/invocation.h"

namespace windlass::engine {

using Answer = absl::StatusOr<std::string>;

// Invocation::With for a command that answers in words. If a preview finds something to change, its
// answer gains a last line that says how to confirm it.
Answer Operate(const Context& context, const std::string& command, bool preview,
               const std::function<Answer(Invocation&)>& body);

}  // namespace windlass::engine
