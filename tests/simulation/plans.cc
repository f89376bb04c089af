#include "tests/simulation/plans.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include "tests/simulation/trace.h"

namespace windlass::simulation {
namespace {

// Cubes define their partitions before the dimensions run.
int RankOf(const Draft& draft) {
  return draft.work == Work::kCube          ? 10
         : draft.work == Work::kDimension   ? 11
         : draft.work == Work::kVirtualCube ? 12
                                            : static_cast<int>(draft.phase);
}

std::string RowsOf(const Draft& draft) {
  return fmt::format("SELECT * FROM {} WHERE t >= :window_begin AND t < :window_end",
                     draft.reads < 0 ? "source" : fmt::format("t{}", draft.reads));
}

// SQL from which the engine can tell the draft's effects. The simulated loaders do not run it.
std::string SqlOf(const Draft& draft, int index) {
  const std::string rows = RowsOf(draft);
  switch (draft.work) {
    case Work::kInsert:
      return fmt::format("INSERT INTO t{} {}", index, rows);
    case Work::kUpsert:
      return fmt::format("INSERT INTO t{} {} ON CONFLICT (id) DO UPDATE SET t = excluded.t", index,
                         rows);
    case Work::kStage:
      return fmt::format("DELETE FROM t{0}; INSERT INTO t{0} {2}; INSERT INTO t{1} {2}",
                         draft.staging, index, rows);
    case Work::kUnstage:
      return fmt::format("INSERT INTO t{} SELECT * FROM t{}", index, draft.staging);
    default:
      return "SELECT 1";
  }
}

void TracePlan(const plan::Plan& plan, const std::vector<Draft>& drafts) {
  constexpr std::string_view kWorks[] = {"setup",   "insert",    "upsert", "stage",       "unstage",
                                         "command", "dimension", "cube",   "virtual cube"};
  WL_TRACE("plan: {} jobs={} max_window={} align={} lag={}{}{}", plan.warehouse.url, plan.jobs,
           FormatDuration(plan.max_window.value_or(0)), FormatDuration(plan.align),
           FormatDuration(plan.lag), plan.manual_resume ? " manual" : "",
           plan.warehouse.async_commit ? " async_commit" : "");
  WL_TRACE("  name={} on_failure={} follows=[{}]", plan.name, plan.isolate ? "isolate" : "stop",
           fmt::join(plan.follows, ","));
  for (const plan::Step& step : plan.steps) {
    const Draft& draft = drafts[DraftOf(step.id)];
    WL_TRACE("  {}: {} start={} barrier={} after=[{}] was=[{}]{}{}{}{}{}{}", step.id,
             kWorks[static_cast<int>(draft.work)], step.start / kSecond, step.barrier,
             fmt::join(step.after, ","), fmt::join(step.was, ","), draft.plain ? " plain" : "",
             draft.clears ? " clear" : "", draft.lookback > 0 ? " lookback" : "",
             draft.idempotent ? " idempotent" : "", step.enabled ? "" : " DISABLED",
             draft.staging != 0 ? fmt::format(" t{} from s{}", draft.staging, draft.source) : "");
    if (draft.align != 0 || draft.reads >= 0 || draft.copies) {
      WL_TRACE("    align={} reads={}{}", draft.align / kSecond, draft.reads,
               draft.copies ? " source=app" : "");
    }
  }
}

}  // namespace

int DraftOf(std::string_view id) {
  int draft = -1;
  const size_t name = id.find("/s");
  if (name != std::string_view::npos) std::from_chars(&id[name + 2], id.end(), draft);
  return draft;
}

Author::Author(Dice& dice, bool sqlite) : dice_(dice), sqlite_(sqlite) {
  settings_.name = "simulated";
  settings_.file = "windlass.toml";
  settings_.state = ".windlass";
  settings_.start = kPlanStart;
  settings_.projects = {{.name = "A"}, {.name = "B"}};
  settings_.retry.errors.emplace_back("exit:75");
  settings_.warehouse.name = "warehouse";
  settings_.warehouse.url = sqlite ? "sqlite:simulated" : "postgresql://simulated";
  settings_.warehouse.shown_url = settings_.warehouse.url;
  if (varies_pace_) {
    settings_.sources["app"] = {.name = "app", .url = "postgresql://app"};
    if (dice_.OneIn(3)) settings_.environment = "dev";
    const std::string suffix = settings_.environment.empty() ? "" : "/dev";
    settings_.name += suffix;
    if (dice_.OneIn(3)) settings_.follows = {"upstream" + suffix};
  }
  ChooseSettings();
  Add(Work::kInsert);
  for (int more = dice_.Below(5); more > 0; --more) AddAny();
  // A row of steps that can go as a chain.
  for (int more = dice_.OneIn(8) ? 3 : 0; more > 0; --more) {
    Add(dice_.OneIn(3) ? Work::kUpsert : Work::kInsert);
    drafts_.back().plain = true;
  }
  Publish();
}

void Author::ChooseSettings() {
  // On SQLite the engine takes a real mutex, which two fibers of one thread must not meet at.
  settings_.jobs = sqlite_ ? 1 : dice_.Among({1, 1, 2, 4});
  settings_.lag = dice_.Among({0, 10}) * kSecond;
  settings_.align = dice_.Among({1, 10}) * kSecond;
  settings_.max_window.reset();
  if (dice_.OneIn(3)) settings_.max_window = dice_.Among({100, 200}) * kSecond;
  settings_.manual_resume = dice_.OneIn(5);
  settings_.warehouse.async_commit = !dice_.OneIn(4);
  settings_.retry.retries = dice_.Among({0, 1, 3});
  settings_.retry.interval = kSecond;
  settings_.isolate = varies_pace_ && !dice_.OneIn(3);
}

void Author::VaryPace(Draft& draft) {
  if (dice_.OneIn(6)) draft.align = dice_.Among({kLongestAlign / 2, kLongestAlign});
  if (draft.work == Work::kCommand || draft.work == Work::kUnstage) return;
  const int other = dice_.Below(drafts_.size() + 1);
  if (other < std::ssize(drafts_) && drafts_[other].windowed() &&
      drafts_[other].phase <= draft.phase) {
    draft.reads = other;
  } else {
    draft.copies = draft.work == Work::kInsert && dice_.OneIn(3);
  }
}

void Author::AddAny() {
  const Work work =
      dice_.Among({Work::kSetup, Work::kInsert, Work::kInsert, Work::kUpsert, Work::kStage,
                   Work::kStage, Work::kCommand, Work::kCommand, Work::kDimension, Work::kCube});
  if (work == Work::kStage) return AddStaging();
  Add(work);
  if (work == Work::kCube && dice_.OneIn(3)) Add(Work::kVirtualCube);
}

// Adds a staging step and its reader, whose table may be an earlier step's too. Or it adds one more
// reader for a table that is not shared.
void Author::AddStaging() {
  const int index = static_cast<int>(drafts_.size());
  int table = kFirstStagingTable + index;
  const auto earlier = std::ranges::find(drafts_, Work::kStage, &Draft::work);
  if (earlier != drafts_.end() && !earlier->removed) {
    const int first = static_cast<int>(earlier - drafts_.begin());
    const auto users = std::ranges::count(drafts_, earlier->staging, &Draft::staging);
    const bool shared = users > 1 + std::ranges::count(drafts_, first, &Draft::source);
    if (!shared && dice_.OneIn(3)) return AddReader(first);
    if ((shared || users == 2) && !dice_.OneIn(4)) table = earlier->staging;
  }
  Add(Work::kStage);
  drafts_.back().staging = table;
  AddReader(index);
}

void Author::AddReader(int source) {
  Add(Work::kUnstage);
  Draft& reader = drafts_.back();
  reader.source = source;
  reader.staging = drafts_[source].staging;
  reader.phase = drafts_[source].phase;
  reader.start = drafts_[source].start;
  reader.enabled = drafts_[source].enabled;
  // Without it, only the staging table makes the reader wait.
  if (reader.has_after && dice_.OneIn(2)) reader.after.push_back(source);
}

void Author::Add(Work work) {
  using plan::Phase;
  Draft draft{.work = work};
  draft.phase = dice_.Among(
      {Phase::kConfiguration, Phase::kMetadata, Phase::kFact, Phase::kFact, Phase::kFact});
  if (work == Work::kSetup || (work == Work::kCommand && dice_.OneIn(8))) {
    draft.phase = Phase::kSetup;
  }
  if (work == Work::kDimension) draft.phase = Phase::kDimension;
  if (work == Work::kCube || work == Work::kVirtualCube) draft.phase = Phase::kCube;
  if (dice_.OneIn(4)) draft.start += dice_.Between(1, 200) * kSecond;
  draft.plain = !draft.report() && work != Work::kCommand && dice_.OneIn(2);
  // Without `clear`, a staging step cannot stage a window again.
  draft.clears =
      draft.windowed() && work != Work::kCommand &&
      (work == Work::kStage ? !dice_.OneIn(3) : dice_.OneIn(work == Work::kUnstage ? 2 : 4));
  draft.names_reads = dice_.OneIn(2);
  draft.names_targets = work != Work::kCommand || !dice_.OneIn(3);
  if (work == Work::kInsert && draft.clears && dice_.OneIn(3)) draft.lookback = 15 * kSecond;
  draft.idempotent = work == Work::kCommand && dice_.OneIn(3);
  draft.rerun = work == Work::kSetup && dice_.OneIn(2);
  draft.pass = dice_.Below(2);
  draft.has_after = !draft.report() && !dice_.OneIn(3);
  if (draft.has_after && work != Work::kStage && work != Work::kUnstage) {
    for (int other = 0; other < std::ssize(drafts_); ++other) {
      const plan::Phase phase = drafts_[other].phase;
      if (phase == draft.phase ? dice_.OneIn(3) : phase < draft.phase && dice_.OneIn(8))
        draft.after.push_back(other);
    }
  }
  if (varies_pace_ && draft.windowed()) VaryPace(draft);
  drafts_.push_back(draft);
}

void Author::Edit() {
  const int index = dice_.Below(drafts_.size());
  const int edit = dice_.Below(varies_pace_ ? 9 : 8);
  edited_ = true;
  Draft& draft = drafts_[index];
  if (edit < 3) {
    if (edit < 2) draft.enabled = !draft.enabled;
    // Without its reader, a shared table's rows would go to the next step's.
    if (edit == 2 && index > 0 && draft.work != Work::kUnstage) draft.removed = true;
    // Readers leave the plan with their staging step, and are mostly switched on and off with it.
    const bool together = !dice_.OneIn(4);
    for (Draft& reader : drafts_) {
      if (reader.source != index) continue;
      if (together) reader.enabled = draft.enabled;
      reader.removed = reader.removed || draft.removed;
    }
  } else if (edit == 3 && !draft.report()) {
    ++draft.renames;
    draft.says_was = !dice_.OneIn(3);
  } else if (edit == 4) {
    ++draft.version;
  } else if (edit == 5) {
    ChooseSettings();
  } else if (edit == 8 && draft.windowed()) {
    draft.align = dice_.Among({Duration{0}, kLongestAlign / 2, kLongestAlign});
    draft.realigned = true;
  } else {
    AddAny();
  }
  ++counts["plan edits"];
  Publish();
}

bool Author::SharesStaging() const {
  std::set<int> tables;
  return std::ranges::any_of(drafts_, [&tables](const Draft& draft) {
    return draft.work == Work::kStage && !tables.insert(draft.staging).second;
  });
}

bool Author::AddWas() {
  if (std::ranges::all_of(drafts_, &Draft::says_was)) return false;
  for (Draft& draft : drafts_) draft.says_was = true;
  Publish();
  return true;
}

bool Author::NameTargets() {
  if (std::ranges::all_of(drafts_, &Draft::names_targets)) return false;
  for (Draft& draft : drafts_) draft.names_targets = true;
  Publish();
  return true;
}

bool Author::EnableStaging() {
  bool any = false;
  for (const Draft& reader : drafts_) {
    if (reader.source < 0 || !reader.enabled || reader.removed) continue;
    any = !std::exchange(drafts_[reader.source].enabled, true) || any;
  }
  if (any) Publish();
  return any;
}

std::string Author::IdOf(int draft, int renames) const {
  const plan::Phase phase = drafts_[draft].phase;
  return fmt::format("{}/{}s{}{}", plan::PhaseName(phase),
                     phase == plan::Phase::kMetadata ? "A/" : "", draft, std::string(renames, 'x'));
}

plan::Step Author::Write(int index) const {
  const Draft& draft = drafts_[index];
  plan::Step step{.id = IdOf(index), .phase = draft.phase};
  step.name = step.id.substr(step.id.rfind('/') + 1);
  step.project = draft.phase == plan::Phase::kMetadata ? 0 : -1;
  step.enabled = draft.enabled;
  step.start = draft.start;
  for (int old = 0; draft.says_was && old < draft.renames; ++old) {
    step.was.push_back(IdOf(index, old));
  }
  const std::string text = fmt::format("version {}", draft.version);
  if (draft.work == Work::kCommand) {
    step.action = plan::Command{{text}};
  } else if (draft.work == Work::kDimension) {
    step.action = plan::Dimension{.query = text};
  } else if (draft.work == Work::kCube) {
    step.action = std::make_shared<const plan::Cube>(plan::Cube{.fact = text, .pass = draft.pass});
  } else if (draft.work == Work::kVirtualCube) {
    step.action = plan::VirtualCube{.by = {text}};
  } else if (draft.copies) {
    step.action = plan::Copy{.query = {.text = fmt::format("{} -- {}", RowsOf(draft), text)},
                             .source = "app",
                             .into = {.table = fmt::format("t{}", index)}};
  } else {
    step.action =
        plan::Sql{.scripts = {{.text = fmt::format("{} -- {}", SqlOf(draft, index), text)}}};
  }
  if (draft.clears)
    step.clear.push_back(
        {.text =
             fmt::format("DELETE FROM t{} WHERE t >= :window_begin AND t < :window_end", index)});
  if (draft.windowed() && draft.names_targets) step.targets.push_back(fmt::format("t{}", index));
  if (draft.work == Work::kStage && draft.plain)
    step.targets.push_back(fmt::format("t{}", draft.staging));
  if (draft.work == Work::kCommand && draft.names_reads) step.reads.emplace();
  step.lookback = draft.lookback;
  step.align = draft.align;
  step.idempotent = draft.idempotent;
  step.rerun_on_change = draft.rerun;
  return step;
}

void Author::Publish() {
  std::vector<int> order;
  for (int index = 0; index < std::ssize(drafts_); ++index) {
    if (!drafts_[index].removed) order.push_back(index);
  }
  const auto rank = [this](int index) { return RankOf(drafts_[index]); };
  std::ranges::stable_sort(order, {}, rank);

  auto plan = std::make_shared<plan::Plan>(settings_);
  const auto retry = std::make_shared<const plan::Retry>(settings_.retry);
  int phase_begins = 0;
  for (int place = 0; place < std::ssize(order); ++place) {
    const Draft& draft = drafts_[order[place]];
    if (rank(order[place]) != rank(order[phase_begins])) phase_begins = place;
    plan::Step step = Write(order[place]);
    step.retry = retry;
    step.barrier = draft.has_after ? phase_begins : place;
    for (const int other : draft.after) {
      if (drafts_[other].removed) continue;
      step.after.push_back(static_cast<int>(std::ranges::find(order, other) - order.begin()));
      step.enabled = step.enabled && plan->steps[step.after.back()].enabled;
    }
    plan->steps.push_back(std::move(step));
  }
  if (tracing) TracePlan(*plan, drafts_);
  plan_ = std::move(plan);
}

}  // namespace windlass::simulation
