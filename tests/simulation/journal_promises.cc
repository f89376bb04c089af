// The promises about the journal.
#include <absl/strings/str_replace.h>
#include <flatbuffers/minireflect.h>

#include <algorithm>
#include <utility>

#include "journal/journal.h"
#include "replay/snapshot.h"
#include "tests/simulation/promises.h"
#include "tests/simulation/trace.h"

namespace windlass::simulation {
namespace {

std::string Spell(const schemas::Event& event) {
  if (event.body_type() == schemas::Body::PlanRecorded) return "PlanRecorded";
  flatbuffers::ToStringVisitor visitor(" ");
  flatbuffers::IterateObject(reinterpret_cast<const std::uint8_t*>(&event),
                             schemas::EventTypeTable(), &visitor);
  const std::string body = visitor.s.substr(visitor.s.find("body_type: ") + 11);
  return absl::StrReplaceAll(body, {{"000000,", "s,"}, {"000000 ", "s "}, {", body:", ""}});
}

bool ReadsUnknown(const Universe& universe, const plan::Step& step) {
  return step.enabled && step.has_watermark() && !step.reads &&
         universe.author.drafts()[DraftOf(step.id)].work == Work::kCommand;
}

void CheckOpening(const Universe& universe, const Errand& errand, const LoadMark& before,
                  const LoadMark& load) {
  if (!before.over && before.kind <= schemas::LoadKind::CatchUp) {
    Violation(fmt::format("load {} was opened in place of load {}", load.number, before.number));
  }
  if (load.number <= before.number) Violation("a load's number was used twice");
  if (load.kind > schemas::LoadKind::CatchUp || load.window.empty()) return;
  // A step that failed is tried over the same window.
  if (load.partial && universe.load_ends.contains(load.window.end)) return;
  // Or over as much of it as `max_window` now allows.
  const auto tried = universe.tried_to.find(load.window.begin);
  const auto aligned = [](const plan::Step& step) { return step.enabled && step.align != 0; };
  const bool at_boundary = load.window.end % (kLongestAlign / 2) == 0 &&
                           std::ranges::any_of(errand.plan->steps, aligned);
  const Duration longest = errand.plan->max_window.value_or(kNever);
  const Duration length = load.window.end - load.window.begin;
  if (load.partial && tried != universe.tried_to.end() &&
      tried->second - load.window.begin > longest &&
      (length == longest || (length < longest && at_boundary))) {
    return;
  }
  // A window that waits in a staging table is loaded as it is, also by a step that only may read
  // it.
  const auto may_read = [&](const plan::Step& step) {
    return ReadsUnknown(universe, step) &&
           WatermarkOf(universe, DraftOf(step.id)) == load.window.begin;
  };
  for (const auto& [number, table] : universe.warehouse.contents().tables) {
    if (table.staged == load.window && (UnreadBy(universe, *errand.plan, number) >= 0 ||
                                        std::ranges::any_of(errand.plan->steps, may_read))) {
      return;
    }
  }
  // A window that another journal has begun is finished as it is.
  for (const auto& [step, receipt] : universe.warehouse.contents().receipts.by_step) {
    if (DraftOf(step) < 0) continue;
    if (receipt.watermark == load.window.end || receipt.window.end == load.window.end ||
        (receipt.pending && receipt.window.end > load.window.end))
      return;
  }
  if (universe.Disturbed(errand)) return;
  const plan::Plan& plan = *errand.plan;
  const Time safe = std::min(errand.latest_clock, universe.open_since.value_or(kNever)) - plan.lag;
  if (load.window.end > std::min(safe, errand.until)) {
    Violation(fmt::format("the window {} ends past the target", Show(load.window)));
  }
  const auto windowed = [](const plan::Step& step) { return step.enabled && step.has_watermark(); };
  for (const plan::Step& step : plan.steps) {
    const Time watermark = WatermarkOf(universe, DraftOf(step.id));
    if (windowed(step) && !load.partial && errand.crashes == universe.crashes &&
        load.window.begin < watermark && watermark < load.window.end) {
      Violation(
          fmt::format("the window {} passes the watermark of {}", Show(load.window), step.id));
    }
  }
  if (length > longest && !at_boundary && std::ranges::any_of(plan.steps, windowed)) {
    Violation(fmt::format("the window {} is longer than `max_window`", Show(load.window)));
  }
}

bool SwitchedOn(const plan::Plan& before, const plan::Plan& after) {
  return std::ranges::any_of(before.steps, [&](const plan::Step& was) {
    return !was.enabled && std::ranges::any_of(after.steps, [&](const plan::Step& is) {
      return is.enabled && DraftOf(is.id) == DraftOf(was.id);
    });
  });
}

// Whether a staged window is unread that a load over `window` could cut or overwrite, which is a
// reason to give that load up.
bool ReaderWaits(const Universe& universe, const plan::Plan& plan, Window window) {
  const std::vector<Draft>& drafts = universe.author.drafts();
  const bool may_be_read = std::ranges::any_of(plan.steps, [&](const plan::Step& step) {
    const Time watermark = WatermarkOf(universe, DraftOf(step.id));
    return ReadsUnknown(universe, step) && watermark != window.begin && watermark < window.end;
  });
  return std::ranges::any_of(universe.warehouse.contents().tables, [&](const auto& entry) {
    const auto& [number, table] = entry;
    return UnreadBy(universe, plan, number) >= 0 &&
           (table.staged != window || may_be_read ||
            std::ranges::count(drafts, number, &Draft::staging) > 2);
  });
}

void NoteCast(const schemas::LoadOpened& opened, LoadMark& load) {
  load.partial = opened.partial();
  load.unchecked = opened.unchecked();
  if (load.partial) ++counts["partial loads"];
  for (const auto& [ids, drafts] :
       {std::pair(opened.only(), &load.only), std::pair(opened.left_out(), &load.left_out)}) {
    if (ids == nullptr) continue;
    for (const auto* id : *ids) {
      const bool partition =
          id->str().starts_with("cube/") && std::ranges::count(id->str(), '/') > 1;
      if (!partition) drafts->insert(DraftOf(id->str()));
    }
  }
}

// Whether there is a reason to close the load unfinished.
bool MayBeClosed(const Universe& universe, const Errand& errand, const LoadMark& load,
                 const schemas::LoadEnded& ended) {
  const bool isolated = errand.plan->isolate && ended.state() == schemas::LoadStatus::Failed;
  if (isolated) ++counts["loads that failed in part"];
  // Another host may have served a reader since this one last looked.
  const bool served = ended.state() == schemas::LoadStatus::Discarded &&
                      universe.Disturbed(errand) &&
                      std::ranges::count(errand.drafts, Work::kUnstage, &Draft::work) > 0;
  // A reader that was to go first may since have got a step to wait for.
  const bool waits = ended.state() == schemas::LoadStatus::Discarded && !load.readers.empty() &&
                     (load.plan != errand.plan || load.restores != universe.restores);
  return isolated || served || waits || errand.selects || load.unchecked ||
         !errand.plan->follows.empty() || ReaderWaits(universe, *errand.plan, load.window);
}

// The end of the window that an operator is about to load by hand.
Time EndDoneByHand(const Universe& universe, const Errand& errand, const LoadMark& load,
                   const schemas::AmendmentStarted& amendment) {
  if (!universe.author.varies_pace() || errand.by_hand < 0) return load.window.end;
  // It may be owed from a load that was closed.
  const Time end = amendment.changes()->Get(0)->receipt()->window_end();
  if (universe.author.drafts()[errand.by_hand].windowed() && !universe.load_ends.contains(end) &&
      end > WatermarkOf(universe, errand.by_hand)) {
    Violation("`complete` takes a step to a time at which no load has ended");
  }
  return end;
}

void CheckCompletion(const Universe& universe, const Errand& errand, const LoadMark& load) {
  if (errand.restores != universe.restores) return;
  const Warehouse& warehouse = universe.warehouse;
  for (size_t index = warehouse.durable(); index < warehouse.log().size(); ++index) {
    const Transaction& commit = warehouse.log()[index];
    // An earlier load's request may reach the server long after its connection was given up.
    const auto is_older = [&load](const auto& move) { return move.to.load < load.number; };
    const bool straggler = universe.late_request && !commit.moves.empty() &&
                           std::ranges::all_of(commit.moves, is_older);
    if (commit.errand.get() == &errand && !straggler) {
      Violation(fmt::format("load {} is completed before its commits are durable", load.number));
    }
  }
  if (load.kind > schemas::LoadKind::CatchUp) return;
  // An edit may give a step an `align`, or a dependency on one that the load leaves out. A restore
  // may put such a step behind.
  if ((load.plan != errand.plan || load.restores != universe.restores) && GoesApart(errand)) return;
  for (const plan::Step& step : errand.plan->steps) {
    if (load.LeavesOut(DraftOf(step.id))) continue;
    // A load of readers knows them by the ids that they had then.
    if (!load.readers.empty() && std::ranges::count(load.readers, step.id) == 0) continue;
    if (step.enabled && step.has_watermark() &&
        WatermarkOf(universe, DraftOf(step.id)) < load.window.end && !load.window.empty()) {
      Violation(fmt::format("load {} is completed without {}", load.number, step.id));
    }
  }
}

void CheckRetry(const Errand& errand, const LoadMark& load, const schemas::AttemptEnded& ended) {
  if (ended.state() != schemas::StepStatus::Queued || ended.move() == schemas::Move::Lost) return;
  const std::string code = flatbuffers::GetString(ended.failure()->code());
  if (code != "08006" && code != "40P01" && code != "exit:75")
    Violation(ended.step()->str() + " is retried after the error " + code);
  if (++errand.retries[{load.number, ended.step()->str()}] > errand.plan->retry.retries)
    Violation(ended.step()->str() + " is retried too often");
  ++counts["retries"];
}

// A journal knows its own moves, also one whose start a power cut took. Only a request that
// reaches the server after settling has looked for it may be adopted like a stranger's.
void CheckOwnMove(const Universe& universe, const Errand& errand, const LoadMark& load,
                  const schemas::ReceiptSettled& settled) {
  if (settled.receipt() == nullptr || settled.receipt()->token() != load.token) return;
  if (settled.verdict() == schemas::Verdict::Adopted && !errand.host->old_journal &&
      universe.restores == 0 && !universe.late_request) {
    Violation("the journal took its own move of " + settled.step()->str() + " for another's");
  }
}

// Whether the journal finds, in place of its own lost commit, another host's that is new to it.
bool ReplacesLostMove(const Universe& universe, const Errand& errand,
                      const schemas::ReceiptSettled& settled) {
  if (settled.verdict() != schemas::Verdict::Lost || settled.receipt() == nullptr ||
      errand.host->adopted.contains(settled.receipt()->token())) {
    return false;
  }
  const auto made_it = [&](const auto& move) {
    return move.to.token == settled.receipt()->token();
  };
  return std::ranges::any_of(universe.warehouse.log(), [&](const Transaction& commit) {
    return std::ranges::any_of(commit.moves, made_it) && commit.errand->host != errand.host;
  });
}

void CheckCoverage(const Universe& universe, const plan::Step& step,
                   const replay::StepState& state) {
  const Table& table = universe.warehouse.contents().TableOf(DraftOf(step.id));
  const Draft& draft = universe.author.drafts()[DraftOf(step.id)];
  Time reached = step.start;
  for (const schemas::CoverageT& span : state.coverage) {
    const bool restated_by_hand = span.cover == schemas::Cover::ByHand && span.end <= reached;
    if (span.cover == schemas::Cover::Restated || restated_by_hand) continue;
    if (span.begin != reached) {
      Violation(
          fmt::format("the coverage of {} jumps over {}", step.id, Show({reached, span.begin})));
    }
    reached = span.end;
    // A journal cannot see lost commits that another one has since loaded past.
    const bool redone_unseen =
        universe.restores + universe.crashes > 0 &&
        (!universe.one_account || universe.redone.contains(DraftOf(step.id)));
    if (span.cover == schemas::Cover::Adopted || draft.lookback > 0 || redone_unseen) continue;
    for (const auto& [window, origin] : table.rows) {
      if (window.end <= span.begin || span.end <= window.begin || origin == Origin::kRestated)
        continue;
      if (span.cover !=
          (origin == Origin::kByHand ? schemas::Cover::ByHand : schemas::Cover::Loaded)) {
        Violation(fmt::format("the coverage of {} is wrong about {}", step.id, Show(window)));
      }
    }
    for (const Window gap : state.receipt.gaps) {
      if (gap.begin < span.end && span.begin < gap.end && span.cover != schemas::Cover::Skipped) {
        Violation(fmt::format("the coverage of {} hides the gap {}", step.id, Show(gap)));
      }
    }
  }
  if (reached != state.receipt.watermark.value_or(step.start)) {
    Violation(fmt::format("the coverage of {} does not end at its watermark", step.id));
  }
}

// Null if the disk is damaged where it matters.
std::unique_ptr<journal::Journal> OpenView(const Host& host) {
  auto journal = journal::Journal::Open(host.disk.View());
  if (journal.ok()) return *std::move(journal);
  if (!host.disk.damaged())
    Violation("a sound journal does not open: " + MessageOf(journal.status()));
  return nullptr;
}

}  // namespace

void CheckEvent(Universe& universe, const Errand& errand, const schemas::Event& event) {
  WL_TRACE("  {} #{} {}", errand.host->name, event.number(), Spell(event));
  std::vector<LoadMark>& marks = errand.host->marks;
  LoadMark load = marks.back();
  load.write = errand.host->disk.size();
  if (const auto* opened = event.body_as_LoadOpened()) {
    load = {load.write,
            opened->load(),
            opened->kind(),
            {opened->window_begin(), opened->window_end()},
            false};
    load.plan = errand.plan;
    load.restores = universe.restores;
    load.token = opened->token();
    if (load.kind != schemas::LoadKind::Restate && opened->steps() != nullptr) {
      for (const auto* step : *opened->steps()) load.readers.push_back(step->str());
      ++counts["loads that serve readers first"];
    }
    NoteCast(*opened, load);
    CheckOpening(universe, errand, marks.back(), load);
    universe.load_ends.insert(load.window.end);
    ++counts["loads"];
  } else if (const auto* started = event.body_as_AttemptStarted()) {
    const bool windowed = started->window_end() != 0;
    if (started->load() != load.number || (windowed && started->window_end() > load.window.end)) {
      Violation(started->step()->str() + " was started outside its load's window");
    }
    if (load.kind <= schemas::LoadKind::CatchUp && load.window.empty() &&
        started->window_begin() < started->window_end()) {
      Violation(started->step()->str() + " loads time in a load that has none");
    }
    // A cube that is defined again has new partitions.
    std::erase_if(errand.retries, [prefix = started->step()->str() + "/"](const auto& entry) {
      return entry.first.second.starts_with(prefix);
    });
    errand.attempted[started->step()->str()] = started->receipt()->token();
    universe.attempts[DraftOf(started->step()->str())].push_back(
        {started->window_begin(), started->window_end()});
    Time& tried_to = universe.tried_to[started->window_begin()];
    tried_to = std::max(tried_to, started->window_end());
    ++counts["attempts"];
    return;
  } else if (const auto* attempt = event.body_as_AttemptEnded()) {
    const std::string step = attempt->step()->str();
    if (attempt->move() == schemas::Move::Committed &&
        !errand.committed.contains({step, errand.attempted.at(step)})) {
      Violation("the journal calls an attempt of " + step + " committed, which it is not");
    }
    if (attempt->failure() != nullptr) ++universe.attempts_failed;
    return CheckRetry(errand, load, *attempt);
  } else if (const auto* resumed = event.body_as_LoadResumed()) {
    load.token = resumed->token();
    if (errand.plan->manual_resume && !load.released)
      Violation("a load resumed without an operator");
    load.released = false;
    load.over |= SwitchedOn(*load.plan, *errand.plan);
    ++counts["loads resumed"];
  } else if (const auto* ended = event.body_as_LoadEnded()) {
    const bool completed = ended->state() == schemas::LoadStatus::Completed;
    if (!completed && !(ended->closed() && MayBeClosed(universe, errand, load, *ended))) return;
    if (completed) CheckCompletion(universe, errand, load);
    load.over = true;
  } else if (const auto* settled = event.body_as_ReceiptSettled()) {
    CheckOwnMove(universe, errand, load, *settled);
    if (settled->verdict() == schemas::Verdict::Lost) {
      ++counts["lost commits found"];
      errand.retries.erase({load.number, settled->step()->str()});
    }
    const bool replaced = ReplacesLostMove(universe, errand, *settled);
    if (replaced) universe.redone.insert(DraftOf(settled->step()->str()));
    if (settled->verdict() == schemas::Verdict::Adopted || replaced) {
      ++counts["receipts adopted"];
      if (settled->receipt() != nullptr) errand.host->adopted.insert(settled->receipt()->token());
      errand.retries.erase({load.number, settled->step()->str()});
    } else if (settled->verdict() != schemas::Verdict::Rewound &&
               settled->verdict() != schemas::Verdict::Dropped) {
      return;
    }
    universe.one_account &= replaced;
    load.over = true;
  } else if (const auto* amendment = event.body_as_AmendmentStarted()) {
    using schemas::Action;
    const Action action = amendment->action();
    if (action == Action::Complete) {
      errand.completed_to = EndDoneByHand(universe, errand, load, *amendment);
      // The step then stands at another window than the load's.
      load.over |= errand.completed_to > load.window.end;
    }
    load.released |= action == Action::Requeue || action == Action::Complete;
    load.over |= action == Action::Discard || action == Action::Reset ||
                 action == Action::AskReset || action == Action::Reconcile;
  } else {
    return;
  }
  marks.push_back(load);
}

std::optional<replay::State> ReadState(const Host& host) {
  const auto journal = OpenView(host);
  if (!journal) return std::nullopt;
  absl::StatusOr<replay::State> state = replay::Restore(*journal, journal->last());
  if (state.ok()) return *std::move(state);
  if (!host.disk.damaged())
    Violation("a sound journal does not replay: " + MessageOf(state.status()));
  return std::nullopt;
}

void CheckAgreement(const Universe& universe, const replay::State& state) {
  for (const plan::Step& step : universe.author.plan()->steps) {
    const replay::StepState& known = state.Of(step.id);
    if (known.proposed || known.receipt != universe.warehouse.contents().ReceiptOf(step.id)) {
      Violation("the journal and the warehouse disagree on the receipt of " + step.id);
    }
    if (step.has_watermark()) CheckCoverage(universe, step, known);
  }
}

void CheckReplay(const Host& host) {
  if (host.disk.damaged()) return;
  const auto journal = OpenView(host);
  replay::State state;
  const absl::Status read = journal->Read(
      1, journal->last(), [&](const schemas::Event& event) { return replay::Apply(state, event); });
  if (!read.ok()) Violation("a sound journal does not replay: " + MessageOf(read));
  if (replay::EncodeSnapshot(state) != replay::EncodeSnapshot(*ReadState(host))) {
    Violation("replay from a snapshot differs from replay from the first event");
  }
}

}  // namespace windlass::simulation
