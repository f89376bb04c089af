#include "database/postgres/client.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <poll.h>
#include <sys/socket.h>

#include <limits>
#include <optional>
#include <utility>

#include "base/log.h"
#include "base/secrets.h"
#include "database/postgres/errors.h"
#include "sql/dialects/dialects.h"

namespace windlass::database::postgres {
namespace {

// How long a server has to obey a cancellation, and how soon it is asked again.
constexpr Duration kCancelGrace = 3 * kSecond;
constexpr Duration kCancelAgain = 200 * kMillisecond;

// Oids of built-in types, which never change.
enum class BoundType : Oid {
  kUnknown = 0,
  kBool = 16,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
  kFloat4 = 700,
  kFloat8 = 701,
  kTimestamptz = 1184,
  kNumeric = 1700,
};

BoundType BoundTypeOf(const Request::Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value.scalar)) {
    return std::in_range<std::int32_t>(*integer) ? BoundType::kInt4 : BoundType::kInt8;
  }
  if (std::holds_alternative<bool>(value.scalar)) return BoundType::kBool;
  if (std::holds_alternative<double>(value.scalar)) return BoundType::kNumeric;
  if (std::holds_alternative<Instant>(value.scalar)) return BoundType::kTimestamptz;
  return value.needs_type ? BoundType::kText : BoundType::kUnknown;
}

std::vector<Oid> BoundTypesOf(const Request& request) {
  std::vector<Oid> types;
  types.reserve(request.values.size());
  for (const Request::Value& value : request.values) {
    types.push_back(static_cast<Oid>(BoundTypeOf(value)));
  }
  return types;
}

bool StartsCopy(const PGresult* result) {
  const ExecStatusType kind = PQresultStatus(result);
  return kind == PGRES_COPY_IN || kind == PGRES_COPY_OUT || kind == PGRES_COPY_BOTH;
}

}  // namespace

absl::StatusOr<Request> MakeRequest(std::string_view sql, const Bindings& bindings) {
  return sql::Bind(sql::Postgres(), sql::Placeholders::kNumbered, sql, bindings);
}

Request RawRequest(std::string sql, std::vector<Scalar> values) {
  Request request{.sql = std::move(sql)};
  request.values.reserve(values.size());
  for (Scalar& value : values) request.values.push_back({std::move(value)});
  return request;
}

Client::Client(Settings settings, const Watch& watch)
    : settings_(std::move(settings)), watch_(watch) {}

Client::~Client() { PQfinish(handle_); }

absl::StatusOr<std::unique_ptr<Client>> Client::Open(const Settings& settings, const Watch& watch) {
  WL_ASSIGN(std::unique_ptr<Client> client, Connect(settings, watch, false));
  WL_TRY(client->Configure());
  return client;
}

absl::StatusOr<std::unique_ptr<Client>> Client::OpenForReplication(const Settings& settings,
                                                                   const Watch& watch) {
  return Connect(settings, watch, true);
}

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const Settings& settings,
                                                        const Watch& watch, bool replication) {
  WL_ASSIGN(Handle handle, Dial(settings, watch, nullptr, replication));
  std::unique_ptr<Client> client(new Client(settings, watch));
  client->handle_ = handle.release();
  client->alive_ = true;
  PQsetErrorVerbosity(client->handle_, PQERRORS_DEFAULT);
  PQsetNoticeReceiver(client->handle_, &OnNotice, client.get());
  PGconn* const open = client->handle_;
  client->backend_.host = {PQhost(open), PQhostaddr(open), PQport(open)};
  return client;
}

absl::Status Client::Configure() {
  WL_ASSIGN(const Result found,
            Run(RawRequest(
                fmt::format("SELECT pid, extract(epoch FROM backend_start)::text, "
                            "current_setting('search_path') FROM {} WHERE pid = pg_backend_pid()",
                            kOwnActivity))));
  // A pooler gives its clients a process id of its own invention.
  pooled_ = ValueAt(found.get(), 0, 0) != Scalar(std::int64_t{PQbackendPID(handle_)});
  if (!pooled_) backend_ = {PQbackendPID(handle_), PQgetvalue(found.get(), 0, 1), backend_.host};
  WL_ASSIGN(const Result set, Run(SettingsRequest()));
  role_ = PQgetvalue(set.get(), 0, 0);
  sets_schema_ =
      pooled_ && !settings_.schema.empty() && settings_.schema != PQgetvalue(found.get(), 0, 2);
  return absl::OkStatus();
}

std::optional<Order> Client::SchemaOrder() const {
  if (!sets_schema_) return std::nullopt;
  return Order{RawRequest("SELECT set_config('search_path', $1, true)", {settings_.schema})};
}

absl::Status Client::EnterSchema() {
  if (!sets_schema_ || in_transaction()) return absl::OkStatus();
  absl::Status status = RunAll(std::vector<Order>{{RawRequest("BEGIN")}, *SchemaOrder()});
  entered_ = true;
  if (!status.ok()) RollBackEntered();
  return status;
}

absl::Status Client::CommitEntered() {
  if (!std::exchange(entered_, false)) return absl::OkStatus();
  absl::Status status = Run(RawRequest("COMMIT")).status();
  if (in_transaction()) Close();
  return status;
}

void Client::RollBackEntered() {
  if (!std::exchange(entered_, false) || !in_transaction()) return;
  const Watch own = std::exchange(watch_, Watch{.deadline = SteadyTime() + kCancelGrace});
  if (!Run(RawRequest("ROLLBACK")).ok()) Close();
  watch_ = own;
}

Request Client::SettingsRequest() const {
  // A pooler carries these from one server connection to the next, and no others.
  std::string sql =
      "SELECT quote_ident(current_user), set_config('TimeZone', $1, false), "
      "set_config('DateStyle', 'ISO', false), "
      "set_config('client_encoding', 'UTF8', false), "
      "set_config('standard_conforming_strings', 'on', false)";
  if (pooled_) return RawRequest(sql, {settings_.timezone});
  // With these, the server drops the work and the locks of a client that has vanished. Windows
  // cannot check during a statement.
  sql += fmt::format(
      ", set_config('tcp_keepalives_idle', '{0}', false), "
      "set_config('tcp_keepalives_interval', '{0}', false), "
      "set_config('tcp_keepalives_count', '3', false), "
      "CASE WHEN {1} AND version() !~ 'Visual C|mingw|windows' "
      "THEN set_config('client_connection_check_interval', '500', false) END",
      KeepaliveSeconds(settings_), PQserverVersion(handle_) >= 140000);
  if (!settings_.schema.empty()) {
    sql += fmt::format(", set_config('search_path', '{}', false)", settings_.schema);
  }
  // A connection waits while a step works on another.
  sql += ", set_config('idle_in_transaction_session_timeout', '0', false)";
  if (PQserverVersion(handle_) >= 140000) sql += ", set_config('idle_session_timeout', '0', false)";
  if (settings_.role == Role::kSource && !settings_.accept_row_security) {
    sql += ", set_config('row_security', 'off', false)";  // a policy is then an error
  }
  if (settings_.role != Role::kWarehouse) {
    sql += ", set_config('default_transaction_read_only', 'on', false)";
  }
  return RawRequest(sql, {settings_.timezone});
}

void Client::OnNotice(void* self, const PGresult* notice) {
  auto& client = *static_cast<Client*>(self);
  const auto field = [notice](int name) {
    const char* text = PQresultErrorField(notice, name);
    return std::string_view(text == nullptr ? "" : text);
  };
  log::Level level = log::Level::kDebug;
  if (field(PG_DIAG_SEVERITY_NONLOCALIZED) == "WARNING") {
    level = log::Level::kWarning;
    ++client.warnings_;
  } else if (field(PG_DIAG_SOURCE_FUNCTION) == "exec_stmt_raise") {  // a user's RAISE NOTICE
    level = log::Level::kInfo;
  }
  if (!log::Enabled(level)) return;
  log::Write(level, fmt::format("`{}` says: {}", client.settings_.name,
                                Shorten(Redact(field(PG_DIAG_MESSAGE_PRIMARY)), 2000)));
}

absl::Status CheckValues(const Request& request) {
  for (const auto& value : request.values) {
    const auto* text = std::get_if<std::string>(&value.scalar);
    if (text != nullptr && text->find('\0') != std::string::npos) {
      return Failed("PostgreSQL's text holds no NUL");
    }
  }
  if (request.values.size() <= std::numeric_limits<std::uint16_t>::max()) return absl::OkStatus();
  return Failed("PostgreSQL binds at most 65,535 values in a statement");
}

absl::Status Client::Queue(const Request& request, const std::string& prepared, bool binary) {
  if (!alive_) return Lost();
  WL_TRY(CheckValues(request));
  const size_t count = request.values.size();
  std::vector<std::string> texts(count);
  std::vector<const char*> values(count, nullptr);
  for (size_t i = 0; i < count; ++i) {
    if (std::holds_alternative<std::monostate>(request.values[i].scalar)) continue;
    texts[i] = FormatScalar(request.values[i].scalar);
    values[i] = texts[i].c_str();
  }
  const int size = static_cast<int>(count);
  const int format = binary ? 1 : 0;
  const int queued =
      prepared.empty()
          ? PQsendQueryParams(handle_, request.sql.c_str(), size, BoundTypesOf(request).data(),
                              values.data(), nullptr, nullptr, format)
          : PQsendQueryPrepared(handle_, prepared.c_str(), size, values.data(), nullptr, nullptr,
                                format);
  return queued == 1 ? absl::OkStatus() : Lost();
}

absl::Status Client::Send(const Request& request, bool binary) {
  WL_TRY(watch_.Check());
  WL_TRY(EnterSchema());
  absl::Status queued = Queue(request, {}, binary);
  if (!queued.ok()) RollBackEntered();
  return queued;
}

absl::StatusOr<Result> Client::Run(const Request& request) {
  WL_TRY(Send(request));
  return Last(request);
}

absl::Status Client::Prepare(const std::string& name, const Request& request) {
  WL_TRY(watch_.Check());
  WL_TRY(EnterSchema());
  const std::vector<Oid> types = BoundTypesOf(request);
  if (!alive_ || PQsendPrepare(handle_, name.c_str(), request.sql.c_str(),
                               static_cast<int>(types.size()), types.data()) == 0) {
    return Lost();
  }
  return Last(request).status();
}

absl::StatusOr<Result> Client::Last(const Request& request) {
  Result last;
  while (true) {
    WL_ASSIGN(Result result, Next(&request));
    if (!result) return last;
    if (StartsCopy(result.get())) return result;
    last = std::move(result);
  }
}

absl::StatusOr<Result> Client::Next(const Request* request) {
  if (!alive_) return Lost();
  while (PQisBusy(handle_) == 1) WL_TRY(AwaitInput());
  Result result(PQgetResult(handle_));
  if (!result) WL_TRY(CommitEntered());
  if (!result || PQresultStatus(result.get()) != PGRES_FATAL_ERROR) return result;
  absl::Status error = ErrorOf(result.get(), request);
  // The server is skipping to the end by itself, so there is nothing to cancel.
  chained_ = false;
  while (alive_ && !Discard()) {
    if (!AwaitInput().ok()) break;
  }
  // As VACUUM, or a procedure that commits.
  if (const std::string code = DetailOf(error, Detail::kCode);
      entered_ && (code == "25001" || code == "2D000")) {
    error = With(error, Detail::kNext,
                 Redact(fmt::format("behind a pooler, `schema` puts each statement into a "
                                    "transaction;\nrun `ALTER ROLE {} SET search_path = {};` and "
                                    "have the pooler reconnect, or connect without it",
                                    role_, settings_.schema)));
  }
  RollBackEntered();
  return error;
}

absl::Status Client::SendPipeline(std::span<const std::span<const Order>> parts) {
  WL_TRY(watch_.Check());
  if (!alive_ || PQenterPipelineMode(handle_) == 0) return Lost();
  for (const std::span<const Order> orders : parts) {
    for (const Order& order : orders) {
      absl::Status queued = Queue(order.request, order.prepared, false);
      if (queued.ok() && order.prompt && PQsendFlushRequest(handle_) == 0) queued = Lost();
      if (!queued.ok()) {
        Close();
        return queued;
      }
    }
  }
  return PQpipelineSync(handle_) == 0 ? Lost() : absl::OkStatus();
}

absl::Status Client::Pipeline(std::span<const Order> orders, const Take& take) {
  WL_TRY(SendPipeline({&orders, 1}));
  WL_TRY(ReadPart(orders, take));
  return EndChain();
}

absl::Status Client::StartChain(std::span<const std::span<const Order>> parts) {
  WL_TRY(SendPipeline(parts));
  chained_ = true;
  return absl::OkStatus();
}

absl::Status Client::ReadPart(std::span<const Order> orders, const Take& take) {
  absl::Status status = ReadOrders(orders, take);
  if (!status.ok()) Abandon();
  return status;
}

absl::Status Client::EndChain() {
  chained_ = false;
  absl::Status status = Next().status();  // the sync, or the error of an implicit commit
  if (status.ok() && PQexitPipelineMode(handle_) == 0) status = Lost();
  if (!status.ok()) Abandon();
  return status;
}

absl::Status Client::RunAll(std::span<const Order> orders) {
  return Pipeline(orders, [](size_t, PGresult*) { return absl::OkStatus(); });
}

absl::Status Client::ReadOrders(std::span<const Order> orders, const Take& take) {
  for (size_t i = 0; i < orders.size(); ++i) {
    PQsetSingleRowMode(handle_);
    while (true) {
      WL_ASSIGN(const Result result, Next(&orders[i].request));
      if (!result) break;
      if (StartsCopy(result.get())) {
        Close();
        return Failed("COPY has no STDIN or STDOUT in a step");
      }
      WL_TRY(take(i, result.get()));
    }
  }
  return absl::OkStatus();
}

absl::Status Client::PutCopyData(std::string_view data) {
  // libpq's buffer grows to take the data, so it refuses only when out of memory.
  if (!alive_ || PQputCopyData(handle_, data.data(), static_cast<int>(data.size())) != 1) {
    return Lost();
  }
  return Await(true);
}

absl::Status Client::EndCopy() {
  if (!alive_ || PQputCopyEnd(handle_, nullptr) != 1) return Lost();
  return Await(true);
}

absl::Status Client::AwaitInput() { return Await(false); }

absl::StatusOr<bool> Client::Exchange(bool until_sent) {
  const int unsent = alive_ ? PQflush(handle_) : -1;
  if (unsent < 0 || PQsocket(handle_) < 0) return Lost();
  // PQflush reads while it cannot write, and may have taken the last that the server had to say.
  if (std::exchange(sending_, unsent == 1) && unsent == 0) return true;
  if (until_sent && unsent == 0) return true;
  pollfd socket{PQsocket(handle_), static_cast<short>(sending_ ? POLLIN | POLLOUT : POLLIN), 0};
  if (poll(&socket, 1, Watch::kInterval / kMillisecond) <= 0) return false;
  if (PQconsumeInput(handle_) == 0) return Lost();
  return true;
}

absl::Status Client::Await(bool until_sent) {
  std::optional<Silence> silence;
  while (true) {
    if (absl::Status stop = watch_.Check(); !stop.ok()) {
      Abandon();
      return stop;
    }
    WL_ASSIGN(const bool moved, Exchange(until_sent));
    if (moved) {
      if (!until_sent || PQflush(handle_) == 0) return absl::OkStatus();
      silence.reset();
      continue;
    }
    if (!silence) silence.emplace(settings_, backend_);
    if (!silence->Bearable(watch_)) {
      Close();
      return With(absl::UnavailableError(fmt::format(
                      "the connection to `{}` has been silent for its `network_timeout` of {}, and "
                      "the server was not seen at work",
                      settings_.name, FormatDuration(settings_.network_timeout))),
                  Detail::kCode, "08006");
    }
  }
}

bool Client::Discard() {
  while (PQisBusy(handle_) == 0) {
    const Result result(PQgetResult(handle_));
    if (PQstatus(handle_) != CONNECTION_OK) return false;
    if (!result) {
      if (PQpipelineStatus(handle_) == PQ_PIPELINE_OFF || PQexitPipelineMode(handle_) == 1)
        return true;
    } else if (PQresultStatus(result.get()) == PGRES_COPY_IN) {
      if (PQputCopyEnd(handle_, "given up by windlass") != 1) return false;
    } else if (StartsCopy(result.get())) {
      char* row = nullptr;
      int size = 0;
      while ((size = PQgetCopyData(handle_, &row, 1)) > 0) PQfreemem(row);
      if (size != -1) return false;
    }
  }
  return false;
}

void Client::Abandon() {
  const Time deadline = SteadyTime() + kCancelGrace;
  // A cancellation that arrives between two statements is ignored, so it is repeated.
  Time next_cancel = 0;
  while (alive_ && !Discard()) {
    if (SteadyTime() >= deadline) return Close();
    if (SteadyTime() >= next_cancel) {
      if (!Cancel(handle_, deadline)) return Close();
      next_cancel = SteadyTime() + kCancelAgain;
    }
    if (!Exchange(false).ok()) return;
  }
  // A pooler may pass the cancellation on late, to a later statement.
  if (std::exchange(chained_, false) || (pooled_ && next_cancel != 0)) Close();
  RollBackEntered();
}

absl::Status Client::Lost() {
  std::string words(absl::StripAsciiWhitespace(PQerrorMessage(handle_)));
  if (!alive_ || words.empty())
    words = fmt::format("the connection to `{}` is lost", settings_.name);
  Close();
  return With(absl::UnavailableError(Redact(words)), Detail::kCode, "08006");
}

void Client::Close() {
  if (alive_ && PQsocket(handle_) >= 0) shutdown(PQsocket(handle_), SHUT_RDWR);
  alive_ = false;
}

absl::Status Client::ErrorOf(const PGresult* result, const Request* request) {
  absl::Status error = ServerError(result, request);
  if (absl::IsUnavailable(error)) Close();
  const char* function = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);
  if (function == nullptr || std::string_view(function) != "check_enable_rls") return error;
  return With(
      error, Detail::kNext,
      Redact(fmt::format("to read every row, run `ALTER ROLE {} BYPASSRLS;` as a superuser;\nto "
                         "load only those that the role sees, say `accept_row_security = true` "
                         "beside the `url` of `{}`",
                         role_, settings_.name)));
}

Scalar ValueAt(const PGresult* result, int row, int column) {
  if (PQgetisnull(result, row, column) == 1) return {};
  const char* text = PQgetvalue(result, row, column);
  switch (static_cast<BoundType>(PQftype(result, column))) {
    case BoundType::kBool:
      return text[0] == 't';
    case BoundType::kInt2:
    case BoundType::kInt4:
    case BoundType::kInt8:
      if (std::int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return integer;
      break;
    case BoundType::kFloat4:
    case BoundType::kFloat8:
      if (double real = 0; absl::SimpleAtod(text, &real)) return real;
      break;
    default:
      break;
  }
  return std::string(text, PQgetlength(result, row, column));
}

}  // namespace windlass::database::postgres
