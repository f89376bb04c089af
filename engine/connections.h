// The connections that attempts run on.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/log.h"
#include "database/connection.h"
#include "engine/engine.h"
#include "engine/world.h"
#include "replay/next.h"

namespace windlass::engine {

// The connections of one of the plan's `jobs`. One attempt at a time uses them.
struct JobConnections {
  std::unique_ptr<database::Connection> warehouse;
  std::map<std::string, std::unique_ptr<database::Connection>> sources;

  // Connects on first use, and again after a loss.
  absl::StatusOr<database::Connection*> Source(const Context& context, const std::string& name,
                                               const Watch& watch);
};

// Commits `work` in a transaction of its own, which is durable with the next flush.
absl::Status CommitLater(database::Connection& warehouse,
                         const std::function<absl::Status()>& work);

// Calls `action` again, as often as `policy` allows, while it fails with a listed error.
template <typename Action>
absl::Status WithRetries(World& world, const plan::Retry& policy, std::string_view what,
                         const Action& action) {
  for (int retry = 1;; ++retry) {
    absl::Status status = action();
    if (status.ok() || retry > policy.retries || world.stop || ExitCode(status) != 1 ||
        !replay::IsRetryable(policy, DetailOf(status, Detail::kCode))) {
      return status;
    }
    log::Warning("{}: {}; retry {} of {} in {}", what, MessageOf(status), retry, policy.retries,
                 FormatDuration(policy.interval));
    world.Sleep(policy.interval);
    WL_TRY(Watch{&world.stop}.Check());
  }
}

}  // namespace windlass::engine
