// What a step's own SQL says about the warehouse's tables that it fills and reads. It goes by the
// words alone, and so does not see through views, triggers or procedures.
#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"

namespace windlass::loaders {

// Whether the step's SQL binds `:window_begin` or `:window_end`.
bool UsesWindow(const plan::Plan& plan, const plan::Step& step);

// Whether the step's `into`, `clear` or SQL in the warehouse has the table's name.
bool NamesTable(const plan::Plan& plan, const plan::Step& step, const std::string& table);

// The tables, as written, that the step's SQL inserts into and does not empty.
std::vector<std::string> AppendedTables(const plan::Plan& plan, const plan::Step& step);

// Whether `step` is an earlier one that fills a table which `reader` names and does not fill
// itself.
bool Feeds(const plan::Plan& plan, const plan::Step& step, const plan::Step& reader);

// The earlier steps that empty a table which `reader` reads, and fill it with one window.
std::vector<const plan::Step*> StagingOf(const plan::Plan& plan, const plan::Step& reader);

}  // namespace windlass::loaders
