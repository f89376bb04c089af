#include <absl/strings/str_replace.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "audit/render.h"
#include "replay/view.h"

namespace windlass::audit {
namespace {

using Attempts = std::vector<const Attempt*>;

const std::vector<std::string>& AttemptColumns() {
  static const std::vector<std::string> columns = {
      "step",     "attempt", "state", "window_begin", "window_end",  "started",        "ended",
      "duration", "rows",    "error", "error_code",   "error_place", "error_sequence", "error_sql"};
  return columns;
}

Row AttemptRow(const Attempt& attempt) {
  const schemas::FailureT failure = attempt.failure.value_or(schemas::FailureT());
  return {attempt.step,
          attempt.number,
          std::string(Name(attempt.outcome)),
          attempt.window ? Instant{attempt.window->begin} : Cell(),
          attempt.window ? Instant{attempt.window->end} : Cell(),
          Instant{attempt.started},
          TimeOrNull(attempt.ended),
          attempt.ended ? Elapsed{attempt.duration()} : Cell(),
          attempt.rows,
          TextOrNull(failure.cause),
          TextOrNull(failure.code),
          TextOrNull(failure.place),
          CountOrNull(failure.sequence),
          TextOrNull(failure.sql)};
}

Table SequenceTable(const Attempt& attempt) {
  Table table{{"sequence", "rows", "rows_read", "duration", "place", "note", "sql"}};
  for (const Sequence& sequence : attempt.sequences) {
    table.rows.push_back({sequence.number, sequence.rows, CountOrNull(sequence.rows_read),
                          Elapsed{sequence.duration}, TextOrNull(sequence.place),
                          TextOrNull(sequence.note), TextOrNull(sequence.sql)});
  }
  return table;
}

Table ResultTable(const LoadDetail& detail, const Filter& filter) {
  Table table{{"id", "state", "attempts", "duration", "rows", "unverified"}};
  for (const StepResult& step : detail.steps) {
    if (!filter.TakesStep(step.id) || !filter.TakesState(replay::Name(step.state))) continue;
    table.rows.push_back({step.id, std::string(replay::Name(step.state)), step.attempts,
                          step.attempts > 0 ? Elapsed{step.duration} : Cell(), step.rows,
                          step.unverified});
  }
  return table;
}

std::string LoadJson(const LoadDetail& detail, const Attempts& attempts, const Filter& filter) {
  std::string listed = "[";
  for (const Attempt* attempt : attempts) {
    std::string object = JsonObject(AttemptColumns(), AttemptRow(*attempt));
    AddMember(object, "definition", JsonValue(TextOrNull(attempt->definition())));
    AddMember(object, "sequences", Render(SequenceTable(*attempt), Format::kJson));
    listed.append(listed.size() > 1 ? ",\n" : "\n").append(object);
  }
  std::string settings = "{";
  for (const auto& [name, value] : detail.plan->settings) {
    settings.append(settings.size() > 1 ? ", " : "").append(JsonValue(name) + ": ");
    settings += JsonValue(value);
  }
  const Table load = HistoryTable({detail.load});
  std::string json = "{}";
  AddMember(json, "load", JsonObject(load.columns, load.rows[0]));
  AddMember(json, "steps", Render(ResultTable(detail, filter), Format::kJson));
  AddMember(json, "attempts", listed + "]");
  AddMember(json, "actions", Render(ActionTable(detail.actions), Format::kJson));
  AddMember(json, "settings", settings + "}");
  return json + '\n';
}

std::string LoadCsv(const Attempts& attempts) {
  Table table{AttemptColumns()};
  table.columns.insert(table.columns.end(), {"sequence", "sequence_rows", "sequence_rows_read",
                                             "sequence_duration", "place", "note", "sql"});
  for (const Attempt* attempt : attempts) {
    Table sequences = SequenceTable(*attempt);
    if (sequences.rows.empty()) sequences.rows.emplace_back(sequences.columns.size());
    for (Row& sequence : sequences.rows) {
      std::ranges::move(sequence,
                        std::back_inserter(table.rows.emplace_back(AttemptRow(*attempt))));
    }
  }
  return Render(table, Format::kCsv);
}

std::string Indented(std::string_view text) {
  constexpr std::string_view kIndent = "      ";
  while (text.ends_with('\n')) text.remove_suffix(1);
  const std::string line_break = fmt::format("\n{}", kIndent);
  return fmt::format("{}{}\n", kIndent, absl::StrReplaceAll(Printable(text), {{"\n", line_break}}));
}

std::string AttemptText(const Attempt& attempt, bool with_definition) {
  std::string text = fmt::format("\n{}, attempt {}: {}", Printable(attempt.step), attempt.number,
                                 Name(attempt.outcome));
  if (attempt.ended) text += " after " + FormatDuration(attempt.duration());
  text += fmt::format("\n  started {}", FormatTime(attempt.started / kSecond * kSecond));
  if (attempt.window) text += ", window " + FormatWindow(*attempt.window);
  text += '\n';
  for (const Sequence& sequence : attempt.sequences) {
    text += fmt::format("  sequence {}: {} {} in {}", sequence.number, sequence.rows,
                        sequence.rows == 1 ? "row" : "rows", FormatDuration(sequence.duration));
    if (sequence.rows_read > 0) text += fmt::format(", {} read", sequence.rows_read);
    if (!sequence.place.empty()) text += ", " + Printable(sequence.place);
    text += '\n';
    if (!sequence.sql.empty()) text += Indented(sequence.sql);
    if (!sequence.note.empty()) text += Indented(sequence.note);
  }
  if (const auto& failure = attempt.failure) {
    text +=
        failure->sequence > 0 ? fmt::format("  sequence {} failed", failure->sequence) : "  failed";
    if (!failure->place.empty()) text += ", " + Printable(failure->place);
    text += '\n' + (failure->sql.empty() ? "" : Indented(failure->sql));
    text += (failure->code.empty() ? "  error\n" : "  error " + Printable(failure->code) + '\n');
    text += Indented(failure->cause);
  }
  if (with_definition) text += "  the step as it was then\n" + Indented(attempt.definition());
  return text;
}

// Whether the sequences spare the reader the step's definition.
bool ShowsItsSql(const Attempt& attempt) {
  const auto whole = [&attempt](const Sequence& sequence) {
    return !sequence.sql.empty() && attempt.definition().find(sequence.sql) != std::string::npos;
  };
  return attempt.outcome == Outcome::kCompleted && !attempt.sequences.empty() &&
         std::ranges::all_of(attempt.sequences, whole);
}

std::string LoadText(const LoadDetail& detail, const Attempts& attempts, const Filter& filter) {
  std::string text = DescribeLoad(detail.load) + '\n';
  text += Render(ResultTable(detail, filter), Format::kTable);
  if (!detail.actions.empty()) text += '\n' + Render(ActionTable(detail.actions), Format::kTable);
  std::map<std::string_view, std::string_view> shown;  // each step's definition
  for (const Attempt* attempt : attempts) {
    const bool repeats = shown[attempt->step] == attempt->definition();
    const bool with_definition = !repeats && !ShowsItsSql(*attempt);
    if (with_definition) shown[attempt->step] = attempt->definition();
    text += AttemptText(*attempt, with_definition);
  }
  return text;
}

}  // namespace

std::string RenderLoad(const LoadDetail& detail, const Filter& filter, Format format) {
  Attempts attempts;
  for (const Attempt& attempt : detail.attempts) {
    if (filter.TakesStep(attempt.step) && filter.TakesState(Name(attempt.outcome)) &&
        filter.TakesTime(attempt.started, attempt.ended.value_or(kNever))) {
      attempts.push_back(&attempt);
    }
  }
  if (format == Format::kJson) return LoadJson(detail, attempts, filter);
  return format == Format::kCsv ? LoadCsv(attempts) : LoadText(detail, attempts, filter);
}

}  // namespace windlass::audit
