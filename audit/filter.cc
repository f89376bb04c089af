#include "audit/filter.h"

#include <algorithm>

#include "audit/table.h"

namespace windlass::audit {
namespace {

bool NamesStep(std::string_view name, std::string_view id) {
  for (size_t at = id.find(name); at != std::string_view::npos; at = id.find(name, at + 1)) {
    const size_t end = at + name.size();
    if ((at == 0 || id[at - 1] == '/') && (end == id.size() || id[end] == '/')) return true;
  }
  return false;
}

}  // namespace

bool Filter::TakesStep(std::string_view id) const {
  return steps.empty() ||
         std::ranges::any_of(steps, [id](const std::string& name) { return NamesStep(name, id); });
}

bool Filter::TakesState(std::string_view name) const {
  return states.empty() || std::ranges::find(states, name) != states.end();
}

bool Filter::TakesWindow(Window span) const {
  if (span.empty()) return span.begin >= window.begin && span.begin < window.end;
  return span.begin < window.end && span.end > window.begin;
}

absl::Status Filter::CheckSteps(const replay::State& state) const {
  for (const std::string& name : steps) {
    const auto named = [&name](const auto& step) { return NamesStep(name, step.id); };
    if (std::ranges::any_of(state.steps, named) ||
        std::ranges::any_of(state.outline->steps, named)) {
      continue;
    }
    return BadInput(
        Diagnostic{.headline = fmt::format("the journal knows no step `{}`", Printable(name)),
                   .next = "`windlass status` lists the steps"}
            .Text());
  }
  return absl::OkStatus();
}

}  // namespace windlass::audit
