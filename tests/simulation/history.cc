#include "tests/simulation/history.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <utility>
#include <vector>

#include "journal/chain.h"
#include "journal/format.h"
#include "tests/simulation/operator.h"
#include "tests/simulation/promises.h"
#include "tests/simulation/trace.h"

namespace windlass::simulation {
namespace {

class History {
 public:
  explicit History(std::uint64_t seed) : universe_(seed) {}

  void Play() {
    for (int episodes = 2 + dice_.Below(5); episodes > 0; --episodes) {
      if (universe_.author.varies_pace()) ChangeSurroundings();
      RunAndAnswer();
      if (universe_.restores == 0 && dice_.OneIn(12)) person_.Verify(AnyHost());
      if (dice_.OneIn(edit_rate_)) EditPlan();
      if (dice_.OneIn(mishap_rate_)) Mishap();
      if (dice_.OneIn(4)) person_.Restate(AnyHost());
      if (dice_.OneIn(universe_.author.SharesStaging() ? 4 : 15)) person_.Reset(AnyHost());
      universe_.scheduler.Sleep(dice_.Among({Duration{0}, kSecond, 30 * kSecond, 100 * kSecond}));
    }
    Finish();
  }

  void WriteEvents(const std::string& path) const {
    std::ofstream file(path, std::ios::binary);
    const auto write = [&file](const schemas::Event& /*event*/, std::string_view bytes) {
      file << static_cast<char>(bytes.size()) << static_cast<char>(bytes.size() >> 8) << bytes;
      return absl::OkStatus();
    };
    // Damage only ends them early.
    journal::ScanChain(*universe_.hosts[0].disk.View(), 0, {}, journal::kHighestNumber, write)
        .IgnoreError();
    if (!file.flush()) Violation("cannot write " + path);
  }

 private:
  Host& AnyHost() { return universe_.hosts[two_hosts_ ? dice_.Below(2) : 0]; }

  void ChangeSurroundings() {
    if (!dice_.OneIn(4)) universe_.RunOtherPlans();
    if (dice_.OneIn(3)) universe_.broken.clear();
    if (dice_.OneIn(4)) universe_.broken.insert(dice_.Below(universe_.author.drafts().size()));
    if (dice_.OneIn(4)) universe_.source_down = !universe_.source_down;
    WL_TRACE("! broken: [{}]{}", fmt::join(universe_.broken, ","),
             universe_.source_down ? ", and the source" : "");
  }

  void RunAndAnswer() {
    Host& host = AnyHost();
    engine::RunOptions options;
    options.prepare = dice_.OneIn(25);
    if (dice_.OneIn(10)) options.mode = plan::Mode::kRefresh;
    if (dice_.OneIn(10) && !options.prepare) {
      options.until = universe_.Clock(host) - dice_.Between(0, 100) * kSecond;
    }
    bool rival_runs = two_hosts_ && !dice_.OneIn(3);
    if (rival_runs) {
      ++counts["runs beside another"];
      universe_.scheduler.Spawn([&] {
        universe_.scheduler.Sleep(dice_.Among({0, 100, 1500}) * kMillisecond);
        // Mostly the other host, but sometimes a second process on this one.
        Host& other = universe_.hosts[&host == universe_.hosts.data() ? 1 : 0];
        person_.Run(dice_.OneIn(8) ? host : other).IgnoreError();
        rival_runs = false;
      });
    }
    const bool selects = universe_.author.varies_pace() && dice_.OneIn(5);
    const absl::Status outcome = selects ? person_.RunSome(host) : person_.Run(host, options);
    universe_.scheduler.Await([&] { return !rival_runs; });
    // Else the next run comes at once, and meets the sessions that this one left behind.
    if (ExitCode(outcome) == 3 || dice_.OneIn(2)) person_.Answer(host, outcome);
  }

  void EditPlan() {
    // Nobody edits a plan within the seconds for which a dead process's COMMIT is on its way.
    universe_.scheduler.Drain();
    universe_.author.Edit();
  }

  void Mishap() {
    Host& host = AnyHost();
    Disk& disk = host.disk;
    const size_t commits = universe_.warehouse.log().size();
    switch (dice_.Below(9)) {
      case 0:
        return universe_.JumpClock();
      case 1:
        return universe_.CrashWarehouse();
      case 2:
        return universe_.CutPower(host);
      case 3:
        ++counts["journals lost"];
        WL_TRACE("! {} loses its journal", host.name);
        return disk.Keep(0);
      case 4:
        ++counts["old journals put back"];
        disk.Keep(dice_.Below(disk.size() + 1));
        host.old_journal = true;
        WL_TRACE("! {} gets an old journal back, of {} writes", host.name, disk.size());
        return;
      case 5:
        if (disk.size() == 0 || disk.damaged()) return;
        ++counts["journals damaged"];
        disk.Damage(disk.size() - 1 - dice_.Below(std::min<size_t>(disk.size(), 20)));
        WL_TRACE("! write {} of {} is damaged", *disk.damaged(), host.name);
        return;
      case 6:
        return universe_.Restore(dice_.OneIn(4) ? 0 : dice_.Below(commits + 1));
      default:
        universe_.open_since.reset();
        if (dice_.OneIn(2)) universe_.open_since = universe_.Clock(host) - 20 * kSecond;
        WL_TRACE("! the oldest open transaction began at {}",
                 universe_.open_since.value_or(0) / kSecond);
    }
  }

  // Nothing but its own rows can hold such a step back.
  bool StandsAlone(const plan::Step& step) const {
    const Draft& draft = universe_.author.drafts()[DraftOf(step.id)];
    for (const plan::Step& earlier : universe_.author.plan()->steps) {
      if (earlier.id == step.id) break;
      // A command that names no targets may write what this step reads.
      const Draft& other = universe_.author.drafts()[DraftOf(earlier.id)];
      if (earlier.enabled && other.work == Work::kCommand && !other.names_targets) return false;
    }
    return step.enabled && (draft.work == Work::kInsert || draft.work == Work::kUpsert) &&
           draft.after.empty() && draft.reads < 0;
  }

  // Whether the step has come as far as a run at `began` should take it.
  bool HasReachedTarget(const plan::Step& step, Time began) const {
    const plan::Plan& plan = *universe_.author.plan();
    const auto aligned = [](const plan::Step& other) { return other.enabled && other.align != 0; };
    const Duration align = StandsAlone(step)                          ? step.align
                           : std::ranges::any_of(plan.steps, aligned) ? kLongestAlign
                                                                      : 0;
    const Time target = (began - plan.lag) / plan.align * plan.align;
    return WatermarkOf(universe_, DraftOf(step.id)) >=
           (align == 0 ? target : target / align * align);
  }

  // One step stays broken: it costs one attempt a run, over one window, and the others go on.
  void RunWithOneBroken(Host& host) {
    const auto plan = universe_.author.plan();
    const plan::Step& broken = dice_.Pick(plan->steps);
    const int draft = DraftOf(broken.id);
    if (!plan->isolate || plan->manual_resume || !StandsAlone(broken)) return;
    WL_TRACE("! only {} is broken", broken.id);
    universe_.broken = {draft};
    std::optional<Window> failed_in;
    for (int runs = 0; runs < 3; ++runs) {
      universe_.scheduler.Sleep(kLongestAlign);
      universe_.attempts.clear();
      const Time began = universe_.Clock(host);
      const absl::Status outcome = person_.Run(host);
      if (ExitCode(outcome) == 3) break;
      for (const plan::Step& step : plan->steps) {
        if (&step != &broken && StandsAlone(step) && !HasReachedTarget(step, began))
          Violation(step.id + " was held up by " + broken.id);
      }
      const std::vector<Window>& tried = universe_.attempts[draft];
      if (outcome.ok() && (failed_in || !tried.empty()))
        Violation("a failed step was not reported");
      // A window that is longer than today's `max_window` is cut anew.
      if (failed_in && failed_in->end - failed_in->begin > plan->max_window.value_or(kNever) &&
          !tried.empty() && tried.front().end < failed_in->end) {
        failed_in->end = tried.front().end;
      }
      if (failed_in && tried != std::vector{*failed_in})
        Violation(broken.id + " was not tried once, over the window that it had failed in");
      if (failed_in) ++counts["runs beside a step that stays failed"];
      // A window from before its `align` gives way to one that ends on a boundary.
      if (!tried.empty() && (broken.align == 0 || tried.back().end % broken.align == 0))
        failed_in = tried.back();
    }
    universe_.broken.clear();
  }

  // Whether the run has only reported an old failure. A step that an edit has since given an
  // `align`, or a dependency that has one, is next tried at the boundary.
  bool WaitsForNewAlign(const absl::Status& outcome) const {
    const std::vector<plan::Step>& steps = universe_.author.plan()->steps;
    const auto aligned = [](const plan::Step& step) { return step.enabled && step.align != 0; };
    const auto paced = [&](const plan::Step& step) {
      return absl::StrContains(outcome.message(), fmt::format("`{}", step.id)) &&
             (StandsAlone(step) ? aligned(step) : std::ranges::any_of(steps, aligned));
    };
    return ExitCode(outcome) == 1 && universe_.attempts_failed == 0 && universe_.author.edited() &&
           std::ranges::any_of(steps, paced);
  }

  // Once the faults stop, and with no more help than each exit 3 asks for, the load finishes.
  void Finish() {
    universe_.scheduler.Drain();
    WL_TRACE("! the faults stop");
    person_.Calm();
    universe_.open_since.reset();
    Host& host = AnyHost();
    if (universe_.author.varies_pace()) {
      universe_.broken.clear();
      universe_.source_down = false;
      universe_.RunOtherPlans(true);
      // A failed step's window may lie ahead of a clock that went back.
      while (!universe_.load_ends.empty() &&
             universe_.Clock(host) < *universe_.load_ends.rbegin() + 20 * kSecond) {
        universe_.scheduler.Sleep(10 * kSecond);
      }
      RunWithOneBroken(host);
    }
    const Time began = universe_.Clock(host);
    constexpr int kMostRuns = 8;
    bool may_fail = universe_.author.plan()->manual_resume;
    bool waited = false;
    // A run that meets the damage drops its connection, whose backend may hold a receipt for long.
    bool may_be_busy = host.disk.damaged().has_value();
    for (int runs = 1;; ++runs) {
      universe_.attempts_failed = 0;
      const absl::Status outcome = person_.Run(host);
      if (outcome.ok()) break;
      if (WaitsForNewAlign(outcome) && !std::exchange(waited, true)) {
        universe_.scheduler.Sleep(2 * kLongestAlign);
        continue;
      }
      if (ExitCode(outcome) == 4 && std::exchange(may_be_busy, false)) {
        universe_.scheduler.Drain();
        continue;
      }
      // A step that an earlier `requeue` left out stays failed, and the next run says so.
      const bool left_failed = ExitCode(outcome) == 1 && std::exchange(may_fail, false);
      if ((ExitCode(outcome) != 3 && !left_failed) || runs == kMostRuns) {
        Violation("the load does not finish: " + MessageOf(outcome));
      }
      person_.Answer(host, outcome);
    }
    universe_.scheduler.Drain();

    const plan::Plan& plan = *universe_.author.plan();
    for (const plan::Step& step : plan.steps) {
      if (!step.enabled) continue;
      CheckTiling(universe_, step.id);
      const bool done = step.has_watermark()
                            ? HasReachedTarget(step, began)
                            : universe_.warehouse.contents().ReceiptOf(step.id).commits > 0;
      if (!done) Violation(step.id + " has not caught up");
    }
    for (const Host& each : universe_.hosts) CheckReplay(each);
    if (dice_.OneIn(3)) person_.Verify(host);
  }

  Universe universe_;
  Dice& dice_ = universe_.dice;
  Operator person_{universe_};
  const bool two_hosts_ = !universe_.sqlite && dice_.OneIn(3);
  const int edit_rate_ = dice_.Among({2, 5, 1000});
  const int mishap_rate_ = dice_.Among({2, 5, 1000});
};

}  // namespace

void SimulateHistory(std::uint64_t seed, const std::string& events_file) {
  History history(seed);
  history.Play();
  if (!events_file.empty()) history.WriteEvents(events_file);
}

}  // namespace windlass::simulation
