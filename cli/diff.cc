#include "base/words.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "engine/mirrors.h"

namespace windlass::cli {
namespace {

absl::Status ShowDifferences(const Arguments& arguments) {
  WL_ASSIGN(const plan::Plan plan, arguments.ReadPlan());
  WL_ASSIGN(const std::vector<engine::TableDiff> tables,
            engine::Diff({plan, ProcessWorld(), engine::LocalActor()}, arguments.All("STEP")));
  audit::Table shown{{"table", "source_rows", "mirror_rows", "missing", "extra", "different"}};
  int differing = 0;
  for (const auto& [table, source_rows, mirror_rows, missing, extra, different] : tables) {
    shown.rows.push_back({table, source_rows, mirror_rows, missing, extra, different});
    differing += missing + extra + different > 0 ? 1 : 0;
  }
  WL_TRY(Print(shown, arguments));
  if (differing == 0) return absl::OkStatus();
  return NeedsOperator(Diagnostic{
      .headline =
          fmt::format("the mirror differs from its source in {}", Counted(differing, "table")),
      .safe = "nothing was changed",
      .next = "`windlass run` brings what the source has changed since the last run;\n"
              "`windlass run --mode refresh` also repairs what was changed in the warehouse"}
                           .Text());
}

}  // namespace

Command DiffCommand() {
  return {.name = "diff",
          .summary = "Compare the mirrored tables with their source",
          .details = "Reads every row at both ends, and changes nothing. Exits 3 if they differ.",
          .options = {{.name = "STEP", .help = "The mirrors (default: all)", .repeated = true},
                      FormatOption()},
          .run = ShowDifferences};
}

}  // namespace windlass::cli
