// A plan's steps and what each waits for, as text for drawing programs.
#pragma once

#include <string>

#include "plan/plan.h"

namespace windlass::audit {

// Both leave out the arrows that a wait for all earlier steps implies. Disabled steps are dashed.
std::string Graphviz(const plan::Plan& plan);
std::string Mermaid(const plan::Plan& plan);

}  // namespace windlass::audit
