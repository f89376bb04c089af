#include "audit/actions.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "audit/history.h"
#include "replay/record.h"

namespace windlass::audit {
namespace {

// Empty for the amendments that are only the engine's bookkeeping.
std::string_view ActionName(schemas::Action action) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"requeue", "complete", "discard", "reset", "reset-done",
                                       "forget", "rename", "reconcile", "prune"});
  const auto index = static_cast<size_t>(action);
  return index < kNames.size() ? kNames[index] : std::string_view();
}

OperatorAction RestateOf(const schemas::LoadOpened& stored) {
  schemas::LoadOpenedT opened;
  stored.UnPackTo(&opened);
  return {.action = "restate",
          .user = opened.user,
          .host = opened.host,
          .reason = opened.reason,
          .load = opened.load,
          .steps = opened.steps,
          .note = FormatWindow({opened.restate_begin, opened.restate_end}),
          .applied = true};
}

OperatorAction AmendmentOf(const schemas::AmendmentStarted& stored) {
  replay::Amendment amendment = replay::Unpack(stored);
  if (amendment.steps.empty()) {
    for (const auto& change : amendment.changes) {
      if (change.step != replay::kResetId) amendment.steps.push_back(change.step);
    }
  }
  return {.action = std::string(ActionName(amendment.action)),
          .user = amendment.user,
          .host = amendment.host,
          .reason = amendment.reason,
          .load = amendment.load,
          .steps = amendment.steps,
          .note = amendment.note};
}

}  // namespace

std::optional<OperatorAction> ActionOf(const schemas::Event& event) {
  OperatorAction action;
  if (const auto* amendment = event.body_as_AmendmentStarted()) {
    action = AmendmentOf(*amendment);
  } else if (const auto* opened = event.body_as_LoadOpened()) {
    if (opened->kind() == schemas::LoadKind::Restate) action = RestateOf(*opened);
  }
  if (action.action.empty()) return std::nullopt;
  action.event = event.number();
  action.time = event.time();
  return action;
}

absl::StatusOr<std::vector<OperatorAction>> ReadActions(const Reader& reader, const Filter& filter,
                                                        size_t limit) {
  std::vector<OperatorAction> actions;
  std::optional<bool> applied;  // going backwards, an amendment's end comes first
  const auto take = [&](const schemas::Event& event) {
    if (const auto* ended = event.body_as_AmendmentEnded()) applied = ended->applied();
    std::optional<OperatorAction> action = ActionOf(event);
    if (event.body_type() == schemas::Body::AmendmentStarted) {
      const std::optional<bool> fate = std::exchange(applied, std::nullopt);
      if (action) action->applied = fate;
    }
    const auto takes_step = [&filter](const std::string& id) { return filter.TakesStep(id); };
    if (action && filter.TakesTime(event.time(), event.time()) &&
        (filter.steps.empty() || std::ranges::any_of(action->steps, takes_step))) {
      actions.push_back(*std::move(action));
    }
    return actions.size() < limit;
  };
  WL_TRY(reader.ReadMarked(1, journal::Direction::kBackward, take));
  std::ranges::reverse(actions);
  return actions;
}

absl::StatusOr<std::vector<Restatement>> ReadRestatements(const Reader& reader,
                                                          const replay::Load& load) {
  std::map<std::int64_t, Restatement> by_load;
  for (const replay::StepState& step : reader.state().steps) {
    for (const schemas::CoverageT& span : step.coverage) {
      const Window part{std::max(span.begin, load.window_begin),
                        std::min(span.end, load.window_end)};
      if (span.cover != schemas::Cover::Restated || span.first_load <= load.number ||
          part.empty()) {
        continue;
      }
      by_load.try_emplace(span.first_load, Restatement{span.first_load, part})
          .first->second.steps.push_back(step.id);
    }
  }
  std::vector<Restatement> found;
  found.reserve(by_load.size());
  for (auto& [number, restatement] : by_load) {
    WL_ASSIGN(const std::optional<replay::Load> later, LoadUpTo(reader, number));
    OperatorAction& action = found.emplace_back(std::move(restatement)).action;
    if (!later || later->number != number) continue;
    WL_TRY(reader.journal().Read(later->first_event, later->first_event,
                                 [&action](const schemas::Event& event) {
                                   action = ActionOf(event).value_or(OperatorAction());
                                   return absl::OkStatus();
                                 }));
  }
  return found;
}

absl::Status Renames::Follow(const Reader& reader) {
  const auto take = [this](const schemas::Event& event) {
    followed_ = event.number();
    if (const auto* started = event.body_as_AmendmentStarted()) {
      started_.clear();
      if (started->action() != schemas::Action::Rename) return true;
      for (const auto& change : replay::Unpack(*started).changes) {
        if (!change.was.empty())
          started_.emplace(change.step, FormerId{change.was, event.number()});
      }
    } else if (const auto* ended = event.body_as_AmendmentEnded()) {
      for (auto& [id, former] : std::exchange(started_, {})) {
        if (ended->applied()) by_id_[id].push_back(std::move(former));
      }
    }
    return true;
  };
  return reader.ReadMarked(followed_ + 1, journal::Direction::kForward, take);
}

std::vector<FormerId> Renames::Of(const std::string& id) const {
  std::vector<FormerId> former;
  for (auto found = by_id_.find(id); found != by_id_.end(); found = by_id_.find(former.back().id)) {
    const auto earlier =
        std::find_if(found->second.rbegin(), found->second.rend(), [&former](const FormerId& one) {
          return former.empty() || one.until < former.back().until;
        });
    if (earlier == found->second.rend()) break;
    former.push_back(*earlier);
  }
  return former;
}

}  // namespace windlass::audit
