#include "cubes/source.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/sha256.h"
#include "database/witness.h"
#include "sql/effects/finder.h"
#include "sql/effects/mentions.h"
#include "sql/effects/tokens.h"

namespace windlass::cubes {
namespace {

using sql::Token;

// Adds the tables that `sql` reads to `names`, and sets Source::unsteady.
void ScanQuery(const sql::Dialect& dialect, std::string_view sql,
               std::vector<database::Table>& names, Source& source) {
  sql::Scanner scanner(dialect, sql);
  Token before;
  for (Token token = scanner.Next(); !token.end(); before = std::exchange(token, scanner.Next())) {
    if (token.Is("select") && before.Is("(")) source.unsteady = "a subquery";
    if (token.Is("join") && before.IsAny({"left", "right", "full", "outer"})) {
      source.unsteady = "an outer join";
    }
    if (token.IsAny({"group", "over", "except", "limit", "fetch"}) ||
        (token.Is("on") && before.Is("distinct"))) {
      source.unsteady = fmt::format("`{}`", token.Is("on") ? "DISTINCT ON" : token.text);
    }
  }
  for (const sql::Mention& read : sql::FindMentions(dialect, sql, sql::Text::kStatement, {}).list) {
    if (read.uses != use::kRead) continue;
    const sql::TableName& name = read.name;
    database::Table found{.schema = name.schema_quoted ? name.schema : Lower(name.schema),
                          .name = name.name_quoted ? name.name : Lower(name.name)};
    const auto same = [&found](const database::Table& known) {
      return known.name == found.name && (found.schema.empty() || known.schema == found.schema);
    };
    if (std::ranges::none_of(names, same)) names.push_back(std::move(found));
  }
}

bool ReadsClock(const Warehouse& warehouse, const database::Table& facts, std::string_view text) {
  const sql::Tokens tokens(warehouse.dialect(), text, warehouse.plan().vars);
  for (size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (token.IsAny(
            {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}) ||
        Contains({"'now'", "'today'", "'yesterday'", "'tomorrow'"}, Lower(token.text))) {
      return true;
    }
    const bool is_call = tokens[at + 1].Is("(");
    // Only MySQL reserves these words.
    if (token.IsAny({"utc_date", "utc_time", "utc_timestamp"}) &&
        (is_call || facts.Find(token.text) == nullptr)) {
      return true;
    }
    if (!is_call) continue;
    if (token.IsAny({"now", "today", "curdate", "curtime", "sysdate", "clock_timestamp",
                     "statement_timestamp", "transaction_timestamp", "get_current_timestamp"})) {
      return true;
    }
    // These take the present in place of a time that is left out.
    const size_t end = tokens.AfterGroup(at + 1) - 1;
    if (token.IsAny({"date", "time", "datetime", "julianday", "unixepoch", "unix_timestamp"}) &&
        end == at + 2) {
      return true;
    }
    if (token.IsAny({"age", "strftime"})) {
      size_t next = at + 2;
      while (next < end && !tokens[next].Is(",")) {
        next = tokens[next].Is("(") ? tokens.AfterGroup(next) : next + 1;
      }
      if (next >= end) return true;
    }
  }
  return false;
}

// The functions in `queries` that may be the user's own.
absl::StatusOr<Strings> OwnFunctionsIn(Warehouse& warehouse, const Strings& queries) {
  Strings own;
  const sql::Fragment& may_exist = warehouse.fragments().catalog.may_have_function;
  if (may_exist.empty()) return own;
  std::set<std::string> called;
  for (const std::string& query : queries) {
    for (const sql::Mention& mention :
         sql::FindMentions(warehouse.dialect(), query, sql::Text::kStatement, {}).list) {
      if (mention.kind == sql::Mention::Kind::kFunction) called.insert(mention.name.name);
    }
  }
  for (const std::string& name : called) {
    WL_ASSIGN(const std::string found, warehouse.Value(may_exist(), {{"name", name}}));
    if (!found.empty()) own.push_back(name);
  }
  return own;
}

// Notes the user's functions that `queries` call, and the tables that these read. It adds their
// bodies to `queries`.
absl::Status ScanCalls(Warehouse& warehouse, Strings& queries, Source& source) {
  WL_ASSIGN(const Strings called, OwnFunctionsIn(warehouse, queries));
  database::Witness* witness = warehouse.connection().witness();
  if (called.empty() || witness == nullptr) return absl::OkStatus();
  WL_ASSIGN(const auto catalog, witness->ReadCatalog({}));
  const Bindings no_vars;
  sql::EffectsFinder finder(*catalog, no_vars);
  for (const std::string& name : called) {
    for (const sql::Code& routine : catalog->Routines(name)) {
      if (routine.hidden) continue;  // such as an extension's
      source.structure += routine.text;
      queries.push_back(routine.text);
      finder.AddScript(fmt::format("SELECT {}()", sql::QuoteName(warehouse.dialect(), name)));
    }
  }
  const Effects effects = std::move(finder).Finish().effects;
  if (effects.tables.empty() && !effects.reads_unknown) return absl::OkStatus();
  source.plain = false;
  source.unsteady = "a function that reads tables";
  for (const auto& [table, uses] : effects.tables) source.reads.push_back(sql::BareName(table));
  return absl::OkStatus();
}

absl::StatusOr<bool> IsDistributed(Warehouse& warehouse, const database::Table& table) {
  const sql::CubeSql::Catalog& catalog = warehouse.fragments().catalog;
  if (catalog.is_distributed.empty()) return false;
  WL_ASSIGN(const bool possible, warehouse.Exists(catalog.distribution_catalog()));
  if (!possible) return false;
  WL_ASSIGN(const std::string found,
            warehouse.Value(catalog.is_distributed(), Warehouse::About(table)));
  return !found.empty();
}

}  // namespace

absl::StatusOr<std::optional<Source>> InspectSource(Warehouse& warehouse,
                                                    const std::string& written,
                                                    const Strings& expressions) {
  WL_ASSIGN(std::optional<database::Table> table, warehouse.Describe(written));
  if (!table) return std::optional<Source>();
  Source source{.table = *std::move(table)};
  std::vector<database::Table> names = {source.table};
  Strings queries;
  for (const std::string& expression : expressions) {
    queries.push_back("SELECT " + expression);
    if (!Contains(sql::WordsOf(warehouse.dialect(), expression), "select")) continue;
    ScanQuery(warehouse.dialect(), "SELECT " + expression, names, source);
    source.plain = false;
  }
  for (size_t i = 0; i < names.size(); ++i) {
    WL_ASSIGN(
        const std::vector<Strings> relations,
        warehouse.Select(warehouse.fragments().catalog.relations(), Warehouse::About(names[i])));
    if (i == 0 && relations.empty()) source.plain = false;
    if (i == 0 && !relations.empty()) source.structure += relations[0][3];
    for (const Strings& relation : relations) {
      source.reads.push_back(Lower(relation[0]));
      if (relation[1] != "r" && relation[1] != "p") source.plain = false;
      if (relation[1] == "m") source.unsteady = "a materialized view";
      if (relation[1] == "v" && relation[2].empty())
        source.unsteady = "a view that windlass may not read";
      source.structure += relation[2];
      source.identity += relation[3] + " ";
      ScanQuery(warehouse.dialect(), relation[2], names, source);
      queries.push_back(relation[2]);
    }
  }
  WL_TRY(ScanCalls(warehouse, queries, source));
  for (const std::string& query : queries) {
    if (ReadsClock(warehouse, source.table, query)) source.unsteady = "SQL that reads the clock";
  }
  source.reads.push_back(Lower(source.table.name));
  std::ranges::sort(source.reads);
  source.reads.erase(std::unique(source.reads.begin(), source.reads.end()), source.reads.end());
  source.identity = HexSha256(source.identity);
  WL_ASSIGN(const bool distributed, IsDistributed(warehouse, source.table));
  if (distributed) source.plain = false;
  return std::optional(std::move(source));
}

}  // namespace windlass::cubes
