#include "plan/cycle.h"

#include <algorithm>
#include <cstdint>

namespace windlass::plan {
namespace {

// The steps of a cycle, each waiting for the next and the last for the first; or none.
//
// A depth-first search with its own stack. Barriers cover prefixes of the steps, so one index,
// below which all steps are cleared, keeps the search linear.
std::vector<int> FindCycle(const std::vector<Step>& steps) {
  enum class Mark : std::uint8_t { kNew, kOnPath, kCleared };
  const int count = static_cast<int>(steps.size());
  std::vector<Mark> marks(count, Mark::kNew);
  std::vector<size_t> followed(count, 0);
  std::vector<int> path;
  for (int cleared = 0; cleared < count;) {
    if (marks[cleared] == Mark::kCleared) {
      ++cleared;
      continue;
    }
    int next = cleared;
    if (!path.empty() && steps[path.back()].barrier <= cleared) {
      const int at = path.back();
      if (followed[at] == steps[at].after.size()) {
        marks[at] = Mark::kCleared;
        path.pop_back();
        continue;
      }
      next = steps[at].after[followed[at]++];
    }
    if (marks[next] == Mark::kOnPath) return {std::ranges::find(path, next), path.end()};
    if (marks[next] == Mark::kNew) {
      marks[next] = Mark::kOnPath;
      path.push_back(next);
    }
  }
  return {};
}

}  // namespace

void ReportCycle(const std::vector<Step>& steps, Mistakes& mistakes) {
  const std::vector<int> cycle = FindCycle(steps);
  if (cycle.empty()) return;
  constexpr size_t kEnds = 8;
  std::string path;
  for (size_t i = 0; i < cycle.size(); ++i) {
    if (i < kEnds || cycle.size() - i <= kEnds) path += steps[cycle[i]].id + " -> ";
    if (i == kEnds && cycle.size() > 2 * kEnds) path += "… -> ";
  }
  const Step& first = steps[cycle.front()];
  const Step& last = steps[cycle.back()];
  const std::string advice =
      cycle.front() < last.barrier
          ? fmt::format("; `{}` has no `after`, so it waits for every earlier step", last.id)
          : "";
  mistakes.Add(first.line, "steps wait for each other in a cycle: {}{}{}", path, first.id, advice);
}

}  // namespace windlass::plan
