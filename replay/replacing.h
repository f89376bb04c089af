// Steps whose later windows replace the rows of earlier ones, so that the order of windows matters.
#pragma once

#include <string>
#include <vector>

#include "plan/sql_habits.h"
#include "replay/refusal.h"
#include "replay/staging.h"

namespace windlass::replay {

// Whether it upserts into a table, in one statement or in two.
bool ReplacesRows(Uses uses, const plan::SqlHabits& habits);

// A routine or a trigger that inserts and deletes may do so by key, and nothing shows it.
bool MayReplaceUnseen(const plan::Plan& plan, const plan::Step& step, const std::string& table,
                      Uses uses);

// Whether a later window of the step replaces what an earlier one wrote.
bool LaterWindowsWin(const State& state, const Staging& staging, int index);

// The steps whose restate was cut short while older versions of rows may stand over newer ones.
std::vector<Refusal> HalfRestated(const plan::Plan& plan, const State& state);

}  // namespace windlass::replay
