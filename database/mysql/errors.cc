#include "database/mysql/errors.h"

#include <absl/strings/cord.h>

#include "base/secrets.h"
#include "database/value_text.h"

namespace windlass::database::mysql {
namespace {

constexpr const char* kNumberPayload = "windlass/mysql-number";

// Most of these come as HY000, which `[retry] errors` could not tell apart.
std::string StateOf(int number, std::string state) {
  for (const int lost : {1053, 1927, 2002, 2003, 2005, 2006, 2013, 2055}) {
    if (number == lost) return "08S01";
  }
  if (number == 1040) return "08004";                    // too many connections
  if (number == 1205) return "HYT00";                    // a wait for a lock timed out
  if (number == 1213 || number == 1614) return "40001";  // a deadlock
  return state;
}

}  // namespace

absl::Status ErrorOf(int number, std::string state, std::string_view words) {
  const std::string code = StateOf(number, std::move(state));
  absl::Status error =
      With(code.starts_with("08") ? absl::UnavailableError(Redact(words)) : Failed(Redact(words)),
           Detail::kCode, code);
  error.SetPayload(kNumberPayload, absl::Cord(std::to_string(number)));
  return error;
}

int NumberOf(const absl::Status& error) {
  const auto payload = error.GetPayload(kNumberPayload);
  return payload ? static_cast<int>(ParseInteger(std::string(*payload)).value_or(0)) : 0;
}

absl::Status ConnectionLost(std::string_view name) {
  return ErrorOf(0, "08S01", fmt::format("the connection to `{}` is lost", name));
}

}  // namespace windlass::database::mysql
