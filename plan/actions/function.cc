#include "plan/actions/function.h"

#include "plan/action_kind.h"

namespace windlass::plan {
namespace {

Action ReadFunction(Section& section, Reading& /*reading*/) {
  return Function{section.Text("function")};
}

}  // namespace

ActionKind Function::Kind() {
  // clang-format off
  std::vector<Key> keys = {
    {.name = "function", .places = in::kActing, .type = Type::kText,
     .meaning = "Action: calls the C++ function that an embedding program registered under "
                "this name.",
     .example = R"("score")"},
  };
  // clang-format on
  return {.named_by = "function", .keys = std::move(keys), .read = ReadFunction};
}

Traits Function::traits() const { return {.evidence = Evidence::kCalls}; }

void Function::Describe(Description& text) const { text.Line("function", name); }

}  // namespace windlass::plan
