#include "database/postgres/activity.h"

#include "base/secrets.h"

namespace windlass::database::postgres {

absl::StatusOr<OpenTransactions> FindOpenTransactions(Session& session) {
  // Of the server's own processes, only those that have written count: pg_cron's may, autovacuum's
  // write no rows. Of a prepared transaction, only the time of its PREPARE is known.
  const Request request = RawRequest(R"(
    SELECT (extract(epoch FROM began) * 1000000)::bigint, who, pg_is_in_recovery(),
           pg_has_role('pg_read_all_stats', 'USAGE'), quote_ident(current_user)
    FROM (SELECT) AS always LEFT JOIN (
      SELECT xact_start AS began,
             concat_ws(', ', 'process ' || pid, 'role ' || usename,
                       'application ' || nullif(application_name, '')) AS who
      FROM pg_catalog.pg_stat_activity
      WHERE datname = current_database() AND pid <> pg_backend_pid() AND xact_start IS NOT NULL
        AND (backend_type = 'client backend'
             OR backend_xid IS NOT NULL AND backend_type <> 'autovacuum worker')
      UNION ALL
      SELECT prepared, format('prepared transaction %L, role %s', gid, owner)
      FROM pg_catalog.pg_prepared_xacts WHERE database = current_database()
      ORDER BY 1 LIMIT 1) AS oldest ON true)");
  WL_ASSIGN(const Result found, session.Run(request));
  const auto value = [&found](int column) { return ValueAt(found.get(), 0, column); };
  OpenTransactions open;
  if (const Scalar began = value(0); std::holds_alternative<std::int64_t>(began)) {
    open.oldest_start = std::get<std::int64_t>(began);
    open.oldest = Redact(FormatScalar(value(1)));
  }
  const std::string& name = session.settings().name;
  if (std::get<bool>(value(2))) {
    open.oldest_start.reset();  // a standby's own clients only read
    open.oldest.clear();
    open.warnings.push_back(fmt::format(
        "`{}` is a standby, which cannot see the primary's open transactions, so rows that commit "
        "late may be missed; read from the primary, or set `lag` above the longest transaction "
        "plus "
        "the replication delay and say `hold_back = false`",
        name));
  } else if (!std::get<bool>(value(3))) {
    open.warnings.push_back(fmt::format(
        "on `{}`, windlass cannot see other roles' open transactions, so rows that commit late may "
        "be missed; run `GRANT pg_read_all_stats TO {}`, or set `lag` above the longest "
        "transaction "
        "and say `hold_back = false`",
        name, Redact(FormatScalar(value(4)))));
  }
  return open;
}

}  // namespace windlass::database::postgres
