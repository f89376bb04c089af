#include "engine/invocation.h"

#include <algorithm>

#include "base/hint.h"
#include "engine/actions.h"
#include "engine/messages.h"
#include "replay/identity.h"

namespace windlass::engine {
namespace {

using schemas::Verdict;

std::string NewId(World& world) {
  return fmt::format("{:016x}{:016x}", world.Random(), world.Random());
}

std::vector<std::string> StepsWith(const std::vector<replay::Finding>& findings, Verdict verdict) {
  std::vector<std::string> ids;
  for (const replay::Finding& finding : findings) {
    if (finding.verdict == verdict) ids.push_back(finding.step);
  }
  return ids;
}

void LogFindings(const std::vector<replay::Finding>& findings) {
  if (const auto ids = StepsWith(findings, Verdict::Committed); !ids.empty()) {
    log::Info("The receipts show that {} had committed", Names(ids));
  }
  if (const auto ids = StepsWith(findings, Verdict::Lost); !ids.empty()) {
    log::Warning("the warehouse lost its last commits, of {}; they no longer count as done",
                 Names(ids));
  }
  if (const auto ids = StepsWith(findings, Verdict::Adopted); !ids.empty()) {
    log::Warning(
        "the receipts of {} are ahead of the journal, which was lost or is old, or another host "
        "has run; adopting the receipts",
        Names(ids));
  }
}

}  // namespace

database::ReceiptMove MoveOf(const std::string& step, const Receipt& from, Receipt to) {
  return {
      .step = step, .from_counter = from.counter, .from_token = from.token, .to = std::move(to)};
}

absl::Status CommitMoves(database::Connection& warehouse,
                         std::span<const database::ReceiptMove> moves,
                         const std::function<absl::Status(database::Connection&)>& work) {
  absl::Status status = warehouse.receipts().Begin(moves, database::Durability::kNow);
  if (status.ok() && work) status = work(warehouse);
  if (status.ok()) status = warehouse.Commit();
  if (!status.ok()) warehouse.Rollback();
  return status;
}

absl::Status FlushWarehouse(Recorder& recorder, database::Connection& warehouse) {
  auto hold = recorder.Hold();
  const database::ChainHead head{.journal = recorder.state().binding.journal,
                                 .event = recorder.state().event,
                                 .hash = Hex(recorder.journal().head())};
  hold.unlock();
  WL_TRY(recorder.Sync());
  return warehouse.receipts().Flush(head);
}

absl::Status Invocation::With(const Context& context, const std::string& command, bool preview,
                              const std::function<absl::Status(Invocation&)>& body) {
  WL_ASSIGN(const auto recorder,
            preview ? Recorder::Preview(context, command) : Recorder::Open(context, command));
  WL_TRY(recorder->Start());
  if (const auto recorded = replay::Pack(context.plan);
      recorded.digest != recorder->state().outline->digest) {
    WL_TRY(recorder->Record(recorded));
  }
  Invocation invocation(context, *recorder);
  return recorder->Finish(body(invocation));
}

// All connections are opened before the receipts are read, on the oldest of them. So while any of
// them lives, the warehouse has not crashed since, and has lost no commit.
absl::Status Invocation::Connect() {
  const auto role =
      recorder_.previewing() ? database::Role::kInspector : database::Role::kWarehouse;
  const database::Settings settings =
      loaders::SettingsOf(context_.plan, context_.plan.warehouse, role);
  for (JobConnections& job : jobs_) job.warehouse.reset();
  for (JobConnections& job : jobs_) {
    WL_ASSIGN(job.warehouse, context_.world.Connect(settings, Watch{&context_.world.stop}));
  }
  return absl::OkStatus();
}

absl::StatusOr<database::Receipts> Invocation::ReadReceipts() {
  const bool lock = !recorder_.previewing();
  WL_ASSIGN(database::Receipts found, warehouse().receipts().Read(lock));
  // Behind a pending receipt, another host or a killed run's statement may still be at work.
  bool waited = false;
  for (const auto& [step, receipt] : found.by_step) {
    if (!lock || !receipt.pending) continue;
    WL_TRY(warehouse().receipts().Fence(step));
    WL_TRY(warehouse().receipts().Unfence(step));
    waited = true;
  }
  return waited ? warehouse().receipts().Read(lock) : found;
}

absl::Status Invocation::Settle(const plan::Retry& policy, const Review& review) {
  refusal_ = absl::OkStatus();
  const absl::Status status = WithRetries(context_.world, policy, "the warehouse", [&] {
    // A repair that loses its receipt to another host calls for another look, at once.
    constexpr int kMostRaces = 10;
    absl::Status settled = SettleOnce(review);
    for (int race = 0; absl::IsAborted(settled) && race < kMostRaces; ++race) {
      settled = SettleOnce(review);
    }
    return settled;
  });
  WL_TRY(refusal_);
  WL_TRY(recorder_.failure());
  return status.ok() ? status : Unreachable(context_.plan.warehouse, status);
}

absl::Status Invocation::SettleOnce(const Review& review) {
  WL_TRY(Connect());
  WL_ASSIGN(database::Receipts found, ReadReceipts());
  staging_ = replay::TakeStagingRecords(found.by_step);
  const bool same = replay::IsSameWarehouse(state(), found.warehouse);
  if (const auto other = replay::GuardWarehouse(state(), found.warehouse); other && !review) {
    refusal_ = Refused(context_.plan, state(), *other);
    return absl::OkStatus();
  }
  if (state().amendment) {
    schemas::AmendmentEndedT event;
    event.applied = same && replay::WasApplied(*state().amendment, found.by_step);
    WL_TRY(recorder_.Record(event));
  }

  std::vector<replay::Finding> findings =
      replay::Settle(context_.plan, state(), found.by_step, same);
  if (review) {
    // A review may ask what the steps write, which an edit of the plan may have changed.
    WL_TRY(effects_.Load(warehouse(), !found.warehouse.empty() && !found.outdated));
    refusal_ = review(findings);
  } else if (const auto behind = replay::Rewound(findings); !behind.empty()) {
    refusal_ = ReceiptsBehind(state(), behind);
  }
  if (!refusal_.ok()) return absl::OkStatus();

  if ((found.warehouse.empty() || found.outdated) && !recorder_.previewing()) {
    WL_ASSIGN(found.warehouse, warehouse().receipts().Install(NewId(context_.world)));
  }
  // A swap is journaled last, so that a kill on the way leaves it to be decided again.
  if (same) WL_TRY(Bind(found.warehouse));
  WL_TRY(RecordFindings(std::move(findings)));
  WL_TRY(Bind(found.warehouse));
  const bool installed = !recorder_.previewing() || (!found.warehouse.empty() && !found.outdated);
  WL_TRY(effects_.Load(warehouse(), installed));
  return effects_.DoubtStaging(warehouse(), staging_);
}

absl::Status Invocation::Bind(const std::string& warehouse_id) {
  schemas::WarehouseBoundT event = state().binding;
  if (event.warehouse == warehouse_id) return absl::OkStatus();
  event.plan = context_.plan.name;
  event.warehouse = warehouse_id;
  if (event.journal.empty()) event.journal = NewId(context_.world);
  return recorder_.Record(event);
}

absl::Status Invocation::RecordFindings(std::vector<replay::Finding> findings) {
  // What is adopted counts as durable, and its writer may not have waited for that.
  if (!StepsWith(findings, Verdict::Adopted).empty() && !state().binding.journal.empty()) {
    WL_TRY(Flush());
  }
  // Another host may have loaded more for such a step before it was forgotten there.
  const auto hides_facts = [this](const replay::Finding& finding) {
    return finding.verdict == Verdict::Dropped &&
           !replay::Identify(*state().outline, finding.step).report();
  };
  if (std::ranges::any_of(findings, hides_facts)) {
    schemas::EffectsFoundT event;
    event.other_plans_loaded = true;
    WL_TRY(recorder_.Record(event));
  }
  for (replay::Finding& finding : findings) {
    if (finding.repair) {
      if (finding.repair->token == 0) finding.repair->token = context_.world.Random();
      const database::ReceiptMove move = MoveOf(finding.step, finding.found, *finding.repair);
      if (!recorder_.previewing()) WL_TRY(CommitMoves(warehouse(), {&move, 1}));
      finding.found = move.to;
    }
    schemas::ReceiptSettledT event;
    event.step = finding.step;
    event.verdict = finding.verdict;
    event.receipt = replay::Pack(finding.found);
    event.start = finding.start;
    WL_TRY(recorder_.Record(event));
  }
  LogFindings(findings);
  // Sync now: recovery recognises unsynced attempts by comparing them with these receipts.
  return findings.empty() ? absl::OkStatus() : recorder_.Sync();
}

absl::Status Invocation::FollowRenames(bool guard) {
  const plan::Plan& plan = context_.plan;
  if (const auto renames = replay::FollowRenames(plan, state(), tokens())) {
    WL_TRY(Amend(*renames, [&](database::Connection& connection) {
      for (const replay::Amendment::Change& change : renames->changes) {
        if (change.was.empty()) continue;
        log::Info("`{}` carries on from the receipt of `{}`", change.step, change.was);
        WL_TRY(RenameRecords(plan, change.was, change.step, connection));
      }
      return absl::OkStatus();
    }));
  }
  if (!guard) return absl::OkStatus();
  if (const auto refusal = replay::GuardRenames(plan, state())) {
    return Refused(plan, state(), *refusal);
  }
  for (const std::string& id : replay::FindUnmatched(plan, state()).reports) {
    log::Warning("`{}` is no longer in the plan; `{}` drops what was made for it", id,
                 Hint({"forget", id, "--yes"}));
  }
  return absl::OkStatus();
}

absl::Status Invocation::Flush() {
  if (recorder_.previewing()) return absl::OkStatus();
  warehouse().SetWatch(Watch::Patient(context_.world.stop));
  absl::Status flushed = FlushWarehouse(recorder_, warehouse());
  warehouse().SetWatch({&context_.world.stop});
  return flushed;
}

std::vector<database::ReceiptMove> Invocation::StagingMoves(
    const replay::StagingRecords& records) const {
  std::vector<database::ReceiptMove> moves;
  moves.reserve(records.size());
  for (const auto& [id, record] : records) {
    const auto before = staging_.find(id);
    moves.push_back(MoveOf(id, before == staging_.end() ? Receipt() : before->second, record));
  }
  return moves;
}

void Invocation::NoteStaged(std::span<const database::ReceiptMove> moves) {
  for (const database::ReceiptMove& move : moves) {
    staging_[move.step] = move.to;
    if (!move.to.exists()) staging_.erase(move.step);
  }
}

absl::Status Invocation::Amend(replay::Amendment amendment,
                               const std::function<absl::Status(database::Connection&)>& work,
                               const replay::StagingRecords& records) {
  if (context_.precondition) WL_TRY(context_.precondition(state()));
  amended_ = amended_ || amendment.action != schemas::Action::Rename;
  amendment.user = context_.actor.user;
  amendment.host = context_.actor.host;
  amendment.reason = context_.actor.reason;
  if (state().unfinished() != nullptr) amendment.load = state().load->number;
  std::vector<database::ReceiptMove> moves;
  moves.reserve(amendment.changes.size());
  for (const auto& change : amendment.changes) {
    moves.push_back(MoveOf(change.step, state().Of(change.step).receipt, change.receipt));
  }
  const std::vector<database::ReceiptMove> staged = StagingMoves(records);
  moves.insert(moves.end(), staged.begin(), staged.end());

  // The amendment may close the load, whose commits must be durable by then.
  absl::Status status = amendment.load != 0 ? Flush() : absl::OkStatus();
  if (status.ok()) {
    WL_TRY(recorder_.Record(replay::Pack(amendment)));
    WL_TRY(recorder_.Sync());
    if (!moves.empty() && !recorder_.previewing()) status = CommitMoves(warehouse(), moves, work);
    if (status.ok()) NoteStaged(staged);
    if (status.ok() || warehouse().alive()) {
      schemas::AmendmentEndedT event;
      event.applied = status.ok();
      WL_TRY(recorder_.Record(event));
    }
  }
  WL_TRY(recorder_.failure());
  if (absl::IsAborted(status)) status = Busy("another host has just moved a receipt");
  return status.ok() ? status : Unreachable(context_.plan.warehouse, status);
}

}  // namespace windlass::engine
