#include "replay/staged.h"

#include <algorithm>
#include <span>

#include "base/sha256.h"
#include "replay/amend.h"
#include "replay/graph.h"
#include "replay/window.h"

namespace windlass::replay {
namespace {

constexpr std::string_view kRecordPrefix = "staged/";

// The part of `window` that the step has rows for. It is empty if the step starts later.
Window FromStart(const plan::Step& step, Window window) {
  return {std::min(std::max(window.begin, step.start), window.end), window.end};
}

Window AsBound(const plan::Step& step, Window window) {
  return window.empty() ? window : Window{window.begin - step.lookback, window.end};
}

// Whether a setup step has emptied the table since the step last ran.
bool EmptiedBySetup(const State& state, const StepState& own, std::string_view table) {
  for (const Planned& planned : state.outline->steps) {
    if (planned.kind != StepKind::Setup) break;
    const StepState& setup = state.Of(planned.id);
    if (setup.completed_event > own.completed_event && setup.receipt.load >= own.receipt.load &&
        (state.EffectsOf(planned.id).Of(table) & use::kEmpty) != 0) {
      return true;
    }
  }
  return false;
}

// How far the steps so far have loaded each table, as a walk in running order finds it.
class Loaded {
 public:
  Loaded(const Staging& staging, const State& state) : staging_(staging), state_(state) {}

  void Add(int step) {
    const plan::Step& planned = staging_.plan().steps[step];
    const Effects& effects = state_.EffectsOf(planned.id);
    const Time watermark = WatermarkOf(state_, planned);
    const auto note = [&](std::string_view name) {
      Time& lowest = tables_.try_emplace(name, kNever).first->second;
      lowest = std::min(lowest, watermark);
    };
    all_ = std::min(all_, watermark);
    if (effects.writes_unknown) note("");
    for (const auto& [name, uses] : effects.tables) {
      if ((uses & (use::kWrites | use::kMayMake)) != 0 && staging_.WriteOf(step, name) == nullptr)
        note(name);
    }
  }

  // Whether the reader has all that it needs up to `end`, its staging tables aside.
  bool Suffices(int reader, Time end) const {
    const std::vector<plan::Step>& steps = staging_.plan().steps;
    const Effects& effects = state_.EffectsOf(steps[reader].id);
    const auto behind = [&](std::string_view name) {
      const auto found = tables_.find(name);
      return found != tables_.end() && found->second < end;
    };
    const auto needs_more = [&](const auto& table) {
      return use::OnlyReads(table.second) && behind(table.first);
    };
    const auto waits = [&](int step) {
      return steps[step].enabled && steps[step].has_watermark() &&
             WatermarkOf(state_, steps[step]) < end;
    };
    return !(effects.reads_unknown && all_ < end) && !behind("") &&
           std::ranges::none_of(effects.tables, needs_more) &&
           std::ranges::none_of(steps[reader].after, waits);
  }

 private:
  const Staging& staging_;
  const State& state_;
  std::map<std::string_view, Time> tables_;  // "" stands for unknown writes
  Time all_ = kNever;
};

}  // namespace

std::string RecordId(std::string_view table, std::string_view step) {
  constexpr size_t kLongest = 160;  // so that it fits the receipts' key in every database
  std::string name = step.empty() ? std::string(table) : fmt::format("{}/{}", table, step);
  if (name.size() > kLongest) name = HexSha256(name);
  return fmt::format("{}{}", kRecordPrefix, name);
}

StagingRecords TakeStagingRecords(std::map<std::string, Receipt>& receipts) {
  StagingRecords records;
  auto next = receipts.lower_bound(std::string(kRecordPrefix));
  while (next != receipts.end() && next->first.starts_with(kRecordPrefix)) {
    records.insert(receipts.extract(next++));
  }
  return records;
}

StagingRecords RecordsAfterForgetting(const StagingRecords& records, const std::string& id) {
  StagingRecords after;
  for (const auto& [record_id, record] : records) {
    // To call a reset off changes nothing of what an earlier one has emptied.
    if (record.note != id || id == kResetId) continue;
    const bool own_rows = record_id.ends_with("/" + id);
    after[record_id] =
        own_rows ? Receipt() : Receipt{.counter = record.counter + 1, .token = record.token};
  }
  return after;
}

Time Staged::WatermarkAt(int step) const {
  return WatermarkOf(state_.outline->steps[step], StateAt(step));
}

const Receipt* Staged::Record(const std::string& id) const {
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : &found->second;
}

const Receipt* Staged::TableRecord(int table) const {
  return Record(RecordId(staging_.tables()[table].name));
}

const Receipt* Staged::OwnRecord(const Stage& stage) const {
  const std::string& table = staging_.tables()[stage.table].name;
  const Receipt* newest = Record(RecordId(table, StepAt(stage.step).id));
  for (const std::string& former : StepAt(stage.step).was) {
    const Receipt* record = Record(RecordId(table, former));
    if (record != nullptr && (newest == nullptr || record->load > newest->load)) newest = record;
  }
  return newest;
}

const Receipt* Staged::RecordOf(const Stage& stage) const {
  return stage.empties() ? TableRecord(stage.table) : OwnRecord(stage);
}

StagingRecords Staged::RecordsAfter(int step, const Receipt& receipt) const {
  StagingRecords after;
  const plan::Step& planned = StepAt(step);
  for (const Stage& stage : staging_.RoleOf(step).writes) {
    const std::string id =
        RecordId(staging_.tables()[stage.table].name, stage.empties() ? "" : planned.id);
    const Receipt* before = Record(id);
    Receipt record{.counter = before == nullptr ? 1 : before->counter + 1,
                   .token = receipt.token,
                   .commits = receipt.commits,
                   .load = receipt.load,
                   .window = AsBound(planned, receipt.window),
                   .digest = state_.outline->steps[step].digest,
                   .note = planned.id};
    if (receipt.watermark == StateAt(step).receipt.watermark) record.restated = receipt.window;
    if (const Receipt* emptied = TableRecord(stage.table); !stage.empties() && emptied != nullptr) {
      record.reset_counter = emptied->counter;
    }
    // Rows that go on top of its own earlier ones make up no single window.
    if (stage.kind == Stage::Kind::kAdds && HeldBy(stage).what != Held::What::kNothing &&
        (OwnRecord(stage) != nullptr || record.reset_counter != 0)) {
      record.commits = 0;
    }
    after.emplace(id, std::move(record));
  }
  return after;
}

std::map<std::string, std::int64_t> Staged::RecordsRead(int reader) const {
  std::map<std::string, std::int64_t> tokens;
  const Staging::Role& role = staging_.RoleOf(reader);
  for (const Stage& source : role.sources) {
    if (source.guessed) continue;
    const std::string& table = staging_.tables()[source.table].name;
    tokens[RecordId(table)];
    if (!source.empties()) tokens[RecordId(table, StepAt(source.step).id)];
  }
  for (const Stage& stage : role.writes) {
    tokens.erase(
        RecordId(staging_.tables()[stage.table].name, stage.empties() ? "" : StepAt(reader).id));
  }
  for (auto& [id, token] : tokens) {
    if (const Receipt* record = Record(id)) token = record->token;
  }
  return tokens;
}

StagingRecords Staged::RecordsAfterReset(const std::set<std::string>& tables,
                                         std::int64_t token) const {
  StagingRecords after;
  for (const Staging::Table& table : staging_.tables()) {
    if (!tables.contains(table.name)) continue;
    const Receipt* before = Record(RecordId(table.name));
    after[RecordId(table.name)] = {.counter = before == nullptr ? 1 : before->counter + 1,
                                   .token = token,
                                   .note = std::string(kResetId)};
  }
  return after;
}

// For a table without a record: an older windlass filled it, or the step was not yet known to
// stage.
Staged::Held Staged::HeldByReceipt(const Stage& stage) const {
  const Receipt& own = StateAt(stage.step).receipt;
  if (!own.watermark) return {Held::What::kNothing};
  const bool skipped = !own.gaps.empty() && own.gaps.back().end == own.window.end;
  const bool overwritten = staging_.tables()[stage.table].shared && staging_.CanRestage(stage.step);
  if (skipped || overwritten || own.pending) return {};
  return {Held::What::kWindow, AsBound(StepAt(stage.step), own.window)};
}

Staged::Held Staged::HeldBy(const Stage& stage) const {
  const StepState& own = StateAt(stage.step);
  const Receipt* emptied = TableRecord(stage.table);
  const Receipt* record = stage.empties() ? emptied : OwnRecord(stage);
  const bool unrecorded = record == nullptr && emptied == nullptr;
  // Its last commit has records, but of other tables: the plan named those then.
  const auto is_last = [&own](const auto& other) {
    return other.second.note == own.id && other.second.commits == own.receipt.commits;
  };
  if (own.receipt.watermark && (EmptiedBySetup(state_, own, staging_.tables()[stage.table].name) ||
                                (unrecorded && std::ranges::any_of(records_, is_last)))) {
    return {};
  }
  if (unrecorded) return HeldByReceipt(stage);
  const bool current = record != nullptr && staging_.Find(record->note) == stage.step &&
                       record->commits == own.receipt.commits;
  const bool emptied_since = !stage.empties() && emptied != nullptr &&
                             (record == nullptr || record->reset_counter != emptied->counter);
  if (!emptied_since) {
    if (record->note == kResetId) return {Held::What::kNothing};
    if (!current) return {};
    return {record->window.empty() ? Held::What::kNothing : Held::What::kWindow, record->window,
            !record->restated.empty()};
  }
  if (emptied->note.empty()) return {};  // `forget` has moved the record, and left the rows
  // Without a record of its last commit, only the journal can tell which came first.
  const bool seen_emptied = stage.emptier >= 0 && state_.load &&
                            StateAt(stage.emptier).load == state_.load->number &&
                            StateAt(stage.emptier).completed_event > own.completed_event;
  return current || !own.receipt.watermark || seen_emptied ? Held{Held::What::kNothing} : Held{};
}

bool Staged::Holds(const Stage& source, Window window) const {
  const plan::Step& step = StepAt(source.step);
  const Held held = HeldBy(source);
  const Window needed = FromStart(step, window);
  if (held.what != Held::What::kWindow) return held.what == Held::What::kNothing && needed.empty();
  return held.window == AsBound(step, needed) || held.window == AsBound(step, window);
}

// Whether a disabled step keeps the table from holding `window`.
bool Staged::IsStale(const Stage& source, Window window) const {
  if (Holds(source, window)) return false;
  const bool nothing = HeldBy(source).what == Held::What::kNothing;
  if (StepAt(source.step).enabled) {
    return source.kind == Stage::Kind::kAdds && !nothing && !StepAt(source.emptier).enabled;
  }
  // Beside the rows of other steps, it is enough that it has left none of its own.
  return source.empties() || !nothing;
}

Staged::Obstacle Staged::Refill(int reader, const Stage& source, Window window) const {
  // Rows that a step has only added go away when the table is emptied, and all the others with
  // them.
  const bool from_emptying =
      source.kind == Stage::Kind::kAdds && HeldBy(source).what != Held::What::kNothing;
  const int first = from_emptying ? source.emptier : source.step;
  const std::string& table = staging_.tables()[source.table].name;
  const auto cannot = [&](int step) {
    return Refusal{.why = Why::kNotStaged,
                   .step = StepAt(reader).id,
                   .steps = {StepAt(step).id},
                   .tables = {table},
                   .window = window};
  };
  const Stage& stage = *staging_.WriteOf(first, table);
  for (const Stage& other : staging_.RoleOf(reader).sources) {
    const bool redone = other.table == source.table && (stage.empties() || other.step == first);
    if (!redone || !StepAt(other.step).enabled) continue;
    const Window needed = FromStart(StepAt(other.step), window);
    if (!staging_.CanRestage(other.step) ||
        (!needed.empty() && WatermarkAt(other.step) < needed.end)) {
      return cannot(other.step);
    }
  }
  if (!staging_.CanRestage(first)) return cannot(first);
  const Window again = stage.kind == Stage::Kind::kEmpties ? Window{window.end, window.end}
                                                           : FromStart(StepAt(first), window);
  Obstacle earlier = Before(first, again);
  if (!std::holds_alternative<std::monostate>(earlier)) return earlier;
  return Restage{first, again, reader};
}

std::optional<Refusal> Staged::LeftBehind(int reader) const {
  if (records_.empty()) return std::nullopt;
  const auto has_id = [](const std::string& id) {
    return [&id](const plan::Step& step) {
      return step.id == id || std::ranges::count(step.was, id) > 0;
    };
  };
  for (const auto& [name, uses] : state_.EffectsOf(StepAt(reader).id).tables) {
    const Receipt* record = uses == (uses & use::kNeeds) ? Record(RecordId(name)) : nullptr;
    if ((uses & use::kRead) == 0 || record == nullptr || staging_.Find(record->note) >= 0 ||
        !state_.EffectsOf(record->note).binds_window || record->window.empty() ||
        !state_.Of(record->note).receipt.exists() || record->window.end > WatermarkAt(reader)) {
      continue;
    }
    const auto writes = [&, &table = name](const plan::Step& step) {
      return step.has_watermark() && (state_.EffectsOf(step.id).Of(table) & use::kWrites) != 0;
    };
    const std::vector<plan::Step>& steps = staging_.plan().steps;
    if (std::ranges::any_of(steps, has_id(record->note)) || std::ranges::any_of(steps, writes)) {
      continue;
    }
    return Refusal{.why = Why::kStagingStepOff,
                   .step = StepAt(reader).id,
                   .steps = {record->note},
                   .tables = {name}};
  }
  return std::nullopt;
}

Staged::Obstacle Staged::Before(int reader, Window window) const {
  if (auto left = LeftBehind(reader); left && !staging_.BearsOtherRows(reader)) return *left;
  const std::vector<Stage>& sources = staging_.RoleOf(reader).sources;
  // `prepare` runs a procedure again on whatever is staged. Only one that would double rows must
  // find the table empty.
  if (sources.empty() || (window.empty() && staging_.BearsOtherRows(reader))) return {};
  for (const Stage& source : sources) {
    if (IsStale(source, window)) {
      if (source.guessed || staging_.BearsOtherRows(reader)) continue;
      const int off = StepAt(source.step).enabled ? source.emptier : source.step;
      return Refusal{.why = Why::kStagingStepOff,
                     .step = StepAt(reader).id,
                     .steps = {StepAt(off).id},
                     .tables = {staging_.tables()[source.table].name}};
    }
    if (!StepAt(source.step).enabled || Holds(source, window)) continue;
    if (source.guessed && window.empty()) continue;
    Obstacle obstacle = Refill(reader, source, window);
    if (!source.guessed || std::holds_alternative<Restage>(obstacle)) return obstacle;
  }
  return {};
}

std::optional<Window> Staged::UnreadOf(const Stage& source, int reader) const {
  const Held held = HeldBy(source);
  const Window window{held.window.begin + StepAt(source.step).lookback, held.window.end};
  if (!StepAt(reader).enabled || held.what != Held::What::kWindow || window.empty() ||
      window.begin != WatermarkAt(reader)) {
    return std::nullopt;
  }
  if (LastBoundary(state_.outline->steps[reader], window.end) == window.end) return window;
  // A restate may have left a window that ends off the reader's boundaries. One that was loaded for
  // the first time is kept even so, since its rows may be nowhere else by now.
  const bool replaceable = window.end < WatermarkAt(source.step)
                               ? staging_.CanRestage(source.step)
                               : held.again && staging_.RestagesAlone(source);
  if (replaceable) return std::nullopt;
  return window;
}

std::optional<Window> Staged::Unread(int reader) const {
  for (const Stage& source : staging_.RoleOf(reader).sources) {
    const std::optional<Window> window = UnreadOf(source, reader);
    if (!window) continue;
    const bool whole = std::holds_alternative<std::monostate>(Before(reader, *window));
    return whole ? window : std::nullopt;
  }
  return std::nullopt;
}

std::optional<Refusal> Staged::Overwrites(int step, std::optional<Window> restaged) const {
  std::optional<Refusal> of_a_guess;
  for (const Stage& stage : staging_.RoleOf(step).writes) {
    if (stage.kind == Stage::Kind::kAdds) continue;
    const Receipt* emptied = stage.empties() ? TableRecord(stage.table) : nullptr;
    const int holder = emptied == nullptr ? step : staging_.Find(emptied->note);
    if (holder < 0) continue;
    for (const int reader : staging_.RoleOf(holder).readers) {
      const std::vector<Stage>& sources = staging_.RoleOf(reader).sources;
      for (const Stage& source : stage.empties() ? std::span(sources) : std::span(&stage, 1)) {
        if (reader == step || source.table != stage.table) continue;
        const std::optional<Window> unread = UnreadOf(source, reader);
        // A step that only may read the table is no reason to give an unfinished load up.
        const Uses uses =
            state_.EffectsOf(StepAt(reader).id).Of(staging_.tables()[stage.table].name);
        if (!unread || (unread == restaged && holder == step) ||
            (uses == 0 && LoadToFinish(state_) != nullptr)) {
          continue;
        }
        Refusal refusal{.why = Why::kUnreadWindow,
                        .step = StepAt(step).id,
                        .steps = {StepAt(reader).id},
                        .others = {StepAt(source.step).id},
                        .tables = {staging_.tables()[stage.table].name},
                        .window = *unread};
        if (uses != 0) return refusal;
        if (!of_a_guess) of_a_guess = std::move(refusal);
      }
    }
  }
  return of_a_guess;
}

bool Staged::CanStageAgain(const Refusal& overwrite) const {
  return staging_.CanRestage(staging_.Find(overwrite.others.front()));
}

std::vector<std::string> Staged::TablesToRefill(int step) const {
  std::vector<std::string> tables;
  const Staging::Role& role = staging_.RoleOf(step);
  if (role.readers.empty()) return tables;
  for (const Stage& stage : role.writes) {
    if (stage.kind != Stage::Kind::kAdds) tables.push_back(staging_.tables()[stage.table].name);
  }
  return tables;
}

std::optional<Refusal> Staged::CheckRefilledByHand(int step, bool old_rows) const {
  const StepState& own = StateAt(step);
  bool known = own.failure && !own.failure->staged.empty();
  for (const Stage& stage : staging_.RoleOf(step).writes) {
    for (const int other : staging_.tables()[stage.table].steps) {
      known = known && (StateAt(other).last_successful <= own.ended ||
                        staging_.RoleOf(other).writes.empty());
    }
  }
  if (known && !old_rows) return std::nullopt;
  return Refusal{.why = known ? Why::kNotRefilled : Why::kMaybeNotRefilled,
                 .step = StepAt(step).id,
                 .steps = {StepAt(staging_.RoleOf(step).readers.front()).id},
                 .tables = TablesToRefill(step)};
}

std::map<std::string, std::string> Staged::Awaited() const {
  std::map<std::string, std::string> awaited;
  for (const int reader : staging_.order()) {
    if (!StepAt(reader).enabled) continue;
    for (const Stage& source : staging_.RoleOf(reader).sources) {
      const Receipt* record = RecordOf(source);
      if (record == nullptr || HeldBy(source).what != Held::What::kWindow ||
          (record->window.end <= WatermarkAt(reader) &&
           record->load <= StateAt(reader).receipt.load)) {
        continue;
      }
      // Where that costs nothing else, a window that may have been empty is simply staged again.
      if (record->parts == kHeldRows || (record->parts == 0 && staging_.RestagesAlone(source))) {
        const std::string& table = staging_.tables()[source.table].name;
        awaited[RecordId(table, source.empties() ? "" : record->note)] = table;
      }
    }
  }
  return awaited;
}

std::optional<Staged::Readers> Staged::ReadersToServeFirst(Window next) const {
  // A table is at risk from a step that uses it, or may, and is further behind.
  std::vector<Time> furthest_behind;
  furthest_behind.reserve(staging_.tables().size());
  for (const Staging::Table& table : staging_.tables()) {
    Time& lowest = furthest_behind.emplace_back(kNever);
    for (const int step : table.steps) {
      if (StepAt(step).enabled) lowest = std::min(lowest, WatermarkAt(step));
    }
  }
  for (const int step : staging_.order()) {
    if (!StepAt(step).enabled) continue;
    for (const Stage& source : staging_.RoleOf(step).sources) {
      furthest_behind[source.table] = std::min(furthest_behind[source.table], WatermarkAt(step));
    }
  }
  Loaded loaded(staging_, state_);
  std::optional<Readers> first;
  for (const int step : staging_.order()) {
    if (!StepAt(step).enabled) continue;
    const std::optional<Window> unread = Unread(step);
    const auto at_risk = [&](const Stage& source) {
      return staging_.tables()[source.table].shared ||
             furthest_behind[source.table] < unread->begin;
    };
    if (unread && (!first || first->window == *unread) && loaded.Suffices(step, unread->end) &&
        ((next.end > unread->begin && next != *unread) ||
         std::ranges::any_of(staging_.RoleOf(step).sources, at_risk))) {
      if (!first) first = Readers{.window = *unread};
      first->steps.push_back(StepAt(step).id);
    }
    loaded.Add(step);
  }
  return first;
}

bool Staged::CanServeFirst(int reader, Time end) const {
  Loaded loaded(staging_, state_);
  for (const int step : staging_.order()) {
    if (step == reader) return loaded.Suffices(reader, end);
    if (StepAt(step).enabled) loaded.Add(step);
  }
  return false;
}

std::optional<Window> Staged::StagedBeforeEdit(const Stage& source, int reader) const {
  if (source.guessed || WatermarkAt(reader) >= WatermarkAt(source.step)) return std::nullopt;
  const Receipt* record = RecordOf(source);
  const bool edited = record != nullptr && !record->digest.empty() &&
                      record->digest != state_.outline->steps[source.step].digest;
  return edited ? UnreadOf(source, reader) : std::nullopt;
}

std::vector<Refusal> Staged::StaleReads() const {
  std::vector<Refusal> warnings;
  for (int reader = 0; reader < std::ssize(staging_.plan().steps); ++reader) {
    if (!StepAt(reader).enabled || !StepAt(reader).has_watermark()) continue;
    std::optional<Refusal> stale = LeftBehind(reader);
    for (const Stage& source : staging_.RoleOf(reader).sources) {
      const bool off = !StepAt(source.step).enabled &&
                       (StateAt(source.step).receipt.watermark || !source.empties()) &&
                       HeldBy(source).what != Held::What::kNothing;
      if (source.guessed && !staging_.CanRestage(source.step) &&
          StateAt(source.step).receipt.window.begin > WatermarkAt(reader)) {
        warnings.push_back({.why = Why::kUnknownReads,
                            .step = StepAt(reader).id,
                            .steps = {StepAt(source.step).id},
                            .tables = {staging_.tables()[source.table].name}});
      }
      if (const std::optional<Window> unread = StagedBeforeEdit(source, reader)) {
        warnings.push_back({.why = Why::kStagedBeforeEdit,
                            .step = StepAt(reader).id,
                            .steps = {StepAt(source.step).id},
                            .tables = {staging_.tables()[source.table].name},
                            .window = *unread});
      }
      if (stale || source.guessed || !off) continue;
      stale = Refusal{.why = Why::kStagingStepOff,
                      .step = StepAt(reader).id,
                      .steps = {StepAt(source.step).id},
                      .tables = {staging_.tables()[source.table].name}};
    }
    if (stale && staging_.BearsOtherRows(reader)) warnings.push_back(*std::move(stale));
  }
  return warnings;
}

}  // namespace windlass::replay
