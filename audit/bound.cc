#include "audit/bound.h"

#include <absl/strings/ascii.h>

#include <map>

#include "replay/view.h"

namespace windlass::audit {
namespace {

// As :name, :'name' or :"name". A word in a comment counts too, which only shows a value more.
bool NamesParameter(std::string_view definition, std::string_view name) {
  for (size_t at = definition.find(name); at != std::string::npos;
       at = definition.find(name, at + 1)) {
    const std::string_view before = definition.substr(0, at);
    const std::string_view after = definition.substr(at + name.size());
    const bool whole = after.empty() || !(absl::ascii_isalnum(after[0]) || after[0] == '_');
    if (whole && (before.ends_with(':') || before.ends_with(":'") || before.ends_with(":\""))) {
      return true;
    }
  }
  return false;
}

// The plan's, with the project's over them.
std::map<std::string, std::string> VarsOf(const PlanVersion& plan, const std::string& project) {
  std::map<std::string, std::string> vars;
  for (const std::string& prefix : {std::string("vars."), "vars." + project + "."}) {
    for (auto setting = plan.settings.lower_bound(prefix);
         setting != plan.settings.end() && setting->first.starts_with(prefix); ++setting) {
      const std::string name = setting->first.substr(prefix.size());
      if (name.find('.') == std::string::npos) vars[name] = setting->second;
    }
  }
  return vars;
}

}  // namespace

BoundValues BoundIn(const Attempt& attempt, const replay::Load& load) {
  const replay::Planned* step = attempt.plan->Find(attempt.step);
  const std::string project = step != nullptr ? step->project : "";
  BoundValues values;
  if (step != nullptr) {
    const Window window = attempt.window.value_or(Window{load.window_begin, load.window_end});
    values = {{"window_begin", Instant{window.begin - step->lookback}},
              {"window_end", Instant{window.end}},
              {"first_window", window.begin == step->start},
              {"project", TextOrNull(project)},
              {"mode", std::string(replay::Name(load.mode))}};
  }
  for (auto& [name, value] : VarsOf(*attempt.plan, project)) {
    values.emplace_back(name, std::move(value));
  }
  return values;
}

std::string DescribeBound(const Attempt& attempt, const replay::Load& load) {
  const replay::Planned* step = attempt.plan->Find(attempt.step);
  const bool widened = step != nullptr && step->lookback > 0;
  std::string text;
  for (const auto& [name, value] : BoundIn(attempt, load)) {
    if ((widened && name.starts_with("window_")) || NamesParameter(attempt.definition(), name)) {
      text += fmt::format("{}:{} = {}", text.empty() ? "" : ", ", name, ShownCell(value));
    }
  }
  return text;
}

std::string DescribeRoute(const Attempt& attempt) {
  const replay::Planned* step = attempt.plan->Find(attempt.step);
  if (step == nullptr || step->into.empty()) return {};
  const std::string from =
      step->source.empty() ? "" : fmt::format("from the source `{}` ", step->source);
  return fmt::format("{}into `{}`", from, step->into);
}

}  // namespace windlass::audit
