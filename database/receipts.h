// What windlass keeps about a plan in its warehouse.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/receipt.h"
#include "base/scalar.h"
#include "base/status.h"

namespace windlass::database {

// A journal's newest event at the end of a load; a journal rewritten later cannot match it.
struct ChainHead {
  std::string journal;  // the journal's id: each host has its own
  std::int64_t event = 0;
  std::string hash;  // in hex
};

struct Receipts {
  std::string warehouse;                   // its id; empty where windlass has never written
  std::map<std::string, Receipt> by_step;  // of the connection's plan
  std::map<std::string, ChainHead> heads;  // of that plan, by journal
  bool outdated = false;  // the tables can be read, but need Install before anything is written
};

// A compare-and-set of one step's receipt.
struct ReceiptMove {
  std::string step;
  std::int64_t from_counter = 0;  // 0: there must be no receipt
  std::int64_t from_token = 0;
  Receipt to;  // one that does not exist deletes the row
};

enum class Durability : std::uint8_t {
  kNow,    // by the warehouse's own setting, and with every commit before it
  kLater,  // a crash of the warehouse may lose it, and then every later commit too
};

// A transaction whose statements are all known before it begins.
struct WholeTransaction {
  std::span<const ReceiptMove> moves;
  std::span<const std::string_view> statements;
  const Bindings* bindings = nullptr;
};

// One plan's receipts, reached through a connection to the warehouse. Errors are as Connection
// describes them. Tables of a newer version than this build knows give NeedsOperator.
class ReceiptStore {
 public:
  virtual ~ReceiptStore() = default;

  // Makes the receipts' tables, or migrates them, durably. Returns the warehouse's id, which is
  // `new_id` if it had none. Safe to repeat after a kill, and beside another process's Install.
  virtual absl::StatusOr<std::string> Install(const std::string& new_id) = 0;

  // The SQL name of one of windlass's own tables, whatever a step has set. Call it after Read.
  virtual std::string Qualified(std::string_view table) const = 0;

  // With `lock`, first waits for every open transaction that has moved or made a receipt of the
  // plan, since a plain read can miss a commit in flight. Holds nothing afterwards.
  virtual absl::StatusOr<Receipts> Read(bool lock) = 0;

  // Connection::Begin, and the moves before all else. An error leaves no transaction open.
  virtual absl::Status Begin(std::span<const ReceiptMove> moves, Durability durability) = 0;

  // Sets `parts`, `note` and `position` of a receipt that the open transaction has moved.
  virtual absl::Status Annotate(const std::string& step, const Receipt& receipt) = 0;

  // Begin, each statement and Commit, in as few round trips as the database allows. `done` gets
  // each statement's rows as it ends; if it returns an error, Transact stops and returns that,
  // and is not alive afterwards if the COMMIT was already on its way. A statement's own error
  // has Detail::kSequence. Leaves no transaction open.
  using StatementDone = std::function<absl::Status(std::int64_t rows)>;
  virtual absl::Status Transact(std::span<const ReceiptMove> moves, Durability durability,
                                std::span<const std::string_view> statements,
                                const Bindings& bindings, const StatementDone& done) = 0;

  // Whether SendChain ever takes anything.
  virtual bool sends_chains() const { return false; }
  // Sends the first few of `chain` in one round trip, and returns how
  // many. The server runs each only if those before it have committed, and a locking Read waits for
  // them all. Call Transact for each in turn, until one fails; it then only reads the outcome.
  // Rollback before that closes the connection, since any of them may have committed.
  virtual size_t SendChain(std::span<const WholeTransaction> /*chain*/, Durability /*durability*/) {
    return 0;
  }

  // The token of a receipt as it stands now; 0 if there is none. It takes no lock.
  virtual absl::StatusOr<std::int64_t> TokenOf(const std::string& step) = 0;

  // Stores `head` with Durability::kNow. On OK, every commit made to this warehouse since the
  // connection was opened is durable.
  virtual absl::Status Flush(const ChainHead& head) = 0;

  // Takes a lock named after the step, which outlasts transactions and ends with the connection's
  // last statement. Work outside a transaction holds it, so that no second attempt runs beside it.
  virtual absl::Status Fence(const std::string& step) = 0;
  virtual absl::Status Unfence(const std::string& step) = 0;
};

}  // namespace windlass::database
