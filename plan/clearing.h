// Which rows a step's `clear` reaches, and which its SQL reads, as far as the words show.
#pragma once

#include <string>

#include "plan/plan.h"

namespace windlass::plan {

struct Clearing {
  bool open_ended = false;  // from `:window_begin` on, so later windows' rows too
  bool only_first = false;  // it goes by `:first_window`, and by no bound
  bool by_day = false;      // it rounds `:window_begin` down to a date
};
Clearing ClearingOf(const Plan& plan, const Step& step);

// Whether its `clear` or its SQL deletes from the table by the window alone, and so takes other
// steps' rows too.
bool ClearsWholeWindow(const Plan& plan, const Step& step, const std::string& table);

// What its `clear` and its SQL may delete from one table, beside its own rows of the window.
struct Deleting {
  bool others = false;  // it goes by the window alone, or by a query
  bool older = false;   // all rows up to some time
};
Deleting DeletingOf(const Plan& plan, const Step& step, const std::string& table);

// How its action selects rows, `clear` aside.
struct Selecting {
  bool from_begin = false;  // from `:window_begin` as it stands, and never from that day's start
  bool nested = false;      // that is in one of several SELECTs, so it may only pick the days
  // It also reads earlier time, as a running total or a moving average does.
  bool looks_back = false;
};
Selecting SelectingOf(const Plan& plan, const Step& step);

}  // namespace windlass::plan
