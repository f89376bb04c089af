// Which rows a step's `clear` reaches, as far as its words show.
#pragma once

#include "plan/plan.h"

namespace windlass::plan {

struct Clearing {
  bool open_ended = false;  // from `:window_begin` on, so later windows' rows too
  bool only_first = false;  // it goes by `:first_window`, and by no bound
  bool unfiltered = false;  // it goes by the window alone, so other steps' rows too
};
Clearing ClearingOf(const Plan& plan, const Step& step);

}  // namespace windlass::plan
