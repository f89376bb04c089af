#include "plan/actions/copy.h"

#include "plan/action_kind.h"
#include "plan/steps.h"

namespace windlass::plan {
namespace {

Action ReadCopy(Section& section, Reading& reading) {
  if (section.Has("export")) return Export::Kind().read(section, reading);
  const Value* query = section.Get("query");
  return Copy{query == nullptr ? Script() : InlineScript(*query, reading.plan),
              ReadSourceName(section, reading), ReadDestination(section, reading)};
}

}  // namespace

ActionKind Copy::Kind() {
  // clang-format off
  std::vector<Key> keys = {
    {.name = "query", .places = in::kActing, .type = Type::kText,
     .meaning = "Action: copies the query's rows into a table, by column name.",
     .example = R"("SELECT * FROM rental")", .with = "into"},
    {.name = "source", .places = in::kActing, .type = Type::kName,
     .meaning = "The source that `query` reads, or `warehouse`. Default: its project's, else "
                "the warehouse.",
     .example = R"("shop")", .with = "query"},
  };
  // clang-format on
  AddDestinationKeys(keys, "query");
  return {.named_by = "query", .keys = std::move(keys), .read = ReadCopy};
}

Traits Copy::traits() const {
  Traits traits{.into = &into, .source = source};
  (source.empty() ? traits.scripts : traits.source_scripts) = {&query, 1};
  return traits;
}

void Copy::Describe(Description& text) const {
  text.Line("source", source);
  text.Into(into);
  text.Block("query", query.text);
}

}  // namespace windlass::plan
