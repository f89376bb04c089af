#include "server/systemd.h"

#include <systemd/sd-daemon.h>

#include <cstdlib>

#include "base/log.h"
#include "base/shared_library.h"

namespace windlass::server {
namespace systemd {

constinit SharedLibrary library("libsystemd.so.0", "libsystemd0");
WL_IMPORT(library, sd_notify);

}  // namespace systemd

void TellSystemd(const std::string& state) {
  if (std::getenv("NOTIFY_SOCKET") == nullptr) return;
  if (const absl::Status loaded = systemd::library.Load(); !loaded.ok()) {
    log::Warning("systemd cannot be told `{}`: {}", state, MessageOf(loaded));
    return;
  }
  systemd::sd_notify(0, state.c_str());
}

}  // namespace windlass::server
