#include "replay/flow.h"

#include <unordered_map>

namespace windlass::replay {

bool NeedsWriters(Uses uses) {
  constexpr Uses kOwnRows = use::kAdds | use::kEmpty | use::kEmptyProject | use::kRejects;
  const bool prunes = (uses & (use::kDelete | kOwnRows)) == use::kDelete;
  return (uses & use::kNeeds) != 0 || prunes;
}

Flow::Flow(const State& state)
    : outline_(state.outline), writes_(outline_->steps.size()), followers_(outline_->steps.size()) {
  effects_.reserve(outline_->steps.size());
  for (int step = 0; step < std::ssize(outline_->steps); ++step) {
    const auto writes = [&](Table& table) {
      table.writers.push_back(step);
      writes_[step].push_back(&table);
    };
    const Planned& planned = outline_->steps[step];
    const Effects& effects = *effects_.emplace_back(&state.EffectsOf(planned.id));
    bool reads = false;
    for (const auto& [name, uses] : effects.tables) {
      if ((uses & use::kWrites) != 0) writes(tables_[name]);
      if (!NeedsWriters(uses)) continue;
      tables_[name].readers.push_back(step);
      reads = true;
    }
    if (reads) unknown_writes_.readers.push_back(step);
    if (effects.writes_unknown) writes(unknown_writes_);
    if (effects.reads_unknown) unknown_reads_.readers.push_back(step);
    writes(unknown_reads_);
    for (const int before : planned.after) followers_[before].push_back(step);
  }
}

const Flow::Table& Flow::Of(std::string_view table) const {
  static const Table kUnlisted;
  const auto found = tables_.find(table);
  return found == tables_.end() ? kUnlisted : found->second;
}

std::vector<bool> Flow::Downstream(std::vector<int> seeds) const {
  std::vector<bool> marked(effects_.size());
  const auto mark = [&](int step) {
    if (marked[step]) return;
    marked[step] = true;
    seeds.push_back(step);
  };
  // How many of a table's last readers are marked. None is visited twice.
  std::unordered_map<const Table*, size_t> visited;
  while (!seeds.empty()) {
    const int step = seeds.back();
    seeds.pop_back();
    for (const int other : followers_[step]) mark(other);
    for (const Table* table : writes_[step]) {
      const std::vector<int>& others = table->readers;
      for (size_t& count = visited[table]; count < others.size(); ++count) {
        const int other = others[others.size() - 1 - count];
        if (other <= step) break;
        mark(other);
      }
    }
  }
  return marked;
}

}  // namespace windlass::replay
