#include "cli/commands.h"
#include "cli/output.h"
#include "scaffold/scaffold.h"

namespace windlass::cli {

Command InitCommand() {
  return {
      .name = "init",
      .summary = "Write a plan that runs as it is",
      .details =
          "With --from, the plan copies each table of that database. A URL with a password is not\n"
          "written: the plan reads it from SOURCE_URL or WAREHOUSE_URL. No file is overwritten.\n\n"
          "  windlass init\n"
          "  windlass init --from postgresql://localhost/shop\n"
          "  windlass init --from mysql://localhost/shop --mirror\n"
          "  windlass init --from '${SHOP_URL}' --warehouse postgresql:///reports",
      .options = {{"--from", "URL", "The database whose tables are to be copied"},
                  {"--mirror", "", "Keep them equal to that database's, deletes included"},
                  {"--warehouse", "URL", "The database to load (default sqlite:warehouse.db)"}},
      .run = [](const Arguments& arguments) -> absl::Status {
        if (arguments.Has("--from") && arguments.Get("--from").empty()) {
          return BadInput("--from needs a URL, and got an empty text");
        }
        if (arguments.Has("--env")) {
          return BadInput("`init` writes a plan without environments; add `[env.NAME]` to it");
        }
        if (arguments.Has("--mirror") && !arguments.Has("--from")) {
          return BadInput("--mirror needs `--from URL`, the database to mirror");
        }
        WL_ASSIGN(const std::string summary,
                  scaffold::Scaffold({arguments.PlanFile(), arguments.Get("--from"),
                                      arguments.Get("--warehouse"), arguments.Has("--mirror")},
                                     Watch{.stop = &ProcessWorld().stop}));
        return Print(summary);
      }};
}

}  // namespace windlass::cli
