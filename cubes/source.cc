#include "cubes/source.h"

#include <algorithm>

#include "base/sha256.h"
#include "sql/scanner.h"

namespace windlass::cubes {
namespace {

using sql::Token;

// Adds the names in the FROM clauses of `sql` to `names`, and notes what makes it unsteady.
void ScanQuery(const sql::Dialect& dialect, std::string_view sql, Strings& names, Source& source) {
  sql::Scanner scanner(dialect, sql);
  std::vector<bool> in_from = {false};  // for each open parenthesis
  bool table_may_follow = false;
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

    if (token.Is("(")) {
      in_from.push_back(table_may_follow);
    } else if (token.Is(")")) {
      if (in_from.size() > 1) in_from.pop_back();
      table_may_follow = false;
    } else if (token.IsAny({"from", "join"})) {
      table_may_follow = true;
      in_from.back() = true;
    } else if (token.IsAny({"select", "where", "group", "order"})) {
      table_may_follow = false;
      in_from.back() = false;
    } else if (token.Is(",")) {
      table_may_follow = in_from.back();
    } else if (token.IsAny({"on", "using"})) {
      table_may_follow = false;
    } else if (const std::string name = sql::NameIn(token); table_may_follow && !name.empty()) {
      const bool folds = token.kind == Token::Kind::kWord;
      if (std::string exact = folds ? Lower(name) : name; !Contains(names, exact)) {
        names.push_back(std::move(exact));
      }
    }
  }
}

// Rows of name, kind (as pg_class.relkind), definition and OID: the relation, then its inheritors.
absl::StatusOr<std::vector<Strings>> RelationsNamed(Session& session, const std::string& name,
                                                    bool is_sql) {
  if (!session.postgres()) {
    return session.Select(
        "SELECT name, CASE WHEN type = 'view' THEN 'v' WHEN rootpage = 0 THEN 'f' ELSE 'r' END, "
        "CASE WHEN type = 'view' THEN sql END, '' FROM sqlite_schema "
        "WHERE type IN ('table', 'view') AND name = :name COLLATE NOCASE",
        {{"name", name}});
  }
  return session.Select(
      fmt::format("WITH RECURSIVE tree(id, depth) AS (SELECT oid, 0 FROM pg_class WHERE {} UNION "
                  "SELECT inhrelid, 1 FROM pg_inherits JOIN tree ON inhparent = id) "
                  "SELECT relname::text, relkind::text, "
                  "CASE WHEN relkind = 'v' THEN pg_get_viewdef(id) END, id::text "
                  "FROM tree JOIN pg_class ON oid = id ORDER BY depth, id",
                  is_sql ? "oid = to_regclass(:name)" : "relname = :name"),
      {{"name", name}});
}

absl::StatusOr<bool> IsDistributed(Session& session, const database::Table& table) {
  if (!session.postgres()) return false;
  WL_ASSIGN(const bool citus, session.Exists("pg_catalog.pg_dist_partition"));
  if (!citus) return false;
  WL_ASSIGN(const std::string found,
            session.Value("SELECT 1 FROM pg_dist_partition WHERE logicalrelid = to_regclass(:name)",
                          {{"name", table.sql}}));
  return !found.empty();
}

}  // namespace

absl::StatusOr<std::optional<Source>> InspectSource(Session& session, const std::string& written,
                                                    const Strings& expressions) {
  WL_ASSIGN(std::optional<database::Table> table, session.Describe(written));
  if (!table) return std::optional<Source>();
  Source source{.table = *std::move(table)};
  Strings names = {source.table.name};
  for (const std::string& expression : expressions) {
    if (!Contains(sql::WordsOf(session.dialect(), expression), "select")) continue;
    ScanQuery(session.dialect(), expression, names, source);
    source.plain = false;
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const bool by_sql = i == 0 && session.postgres();
    WL_ASSIGN(const std::vector<Strings> relations,
              RelationsNamed(session, by_sql ? source.table.sql : names[i], by_sql));
    if (i == 0 && relations.empty()) source.plain = false;
    if (i == 0 && !relations.empty()) source.structure += relations[0][3];
    for (const Strings& relation : relations) {
      source.reads.push_back(Lower(relation[0]));
      if (relation[1] != "r" && relation[1] != "p") source.plain = false;
      if (relation[1] == "m") source.unsteady = "a materialized view";
      source.structure += relation[2];
      source.identity += relation[3] + " ";
      ScanQuery(session.dialect(), relation[2], names, source);
    }
  }
  source.reads.push_back(Lower(source.table.name));
  std::ranges::sort(source.reads);
  source.reads.erase(std::unique(source.reads.begin(), source.reads.end()), source.reads.end());
  source.identity = HexSha256(source.identity);
  WL_ASSIGN(const bool distributed, IsDistributed(session, source.table));
  if (distributed) source.plain = false;
  return std::optional(std::move(source));
}

bool Contains(const Strings& list, std::string_view item) {
  return std::ranges::find(list, item) != list.end();
}

}  // namespace windlass::cubes
