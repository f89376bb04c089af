// The promises about the warehouse and about commands.
#include "tests/simulation/promises.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "tests/simulation/trace.h"

namespace windlass::simulation {
namespace {

const plan::Step* StepOf(const plan::Plan& plan, int draft) {
  const auto found =
      std::ranges::find(plan.steps, draft, [](const plan::Step& step) { return DraftOf(step.id); });
  return found == plan.steps.end() ? nullptr : &*found;
}

bool Fresh(const Contents& contents, int draft, int part) {
  const auto& seen = contents.TableOf(draft).facts_seen;
  return seen.contains(part) && seen.at(part) == contents.facts;
}

void CheckPartitionsDone(const Universe& universe, const plan::Step& waiting, int below_pass) {
  const Contents& contents = universe.warehouse.contents();
  for (const plan::Step& cube : universe.author.plan()->steps) {
    const int draft = DraftOf(cube.id);
    if (!cube.enabled || universe.author.drafts()[draft].pass >= below_pass) continue;
    for (int part = 1; part <= contents.ReceiptOf(cube.id).parts; ++part) {
      if (!Fresh(contents, draft, part)) {
        Violation(fmt::format("{} is done, and {}/{} is stale", waiting.id, cube.id, part));
      }
    }
  }
}

// The one rule, from what the drafts really do.
bool DependsOn(const Universe& universe, const Errand& errand, int draft, int earlier) {
  const Draft& own = universe.author.drafts()[draft];
  const Draft& other = universe.author.drafts()[earlier];
  if (std::ranges::count(own.after, earlier) > 0 || own.source == earlier) return true;
  const Draft& as_run = errand.drafts[draft];
  const bool writes_seen = errand.drafts[earlier].names_targets;
  if (own.reads == earlier && writes_seen) return true;
  const bool presumed = other.phase == plan::Phase::kSetup ||
                        (own.work == Work::kCommand && !as_run.names_reads) ||
                        (!writes_seen && (own.reads >= 0 || own.source >= 0));
  // Within a load that a failure stops, `after` is taken at its word about what cannot be seen.
  return presumed && (errand.plan->isolate || !own.has_after || other.phase != own.phase ||
                      errand.load().LeavesOut(earlier));
}

// For time that `draft` is about to load for the first time.
void CheckNewTime(const Universe& universe, const Errand& errand, int draft, Time end) {
  const Draft& own = universe.author.drafts()[draft];
  const LoadMark& load = errand.load();
  const bool staged_for_it = own.work == Work::kUnstage;
  if (own.align != 0 && !own.realigned) {
    ++counts["windows of steps with their own align"];
    // A window that cannot be staged again is read as an edit or a restate has left it.
    const auto& stager = universe.warehouse.contents().TableOf(own.staging).staged_in;
    const bool left = staged_for_it &&
                      (universe.author.edited() || (!universe.author.drafts()[own.source].clears &&
                                                    stager && stager->command == "restate"));
    if (end % own.align != 0 && !left)
      Violation(fmt::format("step s{} ended a window off its boundaries", draft));
  }
  if (own.copies && (load.partial || load.unchecked) && load.plan == errand.plan &&
      end > universe.source_asked)
    Violation(fmt::format("step s{} loaded time that its source has not vouched for", draft));

  // A restore may take from the followed plan a window that is staged, or that a command has begun.
  const bool begun = staged_for_it || own.work == Work::kCommand;
  if (errand.restores != universe.restores || (universe.restores > 0 && begun)) return;
  const Watermarks& others = universe.warehouse.contents().of_others;
  for (const std::string& other : errand.plan->follows) {
    if (!others.contains(other)) Violation("a plan went ahead of one that has never run");
    ++counts["windows behind a followed plan"];
    for (const std::string_view name : kOthersSteps) {
      const auto step = others.at(other).find(std::string(name));
      if (end > (step == others.at(other).end() ? kPlanStart : step->second))
        Violation(fmt::format("step s{} went ahead of {} of {}", draft, name, other));
    }
  }
}

// `end` is that of the window in which `draft`, or its partition `part`, is about to take effect.
// A reader that is `served_first` goes ahead of steps that stand before it only by their order. So
// does a transaction that was on its way, since `sent_at`, when such a step was reset.
void CheckWaits(const Universe& universe, const Errand& errand, int draft, int part, Time end,
                bool served_first = false, std::int64_t sent_at = INT64_MAX) {
  const plan::Step* step = StepOf(*errand.plan, draft);
  if (step == nullptr || !step->enabled) Violation(fmt::format("step s{} is not to run", draft));
  const Contents& contents = universe.warehouse.contents();
  const auto& steps = errand.plan->steps;
  // Others' commits make reports stale at any moment, and edited plans are others' business.
  const bool alone = !universe.Disturbed(errand) && errand.plan == universe.author.plan();
  if (errand.unselected.contains(draft)) Violation(step->id + " ran, and was not selected");
  const Draft& own = universe.author.drafts()[draft];
  if (own.windowed() && end > WatermarkOf(universe, draft))
    CheckNewTime(universe, errand, draft, end);
  const bool apart = GoesApart(errand);
  for (int index = 0; index < std::ssize(steps); ++index) {
    const int other = DraftOf(steps[index].id);
    const Draft& before = universe.author.drafts()[other];
    const bool waits = part > 0 ? before.work != Work::kVirtualCube
                                : index < step->barrier || std::ranges::count(step->after, index);
    const bool depends = part == 0 && &steps[index] < step && !before.report() &&
                         DependsOn(universe, errand, draft, other);
    const bool reset_since =
        universe.reset_at.contains(other) && universe.reset_at.at(other) > sent_at;
    const bool in_order = waits && !apart && !(served_first && before.windowed()) && !reset_since;
    if (!steps[index].enabled || (!depends && !in_order)) continue;
    bool done = true;
    if (before.windowed()) {
      done = WatermarkOf(universe, other) >= end;
    } else if (before.report()) {
      done = !alone || Fresh(contents, other, 0);
    } else if (errand.command != "prepare") {
      const Receipt& receipt = contents.ReceiptOf(steps[index].id);
      // Another host may begin an idempotent one again, if its journal has lost count.
      done = receipt.commits > 0 && (!receipt.pending || (!alone && before.idempotent));
    }
    if (!done) Violation(fmt::format("{} ran before {}", step->id, steps[index].id));
  }
  if (apart) return;
  if (alone && part > 0) CheckPartitionsDone(universe, *step, own.pass);
  if (alone && own.work == Work::kVirtualCube) CheckPartitionsDone(universe, *step, INT32_MAX);
}

void CheckStaging(const Universe& universe, const Change& change) {
  if (change.found == change.window &&
      change.found_by == universe.author.drafts()[change.table].source) {
    return;
  }
  Violation(fmt::format("step s{} loaded {} from a staging table that holds {} of s{}",
                        change.table, Show(change.window), Show(change.found), change.found_by));
}

// A reader may have to wait for a step whose effects are unknown, and only then may its window be
// overwritten, to be staged again later.
void CheckOverwriting(const Universe& universe, const Errand& errand, const Change& change) {
  const Table& table = universe.warehouse.contents().TableOf(change.staging);
  const std::vector<Draft>& drafts = universe.author.drafts();
  const int reader = UnreadBy(universe, *errand.plan, change.staging);
  if (reader < 0 || (table.staged == change.window && table.staged_by == change.table)) return;
  const auto unknown = [&change](const Draft& draft) {
    const bool restages = change.value == static_cast<int>(Origin::kRestated);
    return !draft.names_targets || (draft.work == Work::kCommand && !draft.names_reads && restages);
  };
  if (drafts[table.staged_by].clears && std::ranges::any_of(drafts, unknown)) return;
  // A restate passes through many windows, and stages none of them for a reader that it leaves out.
  const bool goes_on = table.staged_by == change.table && table.staged.end == change.window.begin;
  if (errand.command == "restate" && table.staged_in->command == "restate" &&
      (table.staged_in.get() == &errand || goes_on) && drafts[table.staged_by].clears) {
    return;
  }
  // An `align` may let readers that stand at two watermarks end nowhere else than here. Each then
  // has its own window staged.
  for (const plan::Step& step : errand.plan->steps) {
    const int other = DraftOf(step.id);
    const Time watermark = WatermarkOf(universe, other);
    if (!step.enabled || drafts[other].source != change.table || !drafts[change.table].clears ||
        change.window.end != table.staged.end) {
      continue;
    }
    if (step.align != 0 && watermark < table.staged.begin) return;
    const bool paced = drafts[change.table].align != 0 || drafts[reader].align != 0;
    if (paced && watermark == change.window.begin && watermark > table.staged.begin) return;
  }
  Violation(fmt::format("step s{} overwrote {}, which s{} has yet to read", change.table,
                        Show(table.staged), reader));
}

// The steps that read a step's staging table, or name it in `after`, start again with it.
void CheckReset(const Universe& universe, const Transaction& transaction) {
  std::set<int> drafts;
  for (const database::ReceiptMove& move : transaction.moves) {
    if (Resets(move)) drafts.insert(DraftOf(move.step));
  }
  if (drafts.empty()) return;
  for (const plan::Step& step : transaction.errand->plan->steps) {
    const Draft& draft = universe.author.drafts()[DraftOf(step.id)];
    if (!draft.windowed() || drafts.contains(DraftOf(step.id))) continue;
    ++counts["steps that a reset left alone"];
    if (drafts.contains(draft.source) ||
        std::ranges::any_of(draft.after, [&](int other) { return drafts.contains(other); })) {
      Violation(step.id + " depends on a step that was reset without it");
    }
  }
}

Duration LengthOf(const std::vector<Window>& gaps) {
  Duration length = 0;
  for (const Window gap : gaps) length += gap.end - gap.begin;
  return length;
}

void CheckMove(const Universe& universe, const Transaction& transaction,
               const database::ReceiptMove& move) {
  const Receipt& old = universe.warehouse.contents().ReceiptOf(move.step);
  if (!move.to.exists()) return;
  if (move.to.counter <= old.counter) Violation("the counter of " + move.step + " did not grow");
  const bool renamed = !old.exists() && std::ranges::any_of(transaction.moves, [&](auto& other) {
    return DraftOf(other.step) == DraftOf(move.step) && !other.to.exists();
  });
  if (LengthOf(move.to.gaps) > LengthOf(old.gaps) && !renamed &&
      transaction.errand->command != "discard") {
    Violation(move.step + " got a gap, and nobody discarded a load");
  }
}

}  // namespace

Window BoundWindow(const Bindings& bindings) {
  return {std::get<Instant>(bindings.at("window_begin")).time,
          std::get<Instant>(bindings.at("window_end")).time};
}

Time WatermarkOf(const Universe& universe, int draft) {
  // Newest name first: a `reset` under it outdates the receipts of former ones.
  for (const auto& [step, receipt] :
       std::views::reverse(universe.warehouse.contents().receipts.by_step)) {
    if (DraftOf(step) != draft) continue;
    if (receipt.watermark) return *receipt.watermark;
    if (receipt.reset_counter > 0) break;
  }
  return universe.author.drafts()[draft].start;
}

int UnreadBy(const Universe& universe, const plan::Plan& plan, int staging) {
  const Table& table = universe.warehouse.contents().TableOf(staging);
  if (table.staged.empty()) return -1;
  const plan::Step* stages = StepOf(plan, table.staged_by);
  // What a step staged before its reset is of no use.
  if (stages == nullptr || table.staged_before_reset) return -1;
  for (const plan::Step& step : plan.steps) {
    const int draft = DraftOf(step.id);
    // Nor is an earlier or restated window off the reader's boundaries, if another can be staged.
    if (step.align != 0 && table.staged.end % step.align != 0 &&
        (table.staged_again || table.staged.end < WatermarkOf(universe, table.staged_by)) &&
        universe.author.drafts()[table.staged_by].clears) {
      continue;
    }
    if (step.enabled && universe.author.drafts()[draft].source == table.staged_by &&
        WatermarkOf(universe, draft) == table.staged.begin) {
      return draft;
    }
  }
  return -1;
}

bool GoesApart(const Errand& errand) {
  const LoadMark& load = errand.load();
  const auto aligned = [](const plan::Step& step) { return step.align != 0; };
  return errand.plan->isolate || load.partial || (load.plan != nullptr && load.plan->isolate) ||
         std::ranges::any_of(errand.plan->steps, aligned);
}

void CheckBeforeSending(const Transaction& transaction) {
  for (const database::ReceiptMove& move : transaction.moves) {
    // `forget` only takes the step's name off a staging record.
    if (transaction.errand->command == "forget" && move.to.token == move.from_token) continue;
    // A pending receipt stands for no work yet; CheckBeforeCommand looks for its start.
    if (move.to.exists() && !move.to.pending &&
        !transaction.errand->host->disk.HoldsSynced(move.to.token)) {
      Violation("COMMIT was sent before the token of " + move.step + " was on disk");
    }
  }
}

void CheckBeforeCommit(const Universe& universe, const Transaction& transaction) {
  for (const auto& move : transaction.moves) CheckMove(universe, transaction, move);
  CheckReset(universe, transaction);
  const Contents& contents = universe.warehouse.contents();
  for (const Change& change : transaction.changes) {
    using Kind = Change::Kind;
    if (change.kind == Kind::kEmpty && !universe.reset_asked) Violation("nobody asked for a reset");
    if (change.kind == Kind::kEmpty || change.kind == Kind::kClear ||
        change.table == transaction.errand->by_hand) {
      continue;
    }
    const Draft& draft = universe.author.drafts()[change.table];
    if (change.kind == Kind::kUnstage) CheckStaging(universe, change);
    if (change.kind == Kind::kStage) CheckOverwriting(universe, *transaction.errand, change);
    const int built = contents.TableOf(change.table).setup_version;
    if (change.kind == Kind::kSetUp && built != 0 && (!draft.rerun || built == change.value)) {
      Violation(fmt::format("setup step s{} ran twice", change.table));
    }
    if (draft.windowed() && change.value == static_cast<int>(Origin::kRestated)) continue;
    const int part = change.kind == Kind::kPrepare ? static_cast<int>(change.value) : 0;
    CheckWaits(universe, *transaction.errand, change.table, part, change.window.end,
               change.served_first && change.kind == Kind::kUnstage, transaction.sent_at);
  }
}

void CheckTiling(Universe& universe, const std::string& step) {
  const int index = DraftOf(step);
  if (index < 0) return;
  const Draft& draft = universe.author.drafts()[index];
  if (!draft.windowed() || draft.removed) return;
  const Contents& contents = universe.warehouse.contents();
  const Receipt& receipt = contents.ReceiptOf(step);
  const Time watermark = receipt.watermark.value_or(draft.start);

  std::vector<Window> spans;
  for (const Span& span : contents.TableOf(index).rows) spans.push_back(span.window);
  for (const Execution* execution : universe.ExecutionsOf(index)) {
    // What lies above the watermark awaits its receipt.
    const Window below{execution->window.begin, std::min(execution->window.end, watermark)};
    if (execution->effective && !below.empty()) spans.push_back(below);
  }
  // `lookback` may load a gap's rows, and a restated command takes effect before its receipt moves.
  const bool gaps_may_hold_rows = draft.lookback > 0 || draft.work == Work::kCommand;
  const auto check_apart = [&] {
    std::ranges::sort(spans, {}, &Window::begin);
    for (size_t next = 1; next < spans.size() && !draft.idempotent; ++next) {
      if (spans[next].begin >= spans[next - 1].end) continue;
      Violation(
          fmt::format("{} has both {} and {}", step, Show(spans[next - 1]), Show(spans[next])));
    }
  };
  if (gaps_may_hold_rows) check_apart();
  spans.insert(spans.end(), receipt.gaps.begin(), receipt.gaps.end());
  if (!gaps_may_hold_rows) check_apart();
  std::ranges::sort(spans, {}, &Window::begin);

  Time reached = draft.start;
  for (const Window span : spans) {
    if (span.begin < draft.start) Violation(step + " has rows from before its start");
    if (span.begin <= reached) reached = std::max(reached, span.end);
  }
  if (reached < watermark) {
    Violation(fmt::format("the watermark of {} is past {}, which is not all loaded", step,
                          Show({reached, watermark})));
  }
  if (reached > watermark) {
    Violation(fmt::format("{} has {} above its watermark", step, Show({watermark, reached})));
  }
}

void CheckBeforeCommand(Universe& universe, const Errand& errand, const Execution& execution) {
  const Draft& draft = universe.author.drafts()[execution.draft];
  const std::string id = universe.author.IdOf(execution.draft);
  const Warehouse& warehouse = universe.warehouse;
  for (const Execution* earlier : universe.ExecutionsOf(execution.draft)) {
    if (earlier->backend != nullptr && warehouse.Serves(*earlier->backend) &&
        warehouse.Serves(*execution.backend)) {
      Violation(id + " runs beside an earlier attempt of itself");
    }
    const bool overlaps = earlier->window.begin < execution.window.end &&
                          execution.window.begin < earlier->window.end;
    if (overlaps && !earlier->harmless && !draft.idempotent) {
      Violation(fmt::format("{} runs twice for {}", id, Show(execution.window)));
    }
  }
  for (size_t index = warehouse.durable(); index < warehouse.log().size(); ++index) {
    for (const database::ReceiptMove& move : warehouse.log()[index].moves) {
      if (move.step == id) Violation(id + " runs before its pending receipt is durable");
    }
  }
  const Receipt& receipt = warehouse.contents().ReceiptOf(id);
  if (!receipt.pending) Violation(id + " runs with no pending receipt");
  if (warehouse.Serves(*execution.backend) && !errand.host->disk.HoldsSynced(receipt.token))
    Violation(id + " runs before its start is on disk");
  if (errand.load().kind != schemas::LoadKind::Restate) {
    CheckWaits(universe, errand, execution.draft, 0, execution.window.end);
  }
}

void CheckReports(const Universe& universe) {
  for (const plan::Step& step : universe.author.plan()->steps) {
    const int draft = DraftOf(step.id);
    if (!step.enabled || !universe.author.drafts()[draft].report()) continue;
    if (!Fresh(universe.warehouse.contents(), draft, 0)) Violation(step.id + " is stale");
    CheckPartitionsDone(universe, step, INT32_MAX);
  }
}

}  // namespace windlass::simulation
