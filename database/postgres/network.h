// What a session does on connections of its own: connect, cancel, and ask after a silent server.
// None of it can hang.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "database/connection.h"
#include "database/postgres/libpq.h"

namespace windlass::database::postgres {

struct HandleCloser {
  void operator()(PGconn* handle) const { PQfinish(handle); }
};
using Handle = std::unique_ptr<PGconn, HandleCloser>;

// The time between TCP keepalives, of which three may be missed.
int KeepaliveSeconds(const Settings& settings);

// One of the addresses that a URL may lead to.
struct Host {
  std::string name;
  std::string address;  // empty for a socket in a folder
  std::string port;
};

// Opens a non-blocking connection, giving each of the URL's hosts `connect_timeout`. A refusal that
// may pass is kUnavailable, and one that will not (a password, a missing database) is Failed.
// With `only`, it tries no other host. With `replication`, it reaches a sender of the change log.
absl::StatusOr<Handle> Dial(const Settings& settings, const Watch& watch,
                            const Host* only = nullptr, bool replication = false);

// Asks the server to cancel the running statement. After false, the request may yet arrive at any
// time, so the connection must be closed.
bool Cancel(PGconn* handle, Time deadline);

// The server's process that serves a session.
struct Backend {
  int pid = 0;  // 0 behind a pooler, where it changes
  std::string started;
  Host host;
};

// For FROM: the rows behind `pg_stat_activity`. It first leaves any role that the login has taken,
// until the transaction ends, since that role may not see the login's own processes.
constexpr std::string_view kOwnActivity =
    "set_config('role', 'none', true) AS login, "
    "pg_catalog.pg_stat_get_activity(CASE WHEN login IS NULL THEN 0 END)";

// Tells a long statement from a silent network, during one wait for the server.
class Silence {
 public:
  Silence(const Settings& settings, const Backend& backend)
      : settings_(settings), backend_(backend) {}

  // Call it whenever the connection was quiet; now and then it asks on a second connection. False
  // once the server has neither spoken nor been seen at work for `network_timeout`.
  bool Bearable(const Watch& watch);

 private:
  bool SeenAtWork(const Watch& watch, bool end_if_not) const;

  const Settings& settings_;
  const Backend& backend_;
  Time last_sign_ = SteadyTime();
  int misses_ = 0;
};

}  // namespace windlass::database::postgres
