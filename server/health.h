// Whether all is well: the one judgement behind /healthz, the alerts and the top of the page.
#pragma once

#include <optional>
#include <string>

#include "audit/reader.h"
#include "server/alerts.h"
#include "server/situation.h"

namespace windlass::server {

struct Health {
  std::optional<Problem> run;  // a failure, or a need for an operator
  std::optional<Problem> stale;
  // The journal does not yet show how the last try turns out: one is under way, or was cut short
  // and will be resumed.
  bool open = false;
  std::optional<Time> loaded_to;  // the lowest watermark of the enabled steps
  std::string laggard;            // a step that has it

  // "ok", "failure", "operator" or "stale".
  std::string_view word() const;
  bool well() const { return !run && !stale; }
};

Health Assess(const audit::Reader& reader, const Situation& situation, Time now);
// For a journal that cannot be used.
Health Assess(const absl::Status& error);

Findings FindingsOf(const Health& health, const Situation& situation, Time now);

// The journal now, with the plan's steps until it has its own.
absl::StatusOr<audit::Reader> ReadJournal(const plan::Plan& plan);

// For Situation::own_failure. To find the lock taken is no failure.
std::optional<schemas::RunT> FailureOfRun(const absl::Status& outcome, Time now);

// Queues and sends the alerts of a process whose last run ended in `outcome`.
void AlertAtExit(const plan::Plan& plan, const absl::Status& outcome);

// Calls `run`, which is a run that no service started, and then sends the plan's alerts. Returns
// what `run` does; trouble with the alerts is logged.
absl::Status WithAlerts(const plan::Plan& plan, const std::function<absl::Status()>& run);

}  // namespace windlass::server
