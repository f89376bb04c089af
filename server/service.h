// `windlass serve`.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/status.h"
#include "engine/engine.h"
#include "plan/plan.h"

namespace windlass::server {

struct ServeOptions {
  std::optional<std::string> listen;  // over the plan's
  // Reads the plan as it is on disk now; called before each run.
  std::function<absl::StatusOr<plan::Plan>()> read_plan;
};

// Serves until the world's `stop` is set, and then returns OK. Once it listens, its only error is
// that the journal cannot be written. The state folder must exist.
absl::Status Serve(const plan::Plan& plan, engine::World& world, const ServeOptions& options);

}  // namespace windlass::server
