// The operator's commands in stories, and how their answers are shown.
#include <fmt/format.h>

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
  };
  return words.at(why);
}

}  // namespace

std::string Days(Window window) {
  return fmt::format("[{},{})", Day(window.begin), Day(window.end));
}

std::string Show(const Refusal& refusal, std::string_view verb) {
  std::string text = fmt::format("{} {}", verb, WordFor(refusal.why));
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

std::optional<std::string> Story::Operate(const std::string& command,
                                          const std::vector<std::string>& names) {
  const std::set<std::string> known = {"requeue", "complete", "discard", "forget", "reconcile"};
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
  return amend(Discard(state_, Tokens()));
}

}  // namespace windlass::replay
