// One command at work on a plan. It holds the journal and the warehouse's connections, and keeps
// the journal in agreement with the receipts.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/connections.h"
#include "engine/effects/keeper.h"
#include "engine/recorder.h"
#include "engine/refusals.h"
#include "replay/amend.h"
#include "replay/settle.h"
#include "replay/staged.h"

namespace windlass::engine {

// Only the command's own thread calls it, and only while no attempt runs. In a preview it reads
// the warehouse and writes nothing.
class Invocation {
 public:
  // Opens the recorder, journals the command's start and the plan, calls `body`, and journals how
  // that ended. Nothing is settled yet when `body` is called.
  static absl::Status With(const Context& context, const std::string& command, bool preview,
                           const std::function<absl::Status(Invocation&)>& body);

  const Context& context() const { return context_; }
  Recorder& recorder() { return recorder_; }
  const replay::State& state() const { return recorder_.state(); }
  // Settle loads it, and journals each step's effects.
  EffectsKeeper& effects() { return effects_; }
  // The connections of each job; there is at least one. Settle connects them to the warehouse.
  std::vector<JobConnections>& jobs() { return jobs_; }
  database::Connection& warehouse() { return *jobs_.front().warehouse; }

  // Is shown the findings before they are journaled, and may refuse them.
  using Review = std::function<absl::Status(const std::vector<replay::Finding>&)>;
  // Connects afresh, reads the receipts and journals what they show, retrying by `policy`. Only
  // with `review` does it accept a warehouse that was restored or swapped.
  absl::Status Settle(const plan::Retry& policy, const Review& review = {});
  absl::Status Settle() { return Settle(context_.plan.retry); }

  // Passes receipts on by `was`. With `guard`, refuses what may be a rename without it.
  absl::Status FollowRenames(bool guard);

  // Makes every commit so far durable, and leaves the chain's head in the warehouse.
  absl::Status Flush();

  // Journals the amendment and commits its changes, with `work` and the staging `records` in the
  // same transaction. A record without a counter is deleted.
  absl::Status Amend(replay::Amendment amendment,
                     const std::function<absl::Status(database::Connection&)>& work = {},
                     const replay::StagingRecords& records = {});
  // Whether the command itself has made an amendment, or in a preview would have.
  bool amended() const { return amended_; }

  // As the warehouse has them, once settled.
  const replay::StagingRecords& staging() const { return staging_; }
  // The moves that would write these records, and the note that they have been committed.
  std::vector<database::ReceiptMove> StagingMoves(const replay::StagingRecords& records) const;
  void NoteStaged(std::span<const database::ReceiptMove> moves);

  // For replay/'s decisions.
  replay::DrawToken tokens() const {
    return [&world = context_.world] { return world.Random(); };
  }
  // The decision, or its refusal in words.
  template <typename Value>
  absl::StatusOr<Value> Accept(replay::OrRefusal<Value> decision) const {
    return UnlessRefused(context_.plan, state(), std::move(decision));
  }

 private:
  Invocation(const Context& context, Recorder& recorder)
      : context_(context), recorder_(recorder), jobs_(1) {}

  absl::Status Connect();
  absl::StatusOr<database::Receipts> ReadReceipts();
  absl::Status SettleOnce(const Review& review);
  absl::Status RecordFindings(std::vector<replay::Finding> findings);
  absl::Status Bind(const std::string& warehouse_id);

  const Context& context_;
  Recorder& recorder_;
  std::vector<JobConnections> jobs_;
  EffectsKeeper effects_{context_.plan, recorder_};
  // An error that is already a whole message, as opposed to a database's words.
  absl::Status refusal_;
  bool amended_ = false;
  replay::StagingRecords staging_;
};

// The compare-and-set from `from` to `to`.
database::ReceiptMove MoveOf(const std::string& step, const Receipt& from, Receipt to);

// Commits the moves durably in a transaction of their own, with `work` if there is any.
absl::Status CommitMoves(database::Connection& warehouse,
                         std::span<const database::ReceiptMove> moves,
                         const std::function<absl::Status(database::Connection&)>& work = {});

// Syncs the journal, makes every commit so far durable, and leaves the chain's head in the
// warehouse. Any thread may call it.
absl::Status FlushWarehouse(Recorder& recorder, database::Connection& warehouse);

}  // namespace windlass::engine
