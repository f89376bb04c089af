// The receipts' tables in a PostgreSQL warehouse, and the locks around them.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "database/postgres/session.h"

namespace windlass::database::postgres {

// Behind a pooler, the comment that begins each statement run under the fence `key`.
std::string FenceMark(std::int64_t key);

// Every move holds the plan's advisory lock, shared, until its transaction ends; to take it
// exclusively is to wait for them all, rows not yet visible included. The tables are always named
// with their schema, so that a step's `search_path` cannot hide them.
class ReceiptStore {
 public:
  explicit ReceiptStore(Session& session);

  // Learns where the tables are and how the server is set up. Call it before all else.
  absl::Status Survey();
  bool on_citus() const { return on_citus_; }

  // These three run a transaction of their own, which the caller rolls back after an error.
  absl::StatusOr<std::string> Install(const std::string& new_id);
  absl::StatusOr<Receipts> Read(bool lock);
  absl::Status StoreHead(const ChainHead& head);

  // BEGIN and its settings, then an order for each move, in that order and last.
  absl::StatusOr<std::vector<Order>> Opening(std::span<const ReceiptMove> moves,
                                             Durability durability);
  // What ends a transaction that Opening began. COMMIT is last.
  std::vector<Order> Closing() const;
  // What the error of a move's order means. Call it after the rollback.
  absl::Status Explain(absl::Status error, const ReceiptMove& move);

  absl::Status Annotate(const std::string& step, std::int32_t parts, const std::string& note);

  // Busy, naming whoever holds the advisory lock `key`, which stands for `what`.
  absl::Status HeldTooLong(std::int64_t key, std::string_view what);

  // After DEALLOCATE ALL.
  void ForgetPrepared() { prepared_.clear(); }

 private:
  std::string Qualified(std::string_view table) const;
  std::string LockTimeout() const;
  std::string CommitSetting(Durability durability) const;
  std::string MoveSql(const ReceiptMove& move) const;
  absl::StatusOr<Order> MoveOrder(const ReceiptMove& move, Durability durability);

  Session& session_;
  std::int64_t lock_key_;
  std::string schema_;  // quoted; empty if `search_path` names none that exists
  bool installed_ = false;
  bool on_citus_ = false;
  bool has_shards_ = false;
  std::string own_commit_setting_;
  std::string own_lock_timeout_;
  std::string server_started_;
  std::set<std::string> prepared_;
};

}  // namespace windlass::database::postgres
