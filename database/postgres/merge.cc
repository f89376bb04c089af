#include "database/postgres/merge.h"

#include <algorithm>

#include "database/postgres/citus.h"
#include "database/postgres/script.h"
#include "database/value_text.h"
#include "sql/names.h"

namespace windlass::database::postgres {
namespace {

// The places of the columns that an UPDATE does not set.
std::vector<size_t> FixedPlaces(std::span<const Column> columns, std::span<const size_t> key) {
  std::vector<size_t> places(key.begin(), key.end());
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].identity) places.push_back(i);
  }
  return places;
}

}  // namespace

Merge::Merge(Client& client, const Tables& tables, const Table& table,
             std::span<const Column> columns, std::span<const size_t> key,
             std::optional<size_t> newest)
    : client_(client),
      table_(table.sql),
      lists_(tables, columns, key),
      updated_(tables, columns, FixedPlaces(columns, key)),
      way_(key.empty()                           ? Way::kAppend
           : table.has_rules                     ? Way::kStepByStep
           : table.UpsertsByInsert(columns, key) ? Way::kOnConflict
           : newest                              ? Way::kStepByStep
                                                 : Way::kOneQuery),
      has_rules_(table.has_rules),
      insert_(
          fmt::format("INSERT INTO {0} AS windlass_held ({1}) OVERRIDING SYSTEM VALUE SELECT {1}",
                      table_, lists_.All())),
      version_(newest ? tables.Quote(columns[*newest].name) : "") {
  for (const size_t place : key) {
    const Column& column = columns[place];
    const std::string& collation =
        way_ == Way::kOnConflict ? column.key_collation : column.collation;
    collated_key_ +=
        fmt::format("{}{}{}{}", collated_key_.empty() ? "" : ", ", tables.Quote(column.name),
                    collation.empty() ? "" : " COLLATE ", collation);
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].identity && std::ranges::count(key, i) == 0) {
      identities_.push_back(tables.Quote(columns[i].name));
    }
  }
}

absl::StatusOr<std::int64_t> Merge::From(std::string_view rows, std::int64_t count,
                                         std::int64_t& refused) {
  std::string script = fmt::format("{} FROM {} ORDER BY windlass_row", insert_, rows);
  if (way_ != Way::kAppend) {
    const std::string last =
        fmt::format("SELECT DISTINCT ON ({0}) * FROM {1} ORDER BY {0}, {2}windlass_row DESC",
                    collated_key_, rows, version_.empty() ? "" : version_ + " DESC NULLS LAST, ");
    WL_TRY(CheckIdentities(last, refused));
    if (way_ == Way::kOnConflict) return OnConflict(last);
    WL_ASSIGN(script, WithoutIndex(rows, last));
  }
  WL_ASSIGN(const std::vector<Result> results, RunScript(client_, script));
  if (way_ == Way::kOneQuery) {
    inserted_ = ParseInteger(PQcmdTuples(results[results.size() - 2].get()));
  }
  for (auto result = results.rbegin(); result != results.rend(); ++result) {
    if (PQntuples(result->get()) > 0) {
      return ParseInteger(PQgetvalue(result->get(), 0, 0)).value_or(0);
    }
  }
  // The server does not count rows that a rule has sent elsewhere.
  return has_rules_ ? count : ParseInteger(PQcmdTuples(results.back().get())).value_or(0);
}

absl::StatusOr<std::int64_t> Merge::OnConflict(const std::string& last) {
  // The transaction's own counters tell inserts from updates, and need no privilege.
  WL_ASSIGN(const std::string name, Literal(client_, table_));
  const std::string script = fmt::format(
      "{0}; {1} FROM ({2}) AS s ON CONFLICT ({3}) DO {4}{5}; {0}",
      fmt::format("SELECT pg_stat_get_xact_tuples_inserted({0}::regclass), "
                  "pg_stat_get_xact_tuples_updated({0}::regclass)",
                  name),
      insert_, last, lists_.Key(),
      updated_.only_key() ? "NOTHING" : "UPDATE SET " + updated_.Rest("{0} = excluded.{0}"),
      version_.empty() || updated_.only_key()
          ? ""
          : " WHERE " + IsNoOlder("excluded." + version_, "windlass_held." + version_));
  WL_ASSIGN(const std::vector<Result> results, RunScript(client_, script));
  const auto growth = [&results](int column) {
    return ParseInteger(PQgetvalue(results[2].get(), 0, column)).value_or(0) -
           ParseInteger(PQgetvalue(results[0].get(), 0, column)).value_or(0);
  };
  const std::int64_t rows = ParseInteger(PQcmdTuples(results[1].get())).value_or(0);
  // They miss the rows of partitions and shards, and count a trigger's own.
  if (growth(0) + growth(1) == rows) inserted_ = growth(0);
  return rows;
}

// No UPDATE may set such a column, so a row that exists must have its value already.
absl::Status Merge::CheckIdentities(const std::string& last, std::int64_t& refused) const {
  for (const std::string& name : identities_) {
    WL_ASSIGN(const Result other,
              client_.Run(RawRequest(fmt::format(
                  "SELECT s.windlass_row, t.{0}, s.{0} FROM {1} AS t JOIN ({2}) AS s ON {3} "
                  "WHERE t.{0} IS DISTINCT FROM s.{0} LIMIT 1",
                  name, table_, last, lists_.Key("t.{0} = s.{0}", " AND ")))));
    if (PQntuples(other.get()) == 0) continue;
    refused = ParseInteger(PQgetvalue(other.get(), 0, 0)).value_or(0);
    WL_ASSIGN(const std::string distributed, DistributionColumn(client_, table_));
    if (name == sql::QuoteWith('"', distributed)) {
      return With(
          Failed(fmt::format("the distribution column {} is {} in the row with this key, "
                             "and cannot become `{}`",
                             name, PQgetvalue(other.get(), 0, 1), PQgetvalue(other.get(), 0, 2))),
          Detail::kNext, "delete the old row, or distribute the table by a column of `key`");
    }
    return With(
        Failed(fmt::format("the identity column {} is {} in the row with this key, and cannot "
                           "become `{}`",
                           name, PQgetvalue(other.get(), 0, 1), PQgetvalue(other.get(), 0, 2))),
        Detail::kNext,
        fmt::format(
            "run `ALTER TABLE {} ALTER {} SET GENERATED BY DEFAULT;`, or leave the column out",
            table_, name));
  }
  return absl::OkStatus();
}

// The script's last query counts the rows.
absl::StatusOr<std::string> Merge::WithoutIndex(std::string_view rows,
                                                const std::string& last) const {
  // No index keeps two steps from inserting one key, so they take turns.
  WL_ASSIGN(const std::string name, Literal(client_, "windlass upsert " + table_));
  std::string script = fmt::format("{}SELECT pg_advisory_xact_lock(hashtextextended({}, 0)); ",
                                   rows == kStage ? fmt::format("ANALYZE {}; ", rows) : "", name);
  const std::string match = lists_.Key("t.{0} = windlass_last.{0}", " AND ");
  const std::string update =
      fmt::format("UPDATE {} AS t SET {} FROM", table_, updated_.Rest("{0} = windlass_last.{0}"));
  if (way_ == Way::kStepByStep) {
    script += fmt::format(
        "DELETE FROM {0} AS t WHERE NOT EXISTS (SELECT FROM ({1}) AS s "
        "WHERE s.windlass_row = t.windlass_row); SELECT count(*) FROM {0}; ",
        rows, last);
    if (!updated_.only_key()) {
      script += fmt::format(
          "{} {} AS windlass_last WHERE {}{}; ", update, rows, match,
          version_.empty() ? ""
                           : " AND " + IsNoOlder("windlass_last." + version_, "t." + version_));
    }
    return script + fmt::format(
                        "DELETE FROM {0} AS windlass_last USING {1} AS t WHERE {2}; "
                        "{3} FROM {0} ORDER BY windlass_row",
                        rows, table_, match, insert_);
  }
  // What exists is learnt from the UPDATE, since Citus cannot look into shards for each row of a
  // local table.
  const std::string found = updated_.only_key()
                                ? fmt::format("SELECT {} FROM {} AS t, windlass_last WHERE {}",
                                              lists_.Key("t.{0}"), table_, match)
                                : fmt::format("{} windlass_last WHERE {} RETURNING {}", update,
                                              match, lists_.Key("t.{0}"));
  return script +
         fmt::format(
             "WITH windlass_last AS MATERIALIZED ({}), windlass_found AS MATERIALIZED ({}) "
             "{} FROM windlass_last WHERE NOT EXISTS (SELECT FROM windlass_found AS t "
             "WHERE {}) ORDER BY windlass_row; "
             "SELECT count(*) FROM (SELECT DISTINCT {} FROM {}) AS k",
             last, found, insert_, match, collated_key_, rows);
}

}  // namespace windlass::database::postgres
