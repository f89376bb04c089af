#include "audit/history.h"
#include "audit/render.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/views.h"
#include "engine/mirrors.h"
#include "replay/view.h"

namespace windlass::cli {
namespace {

absl::Status ShowLastUpdate(const Arguments& arguments, const audit::Reader& reader) {
  WL_ASSIGN(const auto number, NumberOf(arguments, "--load"));
  std::optional<replay::Load> load = reader.state().load;
  if (number) {
    WL_ASSIGN(load, audit::FindLoad(reader, *number));
  }
  // As of a time at the pruning base, the newest load's events are gone.
  if (!load || load->first_event < reader.journal().first()) {
    return Print(audit::LastUpdateTable({}), arguments);
  }
  WL_ASSIGN(const auto detail, audit::ReadLoad(reader, *load, audit::Depth::kAttempts));
  return Print(audit::LastUpdateTable(audit::LastUpdates(detail)), arguments);
}

absl::Status ShowStatus(const Arguments& arguments) {
  const std::string table = arguments.Get("--table", "steps");
  if (table != "last-update" && arguments.Has("--load")) {
    return BadInput("`--load` goes with `--table last-update`; `windlass show N` shows one load");
  }
  if (table == "last-update" && (arguments.Has("--step") || arguments.Has("--status"))) {
    return BadInput("`--table last-update` has a row for each project, and takes no filter");
  }
  return WithJournal(arguments, [&](audit::Reader& reader, const audit::Filter& filter) {
    if (table == "last-update") return ShowLastUpdate(arguments, reader);
    if (reader.journal().last() == 0 || (!reader.has_plan() && !arguments.Has("--as-of"))) {
      const auto plan = arguments.ReadPlan(/*need_environment=*/false);
      if (!plan.ok()) return plan.status();
      reader.Assume(*plan);
      WL_TRY(filter.CheckSteps(reader.state()));
    }
    if (table == "dimensions") {
      return Print(audit::DimensionTable(audit::ReadDimensions(reader, filter)), arguments);
    }
    if (table == "partitions") {
      return Print(audit::PartitionTable(audit::ReadPartitions(reader, filter)), arguments);
    }
    WL_ASSIGN(const std::optional<Time> as_of, arguments.GetTime("--as-of"));
    audit::Circumstances circumstances = CircumstancesOf(arguments, reader);
    if (circumstances.plan) {
      circumstances.retained_log_bytes =
          engine::RetainedLogBytes(*circumstances.plan, reader.state());
    }
    const Time now = as_of.value_or(WallTime());
    WL_ASSIGN(auto evidence, audit::Gather(reader, circumstances, now));
    const audit::Assessment verdict = audit::Assess(evidence, now);
    std::erase_if(evidence.status.steps, [&filter](const audit::StepStanding& step) {
      return !filter.TakesStep(step.id) || !filter.TakesState(replay::Name(step.state));
    });
    return Print(audit::RenderStatus(evidence.status, verdict, FormatOf(arguments)));
  });
}

}  // namespace

Command StatusCommand() {
  return {.name = "status",
          .summary = "Show the newest load, and how each step stands",
          .details =
              "Reads the journal, and works while a load runs. Times without a zone are UTC.\n"
              "It also asks a mirror's source how much log it keeps, if that can be reached.",
          .options = {{.name = "--table",
                       .value = "TABLE",
                       .help = "What to show (default: steps)",
                       .choices = {"steps", "last-update", "dimensions", "partitions"}},
                      {"--load", "N", "For `--table last-update`: this load, not the newest"},
                      {"--as-of", "TIME", "Show how things stood at this time"},
                      StepOption("rows"),
                      StatusOption("steps", {"queued", "running", "completed", "failed", "stopped",
                                             "interrupted", "in_doubt", "disabled"}),
                      FormatOption()},
          .run = ShowStatus};
}

}  // namespace windlass::cli
