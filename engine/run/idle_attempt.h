// An attempt that a loader may look at the databases through, and that runs nothing.
#pragma once

#include <string>

#include "engine/run/attempt.h"

namespace windlass::engine {

class IdleAttempt final : public loaders::Attempt {
 public:
  IdleAttempt(const Context& context, const plan::Step& inspected, JobConnections& job)
      : loaders::Attempt(context.plan, inspected, *job.warehouse), context_(context), job_(job) {
    window = {step.start, step.start};
    bindings = BindingsOf(plan, step, window, mode);
    watch.stop = &context.world.stop;
  }

  absl::StatusOr<database::Connection*> Source(const std::string& name) override {
    return job_.Source(context_, name, watch);
  }
  absl::Status Ran(const loaders::SequenceReport& /*report*/) override { return absl::OkStatus(); }
  void Progress(std::int64_t /*rows*/) override {}

 private:
  const Context& context_;
  JobConnections& job_;
};

}  // namespace windlass::engine
