#include "database/postgres/network.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <future>
#include <thread>
#include <vector>

#include "base/secrets.h"
#include "database/postgres/client.h"

namespace windlass::database::postgres {
namespace {

bool SocketReady(PGconn* handle, short events) {
  pollfd socket{PQsocket(handle), events, 0};
  return poll(&socket, 1, Watch::kInterval / kMillisecond) > 0;
}

absl::Status RegisterPasswords(const Settings& settings) {
  // libpq's own complaint would quote the URL.
  PQconninfoOption* options = PQconninfoParse(settings.url.c_str(), nullptr);
  if (options == nullptr) {
    return With(BadInput(fmt::format("the `url` of `{}` is not one that PostgreSQL can read",
                                     settings.name)),
                Detail::kNext,
                "write postgresql://user:password@host:port/database?option=value, with `%`, `@` "
                "and `/` in a password as %25, %40 and %2F");
  }
  bool ambiguous = false;
  for (const PQconninfoOption* option = options; option->keyword != nullptr; ++option) {
    if (option->val == nullptr || *option->val == '\0') continue;
    const std::string_view key = option->keyword;
    const std::string_view value = option->val;
    if (key.ends_with("password")) RegisterSecret(value, "***");
    // What libpq then takes for a host or a port is part of a password, and would be echoed.
    if (key == "host" && value[0] != '/' && value.find('@', 1) != std::string::npos)
      ambiguous = true;
    if (key == "port" && value.find_first_not_of("0123456789,") != std::string::npos)
      ambiguous = true;
  }
  PQconninfoFree(options);
  if (!ambiguous) return absl::OkStatus();
  return With(BadInput(fmt::format("the `url` of `{}` has no valid host and port", settings.name)),
              Detail::kNext, "write `@` and `/` in a password as %40 and %2F");
}

// libpq gives a refusal's SQLSTATE only inside its verbose text: "FATAL:  28P01: password…".
absl::Status Refusal(PGconn* handle) {
  std::string code = PQconnectionNeedsPassword(handle) == 1 ? "28P01" : "08001";
  std::vector<std::string> lines;
  for (const absl::string_view piece :
       absl::StrSplit(PQerrorMessage(handle), '\n', absl::SkipWhitespace())) {
    std::string line(absl::StripAsciiWhitespace(piece));
    if (line.starts_with("LOCATION:")) continue;
    const size_t at = line.find(":  ");
    if (at != std::string::npos && line.size() > at + 10 && line.compare(at + 8, 2, ": ") == 0) {
      code = line.substr(at + 3, 5);
      line.erase(at + 2, 8);
    }
    lines.push_back(std::move(line));
  }
  const std::string words = absl::StrJoin(lines, "\n");
  // pgbouncer has one code for everything.
  if (code == "08P01" && absl::StrContains(words, "authentication failed")) code = "28P01";
  if (code == "08P01" && absl::StrContains(words, "no such database")) code = "3D000";
  const bool passing = code.starts_with("08") || code.starts_with("53") || code.starts_with("57");
  return With(passing ? absl::UnavailableError(Redact(words)) : Failed(Redact(words)),
              Detail::kCode, code);
}

// libpq's options in order: a later one overrides an earlier one.
using DialOptions = std::vector<std::pair<std::string, std::string>>;

Handle StartDialing(const DialOptions& options) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  keys.push_back(nullptr);
  values.push_back(nullptr);
  Handle handle(PQconnectStartParams(keys.data(), values.data(), 1));
  WL_CHECK(handle != nullptr);
  PQsetErrorVerbosity(handle.get(), PQERRORS_VERBOSE);
  return handle;
}

// Drives the connection until it stands or has failed. False if its last address timed out.
absl::StatusOr<bool> FinishDialing(PGconn* handle, Duration timeout, const Watch& watch) {
  PostgresPollingStatusType state =
      PQstatus(handle) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
  std::string trying;
  Time deadline = kNever;
  bool in_time = true;
  while (state == PGRES_POLLING_READING || state == PGRES_POLLING_WRITING) {
    WL_TRY(watch.Check());
    std::string address =
        fmt::format("{} {} {}", PQhost(handle), PQhostaddr(handle), PQport(handle));
    if (address != trying) {
      trying = std::move(address);
      deadline = SteadyTime() + timeout;
      in_time = true;
    }
    if (!SocketReady(handle, state == PGRES_POLLING_READING ? POLLIN : POLLOUT)) {
      if (SteadyTime() < deadline) continue;
      // Unless the address has accepted, libpq now goes on to the next one by itself.
      shutdown(PQsocket(handle), SHUT_RDWR);
      in_time = false;
    }
    state = PQconnectPoll(handle);
  }
  return in_time;
}

// Adds options that leave out the connection's first host. False if it has no other.
bool SkipFirstHost(PGconn* handle, DialOptions& options) {
  const size_t before = options.size();
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> used(PQconninfo(handle),
                                                                            PQconninfoFree);
  for (const PQconninfoOption* option = used.get(); option->keyword != nullptr; ++option) {
    const std::string_view key = option->keyword;
    if (option->val == nullptr || (key != "host" && key != "hostaddr" && key != "port")) continue;
    const char* comma = std::strchr(option->val, ',');
    if (comma == nullptr) continue;
    const std::string rest = comma + 1;
    // libpq ignores an empty value, which in a list of ports stands for the default.
    if (!rest.empty() || key == "port") options.emplace_back(key, rest.empty() ? "5432" : rest);
  }
  return std::any_of(options.begin() + static_cast<std::ptrdiff_t>(before), options.end(),
                     [](const auto& option) { return option.first != "port"; });
}

}  // namespace

int KeepaliveSeconds(const Settings& settings) {
  return static_cast<int>(std::clamp<Duration>(settings.network_timeout / kSecond / 3, 1, 600));
}

absl::StatusOr<Handle> Dial(const Settings& settings, const Watch& watch, const Host* only,
                            bool replication) {
  WL_TRY(libpq.Load());
  WL_TRY(RegisterPasswords(settings));
  const std::string interval = std::to_string(KeepaliveSeconds(settings));
  // No tcp_user_timeout: it would cut off a server too busy with one statement to read the next.
  DialOptions options{{"fallback_application_name", "windlass"},
                      {"keepalives_idle", interval},
                      {"keepalives_interval", interval},
                      {"keepalives_count", "3"},
                      {"dbname", settings.url},
                      {"client_encoding", "UTF8"}};
  if (replication) options.emplace_back("replication", "database");
  if (only != nullptr) {
    options.insert(options.end(), {{"host", only->name},
                                   {"hostaddr", only->address},
                                   {"port", only->port},
                                   {"target_session_attrs", "any"}});
  }
  while (true) {
    Handle handle = StartDialing(options);
    PGconn* connection = handle.get();
    WL_ASSIGN(const bool in_time, FinishDialing(connection, settings.connect_timeout, watch));
    if (const char* password = PQpass(connection); password != nullptr && *password != '\0') {
      RegisterSecret(password, "***");
    }
    if (PQstatus(connection) == CONNECTION_OK && PQsetnonblocking(connection, 1) == 0)
      return handle;
    if (in_time) return Refusal(connection);
    if (SkipFirstHost(connection, options)) continue;
    const std::string words = fmt::format(
        "the server at {}, port {}, did not answer within the `connect_timeout` of {}",
        PQhost(connection), PQport(connection), FormatDuration(settings.connect_timeout));
    return With(absl::UnavailableError(Redact(words)), Detail::kCode, "08001");
  }
}

bool Cancel(PGconn* handle, Time deadline) {
  // PQcancel blocks without a limit, so it gets a thread that nobody has to wait for.
  std::packaged_task<bool()> task([request = PQgetCancel(handle)] {
    std::array<char, 256> error{};
    const bool sent = PQcancel(request, error.data(), error.size()) == 1;
    PQfreeCancel(request);
    return sent;
  });
  std::future<bool> sent = task.get_future();
  std::thread(std::move(task)).detach();
  return sent.wait_for(std::chrono::microseconds(deadline - SteadyTime())) ==
             std::future_status::ready &&
         sent.get();
}

// One miss proves nothing: the statement may just have ended, with its answer on the way. So the
// questions come after one and two thirds of the time, and each may take a third.
bool Silence::Bearable(const Watch& watch) {
  const Duration third = settings_.network_timeout / 3;
  if (SteadyTime() < last_sign_ + (misses_ + 1) * third) return true;
  if (misses_ == 2) return false;
  const Watch limited{watch.stop, std::min(watch.deadline, SteadyTime() + third)};
  if (SeenAtWork(limited, misses_ == 1)) {
    last_sign_ = SteadyTime();
    misses_ = 0;
  } else {
    ++misses_;
  }
  return true;
}

bool Silence::SeenAtWork(const Watch& watch, bool end_if_not) const {
  const absl::StatusOr<Handle> handle = Dial(settings_, watch, &backend_.host);
  if (!handle.ok()) {
    // A server that is full, or is waiting for its clients in order to stop, is there.
    const std::string code = DetailOf(handle.status(), Detail::kCode);
    return !code.empty() && code != "08001" && code != "timeout";
  }
  const bool pooled = backend_.pid == 0;
  const std::string ours =
      pooled ? "pid <> pg_backend_pid() AND pg_get_userbyid(usesysid) = session_user"
               " AND datid = (SELECT oid FROM pg_database WHERE datname = current_database())"
               " AND application_name = current_setting('application_name')"
             : fmt::format("pid = {} AND extract(epoch FROM backend_start)::text = '{}'",
                           backend_.pid, backend_.started);
  // A process that we give up is ended, or it would hold the receipt until TCP notices.
  const std::string sql = fmt::format(
      "SELECT 1 FROM {} WHERE CASE WHEN NOT coalesce({}, false) THEN false"
      " WHEN state NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client' THEN true"
      " WHEN {} THEN pg_terminate_backend(pid) IS NULL END",
      kOwnActivity, ours, end_if_not && !pooled);
  PGconn* connection = handle->get();
  if (PQsendQuery(connection, sql.c_str()) == 0) return false;
  while (PQisBusy(connection) == 1) {
    // A pooler that let us in may have no server to spare, as ours is at work.
    if (!watch.Check().ok()) return pooled;
    if (PQflush(connection) < 0) return false;
    if (SocketReady(connection, POLLIN) && PQconsumeInput(connection) == 0) return false;
  }
  const Result result(PQgetResult(connection));
  return PQresultStatus(result.get()) != PGRES_TUPLES_OK || PQntuples(result.get()) > 0;
}

}  // namespace windlass::database::postgres
