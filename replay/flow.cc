#include "replay/flow.h"

#include <unordered_map>

namespace windlass::replay {

bool NeedsWriters(Uses uses) {
  constexpr Uses kOwnRows = use::kAdds | use::kEmpty | use::kEmptyProject | use::kRejects;
  const bool prunes = (uses & (use::kDelete | kOwnRows)) == use::kDelete;
  return (uses & use::kNeeds) != 0 || prunes;
}

Flow::Flow(const State& state)
    : outline_(state.outline),
      writes_(outline_->steps.size()),
      reads_(outline_->steps.size()),
      followers_(outline_->steps.size()) {
  effects_.reserve(outline_->steps.size());
  for (int step = 0; step < std::ssize(outline_->steps); ++step) {
    const auto writes = [&](Table& table) {
      table.writers.push_back(step);
      writes_[step].push_back(&table);
    };
    const auto reads = [&](Table& table) {
      table.readers.push_back(step);
      reads_[step].push_back(&table);
    };
    const Planned& planned = outline_->steps[step];
    const Effects& effects = *effects_.emplace_back(&state.EffectsOf(planned.id));
    for (const auto& [name, uses] : effects.tables) {
      if ((uses & use::kWrites) != 0) writes(tables_[name]);
      if (NeedsWriters(uses)) reads(tables_[name]);
    }
    if (!reads_[step].empty()) reads(unknown_writes_);
    if (effects.writes_unknown) writes(unknown_writes_);
    if (effects.reads_unknown) reads(unknown_reads_);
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
  return Walk(std::move(seeds), true);
}

std::vector<bool> Flow::Upstream(std::vector<int> seeds) const {
  return Walk(std::move(seeds), false);
}

std::vector<bool> Flow::Walk(std::vector<int> seeds, bool down) const {
  std::vector<bool> marked(effects_.size());
  const auto mark = [&](int step) {
    if (marked[step]) return;
    marked[step] = true;
    seeds.push_back(step);
  };
  // How many of a table's last readers, or first writers, are marked. None is visited twice.
  std::unordered_map<const Table*, size_t> visited;
  while (!seeds.empty()) {
    const int step = seeds.back();
    seeds.pop_back();
    for (const int other : down ? followers_[step] : outline_->steps[step].after) mark(other);
    for (const Table* table : down ? writes_[step] : reads_[step]) {
      const std::vector<int>& others = down ? table->readers : table->writers;
      for (size_t& count = visited[table]; count < others.size(); ++count) {
        const int other = others[down ? others.size() - 1 - count : count];
        if (down ? other <= step : other >= step) break;
        mark(other);
      }
    }
  }
  return marked;
}

}  // namespace windlass::replay
