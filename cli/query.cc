#include "engine/query.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "cli/commands.h"
#include "cli/output.h"

namespace windlass::cli {
namespace {

absl::StatusOr<cubes::CubeQuestion> QuestionOf(const Arguments& arguments) {
  cubes::CubeQuestion question{.cube = arguments.Get("CUBE")};
  for (const std::string& list : arguments.All("--by")) {
    for (const absl::string_view name : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
      question.by.emplace_back(absl::StripAsciiWhitespace(name));
    }
  }
  for (const std::string& filter : arguments.All("--where")) {
    const size_t equals = filter.find('=');
    if (equals == std::string::npos) {
      return BadInput(fmt::format("--where takes column=value, not `{}`", filter));
    }
    question.filters.push_back({filter.substr(0, equals), filter.substr(equals + 1)});
  }
  for (const std::string& column : arguments.All("--where-null"))
    question.filters.push_back({column});
  return question;
}

absl::Status Explain(const cubes::CubeAnswerPlan& answer, const Arguments& arguments) {
  audit::Table table{{"cube", "table", "roll_up", "by", "rows", "cube_rows", "sql"}};
  for (const cubes::CubeAnswerPlan::Read& read : answer.reads) {
    table.rows.push_back({read.cube, read.table, read.roll_up, absl::StrJoin(read.by, ", "),
                          read.rows, read.cube_rows, answer.sql});
  }
  if (FormatOf(arguments) != audit::Format::kTable) return Print(table, arguments);
  table.columns.pop_back();
  for (audit::Row& row : table.rows) row.pop_back();
  WL_TRY(Print(table, arguments));
  return Print(fmt::format("\n{}\n", audit::Printable(answer.sql)));
}

audit::Cell AnswerCell(const Scalar& value, database::Kind kind, const std::string& zone) {
  const auto* text = std::get_if<std::string>(&value);
  if (text != nullptr && kind == database::Kind::kDecimal) return audit::Decimal{*text};
  if (text != nullptr && (kind == database::Kind::kInstant || kind == database::Kind::kTimestamp)) {
    if (const std::optional<Time> time = ParseTime(*text, zone)) return Instant{*time};
  }
  return audit::ToCell(value);
}

absl::Status RunQuery(const Arguments& arguments) {
  WL_ASSIGN(const cubes::CubeQuestion question, QuestionOf(arguments));
  WL_ASSIGN(const plan::Plan plan, arguments.ReadPlan());
  const bool explain = arguments.Has("--explain");
  WL_ASSIGN(const engine::CubeAnswer answer,
            engine::QueryCube(ProcessWorld(), plan, question, explain));
  if (explain) return Explain(answer.plan, arguments);
  audit::Table table{answer.rows.columns};
  for (const std::vector<Scalar>& values : answer.rows.values) {
    audit::Row& row = table.rows.emplace_back();
    for (size_t i = 0; i < values.size(); ++i) {
      row.push_back(AnswerCell(values[i], answer.columns[i].kind, plan.warehouse.timezone));
    }
  }
  return Print(table, arguments);
}

}  // namespace

Command QueryCommand() {
  return {
      .name = "query",
      .summary = "Answer a question from the smallest roll-up of a cube that can",
      .details =
          "Of several filters on one column, any may hold. Example:\n"
          "  windlass query revenue --by day,rating --where store_id=1",
      .options = {{.name = "CUBE", .value = "NAME", .help = "A cube of the plan", .required = true},
                  {.name = "--by",
                   .value = "A,B",
                   .help = "Columns or dimensions' attributes to group by (default: the total)",
                   .repeated = true},
                  {.name = "--where",
                   .value = "COLUMN=VALUE",
                   .help = "Only the facts with this value",
                   .repeated = true},
                  {.name = "--where-null",
                   .value = "COLUMN",
                   .help = "Only the facts with no value there",
                   .repeated = true},
                  {.name = "--explain", .help = "Show the table and the SQL that would answer"},
                  FormatOption()},
      .run = RunQuery};
}

}  // namespace windlass::cli
