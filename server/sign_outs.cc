#include "server/sign_outs.h"

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <system_error>

namespace windlass::server {

SignOuts::SignOuts(const std::string& folder) : path_(folder + "/sign-outs") {
  std::ifstream file(path_);
  std::string id;
  for (Time expiry = 0; file >> id >> expiry;) expiries_.emplace(id, expiry);
}

bool SignOuts::Has(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  return expiries_.contains(id);
}

absl::Status SignOuts::Add(const std::string& id, Time expiry, Time now) {
  const std::lock_guard lock(mutex_);
  expiries_.emplace(id, expiry);
  std::erase_if(expiries_, [now](const auto& entry) { return entry.second <= now; });
  const std::string draft = path_ + ".new";
  std::ofstream file(draft);
  for (const auto& [ended, until] : expiries_) file << ended << ' ' << until << '\n';
  file.close();
  if (file && std::rename(draft.c_str(), path_.c_str()) == 0) return absl::OkStatus();
  return Failed(fmt::format("cannot write {}: {}; a restart of the service will undo this sign-out",
                            path_, std::generic_category().message(errno)));
}

}  // namespace windlass::server
