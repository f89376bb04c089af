// From the verdict to the alerts, for the service and for runs that others start.
#pragma once

#include <optional>
#include <string>

#include "audit/reader.h"
#include "server/alerts.h"
#include "server/situation.h"

namespace windlass::server {

// The verdict as /healthz, the metrics and the alerts need it, which takes little reading.
audit::Assessment HealthOf(const absl::StatusOr<audit::Reader>& reader, const Situation& situation,
                           Time now);

Findings FindingsOf(const audit::Assessment& health, const Situation& situation, Time now);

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
