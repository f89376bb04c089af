// Sends one alert to one webhook or command.
#pragma once

#include <atomic>
#include <string>

#include "base/status.h"
#include "plan/service.h"

namespace windlass::server {

// `alert` is a JSON object with the strings "id", "event", "plan" and "message". A webhook gets it
// as a POST. A command runs in `folder`, and gets it on stdin and those four in its environment.
// OK once the receiver has taken it. Gives up after the target's `timeout`, or once `stop` is set.
absl::Status Deliver(const plan::Alert& target, const std::string& alert, const std::string& folder,
                     const std::atomic<bool>& stop);

}  // namespace windlass::server
