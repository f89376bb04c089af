// What MariaDB and MySQL add to the receipts: named locks, and `windlass_definitions`, which holds
// the marks of DDL whose step has not committed.
#pragma once

#include <string>

#include "database/mysql/transport.h"
#include "database/sql_receipts.h"

namespace windlass::database::mysql {

// The SQL name of one of windlass's own tables, whatever database a step has switched to.
std::string OwnTable(const Transport& transport, std::string_view name);

// A type of text whose values are equal only if their bytes are.
std::string ExactText(const Transport& transport, bool in_key);

class MySqlReceipts final : public SqlReceipts {
 public:
  MySqlReceipts(Connection& owner, Transport& transport);

  absl::StatusOr<std::string> Install(const std::string& new_id) override;
  absl::StatusOr<Receipts> Read(bool lock) override;
  absl::Status Begin(std::span<const ReceiptMove> moves, Durability durability) override;
  absl::Status Fence(const std::string& step) override;
  absl::Status Unfence(const std::string& step) override;

  // While it holds a fence, the connection must not be replaced.
  bool fenced() const { return fenced_; }

 private:
  std::string Qualified(std::string_view table) const override;
  absl::StatusOr<Rows> ReadCatalog() override;
  absl::Status BeginReading(bool lock) override;
  absl::Status Exclusively(const Work& work) override;
  absl::StatusOr<std::int64_t> Change(const std::string& sql, const Bindings& values) override;

  std::string LockName(const std::string& plan, const std::string& step) const;
  absl::StatusOr<bool> Lock(const std::string& name);
  absl::Status Unlock(const std::string& name);
  absl::Status AsBusy(const absl::Status& status) const;

  Transport& transport_;
  bool fenced_ = false;
};

}  // namespace windlass::database::mysql
