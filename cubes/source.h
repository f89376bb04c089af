// What lies behind the name of a fact table.
#pragma once

#include <optional>
#include <string>

#include "cubes/session.h"

namespace windlass::cubes {

struct Source {
  database::Table table;
  // In lower case and without schemas: itself, and all that it reads through views, subqueries and
  // inheritance. It may name too much, never too little, though it cannot see into functions.
  Strings reads;
  // Its rows are stored here, by tables alone, so their changes can be traced.
  bool plain = true;
  // New rows beneath it may change its old rows, as under an outer join. Names the construct.
  std::string unsteady;
  std::string structure;  // changes when it is replaced, or any view beneath it is redefined
  std::string identity;   // changes also when a table joins or leaves its inheritors
};

// Nothing if there is no such table or view. `expressions` are evaluated over its rows.
absl::StatusOr<std::optional<Source>> InspectSource(Session& session, const std::string& written,
                                                    const Strings& expressions = {});

bool Contains(const Strings& list, std::string_view item);

}  // namespace windlass::cubes
