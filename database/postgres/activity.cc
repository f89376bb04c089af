#include "database/postgres/activity.h"

#include "base/secrets.h"
#include "database/postgres/script.h"

namespace windlass::database::postgres {
namespace {

// A login may have the right to see more than the role that it takes. Of the server's own
// processes, only those that have written count: pg_cron's may, autovacuum's write no rows. Of a
// prepared transaction, only the time of its PREPARE is known.
constexpr const char* kFindOldest = R"(
    SELECT set_config('role', 'none', true)
    WHERE pg_has_role(session_user, 'pg_read_all_stats', 'USAGE');

    SELECT (extract(epoch FROM began) * 1000000)::bigint, who, pg_is_in_recovery(),
           pg_has_role('pg_read_all_stats', 'USAGE'), quote_ident(current_user),
           NOT current_setting('track_activities')::boolean OR EXISTS (
             SELECT FROM pg_catalog.pg_stat_activity
             WHERE datname = current_database() AND state = 'disabled'),
           (SELECT min(subname::text) FROM pg_catalog.pg_subscription
            JOIN pg_catalog.pg_database AS d ON d.oid = subdbid WHERE datname = current_database())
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
      ORDER BY 1 LIMIT 1) AS oldest ON true)";

}  // namespace

absl::StatusOr<OpenTransactions> FindOpenTransactions(Client& client) {
  WL_ASSIGN(const std::vector<Result> results, RunScript(client, kFindOldest));
  const auto value = [&results](int column) { return ValueAt(results.back().get(), 0, column); };
  OpenTransactions open;
  if (const Scalar began = value(0); std::holds_alternative<std::int64_t>(began)) {
    open.oldest_start = std::get<std::int64_t>(began);
    open.oldest = Redact(FormatScalar(value(1)));
  }
  const auto warn = [&open](const std::string& cause, const std::string& remedy, bool delayed) {
    open.warnings.push_back(Redact(fmt::format(
        "{}, so rows that commit late may be missed; {}, or set `lag` above the longest "
        "transaction{} and say `hold_back = false`",
        cause, remedy, delayed ? " plus the replication delay" : "")));
  };
  const std::string& name = client.settings().name;
  if (std::get<bool>(value(2))) {
    open = {};  // a standby's own clients only read
    warn(fmt::format("`{}` is a standby, which cannot see the primary's open transactions", name),
         "read from the primary", true);
    return open;
  }
  if (!std::get<bool>(value(3))) {
    warn(fmt::format("on `{}`, windlass cannot see other roles' open transactions", name),
         fmt::format("run `GRANT pg_read_all_stats TO {}`", FormatScalar(value(4))), false);
  }
  if (std::get<bool>(value(5))) {
    warn(fmt::format("on `{}`, `track_activities` is off for some clients, which hides their open "
                     "transactions",
                     name),
         "turn it on for them all", false);
  }
  if (const std::string subscription = FormatScalar(value(6)); !subscription.empty()) {
    warn(fmt::format("`{}` gets rows through the subscription `{}`, and cannot see the publisher's "
                     "open transactions",
                     name, subscription),
         "read from the publisher", true);
  }
  return open;
}

}  // namespace windlass::database::postgres
