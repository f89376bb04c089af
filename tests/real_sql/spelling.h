// Writes a design as plans, and as the SQL that makes their tables, views, triggers and procedures.
#pragma once

#include <string>
#include <vector>

#include "tests/real_sql/design.h"

namespace windlass::real_sql {

// Something in the warehouse that a plan relies on. It is made once, when it is first needed.
struct Object {
  std::string name;
  std::vector<std::string> statements;
};

struct Spelt {
  std::string plan;  // as TOML
  std::vector<Object> objects;
};

Spelt SpellPlan(const Design& design, int plan, const std::string& url);

// "(seq integer, id integer, …)"
std::string OrderColumns(bool postgres);

// The folder of a node's CSV files, beside the plan.
std::string InboxOf(const Node& node);

}  // namespace windlass::real_sql
