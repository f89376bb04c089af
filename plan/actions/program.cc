#include "plan/actions/program.h"

#include <memory>
#include <utility>

#include "plan/action_kind.h"
#include "plan/secret_words.h"

namespace windlass::plan {
namespace {

// A tap says itself which tables there are, and what their keys are.
Destination ReadSchemaOfTap(Section& section, Reading& reading) {
  std::vector<Key> for_one_table;
  AddDestinationKeys(for_one_table, "");
  AddFormatKeys(for_one_table, "");
  for_one_table.push_back({.name = "lookback"});
  for (const Key& key : for_one_table) {
    if (key.name == "into" || !section.Has(key.name)) continue;
    reading.mistakes.Add(section.Line(key.name),
                         "`{}` cannot go with `format = \"singer\"`: the tap says what to load",
                         key.name);
  }
  return {.table = section.Text("into")};
}

Action ReadProgram(Section& section, Reading& reading) {
  Program program{.argv = section.Argv("program")};
  RegisterSecretArguments(program.argv);
  program.output.format = section.Text("format");
  if (!section.Has("format")) {
    reading.mistakes.Add(section.Line("program"),
                         "`program` needs `format` beside it: \"csv\", \"json\" or \"singer\"");
  }
  if (program.singer()) {
    program.output.into = ReadSchemaOfTap(section, reading);
  } else if (!program.output.format.empty()) {
    ReadFormatOptions(section, reading, program.output);
  }
  section.Set("max_output_mb", program.max_output_mb);
  return std::make_shared<const Program>(std::move(program));
}

}  // namespace

ActionKind Program::Kind() {
  // clang-format off
  std::vector<Key> keys = {
    {.name = "program", .places = in::kActing, .type = Type::kAnyTexts,
     .meaning = "Action: loads the rows that a program prints. A list is argv, a string goes to "
                "`sh -c`.",
     .example = R"(["python3", "pull.py"])", .with = "into"},
    {.name = "format", .places = in::kActing, .type = Type::kChoice,
     .meaning = "What the program prints. With `singer`, `into` is the schema of its tables.",
     .example = R"("json")", .with = "program", .choices = "csv json singer"},
    {.name = "max_output_mb", .places = in::kActing, .type = Type::kInteger,
     .meaning = "The most that it may print in one attempt, in megabytes. Default: 10000.",
     .example = "500", .with = "program", .least = 1, .most = 100'000'000},
  };
  // clang-format on
  AddDestinationKeys(keys, "program");
  AddFormatKeys(keys, "program");
  return {.named_by = "program", .keys = std::move(keys), .read = ReadProgram};
}

Traits Program::traits() const {
  if (singer()) return {.restatable = false, .schema = output.into.table, .runs_program = true};
  return {.into = &output.into, .runs_program = true};
}

void Program::Describe(Description& text) const {
  text.List("program", argv);
  text.Line("format", output.format);
  if (singer()) return text.Line("into", output.into.table);
  output.Describe(text);
}

}  // namespace windlass::plan
