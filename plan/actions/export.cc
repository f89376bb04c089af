#include "plan/actions/export.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "plan/action_kind.h"
#include "plan/steps.h"

namespace windlass::plan {
namespace {

// Cuts "sales_{window_begin:%F}.csv" into pieces. False if a brace lacks its partner.
bool SplitPattern(std::string_view rest, std::vector<Export::Piece>& pieces) {
  while (!rest.empty()) {
    const size_t open = std::min(rest.find_first_of("{}"), rest.size());
    pieces.push_back({.text = std::string(rest.substr(0, open))});
    rest.remove_prefix(open);
    if (rest.empty()) break;
    const size_t close = rest.find_first_of("{}", 1);
    if (rest[0] != '{' || close == std::string_view::npos || rest[close] != '}') return false;
    const std::string_view inside = rest.substr(1, close - 1);
    const std::string_view name = inside.substr(0, inside.find(':'));
    if (name.empty()) return false;
    pieces.push_back(
        {std::string(name), std::string(inside.substr(std::min(name.size() + 1, inside.size())))});
    rest.remove_prefix(close + 1);
  }
  return true;
}

// False if the name's ending is that of no format.
bool ChooseFormat(Export& action) {
  const std::string lower = absl::AsciiStrToLower(action.pattern);
  absl::string_view name = lower;
  action.gzip = absl::ConsumeSuffix(&name, ".gz");
  if (absl::EndsWith(name, ".jsonl")) {
    action.format = Export::Format::kJsonLines;
  } else if (absl::EndsWith(name, ".parquet") && !action.gzip) {
    action.format = Export::Format::kParquet;
  } else {
    return absl::EndsWith(name, ".csv");
  }
  return true;
}

Action ReadExport(Section& section, Reading& reading) {
  const Value* query = section.Get("query");
  Export action{.query = query == nullptr ? Script() : InlineScript(*query, reading.plan),
                .source = ReadSourceName(section, reading),
                .pattern = section.Text("export"),
                .escape_formulas = section.Text("formulas") == "escape"};
  if (action.pattern.empty()) return std::make_shared<const Export>(std::move(action));
  Mistakes& mistakes = reading.mistakes;
  const int line = section.Line("export");
  const auto names_window = [](const Export::Piece& piece) {
    return piece.name == "window_begin" || piece.name == "window_end";
  };
  if (action.pattern.find("${") != std::string::npos) {
    mistakes.Add(line,
                 "`export` takes no ${{NAME}}; put that in `[vars]`, and write {{the_var}} here");
  } else if (!SplitPattern(action.pattern, action.pieces)) {
    mistakes.Add(line, "`export` has a brace that is not {{name}} or {{name:format}}");
  } else if (std::ranges::none_of(action.pieces, names_window)) {
    mistakes.Add(line,
                 "`export` would give every window the same name; put the time in it, as in "
                 "\"sales_{{window_begin:%F}}.csv\"");
  }
  if (!ChooseFormat(action)) {
    mistakes.Add(line, "`export` must end in .csv, .csv.gz, .jsonl, .jsonl.gz or .parquet");
  } else if (action.format == Export::Format::kCsv && !section.Has("formulas")) {
    mistakes.Add(line,
                 "a CSV export must say `formulas = \"escape\"`, so that a spreadsheet takes no "
                 "text for a formula, or `formulas = \"keep\"`, for programs");
  } else if (action.format != Export::Format::kCsv && section.Has("formulas")) {
    mistakes.Add(section.Line("formulas"), "`formulas` is only for an export to CSV");
  }
  return std::make_shared<const Export>(std::move(action));
}

}  // namespace

ActionKind Export::Kind() {
  // clang-format off
  std::vector<Key> keys = {
    {.name = "query", .places = in::kActing, .with = "export"},
    {.name = "export", .places = in::kWindowed, .type = Type::kText,
     .meaning = "In place of `into`: writes each window's rows to a file of this name.",
     .example = R"("out/sales_{window_begin:%F}.csv")", .with = "query"},
    {.name = "formulas", .places = in::kWindowed, .type = Type::kChoice,
     .meaning = "For a CSV export: `escape` puts `'` before text that looks like a formula.",
     .example = R"("escape")", .with = "export", .choices = "escape keep"},
    {.name = "lookback", .places = in::kWindowed, .with = "export"},
  };
  // clang-format on
  std::vector<Key> for_tables;
  AddDestinationKeys(for_tables, "");
  for (const Key& key : for_tables) {
    keys.push_back({.name = key.name, .places = key.places, .without = "export"});
  }
  // `query` chooses the action, and its reader hands over to this one.
  return {.places = 0, .keys = std::move(keys), .read = ReadExport};
}

Traits Export::traits() const {
  Traits traits{.source = source, .exports = true};
  (source.empty() ? traits.scripts : traits.source_scripts) = {&query, 1};
  return traits;
}

void Export::Describe(Description& text) const {
  text.Line("source", source);
  text.Line("export", pattern);
  if (format == Format::kCsv) text.Line("formulas", escape_formulas ? "escape" : "keep");
  text.Block("query", query.text);
}

}  // namespace windlass::plan
