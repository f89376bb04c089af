// The tables of MariaDB and MySQL.
#pragma once

#include <memory>

#include "database/mysql/transport.h"
#include "database/tables.h"

namespace windlass::database::mysql {

class MySqlTables final : public Tables {
 public:
  explicit MySqlTables(Transport& transport) : transport_(transport) {}

  std::string Quote(std::string_view identifier) const override;
  absl::StatusOr<std::vector<Table>> List() override;
  absl::StatusOr<std::optional<Table>> Describe(std::string_view written) override;
  std::string TypeFor(const Column& column, bool in_key) const override;
  std::string Retype(const Table& table, const Column& column, const Column& wider) const override;
  absl::Status Define(const std::string& sql) override;
  absl::StatusOr<std::unique_ptr<RowReader>> Read(std::string_view sql,
                                                  const Bindings& bindings) override;
  absl::StatusOr<std::unique_ptr<RowWriter>> Write(const Table& table, std::vector<Column> columns,
                                                   std::vector<size_t> key) override;
  absl::StatusOr<std::unique_ptr<RowWriter>> WriteNewest(const Table& table,
                                                         const std::vector<Column>& columns,
                                                         const std::vector<size_t>& key,
                                                         size_t newest) override;
  bool has_savepoints() const override { return true; }
  bool CanPassOver(const absl::Status& error) const override;

  // Like Describe, but quicker, and without the columns and the keys.
  absl::StatusOr<std::optional<Table>> Find(std::string_view written);

 private:
  absl::StatusOr<std::vector<Table>> Select(const std::string& schema, const char* condition,
                                            const std::string& value);
  absl::Status ReadUniqueKeys(Table& table);

  Transport& transport_;
};

// The only table of `tables` that `name` names, exactly or else in any letter case.
std::optional<Table> PickTable(const std::vector<Table>& tables, const sql::TableName& name);

}  // namespace windlass::database::mysql
