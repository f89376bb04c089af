// The action `sql`, or `file`: the user's scripts, run in the warehouse.
#pragma once

#include <vector>

#include "plan/traits.h"

namespace windlass::plan {

struct Sql {
  std::vector<Script> scripts;
  bool transaction = true;

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

}  // namespace windlass::plan
