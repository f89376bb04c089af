#include "database/postgres/citus.h"

#include "database/receipt_row.h"

namespace windlass::database::postgres {

namespace {

absl::StatusOr<bool> ReturnsRows(Client& client, const Request& request) {
  WL_ASSIGN(const Result found, client.Run(request));
  return PQntuples(found.get()) > 0;
}

absl::StatusOr<bool> HasCitus(Client& client) {
  return ReturnsRows(client,
                     RawRequest("SELECT FROM pg_catalog.pg_extension WHERE extname = 'citus'"));
}

}  // namespace

Request TwoPhaseRequest(const std::string& table) {
  return RawRequest(fmt::format("INSERT INTO {} SELECT * FROM generate_series(1, 0)", table));
}

absl::StatusOr<bool> MakeTwoPhaseTable(Client& client, const std::string& table) {
  WL_ASSIGN(const bool installed, HasCitus(client));
  if (!installed) return false;
  WL_ASSIGN(
      const Result found,
      client.Run(RawRequest("SELECT bool_or(logicalrelid = to_regclass($1)) IS TRUE "
                            "FROM pg_catalog.pg_dist_partition "
                            "WHERE partmethod <> 'n' OR colocationid <> 0 HAVING count(*) > 0",
                            {table})));
  if (PQntuples(found.get()) == 0) return false;
  if (std::get<bool>(ValueAt(found.get(), 0, 0))) return true;
  const std::vector<Order> orders{
      {RawRequest("BEGIN ISOLATION LEVEL READ COMMITTED")},
      {RawRequest("SET LOCAL synchronous_commit = on")},
      {RawRequest("SELECT pg_advisory_xact_lock($1::bigint)", {LockKey("", "")})},
      {RawRequest(fmt::format("CREATE TABLE IF NOT EXISTS {} (one integer)", table))},
      {RawRequest("SELECT create_distributed_table($1::text::regclass, 'one', shard_count => 1) "
                  "WHERE NOT EXISTS (SELECT FROM pg_catalog.pg_dist_partition "
                  "WHERE logicalrelid = to_regclass($1::text))",
                  {table})},
      {RawRequest("COMMIT")}};
  WL_TRY(client.RunAll(orders));
  return true;
}

absl::StatusOr<std::string> DistributionColumn(Client& client, const std::string& table) {
  WL_ASSIGN(const bool installed, HasCitus(client));
  if (!installed) return "";
  WL_ASSIGN(const Result found,
            client.Run(RawRequest("SELECT pg_catalog.column_to_column_name(logicalrelid, partkey) "
                                  "FROM pg_catalog.pg_dist_partition "
                                  "WHERE logicalrelid = to_regclass($1) AND partkey IS NOT NULL",
                                  {table})));
  return PQntuples(found.get()) == 0 ? "" : PQgetvalue(found.get(), 0, 0);
}

absl::Status RecoverShards(Client& client) {
  WL_ASSIGN(const bool installed, HasCitus(client));
  if (!installed) return absl::OkStatus();
  const int warnings = client.warnings();
  absl::Status status =
      client
          .Run(RawRequest("SELECT recover_prepared_transactions() "
                          "FROM set_config('client_min_messages', 'warning', true)"))
          .status();
  if (DetailOf(status, Detail::kCode) == "42501") {
    return With(
        status, Detail::kNext,
        "as a superuser, run `GRANT EXECUTE ON FUNCTION recover_prepared_transactions() TO` "
        "windlass's role");
  }
  // Of a worker that it cannot reach, Citus only warns.
  if (!status.ok() || client.warnings() == warnings) return status;
  client.Close();
  return With(absl::UnavailableError("a Citus worker is not answering, and may hold rows of a "
                                     "committed step that nobody can read yet"),
              Detail::kCode, "08006");
}

}  // namespace windlass::database::postgres
