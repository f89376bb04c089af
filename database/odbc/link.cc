#include "database/odbc/link.h"

#include <absl/strings/cord.h>
#include <absl/strings/match.h>
#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>

#include "base/log.h"
#include "base/secrets.h"
#include "database/odbc/cursor.h"
#include "database/value_text.h"

namespace windlass::database::odbc {
namespace {

constexpr const char* kNativePayload = "windlass/odbc-native";

// The driver takes text that it does not change through a pointer that could.
SQLCHAR* DriverText(const std::string& text) {
  return reinterpret_cast<SQLCHAR*>(const_cast<char*>(text.c_str()));
}

// MariaDB's driver calls most of these HY000, which `[retry] errors` could not tell apart.
std::string StateOf(std::string state, int native) {
  for (const int lost : {1053, 1927, 2002, 2003, 2006, 2013, 2055}) {
    if (native == lost) return "08S01";
  }
  if (native == 1040) return "08004";                    // too many connections
  if (native == 1205) return "HYT00";                    // a wait for a lock timed out
  if (native == 1213 || native == 1614) return "40001";  // a deadlock
  return state;
}

absl::Status Diagnose(SQLSMALLINT type, SQLHANDLE handle, bool mysql_family) {
  std::array<SQLCHAR, 6> state = {};
  std::array<SQLCHAR, 2048> message = {};
  SQLINTEGER native = 0;
  if (!SQL_SUCCEEDED(SQLGetDiagRec(type, handle, 1, state.data(), &native, message.data(),
                                   message.size(), nullptr))) {
    return With(Failed("the ODBC driver failed, and does not say why"), Detail::kCode, "HY000");
  }
  std::string_view words = reinterpret_cast<const char*>(message.data());
  mysql_family |= words.find("[ma-") != std::string_view::npos;
  // Each layer that the message passed has put its name before it.
  while (words.starts_with('[') && words.find(']') < words.size() - 1) {
    words.remove_prefix(words.find(']') + 1);
  }
  if (!mysql_family) native = 0;
  const std::string code = StateOf(reinterpret_cast<const char*>(state.data()), native);
  absl::Status error =
      With(code.starts_with("08") ? absl::UnavailableError(Redact(words)) : Failed(Redact(words)),
           Detail::kCode, code);
  error.SetPayload(kNativePayload, absl::Cord(std::to_string(native)));
  return error;
}

// Holds a statement's values for as long as the driver may look at them.
class Parameters {
 public:
  SQLRETURN Bind(SQLHSTMT statement, const Scalar& value, const std::string& timezone) {
    Slot& slot = slots_.emplace_back();
    const auto bind = [&](SQLSMALLINT c_type, SQLSMALLINT type, SQLULEN size, SQLSMALLINT digits,
                          void* data) {
      return SQLBindParameter(statement, static_cast<SQLUSMALLINT>(slots_.size()), SQL_PARAM_INPUT,
                              c_type, type, size, digits, data, std::max<SQLLEN>(slot.length, 0),
                              &slot.length);
    };
    if (const auto* instant = std::get_if<Instant>(&value)) {
      absl::TimeZone zone;
      WL_CHECK(absl::LoadTimeZone(timezone, &zone));
      const absl::TimeZone::CivilInfo local = zone.At(absl::FromUnixMicros(instant->time));
      const auto part = [](int number) { return static_cast<SQLUSMALLINT>(number); };
      slot.time = {static_cast<SQLSMALLINT>(local.cs.year()),
                   part(local.cs.month()),
                   part(local.cs.day()),
                   part(local.cs.hour()),
                   part(local.cs.minute()),
                   part(local.cs.second()),
                   static_cast<SQLUINTEGER>(absl::ToInt64Nanoseconds(local.subsecond))};
      return bind(SQL_C_TYPE_TIMESTAMP, SQL_TYPE_TIMESTAMP, 26, 6, &slot.time);
    }
    if (const auto* real = std::get_if<double>(&value)) {
      slot.real = *real;
      return bind(SQL_C_DOUBLE, SQL_DOUBLE, 0, 0, &slot.real);
    }
    if (std::holds_alternative<std::int64_t>(value) || std::holds_alternative<bool>(value)) {
      const auto* flag = std::get_if<bool>(&value);
      slot.integer = flag != nullptr ? static_cast<int>(*flag) : std::get<std::int64_t>(value);
      return bind(SQL_C_SBIGINT, SQL_BIGINT, 0, 0, &slot.integer);
    }
    slot.text = FormatScalar(value);
    slot.length =
        std::holds_alternative<std::monostate>(value) ? SQL_NULL_DATA : std::ssize(slot.text);
    return bind(SQL_C_CHAR, SQL_VARCHAR, std::max<size_t>(slot.text.size(), 1), 0,
                slot.text.data());
  }

 private:
  struct Slot {
    SQLLEN length = 0;
    std::int64_t integer = 0;
    double real = 0;
    SQL_TIMESTAMP_STRUCT time = {};
    std::string text;
  };
  std::deque<Slot> slots_;
};

Scalar ScalarOf(const Value& value, Kind kind) {
  if (value.null()) return {};
  if (value.tag == Value::Tag::kFloat) return value.real;
  const std::optional<std::int64_t> integer =
      kind == Kind::kInteger ? ParseInteger(value.text) : std::nullopt;
  return integer ? Scalar(*integer) : Scalar(std::string(value.text));
}

}  // namespace

void Freer::operator()(SQLHANDLE handle) const {
  if (type == SQL_HANDLE_DBC) SQLDisconnect(handle);
  SQLFreeHandle(type, handle);
}

int NativeCode(const absl::Status& error) {
  const auto payload = error.GetPayload(kNativePayload);
  return payload ? static_cast<int>(ParseInteger(std::string(*payload)).value_or(0)) : 0;
}

std::vector<Scalar> ValuesOf(const sql::BoundSql& bound) {
  std::vector<Scalar> values;
  values.reserve(bound.values.size());
  for (const sql::BoundSql::Value& value : bound.values) values.push_back(value.scalar);
  return values;
}

Link::Link(Settings settings, const Watch& watch)
    : settings_(std::move(settings)), watch_(watch), guard_([this] { Guard(); }) {}

Link::~Link() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  closing_changed_.notify_one();
  guard_.join();
}

absl::StatusOr<std::unique_ptr<Link>> Link::Open(const Settings& settings, const Watch& watch) {
  auto link = std::make_unique<Link>(settings, watch);
  SQLHANDLE environment = nullptr;
  if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_ENV, nullptr, &environment))) {
    return Failed("unixODBC cannot start");
  }
  link->environment_ = Handle(environment, {SQL_HANDLE_ENV});
  SQLSetEnvAttr(environment, SQL_ATTR_ODBC_VERSION, NumberAttribute(SQL_OV_ODBC3), 0);
  WL_TRY(link->Reopen());
  return link;
}

absl::StatusOr<Handle> Link::Dial() const {
  SQLHANDLE raw = nullptr;
  if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_DBC, environment_.get(), &raw))) {
    return Diagnose(SQL_HANDLE_ENV, environment_.get(), false);
  }
  Handle handle(raw, {SQL_HANDLE_DBC});
  const Duration seconds = std::max<Duration>(settings_.connect_timeout / kSecond, 1);
  SQLSetConnectAttr(raw, SQL_ATTR_LOGIN_TIMEOUT, NumberAttribute(seconds), 0);
  std::string text = settings_.url.substr(std::string_view("odbc:").size());
  if (text.find('=') == std::string::npos) text = "DSN=" + text;
  // MariaDB's driver heeds only its own key for that; others pass over what they do not know.
  if (text.find("CONN_TIMEOUT") == std::string::npos) {
    text += fmt::format("{}CONN_TIMEOUT={}", text.ends_with(';') ? "" : ";", seconds);
  }
  if (SQL_SUCCEEDED(SQLDriverConnect(raw, nullptr, DriverText(text), SQL_NTS, nullptr, 0, nullptr,
                                     SQL_DRIVER_NOPROMPT))) {
    return handle;
  }
  const absl::Status error = Diagnose(SQL_HANDLE_DBC, raw, false);
  const std::string code = DetailOf(error, Detail::kCode);
  return With(
      Reworded(error, fmt::format("cannot connect to `{}`: {}", settings_.name, MessageOf(error))),
      Detail::kNext,
      code.starts_with("IM") || code == "01000"
          ? "install the driver, and name it as /etc/odbcinst.ini does, or name a DSN"
          : "");
}

void Link::Close() {
  alive_ = false;
  handle_.reset();
}

absl::Status Link::Reopen() {
  Close();
  WL_TRY(watch_.Check());
  WL_ASSIGN(handle_, Dial());
  std::array<char, 128> name = {};
  SQLGetInfo(handle_.get(), SQL_DBMS_NAME, name.data(), name.size(), nullptr);
  const std::string_view product = name.data();
  server_ = product == "MariaDB" || product == "MySQL" ? Server::kMySql : Server::kOther;
  alive_ = true;
  absl::Status status = Configure();
  alive_ = status.ok();
  return status;
}

absl::Status Link::Configure() {
  if (!mysql_family()) {
    if (settings_.role != Role::kSource) {
      return BadInput(
          "through ODBC, only MariaDB and MySQL can be the warehouse; any database can be a "
          "source");
    }
    // Only a hint, which a driver may refuse.
    SQLSetConnectAttr(handle_.get(), SQL_ATTR_ACCESS_MODE, NumberAttribute(SQL_MODE_READ_ONLY), 0);
    return absl::OkStatus();
  }
  WL_ASSIGN(const Rows found,
            Query("SELECT version(), connection_id(), database(), @@character_set_client"));
  const std::vector<Scalar>& facts = found.values.at(0);
  if (absl::StrContains(FormatScalar(facts[0]), "MariaDB")) server_ = Server::kMariaDb;
  id_ = FormatScalar(facts[1]);
  database_ = FormatScalar(facts[2]);
  if (FormatScalar(facts[3]) != "utf8mb4") {
    return BadInput(fmt::format("the `url` of `{}` needs CHARSET=utf8mb4", settings_.name));
  }
  if (database_.empty() && settings_.role != Role::kSource) {
    return BadInput("the warehouse's `url` needs DATABASE=<name>");
  }
  // Strictness makes an error of a value that would be cut. READ COMMITTED keeps INSERT … SELECT
  // from locking what it reads, and shows a transaction the tables that were made beside it.
  WL_TRY(Run(fmt::format("SET SESSION autocommit = 1, innodb_lock_wait_timeout = {0}, "
                         "lock_wait_timeout = {0}, "
                         "sql_mode = concat_ws(',', nullif(@@sql_mode, ''), 'STRICT_ALL_TABLES', "
                         "'NO_AUTO_VALUE_ON_ZERO')",
                         std::max<Duration>(settings_.lock_timeout / kSecond, 1)))
             .status());
  WL_TRY(Run(fmt::format("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED{}",
                         settings_.role == Role::kSource ? ", READ ONLY" : ""))
             .status());
  absl::Status zoned = Run("SET SESSION time_zone = ?",
                           {settings_.timezone == "UTC" ? "+00:00" : settings_.timezone})
                           .status();
  if (NativeCode(zoned) != 1298) return zoned;
  log::Warning(
      "`{}` does not know the zone {}, so its TIMESTAMP columns and now() are in the server's "
      "own; `mariadb-tzinfo-to-sql` loads the zones",
      settings_.name, settings_.timezone);
  return absl::OkStatus();
}

void Link::Guard() {
  std::unique_lock lock(mutex_);
  while (!closing_changed_.wait_for(lock, std::chrono::microseconds(Watch::kInterval),
                                    [this] { return closing_; })) {
    if (running_ == nullptr || watch_.Check().ok()) continue;
    cancelled_ = true;
    Cancel();
  }
}

// It is tried again for as long as the call runs, so a failure needs no more.
void Link::Cancel() {
  if (!mysql_family()) {
    SQLCancel(running_);
    return;
  }
  // This stops the statement alone, whichever of the two servers' drivers is in use.
  const absl::StatusOr<Handle> handle = Dial();
  SQLHANDLE raw = nullptr;
  if (!handle.ok() || !SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_STMT, handle->get(), &raw))) return;
  const Handle statement(raw);
  SQLExecDirect(raw, DriverText("KILL QUERY " + id_), SQL_NTS);
}

absl::Status Link::Watched(SQLHSTMT statement, const std::function<SQLRETURN()>& call) {
  WL_TRY(watch_.Check());
  std::unique_lock lock(mutex_);
  running_ = statement;
  cancelled_ = false;
  lock.unlock();
  const SQLRETURN code = call();
  lock.lock();
  running_ = nullptr;
  absl::Status status = Checked(code, statement);
  // A cancelled statement may seem to succeed, as SLEEP does.
  return cancelled_ ? watch_.Check() : status;
}

absl::Status Link::Checked(SQLRETURN code, SQLHSTMT statement) {
  if (code == SQL_SUCCESS || code == SQL_NO_DATA) return absl::OkStatus();
  absl::Status error = Diagnose(SQL_HANDLE_STMT, statement, mysql_family());
  // MariaDB's driver calls it success when the server refuses a statement with an SQLSTATE of the
  // class of warnings, as in "Data truncated". Only the server's errors have such numbers.
  if (code == SQL_SUCCESS_WITH_INFO && NativeCode(error) < 1000) return absl::OkStatus();
  if (absl::IsUnavailable(error)) alive_ = false;
  return error;
}

absl::Status Link::HiddenError() {
  WL_ASSIGN(const Rows errors, Query("SHOW ERRORS LIMIT 1"));
  if (errors.values.empty()) return absl::OkStatus();
  const std::vector<Scalar>& row = errors.values[0];  // level, number, message
  absl::Status error = With(Failed(Redact(std::get<std::string>(row[2]))), Detail::kCode, "01000");
  error.SetPayload(kNativePayload, absl::Cord(std::to_string(std::get<std::int64_t>(row[1]))));
  return error;
}

absl::StatusOr<Handle> Link::NewStatement() {
  SQLHANDLE raw = nullptr;
  if (alive_ && SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_STMT, handle_.get(), &raw)))
    return Handle(raw);
  alive_ = false;
  return With(absl::UnavailableError(fmt::format("the connection to `{}` is lost", settings_.name)),
              Detail::kCode, "08S01");
}

absl::StatusOr<Handle> Link::Prepare(const std::string& sql) {
  WL_ASSIGN(Handle statement, NewStatement());
  WL_TRY(Watched(statement.get(),
                 [&] { return SQLPrepare(statement.get(), DriverText(sql), SQL_NTS); }));
  return statement;
}

absl::Status Link::Execute(SQLHSTMT statement, const std::string* sql,
                           const std::vector<Scalar>& values) {
  Parameters parameters;
  for (const Scalar& value : values) {
    WL_TRY(Checked(parameters.Bind(statement, value, settings_.timezone), statement));
  }
  return Watched(statement, [&] {
    return sql == nullptr ? SQLExecute(statement)
                          : SQLExecDirect(statement, DriverText(*sql), SQL_NTS);
  });
}

absl::StatusOr<std::int64_t> Link::Run(const std::string& sql, const std::vector<Scalar>& values) {
  WL_ASSIGN(const Handle statement, NewStatement());
  temporary_ |= dialect().KindOf(sql) == sql::StatementKind::kTemporary;
  WL_TRY(Execute(statement.get(), &sql, values));
  SQLLEN rows = 0;
  SQLRowCount(statement.get(), &rows);
  // A procedure's error may come after its first result.
  SQLRETURN more = sql::Scanner(dialect(), sql).Next().Is("call") ? SQL_SUCCESS : SQL_NO_DATA;
  while (more != SQL_NO_DATA) {
    WL_TRY(Watched(statement.get(), [&] { return more = SQLMoreResults(statement.get()); }));
  }
  return std::max<std::int64_t>(rows, 0);
}

absl::StatusOr<Rows> Link::Query(const std::string& sql, const std::vector<Scalar>& values,
                                 size_t max_rows) {
  WL_ASSIGN(Handle statement, NewStatement());
  WL_TRY(Execute(statement.get(), &sql, values));
  WL_ASSIGN(const std::vector<Column> columns, ResultColumns(*this, statement.get()));
  Rows rows;
  for (const Column& column : columns) rows.columns.push_back(column.name);
  Cursor cursor(*this, std::move(statement), columns);
  std::vector<Value> row(columns.size());
  while (!columns.empty() && rows.values.size() < max_rows) {
    WL_ASSIGN(const bool found, cursor.Next(row));
    if (!found) break;
    std::vector<Scalar>& scalars = rows.values.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) scalars.push_back(ScalarOf(row[i], columns[i].kind));
  }
  return rows;
}

}  // namespace windlass::database::odbc
