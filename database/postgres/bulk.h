// Rows in bulk, out of PostgreSQL and into it, through COPY.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "database/postgres/client.h"
#include "database/tables.h"

namespace windlass::database::postgres {

class CopyReader : public RowReader {
 public:
  // COPY takes no parameters, so `sql` gets its values as typed constants.
  static absl::StatusOr<std::unique_ptr<CopyReader>> Make(Client& client, std::string_view sql,
                                                          const Bindings& bindings,
                                                          std::vector<Column> columns);
  CopyReader(Client& client, std::string sql, std::vector<Column> columns);
  ~CopyReader() override;

  const std::vector<Column>& columns() const override { return columns_; }
  absl::StatusOr<bool> Next(std::span<Value> row) override;

  // Fails, as Next would, if row-level security could hide rows of the query. It reads none.
  absl::Status CheckRowSecurity();

  // In place of Next: the next piece of the binary format, or nothing at its end.
  absl::StatusOr<std::string_view> NextBinary();

  const Client& client() const { return client_; }

 private:
  std::string SeeingAllRows(const std::string& statement) const;
  absl::Status Start(const char* format);
  absl::StatusOr<std::span<char>> NextMessage(const char* format);

  Client& client_;
  std::string sql_;
  std::vector<Column> columns_;
  std::vector<std::string> bytes_;  // by column
  std::unique_ptr<char, void (*)(void*)> message_{nullptr, PQfreemem};
  bool unlocked_ = false;  // no transaction has kept the tables as `columns_` describes them
  bool copying_ = false;
};

// As Tables::Write and Tables::WriteNewest.
std::unique_ptr<RowWriter> MakeWriter(Client& client, const Tables& tables, const Table& table,
                                      std::vector<Column> columns, const std::vector<size_t>& key,
                                      std::optional<size_t> newest = {});

}  // namespace windlass::database::postgres
