// The one list of the kinds of action. Each is a struct with these members:
//
//   static ActionKind Kind();                // its keys, and how they are read
//   Traits traits() const;
//   void Describe(Description& text) const;  // all that it does, for its definition
//
// Its loader is found by its type; see loaders/action.h.
#pragma once

#include <memory>
#include <variant>

#include "plan/actions/command.h"
#include "plan/actions/copy.h"
#include "plan/actions/export.h"
#include "plan/actions/files.h"
#include "plan/actions/function.h"
#include "plan/actions/mirror.h"
#include "plan/actions/model.h"
#include "plan/actions/program.h"
#include "plan/actions/sql.h"
#include "plan/report.h"

namespace windlass::plan {

// Large actions are held by pointer to keep every step small.
using Action =
    std::variant<Sql, Copy, Files, Command, Function, Dimension, std::shared_ptr<const Cube>,
                 VirtualCube, Mirror, std::shared_ptr<const Model>, std::shared_ptr<const Export>,
                 std::shared_ptr<const Program>>;

// The result points into `action`.
Traits TraitsOf(const Action& action);

}  // namespace windlass::plan
