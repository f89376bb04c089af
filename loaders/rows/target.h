// Matches the columns of a query or a file to the table that they go into.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "database/fitter.h"
#include "database/tables.h"
#include "loaders/loader.h"

namespace windlass::loaders {

struct Target {
  database::Table table;
  std::vector<database::Column> columns;  // those of the table that get values
  std::vector<size_t> offered;            // for each of them, its place among those offered
  std::vector<size_t> key;                // places in `columns`; empty unless rows are upserted
  // How many of the table's columns remain if the attempt fails; it has just made the rest.
  size_t lasting_columns = SIZE_MAX;
  std::optional<size_t> newest;  // the place in `columns` of the step's `newest_by`
};

// The table, or nothing where `create` may make it. kNotFound for one that is simply missing.
absl::StatusOr<std::optional<database::Table>> FindTable(Attempt& attempt,
                                                         const plan::Destination& into);

// Whether MakeTarget would make the table, or add to it.
bool NeedsDefining(const plan::Destination& into, const std::optional<database::Table>& table,
                   std::span<const database::Column> offered);

// Makes the table or adds columns as `into` allows, and journals that. `origin` is "the query" or
// a file's name. kNotFound for a column that the table lacks.
absl::StatusOr<Target> MakeTarget(Attempt& attempt, const plan::Destination& into,
                                  std::optional<database::Table> table,
                                  std::span<const database::Column> offered,
                                  const std::string& origin);

// For `check`: what MakeTarget would refuse, changing nothing. Nothing need be offered. With
// a `source`, it also warns of its columns that are wider than the table's.
absl::Status CheckTarget(Attempt& attempt, const plan::Destination& into,
                         std::span<const database::Column> offered, const std::string& origin,
                         std::vector<std::string>& warnings,
                         const database::Store* source = nullptr);

// For `write = "replace"`. It deletes, so that readers see the old rows until the commit.
absl::Status EmptyTarget(Attempt& attempt, const Target& target);

}  // namespace windlass::loaders
