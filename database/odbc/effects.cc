#include "database/odbc/effects.h"

#include "sql/dialects/dialects.h"
#include "sql/scanner.h"

namespace windlass::database::odbc {

Effect EffectOf(std::string_view sql) {
  sql::Scanner scanner(sql::MySql(), sql);
  const sql::Token first = scanner.Next();
  if (first.IsAny({"set", "use", "prepare"})) return Effect::kSession;
  if (!first.IsAny({"alter", "analyze", "cache", "check", "create", "drop", "flush", "grant",
                    "lock", "optimize", "rename", "repair", "reset", "revoke", "truncate"})) {
    return Effect::kPlain;
  }
  sql::Token object = scanner.Next();
  const bool replaces = object.Is("or") && scanner.Next().Is("replace");
  if (replaces) object = scanner.Next();
  if (object.Is("temporary")) return Effect::kTemporary;
  if (!first.Is("create")) return Effect::kCommits;
  if (object.Is("view")) return Effect::kMakesTable;
  if (replaces) return Effect::kCommits;
  if (object.IsAny({"index", "unique", "fulltext", "spatial"})) return Effect::kMakesIndex;
  if (!object.Is("table")) return Effect::kCommits;
  for (sql::Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
    if (token.Is("select")) return Effect::kCommits;
  }
  return Effect::kMakesTable;
}

std::string TableWrittenBy(std::string_view sql) {
  sql::Scanner scanner(sql::MySql(), sql);
  if (!scanner.Next().IsAny({"insert", "replace", "update", "delete"})) return "";
  sql::Token name = scanner.Next();
  while (
      name.IsAny({"delayed", "from", "high_priority", "ignore", "into", "low_priority", "quick"})) {
    name = scanner.Next();
  }
  if (name.kind != sql::Token::Kind::kWord && name.kind != sql::Token::Kind::kQuoted) return "";
  std::string table(name.text);
  if (scanner.Next().Is(".")) table.append(".").append(scanner.Next().text);
  return table;
}

}  // namespace windlass::database::odbc
