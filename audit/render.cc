#include "audit/render.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "base/words.h"
#include "replay/view.h"

namespace windlass::audit {
namespace {

// The first line, with a mark if it only announces the others.
std::string Headline(const std::string& cause) {
  const std::string line = FirstLine(cause);
  return line.ends_with(':') ? line + " …" : line;
}

Table StepTable(const std::vector<StepStanding>& steps, Format format) {
  Table table{{"id", "state", "watermark", "attempts", "sequence", "error"}};
  const bool full = format != Format::kTable;
  if (full) {
    table.columns.insert(
        table.columns.end(),
        {"error_code", "error_place", "retry_at", "last_successful", "failing_since", "first_error",
         "instant", "retained_log_bytes", "warning", "behind", "behind_since", "why", "waits_for"});
  }
  for (const StepStanding& step : steps) {
    const schemas::FailureT failure =
        step.failure.value_or(step.streak ? step.streak->last : schemas::FailureT());
    Row& row = table.rows.emplace_back(Row{
        step.id, std::string(replay::Name(step.state)), TimeOrNull(step.watermark), step.attempts,
        CountOrNull(step.sequence), TextOrNull(full ? failure.cause : Headline(failure.cause))});
    if (!full) continue;
    row.insert(
        row.end(),
        {TextOrNull(failure.code), TextOrNull(failure.place), TimeOrNull(step.retry_at),
         TimeOrNull(step.last_successful), step.streak ? Instant{step.streak->since} : Cell(),
         step.streak ? step.streak->first.cause : Cell(), TimeOrNull(step.instant),
         step.retained_log_bytes ? Cell(*step.retained_log_bytes) : Cell(),
         TextOrNull(step.warning), step.standing.behind,
         step.standing.behind && step.standing.since != 0 ? Instant{step.standing.since} : Cell(),
         TextOrNull(replay::Name(step.standing.why)),
         TextOrNull(step.standing.cause == step.id ? "" : step.standing.cause)});
  }
  return table;
}

std::string StatusJson(const Status& status, const Assessment& verdict) {
  std::string load = "null";
  if (status.load) {
    const Table table = HistoryTable({*status.load});
    load = JsonObject(table.columns, table.rows[0]);
  }
  std::string last_run = "null";
  if (const auto& run = status.last_run) {
    last_run = JsonObject({"ended", "exit_code", "message"},
                          {Instant{run->ended}, run->exit_code, TextOrNull(run->message)});
  }
  std::string json = "{}";
  AddMember(json, "load", load);
  AddMember(json, "steps", Render(StepTable(status.steps, Format::kJson), Format::kJson));
  AddMember(json, "last_run", last_run);
  AddMember(json, "holder", JsonValue(TextOrNull(status.holder.value_or(""))));
  AddMember(json, "reset_asked", JsonValue(status.reset_asked));
  const schemas::FollowedT& followed = status.followed;
  AddMember(json, "follows",
            followed.plan.empty() ? "null"
                                  : JsonObject({"plan", "step", "watermark"},
                                               {followed.plan, TextOrNull(followed.step),
                                                TimeOrNull(followed.watermark)}));
  AddMember(json, "verdict",
            JsonObject({"health", "tone", "headline"},
                       {std::string(verdict.health()), std::string(Name(verdict.tone)),
                        verdict.headline}));
  return json + '\n';
}

Row ObjectRow(const ReportObject& object) {
  return {object.name, StampOrNull(object.last_successful), StampOrNull(object.last_processed),
          object.last_status ? Cell(*object.last_status) : Cell(),
          TextOrNull(object.last_description)};
}

Cell KeyCell(const std::string& key) { return key.empty() ? Cell() : Decimal{key}; }

}  // namespace

void AddMember(std::string& object, std::string_view name, std::string_view value) {
  if (value.ends_with('\n')) value.remove_suffix(1);
  object.pop_back();
  object.append(object.size() > 1 ? ", \"" : "\"").append(name).append("\": ").append(value) += '}';
}

std::string DescribeLoad(const replay::Load& load, std::optional<Duration> worked) {
  std::string text =
      fmt::format("load {} ({}) {}: {}\nstarted {}", load.number, replay::Name(load.kind),
                  replay::Name(load.state), FormatWindow({load.window_begin, load.window_end}),
                  ShownCell(Stamp{load.started}));
  if (load.ended != 0 && !HasWaited(load)) {
    text += ", ended after " + FormatDuration(load.ended - load.started);
  } else if (load.ended != 0) {
    text += ", ended " + ShownCell(Stamp{load.ended});
    if (worked) text += fmt::format(" after {} of work", FormatDuration(*worked));
  }
  if (load.recoveries > 0) text += fmt::format(", recoveries: {}", load.recoveries);
  if (load.mode != schemas::Mode::Incremental) {
    text += fmt::format(", mode: {}", replay::Name(load.mode));
  }
  if (!load.note.empty()) text += "\n" + Printable(load.note);
  return text + '\n';
}

std::string DescribeRetained(std::int64_t bytes) {
  const double megabytes = static_cast<double>(bytes) / 1e6;
  const bool much = megabytes >= 1000;
  return fmt::format("the source keeps {:.1f} {} of log for it",
                     much ? megabytes / 1000 : megabytes, much ? "GB" : "MB");
}

std::string RenderStatus(const Status& status, const Assessment& verdict, Format format) {
  if (format == Format::kJson) return StatusJson(status, verdict);
  std::string text;
  if (format == Format::kTable) {
    text = status.load ? DescribeLoad(*status.load) : "no load yet\n";
    if (status.holder) text += fmt::format("at work: {}\n", Printable(*status.holder));
    if (status.reset_asked) text += "a reset is asked for: the next run loads from the start\n";
    if (const auto& run = status.last_run; run && run->exit_code != 0 && !status.holder) {
      text += fmt::format("the last run exited {}: {}\n", run->exit_code, Printable(run->message));
    }
    for (const StepStanding& step : status.steps) {
      if (!step.instant) continue;
      text += fmt::format(
          "{}: as its source was at {}{}\n", Printable(step.id), FormatTime(*step.instant),
          step.retained_log_bytes ? "; " + DescribeRetained(*step.retained_log_bytes) : "");
    }
    if (!status.followed.plan.empty()) text += Printable(DescribeFollowed(status.followed)) + "\n";
    if (std::string behind = status.apart ? ListBehind(status) : ""; !behind.empty()) {
      behind.pop_back();
      text += "behind:\n  " + absl::StrReplaceAll(Printable(behind), {{"\n", "\n  "}}) + "\n";
    }
    text += fmt::format("verdict: {}\n\n", Printable(verdict.headline));
  }
  return text + Render(StepTable(status.steps, format), format);
}

Table HistoryTable(const std::vector<replay::Load>& loads) {
  Table table{{"number", "kind", "state", "window_begin", "window_end", "started", "ended",
               "recoveries", "mode", "note"}};
  for (const replay::Load& load : loads) {
    table.rows.push_back({load.number, std::string(replay::Name(load.kind)),
                          std::string(replay::Name(load.state)), Instant{load.window_begin},
                          Instant{load.window_end}, Stamp{load.started},
                          load.ended != 0 ? Stamp{load.ended} : Cell(), load.recoveries,
                          std::string(replay::Name(load.mode)), TextOrNull(load.note)});
  }
  return table;
}

Table LastUpdateTable(const std::vector<LastUpdate>& rows) {
  Table table{
      {"project", "item", "window_begin", "window_end", "process_begin", "process_end", "status"}};
  for (const LastUpdate& row : rows) {
    table.rows.push_back({row.project, row.item, Instant{row.window.begin}, Instant{row.window.end},
                          StampOrNull(row.process_begin), StampOrNull(row.process_end),
                          row.done ? 1 : 0});
  }
  return table;
}

Table DimensionTable(const std::vector<ReportObject>& dimensions) {
  Table table{{"name", "last_successful", "last_processed", "last_status", "last_description"}};
  for (const ReportObject& dimension : dimensions) table.rows.push_back(ObjectRow(dimension));
  return table;
}

Table PartitionTable(const std::vector<ReportObject>& partitions) {
  Table table = DimensionTable({});
  table.columns.insert(table.columns.begin() + 1,
                       {"partition", "key_from", "key_to", "last_key", "processing_state"});
  for (const ReportObject& partition : partitions) {
    Row& row = table.rows.emplace_back(ObjectRow(partition));
    row.insert(row.begin() + 1,
               {partition.partition, KeyCell(partition.key_from), KeyCell(partition.key_to),
                KeyCell(partition.last_key), partition.processing_state});
  }
  return table;
}

Table CoverageTable(const std::vector<CoverageSpan>& spans) {
  Table table{
      {"step", "begin", "end", "cover", "first_load", "last_load", "user", "host", "reason"}};
  for (const CoverageSpan& span : spans) {
    table.rows.push_back({span.step, Instant{span.window.begin}, Instant{span.window.end},
                          std::string(Name(span.cover)), CountOrNull(span.first_load),
                          CountOrNull(span.last_load), TextOrNull(span.user), TextOrNull(span.host),
                          TextOrNull(span.reason)});
  }
  return table;
}

Table ActionTable(const std::vector<OperatorAction>& actions) {
  Table table{
      {"event", "time", "action", "applied", "user", "host", "load", "reason", "steps", "note"}};
  for (const OperatorAction& action : actions) {
    table.rows.push_back({action.event, Stamp{action.time}, action.action,
                          action.applied ? Cell(*action.applied) : Cell(), TextOrNull(action.user),
                          TextOrNull(action.host), CountOrNull(action.load),
                          TextOrNull(action.reason), TextOrNull(absl::StrJoin(action.steps, " ")),
                          TextOrNull(action.note)});
  }
  return table;
}

}  // namespace windlass::audit
