#include "server/access.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <httplib.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <vector>

#include "base/log.h"
#include "base/secrets.h"
#include "base/sha256.h"
#include "engine/engine.h"

namespace windlass::server {
namespace {

constexpr size_t kLongestName = 64;

// In a time that does not tell where they differ.
bool SameSecret(std::string_view a, std::string_view b) {
  const Digest first = Sha256().Add(a).Finish();
  const Digest second = Sha256().Add(b).Finish();
  return CRYPTO_memcmp(first.data(), second.data(), first.size()) == 0;
}

// "Example.org:80" gives "example.org", and "[::1]:80" gives "::1".
std::string HostName(std::string_view authority) {
  const std::string_view name = authority.starts_with('[')
                                    ? authority.substr(1, authority.find(']') - 1)
                                    : authority.substr(0, authority.find(':'));
  return absl::AsciiStrToLower(absl::StripSuffix(ToAbsl(name), "."));
}

std::string UserName(std::string_view typed) {
  std::string name(absl::StripAsciiWhitespace(ToAbsl(typed)));
  std::erase_if(name, [](char c) { return absl::ascii_iscntrl(c); });
  // The token vouches for nobody's name, so the journal must not mistake it for an account's.
  return name.empty() ? "web" : Shorten(Redact(name), kLongestName) + " (web)";
}

}  // namespace

bool Access::KnowsHost(const Request& request) const {
  const std::string name = HostName(request.Header("host"));
  const auto is = [&](const std::string& known) { return HostName(known) == name; };
  if (name.empty()) return false;
  if (name == "localhost" || IsLoopbackAddress(name) || is(address_.host)) return true;
  if (std::ranges::any_of(settings_.hosts, is)) return true;
  // An address cannot be pointed elsewhere, and behind NAT a service does not know its own.
  return !loopback_ && (IsIpAddress(name) || is(engine::LocalActor().host));
}

bool Access::IsCrossSite(const Request& request) const {
  // Pages can set neither header. Browsers send the first only to HTTPS and loopback.
  if (const std::string site = request.Header("sec-fetch-site"); !site.empty()) {
    return site != "same-origin";
  }
  const std::string origin = request.Header("origin");
  if (origin.empty()) return !CookieOf(request).empty();
  const std::string host = request.Header("host");
  return !absl::EqualsIgnoreCase(origin, "http://" + host) &&
         !absl::EqualsIgnoreCase(origin, "https://" + host);
}

bool Access::IsToken(std::string_view text) const {
  return has_token() && SameSecret(text, settings_.token);
}

std::optional<std::string> Access::User(const Request& request, Time now) const {
  if (!has_token()) return std::nullopt;
  constexpr std::string_view kBearer = "Bearer ";
  const std::string authorization = request.Header("authorization");
  if (absl::StartsWithIgnoreCase(authorization, ToAbsl(kBearer))) {
    // The library has taken any "%41" in the header for an escape.
    if (!SameSecret(authorization.substr(kBearer.size()),
                    httplib::detail::decode_url(settings_.token, false))) {
      return std::nullopt;
    }
    return UserName(request.Parameter("name"));
  }
  const std::optional<Ticket> ticket = TicketOf(request, now);
  return ticket ? std::optional(ticket->user) : std::nullopt;
}

std::optional<Access::Ticket> Access::TicketOf(const Request& request, Time now) const {
  const std::vector<std::string> parts = absl::StrSplit(CookieOf(request), '.');
  Ticket ticket;
  if (parts.size() != 3 || !SameSecret(parts[2], Signature(parts[0] + "." + parts[1])) ||
      !absl::SimpleAtoi(parts[0], &ticket.expiry) || ticket.expiry <= now ||
      !absl::WebSafeBase64Unescape(parts[1], &ticket.user)) {
    return std::nullopt;
  }
  ticket.id = HexSha256(parts[2]);
  return sign_outs_.Has(ticket.id) ? std::nullopt : std::optional(std::move(ticket));
}

std::string Access::SignIn(std::string_view name, const Request& request, Time now) const {
  const std::string claim =
      fmt::format("{}.{}", now + kSignInLength, absl::WebSafeBase64Escape(UserName(name)));
  // Lax, so that a link in an alert opens the page; IsCrossSite guards what changes anything.
  return fmt::format("{}={}.{}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{}", CookieName(), claim,
                     Signature(claim), kSignInLength / kSecond,
                     request.Header("origin").starts_with("https:") ? "; Secure" : "");
}

std::string Access::SignOut(const Request& request, Time now) const {
  if (const std::optional<Ticket> ticket = TicketOf(request, now)) {
    const absl::Status kept = sign_outs_.Add(ticket->id, ticket->expiry, now);
    if (!kept.ok()) log::Warning("{}", MessageOf(kept));
  }
  return CookieName() + "=; Path=/; Max-Age=0";
}

// Browsers share cookies between the ports of a host.
std::string Access::CookieName() const { return fmt::format("windlass_{}", address_.port); }

std::string Access::CookieOf(const Request& request) const {
  const std::string prefix = CookieName() + "=";
  const std::string cookies = request.Header("cookie");
  for (absl::string_view cookie : absl::StrSplit(cookies, ';')) {
    cookie = absl::StripAsciiWhitespace(cookie);
    if (absl::ConsumePrefix(&cookie, prefix)) return std::string(cookie);
  }
  return {};
}

std::string Access::Signature(std::string_view text) const {
  Digest digest{};
  WL_CHECK(HMAC(EVP_sha256(), settings_.token.data(), static_cast<int>(settings_.token.size()),
                reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(),
                nullptr) != nullptr);
  return Hex(digest);
}

}  // namespace windlass::server
