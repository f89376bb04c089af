#include "database/mysql/native/address.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/secrets.h"
#include "database/value_text.h"

namespace windlass::database::mysql {
namespace {

absl::Status BadAddress(std::string_view cause) {
  return With(BadInput(fmt::format("the `url` {}", cause)), Detail::kNext,
              "write it as mysql://user:password@host:3306/name, with %25, %40, %2F and %3F for "
              "any %, @, / and ? in the password");
}

absl::StatusOr<std::string> Unescaped(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      plain += text[at];
    } else if (at + 2 < text.size() && AppendUnhexed(plain, text.substr(at + 1, 2)) &&
               plain.back() != '\0') {
      at += 2;
    } else {
      return BadAddress("has a `%` that no code of a character follows");
    }
  }
  return plain;
}

// Takes what follows the first `mark` off `text`, and returns it.
std::string_view TakeAfter(std::string_view& text, char mark) {
  const size_t at = std::min(text.find(mark), text.size());
  const std::string_view rest = text.substr(std::min(at + 1, text.size()));
  text = text.substr(0, at);
  return rest;
}

// `ssl-mode`, `ssl_mode` and `sslMode` are one option, and so for the modes.
std::string Folded(std::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(ToAbsl(name)), {{"-", ""}, {"_", ""}});
}

absl::Status ReadOptions(std::string_view query, Address& address) {
  std::string mode;
  const std::map<std::string, std::string*> options = {
      {"socket", &address.socket},     {"user", &address.user},
      {"password", &address.password}, {"sslmode", &mode},
      {"sslca", &address.tls_ca},      {"sslcert", &address.tls_certificate},
      {"sslkey", &address.tls_key},    {"tlsversion", &address.tls_version}};
  for (const absl::string_view piece : absl::StrSplit(ToAbsl(query), '&', absl::SkipEmpty())) {
    std::string_view name = ToStd(piece);
    const std::string_view value = TakeAfter(name, '=');
    const auto option = options.find(Folded(name));
    if (option == options.end()) {
      // After a `?` in the password, the name would be a part of that.
      if (query.find('@') != std::string_view::npos) return BadAddress("has an unknown option");
      return BadInput(fmt::format(
          "the `url` has the unknown option `{}`; the options are socket, user, password, "
          "ssl-mode, ssl-ca, ssl-cert, ssl-key and tls-version",
          Redact(name)));
    }
    WL_ASSIGN(*option->second, Unescaped(value));
  }
  if (mode.empty()) {
    address.tls = !address.tls_ca.empty()            ? Tls::kVerifyIdentity
                  : !address.tls_certificate.empty() ? Tls::kRequired
                  : address.socket.empty()           ? Tls::kPreferred
                                                     : Tls::kDisabled;
    return absl::OkStatus();
  }
  constexpr auto kModes = std::to_array<std::string_view>(
      {"disabled", "preferred", "required", "verifyca", "verifyidentity"});
  const auto* found = std::ranges::find(kModes, Folded(mode));
  if (found == kModes.end()) {
    return BadInput(
        "the `ssl-mode` of a `url` is disabled, preferred, required, verify_ca or verify_identity");
  }
  address.tls = static_cast<Tls>(found - kModes.begin());
  if (address.tls == Tls::kVerifyCa && address.tls_ca.empty()) {
    return BadInput("`ssl-mode=verify_ca` needs `ssl-ca=FILE` in the `url`");
  }
  return absl::OkStatus();
}

absl::Status ReadHost(std::string_view host, Address& address) {
  const size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && !host.ends_with(']')) {
    const std::int64_t port = ParseInteger(host.substr(colon + 1)).value_or(0);
    if (port < 1 || port > 65535) return BadAddress("has a port that is not from 1 to 65535");
    address.port = static_cast<unsigned>(port);
    host = host.substr(0, colon);
  }
  if (host.find(',') != std::string_view::npos) return BadAddress("names more than one host");
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!host.empty()) address.host = host;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Address> ParseAddress(std::string_view url) {
  url.remove_prefix(url.find("://") + 3);
  const std::string_view query = TakeAfter(url, '?');
  const std::string_view path = TakeAfter(url, '/');
  // A part of the password would otherwise be taken for the host, and be sent to a name server.
  if (path.find('@') != std::string_view::npos) return BadAddress("has an `@` after its host");
  Address address;
  if (const size_t at = url.rfind('@'); at != std::string_view::npos) {
    std::string_view user = url.substr(0, at);
    WL_ASSIGN(address.password, Unescaped(TakeAfter(user, ':')));
    WL_ASSIGN(address.user, Unescaped(user));
    url.remove_prefix(at + 1);
  }
  WL_TRY(ReadHost(url, address));
  WL_ASSIGN(address.database, Unescaped(path));
  WL_TRY(ReadOptions(query, address));
  if (!address.password.empty()) RegisterSecret(address.password, "***");
  return address;
}

}  // namespace windlass::database::mysql
