#include "audit/actions.h"

#include <algorithm>
#include <array>
#include <utility>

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
    return absl::OkStatus();
  };
  absl::Status read;
  WL_TRY(reader.journal().ReadMarks(1, reader.state().event, journal::Direction::kBackward,
                                    [&](journal::EventNumber number) {
                                      if (actions.size() >= limit) return false;
                                      read = reader.journal().Read(number, number, take);
                                      return read.ok();
                                    }));
  WL_TRY(read);
  std::ranges::reverse(actions);
  return actions;
}

}  // namespace windlass::audit
