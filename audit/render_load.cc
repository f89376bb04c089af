#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "audit/bound.h"
#include "audit/render.h"
#include "replay/view.h"

namespace windlass::audit {
namespace {

using Attempts = std::vector<const Attempt*>;

Cell CountCell(std::optional<std::int64_t> count) { return count ? *count : Cell(); }

// Appends the columns, and the cells, for what was done to rows.
void AddCountColumns(std::vector<std::string>& columns, const std::string& prefix = "") {
  for (const char* name : {"rows_inserted", "rows_updated", "rows_written", "rows_deleted"}) {
    columns.push_back(prefix + name);
  }
}
void AddCounts(Row& row, const replay::RowCounts& counts) {
  row.insert(row.end(), {CountCell(counts.inserted), CountCell(counts.updated),
                         CountCell(counts.written), CountCell(counts.deleted)});
}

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
          attempt.counts.total().value_or(0),
          TextOrNull(failure.cause),
          TextOrNull(failure.code),
          TextOrNull(failure.place),
          CountOrNull(failure.sequence),
          TextOrNull(failure.sql)};
}

Table SequenceTable(const Attempt& attempt) {
  Table table{{"sequence", "rows", "rows_read", "duration", "place", "note", "sql"}};
  AddCountColumns(table.columns);
  for (const Sequence& sequence : attempt.sequences) {
    table.rows.push_back({sequence.number, sequence.rows, CountCell(sequence.counts.read),
                          Elapsed{sequence.duration}, TextOrNull(sequence.place),
                          TextOrNull(sequence.note), TextOrNull(sequence.sql)});
    AddCounts(table.rows.back(), sequence.counts);
  }
  return table;
}

Table ResultTable(const LoadDetail& detail, const Filter& filter, Format format) {
  Table table{{"id", "state", "attempts", "duration", "rows", "unverified"}};
  const bool full = format != Format::kTable;
  if (full) {
    table.columns.emplace_back("rows_read");
    AddCountColumns(table.columns);
  }
  for (const StepResult& step : detail.steps) {
    if (!filter.TakesStep(step.id) || !filter.TakesState(replay::Name(step.state))) continue;
    const std::optional<std::int64_t> rows = step.counts.total();
    Row& row =
        table.rows.emplace_back(Row{step.id, std::string(replay::Name(step.state)), step.attempts,
                                    step.attempts > 0 ? Elapsed{step.duration} : Cell(),
                                    full ? rows.value_or(0) : CountCell(rows), step.unverified});
    if (!full) continue;
    row.push_back(CountCell(step.counts.read));
    AddCounts(row, step.counts);
  }
  return table;
}

Table RestatementTable(const std::vector<Restatement>& restated) {
  Table table{{"load", "begin", "end", "steps", "user", "host", "reason"}};
  for (const auto& [load, window, steps, action] : restated) {
    table.rows.push_back({load, Instant{window.begin}, Instant{window.end},
                          absl::StrJoin(steps, " "), TextOrNull(action.user),
                          TextOrNull(action.host), TextOrNull(action.reason)});
  }
  return table;
}

// An object of names and values.
template <typename Pairs>
std::string PairsJson(const Pairs& pairs) {
  std::vector<std::string> names;
  Row values;
  for (const auto& [name, value] : pairs) {
    names.push_back(name);
    values.emplace_back(value);
  }
  return JsonObject(names, values);
}

std::string AttemptJson(const Attempt& attempt, const replay::Load& load) {
  std::vector<std::string> columns = AttemptColumns();
  Row row = AttemptRow(attempt);
  const replay::Planned* planned = attempt.plan->Find(attempt.step);
  columns.insert(columns.end(), {"definition", "source", "into", "rows_read"});
  row.insert(
      row.end(),
      {TextOrNull(attempt.definition()), planned != nullptr ? TextOrNull(planned->source) : Cell(),
       planned != nullptr ? TextOrNull(planned->into) : Cell(), CountCell(attempt.counts.read)});
  AddCountColumns(columns);
  AddCounts(row, attempt.counts);
  std::string object = JsonObject(columns, row);
  AddMember(object, "bound", PairsJson(BoundIn(attempt, load)));
  AddMember(object, "sequences", Render(SequenceTable(attempt), Format::kJson));
  return object;
}

std::string LoadJson(const LoadDetail& detail, const std::vector<Restatement>& restated,
                     const Attempts& attempts, const Filter& filter) {
  std::string listed = "[";
  for (const Attempt* attempt : attempts) {
    listed.append(listed.size() > 1 ? ",\n" : "\n").append(AttemptJson(*attempt, detail.load));
  }
  const Table load = HistoryTable({detail.load});
  std::string json = "{}";
  AddMember(json, "load", JsonObject(load.columns, load.rows[0]));
  AddMember(json, "steps", Render(ResultTable(detail, filter, Format::kJson), Format::kJson));
  AddMember(json, "attempts", listed + "]");
  AddMember(json, "actions", Render(ActionTable(detail.actions), Format::kJson));
  AddMember(json, "settings", PairsJson(detail.plan->settings));
  AddMember(json, "worked", detail.working_since ? "null" : JsonValue(Elapsed{detail.worked}));
  AddMember(json, "restated_by", Render(RestatementTable(restated), Format::kJson));
  return json + '\n';
}

std::string LoadCsv(const Attempts& attempts) {
  Table table{AttemptColumns()};
  table.columns.insert(table.columns.end(), {"sequence", "sequence_rows", "sequence_rows_read",
                                             "sequence_duration", "place", "note", "sql"});
  AddCountColumns(table.columns, "sequence_");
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

std::string AttemptText(const Attempt& attempt, const replay::Load& load, bool with_definition) {
  std::string text = fmt::format("\n{}, attempt {}: {}", Printable(attempt.step), attempt.number,
                                 Name(attempt.outcome));
  if (attempt.ended) text += " after " + FormatDuration(attempt.duration());
  if (const std::string rows = attempt.counts.Text();
      attempt.outcome == Outcome::kCompleted && !rows.empty()) {
    text += ", " + rows;
  }
  text += fmt::format("\n  started {}", ShownCell(Stamp{attempt.started}));
  if (attempt.window) text += ", window " + FormatWindow(*attempt.window);
  text += '\n';
  if (const std::string bound = DescribeBound(attempt, load); !bound.empty()) {
    text += fmt::format("  bound {}\n", bound);
  }
  if (const std::string route = DescribeRoute(attempt); !route.empty()) {
    text += fmt::format("  {}\n", Printable(route));
  }
  for (const Sequence& sequence : attempt.sequences) {
    const std::string rows = sequence.counts.Text();
    text += fmt::format("  sequence {}: {}{}{}", sequence.number, rows, rows.empty() ? "" : " in ",
                        FormatDuration(sequence.duration));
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

// Whether its sequences already show the step's SQL, so that the definition can be left out.
bool ShowsItsSql(const Attempt& attempt) {
  const std::string_view definition = attempt.definition();
  size_t at = 0;  // they stand there in order, so each search goes on from the last
  const auto whole = [&](const Sequence& sequence) {
    at = sequence.sql.empty() ? std::string::npos : definition.find(sequence.sql, at);
    return at != std::string::npos;
  };
  return attempt.outcome == Outcome::kCompleted && !attempt.sequences.empty() &&
         std::ranges::all_of(attempt.sequences, whole);
}

std::string LoadText(const LoadDetail& detail, const std::vector<Restatement>& restated,
                     const Attempts& attempts, const Filter& filter) {
  std::string text = DescribeLoad(detail.load, detail.worked) + '\n';
  text += Render(ResultTable(detail, filter, Format::kTable), Format::kTable);
  if (!detail.actions.empty()) text += '\n' + Render(ActionTable(detail.actions), Format::kTable);
  if (!restated.empty()) {
    text += "\nrestated later by\n" + Render(RestatementTable(restated), Format::kTable);
  }
  std::map<std::string_view, std::string_view> shown;  // each step's definition
  for (const Attempt* attempt : attempts) {
    const bool repeats = shown[attempt->step] == attempt->definition();
    const bool with_definition = !repeats && !ShowsItsSql(*attempt);
    if (with_definition) shown[attempt->step] = attempt->definition();
    text += AttemptText(*attempt, detail.load, with_definition);
  }
  return text;
}

}  // namespace

std::string RenderLoad(const LoadDetail& detail, const std::vector<Restatement>& restated,
                       const Filter& filter, Format format) {
  Attempts attempts;
  for (const Attempt& attempt : detail.attempts) {
    if (filter.TakesStep(attempt.step) && filter.TakesState(Name(attempt.outcome)) &&
        filter.TakesTime(attempt.started, attempt.ended.value_or(kNever))) {
      attempts.push_back(&attempt);
    }
  }
  if (format == Format::kJson) return LoadJson(detail, restated, attempts, filter);
  return format == Format::kCsv ? LoadCsv(attempts) : LoadText(detail, restated, attempts, filter);
}

}  // namespace windlass::audit
