// One try at one step: from the journaled start to the journaled outcome.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/connections.h"
#include "engine/effects/keeper.h"
#include "engine/recorder.h"
#include "engine/run/progress.h"
#include "loaders/loader.h"
#include "replay/graph.h"
#include "replay/row_counts.h"
#include "replay/staged.h"

namespace windlass::engine {

// By index into Plan::steps; null for a disabled step.
using Loaders = std::vector<std::unique_ptr<loaders::Loader>>;

// Reports every step's mistakes at once.
absl::StatusOr<Loaders> MakeLoaders(const Context& context);

// What a step's SQL may bind when it runs over `window`, which is before `lookback`.
Bindings BindingsOf(const plan::Plan& plan, const plan::Step& step, Window window, plan::Mode mode);

class Attempt final : public loaders::Attempt {
 public:
  // Copies what it needs of the recorder's state, which the caller holds. `turn`, if not null, is
  // held while it writes to the warehouse. With `restage`, it runs over that window.
  Attempt(const Context& context, Recorder& recorder, EffectsKeeper& effects,
          const replay::Graph& graph, const replay::Node& node, const loaders::Loader* loader,
          JobConnections& job, std::mutex* turn, const std::optional<replay::Restage>& restage);

  // The receipt that it leaves if it succeeds.
  const Receipt& receipt() const { return after_; }
  // Before Start: its first commit also makes these `moves` of staging records. If it fails, it
  // notes which rows `tables` are left with, so that `complete` can tell whether they have changed.
  void Stage(std::vector<database::ReceiptMove> moves, std::vector<std::string> tables);
  // Before Start: its work counts only if these staging records still have these tokens after it.
  void Expect(std::map<std::string, std::int64_t> tokens) { expected_ = std::move(tokens); }
  // Once it has ended: those moves, if they are known to have been committed.
  std::span<const database::ReceiptMove> staged() const {
    return std::span(moves_).subspan(1, staged_ ? moves_.size() - 1 : 0);
  }

  // Before Run: it fails with this error, does nothing, and is not retried.
  void Doom(absl::Status error);
  // Before Run: its success is logged only in the detailed log.
  void Hush() { hushed_ = true; }

  // For a plain step that need not go through the effects' keeper: all that Run sends.
  database::WholeTransaction Whole();

  // Journals the start.
  absl::Status Start();
  // Does the work and journals the outcome; any thread may call it. If the journal fails, it rolls
  // back and leaves the error in the recorder.
  void Run();

  const std::string& id() const { return id_; }
  database::Durability durability() const {
    return plan.warehouse.async_commit ? database::Durability::kLater : database::Durability::kNow;
  }
  // Whether the job's connection was lost, or the receipt was not as expected.
  bool unsettled() const { return unsettled_; }
  // Absent unless it has completed.
  const std::optional<Effort>& effort() const { return effort_; }

  absl::StatusOr<database::Connection*> Source(const std::string& name) override;
  absl::Status Ran(const loaders::SequenceReport& report) override;
  void Progress(std::int64_t rows) override;

 private:
  struct Outcome {
    schemas::Move move = schemas::Move::Committed;
    absl::Status error;
    bool cut_short = false;  // outside a transaction
  };

  Outcome RunAtomic();
  Outcome RunOutside();
  Outcome Work();
  absl::Status RunPlain();
  absl::Status CheckStagingRecords();
  // What an error in a transaction means for the receipt that it moved.
  Outcome Undone(absl::Status error);
  // After a commit: waits until it is durable, then calls `on_durable`.
  void TellDurable();
  std::unique_lock<std::mutex> TakeTurn();
  void StartClock();
  std::unique_ptr<schemas::FailureT> FailureOf(const absl::Status& error) const;
  absl::Status End(const Outcome& outcome);

  const Context& context_;
  Recorder& recorder_;
  EffectsKeeper& effects_;
  int index_;  // into Plan::steps
  const loaders::Loader* loader_;
  JobConnections& job_;
  std::mutex* turn_;
  std::string id_;
  int number_ = 0;
  int retries_ = 0;
  bool uses_load_token_ = false;
  absl::Status doom_;

  Receipt before_;
  Receipt pending_;  // outside a transaction
  Receipt after_;
  // Of its first commit: its own receipt's, then those of the staging records.
  std::vector<database::ReceiptMove> moves_;
  std::vector<std::string> staging_tables_;
  bool staged_ = false;
  std::map<std::string, std::int64_t> expected_;

  // Of Whole: the step's own statements, the keeper's if it has one, and all of them.
  std::vector<loaders::Sequence> plain_;
  std::string note_begun_;
  std::vector<std::string_view> statements_;

  int sequences_ = 0;
  replay::RowCounts rows_;
  std::int64_t changed_rows_ = 0;
  int refusal_code_ = 0;  // the exit code of an error before the transaction
  Time began_ = 0;        // by SteadyTime, like the next two
  Time sequence_began_ = 0;
  Time progress_logged_ = 0;
  bool unsettled_ = false;
  bool hushed_ = false;
  std::optional<Effort> effort_;
};

}  // namespace windlass::engine
