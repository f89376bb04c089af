#include "plan/actions/mirror.h"

#include <absl/strings/match.h>

#include "plan/action_kind.h"
#include "plan/steps.h"

namespace windlass::plan {
namespace {

Action ReadMirror(Section& section, Reading& reading) {
  Mirror mirror{.source = ReadSourceName(section, reading)};
  if (section.Text("source") == "warehouse") {
    reading.mistakes.Add(section.Line("source"), "a mirror's `source` is one of [sources.NAME]");
  }
  section.Set("tables", mirror.tables);
  section.Set("exclude", mirror.exclude);
  section.Set("exclude_columns", mirror.exclude_columns);
  section.Set("into", mirror.into);
  section.Set("changed_column", mirror.changed_column);
  section.Set("deleted_column", mirror.deleted_column);
  mirror.log = section.Text("method") == "log";
  if (section.Get("tables") != nullptr && mirror.tables.empty()) {
    reading.mistakes.Add(section.Line("tables"), "`tables` is an empty list");
  }
  if (!mirror.changed_column.empty() &&
      absl::EqualsIgnoreCase(mirror.changed_column, mirror.deleted_column)) {
    reading.mistakes.Add(section.Line("deleted_column"),
                         "`changed_column` and `deleted_column` need different names");
  }
  return mirror;
}

}  // namespace

ActionKind Mirror::Kind() {
  // clang-format off
  std::vector<Key> keys = {
    {.name = "source", .places = in::kMirror, .type = Type::kName,
     .meaning = "The source whose tables it keeps.",
     .example = R"("shop")", .required = true},
    {.name = "tables", .places = in::kMirror, .type = Type::kTexts,
     .meaning = "Names or patterns, with or without a schema. Default: every table.",
     .example = R"(["public.*"])"},
    {.name = "exclude", .places = in::kMirror, .type = Type::kTexts,
     .meaning = "Tables to leave out.",
     .example = R"(["public.sessions"])"},
    {.name = "exclude_columns", .places = in::kMirror, .type = Type::kTexts,
     .meaning = "Columns to leave out, as `table.column` or `schema.table.column`, or patterns.",
     .example = R"(["public.staff.password"])"},
    {.name = "into", .places = in::kMirror, .type = Type::kText,
     .meaning = "The schema of its tables, made if missing; on SQLite, their prefix. Default: the "
                "warehouse's own.",
     .example = R"("raw")"},
    {.name = "method", .places = in::kMirror, .type = Type::kChoice,
     .meaning = "`compare` only reads the source; `log` follows PostgreSQL's own log of changes.",
     .example = R"("log")", .fallback = R"("compare")", .choices = "compare log"},
    {.name = "changed_column", .places = in::kMirror, .type = Type::kText,
     .meaning = "Adds a column with the mirror's watermark when the row last changed.",
     .example = R"("_changed")"},
    {.name = "deleted_column", .places = in::kMirror, .type = Type::kText,
     .meaning = "A deleted row stays, with this column true.",
     .example = R"("_deleted")"},
  };
  // clang-format on
  return {.places = in::kMirror, .keys = std::move(keys), .read = ReadMirror};
}

Traits Mirror::traits() const {
  return {.restatable = false, .schema = into, .source = source, .every_run = true};
}

void Mirror::Describe(Description& text) const {
  text.Line("mirror", source);
  text.List("tables", tables);
  text.List("exclude", exclude);
  text.List("exclude_columns", exclude_columns);
  text.Line("into", into);
  text.Line("method", log ? "log" : "compare");
  text.Line("changed_column", changed_column);
  text.Line("deleted_column", deleted_column);
}

}  // namespace windlass::plan
