#include "plan/steps.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <ranges>

#include "plan/action_kind.h"
#include "plan/cubes.h"
#include "plan/limits.h"
#include "plan/models.h"
#include "plan/rules.h"

namespace windlass::plan {
namespace {

// As a failure's code spells it, or nothing if no failure can have it.
std::optional<std::string> ErrorCode(const std::string& written) {
  const std::string lower = absl::AsciiStrToLower(written);
  if (lower == "timeout") return lower;
  if (int code = 0; lower.starts_with("exit:") && absl::SimpleAtoi(lower.substr(5), &code)) {
    if (code < 1 || code > 255) return std::nullopt;
    return fmt::format("exit:{}", code);
  }
  const bool sqlstate = (lower.size() == 2 || lower.size() == 5) &&
                        std::ranges::all_of(lower, absl::ascii_isalnum) &&
                        (lower.size() == 2 || std::ranges::any_of(lower, absl::ascii_isdigit));
  if (!sqlstate && !lower.starts_with("sqlite_")) return std::nullopt;
  return absl::AsciiStrToUpper(written);
}

// The rules that depend on values; the table of keys has those that depend on keys alone.
void CheckStep(const Step& step, const Section& section, Mistakes& mistakes) {
  if (!step.clear.empty() && !step.atomic() && section.Has("transaction")) {
    mistakes.Add(section.Line("clear"),
                 "`clear` runs in the step's transaction, and this step has none; make it the "
                 "step's first statement");
  }
  if (section.Has("idempotent") && section.Has("transaction") && step.atomic()) {
    mistakes.Add(section.Line("idempotent"),
                 "`idempotent` is for a `command` or `transaction = false`; this step already "
                 "commits with its receipt");
  }
  if (step.phase == Phase::kModel) return;
  if (step.rules && step.RuledTable().empty()) {
    mistakes.Add(section.Line(),
                 "`unique`, `not_null`, `accepted` and `references` are for a step with one table; "
                 "name it in `targets`, or use `checks`");
  }
  const Destination* into = step.into();
  if (step.lookback > 0 && step.clear.empty() && (section.Has("clear") || section.Has("key")) &&
      (into == nullptr || into->write == Write::kAppend)) {
    mistakes.Add(section.Line("lookback"),
                 "`lookback` would append rows twice; it needs `clear`, or `key` with an upsert");
  }
}

Draft ReadStep(const Value& table, Phase phase, Places place,
               const std::shared_ptr<const Retry>& retry, Reading& reading) {
  Section section(table, place, reading);
  Draft draft;
  Step& step = draft.step;
  step.phase = phase;
  step.line = table.line;
  step.name = section.Text("name");
  step.action = ReadAction(section, place, reading);
  step.clear = InlineScripts(section.List("clear"), reading.plan);
  step.checks = InlineScripts(section.List("checks"), reading.plan);
  step.rules = ReadRules(section, reading);
  step.warns_on_check = section.Text("on_check") == "warn";
  step.rerun_on_change = section.Text("rerun") == "on_change";
  step.retry = retry;
  if (const Value* own = section.Get("retry")) {
    size_t bytes = 0;
    for (const std::string& code : retry->errors) bytes += sizeof(std::string) + code.size();
    if (reading.Spend(bytes, own->line)) {
      step.retry = std::make_shared<Retry>(ReadRetry(*own, *retry, reading));
    }
  }
  section.Set("enabled", step.enabled);
  section.Set("idempotent", step.idempotent);
  section.Set("timeout", step.timeout);
  section.SetDuration("lookback", step.lookback);
  section.SetDuration("align", step.align);
  section.Set("targets", step.targets);
  step.names_targets = section.Has("targets");
  if (section.Has("reads")) section.Set("reads", step.reads.emplace());
  const Destination* into = step.into();
  if (into != nullptr && std::ranges::count(step.targets, into->table) == 0) {
    step.targets.push_back(into->table);
  }
  CheckStep(step, section, reading.mistakes);

  draft.each_project = phase == Phase::kMetadata;
  draft.names_source = section.Has("source");
  draft.has_after = section.Has("after");
  draft.after = section.List("after");
  draft.was = section.List("was");
  section.Set("each_project", draft.each_project);
  section.Set("ordinal", draft.ordinal);
  section.SetTime("start", draft.start);
  return draft;
}

}  // namespace

Retry ReadRetry(const Value& table, Retry retry, Reading& reading) {
  Section section(table, in::kRetry, reading);
  section.Set("retries", retry.retries);
  section.SetDuration("interval", retry.interval);
  if (section.Has("errors")) retry.errors.clear();
  for (const Value& written : section.List("errors")) {
    if (std::optional<std::string> code = ErrorCode(written.text())) {
      retry.errors.push_back(*std::move(code));
    } else {
      reading.mistakes.Add(written.line,
                           "`{}` in `errors` is not a SQLSTATE (40001), its class (40), a SQLite "
                           "code (SQLITE_BUSY), exit:N or timeout",
                           written.text());
    }
  }
  return retry;
}

std::string ReadSourceName(Section& section, Reading& reading) {
  std::string name = section.Text("source");
  const auto& sources = reading.plan.sources;
  if (name.empty() || name == "warehouse") return "";
  if (!sources.contains(name)) {
    reading.mistakes.Add(section.Line("source"), "the plan has no [sources.{}]{}", name,
                         reading.mistakes.Suggest(name, std::views::keys(sources)));
  }
  return name;
}

std::vector<Draft> ReadSteps(Section& top, Reading& reading) {
  std::vector<std::pair<Phase, std::span<const Value>>> phases;
  size_t count = 0;
  for (const Phase phase :
       {Phase::kSetup, Phase::kMirror, Phase::kConfiguration, Phase::kMetadata, Phase::kFact,
        Phase::kModel, Phase::kProcedure, Phase::kDimension, Phase::kCube}) {
    std::span<const Value> tables = top.List(PhaseName(phase));
    if (phase == Phase::kModel) tables = ExpandModels(tables, reading);
    count += phases.emplace_back(phase, tables).second.size();
  }
  std::vector<Draft> drafts;
  if (count > kMaxSteps) {
    reading.mistakes.Add(1, "the plan has {} steps, and the limit is {}", count, kMaxSteps);
    return drafts;
  }
  drafts.reserve(count);
  const auto retry = std::make_shared<const Retry>(reading.plan.retry);
  for (const auto& [phase, tables] : phases) {
    const Places place = FindKey(in::kTop, PhaseName(phase))->holds;
    for (const Value& table : tables) {
      drafts.push_back(ReadStep(table, phase, place, retry, reading));
    }
  }
  LinkModels(drafts, reading);
  LinkCubes(drafts, reading.mistakes);
  return drafts;
}

}  // namespace windlass::plan
