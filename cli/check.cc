#include <algorithm>

#include "audit/graph.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "engine/engine.h"

namespace windlass::cli {
namespace {

absl::Status CheckPlan(const Arguments& arguments) {
  const bool graph = arguments.Has("--graph");
  WL_ASSIGN(const plan::Plan plan, arguments.ReadPlan(!graph));
  if (graph) {
    return Print(arguments.Get("--graph") == "mermaid" ? audit::Mermaid(plan)
                                                       : audit::Graphviz(plan));
  }
  WL_ASSIGN(const auto warnings, engine::Check({plan, ProcessWorld(), {}}));
  for (const std::string& warning : warnings) log::Warning("{}", warning);
  const std::int64_t enabled = std::ranges::count_if(plan.steps, &plan::Step::enabled);
  if (FormatOf(arguments) != audit::Format::kTable) {
    return Print({.columns = {"plan", "steps", "enabled", "warnings"},
                  .rows = {{plan.name, std::ssize(plan.steps), enabled, std::ssize(warnings)}}},
                 arguments);
  }
  return Print(fmt::format("{} is sound. Steps: {}, of which enabled: {}. Warnings: {}.\n",
                           plan.file, plan.steps.size(), enabled, warnings.size()));
}

}  // namespace

Command CheckCommand() {
  return {.name = "check",
          .summary = "Validate the plan, its connections and its SQL; change nothing",
          .details =
              "  windlass check\n"
              "  windlass check --graph | dot -Tsvg > plan.svg",
          .options = {{.name = "--graph",
                       .value = "KIND",
                       .help = "Only print what waits for what, as Graphviz (dot) or Mermaid text",
                       .choices = {"dot", "graphviz", "mermaid"},
                       .bare = "dot"},
                      FormatOption()},
          .run = CheckPlan};
}

}  // namespace windlass::cli
