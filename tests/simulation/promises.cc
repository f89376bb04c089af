// The promises about the warehouse and about commands.
#include "tests/simulation/promises.h"

#include <algorithm>
#include <ranges>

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

// `end` is that of the window in which `draft`, or its partition `part`, is about to take effect.
void CheckWaits(const Universe& universe, const Errand& errand, int draft, int part, Time end) {
  const plan::Step* step = StepOf(*errand.plan, draft);
  if (step == nullptr || !step->enabled) Violation(fmt::format("step s{} is not to run", draft));
  const Contents& contents = universe.warehouse.contents();
  const auto& steps = errand.plan->steps;
  // Others' commits make reports stale at any moment, and edited plans are others' business.
  const bool alone = !universe.Disturbed(errand) && errand.plan == universe.author.plan();
  for (int index = 0; index < std::ssize(steps); ++index) {
    const int other = DraftOf(steps[index].id);
    const Draft& before = universe.author.drafts()[other];
    const bool waits = part > 0 ? before.work != Work::kVirtualCube
                                : index < step->barrier || std::ranges::count(step->after, index);
    if (!waits || !steps[index].enabled) continue;
    bool done = true;
    if (before.windowed()) {
      done = WatermarkOf(universe, other) >= end;
    } else if (before.report()) {
      done = !alone || Fresh(contents, other, 0);
    } else if (errand.command != "prepare") {
      const Receipt& receipt = contents.ReceiptOf(steps[index].id);
      done = receipt.commits > 0 && !receipt.pending;
    }
    if (!done) Violation(fmt::format("{} ran before {}", step->id, steps[index].id));
  }
  const Draft& own = universe.author.drafts()[draft];
  if (alone && part > 0) CheckPartitionsDone(universe, *step, own.pass);
  if (alone && own.work == Work::kVirtualCube) CheckPartitionsDone(universe, *step, INT32_MAX);
}

// Receipts alone do not say where an unfinished load ended. Once a journal has gone on from them, a
// reader may get a staged window in pieces, which the table must still hold.
void CheckStaging(const Universe& universe, const Change& change) {
  const Window staged = universe.warehouse.contents().TableOf(change.table - 1).staged;
  const bool holds = staged.begin <= change.window.begin && change.window.end <= staged.end;
  if (staged == change.window || (holds && !universe.one_account)) return;
  Violation(fmt::format("step s{} loaded {} from a staging table that holds {}", change.table,
                        Show(change.window), Show(staged)));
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

void CheckBeforeSending(const Transaction& transaction) {
  for (const database::ReceiptMove& move : transaction.moves) {
    // A pending receipt stands for no work yet; CheckBeforeCommand looks for its start.
    if (move.to.exists() && !move.to.pending &&
        !transaction.errand->host->disk.HoldsSynced(move.to.token)) {
      Violation("COMMIT was sent before the token of " + move.step + " was on disk");
    }
  }
}

void CheckBeforeCommit(const Universe& universe, const Transaction& transaction) {
  for (const auto& move : transaction.moves) CheckMove(universe, transaction, move);
  const Contents& contents = universe.warehouse.contents();
  for (const Change& change : transaction.changes) {
    using Kind = Change::Kind;
    const Draft& draft = universe.author.drafts()[change.table];
    if (change.kind == Kind::kEmpty && !universe.reset_asked) Violation("nobody asked for a reset");
    if (change.kind == Kind::kEmpty || change.kind == Kind::kClear ||
        change.table == transaction.errand->by_hand) {
      continue;
    }
    if (change.kind == Kind::kUnstage) CheckStaging(universe, change);
    const int built = contents.TableOf(change.table).setup_version;
    if (change.kind == Kind::kSetUp && built != 0 && (!draft.rerun || built == change.value)) {
      Violation(fmt::format("setup step s{} ran twice", change.table));
    }
    if (draft.windowed() && change.value == static_cast<int>(Origin::kRestated)) continue;
    const int part = change.kind == Kind::kPrepare ? static_cast<int>(change.value) : 0;
    CheckWaits(universe, *transaction.errand, change.table, part, change.window.end);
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
  if (errand.host->marks.back().kind != schemas::LoadKind::Restate) {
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
