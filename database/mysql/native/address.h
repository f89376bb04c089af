// What a `mysql://` or `mariadb://` URL says.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"

namespace windlass::database::mysql {

// In rising order of strictness.
enum class Tls : std::uint8_t { kDisabled, kPreferred, kRequired, kVerifyCa, kVerifyIdentity };

struct Address {
  std::string user;
  std::string password;
  std::string host = "localhost";
  unsigned port = 3306;
  std::string socket;  // if set, in place of the host and the port
  std::string database;
  Tls tls = Tls::kPreferred;
  std::string tls_ca;  // these three are files
  std::string tls_certificate;
  std::string tls_key;
  std::string tls_version;
};

// BadInput for a URL that makes no sense, with a message that repeats no part of it but the name
// of an option. Registers the password as a secret.
absl::StatusOr<Address> ParseAddress(std::string_view url);

}  // namespace windlass::database::mysql
