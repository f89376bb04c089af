#include "base/hint.h"
#include "cli/commands.h"
#include "server/service.h"

namespace windlass::cli {
namespace {

absl::Status ServePlan(const Arguments& arguments) {
  SetHintOptions(arguments.PlanOptions(/*elsewhere=*/true));
  server::ServeOptions options{.read_plan = [&arguments] { return arguments.ReadPlan(); }};
  if (arguments.Has("--listen")) options.listen = arguments.Get("--listen");
  WL_ASSIGN(const plan::Plan plan, options.read_plan());
  WL_TRY(LogToStateFolder(plan));
  return server::Serve(plan, ProcessWorld(), options);
}

}  // namespace

Command ServeCommand() {
  return {.name = "serve",
          .summary = "Run on a schedule, with a web page, metrics and alerts",
          .details =
              "The plan's [schedule], [serve] and [[alerts]] say how. It serves /, /metrics and\n"
              "/healthz, and holds the lock only during a run.\n\n"
              "  windlass serve\n"
              "  windlass serve --listen 127.0.0.1:9000 --log-format json",
          .options = {{.name = "--listen",
                       .value = "HOST:PORT",
                       .help = "Where to listen (default: the plan's, else 127.0.0.1:8080)"}},
          .run = ServePlan};
}

}  // namespace windlass::cli
