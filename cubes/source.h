// What lies behind the name of a fact table.
#pragma once

#include <optional>
#include <string>

#include "cubes/warehouse.h"

namespace windlass::cubes {

struct Source {
  database::Table table;
  // In lower case and without schemas: itself, and all that it reads through views, subqueries,
  // inheritance and the functions that windlass can read. It may name too much.
  Strings reads;
  // It is made of ordinary tables on this server, so changes to its rows can be traced.
  bool plain = true;
  // What lets its old rows change although no row beneath it has, such as "an outer join"; else
  // empty.
  std::string unsteady;
  std::string structure;  // changes when it is replaced, or any view beneath it is redefined
  std::string identity;   // changes also when a table joins or leaves its inheritors
};

// Nothing if there is no such table or view. `expressions` are evaluated over its rows.
absl::StatusOr<std::optional<Source>> InspectSource(Warehouse& warehouse,
                                                    const std::string& written,
                                                    const Strings& expressions = {});

}  // namespace windlass::cubes
