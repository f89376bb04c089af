// The action `query`: copies a query's rows into a table.
#pragma once

#include <string>

#include "plan/traits.h"

namespace windlass::plan {

struct Copy {
  Script query;
  std::string source;  // a key of Plan::sources, or empty for the warehouse
  Destination into;

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

}  // namespace windlass::plan
