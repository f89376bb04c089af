// The action `program`: loads the rows that a program prints.
#pragma once

#include <string>
#include <vector>

#include "plan/actions/files.h"
#include "plan/traits.h"

namespace windlass::plan {

struct Program {
  // As written, so with each ${NAME} left in. A string has become {"sh", "-c", string}.
  std::vector<std::string> argv;
  // How its output is read, as if it were a file. For a Singer tap, `into.table` names the schema.
  Files output;
  int max_output_mb = 10'000;

  bool singer() const { return output.format == "singer"; }

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

}  // namespace windlass::plan
