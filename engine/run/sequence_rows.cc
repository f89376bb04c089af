#include "engine/run/sequence_rows.h"

#include "sql/scanner.h"

namespace windlass::engine {
namespace {

// The next of `words` outside parentheses, or the end.
sql::Token NextOuterWord(sql::Scanner& scanner, std::initializer_list<std::string_view> words) {
  int depth = 0;
  for (sql::Token token = scanner.Next();; token = scanner.Next()) {
    if (token.end() || (depth == 0 && token.IsAny(words))) return token;
    if (token.Is("(")) ++depth;
    if (token.Is(")")) --depth;
  }
}

// Whether an INSERT, whose verb has been read, may also update or replace rows.
bool MayUpsert(sql::Scanner& scanner) {
  if (scanner.Next().Is("or") && scanner.Next().Is("replace")) return true;
  return !NextOuterWord(scanner, {"update"}).end();
}

}  // namespace

void SetRowCounts(schemas::SequenceRanT& event, const loaders::SequenceReport& report,
                  const sql::Dialect& dialect) {
  event.rows = report.rows;
  event.rows_read = report.rows_read;
  event.inserted = report.inserted;
  event.updated = report.updated;
  event.deleted = report.deleted;
  if (report.inserted || report.updated || report.deleted) return;
  sql::Scanner scanner(dialect, report.sql);
  sql::Token verb = scanner.Next();
  if (verb.Is("with")) {
    verb = NextOuterWord(scanner, {"select", "insert", "update", "delete", "merge", "replace"});
  }
  if (verb.Is("insert")) {
    if (!MayUpsert(scanner)) event.inserted = report.rows;
  } else if (verb.Is("update")) {
    event.updated = report.rows;
  } else if (verb.Is("delete")) {
    event.deleted = report.rows;
  } else if (verb.IsAny({"select", "values", "pragma", "show", "explain"})) {
    // A query's `rows` are those that it returned, unless a loader read them and wrote them on.
    event.uncounted = report.rows_read == 0 || report.rows <= 0;
  } else {
    event.uncounted = report.rows <= 0 && !verb.IsAny({"merge", "replace"});
  }
}

}  // namespace windlass::engine
