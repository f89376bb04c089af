#include <set>

#include "cli/commands.h"
#include "cli/output.h"
#include "engine/engine.h"
#include "server/health.h"

namespace windlass::cli {
namespace {

Option ModeOption() {
  return {.name = "--mode",
          .value = "MODE",
          .help = "How much of cubes, models and mirrors is redone (default: incremental)",
          .choices = {"incremental", "refresh", "full"}};
}

Option DryRunOption() {
  return {.name = "--dry-run", .help = "Show the windows, steps and SQL; change nothing"};
}

// Each step's SQL is shown once, under its first window.
std::string ForecastText(const engine::Forecast& forecast) {
  std::string text = forecast.attempts.empty() ? "Nothing to load.\n" : "";
  std::set<std::string> shown;
  std::int64_t load = 0;
  for (const engine::Forecast::Attempt& attempt : forecast.attempts) {
    if (std::exchange(load, attempt.load) != attempt.load) {
      text +=
          fmt::format("load {} ({}) {}\n", load, attempt.kind, FormatWindow(attempt.load_window));
    }
    const bool own_window = attempt.window && *attempt.window != attempt.load_window;
    // A model's intent says why.
    const bool says_why = attempt.intent.empty() && !attempt.why.empty();
    text += fmt::format(
        "  {}{}{}{}\n", attempt.step, own_window ? " " + FormatWindow(*attempt.window) : "",
        attempt.intent.empty() ? "" : " " + attempt.intent, says_why ? " " + attempt.why : "");
    if (!shown.insert(attempt.step).second) continue;
    int number = 0;
    for (const auto& [place, sql] : forecast.sequences.at(attempt.step)) {
      text += fmt::format("    -- sequence {}, {}\n    ", ++number, place);
      for (const char c : sql) text += c == '\n' ? "\n    " : std::string(1, c);
      text += '\n';
    }
  }
  if (forecast.cut) text += "… and more loads; `--until` shows fewer.\n";
  if (!forecast.waits.empty()) text += "left waiting\n";
  for (const engine::Forecast::Wait& wait : forecast.waits) {
    text += fmt::format("  {}{} {}\n", wait.step,
                        wait.watermark ? " at " + FormatTime(*wait.watermark) : "", wait.why);
  }
  return audit::Printable(text);
}

audit::Table ForecastTable(const engine::Forecast& forecast) {
  audit::Table table{
      .columns = {"load", "kind", "step", "window_begin", "window_end", "sql", "intent", "why"}};
  for (const engine::Forecast::Attempt& attempt : forecast.attempts) {
    std::string sql;
    for (const auto& sequence : forecast.sequences.at(attempt.step)) {
      sql += (sql.empty() ? "" : ";\n") + sequence.sql;
    }
    const Window window = attempt.window.value_or(attempt.load_window);
    table.rows.push_back({attempt.load, attempt.kind, attempt.step, Instant{window.begin},
                          Instant{window.end}, audit::TextOrNull(sql),
                          audit::TextOrNull(attempt.intent),
                          attempt.why.empty() ? "has new time" : attempt.why});
  }
  for (const engine::Forecast::Wait& wait : forecast.waits) {
    const audit::Cell none;
    const audit::Cell watermark = wait.watermark ? audit::Cell(Instant{*wait.watermark}) : none;
    table.rows.push_back(
        {none, std::string("wait"), wait.step, watermark, watermark, none, none, wait.why});
  }
  return table;
}

absl::Status RunLoads(const Arguments& arguments, bool prepare) {
  WL_ASSIGN(const plan::Plan plan, arguments.ReadPlan());
  const std::string mode = arguments.Get("--mode");
  engine::RunOptions options{.mode = mode == "full"      ? plan::Mode::kFull
                                     : mode == "refresh" ? plan::Mode::kRefresh
                                                         : plan::Mode::kIncremental,
                             .prepare = prepare,
                             .select = arguments.All("--select")};
  WL_ASSIGN(options.until, arguments.GetTime("--until", plan.timezone));
  const engine::Context context{plan, ProcessWorld(), engine::LocalActor()};
  if (arguments.Has("--dry-run")) {
    WL_ASSIGN(const engine::Forecast forecast, engine::DryRun(context, options));
    return FormatOf(arguments) == audit::Format::kTable ? Print(ForecastText(forecast))
                                                        : Print(ForecastTable(forecast), arguments);
  }
  return server::WithAlerts(plan, [&]() -> absl::Status {
    WL_TRY(LogToStateFolder(plan));
    return engine::Run(context, options);
  });
}

}  // namespace

Command RunCommand() {
  return {.name = "run",
          .summary = "Finish any unfinished load, then load up to now",
          .details =
              "Safe to run at any time, and to kill at any moment.\n\n"
              "  windlass run\n"
              "  windlass run --until 2005-06-01 --dry-run\n"
              "  windlass run --select model/sales+ 'fact/orders_*'",
          .options = {{.name = "--until",
                       .value = "TIME",
                       .help = "Load no further than this (default zone: the plan's timezone)"},
                      {.name = "--select",
                       .value = "ID…",
                       .help = "Run only these steps: ids or patterns. ID+ adds those that depend "
                               "on it, +ID those that it depends on",
                       .repeated = true,
                       .several = true},
                      ModeOption(),
                      DryRunOption(),
                      FormatOption()},
          .run = [](const Arguments& arguments) { return RunLoads(arguments, false); }};
}

Command PrepareCommand() {
  return {.name = "prepare",
          .summary = "Run the procedures, dimensions and cubes alone",
          .details =
              "It is a load with an empty window; an unfinished load is finished first.\n\n"
              "  windlass prepare --mode full",
          .options = {ModeOption(), DryRunOption(), FormatOption()},
          .run = [](const Arguments& arguments) { return RunLoads(arguments, true); }};
}

}  // namespace windlass::cli
