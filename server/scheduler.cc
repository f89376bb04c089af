#include "server/scheduler.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "audit/status.h"
#include "base/log.h"
#include "base/words.h"
#include "engine/operator/prune.h"
#include "engine/world.h"
#include "server/health.h"
#include "server/systemd.h"

namespace windlass::server {
namespace {

// A signal can only set a flag, so this is how often the loop looks at it, and at the plan's file.
constexpr Duration kGlance = 100 * kMillisecond;
constexpr std::chrono::seconds kOperatorPatience(3);

// Lost or refused connections, a server that is starting, stopping or full, and a SQLite file that
// is missing or held.
bool IsOutage(std::string_view code) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"08", "57P", "53300", "HYT", "SQLITE_CANTOPEN", "SQLITE_BUSY"});
  return std::ranges::any_of(kPrefixes, [&](auto prefix) { return code.starts_with(prefix); });
}

std::optional<Time> CaughtUp(Watcher& watcher) {
  const auto reader = watcher.Look();
  if (!reader.ok()) return std::nullopt;  // the first run reports it
  const replay::State& state = reader->state();
  if (!state.last_run || state.last_run->exit_code != 0 || state.unfinished() != nullptr) {
    return std::nullopt;
  }
  return state.last_run->ended;
}

void ShowStatus(const std::string& status) { TellSystemd("STATUS=" + status); }

}  // namespace

Scheduler::Scheduler(engine::World& world, Board& board, Watcher& watcher, PlanReader read_plan)
    : world_(world),
      board_(board),
      watcher_(watcher),
      read_plan_(std::move(read_plan)),
      schedule_(*board.Get().plan, world.Now(), CaughtUp(watcher)) {
  const Time now = world_.Now();
  if (schedule_.Next(now) > now) board_.Edit([](Situation& situation) { situation.grace = 0; });
  Publish();
}

absl::Status Scheduler::Loop() {
  while (!world_.stop) {
    if (PlanFileChanged()) {
      const bool taken = Reload();
      watcher_.Observe();
      // An edit is how people mend a failure.
      const std::lock_guard lock(mutex_);
      if (taken && !last_outcome_.ok()) schedule_.Hasten();
    }
    if (const std::optional<engine::Actor> actor = AwaitTurn()) WL_TRY(RunOnce(*actor));
  }
  return absl::OkStatus();
}

std::optional<engine::Actor> Scheduler::AwaitTurn() {
  std::unique_lock lock(mutex_);
  const Time now = world_.Now();
  const Time due = schedule_.Next(now);
  Publish();
  if (busy_ || operators_ > 0 || due > now) {
    const Duration pause = due > now ? std::min(due - now, kGlance) : kGlance;
    changed_.wait_for(lock, std::chrono::microseconds(pause));
    return std::nullopt;
  }
  busy_ = true;
  schedule_.Begin(now);
  Publish();
  return std::exchange(asker_, std::nullopt).value_or(engine::LocalActor());
}

absl::Status Scheduler::RunOnce(const engine::Actor& actor) {
  Reload();  // its SQL files may have changed
  const auto plan = board_.Get().plan;
  ShowStatus("Running");
  absl::Status outcome = engine::Run({*plan, world_, actor}, {});
  const bool fatal = engine::IsJournalFailure(outcome);
  if (world_.stop && !fatal) return absl::OkStatus();

  const Schedule::Outcome kind = Classify(outcome);
  board_.Edit([&](Situation& situation) {
    if (kind == Schedule::Outcome::kLocked) return;
    situation.own_failure = FailureOfRun(outcome, world_.Now());
    situation.grace = 0;
  });
  watcher_.Observe();
  if (fatal) return outcome;
  if (outcome.ok() || (plan->isolate && kind == Schedule::Outcome::kSettled))
    WL_TRY(PruneIfDue(*plan));

  const std::lock_guard lock(mutex_);
  busy_ = false;
  changed_.notify_all();
  const Time now = world_.Now();
  schedule_.End(now, kind);
  Publish();
  const Time next = schedule_.Next(now);
  if (std::exchange(last_outcome_, outcome) != outcome && !outcome.ok()) {
    if (kind == Schedule::Outcome::kLocked) {
      log::Info("Waiting: {}", MessageOf(outcome));
    } else {
      log::Error(outcome);
    }
  }
  if (kind == Schedule::Outcome::kUnreachable && next > now && next != kNever) {
    log::Info("Trying again in {}", FormatDuration(next - now));
  }
  const std::string message = MessageOf(outcome);
  ShowStatus(fmt::format(
      "Idle{}{}",
      next == kNever ? "" : " until " + FormatTime(std::max(next, now) / kSecond * kSecond),
      outcome.ok() ? "" : ": " + FirstLine(message)));
  return absl::OkStatus();
}

Schedule::Outcome Scheduler::Classify(const absl::Status& outcome) {
  if (ExitCode(outcome) == 4) return Schedule::Outcome::kLocked;
  if (ExitCode(outcome) != 1) return Schedule::Outcome::kSettled;
  bool outage = IsOutage(DetailOf(outcome, Detail::kCode));
  // A step that is isolated must not take the others off their schedule.
  if (const auto reader = watcher_.Look(); reader.ok() && !reader->state().outline->isolate) {
    for (const audit::StepStanding& step : audit::ReadStatus(*reader).steps) {
      if (step.state != replay::StepStatus::Failed) continue;
      outage = outage || (step.failure && IsOutage(step.failure->code));
    }
  }
  return outage ? Schedule::Outcome::kUnreachable : Schedule::Outcome::kSettled;
}

absl::Status Scheduler::PruneIfDue(const plan::Plan& plan) {
  const std::optional<Duration> keep = plan.service->keep;
  const Time now = world_.Now();
  if (!keep || std::abs(now - pruned_) < std::min(*keep / 10, kDay)) return absl::OkStatus();
  pruned_ = now;
  const auto pruned = engine::Prune({plan, world_, engine::LocalActor("keep")}, now - *keep);
  if (engine::IsJournalFailure(pruned.status())) return pruned.status();
  if (pruned.ok()) {
    log::Debug("{}", *pruned);
  } else {
    log::Warning("cannot prune for now: {}", MessageOf(pruned.status()));
  }
  return absl::OkStatus();
}

bool Scheduler::PlanFileChanged() {
  struct stat file {};
  const std::string stamp = stat(board_.Get().plan->file.c_str(), &file) != 0
                                ? "missing"
                                : fmt::format("{} {} {} {}", file.st_ino, file.st_size,
                                              file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  return std::exchange(plan_stamp_, stamp) != stamp;
}

bool Scheduler::Reload() {
  absl::StatusOr<plan::Plan> read = read_plan_();
  const std::string error = MessageOf(read.status());
  if (error != board_.Get().plan_error) {
    if (read.ok()) {
      log::Info("The plan is good again");
    } else {
      log::Error(Failed("the edited plan cannot be used, so the last good plan goes on\n" + error));
    }
  }
  const auto plan = read.ok() ? std::make_shared<const plan::Plan>(*std::move(read)) : nullptr;
  board_.Edit([&](Situation& situation) {
    situation.plan_error = error;
    if (plan) situation.plan = plan;
  });
  if (!plan) return false;
  const std::lock_guard lock(mutex_);
  schedule_.Change(*plan, world_.Now());
  return true;
}

void Scheduler::Publish() {
  board_.Edit([this](Situation& situation) {
    situation.schedule = schedule_.Text();
    situation.next_run = schedule_.Next(world_.Now());
    situation.backing_off = schedule_.backing_off();
  });
}

void Scheduler::RunNow(engine::Actor actor) {
  const std::lock_guard lock(mutex_);
  asker_ = std::move(actor);
  schedule_.Ask();
  Publish();
  changed_.notify_all();
}

absl::StatusOr<std::string> Scheduler::Operate(const engine::Actor& actor, bool then_run,
                                               const Command& command) {
  std::unique_lock lock(mutex_);
  ++operators_;
  const bool free = changed_.wait_for(lock, kOperatorPatience, [this] { return !busy_; });
  --operators_;
  if (!free) return Busy("a load is running, so nothing was done; try again once it has ended");
  busy_ = true;
  lock.unlock();
  absl::StatusOr<std::string> result = command({*board_.Get().plan, world_, actor});
  if (result.ok() && then_run) RunNow({actor.user, actor.host});
  lock.lock();
  busy_ = false;
  changed_.notify_all();
  return result;
}

}  // namespace windlass::server
