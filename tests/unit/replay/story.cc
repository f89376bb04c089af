#include "tests/unit/replay/story.h"

#include <absl/strings/str_split.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "replay/attempt.h"
#include "replay/move.h"
#include "replay/record.h"
#include "replay/selection.h"
#include "replay/snapshot.h"
#include "replay/standing.h"
#include "replay/view.h"

namespace windlass::replay {
namespace {

plan::Phase PhaseOf(const std::string& id) {
  auto phase = plan::Phase::kSetup;
  while (!id.starts_with(plan::PhaseName(phase))) {
    phase = static_cast<plan::Phase>(static_cast<int>(phase) + 1);
  }
  return phase;
}

void AddStep(plan::Plan& plan, const std::string& id, const std::vector<std::string>& traits) {
  plan::Step step{.id = id, .phase = PhaseOf(id), .start = plan.start};
  step.barrier = static_cast<int>(plan.steps.size());
  step.retry = std::make_shared<const plan::Retry>(plan::Retry{.retries = 1, .interval = 0});
  if (step.phase == plan::Phase::kCube) step.action = std::make_shared<const plan::Cube>();
  if (step.phase == plan::Phase::kDimension) step.action = plan::Dimension();
  const auto index_of = [&plan](const auto& value, auto member) {
    return static_cast<int>(std::ranges::find(plan.steps, value, member) - plan.steps.begin());
  };
  for (const std::string& trait : traits) {
    if (trait == "clear") step.clear.push_back({.text = "clear"});
    if (trait.starts_with("align=")) step.align = ParseDuration(trait.substr(6)).value_or(0);
    if (trait == "off") step.enabled = false;
    if (trait == "command") step.action = plan::Command{{"true"}};
    if (trait == "idempotent") step.idempotent = true;
    if (trait.starts_with("was=")) step.was.push_back(trait.substr(trait.find('=') + 1));
    if (!trait.starts_with("after=")) continue;
    step.barrier = index_of(step.phase, &plan::Step::phase);
    const std::vector<std::string> names =
        absl::StrSplit(trait.substr(trait.find('=') + 1), ',', absl::SkipEmpty());
    for (const std::string& name : names) step.after.push_back(index_of(name, &plan::Step::id));
  }
  plan.steps.push_back(std::move(step));
}

}  // namespace

// A table that the step adds to is its target.
void Story::SetEffects(const std::string& id, const std::vector<std::string>& traits) {
  static const std::map<std::string, Uses> kUses = {{"reads", use::kRead},
                                                    {"adds", use::kInsert | use::kTarget},
                                                    {"upserts", use::kUpsert | use::kTarget},
                                                    {"stages", use::kEmpty | use::kInsert},
                                                    {"logs", use::kInsert}};
  for (const std::string& trait : traits) {
    const auto uses = kUses.find(trait.substr(0, trait.find('=')));
    if (uses == kUses.end()) continue;
    effects_[id].tables[trait.substr(trait.find('=') + 1)] |= uses->second;
    effects_[id].binds_window = true;
  }
}

void Story::SetPlan(const std::vector<std::string>& words) {
  effects_.clear();
  plan_ = {.name = "story", .start = *ParseTime("2005-05-01")};
  for (const std::string& word : words) {
    const std::string value = word.substr(word.find('=') + 1);
    if (word.starts_with("jobs=")) plan_.jobs = std::stoi(value);
    if (word.starts_with("max_window=")) plan_.max_window = ParseDuration(value);
    if (word.starts_with("align=")) plan_.align = ParseDuration(value).value_or(0);
    if (word == "on_failure=isolate") plan_.isolate = true;
    if (word == "resume=manual") plan_.manual_resume = true;
    if (word.find('/') == std::string::npos) continue;
    const std::vector<std::string> parts = absl::StrSplit(word, ':');
    const size_t brace = parts[0].find('{');
    if (brace == std::string::npos) {
      AddStep(plan_, parts[0], parts);
      SetEffects(parts[0], parts);
      continue;
    }
    for (int i = 0; i < std::stoi(parts[0].substr(brace + 1)); ++i) {
      AddStep(plan_, parts[0].substr(0, brace) + std::to_string(i), parts);
    }
  }
}

std::string Story::StartCommand(bool reconciles) {
  Record(schemas::RunStartedT());
  Record(Pack(plan_));
  schemas::EffectsFoundT found;
  for (const auto& [id, effects] : effects_) found.steps.push_back(Pack(id, effects));
  Record(found);
  agenda_ = {};
  refused_ = true;
  if (const auto other = GuardWarehouse(state_, warehouse_id_); other && !reconciles) {
    return Show(*other);
  }
  const std::vector<Finding> findings =
      Settle(plan_, state_, warehouse_, IsSameWarehouse(state_, warehouse_id_));
  if (const auto behind = Rewound(findings); !behind.empty() && !reconciles) {
    return fmt::format("refuse behind step={}\n", behind.front().step);
  }
  refused_ = false;
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format("settle {} {}\n", finding.step, schemas::EnumNameVerdict(finding.verdict));
    if (finding.repair) warehouse_[finding.step] = *finding.repair;
    schemas::ReceiptSettledT event;
    event.step = finding.step;
    event.verdict = finding.verdict;
    event.receipt = Pack(finding.repair.value_or(finding.found));
    event.start = finding.start;
    Record(event);
  }
  if (warehouse_id_.empty()) warehouse_id_ = "installed";
  schemas::WarehouseBoundT bound;
  bound.warehouse = warehouse_id_;
  Record(bound);
  if (const auto renames = FollowRenames(plan_, state_, Tokens())) text += Amend(*renames);
  return text;
}

std::string Story::StartRun(const std::vector<std::string>& words) {
  const std::string text = StartCommand(false);
  goal_ = {.target = ParseTime(words.front()), .began = state_.event};
  if (words.size() > 1) {
    const OrRefusal<Selection> matched = MatchSteps(plan_, {words.begin() + 1, words.end()});
    if (const auto* refusal = std::get_if<Refusal>(&matched)) return text + Show(*refusal);
    goal_.selected = SelectedSteps(state_, std::get<Selection>(matched));
  }
  const std::optional<Refusal> rename = refused_ ? std::nullopt : GuardRenames(plan_, state_);
  return text + (rename ? Show(*rename) : "");
}

std::string Story::EndWithError(const std::string& id, const std::string& error) {
  const plan::Step& step = *std::ranges::find(plan_.steps, id, &plan::Step::id);
  if (!step.atomic()) {
    warehouse_[id] = *state_.Of(id).proposed;
    schemas::WorkBeganT began;
    began.step = id;
    Record(began);
  }
  AttemptOutcome outcome{.move = MoveAfterError(error != "08006", error == "race"),
                         .cancelled = error == "signal",
                         .cut_short = !step.atomic()};
  outcome.failure.emplace().code = error;
  schemas::AttemptEndedT event = EndAttempt(step, state_.Of(id).retries, outcome, 0);
  event.step = id;
  Record(event);
  return fmt::format("end {} {} receipt={}\n", id, Name(event.state),
                     schemas::EnumNameMove(event.move));
}

std::string Story::Decide() {
  Decision next = Next(plan_, state_, goal_, {.staging = &staging_}, agenda_);

  // Snapshots and the agenda are caches: without them, the decision is the same.
  const State restored = *DecodeSnapshot(EncodeSnapshot(state_));
  EXPECT_EQ(EncodeSnapshot(restored), EncodeSnapshot(state_));
  Agenda fresh;
  const Decision again = Next(plan_, restored, goal_, {.staging = &staging_}, fresh);
  EXPECT_EQ(again.index(), next.index());

  started_.clear();
  stopped_ = false;
  if (const auto* start = std::get_if<decision::Start>(&next)) {
    EXPECT_EQ(std::get<decision::Start>(again).node, start->node);
    const Node& node = agenda_.graph().nodes()[start->node];
    const Planned& planned = agenda_.graph().PlannedOf(node);
    const StepState& step = state_.Of(node.id);
    const Window window =
        start->restage ? start->restage->window : agenda_.graph().WindowOf(state_, node);
    const bool uses_load_token = UsesLoadToken(state_, step, plan_.steps[node.planned]);
    const Receipt begun = (start->restage ? BegunAgain : Begun)(
        step, *state_.load, window, uses_load_token ? state_.load_token : ++token_);
    if (!uses_load_token) synced_.reset();
    schemas::AttemptStartedT event;
    event.step = started_ = node.id;
    event.load = state_.load->number;
    event.attempt = step.load == event.load ? step.attempts + 1 : 1;
    event.receipt = Pack(planned.atomic ? Finished(begun, planned) : begun);
    if (planned.kind == StepKind::Windowed) {
      staged_by_[started_] = Staged(agenda_.staging(), state_, staging_)
                                 .RecordsAfter(start->node, Finished(begun, planned));
    }
    Record(event);
    return fmt::format("{} {} attempt={}{}\n", start->restage ? "restage" : "start", started_,
                       event.attempt, window.empty() ? "" : " window=" + Days(window));
  }
  if (auto* opened = std::get_if<schemas::LoadOpenedT>(&next)) {
    opened->token = ++token_;
    Record(*opened);
    NoteOpened(state_, goal_);
    synced_ = state_;
    return fmt::format("open load={} {} window={}\n", opened->load, Name(opened->kind),
                       Days({opened->window_begin, opened->window_end}));
  }
  if (auto* resumed = std::get_if<schemas::LoadResumedT>(&next)) {
    resumed->token = ++token_;
    goal_.recovered = true;
    Record(*resumed);
    synced_ = state_;
    return fmt::format("recover load={} window={}\n", resumed->load,
                       Days({state_.load->window_begin, state_.load->window_end}));
  }
  if (const auto* ended = std::get_if<schemas::LoadEndedT>(&next)) {
    const bool own = state_.load->state == LoadStatus::Running;
    stopped_ = !ended->closed && own;
    Record(*ended);
    if (own) NoteEnded(state_, agenda_, goal_);
    return fmt::format("end load={} {}\n", ended->load, Name(ended->state));
  }
  stopped_ = true;
  if (std::holds_alternative<decision::Settle>(next)) return "settle\n";
  if (const auto* refuse = std::get_if<decision::Refuse>(&next)) return Show(refuse->refusal);
  if (const auto* ask = std::get_if<decision::AskOperator>(&next)) {
    return ask->in_doubt.empty() ? "ask-operator\n"
                                 : fmt::format("ask-operator in_doubt={}\n", ask->in_doubt.front());
  }
  return std::holds_alternative<decision::Wait>(next) ? "wait\n" : "done\n";
}

// Of a row of first attempts that commit, the first and the last are shown.
std::string Story::Advance(const std::string& until) {
  std::string text;
  std::vector<std::string> row;
  const auto end_row = [&] {
    if (row.size() > (effects_.empty() ? 3 : 9))
      row = {row.front(), fmt::format("… {} more\n", row.size() - 2), row.back()};
    for (const std::string& line : std::exchange(row, {})) text += line;
  };
  while (true) {
    if (state_.Of(kResetId).receipt.exists()) text += DoReset();
    const std::string line = Decide();
    if (!started_.empty() && started_ != until) {
      row.push_back(line);
      Commit(started_, 0);
      continue;
    }
    end_row();
    text += line;
    if (stopped_ || !started_.empty()) return text;
  }
}

void Story::Commit(const std::string& id, int parts) {
  Receipt receipt = *state_.Of(id).proposed;
  if (receipt.pending) {
    schemas::WorkBeganT began;
    began.step = id;
    Record(began);
    receipt = Finished(Moved(state_.Of(id), ++token_),
                       *std::ranges::find(state_.outline->steps, id, &Planned::id));
    schemas::WorkEndedT ended;
    ended.step = id;
    ended.receipt = Pack(receipt);
    Record(ended);
  }
  receipt.parts = parts;
  for (const auto& [record_id, record] : staged_by_[id]) staging_[record_id] = record;
  warehouse_[id] = receipt;
  schemas::AttemptEndedT event;
  event.step = id;
  event.state = StepStatus::Completed;
  event.parts = parts;
  Record(event);
}

std::string Story::Status() const {
  std::string text;
  const std::vector<StepView> views = Describe(state_);
  for (size_t first = 0, end = 0; first < views.size(); first = end) {
    while (end < views.size() && views[end].status == views[first].status) ++end;
    text += fmt::format("{} {}{}\n", Name(views[first].status), views[first].id,
                        end - first > 1 ? " to " + views[end - 1].id : "");
  }
  return text;
}

std::string Story::Behind() const {
  std::string text;
  const std::vector<StepView> views = Describe(state_);
  const std::vector<Standing> standings = Standings(state_);
  for (size_t i = 0; i < views.size(); ++i) {
    if (standings[i].why == Lag::kNone) continue;
    text += fmt::format("{} {}\n", views[i].id, Explain(standings[i]));
  }
  return text.empty() ? "none\n" : text;
}

std::string Story::Play(const std::string& line) {
  std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
  const std::string command = words.front();
  if (command == "plan") {
    SetPlan(words);
    return "";
  }
  if (auto answer = Operate(command, {words.begin() + 1, words.end()})) return *answer;
  if (command == "run") return StartRun({words.begin() + 1, words.end()});
  words.resize(3);
  if (command == "error") return EndWithError(words[1], words[2]);
  if (command == "next") return Decide();
  if (command == "advance") return Advance(words[1]);
  if (command == "status") return Status();
  if (command == "behind") return Behind();
  if (command == "commit") {
    Commit(words[1], words[2].empty() ? 0 : std::stoi(words[2]));
  } else if (command == "fail") {
    schemas::AttemptEndedT event;
    event.step = words[1];
    event.move = schemas::Move::RolledBack;
    event.state = StepStatus::Failed;
    event.failure = std::make_unique<schemas::FailureT>();
    event.failure->sequence = std::stoi(words[2]);
    Record(event);
  } else if (command == "commit-unheard") {
    warehouse_[words[1]] = *state_.Of(words[1]).proposed;
  } else if (command == "backup") {
    backup_ = warehouse_;
  } else if (command == "restore") {
    warehouse_ = backup_;
  } else if (command == "swap") {
    warehouse_id_ = words[1];
    warehouse_.clear();
  } else if (command == "power-cut") {
    state_ = synced_.value();
  } else if (command == "lose-journal") {
    state_ = {};
  } else {
    ADD_FAILURE() << "unknown command: " << line;
  }
  return "";
}

}  // namespace windlass::replay
