#include "database/mysql/activity.h"

#include <absl/time/clock.h>

#include "base/secrets.h"
#include "database/value_text.h"
#include "sql/names.h"

namespace windlass::database::mysql {
namespace {

// InnoDB lists transactions from their first row on, in the zone of the server's system. A running
// statement took its now() before that. A client in another database counts once it has written.
// The first column is 0 for our own transaction, whose query then holds the mark `{0}`.
constexpr std::string_view kOpenTransactionsSql = R"(
  SELECT /* {0} */ trx_mysql_thread_id <> connection_id(),
         timestampdiff(SECOND, '1970-01-01', convert_tz(trx_started, 'SYSTEM', '+00:00')),
         trx_mysql_thread_id, p.user, p.host
  FROM information_schema.innodb_trx
  LEFT JOIN information_schema.processlist AS p ON p.id = trx_mysql_thread_id
  WHERE CASE WHEN trx_mysql_thread_id = connection_id() THEN instr(trx_query, '{0}') > 0
             ELSE trx_rows_modified > 0 OR p.id IS NOT NULL
                  AND coalesce(p.db = database(), TRUE) END
  UNION ALL
  SELECT 1, unix_timestamp() - time - 1, id, user, host FROM information_schema.processlist
  WHERE id <> connection_id() AND command IN ('Query', 'Execute', 'Bulk_execute')
    AND user <> 'system user' AND coalesce(db = database(), TRUE)
  ORDER BY 1, 2 LIMIT 2)";

// InnoDB renews its list only when nobody has read it for 0.1 s. It is new if it has this query.
absl::StatusOr<Rows> ListTransactions(Transport& transport) {
  WL_TRY(transport.Run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").status());
  WL_TRY(transport.Run("START TRANSACTION WITH CONSISTENT SNAPSHOT").status());
  absl::StatusOr<Rows> rows = transport.Query(fmt::format(kOpenTransactionsSql, SteadyTime()));
  if (const absl::Status ended = transport.Run("ROLLBACK").status(); !ended.ok()) {
    transport.Close();
    return ended;
  }
  return rows;
}

std::string MayMissRows(std::string_view cause, std::string_view remedy) {
  return fmt::format(
      "{}, so rows that commit late may be missed; {}, or set `lag` above the longest transaction "
      "and say `hold_back = false`",
      cause, remedy);
}

// 'user'@'host', as GRANT takes it.
std::string AccountOf(const std::string& current_user) {
  const size_t at = current_user.rfind('@');
  return fmt::format("{}@{}", sql::QuoteWith('\'', current_user.substr(0, at)),
                     sql::QuoteWith('\'', current_user.substr(at + 1)));
}

}  // namespace

absl::StatusOr<OpenTransactions> FindOpenTransactions(Transport& transport) {
  const std::string& name = transport.settings().name;
  WL_ASSIGN(const Rows own, transport.Query("SELECT @@read_only, current_user()"));
  OpenTransactions open;
  if (const std::string flag = FormatScalar(own.values.at(0).at(0)); flag != "0" && flag != "OFF") {
    open.warnings.push_back(MayMissRows(
        fmt::format("`{}` is read-only, and a replica cannot see the primary's open transactions",
                    name),
        "read from the primary"));
    return open;
  }
  constexpr int kTries = 10;
  for (int tried = 0; tried < kTries; ++tried) {
    // The pauses differ, so that two hosts do not keep each other's list old.
    if (tried > 0)
      absl::SleepFor(absl::Milliseconds(110 + SteadyTime() % (std::int64_t{40} * tried)));
    const absl::StatusOr<Rows> rows = ListTransactions(transport);
    if (NumberOf(rows.status()) == 1227) {
      open.warnings.push_back(
          MayMissRows(fmt::format("on `{}`, windlass cannot see open transactions", name),
                      fmt::format("run `GRANT PROCESS ON *.* TO {}`",
                                  Redact(AccountOf(FormatScalar(own.values[0][1]))))));
      return open;
    }
    WL_TRY(rows.status());
    if (rows->values.empty() || FormatScalar(rows->values[0][0]) != "0") continue;
    if (rows->values.size() == 1) return open;
    const std::vector<Scalar>& row = rows->values[1];
    open.oldest_start = ParseInteger(FormatScalar(row[1])).value_or(0) * kSecond;
    open.oldest = FormatScalar(row[2]) == "0"
                      ? "a prepared transaction, which `XA RECOVER` lists,"
                      : Redact(fmt::format("connection {}, user {}, from {}", FormatScalar(row[2]),
                                           FormatScalar(row[3]), FormatScalar(row[4])));
    return open;
  }
  open.warnings.push_back(MayMissRows(
      fmt::format("on `{}`, the list of open transactions is read so often that it stays old",
                  name),
      "have other clients read `information_schema.innodb_trx` less often"));
  return open;
}

}  // namespace windlass::database::mysql
