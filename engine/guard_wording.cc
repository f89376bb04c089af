#include "engine/guard_wording.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hint.h"
#include "engine/messages.h"
#include "replay/graph.h"
#include "replay/window.h"

namespace windlass::engine {
namespace {

using replay::Refusal;
using replay::Why;

const std::string& First(const std::vector<std::string>& names) {
  static const std::string none;
  return names.empty() ? none : names.front();
}

Wording Words(std::string headline, std::string cause, std::string next) {
  return {{.headline = std::move(headline), .cause = std::move(cause), .next = std::move(next)}};
}

Wording ForOperator(Wording wording) {
  wording.needs_operator = true;
  return wording;
}

// `targets = ["a", "b"]`
std::string ListLine(std::string_view key, const std::vector<std::string>& names) {
  std::vector<std::string> quoted;
  quoted.reserve(names.size());
  for (const std::string& name : names) {
    const char quote = name.find('"') == std::string::npos ? '"' : '\'';
    quoted.push_back(fmt::format("{0}{1}{0}", quote, name));
  }
  return fmt::format("`{} = [{}]`", key, fmt::join(quoted, ", "));
}

std::string RestateHint(std::vector<std::string> steps, Window range) {
  steps.insert(steps.begin(), "restate");
  steps.insert(steps.end(), {"--from", FormatTime(range.begin), "--to", FormatTime(range.end)});
  return Hint(steps);
}

Wording NeedsClear(const replay::State& state, const Refusal& refusal) {
  const bool keyed = refusal.why == Why::kKeyedStopsEarly;
  std::string next = "give the step `clear`, SQL that deletes what it loaded for the window";
  if (keyed) next += ";\nor leave `--to` out, so that the newest rows are written last";
  if (state.EffectsOf(refusal.step).writes_unknown) {
    next += ";\nor say `idempotent = true`, if it works outside a transaction and may be repeated";
  }
  for (const Window gap : state.Of(refusal.step).receipt.gaps) {
    next += fmt::format(";\nor fill its gap: `{}`", RestateHint({refusal.step}, gap));
  }
  return Words(
      fmt::format("`{}` cannot be restated over {}", refusal.step, FormatWindow(refusal.window)),
      keyed ? "it has no `clear`, and older rows would overwrite newer ones"
            : "it has no `clear`, so its rows would be loaded twice",
      next);
}

Wording RowsElsewhere(const plan::Plan& plan, const replay::State& state, const Refusal& refusal) {
  const plan::Step& step = *StepWithId(plan, refusal.steps.front());
  std::string cause =
      step.targets.empty()
          ? fmt::format("some steps name no `targets` to empty: `{}` adds rows to {}", step.id,
                        Names(refusal.tables))
          : fmt::format("`{}` adds rows to {}, which is not among its `targets`", step.id,
                        Names(refusal.tables));
  std::vector<std::string> targets = step.targets;
  for (const auto& [name, uses] : state.EffectsOf(step.id).tables) {
    if ((uses & use::kWrites) != use::kTarget) continue;
    cause += fmt::format("\nit never writes its target `{}`, which may be misspelt", name);
    std::erase(targets, name);
  }
  if (refusal.steps.size() > 1) {
    cause += fmt::format("\nthe same goes for {}",
                         Names({refusal.steps.begin() + 1, refusal.steps.end()}));
  }
  targets.insert(targets.end(), refusal.tables.begin(), refusal.tables.end());
  return Words("a reset would load some rows twice", cause,
               fmt::format("give `{}` the line {};\nor, if those rows may stay, add `--force`",
                           step.id, ListLine("targets", targets)));
}

}  // namespace

const plan::Step* StepWithId(const plan::Plan& plan, const std::string& id) {
  const auto found = std::ranges::find(plan.steps, id, &plan::Step::id);
  return found == plan.steps.end() ? nullptr : &*found;
}

std::optional<Wording> StagingWording(const plan::Plan& plan, const replay::State& /*state*/,
                                      const Refusal& refusal) {
  const std::string& step = refusal.step;
  const std::string& other = First(refusal.steps);
  const std::string& table = First(refusal.tables);
  const std::string window = FormatWindow(refusal.window);
  switch (refusal.why) {
    case Why::kStagedInVain:
      return Words(
          fmt::format("the rows that `{}` stages in `{}` never reach `{}`", step, table, other),
          fmt::format("`{}` empties the table before any step has read them",
                      First(refusal.others)),
          "give each step a staging table of its own, or a `clear` that deletes only its "
          "own rows;\nor put a reader after each, as `[[metadata]]` does for each project");
    case Why::kOtherLookback:
      return Words(
          fmt::format("`{}` and its staging step `{}` differ in `lookback`", step, other),
          fmt::format("`{}` then holds another span of time than `{}` loads, which can lose or "
                      "double rows",
                      table, step),
          fmt::format("give both steps `lookback = \"{}\"`",
                      FormatDuration(std::max(StepWithId(plan, step)->lookback,
                                              StepWithId(plan, other)->lookback))));
    case Why::kReadsBeforeStaging:
      return Words(fmt::format("`{}` reads `{}` before `{}` fills it", step, table, other),
                   "it finds the rows of the window before its own",
                   fmt::format("unless that is meant, move it below `{}`", other));
    case Why::kFilesStayStaged:
      return Words(fmt::format("`{}` may load the rows in `{}` more than once", step, table),
                   fmt::format("`{}` leaves them there until a new file comes", other),
                   fmt::format("give `{}` the line `clear = 'DELETE FROM {}'`", other, table));
    case Why::kStagingStepOff:
      return ForOperator(Words(
          fmt::format("`{}` would read old rows from the staging table `{}`", step, table),
          fmt::format("`{}`, which stages its windows, is disabled or has left the plan", other),
          fmt::format("enable `{}` again, or disable `{}` too; then run `windlass run`;\nif it is "
                      "gone for good, empty the table and run `{}`",
                      other, step, Hint({"forget", other}))));
    case Why::kNotStaged:
      return ForOperator(Words(
          fmt::format("`{}` needs {} in the staging table `{}`, which no longer holds it", step,
                      window, table),
          fmt::format("`{}` cannot stage that window again: it loads files, or it also writes "
                      "where a second run would add to the first",
                      other),
          fmt::format("load both from their start: `{}`;\nor give the window up: `windlass "
                      "discard --yes`",
                      Hint({"reset", other, step, "--yes"}))));
    case Why::kUnreadWindow:
      return ForOperator(Words(
          fmt::format("`{}` would overwrite staged rows that `{}` has yet to read", step, other),
          fmt::format("`{}` holds {}, from `{}`", table, window, First(refusal.others)),
          fmt::format("let `windlass run` load that window first, if need be with the other steps "
                      "of `{}` disabled;\nor load all of it again: `{}`",
                      table, Hint({"reset", First(refusal.others), other, "--yes"}))));
    case Why::kStagedBeforeEdit:
      return Words(
          fmt::format("`{}` gets {} as an earlier version of `{}` staged it", step, window, other),
          fmt::format("`{}` has held those rows since before the edit", table),
          fmt::format("if the edit is to apply to them, empty `{}`, and they are staged again;\n"
                      "once they are loaded, run `{}`",
                      table,
                      Hint({"restate", other, "--from", FormatTime(refusal.window.begin),
                            "--downstream"})));
    case Why::kUnknownReads:
      return Words(fmt::format("`{}` may read the staging table `{}`, which holds another window",
                               step, table),
                   "windlass cannot see which tables it reads",
                   fmt::format("give it the line {}, or `reads = []` if it reads no table",
                               ListLine("reads", refusal.tables)));
    case Why::kMissingInput:
      return Words(
          fmt::format("`{}` loads {} without the rows of `{}` in `{}`", step, window, other, table),
          fmt::format("`{}` is disabled, or has skipped that time", other),
          fmt::format(
              "once it has those rows, run `{}`",
              Hint({"restate", step, "--from", FormatTime(refusal.window.begin), "--downstream"})));
    case Why::kClearsOthersRows:
      return Words(fmt::format("`{}` deletes the rows of `{}` in `{}`", step, other, table),
                   "it deletes by the window alone, and that step does not load them again",
                   "have the DELETE name the rows that it may take, as `AND origin = 'shop'` does");
    case Why::kLookbackDoubles:
      return Words(
          fmt::format("the `lookback` of `{}` adds rows to `{}` again in each load", step, table),
          "it has no `clear` that deletes the window's rows there",
          "have `clear` delete them, or take `lookback` out");
    case Why::kNotRefilled:
    case Why::kMaybeNotRefilled:
      return Words(
          fmt::format("`{}` would load the rows in the staging table `{}` a second time", other,
                      table),
          refusal.why == Why::kNotRefilled
              ? fmt::format("it still has rows that have not changed, or hardly, since `{}` failed",
                            step)
              : fmt::format("nothing shows whether they are the window of `{}`, or an older one",
                            step),
          "fill the table with this window's rows alone, or empty it; then run the command "
          "again;\nif it holds the right rows already, add `--force`");
    default:
      return std::nullopt;
  }
}

std::optional<Wording> RestateWording(const plan::Plan& plan, const replay::State& state,
                                      const Refusal& refusal) {
  const std::string& step = refusal.step;
  const std::string& other = First(refusal.steps);
  const std::string from = FormatTime(refusal.window.begin);
  const std::string to = FormatTime(refusal.window.end);
  const auto line = [](std::string text) { return Words(std::move(text), "", ""); };
  const char* const overwrites = "a restate could overwrite staged rows that have yet to be read";
  switch (refusal.why) {
    case Why::kNoWindows:
      return line(fmt::format("`{}` has no windows to restate{}", step,
                              StepWithId(plan, step)->phase >= plan::Phase::kDimension
                                  ? "; see `windlass prepare --help`"
                                  : ""));
    case Why::kDisabled:
      return line(fmt::format("`{}` is disabled; enable it to restate it", step));
    case Why::kNotRestatable:
      return line(fmt::format("`{}` cannot be restated; `{}` loads it afresh", step,
                              Hint({"reset", step})));
    case Why::kResetWaiting:
      return ForOperator(
          Words("a reset is waiting for the next run", overwrites, "run `windlass run`"));
    case Why::kLoadUnfinished:
      return ForOperator(Words(
          fmt::format("load {} is unfinished", state.load->number), overwrites,
          "finish it with `windlass run`, or give it up with `windlass discard`; then restate;\n"
          "if it fails on rows that the restate would correct, first close it with " +
              fmt::format("`{}`", Hint({"run", "--select", "STEP"}))));
    case Why::kEmptyRange:
      return line(fmt::format("`--from {}` is not before `--to`, {}", from, to));
    case Why::kFromPastWatermark:
      return line(fmt::format("`--from {}` is not before the watermark, {}", from, to));
    case Why::kRepeatedHour: {
      const Window span = replay::RepeatedSpan(plan, refusal.window.begin).value_or(Window());
      return line(
          fmt::format("{} lies in an hour that a database's `timezone` repeats; use {} or {}", from,
                      FormatTime(span.begin), FormatTime(span.end)));
    }
    case Why::kNotLoadedYet:
      return line(fmt::format(
          "`{}` has loaded only up to {}, so it cannot be restated up to {}; `windlass run` loads "
          "the rest",
          step, FormatTime(replay::WatermarkOf(state, *StepWithId(plan, step))), to));
    case Why::kAlreadyPassed:
      return line(
          fmt::format("an unfinished restate of `{}` from this time has already passed {}; "
                      "add `--restart` to begin again",
                      step, to));
    case Why::kWithoutStagingStep:
      return Words(fmt::format("`{}` cannot be restated without `{}`", step, other),
                   fmt::format("it reads that step's staging table `{}`, which now holds another "
                               "window",
                               First(refusal.tables)),
                   fmt::format("name both: `{}`", RestateHint({other, step}, refusal.window)));
    case Why::kNeedsClear:
    case Why::kKeyedStopsEarly:
      return NeedsClear(state, refusal);
    case Why::kGapUnderNewerRows:
      return Words(
          fmt::format("to fill the gap of `{}` could put older rows over newer ones", step),
          "it replaces rows by their key, and its later windows cannot safely run again",
          fmt::format("give it a `clear`, or load it afresh with `{}`;\nor, if running "
                      "them again doubles nothing, add `--force`",
                      Hint({"reset", step})));
    case Why::kMayReplaceNewerRows:
      return Words(
          fmt::format("the restate of `{}` may put older rows over newer ones", step),
          fmt::format("a routine or a trigger inserts into `{}`, and also changes its rows",
                      First(refusal.tables)),
          fmt::format(
              "if that replaces rows by key, afterwards run `{}`",
              Hint({"restate", step, "--from", FormatTime(refusal.window.begin), "--force"})));
    case Why::kClearMisses:
      return Words(fmt::format("to restate `{}` can add its rows to `{}` a second time", step,
                               First(refusal.tables)),
                   "its `clear` deletes nothing there",
                   "have `clear` delete that table's rows of the window too;\nor, if the step adds "
                   "no row twice, go on with `--force`");
    case Why::kFeederHasGap:
      return Words(fmt::format("the restate of `{}` leaves rows out", step),
                   fmt::format("it reads a table of `{}`, which skipped {}", other,
                               FormatWindow(refusal.window)),
                   fmt::format("name both: `{}`;\nor, to go on without those rows and restate it "
                               "again later, see that `{}` has a `clear`",
                               RestateHint({other, step}, refusal.window), step));
    case Why::kFeederBehind:
      return Words(fmt::format("the restate of `{}` leaves rows out", step),
                   fmt::format("it reads `{}`, and `{}` has yet to load {} into that",
                               First(refusal.tables), other, FormatWindow(refusal.window)),
                   fmt::format("let that step catch up with `{}`, and then restate;\nor, to go on "
                               "without those rows, add `--force`",
                               Hint({"run"})));
    case Why::kRestateClearsOthers:
      return Words(
          fmt::format("to restate `{}` deletes the rows of `{}` in `{}`", step, other,
                      First(refusal.tables)),
          "it deletes by the window alone",
          fmt::format("have the DELETE take only its own rows;\nor, if that step comes later, name "
                      "both: `{}`;\nor, if those rows may go, add `--force`",
                      RestateHint({step, other}, refusal.window)));
    case Why::kStaleAfterRange:
      return Words(fmt::format("`{}` stays stale after {}", step, to),
                   "its later windows build on earlier ones, and without `clear` they cannot run "
                   "again",
                   fmt::format("load it afresh: `{}`", Hint({"reset", step})));
    case Why::kRestatedApart:
      return Words(fmt::format("`{}` may be stale: the restate of `{}` is unfinished", other, step),
                   fmt::format("`{}` has been restated over {}, and `{}` has not followed", step,
                               FormatWindow(refusal.window), other),
                   fmt::format("repeat that restate, or run `{}`",
                               Hint({"restate", step, "--from", from, "--downstream"})));
    case Why::kHalfRestated:
      return Words(
          fmt::format("the tables of `{}` may hold older versions of some rows", step),
          fmt::format("its restate has come only to {}", to),
          fmt::format("finish it: `{}`", Hint({"restate", step, "--from", from, "--downstream"})));
    default:
      return std::nullopt;
  }
}

std::optional<Wording> ResetWording(const plan::Plan& plan, const replay::State& state,
                                    const Refusal& refusal) {
  const std::string& step = refusal.step;
  const std::string& table = First(refusal.tables);
  const std::string deletes = fmt::format("a reset would delete the rows of `{}`", step);
  const std::string holds = fmt::format("it empties `{}`, which that step has loaded too", table);
  switch (refusal.why) {
    case Why::kNoWindowsToReset:
      return Words(fmt::format("`{}` has no windows, so it cannot be reset", step), "",
                   "`windlass prepare --mode full` builds dimensions and cubes afresh");
    case Why::kRowsElsewhere:
      return RowsElsewhere(plan, state, refusal);
    case Why::kUnknownWrites:
      return Words("a reset could load some rows twice, or delete some for good",
                   fmt::format("windlass cannot see what these steps write, and they name no "
                               "`targets`: {}",
                               Names(refusal.steps)),
                   fmt::format("give `{}` the line `targets = []` if it writes no table, as a "
                               "notification does not;\nor the line `targets = [\"table\", …]`, "
                               "with the tables that a reset must empty;\nor add `--force`",
                               step));
    case Why::kEmptiesOthersRows:
      return Words(deletes, holds, fmt::format("name `{}` too, so that it loads them again", step));
    case Why::kEmptiesSetupRows:
      return Words(deletes, holds + ", and a setup step does not run again",
                   "add `--force`, and put those rows back after the next run");
    case Why::kEmptiesGoneStepsRows:
      return Words(table.empty() ? fmt::format("the reset may delete rows of `{}`", step) : deletes,
                   table.empty() ? "that step has left the plan, and nothing shows what it loaded"
                                 : holds + ", and that step has left the plan",
                   fmt::format("put it back in the plan; or, if its rows may go, run `{}`",
                               Hint({"forget", step})));
    case Why::kResetWithoutStagingStep:
      return Words(fmt::format("`{}` cannot be reset without `{}`", step, First(refusal.steps)),
                   fmt::format("that step cannot stage its old windows in `{}` again", table),
                   fmt::format("see that both are enabled, and name both: `{}`",
                               Hint({"reset", First(refusal.steps), step})));
    default:
      return std::nullopt;
  }
}

}  // namespace windlass::engine
