// A model: a SELECT in a file, from which windlass builds a view or a table.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plan/traits.h"

namespace windlass::plan {

enum class Materialize : std::uint8_t { kView, kTable, kIncremental, kHistory };

// As the key `materialize` spells it.
std::string_view MaterializeName(Materialize materialize);

struct Model {
  Script query;    // one statement, without the comments around it
  int column = 1;  // of its first character
  Materialize materialize = Materialize::kView;
  std::string schema;  // empty for the default one
  std::string table;   // with `schema`, as `into` would be written
  std::vector<std::string> key;
  std::string time_column;
  std::vector<std::string> track;  // empty for all columns
  bool rebuild_on_change = false;

  // What the query reads: other models, by their `table`, and any other tables, as written.
  std::vector<std::string> read_models;
  std::vector<std::string> read_tables;
  // The same rows in those tables always give the same result.
  bool repeatable = false;

  // Hashes. `signature` covers what decides its rows: the query's tokens, the vars that it binds,
  // and the keys above. `lineage` adds the signatures of all the models upstream.
  std::string signature;
  std::string lineage;

  // Its old rows cannot be computed again from the present tables in every load.
  bool keeps_rows() const { return materialize >= Materialize::kIncremental; }

  static ActionKind Kind();
  Traits traits() const;
  void Describe(Description& text) const;
};

}  // namespace windlass::plan
