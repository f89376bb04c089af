#include "replay/staging.h"

#include <algorithm>
#include <set>

#include "plan/sql_habits.h"
#include "replay/dependencies.h"
#include "replay/graph.h"

namespace windlass::replay {
namespace {

// The plan's order, but with each step behind those in its `after`.
std::vector<int> RunningOrder(const std::vector<Planned>& steps) {
  std::vector<std::vector<int>> after(steps.size());
  std::ranges::transform(steps, after.begin(), &Planned::after);
  std::vector<int> order = AfterOrder(after);
  std::erase_if(order, [&steps](int step) { return steps[step].kind != StepKind::Windowed; });
  return order;
}

// A step that has only met quiet windows has written without changing a row.
constexpr Uses kFills = use::kAdds | use::kTouch;

// Whether its rows come from no query, but from files, each of which it loads once.
bool LoadsOnce(const plan::Step& step) {
  const plan::Traits traits = step.traits();
  return traits.evidence == plan::Evidence::kKeys && traits.scripts.empty() &&
         traits.source_scripts.empty() && !traits.runs_program;
}

// In its own SQL, or in a routine that it calls.
bool EmptiesOwnShare(const plan::Plan& plan, const plan::Step& step, const std::string& table,
                     Uses uses) {
  return plan::EmptiesShareOf(plan, step, table) ||
         ((uses & use::kEmptyProject) != 0 && !plan::NamesTable(plan, step, step.clear, table) &&
          !plan::NamesTable(plan, step, step.traits().scripts, table));
}

bool WritesElsewhere(const Effects& effects, std::string_view table) {
  return effects.writes_unknown || std::ranges::any_of(effects.tables, [table](const auto& other) {
           return other.first != table && (other.second & use::kWrites) != 0 &&
                  (other.second & use::kView) == 0;
         });
}

}  // namespace

// What is in one table at the point that the walk through the plan has reached.
struct Staging::Filling {
  int table = 0;
  int emptier = -1;
  int cleaner = -1;                         // the last step of the plan that only empties the table
  std::set<int> sharers;                    // the steps that empty their own share of it
  std::map<int, std::vector<Stage>> parts;  // by project
  bool windowed = false;                    // some of the parts depend on the window
  bool files = false;                       // some are loaded once, as files are
  std::vector<int> readers;
  int filled_at = -1;  // a place in the order
  // A step whose rows were thrown away unread, and the one that did that.
  std::optional<std::pair<int, int>> wasted;
  std::vector<int> early;  // the steps that read it before anything is put in
};

Staging::Staging(const plan::Plan& plan, const State& state)
    : plan_(&plan), state_(&state), staged_up_to_(kEarliest) {
  std::map<std::string_view, Filling> fillings = FindTables();
  if (fillings.empty()) return;
  roles_.resize(plan.steps.size());
  order_ = RunningOrder(state.outline->steps);
  places_.resize(plan.steps.size());
  for (int place = 0; place < std::ssize(order_); ++place) places_[order_[place]] = place;
  for (const int step : order_) {
    ids_.emplace(plan.steps[step].id, step);
    for (const std::string& former : plan.steps[step].was) ids_.emplace(former, step);
    Visit(step, fillings);
  }
  for (Role& role : roles_) {
    std::ranges::stable_sort(role.sources, {},
                             [this](const Stage& source) { return places_[source.step]; });
    for (std::vector<int>* steps : {&role.readers, &role.waits}) {
      std::ranges::sort(*steps);
      steps->erase(std::unique(steps->begin(), steps->end()), steps->end());
    }
  }
}

const Effects& Staging::EffectsOf(int step) const {
  return state_->EffectsOf(plan_->steps[step].id);
}

std::map<std::string_view, Staging::Filling> Staging::FindTables() {
  std::map<std::string_view, Filling> fillings;
  std::map<std::string_view, int> emptiers;
  for (int step = 0; step < std::ssize(plan_->steps); ++step) {
    if (state_->outline->steps[step].kind != StepKind::Windowed) continue;
    for (const auto& [name, uses] : EffectsOf(step).tables) {
      if ((uses & use::kView) != 0) continue;
      if ((uses & use::kEmpty) != 0) {
        Filling& filling = fillings[name];
        ++emptiers[name];
        // A step that reads a table and then empties it takes whatever has piled up there.
        if ((uses & (use::kAdds | use::kRead)) == 0) filling.cleaner = step;
      } else if ((uses & kFills) != 0 && (uses & (use::kDelete | use::kTouch)) != 0 &&
                 EmptiesOwnShare(*plan_, plan_->steps[step], name, uses)) {
        fillings[name].sharers.insert(step);
      }
    }
  }
  for (auto& [name, filling] : fillings) {
    filling.table = static_cast<int>(tables_.size());
    filling.emptier = filling.cleaner;
    tables_.push_back({.name = std::string(name), .shared = emptiers[name] > 1});
    if (tables_.back().shared) shared_.insert(name);
  }
  return fillings;
}

void Staging::Visit(int step, std::map<std::string_view, Filling>& fillings) {
  const Effects& effects = EffectsOf(step);
  const Planned& planned = state_->outline->steps[step];
  const Time watermark = WatermarkOf(planned, state_->Of(planned.id));
  std::vector<std::pair<Uses, Filling*>> writes;
  for (const auto& [name, uses] : effects.tables) {
    const auto found = fillings.find(name);
    if (found == fillings.end()) continue;
    Filling& filling = found->second;
    tables_[filling.table].steps.push_back(step);
    const bool empties = (uses & use::kEmpty) != 0;
    const bool adds = (uses & use::kAdds) != 0 || filling.sharers.contains(step);
    const bool reads =
        (uses & use::kRead) != 0 &&
        (empties || (!adds && ((uses & use::kWrites) == 0 || WritesElsewhere(effects, name))));
    if (reads) Read(step, filling, false);
    if (empties || (!reads && (uses & (kFills | use::kRewrites)) != 0)) {
      writes.emplace_back(uses, &filling);
    }
  }
  if (effects.reads_unknown) {
    unknown_reader_ = places_[step];
    // While it is level with the staging steps before it, the plan's order gives it their window,
    // unless another step takes the table over.
    std::set<std::string_view> guesses = shared_;
    for (const int before : planned.after) {
      for (const Stage& stage : roles_[before].writes) guesses.insert(tables_[stage.table].name);
    }
    if (watermark < staged_up_to_) {
      for (const Table& table : tables_) guesses.insert(table.name);
    }
    for (const std::string_view name : guesses) {
      if (effects.Of(name) == 0) Read(step, fillings.at(name), true);
    }
  }
  for (const auto& [uses, filling] : writes) Write(step, uses, *filling);
  if (!writes.empty()) staged_up_to_ = std::max(staged_up_to_, watermark);
}

void Staging::Read(int reader, Filling& filling, bool guessed) {
  const std::string& table = tables_[filling.table].name;
  if (filling.wasted && !guessed && Enabled(reader)) {
    const auto [lost, emptier] = *std::exchange(filling.wasted, std::nullopt);
    order_faults_.errors.push_back({.why = Why::kStagedInVain,
                                    .step = plan_->steps[lost].id,
                                    .steps = {plan_->steps[reader].id},
                                    .others = {plan_->steps[emptier].id},
                                    .tables = {table}});
  }
  filling.readers.push_back(reader);
  if (filling.filled_at < 0 && !guessed && Enabled(reader) &&
      (EffectsOf(reader).Of(table) & use::kEmpty) == 0) {
    filling.early.push_back(reader);
  }
  // Files belong to no window, so only a reader that would load them twice is tied to theirs.
  if (!filling.windowed && !(filling.files && !guessed && !BearsOtherRows(reader))) return;
  Role& role = roles_[reader];
  const size_t before = role.sources.size();
  // One project's steps are taken to read no rows that another project has added.
  const int project = plan_->steps[reader].project;
  for (const int own : {-1, project}) {
    const auto [begin, end] = project < 0 ? std::pair(filling.parts.begin(), filling.parts.end())
                                          : filling.parts.equal_range(own);
    for (auto it = begin; it != end; ++it) {
      role.sources.insert(role.sources.end(), it->second.begin(), it->second.end());
    }
    if (project < 0) break;
  }
  for (size_t i = before; i < role.sources.size(); ++i) {
    Stage& source = role.sources[i];
    source.guessed = guessed;
    roles_[source.step].readers.push_back(reader);
    if (source.emptier >= 0) roles_[source.emptier].readers.push_back(reader);
    if (Enabled(source.step)) role.waits.push_back(source.step);
  }
}

void Staging::Write(int step, Uses uses, Filling& filling) {
  Role& role = roles_[step];
  const std::string& table = tables_[filling.table].name;
  Stage stage{.kind = Stage::Kind::kAdds, .step = step, .table = filling.table};
  if ((uses & use::kEmpty) != 0) {
    stage.kind = (uses & kFills) != 0 ? Stage::Kind::kRefills : Stage::Kind::kEmpties;
    // A disabled step that stands beside an enabled one is its spare, and stages for nobody.
    if (!Enabled(step) && filling.filled_at >= 0 && filling.readers.empty()) {
      role.writes.push_back(stage);
      return;
    }
    for (const auto& [project, parts] : filling.parts) {
      for (const Stage& part : parts) {
        if (!Enabled(part.step)) continue;
        role.waits.push_back(part.step);
        if (filling.windowed && filling.readers.empty() && unknown_reader_ < filling.filled_at &&
            !WritesElsewhere(EffectsOf(part.step), table)) {
          filling.wasted = {part.step, step};
        }
      }
    }
    std::ranges::copy_if(filling.readers, std::back_inserter(role.waits),
                         [&](int reader) { return reader != step && Enabled(reader); });
    filling.parts.clear();
    filling.windowed = filling.files = false;
    filling.emptier = step;
    // The next step that empties the table waits for a disabled step's predecessors instead.
    if (Enabled(step)) filling.readers.clear();
  } else if (filling.sharers.contains(step)) {
    stage.kind = Stage::Kind::kShares;
  } else if (filling.emptier < 0) {
    return;  // its rows pile up
  }
  stage.emptier = filling.emptier;
  if (stage.kind == Stage::Kind::kAdds) tables_[filling.table].added_to = true;
  role.writes.push_back(stage);
  if (stage.kind == Stage::Kind::kEmpties) return;

  if (!stage.empties() && stage.emptier >= 0 && places_[stage.emptier] < places_[step]) {
    role.waits.push_back(stage.emptier);
  }
  filling.parts[stage.empties() ? -1 : plan_->steps[step].project].push_back(stage);
  if (Enabled(step)) filling.filled_at = places_[step];
  const bool windowed = EffectsOf(step).binds_window || !role.sources.empty();
  // In a shared table, a reader must find its own step's rows, whatever they depend on.
  filling.windowed = filling.windowed || windowed || tables_[filling.table].shared;
  filling.files = filling.files || LoadsOnce(plan_->steps[step]);
  if (!windowed || !Enabled(step)) return;
  for (const int reader : std::exchange(filling.early, {})) {
    order_faults_.warnings.push_back({.why = Why::kReadsBeforeStaging,
                                      .step = plan_->steps[reader].id,
                                      .steps = {plan_->steps[step].id},
                                      .tables = {table}});
  }
}

const Staging::Role& Staging::RoleOf(int step) const {
  static const Role none;
  return roles_.empty() ? none : roles_[step];
}

int Staging::Find(std::string_view id) const {
  const auto found = ids_.find(id);
  return found == ids_.end() ? -1 : found->second;
}

const Stage* Staging::WriteOf(int step, std::string_view table) const {
  for (const Stage& stage : RoleOf(step).writes) {
    if (tables_[stage.table].name == table) return &stage;
  }
  return nullptr;
}

bool Staging::CanRestage(int step) const {
  const plan::Step& planned = plan_->steps[step];
  const Effects& effects = EffectsOf(step);
  if (!planned.enabled || effects.writes_unknown || !planned.traits().restatable ||
      LoadsOnce(planned)) {
    return false;
  }
  return std::ranges::all_of(effects.tables, [&](const auto& table) {
    const auto& [name, uses] = table;
    if ((uses & (use::kAdds | use::kRewrites)) == 0 || (uses & use::kView) != 0) return true;
    const Stage* stage = WriteOf(step, name);
    if (stage == nullptr) {
      return !planned.clear.empty() && (uses & use::kAdds) != 0 &&
             (uses & (use::kDelete | use::kTouch)) != 0 &&
             (uses & (use::kUpsert | use::kUpdate)) == 0;
    }
    // What it reads before it empties a table must be staged too, or it is gone.
    return !stage->empties() || (uses & use::kRead) == 0 ||
           std::ranges::count(RoleOf(step).sources, stage->table, &Stage::table) > 0;
  });
}

bool Staging::RestagesAlone(const Stage& stage) const {
  return !tables_[stage.table].added_to && RoleOf(stage.step).sources.empty() &&
         CanRestage(stage.step);
}

bool Staging::BearsOtherRows(int reader) const {
  const plan::SqlHabits habits = plan::HabitsOf(*plan_, plan_->steps[reader]);
  if (habits.binds_window) return true;
  const Effects& effects = EffectsOf(reader);
  if (habits.adds_up || effects.writes_unknown || !RoleOf(reader).readers.empty()) return false;
  return std::ranges::all_of(effects.Accumulated(), [&](const std::string& table) {
    const Uses uses = effects.Of(table);
    const bool by_key = (uses & use::kUpsert) != 0 || habits.keyless;
    return (by_key && (uses & use::kUnkeyed) == 0) || habits.matches_rows ||
           (uses & use::kRead) != 0;
  });
}

void Staging::ReviewLookback(int reader, const Stage& source, Review& review) const {
  const plan::Step& reads = plan_->steps[reader];
  const plan::Step& stages = plan_->steps[source.step];
  if (source.guessed || !stages.enabled || stages.lookback == reads.lookback) return;
  // Without `:window_begin`, `lookback` does not change what it stages.
  const plan::SqlHabits habits = plan::HabitsOf(*plan_, stages);
  const bool by_window = habits.binds_window ? habits.binds_begin
                                             : !RoleOf(source.step).sources.empty() ||
                                                   EffectsOf(source.step).binds_window;
  if (!by_window) return;
  const bool may_be_right = stages.lookback > reads.lookback
                                ? BearsOtherRows(reader)
                                : reads.clear.empty() && RoleOf(reader).readers.empty();
  (may_be_right ? review.warnings : review.errors)
      .push_back({.why = Why::kOtherLookback,
                  .step = reads.id,
                  .steps = {stages.id},
                  .tables = {tables_[source.table].name}});
}

Staging::Review Staging::ReviewPlan() const {
  Review review = order_faults_;
  for (const int reader : order_) {
    if (!Enabled(reader)) continue;
    for (const Stage& source : roles_[reader].sources) {
      ReviewLookback(reader, source, review);
      const plan::Step& stages = plan_->steps[source.step];
      if (source.kind == Stage::Kind::kRefills && LoadsOnce(stages) && stages.clear.empty() &&
          !source.guessed && !BearsOtherRows(reader)) {
        review.warnings.push_back({.why = Why::kFilesStayStaged,
                                   .step = plan_->steps[reader].id,
                                   .steps = {stages.id},
                                   .tables = {tables_[source.table].name}});
      }
    }
  }
  return review;
}

}  // namespace windlass::replay
