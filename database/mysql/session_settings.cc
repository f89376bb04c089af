#include "database/mysql/session_settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include <algorithm>
#include <set>

#include "database/value_text.h"
#include "sql/dialects/dialects.h"
#include "sql/names.h"
#include "sql/scanner.h"

namespace windlass::database::mysql {
namespace {

// The server's own modes stay, since users' SQL is written for them, unless they change values.
std::string SqlMode(const std::string& own) {
  std::set<std::string> modes = absl::StrSplit(own, ',', absl::SkipEmpty());
  modes.erase("EMPTY_STRING_IS_NULL");
  modes.erase("PAD_CHAR_TO_FULL_LENGTH");
  // Strictness makes an error of a value that would be cut.
  modes.insert({"STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "NO_ENGINE_SUBSTITUTION"});
  return absl::StrJoin(modes, ",");
}

// The moments, in the years that a TIMESTAMP holds, just before and at each change of offset.
std::vector<absl::Time> AroundChanges(const absl::TimeZone& zone) {
  std::vector<absl::Time> moments;
  absl::TimeZone::CivilTransition change;
  for (absl::Time at = absl::FromUnixSeconds(1);
       zone.NextTransition(at, &change) && change.to.year() < 2038;) {
    at = zone.At(change.to).trans;
    moments.insert(moments.end(), {at - absl::Seconds(1), at});
  }
  return moments;
}

absl::StatusOr<bool> SystemZoneAgrees(Transport& transport, const absl::TimeZone& zone,
                                      const std::vector<absl::Time>& moments) {
  std::string sql = "SELECT 1";
  for (const absl::Time moment : moments) {
    sql += fmt::format(" AND from_unixtime({}) = '{}'", absl::ToUnixSeconds(moment),
                       absl::FormatTime("%Y-%m-%d %H:%M:%S", moment, zone));
  }
  WL_TRY(transport.Run("SET SESSION time_zone = 'SYSTEM'").status());
  WL_ASSIGN(const Rows agrees, transport.Query(sql));
  return FormatScalar(agrees.values.at(0).at(0)) == "1";
}

// A function in `sql` that goes between local times and seconds since 1970; else empty.
std::string_view ZonedCallIn(std::string_view sql) {
  sql::Scanner scanner(sql::MySql(), sql);
  for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (token.IsAny({"from_unixtime", "unix_timestamp"}) && scanner.Next().Is("(") &&
        !scanner.Next().Is(")")) {
      return token.text;
    }
  }
  return "";
}

// A schema is a database here. A command that changes nothing goes on without a missing one.
absl::Status UseSchema(Transport& transport) {
  constexpr int kUnknownDatabase = 1049;
  const Settings& settings = transport.settings();
  const std::string name = sql::QuoteWith('`', settings.schema);
  absl::Status used = transport.Run("USE " + name).status();
  if (NumberOf(used) != kUnknownDatabase) return used;
  if (settings.role != Role::kWarehouse) return absl::OkStatus();
  WL_TRY(transport.Run("CREATE DATABASE IF NOT EXISTS " + name).status());
  return transport.Run("USE " + name).status();
}

}  // namespace

absl::StatusOr<Server> SurveyServer(Transport& transport) {
  const std::string& schema = transport.settings().schema;
  if (!schema.empty()) WL_TRY(UseSchema(transport));
  // With a LIMIT of its own, a query is not cut by `sql_select_limit`.
  WL_ASSIGN(const Rows found,
            transport.Query("SELECT version(), connection_id(), database(), @@max_allowed_packet, "
                            "(SELECT host FROM information_schema.processlist "
                            "WHERE id = connection_id()) LIMIT 1"));
  const std::vector<Scalar>& facts = found.values.at(0);
  Server server{.mariadb = absl::StrContains(FormatScalar(facts[0]), "MariaDB"),
                .database = schema.empty() ? FormatScalar(facts[2]) : schema,
                .id = FormatScalar(facts[1]),
                .host = FormatScalar(facts[4]),
                .packet = ParseInteger(FormatScalar(facts[3])).value_or(0)};
  if (server.database.empty() && transport.settings().role != Role::kSource) {
    return BadInput(
        "the warehouse's `url` must name a database: /<name> after the host, or DATABASE=<name>");
  }
  return server;
}

absl::Status SetSession(Transport& transport) {
  const Settings& settings = transport.settings();
  WL_ASSIGN(const Rows own, transport.Query("SELECT @@sql_mode, @@max_error_count LIMIT 1"));
  // A connection idles while another works, and a reader waits while its rows are written.
  constexpr Duration kPatience = 8 * kHour;
  std::string sql = fmt::format(
      "SET SESSION character_set_client = utf8mb4, character_set_connection = utf8mb4, "
      "character_set_results = utf8mb4, sql_mode = '{0}', autocommit = 1, sql_select_limit = {1}, "
      "sql_auto_is_null = 0, sql_safe_updates = 0, unique_checks = 1, completion_type = 0, "
      "group_concat_max_len = 1073741824, innodb_lock_wait_timeout = {2}, lock_wait_timeout = {2}, "
      "wait_timeout = CAST(greatest(@@wait_timeout, {3}) AS UNSIGNED), net_write_timeout = {3}",
      SqlMode(FormatScalar(own.values.at(0).at(0))), kNoSelectLimit,
      std::max<Duration>(settings.lock_timeout / kSecond, 1), kPatience / kSecond);
  const bool mariadb = transport.server().mariadb;
  const bool source = settings.role == Role::kSource;
  if (mariadb) {
    // At its limit, MariaDB ends a recursive query with only a warning. MySQL fails it.
    sql +=
        ", idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, "
        "idle_write_transaction_timeout = 0, max_recursive_iterations = 4294967295";
  }
  // Only a warning tells of a write that cannot be rolled back. MySQL asks a privilege for this.
  if (!source && FormatScalar(own.values[0][1]) == "0") sql += ", max_error_count = 64";
  WL_TRY(transport.Run(sql).status());
  if (!mariadb && !source) {
    // Without the privilege, only a step that needs a temporary table fails, and says why.
    const absl::Status set = transport.Run("SET SESSION xa_detach_on_prepare = OFF").status();
    if (NumberOf(set) != 1227 && NumberOf(set) != 1193) WL_TRY(set);
  }
  // Only under REPEATABLE READ is a source's transaction one snapshot. READ COMMITTED keeps
  // INSERT … SELECT from locking what it reads, and shows a step the tables made beside it.
  return transport
      .Run(fmt::format("SET SESSION TRANSACTION ISOLATION LEVEL {}",
                       source ? "REPEATABLE READ, READ ONLY" : "READ COMMITTED"))
      .status();
}

absl::Status SetTimeZone(Transport& transport, Server& server) {
  const std::string& name = transport.settings().timezone;
  const auto set = [&transport](const std::string& zone) {
    return transport.Run(fmt::format("SET SESSION time_zone = {}", sql::QuoteWith('\'', zone)))
        .status();
  };
  absl::Status named = set(name == "UTC" ? "+00:00" : name);
  if (NumberOf(named) != 1298) return named;

  absl::TimeZone zone;
  WL_CHECK(absl::LoadTimeZone(name, &zone));
  const std::vector<absl::Time> changes = AroundChanges(zone);
  if (!changes.empty()) {
    WL_ASSIGN(const bool agrees, SystemZoneAgrees(transport, zone, changes));
    if (agrees) return absl::OkStatus();
  }
  WL_TRY(set(absl::FormatTime("%Ez", absl::FromUnixMicros(WallTime()), zone)));
  if (changes.empty()) return absl::OkStatus();
  server.knows_zone = false;
  WL_ASSIGN(const Rows columns,
            transport.Query("SELECT table_name, column_name FROM information_schema.columns "
                            "WHERE table_schema = ? AND data_type = 'timestamp'",
                            {server.database}));
  for (const std::vector<Scalar>& row : columns.values) {
    server.zoned_columns.emplace(absl::AsciiStrToLower(FormatScalar(row[0])),
                                 absl::AsciiStrToLower(FormatScalar(row[1])));
  }
  return absl::OkStatus();
}

absl::Status RefuseZonedColumns(const Transport& transport, std::string_view sql,
                                std::span<const Column> columns) {
  const Server& server = transport.server();
  if (server.knows_zone) return absl::OkStatus();
  std::string found;
  for (const Column& column : columns) {
    if (column.type.starts_with("timestamp")) found = column.name;
  }
  const std::vector<std::string> words = sql::WordsOf(sql::MySql(), sql);
  for (const auto& [table, column] : server.zoned_columns) {
    if (std::ranges::count(words, table) > 0 && std::ranges::count(words, column) > 0) {
      found = column;
    }
  }
  if (!found.empty()) {
    found = fmt::format("the TIMESTAMP column `{}`", found);
  } else if (const std::string_view call = ZonedCallIn(sql); !call.empty()) {
    found = fmt::format("`{}`", call);
  } else {
    return absl::OkStatus();
  }
  const Settings& settings = transport.settings();
  return With(
      Failed(fmt::format("`{}` does not know the zone {}, so it would shift the values of {}",
                         settings.name, settings.timezone, found)),
      Detail::kNext,
      fmt::format("on the server, run `{} /usr/share/zoneinfo | {} -u root mysql`",
                  server.mariadb ? "mariadb-tzinfo-to-sql" : "mysql_tzinfo_to_sql",
                  server.mariadb ? "mariadb" : "mysql"));
}

}  // namespace windlass::database::mysql
