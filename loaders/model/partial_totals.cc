#include "loaders/model/partial_totals.h"

#include <absl/time/civil_time.h>
#include <fmt/format.h>

#include <vector>

#include "loaders/checks.h"
#include "loaders/model/query.h"
#include "loaders/rules.h"
#include "sql/effects/tokens.h"

namespace windlass::loaders::model {
namespace {

// Whether the SELECT at `select` has a GROUP BY, and its own WHERE compares with `:window_begin`
// as it stands.
bool GroupsItsWindow(const sql::Tokens& tokens, size_t select) {
  bool in_where = false;
  bool bounded = false;
  int depth = 0;
  for (size_t at = select + 1; at < tokens.size() && depth >= 0; ++at) {
    const sql::Token& token = tokens[at];
    if (token.Is("(") && tokens[at + 1].IsAny({"select", "with"})) {
      at = tokens.AfterGroup(at) - 1;
    } else if (token.IsAny({"(", ")"})) {
      depth += token.Is("(") ? 1 : -1;
    } else if (token.parameter() && token.name() == "window_begin") {
      bounded = bounded || (in_where && tokens[at - 1].IsAny({"=", ">", ">=", "between"}) &&
                            tokens[at + 1].IsAny({"and", "or", "group", ")"}));
    } else if (depth == 0 && tokens.IsBare(at)) {
      if (token.Is("select")) return false;
      if (token.Is("group") && tokens[at + 1].Is("by")) return bounded;
      in_where = in_where || token.Is("where");
    }
  }
  return false;
}

bool GroupsWindow(const Attempt& attempt, const plan::Model& model) {
  const sql::Tokens tokens(attempt.warehouse.dialect(), model.query.text, attempt.plan.vars);
  int depth = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].IsAny({"(", ")"})) depth += tokens[at].Is("(") ? 1 : -1;
    // An inner SELECT may only choose which groups are computed again.
    if (depth == 0 && tokens[at].Is("select") && GroupsItsWindow(tokens, at)) return true;
  }
  return false;
}

absl::StatusOr<bool> HoldsTimes(Attempt& attempt, const database::Column& column,
                                const std::string& values) {
  using database::Kind;
  if (!attempt.warehouse.dialect().abilities().loose_types) {
    return column.kind == Kind::kDate || column.kind == Kind::kTimestamp ||
           column.kind == Kind::kInstant;
  }
  WL_ASSIGN(const database::Rows first,
            attempt.warehouse.Query(values + " LIMIT 1", attempt.bindings, 1));
  if (first.values.empty()) return false;
  absl::CivilDay day;
  return absl::ParseCivilTime(FormatScalar(first.values[0][0]).substr(0, sizeof "2000-01-01" - 1),
                              &day);
}

}  // namespace

absl::Status RefusePartialTotals(Attempt& attempt, const plan::Model& model,
                                 const database::Table& table, const std::string& rows) {
  if (model.key.empty() || !GroupsWindow(attempt, model)) return absl::OkStatus();
  std::vector<std::string> matches;
  std::string earlier;
  for (const std::string& name : model.key) {
    WL_ASSIGN(const std::string column, ColumnSql(attempt, table, name, "key"));
    matches.push_back(fmt::format("d.{0} = s.{0}", column));
    WL_ASSIGN(const bool times, HoldsTimes(attempt, *table.Find(name),
                                           fmt::format("SELECT {} FROM {} AS s", column, rows)));
    if (times) earlier += fmt::format("s.{} < :window_begin AND ", column);
  }
  if (earlier.empty()) return absl::OkStatus();
  WL_ASSIGN(const std::string offenders,
            FindOffenders(
                attempt.warehouse,
                fmt::format("SELECT * FROM {} AS s WHERE {}EXISTS "
                            "(SELECT 1 FROM {} AS d WHERE {}){}",
                            rows, earlier, table.sql, fmt::join(matches, " AND "), kOffendersLimit),
                attempt.bindings));
  if (offenders.empty()) return absl::OkStatus();
  return At(With(Failed(fmt::format("the model groups only the rows of the window {}, and would "
                                    "replace totals that began before it: {}",
                                    FormatWindow(attempt.window), offenders)),
                 Detail::kNext,
                 "select whole periods, by rounding `:window_begin` down to the start of its day "
                 "or month in the SQL; then run `windlass run`"),
            QueryOf(model));
}

}  // namespace windlass::loaders::model
