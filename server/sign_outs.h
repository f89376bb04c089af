// The sign-ins that were ended early. They are kept in the state folder until they would have
// expired, so a restart does not bring them back.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/status.h"
#include "base/time.h"

namespace windlass::server {

// Thread-safe.
class SignOuts {
 public:
  explicit SignOuts(const std::string& folder);

  // `id` names a sign-in, has no spaces, and is no secret.
  bool Has(const std::string& id) const;
  // On an error, the sign-in is over only until the service restarts.
  absl::Status Add(const std::string& id, Time expiry, Time now);

 private:
  const std::string path_;
  mutable std::mutex mutex_;
  std::map<std::string, Time> expiries_;
};

}  // namespace windlass::server
