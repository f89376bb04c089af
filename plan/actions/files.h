// The actions that load files, each file once. They differ only in the files' format.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "plan/traits.h"

namespace windlass::plan {

struct Files {
  std::string format;   // the key that chose the action, such as "csv"
  std::string pattern;  // as written; relative to Plan::folder
  Destination into;
  // The format's own keys, with their defaults. A single value is a list of one.
  std::map<std::string, std::vector<std::string>> options;

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

}  // namespace windlass::plan
