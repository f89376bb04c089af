#include "engine/messages.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "base/hint.h"
#include "base/secrets.h"
#include "base/words.h"
#include "replay/view.h"

namespace windlass::engine {
namespace {

constexpr size_t kMostNamed = 5;
constexpr size_t kShownSqlLimit = 2000;
constexpr const char* kRun = "`windlass run`";

absl::Status EndingWith(int exit_code, std::string_view message) {
  if (exit_code == 2) return BadInput(message);
  if (exit_code == 3) return NeedsOperator(message);
  return exit_code == 4 ? Busy(message) : Failed(message);
}

Diagnostic FailureOf(const replay::StepState& step, std::string headline) {
  Diagnostic message{.headline = std::move(headline)};
  if (!step.failure) return message;
  if (step.failure->sequence != 0) {
    message.headline += fmt::format(", at sequence {}", step.failure->sequence);
  }
  message.place = step.failure->place;
  message.sql = Shorten(step.failure->sql, kShownSqlLimit);
  message.cause = step.failure->cause;
  if (!step.failure->code.empty() && message.cause.find(step.failure->code) == std::string::npos) {
    const std::string line = FirstLine(message.cause);
    // A last clause that announces the lines below stays last.
    const size_t end =
        line.ends_with(':') ? std::min(line.rfind(';'), line.size() - 1) : line.size();
    message.cause.insert(end, fmt::format(" ({})", step.failure->code));
  }
  return message;
}

std::string DoubtText(const replay::StepState& step) {
  Diagnostic message =
      FailureOf(step, fmt::format("step `{}` is in doubt in load {}", step.id, step.receipt.load));
  if (message.cause.empty()) message.cause = "it was cut short, and left no outcome";
  message.safe = fmt::format(
      "it works outside a transaction, so none, some or all of its work{} may be done;\n"
      "windlass will not run it again on its own",
      step.receipt.window.empty() ? "" : " for " + FormatWindow(step.receipt.window));
  message.next = fmt::format(
      "find out which; then `{}` if it is done,\n"
      "or `{}` to run it again; then `windlass run`",
      Hint({"complete", step.id, "--reason", "TEXT"}), Hint({"requeue", step.id}));
  return message.Text();
}

std::string FailureText(const plan::Plan& plan, const replay::Load& load,
                        const replay::StepView& view, size_t completed, bool in_restate) {
  const replay::StepState& step = *view.state;
  Diagnostic message = FailureOf(step, fmt::format("step `{}` failed in load {}, attempt {}",
                                                   view.id, step.load, step.attempts));
  if (step.proposed) {
    message.safe = "whether this attempt committed is unknown; its receipt will settle that";
  } else {
    message.safe = view.planned->atomic ? "this attempt was rolled back"
                                        : "this attempt is not counted as done";
    if (view.watermark)
      message.safe += " and the watermark is still " + FormatTime(*view.watermark);
  }
  const bool restating = in_restate && step.load == load.number;
  if (step.failing_since != 0 && load.closed && !restating) {
    message.safe +=
        fmt::format(";\nit has failed since {}, and only the steps that depend on it wait",
                    FormatTime(step.failing_since / kSecond * kSecond));
  } else if (completed > 0 && !restating) {
    message.safe +=
        fmt::format(";\n{} completed and will not run again", Counted(completed, "step"));
  }
  const std::string remedy =
      step.failure && !step.failure->next.empty() ? step.failure->next : "remove the cause";
  const char* const again = restating            ? "the same `windlass restate`, which resumes"
                            : plan.manual_resume ? "`windlass requeue` and `windlass run`"
                                                 : kRun;
  // A loader's remedy may name the run itself, without knowing what this load needs.
  message.next =
      remedy.find(kRun) != std::string::npos
          ? absl::StrReplaceAll(remedy, {{kRun, again}})
          : fmt::format("{}{}then run {}", remedy, remedy.size() > 40 ? "\n" : ", ", again);
  return message.Text();
}

std::string Joined(std::vector<std::string> messages) {
  if (messages.size() > kMostNamed) {
    const size_t more = messages.size() - kMostNamed;
    messages.resize(kMostNamed);
    messages.push_back(fmt::format("{} more; `windlass status` lists them", more));
  }
  return absl::StrJoin(messages, "\nerror: ");
}

absl::Status FailuresOf(const plan::Plan& plan, const replay::State& state,
                        const std::vector<replay::StepView>& views, int exit_code,
                        bool in_restate) {
  const size_t completed = std::ranges::count_if(views, [](const replay::StepView& view) {
    return view.status == replay::StepStatus::Completed && view.attempts > 0;
  });
  std::vector<std::string> messages;
  bool in_doubt = false;
  for (const replay::StepView& view : views) {
    if (view.status == replay::StepStatus::InDoubt) {
      in_doubt = true;
      messages.insert(messages.begin(), DoubtText(*view.state));
    } else if (view.status == replay::StepStatus::Failed) {
      messages.push_back(FailureText(plan, *state.load, view, completed, in_restate));
      if (view.state->failure) exit_code = std::max(exit_code, view.state->failure->exit_code);
    }
  }
  if (messages.empty()) return absl::OkStatus();
  if (in_doubt) exit_code = 3;
  return EndingWith(exit_code, Joined(std::move(messages)));
}

}  // namespace

std::string Names(const std::vector<std::string>& ids) {
  std::string text;
  for (size_t i = 0; i < std::min(ids.size(), kMostNamed); ++i) {
    text += fmt::format("{}`{}`", i == 0 ? "" : ", ", ids[i]);
  }
  if (ids.size() > kMostNamed) text += fmt::format(" and {} more", ids.size() - kMostNamed);
  return text;
}

std::string HintWithSteps(const std::string& command, std::vector<std::string> words, bool yes) {
  words.insert(words.begin(), command);
  if (yes) words.emplace_back("--yes");
  return Hint(words);
}

std::string Position(const Receipt& receipt) {
  if (!receipt.exists()) return "missing";
  if (receipt.watermark) return "at " + FormatTime(*receipt.watermark);
  return fmt::format("of load {}", receipt.load);
}

bool LacksAmendment(const Receipt& known, const Receipt& found) {
  return found.watermark && found.watermark == known.watermark;
}

absl::Status FailedLoad(const plan::Plan& plan, const replay::State& state) {
  return FailuresOf(plan, state, replay::Describe(state), 1,
                    state.load && state.load->kind == replay::LoadKind::Restate);
}

absl::Status StepsLeftFailed(const plan::Plan& plan, const replay::State& state,
                             const replay::Goal& goal) {
  const auto troubled = [](const replay::StepState& step) {
    return step.failing_since != 0 || step.receipt.pending;
  };
  const bool loads = goal.kind == replay::Goal::Kind::kLoad;
  if (goal.given_up.empty() && (!loads || std::ranges::none_of(state.steps, troubled)))
    return absl::OkStatus();
  std::vector<replay::StepView> views = replay::Describe(state);
  bool awaits_operator = false;
  std::erase_if(views, [&](const replay::StepView& view) {
    if (goal.given_up.contains(view.id)) return false;
    if (!loads || !goal.Selects(static_cast<int>(view.planned - state.outline->steps.data())))
      return true;
    if (view.status == replay::StepStatus::InDoubt) return false;
    if (view.status != replay::StepStatus::Failed || view.state->failing_since == 0) return true;
    awaits_operator = awaits_operator || plan.manual_resume;
    // One that failed at work which it no longer has is tried again with its next window.
    return !plan.manual_resume && view.state->tried_to == 0;
  });
  absl::Status failed = FailuresOf(plan, state, views, awaits_operator ? 3 : 1,
                                   goal.kind == replay::Goal::Kind::kRestate);
  if (!failed.ok() || goal.given_up.empty()) return failed;
  return Failed(fmt::format("{} did not run to the end; `windlass status` shows why",
                            Names({goal.given_up.begin(), goal.given_up.end()})));
}

absl::Status StoppedBySignal(const replay::State& state) {
  const replay::Load* load = state.unfinished();
  return absl::CancelledError(Diagnostic{
      .headline = load == nullptr ? "stopped by a signal"
                                  : fmt::format("load {} was stopped by a signal", load->number),
      .safe = "each step has committed whole, or not at all",
      .next = load != nullptr && load->kind == replay::LoadKind::Restate
                  ? "the same `windlass restate` resumes"
                  : "`windlass run` carries on from here"}
                                  .Text());
}

absl::Status StepsInDoubt(const replay::State& state, const std::vector<std::string>& ids) {
  std::vector<std::string> messages;
  messages.reserve(ids.size());
  for (const std::string& id : ids) messages.push_back(DoubtText(state.Of(id)));
  return NeedsOperator(Joined(std::move(messages)));
}

absl::Status HeldForOperator(const replay::State& state) {
  std::vector<std::string> failed;
  for (const replay::StepView& view : replay::Describe(state)) {
    if (view.status == replay::StepStatus::Failed ||
        view.status == replay::StepStatus::Interrupted) {
      failed.push_back(view.id);
    }
  }
  const replay::Load& load = *state.load;
  return NeedsOperator(Diagnostic{
      .headline = fmt::format("load {} {} has failed{}", load.number,
                              FormatWindow({load.window_begin, load.window_end}),
                              failed.empty() ? "" : " at " + Names(failed)),
      .cause = "the plan says `resume = \"manual\"`, so it waits for an operator",
      .safe = "nothing was run",
      .next =
          "`windlass status` shows the failure; then `windlass requeue` to try again,\n"
          "`windlass complete STEP --reason TEXT` if it was done by hand, or `windlass discard`"}
                           .Text());
}

absl::Status Unreachable(const plan::Database& database, const absl::Status& cause) {
  if (absl::IsCancelled(cause)) return cause;
  const bool busy = ExitCode(cause) == 4;
  const std::string name = database.name == "warehouse"
                               ? "the warehouse"
                               : fmt::format("the source `{}`", database.name);
  const std::string remedy = DetailOf(cause, Detail::kNext);
  const Diagnostic message{.headline = busy ? "another windlass is at work on this plan's receipts"
                                            : fmt::format("{} cannot be used", name),
                           .place = database.shown_url,
                           .cause = MessageOf(cause),
                           .safe = "nothing is lost; the receipts settle whatever was under way",
                           .next = !remedy.empty() ? remedy
                                   : busy ? "run the command again once the other has ended"
                                          : "remove the cause, then run the command again"};
  return With(EndingWith(ExitCode(cause) == 2 ? 1 : ExitCode(cause), message.Text()), Detail::kCode,
              DetailOf(cause, Detail::kCode));
}

absl::Status DamagedJournal(const plan::Plan& plan, const absl::Status& cause) {
  return absl::DataLossError(Diagnostic{
      .headline = "the journal is damaged",
      .place = plan.state,
      .cause = MessageOf(cause),
      .safe = "nothing was run; the receipts in the warehouse say what is loaded",
      .next = "`windlass reconcile --yes` sets it aside, keeps what is readable, and goes on from "
              "the receipts"}
                                 .Text());
}

absl::Status OtherWarehouse(const plan::Plan& plan, bool has_receipts) {
  return NeedsOperator(Diagnostic{
      .headline = "this is not the warehouse that the journal belongs to",
      .place = plan.warehouse.shown_url,
      .cause = has_receipts
                   ? "it has another id"
                   : "it has no receipts: it is new, or restored from before the first load",
      .safe = "nothing was run",
      .next = "if the URL is wrong, correct it; for a second warehouse, use `--state DIR`;\n"
              "if this one replaces the old, `windlass reconcile` shows how to go on from it"}
                           .Text());
}

absl::Status ReceiptsBehind(const replay::State& state,
                            const std::vector<replay::Finding>& behind) {
  std::vector<std::string> lines;
  for (const replay::Finding& finding : behind) {
    if (lines.size() == kMostNamed) {
      lines.push_back(fmt::format("and {} more", behind.size() - kMostNamed));
      break;
    }
    const Receipt& known = state.Of(finding.step).receipt;
    lines.push_back(fmt::format(
        "`{}`: the receipt is {}, {}", finding.step, Position(finding.found),
        LacksAmendment(known, finding.found)
            ? "but from before a `restate` or another operator's command, which you must repeat"
            : "the journal's is " + Position(known)));
  }
  const Diagnostic message{
      .headline = "the warehouse is behind loads that had finished: it was restored or swapped",
      .cause = absl::StrJoin(lines, "\n"),
      .safe = "nothing was run",
      .next =
          "`windlass reconcile` shows what would be loaded again;\n"
          "`windlass reconcile --yes` rewinds to the receipts, and the next run reloads"};
  return With(NeedsOperator(message.Text()), Detail::kCode, kBehindCode);
}

absl::Status SeveralReceipts(const replay::State& state, const std::vector<std::string>& ids) {
  std::vector<std::string> lines;
  lines.reserve(ids.size());
  for (const std::string& id : ids) {
    lines.push_back(fmt::format("the receipt of `{}` is {}", id, Position(state.Of(id).receipt)));
  }
  return NeedsOperator(Diagnostic{
      .headline = "by its `was`, a step could carry on from more than one receipt",
      .cause = absl::StrJoin(lines, "\n"),
      .safe = "nothing was run",
      .next = "keep the one that says how far its tables are loaded, and drop each other with "
              "`windlass forget STEP`"}
                           .Text());
}

absl::Status PossibleRename(const replay::Unmatched& unmatched) {
  const std::string& old_id = unmatched.receipts.front();
  return NeedsOperator(Diagnostic{
      .headline = "a step may have been renamed, which would load everything twice",
      .cause = fmt::format("no receipt for {}\nno step for {}", Names(unmatched.steps),
                           Names(unmatched.receipts)),
      .safe = "nothing was run",
      .next = fmt::format("if it was renamed, give the step or its project `was = \"old-name\"`, "
                          "such as `was = \"{}\"`;\n"
                          "if the old step is gone for good, run `{}`",
                          old_id.substr(old_id.rfind('/') + 1), Hint({"forget", old_id}))}
                           .Text());
}

}  // namespace windlass::engine
