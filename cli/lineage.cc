#include "engine/effects/lineage.h"

#include <absl/strings/str_join.h>

#include "audit/render.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "engine/messages.h"

namespace windlass::cli {
namespace {

using LineageSteps = std::vector<replay::TableLineage::Step>;

std::string JoinSteps(const LineageSteps& steps,
                      std::string (*spell)(const LineageSteps::value_type&)) {
  return absl::StrJoin(steps, ", ",
                       [spell](std::string* text, const auto& step) { *text += spell(step); });
}

std::string LineageJson(const replay::Lineage& lineage) {
  const auto quoted = [](const LineageSteps::value_type& step) {
    return audit::JsonValue(step.id);
  };
  std::string json = "[";
  for (const replay::TableLineage& table : lineage.tables) {
    json +=
        fmt::format(R"({}{{"table": {}, "written_by": [{}], "read_by": [{}], "last_load": {}}})",
                    json.size() > 1 ? ",\n " : "", audit::JsonValue(table.table),
                    JoinSteps(table.written_by, quoted), JoinSteps(table.read_by, quoted),
                    audit::JsonValue(audit::CountOrNull(table.last_load)));
  }
  return json + "]\n";
}

absl::Status ShowLineage(const Arguments& arguments) {
  WL_ASSIGN(const plan::Plan plan, arguments.ReadPlan());
  WL_ASSIGN(const replay::Lineage lineage,
            engine::Lineage({plan, ProcessWorld(), engine::LocalActor()}, arguments.Get("TABLE")));
  if (!lineage.unknown_writes.empty()) {
    log::Warning("{} may write other tables; `targets = [\"table\", …]` on the step names them",
                 engine::Names(lineage.unknown_writes));
  }
  if (!lineage.unknown_reads.empty()) {
    log::Warning("{} may read other tables; `reads = [\"table\", …]` on the step names them",
                 engine::Names(lineage.unknown_reads));
  }
  if (FormatOf(arguments) == audit::Format::kJson) return Print(LineageJson(lineage));
  const auto plain = [](const LineageSteps::value_type& step) { return step.id; };
  const auto with_how = [](const LineageSteps::value_type& step) {
    return fmt::format("{} ({})", step.id, DescribeUses(step.uses & use::kWrites));
  };
  const bool for_people = FormatOf(arguments) == audit::Format::kTable;
  audit::Table shown{{"table", "written_by", "read_by", "last_load"}};
  shown.rows.reserve(lineage.tables.size());
  for (const replay::TableLineage& table : lineage.tables) {
    shown.rows.push_back(
        {table.table,
         audit::TextOrNull(JoinSteps(table.written_by, for_people ? +with_how : +plain)),
         audit::TextOrNull(JoinSteps(table.read_by, plain)), audit::CountOrNull(table.last_load)});
  }
  return Print(shown, arguments);
}

}  // namespace

Command LineageCommand() {
  return {.name = "lineage",
          .summary = "Show which steps write and read each table",
          .details = "It looks through views, triggers and procedures, and changes nothing.",
          .options = {{.name = "TABLE", .help = "Only this table or view"}, FormatOption()},
          .run = ShowLineage};
}

}  // namespace windlass::cli
