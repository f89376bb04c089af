#include "database/mysql/transport.h"

#include <absl/strings/match.h>

#include "database/mysql/session_settings.h"
#include "database/value_text.h"
#include "sql/dialects/dialects.h"
#include "sql/scanner.h"

namespace windlass::database::mysql {

Transport::Transport(Settings settings, const Watch& watch)
    : settings_(std::move(settings)), watch_(watch), guard_(*this, settings_, watch_) {}

absl::Status Transport::Reopen() {
  alive_ = in_snapshot_ = false;
  server_ = {};
  WL_TRY(Dial());
  alive_ = true;
  absl::Status status = SetUp();
  alive_ = status.ok();
  return status;
}

absl::Status Transport::SetUp() {
  WL_ASSIGN(server_, SurveyServer(*this));
  WL_TRY(SetSession(*this));
  Server zoned = server_;
  WL_TRY(SetTimeZone(*this, zoned));
  server_ = std::move(zoned);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Transport>> Transport::OpenAnother(const Settings& settings) const {
  std::unique_ptr<Transport> other = Another(settings, watch_);
  WL_TRY(other->Reopen());
  return other;
}

absl::StatusOr<std::int64_t> Transport::Run(const std::string& sql,
                                            const std::vector<Scalar>& values) {
  temporary_ |= sql::MySql().KindOf(sql) == sql::StatementKind::kTemporary;
  sql::Scanner scanner(sql::MySql(), sql);
  const sql::Token first = scanner.Next();
  if (first.IsAny({"begin", "start", "commit", "rollback"}) &&
      !scanner.Next().IsAny({"not", "to"})) {
    in_snapshot_ = first.IsAny({"begin", "start"});
  }
  absl::StatusOr<std::int64_t> rows = Send(sql, values, nullptr, 0);
  if (!absl::StrContains(rows.status().message(), "xa_detach_on_prepare")) return rows;
  return With(rows.status(), Detail::kNext,
              "run `SET PERSIST xa_detach_on_prepare = OFF;`, or grant SESSION_VARIABLES_ADMIN to "
              "windlass's user, which then sets it for itself");
}

absl::StatusOr<Rows> Transport::Query(const std::string& sql, const std::vector<Scalar>& values,
                                      size_t max_rows) {
  Rows rows;
  WL_TRY(Send(sql, values, &rows, max_rows).status());
  return rows;
}

absl::Status Transport::RunToEnd(const std::string& sql) {
  cancellable_ = false;
  absl::Status status = Run(sql).status();
  cancellable_ = true;
  return status;
}

// After a restart or a failover the id is another client's, so the address must match too.
absl::StatusOr<std::unique_ptr<Transport>> Transport::LookAtSelf(const Watch& limit,
                                                                 Rows& process) const {
  // The second connection has no id, so it does not ask a third.
  if (server_.id.empty()) return Failed("the connection is not set up");
  Settings settings = settings_;
  settings.network_timeout = kNever;
  std::unique_ptr<Transport> other = Another(settings, limit);
  WL_TRY(other->Dial());
  other->alive_ = true;
  WL_ASSIGN(process, other->Query("SELECT command, state FROM information_schema.processlist "
                                  "WHERE id = ? AND host = ?",
                                  {server_.id, server_.host}));
  return other;
}

bool Transport::Cancel(const Watch& limit) {
  Rows process;
  const auto other = LookAtSelf(limit, process);
  return other.ok() && !process.values.empty() && (*other)->Run("KILL QUERY " + server_.id).ok();
}

bool Transport::AtWork(const Watch& limit) {
  Rows process;
  const auto other = LookAtSelf(limit, process);
  // A server that has no connection to spare is alive, and may be at work.
  const int number = NumberOf(other.status());
  if (number == 1040 || number == 1203 || number == 1226) return true;
  if (process.values.empty() || FormatScalar(process.values[0][0]) == "Sleep") return false;
  const std::string state = FormatScalar(process.values[0][1]);
  if (state == "Writing to net" || state == "Sending to client") return HoldsResults();
  return state != "Reading from net" && state != "Receiving from client";
}

void Transport::Evict(const Watch& limit) {
  Rows process;
  const auto other = LookAtSelf(limit, process);
  // If this fails, the next connection finds the receipts held, and says so.
  if (other.ok() && !process.values.empty()) (*other)->Run("KILL " + server_.id).IgnoreError();
}

absl::StatusOr<sql::BoundSql> Bind(std::string_view sql, const Bindings& bindings) {
  return sql::Bind(sql::MySql(), sql::Placeholders::kQuestionMarks, sql, bindings);
}

std::vector<Scalar> ValuesOf(const sql::BoundSql& bound) {
  std::vector<Scalar> values;
  values.reserve(bound.values.size());
  for (const sql::BoundSql::Value& value : bound.values) values.push_back(value.scalar);
  return values;
}

Scalar ScalarOf(const Value& value, Kind kind) {
  if (value.null()) return {};
  if (value.tag == Value::Tag::kInteger) return value.integer;
  if (value.tag == Value::Tag::kFloat) return value.real;
  if (kind == Kind::kInteger) {
    if (const std::optional<std::int64_t> integer = ParseInteger(value.text)) return *integer;
  }
  return std::string(value.text);
}

}  // namespace windlass::database::mysql
