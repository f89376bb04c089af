// Tells systemd how the service stands, if systemd has started it.
#pragma once

#include <string>

namespace windlass::server {

// `state` is as for sd_notify, such as "READY=1".
void TellSystemd(const std::string& state);

}  // namespace windlass::server
