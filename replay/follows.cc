#include "replay/follows.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>

namespace windlass::replay {

Roster RosterOf(const plan::Plan& plan) {
  Roster roster{.follows = plan.follows};
  for (const plan::Step& step : plan.steps) {
    if (step.enabled && step.has_watermark()) {
      roster.starts[step.id] = step.start;
    } else if (step.has_watermark()) {
      roster.disabled.push_back(step.id);
    } else if (step.enabled && step.phase >= plan::Phase::kDimension) {
      roster.reports[step.id] = absl::AsciiStrToLower(step.name);
    }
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
    const std::vector<std::string>& follows, const Rosters& rosters,
    const std::map<std::string, std::map<std::string, Receipt>>& receipts) {
  schemas::FollowedT lowest;
  for (const std::string& other : follows) {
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

std::string StaleReport(const State& state, const Roster& roster,
                        const std::map<std::string, Receipt>& receipts) {
  if (roster.reports.empty()) return "";
  std::set<std::string> read;
  for (const Planned& planned : state.outline->steps) {
    if (!planned.enabled || planned.kind != StepKind::Windowed) continue;
    for (std::string table : state.EffectsOf(planned.id).With(use::kRead)) {
      std::erase_if(table, [](char c) { return c == '"' || c == '`'; });
      read.insert(absl::AsciiStrToLower(table));
    }
  }
  const auto receipt_of = [&receipts](const std::string& id) {
    const auto found = receipts.find(id);
    return found == receipts.end() ? Receipt() : found->second;
  };
  std::int64_t newest = 0;
  for (const auto& step : roster.starts) newest = std::max(newest, receipt_of(step.first).load);
  for (const auto& [id, table] : roster.reports) {
    if (!read.contains(table)) continue;
    const Receipt own = receipt_of(id);
    bool stale = own.commits == 0 || own.load < newest;
    for (int part = 1; part <= own.parts; ++part) {
      stale = stale || receipt_of(fmt::format("{}/{}", id, part)).load < newest;
    }
    if (stale) return id;
  }
  return "";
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
