// One step's rows in a table of database/migrations.cc that has the columns `plan` and `step`.
#pragma once

#include <string>
#include <string_view>

#include "database/connection.h"

namespace windlass::loaders {

class OwnTable {
 public:
  // The connection outlives it.
  OwnTable(database::Connection& warehouse, std::string_view table, const std::string& plan,
           const std::string& step);

  // In `sql`, `{}` stands for the table, and :plan and :step are bound.
  absl::StatusOr<database::Rows> Query(std::string_view sql, Bindings values = {}) const;
  absl::Status Execute(std::string_view sql, Bindings values = {}) const;

  // A warehouse lacks the table until this version first runs there.
  absl::StatusOr<bool> Exists() const;

  // These two do nothing where the table is missing.
  absl::Status Forget() const;
  absl::Status Rename(const std::string& to) const;

 private:
  database::Connection& warehouse_;
  std::string table_;
  Bindings owner_;
};

}  // namespace windlass::loaders
