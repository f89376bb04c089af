#include "loaders/own_table.h"

#include <fmt/format.h>

#include "database/tables.h"

namespace windlass::loaders {

OwnTable::OwnTable(database::Connection& warehouse, std::string_view table, const std::string& plan,
                   const std::string& step)
    : warehouse_(warehouse),
      table_(warehouse.receipts().Qualified(table)),
      owner_{{"plan", plan}, {"step", step}} {}

absl::StatusOr<database::Rows> OwnTable::Query(std::string_view sql, Bindings values) const {
  values.insert(owner_.begin(), owner_.end());
  return warehouse_.Query(fmt::format(fmt::runtime(sql), table_), values,
                          database::Connection::kAllRows);
}

absl::Status OwnTable::Execute(std::string_view sql, Bindings values) const {
  values.insert(owner_.begin(), owner_.end());
  return warehouse_.Execute(fmt::format(fmt::runtime(sql), table_), values).status();
}

absl::StatusOr<bool> OwnTable::Exists() const {
  WL_ASSIGN(const auto table, warehouse_.tables().Describe(table_));
  return table.has_value();
}

absl::Status OwnTable::Forget() const {
  WL_ASSIGN(const bool exists, Exists());
  if (!exists) return absl::OkStatus();
  return Execute("DELETE FROM {} WHERE plan = :plan AND step = :step");
}

absl::Status OwnTable::Rename(const std::string& to) const {
  WL_ASSIGN(const bool exists, Exists());
  if (!exists) return absl::OkStatus();
  // A step of that id may have lost its receipt, and left its rows.
  WL_TRY(Execute("DELETE FROM {} WHERE plan = :plan AND step = :to", {{"to", to}}));
  return Execute("UPDATE {} SET step = :to WHERE plan = :plan AND step = :step", {{"to", to}});
}

}  // namespace windlass::loaders
