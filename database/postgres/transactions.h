// How a transaction begins and ends on PostgreSQL: its durability, behind a pooler, on Citus, and
// the tidying up after it.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "database/postgres/client.h"
#include "database/postgres/pool_settings.h"

namespace windlass::database::postgres {

inline bool IsOneRow(const PGresult* result) {
  return PQresultStatus(result) == PGRES_SINGLE_TUPLE;
}

// Adds up the rows that a statement returned or changed, from its results.
void CountRows(PGresult* result, std::int64_t& rows);

// Whether a statement may leave something in the session, which must then be tidied up.
bool MayLitter(std::string_view sql);

class Transactions {
 public:
  explicit Transactions(Client& client) : client_(client) {}

  // Learns how the server is set up. Call it before all else, except on a source.
  absl::Status Survey();
  bool on_citus() const { return on_citus_; }
  const std::string& own_lock_timeout() const { return own_lock_timeout_; }

  // The value of `synchronous_commit` that gives `durability`.
  std::string CommitSetting(Durability durability) const;

  // Behind a pooler, an order that divides by zero if the server has restarted or changed since
  // Survey: our connection outlives that, and the server may have lost commits.
  Order SameServerOrder() const;

  // BEGIN, and what must come first in a step's transaction. `noticed` says that Notice has had all
  // its statements.
  std::vector<Order> Beginning(bool noticed);

  // Sends `orders`, COMMIT and the tidying up in one round trip, which a pooler gives to one server
  // connection. `ended` counts the orders that succeeded.
  absl::Status Conclude(std::vector<Order> orders, size_t& ended, const Client::Take& take);

  // As those of Connection.
  absl::Status Commit();
  void Rollback();

  // Call it for each statement of a step, so that Tidy removes what it may leave in the session.
  void Notice(std::string_view sql);
  // Notice, for a statement that is about to run by itself.
  absl::Status Announce(std::string_view sql);
  absl::Status Tidy();

  // On Citus, finishes the workers' halves of decided commits.
  absl::Status Recover();

  // The named statements that are prepared, with the names of their values. Tidy may empty it.
  std::map<std::string, std::vector<std::string>>& prepared() { return prepared_; }

  // Behind a pooler, the comment that begins each statement while a fence is held.
  const std::string& fence_mark() const { return fence_mark_; }
  void SetFenceMark(std::string mark) { fence_mark_ = std::move(mark); }

 private:
  std::vector<Order> Closing() const;
  std::vector<Order> Tidying() const;
  void Tidied();
  absl::Status RecoverOrClose();

  Client& client_;
  bool on_citus_ = false;
  std::string own_commit_setting_;
  std::string own_lock_timeout_;
  std::string server_started_;
  bool littered_ = false;
  bool deallocated_ = false;
  PoolSettings pool_settings_;
  bool noted_ = false;      // the pool's settings, since the last tidying up
  bool new_names_ = false;  // of settings, since they were noted
  std::map<std::string, std::vector<std::string>> prepared_;
  std::string fence_mark_;
};

}  // namespace windlass::database::postgres
