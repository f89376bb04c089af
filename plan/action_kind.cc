#include "plan/action_kind.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "plan/limits.h"
#include "plan/text_file.h"

namespace windlass::plan {
namespace {

template <typename Held>
const Held& Unwrap(const Held& action) {
  return action;
}

template <typename Held>
const Held& Unwrap(const std::shared_ptr<const Held>& action) {
  return *action;
}

template <typename... Held>
std::vector<ActionKind> KindsIn(const std::variant<Held...>& /*any*/) {
  return {std::remove_cvref_t<decltype(Unwrap(std::declval<Held>()))>::Kind()...};
}

}  // namespace

Traits TraitsOf(const Action& action) {
  return std::visit([](const auto& held) { return Unwrap(held).traits(); }, action);
}

std::span<const ActionKind> ActionKinds() {
  static const std::vector<ActionKind> kKinds = KindsIn(Action());
  return kKinds;
}

Action ReadAction(Section& section, Places place, Reading& reading) {
  const auto written = [&section](std::string_view key) { return section.Has(key); };
  // A step that names no kind, or several, has its mistake already; any kind will do for it.
  const ActionKind* chosen = nullptr;
  for (const ActionKind& kind : ActionKinds()) {
    if ((kind.places & place) == 0) continue;
    if (chosen == nullptr || std::ranges::any_of(Words(kind.named_by), written)) chosen = &kind;
  }
  WL_CHECK(chosen != nullptr);
  return chosen->read(section, reading);
}

void UseProjectSource(Action& action, const std::string& source) {
  std::visit(
      [&source](auto& held) {
        if constexpr (requires { held.source.assign(source); }) held.source = source;
      },
      action);
}

void Description::Line(std::string_view key, std::string_view value) {
  if (!value.empty()) text.append(key).append(" = ").append(value).append("\n");
}

void Description::List(std::string_view key, const std::vector<std::string>& values) {
  if (!values.empty()) Line(key, fmt::format("[\"{}\"]", fmt::join(values, "\", \"")));
}

// Blank lines around a script are no part of what it does.
void Description::Block(std::string_view label, std::string_view sql) {
  sql = sql.substr(0, sql.find_last_not_of(" \t\n") + 1);
  sql.remove_prefix(std::min(sql.find_first_not_of(" \t\n"), sql.size()));
  text.append("-- ").append(label).append("\n").append(sql).append("\n");
}

void Description::Scripts(std::string_view label, const std::vector<Script>& scripts) {
  for (const Script& script : scripts) Block(label, script.text);
}

void Description::Into(const Destination& into) {
  constexpr std::array kWrites = {"append", "upsert", "replace"};
  constexpr std::array kNewColumns = {"", "add", "ignore"};
  Line("into", into.table);
  List("key", into.key);
  Line("write", kWrites.at(static_cast<size_t>(into.write)));
  Line("new_columns", kNewColumns.at(static_cast<size_t>(into.new_columns)));
  if (into.create) Line("create", "true");
  Line("newest_by", into.newest_by);
  Line("file_column", into.file_column);
  Line("bad_rows", into.bad_rows);
  if (into.max_bad_rows != Destination().max_bad_rows) {
    Line("max_bad_rows", std::to_string(into.max_bad_rows));
  }
}

void Description::Add(const Action& action) {
  std::visit([this](const auto& held) { Unwrap(held).Describe(*this); }, action);
}

void AddDestinationKeys(std::vector<Key>& keys, std::string_view with) {
  // clang-format off
  const std::vector<Key> more = {
    {.name = "into", .places = in::kActing, .type = Type::kText,
     .meaning = "The table that gets the rows.",
     .example = R"("rental")", .with = with},
    {.name = "key", .places = in::kActing, .type = Type::kTexts,
     .meaning = "The columns that identify a row.",
     .example = R"(["id"])", .with = with},
    {.name = "write", .places = in::kActing, .type = Type::kChoice,
     .meaning = "`replace` empties the table first. Default: `upsert` with `key`, else `append`.",
     .example = R"("replace")", .with = with, .choices = "append upsert replace"},
    {.name = "create", .places = in::kActing, .type = Type::kBool,
     .meaning = "Makes a missing table.",
     .example = "true", .fallback = "false", .with = with},
    {.name = "new_columns", .places = in::kActing, .type = Type::kChoice,
     .meaning = "What to do about a column that the table lacks.",
     .example = R"("add")", .fallback = R"("fail")", .with = with,
     .choices = "fail add ignore"},
    {.name = "newest_by", .places = in::kActing, .type = Type::kText,
     .meaning = "An upsert never replaces a row by one that is older in this column.",
     .example = R"("updated")", .with = with},
  };
  // clang-format on
  keys.insert(keys.end(), more.begin(), more.end());
}

Destination ReadDestination(Section& section, Reading& reading) {
  Destination into{.table = section.Text("into"), .key = ReadColumns(section, "key", reading)};
  const std::string write = section.Text("write");
  if (write == "upsert" || (write.empty() && !into.key.empty())) into.write = Write::kUpsert;
  if (write == "replace") into.write = Write::kReplace;
  if (into.write == Write::kUpsert && into.key.empty()) {
    reading.mistakes.Add(section.Line("write"), "an upsert needs `key`, to tell which row it is");
  }
  const std::string new_columns = section.Text("new_columns");
  if (new_columns == "add") into.new_columns = NewColumns::kAdd;
  if (new_columns == "ignore") into.new_columns = NewColumns::kIgnore;
  section.Set("create", into.create);
  into.newest_by = section.Text("newest_by");
  const auto is_newest = [&into](const std::string& column) {
    return absl::EqualsIgnoreCase(column, into.newest_by);
  };
  if (!into.newest_by.empty() &&
      (into.write != Write::kUpsert || std::ranges::any_of(into.key, is_newest))) {
    reading.mistakes.Add(section.Line("newest_by"),
                         "`newest_by` is for an upsert, and names a column outside its `key`");
  }
  return into;
}

std::vector<std::string> ReadColumns(Section& section, std::string_view key, Reading& reading) {
  std::vector<std::string> columns;
  section.Set(key, columns);
  std::set<std::string_view> seen;
  for (const std::string& column : columns) {
    if (seen.insert(column).second) continue;
    reading.mistakes.Add(section.Line(key), "`{}` names `{}` twice", key, column);
  }
  return columns;
}

Script FileScript(const Value& path, Reading& reading) {
  Script script{.file = path.text()};
  if (!reading.Spend(0, path.line)) return script;
  absl::StatusOr<std::string> text =
      ReadBytes(AbsolutePath(reading.plan.folder, script.file), kMaxSqlFileBytes);
  if (text.ok()) text = CleanText(*std::move(text));
  // A step that does nothing would still move its watermark.
  if (text.ok() && std::ranges::all_of(*text, absl::ascii_isspace)) text = BadInput("it is empty");
  if (text.ok()) {
    script.text = *std::move(text);
    reading.Spend(script.text.size(), path.line);
    return script;
  }
  const std::string line = DetailOf(text.status(), Detail::kPlace);
  const bool backslash = line.empty() && script.file.find('\\') != std::string::npos;
  reading.mistakes.Add(path.line, "cannot read {}{}: {}{}", script.file,
                       line.empty() ? "" : ":" + line, MessageOf(text.status()),
                       backslash ? "; separate folders with `/`" : "");
  return script;
}

Script InlineScript(const Value& value, const Plan& plan) {
  return {value.text(), plan.file.substr(plan.file.rfind('/') + 1), value.text_line};
}

std::vector<Script> InlineScripts(std::span<const Value> values, const Plan& plan) {
  std::vector<Script> scripts;
  scripts.reserve(values.size());
  for (const Value& value : values) scripts.push_back(InlineScript(value, plan));
  return scripts;
}

}  // namespace windlass::plan
