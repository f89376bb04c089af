// Alerts: what each target has been told, and what it is still owed, kept in `alerts.json` in the
// state folder. Several threads and processes may share that file.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "audit/assessment.h"
#include "base/status.h"
#include "base/time.h"
#include "plan/plan.h"

namespace windlass::server {

using audit::Problem;

// By subject, such as "run" or "stale": its problem, or none if it is well. A subject that is left
// out is not known, and stays as it was.
using Findings = std::map<std::string, std::optional<Problem>>;

// The most alerts that wait for one target; past it the oldest are dropped.
inline constexpr size_t kLongestQueue = 100;

// Queues an alert for each change that `find` shows, and one for recovery once all is well again.
// On OK they survive a power cut. `find` runs under the file's lock, so that no older findings can
// follow. Returns how many alerts wait.
absl::StatusOr<int> QueueAlerts(const plan::Plan& plan, Time now,
                                const std::function<Findings()>& find);

// Sends what waits: to all targets at once, and to each in order, up to its first failure, which is
// logged. A crash may repeat an alert, with the same id. Sends nothing while another caller does.
// Returns how many alerts still wait.
absl::StatusOr<int> SendAlerts(const plan::Plan& plan, const std::atomic<bool>& stop);

// For when the state folder cannot be written, which is itself worth an alert: sends one about
// `problem` without remembering that, and logs what fails.
void SendUnkept(const plan::Plan& plan, const Problem& problem, Time now);

}  // namespace windlass::server
