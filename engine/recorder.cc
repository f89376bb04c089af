#include "engine/recorder.h"

#include <algorithm>

#include "base/secrets.h"
#include "base/version.h"
#include "engine/messages.h"
#include "engine/world.h"
#include "replay/snapshot.h"

namespace windlass::engine {
namespace {

constexpr std::string_view kJournalCode = "journal";

}  // namespace

bool IsJournalFailure(const absl::Status& status) {
  return DetailOf(status, Detail::kCode) == kJournalCode;
}

absl::StatusOr<std::unique_ptr<Recorder>> Recorder::Open(const Context& context,
                                                         const std::string& command) {
  std::unique_ptr<Recorder> recorder(new Recorder(context, command));
  auto lock = context.world.LockFolder(context.plan.state, command);
  if (!lock.ok())
    return ExitCode(lock.status()) == 1 ? recorder->Fail(lock.status()) : lock.status();
  recorder->lock_ = *std::move(lock);
  WL_TRY(recorder->Restore());
  return recorder;
}

absl::StatusOr<std::unique_ptr<Recorder>> Recorder::Preview(const Context& context,
                                                            const std::string& command) {
  std::unique_ptr<Recorder> recorder(new Recorder(context, command));
  WL_TRY(recorder->Restore());
  return recorder;
}

absl::Status Recorder::Restore() {
  const plan::Plan& plan = context_.plan;
  const absl::Status replayed = [&]() -> absl::Status {
    if (previewing()) {
      WL_ASSIGN(journal_, context_.world.ReadJournal(plan.state));
    } else {
      WL_ASSIGN(auto store, context_.world.OpenStore(plan.state));
      WL_ASSIGN(journal_, journal::Journal::Open(std::move(store)));
    }
    WL_ASSIGN(const auto snapshot, journal_->SnapshotAt(journal_->last()));
    if (snapshot) {
      WL_ASSIGN(state_, replay::DecodeSnapshot(*snapshot));
    }
    snapshot_event_ = state_.event;
    return journal_->Read(state_.event + 1, journal_->last(), [this](const schemas::Event& event) {
      return replay::Apply(state_, event);
    });
  }();
  if (absl::IsDataLoss(replayed)) return DamagedJournal(plan, replayed);
  if (!replayed.ok()) return ExitCode(replayed) == 1 ? Fail(replayed) : replayed;
  if (state_.binding.plan.empty() || state_.binding.plan == plan.name) return absl::OkStatus();
  return NeedsOperator(Diagnostic{
      .headline = fmt::format("this journal belongs to the plan `{}`, not `{}`",
                              state_.binding.plan, plan.name),
      .place = plan.state,
      .safe = "nothing was changed",
      .next = "give each plan its own state folder with `--state DIR` or the key `state`; if this "
              "is the same plan, restore its `name`, since a new name loads everything again"}
                           .Text());
}

Time Recorder::Now() const { return context_.world.Now(); }

absl::Status Recorder::Append(std::string_view event) {
  if (!failure_.ok()) return failure_;
  const bool was_unfinished = state_.unfinished() != nullptr;
  // Applied first: an event that replay would refuse must never be stored.
  const absl::Status applied =
      replay::Apply(state_, *flatbuffers::GetRoot<schemas::Event>(event.data()));
  if (!applied.ok()) CheckFailed(MessageOf(applied).c_str(), __FILE__, __LINE__);
  if (previewing()) return absl::OkStatus();

  const bool closes = was_unfinished && state_.unfinished() == nullptr;
  absl::Status stored = journal_->Append(event, closes ? &*state_.load : nullptr);
  // A snapshot costs about as much as a few events for each step.
  constexpr std::int64_t kEventsPerStep = 8;
  const std::int64_t steps = std::max(std::ssize(state_.steps), std::ssize(state_.outline->steps));
  const std::int64_t interval = context_.world.snapshot_interval;
  if (stored.ok() && state_.event - snapshot_event_ >= std::max(interval, kEventsPerStep * steps)) {
    stored = journal_->PutSnapshot(replay::EncodeSnapshot(state_));
    snapshot_event_ = state_.event;
  }
  return stored.ok() ? stored : Fail(stored);
}

absl::Status Recorder::Sync() {
  if (previewing()) return absl::OkStatus();
  const auto newest = [this]() -> absl::StatusOr<journal::EventNumber> {
    const std::lock_guard lock(mutex_);
    if (!failure_.ok()) return failure_;
    return state_.event;
  };
  WL_ASSIGN(const journal::EventNumber wanted, newest());
  // Whoever waits here is usually served by the sync under way, or shares the next.
  const std::lock_guard turn(sync_mutex_);
  if (synced_ >= wanted) return absl::OkStatus();
  WL_ASSIGN(const journal::EventNumber covered, newest());
  if (const absl::Status synced = journal_->Sync(); !synced.ok()) {
    const std::lock_guard lock(mutex_);
    return Fail(synced);
  }
  synced_ = covered;
  synced_at_ = Now();
  return absl::OkStatus();
}

absl::Status Recorder::SyncIfDue() {
  const Duration age = Now() - synced_at_;
  if (age < 0 || age >= context_.world.sync_interval) return Sync();
  const std::lock_guard lock(mutex_);
  return failure_;
}

absl::Status Recorder::Start() {
  schemas::RunStartedT event;
  event.command = command_;
  event.user = context_.actor.user;
  event.host = context_.actor.host;
  event.version = Version();
  started_ = true;
  return Record(event);
}

absl::Status Recorder::Finish(absl::Status outcome) {
  if (!started_) return outcome;
  schemas::RunEndedT event;
  event.exit_code = ExitCode(outcome);
  event.message = Shorten(MessageOf(outcome), kStoredTextLimit);
  absl::Status stored = Record(event);
  if (stored.ok()) stored = Sync();
  return stored.ok() ? std::move(outcome) : std::move(stored);
}

absl::Status Recorder::Fail(const absl::Status& cause) {
  if (!failure_.ok()) return failure_;
  if (absl::IsDataLoss(cause)) {
    failure_ = With(DamagedJournal(context_.plan, cause), Detail::kCode, kJournalCode);
    return failure_;
  }
  const Diagnostic message{
      .headline = "the journal cannot be written",
      .place = context_.plan.state,
      .cause = MessageOf(cause),
      .safe =
          "windlass has stopped; the receipts hold every step that committed, and the next "
          "run settles the rest",
      .next = "free some space or repair the folder, then run `windlass run`"};
  failure_ = With(Failed(message.Text()), Detail::kCode, kJournalCode);
  return failure_;
}

}  // namespace windlass::engine
