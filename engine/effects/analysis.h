// A step's effects, from all the evidence but what the database saw: its action, its SQL, the
// catalog, and the plan's `targets` and `reads`.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "database/connection.h"
#include "plan/plan.h"
#include "sql/effects/finder.h"

namespace windlass::engine {

// Whether the action chooses its tables as it runs, and keeps track of them itself.
bool KeepsOwnTables(const plan::Traits& traits);

// Whether a table holds the work of all the step's windows: as rows added, or as a running total.
bool BuildsUp(Uses uses);
std::vector<std::string> BuiltUp(const Effects& effects);

// Reads and writes stay unknown here even where the plan names them; see BestKnown. Without a
// `warehouse`, an action that keeps its own tables lists none.
absl::StatusOr<sql::Found> Analyse(const plan::Plan& plan, const plan::Step& step,
                                   const sql::Catalog& catalog, database::Connection* warehouse);

// The step's digest, with the vars that stand for names in its SQL.
std::string DigestWithNames(const plan::Plan& plan, const plan::Step& step,
                            const std::string& digest);

// What `observed` in one attempt adds to `known`, which holds `found`.
Effects News(const Effects& found, const Effects& known, const Effects& observed);

// `found` with what the step was `seen` to do, and with the plan's word for what is still unknown.
// `watched` says that what was seen is all that it does.
Effects BestKnown(const plan::Step& step, const Effects& found, const Effects& seen, bool watched);

}  // namespace windlass::engine
