#include "plan/environment.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "plan/limits.h"

namespace windlass::plan {
namespace {

// It becomes the name of a folder.
bool IsEnvironmentName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxEnvironmentBytes && name.front() != '-' &&
         std::ranges::all_of(name,
                             [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; });
}

void EraseMember(Value& table, std::string_view key) {
  std::erase_if(table.items, [key](const Value& member) { return member.key == key; });
}

// Tables are merged key by key, and any other value takes the old one's place.
void LayOver(Value& table, Value member) {
  const auto old = std::ranges::find(table.items, member.key, &Value::key);
  if (old == table.items.end()) {
    table.items.push_back(std::move(member));
  } else if (old->kind != Value::Kind::kTable || member.kind != Value::Kind::kTable) {
    *old = std::move(member);
  } else {
    if (member.key == "schedule" && member.Find("every") != nullptr) EraseMember(*old, "cron");
    if (member.key == "schedule" && member.Find("cron") != nullptr) EraseMember(*old, "every");
    for (Value& inner : member.items) LayOver(*old, std::move(inner));
  }
}

// The path of the step's files, with all but the window filled in. Empty if it exports nothing.
std::string ExportedFiles(const Plan& plan, const Step& step) {
  const auto* action = std::get_if<std::shared_ptr<const Export>>(&step.action);
  if (action == nullptr || !step.enabled) return "";
  const Bindings& vars = plan.VarsOf(step);
  std::string path;
  for (const Export::Piece& piece : (*action)->pieces) {
    if (piece.name == "project" && step.project >= 0) {
      path += plan.projects[step.project].name;
    } else if (const auto var = vars.find(piece.name); var != vars.end()) {
      path += FormatScalar(var->second);
    } else {
      path += piece.name + piece.text;
    }
  }
  return (std::filesystem::path(plan.folder) / path).lexically_normal();
}

}  // namespace

std::vector<std::string> EnvironmentNames(const Value& document) {
  std::vector<std::string> names;
  const Value* all = document.Find("env");
  if (all == nullptr || all->kind != Value::Kind::kTable) return names;
  names.reserve(all->items.size());
  for (const Value& table : all->items) names.push_back(table.key);
  return names;
}

bool RequireEnvironment(const Value& document, const std::string& name, Mistakes& mistakes) {
  const std::vector<std::string> names = EnvironmentNames(document);
  if (std::ranges::count(names, name) > 0) return true;
  mistakes.Add(0, "--env {0}: the plan has no `[env.{0}]`; {1}{2}", name,
               names.empty() ? "it has no environment at all"
                             : fmt::format("it has `{}`", fmt::join(names, "`, `")),
               mistakes.Suggest(name, names));
  return false;
}

std::vector<Value> ApplyEnvironment(Value& document, Reading& reading) {
  const std::string& chosen = reading.plan.environment;
  if (!chosen.empty()) RequireEnvironment(document, chosen, reading.mistakes);
  reading.plan.has_environments = !EnvironmentNames(document).empty();
  if (!reading.plan.has_environments) return {};

  std::vector<Value> overrides;
  for (const Value& table : document.Find("env")->items) {
    if (table.kind != Value::Kind::kTable) continue;  // the top's Section reports that
    if (!IsEnvironmentName(table.key)) {
      reading.mistakes.Add(table.line,
                           "an environment's name has 1 to {} letters, digits, `_` and `-`",
                           kMaxEnvironmentBytes);
    }
    Section section(table, in::kEnvironment, reading);
    for (const Value& member : table.items) {
      const Value* sound = section.Get(member.key);
      if (sound != nullptr && table.key == chosen) overrides.push_back(*sound);
    }
  }
  std::vector<Value> disable;
  if (!chosen.empty()) EraseMember(document, "alerts");
  for (Value& member : overrides) {
    if (member.key == "disable") {
      disable.assign(ItemsOf(member).begin(), ItemsOf(member).end());
    } else {
      LayOver(document, std::move(member));
    }
  }
  return disable;
}

void RefuseSharedExports(const Plan& own, const Plan& other, Mistakes& mistakes) {
  std::set<std::string> theirs;
  for (const Step& step : other.steps) theirs.insert(ExportedFiles(other, step));
  theirs.erase("");
  for (const Step& step : own.steps) {
    if (!theirs.contains(ExportedFiles(own, step))) continue;
    mistakes.Add(step.line,
                 "in the environment `{0}`, `{1}` would write the files of {2}; put a var into "
                 "`export`, as in \"{{out}}/…\", and set it in `[env.{0}]`, or add the step to its "
                 "`disable`",
                 own.environment, step.id,
                 other.environment.empty() ? "the default environment"
                                           : "the environment `" + other.environment + "`");
  }
}

bool Disables(const Value& pattern, const std::string& id) {
  return pattern.text() == id || fnmatch(pattern.text().c_str(), id.c_str(), 0) == 0;
}

}  // namespace windlass::plan
