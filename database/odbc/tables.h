// The tables behind an ODBC connection.
#pragma once

#include <memory>

#include "database/odbc/link.h"
#include "database/tables.h"

namespace windlass::database::odbc {

inline absl::Status OnlyASource() { return Failed("this database can only be a source"); }

// Through ODBC's own catalog, for any database but MariaDB and MySQL. It reads, and cannot write.
class SourceTables final : public Tables {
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

 private:
  Link& link_;
};

}  // namespace windlass::database::odbc
