#include "plan/actions/command.h"

#include "plan/action_kind.h"

namespace windlass::plan {
namespace {

Action ReadCommand(Section& section, Reading& /*reading*/) {
  return Command{section.Argv("command")};
}

}  // namespace

ActionKind Command::Kind() {
  // clang-format off
  std::vector<Key> keys = {
    {.name = "command", .places = in::kActing, .type = Type::kAnyTexts,
     .meaning = "Action: runs a program. A list is argv, a string goes to `sh -c`.",
     .example = R"(["dbt", "run"])"},
    {.name = "idempotent", .places = in::kActing, .with = "command"},
    {.name = "clear", .places = in::kStep, .without = "command"},
  };
  // clang-format on
  return {.named_by = "command", .keys = std::move(keys), .read = ReadCommand};
}

Traits Command::traits() const { return {.atomic = false, .evidence = Evidence::kNone}; }

void Command::Describe(Description& text) const { text.List("command", argv); }

}  // namespace windlass::plan
