// The action `command`: runs a program, outside any transaction.
#pragma once

#include <string>
#include <vector>

#include "plan/traits.h"

namespace windlass::plan {

struct Command {
  std::vector<std::string> argv;  // a string has become {"sh", "-c", string}

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

}  // namespace windlass::plan
