// The tables behind an ODBC connection.
#pragma once

#include <memory>

#include "database/odbc/link.h"
#include "database/tables.h"

namespace windlass::database::odbc {

// Through ODBC's own catalog, for any driver. It reads, and cannot write.
class SourceTables : public Tables {
 public:
  explicit SourceTables(Link& link) : link_(link) {}

  std::string Quote(std::string_view identifier) const override;
  absl::StatusOr<std::vector<Table>> List() override;
  absl::StatusOr<std::optional<Table>> Describe(std::string_view written) override;
  std::string TypeFor(const Column& column, bool in_key) const override;
  absl::Status Define(const std::string& sql) override;
  absl::StatusOr<std::unique_ptr<RowReader>> Read(std::string_view sql,
                                                  const Bindings& bindings) override;
  absl::StatusOr<std::unique_ptr<RowWriter>> Write(const Table& table, std::vector<Column> columns,
                                                   std::vector<size_t> key) override;

 protected:
  Link& link() const { return link_; }

 private:
  Link& link_;
};

// For MariaDB and MySQL. The link outlives the result.
std::unique_ptr<Tables> MakeMariaDbTables(Link& link);

// The only table of `tables` that `name` names, exactly or else in any letter case.
std::optional<Table> PickTable(const std::vector<Table>& tables, const sql::TableName& name);

}  // namespace windlass::database::odbc
