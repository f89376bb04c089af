// The operator's commands in stories, and how their answers are shown.
#include <fmt/format.h>

#include "replay/reset.h"
#include "replay/restate.h"
#include "tests/unit/replay/story.h"

namespace windlass::replay {
namespace {

std::string Day(Time time) { return FormatTime(time).substr(0, sizeof("2005-05-25") - 1); }

std::string_view WordFor(Why why) {
  static const std::map<Why, std::string_view> words = {
      {Why::kOtherWarehouse, "other-warehouse"},
      {Why::kEmptyWarehouse, "empty-warehouse"},
      {Why::kRivalReceipts, "rival-receipts"},
      {Why::kPossibleRename, "possible-rename"},
      {Why::kNoSuchStep, "no-such-step"},
      {Why::kAmbiguousStep, "ambiguous-step"},
      {Why::kNotRequeueable, "not-requeueable"},
      {Why::kInDoubt, "in-doubt"},
      {Why::kOvertaken, "overtaken"},
      {Why::kNothingLeft, "nothing-left"},
      {Why::kStillPlanned, "still-planned"},
      {Why::kNoSuchReceipt, "no-such-receipt"},
      {Why::kStagedInVain, "staged-in-vain"},
      {Why::kStagingStepOff, "staging-step-off"},
      {Why::kNotStaged, "not-staged"},
      {Why::kUnreadWindow, "unread-window"},
      {Why::kLoadUnfinished, "load-unfinished"},
      {Why::kNotLoadedYet, "not-loaded-yet"},
      {Why::kWithoutStagingStep, "without-staging-step"},
      {Why::kFeederBehind, "feeder-behind"},
      {Why::kNeedsClear, "needs-clear"},
      {Why::kRowsElsewhere, "rows-elsewhere"},
      {Why::kUnknownWrites, "unknown-writes"},
      {Why::kEmptiesOthersRows, "empties-others-rows"},
  };
  return words.at(why);
}

}  // namespace

std::string Days(Window window) {
  return fmt::format("[{},{})", Day(window.begin), Day(window.end));
}

std::string Show(const Refusal& refusal) {
  std::string text = fmt::format("refuse {}", WordFor(refusal.why));
  const auto add = [&text](std::string_view name, const std::vector<std::string>& values) {
    if (!values.empty()) text += fmt::format(" {}={}", name, fmt::join(values, ","));
  };
  if (!refusal.step.empty()) text += " step=" + refusal.step;
  add("steps", refusal.steps);
  add("others", refusal.others);
  add("tables", refusal.tables);
  if (!refusal.window.empty()) text += " window=" + Days(refusal.window);
  return text + "\n";
}

std::string Story::Amend(Amendment amendment) {
  std::string text = fmt::format("amend {}", schemas::EnumNameAction(amendment.action));
  for (const std::string& step : amendment.steps) text += " " + step;
  for (const auto& [step, receipt, was] : amendment.changes) {
    text += fmt::format("\n  {}{}", step, receipt.exists() ? "" : " deleted");
    if (receipt.watermark) text += " watermark=" + Day(*receipt.watermark);
    for (const Window gap : receipt.gaps) text += " gap=" + Days(gap);
    warehouse_[step] = receipt;
    if (!receipt.exists()) warehouse_.erase(step);
  }
  if (state_.unfinished() != nullptr) amendment.load = state_.load->number;
  Record(Pack(amendment));
  schemas::AmendmentEndedT ended;
  ended.applied = true;
  Record(ended);
  return text + "\n";
}

std::string Story::DoReset() {
  const OrRefusal<Reset> decided = CarryOutReset(plan_, state_, FullTables(), Tokens());
  const auto& reset = std::get<Reset>(decided);
  for (const auto& [id, record] : reset.records) staging_[id] = record;
  return Amend(reset.amendment);
}

std::string Story::StartRestate(const std::vector<std::string>& words) {
  RestateRequest request;
  for (const std::string& word : words) {
    const std::string value = word.substr(word.find('=') + 1);
    if (word.starts_with("from=")) {
      request.from = ParseTime(value).value_or(0);
    } else if (word.starts_with("to=")) {
      request.to = ParseTime(value);
    } else if (word == "downstream") {
      request.downstream = true;
    } else {
      request.steps.push_back(word);
    }
  }
  const OrRefusal<Restatement> decided = Restate(plan_, state_, FullTables(), request, Tokens());
  if (const auto* refusal = std::get_if<Refusal>(&decided)) return Show(*refusal);
  const auto& restatement = std::get<Restatement>(decided);
  goal_ = restatement.goals.front();
  std::string text = restatement.widened ? "widened\n" : "";
  for (const Goal& goal : restatement.goals) {
    text += fmt::format("goal {} range={}\n", fmt::join(goal.steps, " "), Days(goal.range));
  }
  for (const std::string& step : restatement.stale) text += fmt::format("stale {}\n", step);
  return text;
}

std::optional<std::string> Story::Operate(const std::string& command,
                                          const std::vector<std::string>& names) {
  const std::set<std::string> known = {"requeue",   "complete", "discard", "forget",
                                       "reconcile", "restate",  "reset"};
  if (!known.contains(command)) return std::nullopt;
  const std::set<std::int64_t> known_doubts = TokensCutShort(state_);
  const std::string settled = StartCommand(command == "reconcile");
  if (refused_ || command == "reconcile") return settled;
  const auto amend = [&](const std::optional<Amendment>& amendment) {
    return settled + (amendment ? Amend(*amendment) : "nothing to do\n");
  };
  const auto answer = [&](const auto& decision) {
    const auto* refusal = std::get_if<Refusal>(&decision);
    return refusal != nullptr ? settled + Show(*refusal) : amend(std::get<0>(decision));
  };
  if (command == "requeue") return answer(Requeue(state_, names, known_doubts, Tokens()));
  if (command == "complete") return answer(Complete(state_, names.at(0), Tokens()));
  if (command == "forget") return answer(Forget(plan_, state_, names.at(0)));
  if (command == "restate") return settled + StartRestate(names);
  if (command == "reset") {
    ResetRequest request{.steps = names};
    request.force = std::erase(request.steps, "force") > 0;
    const OrRefusal<Reset> asked = AskReset(plan_, state_, FullTables(), request, Tokens());
    const auto* refusal = std::get_if<Refusal>(&asked);
    return refusal != nullptr ? settled + Show(*refusal) : amend(std::get<Reset>(asked).amendment);
  }
  return amend(Discard(state_, Tokens()));
}

}  // namespace windlass::replay
