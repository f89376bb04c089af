#include "database/postgres/errors.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <initializer_list>

#include "base/secrets.h"
#include "sql/dialects/dialects.h"

namespace windlass::database::postgres {
namespace {

std::string ErrorField(const PGresult* result, int field) {
  const char* text = PQresultErrorField(result, field);
  return text == nullptr ? "" : text;
}

// PostgreSQL counts characters, from 1.
size_t ByteOffset(std::string_view text, size_t position) {
  for (size_t i = 0; i < text.size(); ++i) {
    if ((static_cast<unsigned char>(text[i]) & 0xc0) != 0x80 && --position == 0) return i;
  }
  return text.size();
}

// Whether Citus has lost a worker. It mostly says so without a SQLSTATE of that meaning, so the
// function that raised the error has to tell, or else the words that it passes on.
bool LostWorker(const PGresult* result, const std::string& code, const std::string& words) {
  const std::string function = ErrorField(result, PG_DIAG_SOURCE_FUNCTION);
  const auto raised_in = [&function](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, function) != names.end();
  };
  if (raised_in({"ReportResultError", "ReportCopyError"})) {
    if (code != "XX000") return code.starts_with("57P0") || words.starts_with("failed to complete");
    return std::ranges::any_of(
        std::initializer_list<std::string_view>{
            "terminating connection", "server closed the connection", "no connection to the server",
            "could not receive data", "could not send data", "connection not open", "SSL "},
        [&words](std::string_view start) { return words.starts_with(start); });
  }
  return raised_in({"ReportConnectionError", "CheckConnectionTimeout",
                    "MarkRemoteTransactionFailed", "CheckRemoteTransactionsHealth",
                    "FinishRemoteTransactionPrepare", "ScheduleNextPlacementExecution",
                    "SendCopyDataToPlacement", "EndRemoteCopy", "fetch_intermediate_results"}) ||
         words == "could not connect to any active placements";
}

// What to do about a parameter where PostgreSQL takes none. `at` is the error's offset, if known.
std::string_view ParameterAdvice(const std::string& code, const sql::BoundSql& request, size_t at) {
  const sql::Token first = sql::Scanner(sql::Postgres(), request.sql).Next();
  const char here = at < request.sql.size() ? request.sql[at] : '\0';
  if (code == "42601" && here == ':' && first.IsAny({"do", "create"})) {
    return "a `:name` is not bound inside a DO block or a function's body; pass it as an argument "
           "of a procedure, or first run `SELECT set_config('my.name', :name::text, true)` and "
           "read current_setting('my.name')";
  }
  if (request.values.empty()) return {};
  const bool misplaced = code == "42P02" || (code == "42601" && here == '$');
  if ((misplaced || code == "42P18" || code == "0A000") &&
      first.IsAny({"alter", "comment", "copy", "create", "do", "grant", "notify", "set"})) {
    return "PostgreSQL binds no `:name` in a view, a definition or SET; write the value itself, "
           "`:\"name\"` for an identifier, or set_config('setting', :name::text, true)";
  }
  if (misplaced) {
    return "a `:name` stands for a whole value; write `:name::interval` for `interval :name`, and "
           "`:\"name\"` for an identifier";
  }
  return code == "42P18" ? "give the var a type, as in `:name::text`" : "";
}

}  // namespace

absl::Status ServerError(const PGresult* result, const sql::BoundSql* request) {
  std::string words = ErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  const std::string code = ErrorField(result, PG_DIAG_SQLSTATE);
  if (code.empty()) {  // libpq's own, which it makes when the connection breaks
    words = std::string(absl::StripAsciiWhitespace(PQresultErrorMessage(result)));
    return With(absl::UnavailableError(Redact(words)), Detail::kCode, "08006");
  }
  const bool lost_worker = LostWorker(result, code, words);
  for (const auto& [field, label] : {std::pair{PG_DIAG_MESSAGE_DETAIL, "detail"},
                                     {PG_DIAG_MESSAGE_HINT, "hint"},
                                     {PG_DIAG_CONTEXT, "context"}}) {
    const std::string text = ErrorField(result, field);
    if (!text.empty()) words += fmt::format("\n{}: {}", label, text);
  }
  // The server has ended a connection that was idle for too long, in a transaction or outside.
  const bool idled = code == "25P03" || code == "57P05";
  if (lost_worker || idled)
    return With(absl::UnavailableError(Redact(words)), Detail::kCode, "08006");
  const std::string severity = ErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
  const bool fatal =
      severity.empty() ? ErrorField(result, PG_DIAG_SEVERITY) == "FATAL" : severity != "ERROR";
  absl::Status error = With(fatal ? absl::UnavailableError(Redact(words)) : Failed(Redact(words)),
                            Detail::kCode, code);
  if (request == nullptr) return error;
  size_t at = std::string::npos;
  if (size_t position = 0;
      absl::SimpleAtoi(ErrorField(result, PG_DIAG_STATEMENT_POSITION), &position)) {
    at = ByteOffset(request->sql, position);
    error = With(error, Detail::kOffset, std::to_string(request->WrittenOffset(at)));
  }
  std::string_view next = ParameterAdvice(code, *request, at);
  if (code == "25001" && absl::StrContains(words, "inside a transaction block")) {
    next = "put the statement in a step of its own, with `transaction = false`";
  }
  if (absl::StrContains(words, "SET LOCAL citus.multi_shard_modify_mode")) {
    next = "for one run, set `PGOPTIONS='-c citus.multi_shard_modify_mode=sequential'`";
  }
  return next.empty() ? error : With(error, Detail::kNext, next);
}

}  // namespace windlass::database::postgres
