#include "database/odbc/link.h"

#include <absl/strings/match.h>
#include <absl/time/time.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <deque>
#include <future>

#include "database/odbc/cursor.h"
#include "sql/scanner.h"

namespace windlass::database::odbc {
namespace {

// The driver takes text that it does not change through a pointer that could.
SQLCHAR* DriverText(const std::string& text) {
  return reinterpret_cast<SQLCHAR*>(const_cast<char*>(text.c_str()));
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
  return mysql::ErrorOf(mysql_family ? native : 0, reinterpret_cast<const char*>(state.data()),
                        words);
}

absl::StatusOr<std::unique_ptr<Dialled>> DialDriver(const Settings& settings) {
  WL_TRY(libodbc.Load());
  auto dialled = std::make_unique<Dialled>();
  SQLHANDLE raw = nullptr;
  if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_ENV, nullptr, &raw))) {
    return Failed("unixODBC cannot start");
  }
  dialled->environment = Handle(raw, {SQL_HANDLE_ENV});
  SQLSetEnvAttr(raw, SQL_ATTR_ODBC_VERSION, NumberAttribute(SQL_OV_ODBC3), 0);
  if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_DBC, dialled->environment.get(), &raw))) {
    return Diagnose(SQL_HANDLE_ENV, dialled->environment.get(), false);
  }
  dialled->connection = Handle(raw, {SQL_HANDLE_DBC});
  const Duration seconds = std::max<Duration>(settings.connect_timeout / kSecond, 1);
  SQLSetConnectAttr(raw, SQL_ATTR_LOGIN_TIMEOUT, NumberAttribute(seconds), 0);
  std::string text = settings.url.substr(std::string_view("odbc:").size());
  if (text.find('=') == std::string::npos) text = "DSN=" + text;
  if (!text.ends_with(';')) text += ';';
  // These are the keys of MariaDB's driver; others pass over what they do not know. It would
  // connect again without the session's settings, and the last mention of a key wins.
  if (text.find("CONN_TIMEOUT") == std::string::npos) {
    text += fmt::format("CONN_TIMEOUT={};", seconds);
  }
  text += "AUTO_RECONNECT=0";
  const Sockets before = OpenSockets();
  if (SQL_SUCCEEDED(SQLDriverConnect(raw, nullptr, DriverText(text), SQL_NTS, nullptr, 0, nullptr,
                                     SQL_DRIVER_NOPROMPT))) {
    dialled->sockets = OpenSockets(before);
    // A command that inherited the socket would keep a killed run's transaction open.
    for (const auto& [descriptor, inode] : dialled->sockets) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return dialled;
  }
  const absl::Status error = Diagnose(SQL_HANDLE_DBC, raw, false);
  const std::string code = DetailOf(error, Detail::kCode);
  return With(
      Reworded(error, fmt::format("cannot connect to `{}`: {}", settings.name, MessageOf(error))),
      Detail::kNext,
      code.starts_with("IM") || code == "01000"
          ? "install the driver, and name it as /etc/odbcinst.ini does, or name a DSN"
          : "");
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

}  // namespace

void Freer::operator()(SQLHANDLE handle) const {
  if (type == SQL_HANDLE_DBC) SQLDisconnect(handle);
  SQLFreeHandle(type, handle);
}

void Link::Close() {
  Spoil();
  dialled_.reset();
}

std::string Link::Info(SQLUSMALLINT what) const {
  std::array<char, 128> text = {};
  SQLGetInfo(dialled_->connection.get(), what, text.data(), text.size(), nullptr);
  return text.data();
}

absl::Status Link::Dial() {
  dialled_.reset();
  WL_ASSIGN(dialled_, RunDetached(watch(), [own = settings()] { return DialDriver(own); }));
  const std::string product = Info(SQL_DBMS_NAME);
  mysql_family_ = product == "MariaDB" || product == "MySQL";
  mariadb_driver_ = absl::StrContains(Info(SQL_DRIVER_NAME), "maodbc");
  return absl::OkStatus();
}

absl::Status Link::SetUp() {
  if (mysql_family()) {
    WL_ASSIGN(const Rows charset, Query("SELECT @@character_set_client LIMIT 1"));
    if (FormatScalar(charset.values.at(0).at(0)) == "utf8mb4") return Transport::SetUp();
    return BadInput(fmt::format("the `url` of `{}` needs CHARSET=utf8mb4", settings().name));
  }
  if (settings().role != Role::kSource) {
    return BadInput(
        "through ODBC, only MariaDB and MySQL can be the warehouse; any database can be a source");
  }
  // Only a hint, which a driver may refuse.
  SQLSetConnectAttr(dialled_->connection.get(), SQL_ATTR_ACCESS_MODE,
                    NumberAttribute(SQL_MODE_READ_ONLY), 0);
  return absl::OkStatus();
}

std::unique_ptr<mysql::Transport> Link::Another(const Settings& settings,
                                                const Watch& watch) const {
  return std::make_unique<Link>(settings, watch);
}

bool Link::Cancel(const Watch& limit) {
  // KILL QUERY stops the statement alone, whichever of the two servers' drivers is in use.
  if (mysql_family()) return Transport::Cancel(limit);
  // A driver may cancel on a second connection, and wait for the server there too.
  const Sockets before = OpenSockets();
  const std::future<SQLRETURN> asked =
      std::async(std::launch::async, [running = running_] { return SQLCancel(running); });
  if (asked.wait_for(std::chrono::microseconds(limit.deadline - SteadyTime())) ==
      std::future_status::ready) {
    return true;
  }
  ShutDown(OpenSockets(before));
  Cut();
  return false;
}

// ODBC cannot ask this. Silence proves nothing then, until the watch has run out.
bool Link::AtWork(const Watch& limit) {
  return mysql_family() ? Transport::AtWork(limit) : watch().Check().ok();
}

absl::Status Link::Watched(SQLHSTMT statement, const std::function<SQLRETURN()>& call) {
  running_ = statement;
  SQLRETURN code = SQL_SUCCESS;
  const absl::Status guarded = Guarded([&] { code = call(); });
  const absl::Status own = Checked(code, statement);
  return guarded.ok() ? own : guarded;
}

absl::Status Link::Checked(SQLRETURN code, SQLHSTMT statement) {
  if (code == SQL_SUCCESS || code == SQL_NO_DATA) return absl::OkStatus();
  absl::Status error = Diagnose(SQL_HANDLE_STMT, statement, mysql_family());
  // MariaDB's driver calls it success when the server refuses a statement with an SQLSTATE of the
  // class of warnings, as in "Data truncated". Only the server's errors have such numbers.
  if (code == SQL_SUCCESS_WITH_INFO && mysql::NumberOf(error) < 1000) return absl::OkStatus();
  if (absl::IsUnavailable(error)) Spoil();
  return error;
}

absl::Status Link::HiddenError() {
  WL_ASSIGN(const Rows errors, Query("SHOW ERRORS LIMIT 1"));
  if (errors.values.empty()) return absl::OkStatus();
  const std::vector<Scalar>& row = errors.values[0];  // level, number, message
  return mysql::ErrorOf(static_cast<int>(std::get<std::int64_t>(row[1])), "01000",
                        FormatScalar(row[2]));
}

absl::StatusOr<Handle> Link::NewStatement() {
  SQLHANDLE raw = nullptr;
  if (alive() && SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_STMT, dialled_->connection.get(), &raw))) {
    return Handle(raw);
  }
  Spoil();
  return mysql::ConnectionLost(settings().name);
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
    WL_TRY(Checked(parameters.Bind(statement, value, settings().timezone), statement));
  }
  return Watched(statement, [&] {
    return sql == nullptr ? SQLExecute(statement)
                          : SQLExecDirect(statement, DriverText(*sql), SQL_NTS);
  });
}

absl::StatusOr<std::int64_t> Link::Send(const std::string& sql, const std::vector<Scalar>& values,
                                        Rows* rows, size_t max_rows) {
  WL_ASSIGN(Handle statement, NewStatement());
  WL_TRY(Execute(statement.get(), &sql, values));
  SQLLEN count = 0;
  SQLRowCount(statement.get(), &count);
  if (rows == nullptr) {
    // A procedure's error may come after its first result.
    SQLRETURN more = sql::Scanner(dialect(), sql).Next().Is("call") ? SQL_SUCCESS : SQL_NO_DATA;
    while (more != SQL_NO_DATA) {
      WL_TRY(Watched(statement.get(), [&] { return more = SQLMoreResults(statement.get()); }));
    }
    return std::max<std::int64_t>(count, 0);
  }
  WL_ASSIGN(const std::vector<Column> columns, ResultColumns(*this, statement.get()));
  for (const Column& column : columns) rows->columns.push_back(column.name);
  Cursor cursor(*this, std::move(statement), columns);
  std::vector<Value> row(columns.size());
  while (!columns.empty() && rows->values.size() < max_rows) {
    WL_ASSIGN(const bool found, cursor.Next(row));
    if (!found) break;
    std::vector<Scalar>& scalars = rows->values.emplace_back(row.size());
    for (size_t i = 0; i < row.size(); ++i) scalars[i] = mysql::ScalarOf(row[i], columns[i].kind);
  }
  return std::max<std::int64_t>(count, 0);
}

}  // namespace windlass::database::odbc
