// `[[mirror]]`: keeps tables of the warehouse equal to a source's.
#pragma once

#include <string>
#include <vector>

#include "plan/traits.h"

namespace windlass::plan {

struct Mirror {
  std::string source;  // a key of Plan::sources
  // Names or patterns. Without `tables`, every table is mirrored.
  std::vector<std::string> tables;
  std::vector<std::string> exclude;
  std::vector<std::string> exclude_columns;
  std::string into;  // a schema; empty for the warehouse's own
  bool log = false;  // `method = "log"`
  std::string changed_column;
  std::string deleted_column;

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

}  // namespace windlass::plan
