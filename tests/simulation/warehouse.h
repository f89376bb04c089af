// The simulated warehouse's server: what it holds, its log of commits, and its locks.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "database/receipts.h"

namespace windlass::simulation {

struct Errand;  // tests/simulation/universe.h

enum class Origin : std::uint8_t { kLoaded, kRestated, kByHand };

// Stands for all source rows of a span of time.
struct Span {
  Window window;
  Origin origin = Origin::kLoaded;
};

struct Table {
  std::vector<Span> rows;  // sorted by their beginning
  // For a staging table: the window that it holds, and the draft that put it there.
  Window staged;
  int staged_by = -1;
  bool staged_before_reset = false;  // of that draft
  bool staged_again = false;         // that draft had passed the window before
  std::shared_ptr<const Errand> staged_in;
  // For kUpsert: the version of its changing row, and the newest that it ever had.
  Time version = 0;
  Time newest_version = 0;
  // Changes whenever the table is emptied, and what commands did before counts no more.
  std::int64_t epoch = 0;
  int setup_version = 0;
  // For a report: Contents::facts as it last saw them, by partition; 0 is the step itself.
  std::map<int, std::int64_t> facts_seen;
};

// What one statement does.
struct Change {
  enum class Kind : std::uint8_t {
    kClear,
    kInsert,
    kUpsert,
    kStage,
    kUnstage,
    kSetUp,
    kPrepare,
    kEmpty
  };
  Kind kind = Kind::kInsert;
  int table = 0;
  std::int64_t value = 0;  // an Origin, a version, a partition or an epoch
  Window window;
  int staging = 0;  // the number of its staging table
  // For kUnstage: the window that it has found there, and the draft that had staged that.
  Window found;
  int found_by = -1;
  // It belongs to a load that only gives readers the window that is staged for them.
  bool served_first = false;
};

// By plan, and then by step.
using Watermarks = std::map<std::string, std::map<std::string, Time>>;

struct Transaction {
  std::shared_ptr<const Errand> errand;
  database::Durability durability = database::Durability::kNow;
  std::vector<database::ReceiptMove> moves;
  std::vector<Change> changes;
  std::int64_t sent_at = 0;  // by Universe::upheavals
  std::optional<database::ChainHead> head;
  std::string new_id;
  Watermarks of_others;  // if it is another plan's, and then it has no errand
};

// Whether the move sends a draft back to its start.
bool Resets(const database::ReceiptMove& move);

struct Contents {
  database::Receipts receipts;
  Watermarks of_others;  // of the other plans and environments that have run
  std::map<int, Table> tables;
  std::int64_t facts = 0;  // how often any rows have changed

  void Apply(const Transaction& transaction);
  const Receipt& ReceiptOf(const std::string& step) const;
  const Table& TableOf(int draft) const;
};

// One connection, as the server sees it. It may outlive its client.
struct Backend {
  std::int64_t boot = 0;  // it is gone once this is not the server's
  bool closed = false;
  std::optional<Transaction> open;
};

class Warehouse {
 public:
  const Contents& contents() const { return contents_; }
  const std::vector<Transaction>& log() const { return log_; }
  // That many commits of the log survive a crash.
  size_t durable() const { return durable_; }

  std::shared_ptr<Backend> Accept() const;
  bool Serves(const Backend& backend) const { return backend.boot == boot_ && !backend.closed; }

  void Commit(Transaction transaction);
  // Ends the backend's transaction, and frees its receipts.
  void EndTransaction(Backend& backend);
  void Close(Backend& backend);

  // Ends every backend, and comes back with the first `count` commits. A crash, a restore and
  // another warehouse in this one's place differ only in that number.
  void Restart(size_t count);

  // By step: who has moved its receipt and not yet committed, and who holds its fence.
  std::map<std::string, const Backend*> locks;
  std::map<std::string, const Backend*> fences;
  std::set<const Backend*> chains;  // between two transactions of one

 private:
  Contents contents_;
  std::vector<Transaction> log_;
  size_t durable_ = 0;
  std::int64_t boot_ = 0;
};

}  // namespace windlass::simulation
