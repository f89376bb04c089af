// The errors of MariaDB and MySQL, whichever way they are reached.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace windlass::database::mysql {

// An error as Connection describes it. `number` is the server's or its client library's own, or 0.
absl::Status ErrorOf(int number, std::string state, std::string_view words);

// The `number` of such an error, or 0.
int NumberOf(const absl::Status& error);

absl::Status ConnectionLost(std::string_view name);

}  // namespace windlass::database::mysql
