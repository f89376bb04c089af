#include "replay/chain.h"

#include "replay/settle.h"

namespace windlass::replay {

std::vector<int> ChainFrom(const plan::Plan& plan, const State& state,
                           const StagingRecords& records, Agenda& agenda, int picked,
                           size_t longest, const std::function<bool(int step)>& is_whole) {
  const Staged staged(agenda.staging(), state, records);
  const std::function<bool(int)> fits = [&](int index) {
    const Node& node = agenda.graph().nodes()[index];
    if (!IsDueByItsWindow(agenda.graph().PlannedOf(node))) return false;
    const plan::Step& step = plan.steps[node.planned];
    const Staging::Role& role = agenda.staging().RoleOf(node.planned);
    // A time-out counts from the step's start, which nobody sees in a chain.
    return is_whole(node.planned) && !step.timeout && role.sources.empty() && role.writes.empty() &&
           !staged.LeftBehind(node.planned) && UsesLoadToken(state, state.Of(node.id), step);
  };
  std::vector<int> chain = {picked};
  if (plan.jobs > 1 || !fits(picked)) return chain;
  while (chain.size() < longest) {
    const std::optional<int> next = agenda.PickBehind(state, fits);
    if (!next) break;
    chain.push_back(*next);
  }
  return chain;
}

}  // namespace windlass::replay
