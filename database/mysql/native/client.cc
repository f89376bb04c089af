#include "database/mysql/native/client.h"

#include <errmsg.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "database/errors.h"
#include "database/mysql/connection.h"
#include "database/mysql/native/connect.h"
#include "database/mysql/native/inserter.h"
#include "database/mysql/native/statement.h"
#include "sql/dialects/dialects.h"
#include "sql/scanner.h"

namespace windlass::database::mysql {
namespace {

const char* OrNull(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

void SetOptions(MYSQL* handle, const Address& address, unsigned timeout) {
  const my_bool yes = 1;
  const my_bool no = 0;
  const unsigned never = 0;
  const unsigned protocol = address.socket.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
  const size_t packet = size_t{1} << 30;
  mysql_optionsv(handle, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_optionsv(handle, MYSQL_OPT_CONNECT_TIMEOUT, &timeout);
  mysql_optionsv(handle, MYSQL_OPT_RECONNECT, &no);
  // With this on, the server could ask for any file that windlass can read.
  mysql_optionsv(handle, MYSQL_OPT_LOCAL_INFILE, &never);
  mysql_optionsv(handle, MYSQL_OPT_MAX_ALLOWED_PACKET, &packet);
  mysql_optionsv(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_optionsv(handle, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "windlass");
  if (address.socket.empty() && address.tls != Tls::kVerifyIdentity) {
    // A server that has not proved who it is may not ask for the password in the clear. In every
    // other mode, libmariadb logs in without TLS if the server offers none.
    mysql_optionsv(handle, MARIADB_OPT_RESTRICTED_AUTH,
                   "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,"
                   "parsec,auth_gssapi_client");
  }
  if (address.tls == Tls::kDisabled) return;
  mysql_ssl_set(handle, OrNull(address.tls_key), OrNull(address.tls_certificate),
                OrNull(address.tls_ca), nullptr, nullptr);
  mysql_optionsv(handle, MYSQL_OPT_SSL_ENFORCE, &yes);
  mysql_optionsv(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT,
                 address.tls == Tls::kVerifyIdentity ? &yes : &no);
  if (!address.tls_version.empty()) {
    mysql_optionsv(handle, MARIADB_OPT_TLS_VERSION, address.tls_version.c_str());
  }
}

absl::StatusOr<Handle> Open(const Address& address, Duration timeout) {
  WL_TRY(libmariadb.Load());
  static const bool kStarted = mysql_library_init(0, nullptr, nullptr) == 0;
  Handle handle(kStarted ? mysql_init(nullptr) : nullptr);
  if (handle == nullptr) return Failed("libmariadb cannot start");
  SetOptions(handle.get(), address,
             static_cast<unsigned>(std::clamp<Duration>(timeout / kSecond, 1, kDay / kSecond)));
  if (mysql_real_connect(handle.get(), address.socket.empty() ? address.host.c_str() : "localhost",
                         OrNull(address.user), OrNull(address.password), OrNull(address.database),
                         address.port, OrNull(address.socket),
                         CLIENT_FOUND_ROWS | CLIENT_MULTI_RESULTS) == nullptr) {
    return ErrorOf(static_cast<int>(mysql_errno(handle.get())), mysql_sqlstate(handle.get()),
                   mysql_error(handle.get()));
  }
  if (address.tls >= Tls::kRequired && mysql_get_ssl_cipher(handle.get()) == nullptr) {
    return Failed("the server does not offer TLS, which the `url` requires");
  }
  return handle;
}

class StatementReader final : public RowReader {
 public:
  StatementReader(std::unique_ptr<Statement> statement, std::vector<Scalar> values)
      : statement_(std::move(statement)),
        values_(std::move(values)),
        columns_(statement_->Columns()) {}

  const std::vector<Column>& columns() const override { return columns_; }

  absl::StatusOr<bool> Next(std::span<Value> row) override {
    if (!std::exchange(started_, true)) {
      WL_TRY(statement_->Execute(values_));
      WL_TRY(CheckSameColumns(columns_, statement_->SentColumns()));
    }
    WL_ASSIGN(const bool found, statement_->Next(row));
    if (!found) WL_TRY(statement_->Finish());
    return found;
  }

 private:
  std::unique_ptr<Statement> statement_;
  std::vector<Scalar> values_;
  std::vector<Column> columns_;
  bool started_ = false;
};

// Reads the rows of one result that comes as text, and returns their number.
std::int64_t ReadTextRows(MYSQL_RES* result, Rows* rows, size_t max_rows) {
  const std::vector<Column> columns =
      ColumnsOf({mysql_fetch_fields(result), mysql_num_fields(result)});
  if (rows != nullptr) {
    for (const Column& column : columns) rows->columns.push_back(column.name);
  }
  std::int64_t count = 0;
  for (; MYSQL_ROW row = mysql_fetch_row(result); ++count) {
    if (rows == nullptr || rows->values.size() >= max_rows) continue;
    const unsigned long* lengths = mysql_fetch_lengths(result);
    std::vector<Scalar>& values = rows->values.emplace_back(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      if (row[i] != nullptr)
        values[i] = ScalarOf(Value::Text({row[i], lengths[i]}), columns[i].kind);
    }
  }
  return count;
}

}  // namespace

Client::~Client() {
  if (socket_ >= 0) close(socket_);
}

absl::Status Client::Dial() {
  handle_.reset();
  if (socket_ >= 0) close(std::exchange(socket_, -1));
  if (!settings().schema.empty()) address_.database.clear();
  absl::StatusOr<Handle> opened =
      RunDetached(watch(), [address = address_, timeout = settings().connect_timeout] {
        return Open(address, timeout);
      });
  if (!opened.ok()) {
    WL_TRY(watch().Check());
    return Reworded(opened.status(), fmt::format("cannot connect to `{}`: {}", settings().name,
                                                 MessageOf(opened.status())));
  }
  handle_ = *std::move(opened);
  // A command that inherited the socket would keep a killed run's transaction open.
  const int own = mysql_get_socket(handle());
  if (fcntl(own, F_SETFD, FD_CLOEXEC) == 0) socket_ = fcntl(own, F_DUPFD_CLOEXEC, 0);
  return socket_ >= 0 ? absl::OkStatus() : Failed("too many files are open");
}

std::unique_ptr<Transport> Client::Another(const Settings& settings, const Watch& watch) const {
  return std::make_unique<Client>(address_, settings, watch);
}

void Client::Cut() { shutdown(socket_, SHUT_RDWR); }

void Client::Close() {
  Spoil();
  Cut();
}

absl::Status Client::RefuseLargePacket(size_t size) const {
  constexpr size_t kSlack = 64;
  const auto limit = static_cast<size_t>(server().packet);
  if (limit == 0 || size + kSlack <= limit) return absl::OkStatus();
  return With(
      Failed(fmt::format("a row of {} bytes is larger than the `max_allowed_packet` of `{}`", size,
                         settings().name)),
      Detail::kNext,
      fmt::format("run `SET GLOBAL max_allowed_packet = {};`, and put that in the server's "
                  "configuration",
                  std::bit_ceil(size + kSlack)));
}

absl::Status Client::Error() {
  return Error(mysql_errno(handle()), mysql_sqlstate(handle()), mysql_error(handle()));
}

absl::Status Client::Error(unsigned number, const char* state, const char* words) {
  if (std::string_view(words).find("unsupported field type") != std::string_view::npos) {
    Close();  // the rest of the result is unread
    return With(ErrorOf(static_cast<int>(number), "0A000", words), Detail::kNext,
                "libmariadb cannot read the type of a column, such as VECTOR; write `CAST(name AS "
                "BINARY)` for it in the query");
  }
  const bool own = number == 0 || (number >= CR_MIN_ERROR && number <= CR_MAX_ERROR);
  absl::Status error = ErrorOf(static_cast<int>(number), own ? "08S01" : state, words);
  if (absl::IsUnavailable(error)) Close();
  return error;
}

// Only the binary protocol binds values, and gives a FLOAT all its digits. Not all statements can
// be prepared.
absl::StatusOr<std::int64_t> Client::Send(const std::string& sql, const std::vector<Scalar>& values,
                                          Rows* rows, size_t max_rows) {
  const bool selects =
      rows != nullptr &&
      sql::Scanner(sql::MySql(), sql).Next().IsAny({"select", "with", "(", "table", "values"});
  return selects || !values.empty() ? SendPrepared(sql, values, rows, max_rows)
                                    : SendText(sql, rows, max_rows);
}

absl::StatusOr<std::int64_t> Client::SendPrepared(const std::string& sql,
                                                  const std::vector<Scalar>& values, Rows* rows,
                                                  size_t max_rows) {
  WL_ASSIGN(const std::unique_ptr<Statement> statement, Statement::Prepare(*this, sql));
  WL_TRY(statement->Execute(values));
  const std::vector<Column> columns = statement->Columns();
  std::int64_t count = columns.empty() ? statement->changed() : 0;
  if (rows != nullptr) {
    for (const Column& column : columns) rows->columns.push_back(column.name);
  }
  for (std::vector<Value> row(columns.size()); !row.empty(); ++count) {
    WL_ASSIGN(const bool found, statement->Next(row));
    if (!found) break;
    if (rows == nullptr || rows->values.size() >= max_rows) continue;
    std::vector<Scalar>& scalars = rows->values.emplace_back(row.size());
    for (size_t i = 0; i < row.size(); ++i) scalars[i] = ScalarOf(row[i], columns[i].kind);
  }
  WL_TRY(statement->Finish());
  return count;
}

absl::StatusOr<std::int64_t> Client::SendText(const std::string& sql, Rows* rows, size_t max_rows) {
  std::int64_t count = -1;
  WL_TRY(Guarded([&] {
    if (mysql_real_query(handle(), sql.data(), sql.size()) != 0) return;
    // A procedure's error may come after its first result.
    do {
      const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> result(mysql_use_result(handle()),
                                                                    mysql_free_result);
      const auto found = result ? ReadTextRows(result.get(), std::exchange(rows, nullptr), max_rows)
                                : static_cast<std::int64_t>(mysql_affected_rows(handle()));
      if (count < 0) count = found;
    } while (mysql_errno(handle()) == 0 && mysql_next_result(handle()) == 0);
  }));
  if (mysql_errno(handle()) == 0) return std::max<std::int64_t>(count, 0);
  return Error();
}

absl::StatusOr<std::unique_ptr<RowReader>> Client::Read(sql::BoundSql query) {
  WL_ASSIGN(std::unique_ptr<Statement> statement, Statement::Prepare(*this, query.sql));
  return std::make_unique<StatementReader>(std::move(statement), ValuesOf(query));
}

absl::StatusOr<std::unique_ptr<RowWriter>> Client::Insert(Insertion insertion) {
  return MakeInserter(*this, std::move(insertion));
}

absl::StatusOr<std::unique_ptr<Connection>> Connect(const Settings& settings, const Watch& watch) {
  WL_ASSIGN(Address address, ParseAddress(settings.url));
  auto client = std::make_unique<Client>(std::move(address), settings, watch);
  WL_TRY(client->Reopen());
  return MakeConnection(std::move(client));
}

}  // namespace windlass::database::mysql
