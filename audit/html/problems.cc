#include "audit/html/problems.h"

#include "base/hint.h"
#include "base/secrets.h"
#include "replay/view.h"

namespace windlass::audit::html {
namespace {

constexpr std::int64_t kProblemsShown = 5;
constexpr size_t kLongestFirstError = 600;

// For discard.html; false if there is no load to discard.
Data DiscardValues(const Status& status) {
  const auto& load = status.load;
  if (!load || load->closed || load->kind == replay::LoadKind::Restate) return false;
  const auto skips = [&load](const StepStanding& step) {
    return step.state != replay::StepStatus::Completed &&
           step.state != replay::StepStatus::Disabled && step.watermark &&
           *step.watermark < load->window_end;
  };
  const std::int64_t skippers = std::ranges::count_if(status.steps, skips);
  return Object{{"load", std::to_string(load->number)},
                {"skippers", skippers == 0 ? "" : Counted(skippers, "step")}};
}

absl::StatusOr<Object> CardValues(const Visit& visit, const StepStanding& step,
                                  const Status& status) {
  const replay::StepState& known = visit.reader.state().Of(step.id);
  const bool doubted = step.state == replay::StepStatus::InDoubt;
  const Data discard = DiscardValues(status);
  WL_ASSIGN(const std::string definition, DefinitionOf(visit.reader, step.id));
  const std::optional<schemas::FailureT> failure = LastFailure(step);

  Window window;
  if (doubted) {
    window = known.receipt.window;
  } else if (step.watermark && !discard.is_false()) {
    window = {*step.watermark, status.load->window_end};
  }
  const bool isolated = !doubted && step.failing_since != 0;
  if (isolated && step.watermark) window = {*step.watermark, known.tried_to};
  const std::string since = isolated ? std::to_string(step.failing_since) : "";
  std::string now = DescribeRetry(step);
  if (step.retry_at) {
    now += fmt::format(" starts in {}", Age(*step.retry_at - visit.now));
  } else if (step.state == replay::StepStatus::Running) {
    now = fmt::format("{} has been running for {}",
                      now.empty() ? fmt::format("attempt {}", step.attempts) : now,
                      Age(visit.now - step.started));
  } else if (step.state == replay::StepStatus::Queued) {
    now = "queued to run again";
  }
  const std::string load = std::to_string(doubted ? known.receipt.load : known.load);
  // The card keeps its anchor from one failure to the next, so what is typed into it stays. Each
  // doubt needs a look of its own, and gets a new card.
  const std::string doubt = doubted ? std::to_string(known.receipt.counter) : "";
  return Merged(StepValues(step.id, doubted || !failure ? replay::Name(step.state) : "failed"),
                {{"anchor", fmt::format("{}-{}{}", isolated ? since : load, Encoded(step.id),
                                        doubted ? "-" + doubt : "")},
                 {"load", load},
                 {"doubt", doubt},
                 {"since", since},
                 {"attempt", known.attempts == 0 ? "" : std::to_string(known.attempts)},
                 {"when", known.ended == 0 ? "" : Moment(known.ended)},
                 {"failure", FailureValues(failure, definition)},
                 {"streak", StreakValues(visit, step)},
                 {"now", now},
                 {"window", window.empty() ? "" : Span(window)},
                 {"definition", doubted && (!failure || failure->sql.empty()) ? definition : ""},
                 {"definition_label", definition.starts_with("command = ") ? "Command" : "Step"},
                 {"discard", isolated ? false : discard},
                 {"trying", status.holder && status.load &&
                                status.load->state == replay::LoadStatus::Running && !now.empty()},
                 {"may_mend", visit.may_act && (doubted || isolated || !discard.is_false())}});
}

}  // namespace

absl::StatusOr<Object> ProblemValues(const Visit& visit, const Assessment& verdict,
                                     const Status& status) {
  List notes;
  for (const Assessment::Note& note : verdict.notes) {
    notes.emplace_back(Object{{"headline", note.headline}, {"text", CompleteHints(note.text)}});
  }
  List problems;
  std::int64_t count = 0;
  const bool discarded = status.load && status.load->state == replay::LoadStatus::Discarded;
  for (const StepStanding& step : status.steps) {
    const bool cut_short = step.state == replay::StepStatus::Interrupted && !discarded;
    if ((!cut_short && !IsFailing(step, status)) || ++count > kProblemsShown) continue;
    WL_ASSIGN(const Object card, CardValues(visit, step, status));
    problems.emplace_back(card);
  }
  const bool between_steps = visit.may_act && verdict.held && count == 0;
  return Object{{"troubled", count > 0 || !notes.empty() || between_steps},
                {"notes", notes},
                {"problems", problems},
                {"held", between_steps ? DiscardValues(status) : false},
                {"more_problems",
                 count > kProblemsShown ? Counted(count - kProblemsShown, "more step") : ""}};
}

Data StreakValues(const Visit& visit, const StepStanding& step) {
  if (!step.streak || step.streak->count < 2) return false;
  const Streak& streak = *step.streak;
  return Object{
      {"since", fmt::format("{}{}, {}{}", streak.cut && !streak.since_known ? "before " : "",
                            Ago(streak.since, visit.now), streak.cut ? "over " : "",
                            Counted(streak.count, "failed attempt"))},
      {"first_label",
       streak.cut ? (streak.since_known ? "Earlier error" : "Error then") : "First error"},
      {"first", streak.first.cause == streak.last.cause
                    ? "the same"
                    : Shorten(streak.first.cause, kLongestFirstError)}};
}

std::optional<schemas::FailureT> LastFailure(const StepStanding& step) {
  if (step.failure || !step.streak || step.state == replay::StepStatus::InDoubt)
    return step.failure;
  return step.streak->last;
}

absl::StatusOr<std::string> DefinitionOf(const Reader& reader, const std::string& id) {
  WL_ASSIGN(const auto plan, reader.PlanAt(reader.state().plan_event));
  return std::string(plan->DefinitionOf(id));
}

}  // namespace windlass::audit::html
