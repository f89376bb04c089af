#include "engine/effects/keeper.h"

#include <algorithm>
#include <utility>

#include "cubes/rewrites.h"
#include "database/tables.h"
#include "database/witness.h"
#include "engine/connections.h"
#include "engine/effects/analysis.h"
#include "engine/effects/hazards.h"
#include "plan/sql_habits.h"
#include "replay/late_rows.h"

namespace windlass::engine {
namespace {

bool WritesAny(const Effects& effects, Uses uses) {
  return std::ranges::any_of(effects.tables,
                             [uses](const auto& table) { return (table.second & uses) != 0; });
}

bool HasUnfilled(const Effects& effects) {
  return std::ranges::any_of(effects.tables, [](const auto& table) {
    return BuildsUp(table.second) && (table.second & use::kFilled) == 0;
  });
}

// A table that only the database saw emptied was not, this time.
bool DisproveEmptying(const Effects& found, const Effects& observed, Effects& seen) {
  bool disproved = false;
  for (auto& [name, uses] : seen.tables) {
    const Uses now = observed.Of(name);
    if ((uses & ~found.Of(name) & ~now & use::kEmpty) == 0 || (now & use::kAdds) == 0) continue;
    uses = (uses & ~use::kEmpty) | use::kDelete;
    disproved = true;
  }
  return disproved;
}

// Only for the steps that may read a staging table, since it costs a look at each table's keys.
absl::Status NoteUnkeyed(const plan::Plan& plan, database::Connection& warehouse,
                         std::vector<EffectsKeeper::Step>& steps) {
  std::set<std::string_view> deleted_from;
  for (const EffectsKeeper::Step& step : steps) {
    for (const auto& [name, uses] : step.found.effects.tables) {
      if ((uses & (use::kEmpty | use::kDelete)) != 0) deleted_from.insert(name);
    }
  }
  const auto may_be_staged = [&deleted_from](const auto& table) {
    return (table.second & use::kRead) != 0 && deleted_from.contains(table.first);
  };
  for (size_t i = 0; i < steps.size(); ++i) {
    Effects& effects = steps[i].found.effects;
    if (std::ranges::none_of(effects.tables, may_be_staged) ||
        !plan::HabitsOf(plan, plan.steps[i]).keyless) {
      continue;
    }
    for (const std::string& name : effects.Accumulated()) {
      WL_ASSIGN(const std::optional<database::Table> table, warehouse.tables().Describe(name));
      if (table && table->unique_keys.empty()) effects.tables[name] |= use::kUnkeyed;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status EffectsKeeper::Load(database::Connection& warehouse, bool installed) {
  witnessed_ = warehouse.witness() != nullptr;
  installed_ = installed && witnessed_;
  ++loads_;
  unplanned_.clear();
  if (installed_) {
    WL_TRY(staging_.Start(warehouse, plan_.name));
    WL_ASSIGN(unplanned_, ReadEffectsRecords(warehouse, plan_.name));
  }
  has_records_ = !unplanned_.empty();
  has_cubes_ = std::ranges::any_of(
      plan_.steps, [](const plan::Step& step) { return step.traits().partitioned; });
  const auto keeps_own = [](const plan::Step& step) { return KeepsOwnTables(step.traits()); };
  if (installed_ && !has_cubes_ && std::ranges::any_of(plan_.steps, keeps_own)) {
    WL_ASSIGN(const auto reports, warehouse.tables().Describe("windlass_reports"));
    has_cubes_ = reports.has_value();
  }
  steps_.assign(plan_.steps.size(), {});
  for (size_t i = 0; i < steps_.size(); ++i) {
    const plan::Step& step = plan_.steps[i];
    steps_[i].digest = DigestWithNames(plan_, step, recorder_.state().outline->steps[i].digest);
    auto record = unplanned_.extract(step.id);
    for (const std::string& former : step.was) {
      if (record.empty()) record = unplanned_.extract(former);
    }
    steps_[i].stored = !record.empty();
    if (steps_[i].stored) steps_[i].record = std::move(record.mapped());
  }
  WL_TRY(Refresh(warehouse));
  if (installed_) staging_.Follow(replay::Staging(plan_, recorder_.state()));
  return absl::OkStatus();
}

absl::Status EffectsKeeper::DoubtStaging(database::Connection& warehouse,
                                         replay::StagingRecords& records) const {
  return installed_ ? staging_.Doubt(warehouse, plan_, recorder_.state(), records)
                    : absl::OkStatus();
}

absl::Status EffectsKeeper::Refresh(database::Connection& warehouse) {
  constexpr Duration kTimesItsCost = 50;
  const Time began = SteadyTime();
  stale_ = false;
  holds_rows_.clear();
  // Each round may show SQL that leads to further schemas.
  for (size_t known = SIZE_MAX; known != schemas_.size();) {
    known = schemas_.size();
    WL_TRY(Analyse(warehouse));
  }
  if (witnessed_) old_at_ = SteadyTime() + kTimesItsCost * (SteadyTime() - began);
  return Journal();
}

absl::Status EffectsKeeper::FollowOtherPlans(database::Connection& warehouse) {
  const auto is_cube = [](const plan::Step& step) {
    return step.enabled && step.traits().partitioned;
  };
  if (!installed_ || std::ranges::none_of(plan_.steps, is_cube)) return absl::OkStatus();
  // Without the other plans' own reports, or two plans with cubes would keep each other busy.
  // Counters begin again when receipts are lost, so the tokens count too.
  WL_ASSIGN(
      const database::Rows moves,
      warehouse.Query(
          fmt::format(
              "SELECT sum(counter + token % 1000000007) FROM {} WHERE plan <> :plan AND step NOT "
              "LIKE 'cube/%' AND step NOT LIKE 'dimension/%'",
              warehouse.receipts().Qualified("windlass_receipts")),
          {{"plan", plan_.name}}, 1));
  const Scalar& sum = moves.values.at(0).at(0);
  const std::string mark = sum == Scalar() ? "" : FormatScalar(sum);
  schemas::EffectsFoundT event;
  for (int i = 0; i < std::ssize(steps_); ++i) {
    if (!is_cube(plan_.steps[i]) || steps_[i].record.digest == mark) continue;
    steps_[i].record.digest = mark;
    MarkDirty(i);
    event.other_plans_loaded = true;
  }
  if (!event.other_plans_loaded) return absl::OkStatus();
  WL_TRY(recorder_.Record(event));
  return recorder_.Sync();
}

absl::Status EffectsKeeper::GuardEnvironments(const Context& context,
                                              database::Connection& warehouse,
                                              const std::vector<int>* emptying) {
  if (!plan_.has_environments) return absl::OkStatus();
  if (!others_) {
    WL_ASSIGN(others_, OtherEnvironments::Find(context, warehouse, *catalog_));
  }
  for (int i = 0; i < std::ssize(steps_); ++i) {
    const plan::Step& step = plan_.steps[i];
    const bool emptied =
        emptying != nullptr && !step.targets.empty() && std::ranges::binary_search(*emptying, i);
    if (emptying == nullptr ? !step.enabled : !emptied) continue;
    WL_TRY(others_->Guard(plan_, step, steps_[i].best, *catalog_, emptied || MayBeWatched(step)));
  }
  return absl::OkStatus();
}

bool EffectsKeeper::old() const { return old_at_ != kNever && SteadyTime() > old_at_; }

absl::Status EffectsKeeper::Analyse(database::Connection& warehouse) {
  if (witnessed_) {
    WL_ASSIGN(catalog_, warehouse.witness()->ReadCatalog(schemas_));
  } else {
    catalog_ = std::make_shared<sql::Catalog>(warehouse.dialect());
  }
  for (int i = 0; i < std::ssize(steps_); ++i) {
    WL_ASSIGN(steps_[i].found,
              engine::Analyse(plan_, plan_.steps[i], *catalog_, installed_ ? &warehouse : nullptr));
    schemas_.merge(steps_[i].found.schemas);
  }
  if (witnessed_) WL_TRY(NoteUnkeyed(plan_, warehouse, steps_));
  NoteHazards(plan_, *catalog_, steps_);
  if (witnessed_) NoteAwaitedTables(plan_, recorder_.state(), *catalog_, steps_);
  InheritLostRows();
  for (int i = 0; i < std::ssize(steps_); ++i) Combine(i);
  return absl::OkStatus();
}

// All receipts are lost, and with them that of a step which has left the plan. A new step that may
// write its tables may be that step under another name, and so counts as one whose receipt is lost.
void EffectsKeeper::InheritLostRows() {
  const auto has_receipt = [](const replay::StepState& step) { return step.receipt.exists(); };
  if (unplanned_.empty() || std::ranges::any_of(recorder_.state().steps, has_receipt)) return;
  std::set<std::string> tables;
  for (const auto& [id, gone] : unplanned_) {
    if (!gone.ran() || gone.forgotten) continue;
    for (std::string& table : BuiltUp(gone.seen)) tables.insert(std::move(table));
  }
  // A table that is missing may have a new name too.
  const auto is_missing = [this](const std::string& table) { return Find(table) == nullptr; };
  const bool moved = witnessed_ && std::ranges::any_of(tables, is_missing);
  for (int i = 0; i < std::ssize(steps_) && !tables.empty(); ++i) {
    const plan::Step& step = plan_.steps[i];
    Step& own = steps_[i];
    const Effects& found = own.found.effects;
    const auto writes = [&found](const std::string& table) {
      return (found.Of(table) & use::kWrites) != 0;
    };
    const bool unknown = found.writes_unknown && !step.names_targets && step.targets.empty();
    const bool heir = moved || unknown || std::ranges::any_of(tables, writes);
    if (own.stored || !step.has_watermark() || !heir) continue;
    own.record.loaded = true;
    MarkDirty(i);  // it may be disabled until the other steps have receipts again
  }
}

void EffectsKeeper::Combine(int step) {
  static const Effects kNothing;
  Step& own = steps_[step];
  const bool same = own.record.digest == own.digest;
  own.best = BestKnown(plan_.steps[step], own.found.effects, same ? own.record.seen : kNothing,
                       same && own.record.watched);
  const Receipt& receipt = recorder_.state().Of(plan_.steps[step].id).receipt;
  const bool reset = own.record.reset_counter != receipt.reset_counter;
  // Its receipt is lost, and this is all that tells a reset of its rows.
  const bool lost = own.record.ran() && !receipt.watermark && receipt.reset_counter == 0;
  for (auto& [name, uses] : own.best.tables) {
    uses = (uses & ~use::kFilled) | (reset ? 0 : own.record.seen.Of(name) & use::kFilled);
    if (lost && (uses & (use::kAdds | use::kUpdate)) != 0) uses |= use::kFilled;
  }
}

absl::Status EffectsKeeper::Journal() {
  const replay::State& state = recorder_.state();
  schemas::EffectsFoundT event;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const std::string& id = plan_.steps[i].id;
    if (state.EffectsOf(id) != steps_[i].best)
      event.steps.push_back(replay::Pack(id, steps_[i].best));
  }
  for (const auto& [id, record] : unplanned_) {
    if (!state.effects.contains(id) && record.ran() && !record.forgotten)
      event.steps.push_back(replay::Pack(id, record.seen));
  }
  if (event.steps.empty()) return absl::OkStatus();
  WL_TRY(recorder_.Record(event));
  if (installed_) staging_.Follow(replay::Staging(plan_, state));
  return absl::OkStatus();
}

bool EffectsKeeper::Watches(int step) const {
  // What an action does to its own tables matters only to cubes, and to other environments.
  if (!has_cubes_ && !plan_.has_environments && KeepsOwnTables(plan_.steps[step].traits())) {
    return false;
  }
  return steps_[step].found.indirect || stale_;
}

bool EffectsKeeper::Traces(int step) const {
  return witnessed_ && plan_.steps[step].phase < plan::Phase::kDimension &&
         (Watches(step) || steps_[step].best.Rewrites());
}

// Whether only its receipt would show that its next commit has put rows into its tables.
bool EffectsKeeper::IsUnrecorded(int step) const {
  const plan::Step& planned = plan_.steps[step];
  return installed_ && !steps_[step].record.loaded && planned.has_watermark() && planned.atomic() &&
         !KeepsOwnTables(planned.traits());
}

void EffectsKeeper::FindLateTables() { late_ = replay::LateTables(recorder_.state()); }

absl::Status EffectsKeeper::NoteLateRows(int step, loaders::Attempt& attempt) const {
  const auto late = late_.find(step);
  return late == late_.end() ? absl::OkStatus()
                             : cubes::NoteLateRows(attempt, *catalog_, late->second);
}

bool EffectsKeeper::NeedsRun(int step) const {
  return Traces(step) || late_.contains(step) || staging_.Concerns(step);
}

std::string EffectsKeeper::NoteBegunSql(int step, const loaders::Attempt& attempt,
                                        Bindings& bindings) const {
  if (!IsUnrecorded(step) || attempt.window.end <= attempt.step.start) return "";
  EffectsRecord record = steps_[step].record;
  record.begun = true;
  return EffectsRecordSql(attempt.warehouse, plan_.name, {attempt.step.id, &record}, bindings);
}

absl::Status EffectsKeeper::Run(int step, bool first, const loaders::Loader& loader,
                                loaders::Attempt& attempt) {
  WL_TRY(NoteLateRows(step, attempt));
  if (Traces(step)) {
    const Effects may = steps_[step].best;
    WL_TRY(cubes::RecordingRewrites(attempt, *catalog_, may,
                                    [&] { return Watch(step, first, loader, attempt); }));
  } else {
    WL_TRY(loader.Run(attempt));
  }
  Bindings values;
  if (const std::string sql = NoteBegunSql(step, attempt, values); !sql.empty()) {
    WL_TRY(attempt.warehouse.Execute(sql, values).status());
  }
  absl::Status staged = staging_.AfterWork(step, attempt);
  if (staged.ok() || attempt.step.atomic()) return staged;
  return loaders::InDoubt(std::move(staged));
}

// Returns what the attempt may have done.
absl::StatusOr<Effects> EffectsKeeper::Watch(int step, bool first, const loaders::Loader& loader,
                                             loaders::Attempt& attempt) {
  Step& own = steps_[step];
  const plan::Traits traits = attempt.step.traits();
  database::Witness& witness = *attempt.warehouse.witness();
  bool watching = Watches(step) && traits.evidence != plan::Evidence::kNone;
  if (watching) {
    WL_ASSIGN(watching, witness.Start(traits.atomic));
  }
  if (others_ && !watching) WL_TRY(others_->Guard(plan_, attempt.step, own.best, *catalog_, false));
  if (absl::Status ran = loader.Run(attempt); !ran.ok()) {
    if (watching) witness.Cancel();
    return ran;
  }
  if (!watching) return own.best;
  WL_ASSIGN(Effects observed, witness.Finish(*catalog_));
  if (others_) WL_TRY(others_->Guard(plan_, attempt.step, observed, *catalog_, true));
  if (KeepsOwnTables(traits)) return observed;

  const Effects& found = own.found.effects;
  const Effects news = News(found, own.best, observed);
  Effects done = found;
  done.Add(observed);
  done.writes_unknown = false;
  // Earlier commits, which nobody watched, may have done more than a quiet window shows.
  const bool conclusive = first || WritesAny(observed, use::kAdds | use::kRewrites);
  const bool same = own.record.digest == own.digest;
  const bool settles =
      (found.reads_unknown || found.writes_unknown) && conclusive && !(same && own.record.watched);
  const bool disproved = same && DisproveEmptying(found, observed, own.record.seen);
  if (news.tables.empty() && !settles && !disproved) return done;
  {
    const auto hold = recorder_.Hold();
    Update(step);
    own.record.seen.Add(news);
    own.record.watched = own.record.watched || settles;
    Combine(step);
  }
  own.dirty = unsaved_ = true;  // the transaction may yet roll back
  if (!traits.atomic) return done;
  const StepRecord record(attempt.step.id, &own.record);
  WL_TRY(WriteEffectsRecords(attempt.warehouse, plan_.name, {&record, 1}));
  return done;
}

void EffectsKeeper::Committed(int step, std::int64_t rows) {
  const plan::Step& planned = plan_.steps[step];
  if (!witnessed_ || planned.phase >= plan::Phase::kDimension) return;
  Step& own = steps_[step];
  const bool setup = planned.phase == plan::Phase::kSetup;
  if (setup || own.found.defines) stale_ = true;
  if (setup) return;
  // Its first commit makes its tables, even if they are empty.
  const bool made = (rows > 0 || !own.record.loaded) && KeepsOwnTables(planned.traits());
  const bool added = made || ((rows > 0 || own.found.indirect) && HasUnfilled(own.best));
  if (own.record.loaded && own.record.digest == own.digest && !added) return;
  own.added = own.added || added;
  own.committed = unsaved_ = true;
}

void EffectsKeeper::Update(int step) {
  Step& own = steps_[step];
  EffectsRecord& record = own.record;
  const auto set = [&own](auto& field, const auto& value) {
    own.dirty = own.dirty || field != value;
    field = value;
  };
  if (record.digest != own.digest) {
    std::erase_if(record.identities,
                  [&](const auto& table) { return own.best.Of(table.first) == 0; });
    record.seen = {};
    for (const auto& table : record.identities) record.seen.tables[table.first] = use::kFilled;
    record.watched = false;
    set(record.digest, own.digest);
  }
  const Receipt& receipt = recorder_.state().Of(plan_.steps[step].id).receipt;
  if (record.reset_counter != receipt.reset_counter) {
    for (auto& [name, uses] : record.seen.tables) uses &= ~use::kFilled;
    record.identities.clear();
    set(record.reset_counter, receipt.reset_counter);
  }
  set(record.loaded, receipt.watermark.has_value());
  set(record.begun, false);
  set(record.forgotten, false);
  set(record.seen.binds_window, own.best.binds_window);
  set(record.seen.writes_unknown, own.best.writes_unknown);
  for (const auto& [name, uses] : own.best.tables) {
    constexpr Uses kKept = use::kWrites | use::kView;
    if ((uses & use::kWrites) == 0) continue;
    Uses& kept = record.seen.tables[name];
    set(kept, (kept & ~kKept) | (uses & kKept));
  }
  if (own.dirty) unsaved_ = true;
}

const sql::Relation* EffectsKeeper::Find(const std::string& table) const {
  const absl::StatusOr<sql::TableName> name = sql::ParseTableName(table);
  return name.ok() ? catalog_->Find(*name, catalog_->path) : nullptr;
}

absl::StatusOr<bool> EffectsKeeper::HoldsRows(database::Connection& warehouse,
                                              const std::string& table) {
  if (const auto known = holds_rows_.find(table); known != holds_rows_.end()) return known->second;
  const sql::Relation* relation = Find(table);
  if (relation == nullptr) return false;
  const sql::Dialect& dialect = warehouse.dialect();
  WL_ASSIGN(const database::Rows rows,
            warehouse.Query(
                fmt::format("SELECT 1 FROM {}.{}{}", sql::QuoteName(dialect, relation->schema),
                            sql::QuoteName(dialect, relation->name), dialect.FirstRowOnly()),
                {}, 1));
  return holds_rows_[table] = !rows.values.empty();
}

absl::StatusOr<bool> EffectsKeeper::MayHoldRows(database::Connection& warehouse,
                                                const std::string& table) {
  absl::StatusOr<bool> holds = HoldsRows(warehouse, table);
  if (holds.ok() || !warehouse.alive() || absl::IsCancelled(holds.status())) return holds;
  return true;
}

absl::Status EffectsKeeper::NoteFilled(database::Connection& warehouse, int step) {
  Step& own = steps_[step];
  for (const std::string& table : BuiltUp(own.best)) {
    if (own.record.identities.contains(table)) continue;
    WL_ASSIGN(const bool holds, MayHoldRows(warehouse, table));
    if (!holds) continue;
    own.record.seen.tables[table] |= use::kFilled;
    own.record.identities[table] = Find(table)->identity;
    own.dirty = unsaved_ = true;
  }
  return absl::OkStatus();
}

absl::Status EffectsKeeper::Save(database::Connection& warehouse) {
  if (!unsaved_) return absl::OkStatus();
  holds_rows_.clear();
  const auto made_tables = [this](const Step& step) {
    return step.added && (KeepsOwnTables(plan_.steps[&step - steps_.data()].traits()) ||
                          std::ranges::any_of(BuiltUp(step.best), [this](const auto& table) {
                            return Find(table) == nullptr;
                          }));
  };
  if (std::ranges::any_of(steps_, made_tables)) {
    const bool stale = stale_;
    WL_TRY(Refresh(warehouse));
    stale_ = stale;
  }
  std::vector<StepRecord> records;
  bool identities = false;
  for (int i = 0; i < std::ssize(steps_); ++i) {
    Step& own = steps_[i];
    if (std::exchange(own.committed, false)) Update(i);
    if (std::exchange(own.added, false)) WL_TRY(NoteFilled(warehouse, i));
    if (!own.dirty) continue;
    Combine(i);
    records.emplace_back(plan_.steps[i].id, &own.record);
    identities = identities || !own.record.identities.empty();
  }
  if (!records.empty() && installed_ && !recorder_.previewing()) {
    WL_TRY(CommitLater(warehouse, [&] {
      WL_TRY(WriteEffectsRecords(warehouse, plan_.name, records));
      return identities ? warehouse.witness()->ReserveIdentities() : absl::OkStatus();
    }));
  }
  for (Step& own : steps_) own.stored = std::exchange(own.dirty, false) || own.stored;
  unsaved_ = false;
  holds_rows_.clear();
  return Journal();
}

}  // namespace windlass::engine
