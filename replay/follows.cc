#include "replay/follows.h"

#include <algorithm>
#include <deque>

#include "replay/state.h"

namespace windlass::replay {

Roster RosterOf(const plan::Plan& plan) {
  Roster roster{.follows = plan.follows};
  for (const plan::Step& step : plan.steps) {
    if (step.enabled && step.has_watermark()) roster.starts[step.id] = step.start;
  }
  return roster;
}

std::vector<std::string> FindCircle(const plan::Plan& plan, const Rosters& rosters) {
  std::map<std::string, std::string> reached_from;
  std::deque<std::string> open;
  const auto reach = [&](const std::string& from, const std::vector<std::string>& followed) {
    for (const std::string& other : followed) {
      if (reached_from.emplace(other, from).second) open.push_back(other);
    }
  };
  reach(plan.name, plan.follows);
  for (; !open.empty() && !reached_from.contains(plan.name); open.pop_front()) {
    const auto roster = rosters.find(open.front());
    if (roster != rosters.end()) reach(roster->first, roster->second.follows);
  }
  if (!reached_from.contains(plan.name)) return {};
  std::vector<std::string> circle = {plan.name};
  do {
    circle.push_back(reached_from.at(circle.back()));
  } while (circle.back() != plan.name);
  std::ranges::reverse(circle);
  return circle;
}

schemas::FollowedT FurthestBehind(
    const plan::Plan& plan, const Rosters& rosters,
    const std::map<std::string, std::map<std::string, Receipt>>& receipts) {
  schemas::FollowedT lowest;
  for (const std::string& other : plan.follows) {
    const auto roster = rosters.find(other);
    if (roster == rosters.end()) {
      schemas::FollowedT never;
      never.plan = other;
      return never;
    }
    const std::map<std::string, Receipt>& by_step = receipts.at(other);
    // Its next run may empty any of its tables.
    const bool reset_asked = by_step.contains(std::string(kResetId));
    for (const auto& [step, start] : roster->second.starts) {
      const auto receipt = by_step.find(step);
      const Time watermark = receipt == by_step.end() || reset_asked
                                 ? start
                                 : receipt->second.watermark.value_or(start);
      if (watermark >= lowest.watermark.value_or(kNever)) continue;
      lowest.plan = other;
      lowest.step = step;
      lowest.watermark = watermark;
    }
  }
  return lowest;
}

std::optional<Time> UntilFollowed(const plan::Plan& plan, const schemas::FollowedT& followed,
                                  std::optional<Time> until) {
  if (followed.plan.empty()) return until;
  Time limit = followed.watermark.value_or(plan.start);
  if (!followed.watermark) {
    for (const plan::Step& step : plan.steps) limit = std::min(limit, step.start);
  }
  return std::min(limit, until.value_or(kNever));
}

}  // namespace windlass::replay
