// What must hold for the rows of a step's one table, before the step may commit.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/scalar.h"

namespace windlass::plan {

struct Rules {
  struct Accepted {
    std::string column;
    std::vector<Scalar> values;
  };
  struct Reference {
    std::string column;
    std::string table;  // as written
    std::string key;    // a column of `table`
  };

  std::vector<std::string> unique;  // one key
  std::vector<std::string> not_null;
  std::vector<Accepted> accepted;
  std::vector<Reference> references;
};

// The rules as lines of a step's definition.
std::string DescribeRules(const Rules& rules);

class Section;
struct Reading;

// Null if the section has none.
std::shared_ptr<const Rules> ReadRules(Section& section, Reading& reading);

}  // namespace windlass::plan
