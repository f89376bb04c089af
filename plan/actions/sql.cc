#include "plan/actions/sql.h"

#include "plan/action_kind.h"

namespace windlass::plan {
namespace {

Action ReadSql(Section& section, Reading& reading) {
  Sql sql{InlineScripts(section.List("sql"), reading.plan)};
  for (const Value& path : section.List("file")) sql.scripts.push_back(FileScript(path, reading));
  for (const char* key : {"sql", "file"}) {
    if (section.Get(key) != nullptr && sql.scripts.empty()) {
      reading.mistakes.Add(section.Line(key), "`{}` is an empty list", key);
    }
  }
  section.Set("transaction", sql.transaction);
  return sql;
}

}  // namespace

ActionKind Sql::Kind() {
  // clang-format off
  std::vector<Key> keys = {
    {.name = "sql", .places = in::kActing, .type = Type::kTexts,
     .meaning = "Action: scripts that run in the warehouse, as one transaction.",
     .example = R"("DELETE FROM staging")"},
    {.name = "file", .places = in::kActing, .type = Type::kTexts,
     .meaning = "Action: as `sql`, from files.",
     .example = R"("daily.sql")"},
    {.name = "transaction", .places = in::kActing, .type = Type::kBool,
     .meaning = "`false` runs the SQL outside a transaction, as `VACUUM` needs.",
     .example = "false", .fallback = "true", .with = "sql file"},
    {.name = "idempotent", .places = in::kActing, .type = Type::kBool,
     .meaning = "Work outside a transaction that was cut short runs again without an operator.",
     .example = "true", .fallback = "false", .with = "transaction"},
  };
  // clang-format on
  return {.named_by = "sql file", .keys = std::move(keys), .read = ReadSql};
}

Traits Sql::traits() const {
  return {.atomic = transaction, .evidence = Evidence::kSql, .scripts = scripts};
}

void Sql::Describe(Description& text) const {
  if (!transaction) text.Line("transaction", "false");
  text.Scripts("sql", scripts);
}

}  // namespace windlass::plan
