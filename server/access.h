// Who may ask the service for what: the `Host`, the token, and requests from other sites.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "plan/service.h"
#include "server/http.h"

namespace windlass::server {

// Points into what it is made from.
class Access {
 public:
  static constexpr Duration kSessionLength = 7 * kDay;

  Access(const plan::Service& settings, const Address& address, bool loopback)
      : settings_(settings), address_(address), loopback_(loopback) {}

  // False for a name that someone else may have pointed at this machine.
  bool KnowsHost(const Request& request) const;

  // Whether a browser sent the request at the bidding of another site, or cannot show otherwise.
  bool IsCrossSite(const Request& request) const;

  bool has_token() const { return !settings_.token.empty(); }
  bool open_to_read() const { return loopback_; }
  bool IsToken(std::string_view text) const;

  // The user of a request that bears the token, or a cookie from SignIn.
  std::optional<std::string> User(const Request& request, Time now) const;

  // Values for `Set-Cookie`. The cookie does not hold the token, and a new token voids it.
  std::string SignIn(std::string_view name, const Request& request, Time now) const;
  std::string SignOut() const;

 private:
  std::string CookieName() const;
  std::string CookieOf(const Request& request) const;
  std::string Signature(std::string_view text) const;

  const plan::Service& settings_;
  const Address& address_;
  const bool loopback_;
};

}  // namespace windlass::server
