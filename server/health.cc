#include "server/health.h"

#include "base/log.h"
#include "journal/files.h"

namespace windlass::server {
namespace {

constexpr int kExitBusy = 4;

// Queues the alerts before a run, or after one with its `outcome`. False if they cannot be kept.
bool QueueAround(const plan::Plan& plan, const std::optional<absl::Status>& outcome) {
  const Time now = WallTime();
  // The plan is not owned.
  Situation situation{{.plan = {std::shared_ptr<void>(), &plan}}};
  if (outcome) situation.own_failure = FailureOfRun(*outcome, now);
  const auto queued = QueueAlerts(plan, now, [&] {
    const auto reader = ReadJournal(plan);
    // Before a run, stale data is news only if the last run left a load unfinished.
    if (!outcome && reader.ok() && reader->state().unfinished() == nullptr)
      situation.grace = kNever;
    return FindingsOf(HealthOf(reader, situation, now), situation, now);
  });
  if (!queued.ok()) log::Warning("{}", MessageOf(queued.status()));
  return queued.ok();
}

}  // namespace

audit::Assessment HealthOf(const absl::StatusOr<audit::Reader>& reader, const Situation& situation,
                           Time now) {
  if (!reader.ok()) return audit::Assess(reader.status());
  const auto evidence = audit::Gather(*reader, situation, now, /*streaks=*/false);
  return evidence.ok() ? audit::Assess(*evidence, now) : audit::Assess(evidence.status());
}

Findings FindingsOf(const audit::Assessment& health, const Situation& situation, Time now) {
  Findings findings;
  if (!health.open) findings["run"] = health.run;
  if (!health.open && health.run && !health.behind.empty()) {
    findings["run"]->message += "\nThese steps are behind:\n" + health.behind;
  }
  const bool age_known = health.loaded_to || !health.run;
  if (age_known && !health.stale_by_run && (!health.stale || now >= situation.grace))
    findings["stale"] = health.stale;
  if (health.loaded_to) findings["checks"] = health.warning;
  // A run outside the service has just read the plan, so it ends a `plan` alert too.
  findings["plan"] = std::nullopt;
  if (!situation.plan_error.empty()) {
    findings["plan"] = {
        plan::Alert::On::kOperator,
        "an edit broke the plan, and the last good one goes on\n" + situation.plan_error};
  }
  return findings;
}

absl::StatusOr<audit::Reader> ReadJournal(const plan::Plan& plan) {
  WL_ASSIGN(audit::Reader reader, audit::Reader::Open(plan.state));
  reader.Assume(plan);
  return reader;
}

std::optional<schemas::RunT> FailureOfRun(const absl::Status& outcome, Time now) {
  if (outcome.ok() || ExitCode(outcome) == kExitBusy) return std::nullopt;
  schemas::RunT run;
  run.ended = now;
  run.exit_code = ExitCode(outcome);
  run.message = MessageOf(outcome);
  return run;
}

void AlertAtExit(const plan::Plan& plan, const absl::Status& outcome) {
  if (!QueueAround(plan, outcome)) {
    if (FailureOfRun(outcome, 0)) SendUnkept(plan, *audit::Assess(outcome).run, WallTime());
    return;
  }
  const std::atomic<bool> never = false;  // a run that was stopped has to say so too
  if (const auto sent = SendAlerts(plan, never); !sent.ok()) {
    log::Warning("{}", MessageOf(sent.status()));
  }
}

absl::Status WithAlerts(const plan::Plan& plan, const std::function<absl::Status()>& run) {
  if (plan.service->alerts.empty()) return run();
  // What a crash kept the last run from telling. Before the first run there is no folder.
  if (journal::Exists(plan.state)) QueueAround(plan, std::nullopt);
  absl::Status outcome = run();
  AlertAtExit(plan, outcome);
  return outcome;
}

}  // namespace windlass::server
