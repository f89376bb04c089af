// `[schedule]`, `[serve]` and `[[alerts]]`: how a plan runs unattended.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "plan/cron.h"

namespace windlass::plan {

// It has a webhook or a command, never both.
struct Alert {
  enum class On : std::uint8_t { kFailure, kOperator, kStale, kRecovery, kWarning };

  std::string webhook;               // an http(s) URL with ${VAR} filled in. Never shown.
  std::vector<std::string> command;  // argv; a string has become {"sh", "-c", string}
  // For messages: the webhook's scheme and host as written, or the program's name.
  std::string shown;
  std::set<On> on = {On::kFailure, On::kOperator, On::kStale, On::kRecovery, On::kWarning};
  Duration timeout = 10 * kSecond;
};

struct Service {
  // At most one of the two is set.
  std::optional<Duration> every;
  std::optional<Cron> cron;
  std::optional<Duration> stale_after;
  std::optional<Duration> keep;

  std::string listen = "127.0.0.1:8080";  // HOST:PORT, an IPv6 address in brackets
  std::string token;                      // empty when there is none. Never shown.
  std::vector<std::string> hosts;         // further names allowed in a request's `Host`

  std::vector<Alert> alerts;
};

}  // namespace windlass::plan
