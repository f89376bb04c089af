#include "database/odbc/effects.h"

#include "sql/dialects/dialects.h"
#include "sql/scanner.h"

namespace windlass::database::odbc {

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
