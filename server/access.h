// Who may ask the service for what: the `Host`, the token, and requests from other sites.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "plan/service.h"
#include "server/http.h"
#include "server/sign_outs.h"

namespace windlass::server {

// Points into what it is made from.
class Access {
 public:
  static constexpr Duration kSignInLength = 7 * kDay;

  Access(const plan::Service& settings, const Address& address, bool loopback, SignOuts& sign_outs)
      : settings_(settings), address_(address), loopback_(loopback), sign_outs_(sign_outs) {}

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
  // Also voids the request's cookie, and so every copy of it.
  std::string SignOut(const Request& request, Time now) const;

 private:
  struct Ticket {
    std::string user;
    Time expiry = 0;
    std::string id;  // for SignOuts
  };
  // What the request's cookie says, if it is ours and still good.
  std::optional<Ticket> TicketOf(const Request& request, Time now) const;
  std::string CookieName() const;
  std::string CookieOf(const Request& request) const;
  std::string Signature(std::string_view text) const;

  const plan::Service& settings_;
  const Address& address_;
  const bool loopback_;
  SignOuts& sign_outs_;
};

}  // namespace windlass::server
