// What a step's own SQL shows beyond its effects: how it deletes, and how it changes rows.
#pragma once

#include <span>
#include <string>

#include "plan/plan.h"

namespace windlass::plan {

// Whether the step deletes all of its own rows of `table`, whatever their window, as
// `DELETE FROM staged WHERE project = :project` does.
bool EmptiesShareOf(const Plan& plan, const Step& step, const std::string& table);

// Whether any of the step's `scripts` has the table's name, or a var that holds it.
bool NamesTable(const Plan& plan, const Step& step, std::span<const Script> scripts,
                const std::string& table);

// Whether a query of the step has the table on either side of a JOIN.
bool JoinsTable(const Plan& plan, const Step& step, const std::string& table);

struct SqlHabits {
  bool binds_window = false;  // its action does, `clear` aside
  bool binds_begin = false;   // `:window_begin`, which `lookback` moves
  // It adds to a value that a row has, as `SET n = n + 1` does. The order of its windows then does
  // not matter, and none may run twice.
  bool adds_up = false;
  // It changes or deletes the rows that match those of another table or query.
  bool matches_rows = false;
  bool inserts_missing = false;  // it inserts only the rows that a table lacks
  // It upserts without naming a key, as `INSERT OR REPLACE` does. Without a unique index, that
  // adds.
  bool keyless = false;
  bool skips_conflicts = false;  // ON CONFLICT, or IGNORE
};
SqlHabits HabitsOf(const Plan& plan, const Step& step);

}  // namespace windlass::plan
