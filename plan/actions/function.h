// The action `function`: calls C++ code that the embedding program has registered.
#pragma once

#include <string>

#include "plan/traits.h"

namespace windlass::plan {

struct Function {
  std::string name;

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

}  // namespace windlass::plan
