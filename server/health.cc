#include "server/health.h"

#include "audit/html/words.h"
#include "audit/status.h"
#include "base/log.h"
#include "base/words.h"
#include "journal/files.h"

namespace windlass::server {
namespace {

using replay::StepStatus;

constexpr int kExitOperator = 3;
constexpr int kExitBusy = 4;

plan::Alert::On KindOf(int exit_code) {
  return exit_code == kExitOperator ? plan::Alert::On::kOperator : plan::Alert::On::kFailure;
}

// As when a service is restarted. The journal has only the words to tell it from a failure.
bool WasSignalled(const schemas::RunT& run) {
  return FirstLine(run.message).ends_with("by a signal");
}

void AssessRun(const audit::Status& status, const Situation& situation, Health& health) {
  const auto& own = situation.own_failure;
  const bool is_own = own && (!status.last_run || own->ended >= status.last_run->ended);
  const std::optional<schemas::RunT>& last = is_own ? own : status.last_run;
  const replay::Load* load = status.load && !status.load->closed ? &*status.load : nullptr;
  const bool died = load != nullptr && load->state == replay::LoadStatus::Interrupted &&
                    (!last || last->ended < load->ended);
  health.open = status.holder.has_value();

  if (died && load->recoveries > 0) {
    health.run = {.message = fmt::format(
                      "windlass died in load {}, and that was already a recovery; if it was "
                      "killed for its memory, the system's log says so",
                      load->number)};
  } else if (last && last->exit_code != 0 && last->exit_code != kExitBusy) {
    const bool paused = !is_own && WasSignalled(*last);
    if (!paused || !health.open) health.run = {KindOf(last->exit_code), last->message};
    health.open = health.open || paused || died;
  } else {
    health.open = health.open || died || (last && last->exit_code == kExitBusy);
  }
  if (!health.run) return;
  if (load != nullptr) health.run->load = load->number;
  for (const audit::StepStanding& step : status.steps) {
    if (step.state == StepStatus::InDoubt ||
        (load != nullptr && step.state == StepStatus::Failed)) {
      health.run->steps.push_back(step.id);
    }
  }
}

bool QueueAround(const plan::Plan& plan, const std::optional<absl::Status>& outcome) {
  const Time now = WallTime();
  // The plan is not owned.
  Situation situation{.plan = {std::shared_ptr<void>(), &plan}};
  if (outcome) situation.own_failure = FailureOfRun(*outcome, now);
  const auto queued = QueueAlerts(plan, now, [&] {
    const auto reader = ReadJournal(plan);
    if (!reader.ok()) return FindingsOf(Assess(reader.status()), situation, now);
    // Data that this run is about to load is late only if the last run did not get that far.
    if (!outcome && reader->state().unfinished() == nullptr) situation.grace = kNever;
    return FindingsOf(Assess(*reader, situation, now), situation, now);
  });
  if (!queued.ok()) log::Warning("{}", MessageOf(queued.status()));
  return queued.ok();
}

}  // namespace

std::string_view Health::word() const {
  if (run) return run->on == plan::Alert::On::kOperator ? "operator" : "failure";
  return stale ? "stale" : "ok";
}

Health Assess(const audit::Reader& reader, const Situation& situation, Time now) {
  const audit::Status status = audit::ReadStatus(reader);
  Health health;
  AssessRun(status, situation, health);
  for (const audit::StepStanding& step : status.steps) {
    if (step.state != StepStatus::Disabled && step.watermark &&
        *step.watermark < health.loaded_to.value_or(kNever)) {
      health.loaded_to = step.watermark;
      health.laggard = step.id;
    }
  }
  const auto limit = situation.plan ? situation.plan->service->stale_after : std::nullopt;
  if (limit && health.loaded_to && now - *health.loaded_to > *limit) {
    health.stale = {
        .on = plan::Alert::On::kStale,
        .message = fmt::format(
            "the data is stale: `{}` is loaded up to {}, {} ago, and `stale_after` is {}",
            health.laggard, FormatTime(*health.loaded_to),
            audit::html::Age(now - *health.loaded_to), FormatDuration(*limit))};
  }
  return health;
}

Health Assess(const absl::Status& error) {
  return {.run = Problem{KindOf(ExitCode(error)), MessageOf(error)}};
}

Findings FindingsOf(const Health& health, const Situation& situation, Time now) {
  Findings findings;
  if (!health.open) findings["run"] = health.run;
  const bool age_known = health.loaded_to || !health.run;
  if (age_known && (!health.stale || now >= situation.grace)) findings["stale"] = health.stale;
  // Whoever gets this far without a service has read the plan.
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
    if (FailureOfRun(outcome, 0)) SendUnkept(plan, *Assess(outcome).run, WallTime());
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
