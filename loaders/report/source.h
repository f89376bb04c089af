// What lies behind the name of a fact table.
#pragma once

#include <optional>
#include <string>

#include "loaders/report/session.h"

namespace windlass::loaders::report {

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

// The words and quoted names of `sql`, in lower case.
Strings WordsOf(database::Dialect dialect, std::string_view sql);

// A table's name as Source::reads has it.
std::string BareName(const std::string& written);

bool Contains(const Strings& list, std::string_view item);

}  // namespace windlass::loaders::report
