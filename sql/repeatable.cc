#include "sql/repeatable.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>
#include <string>

#include "sql/effects/tokens.h"

namespace windlass::sql {
namespace {

// The keywords, types and functions that may stand before a parenthesis.
bool IsPureWord(const Token& token) {
  static const std::set<std::string> kPure = absl::StrSplit(
      "all and any array as between by case cube distinct else except exists filter from group "
      "grouping having ilike in intersect is join lateral like limit materialized not offset on or "
      "over rollup row select sets some then union using values when where "
      "bit char character decimal numeric varchar varying "
      "abs array_agg array_length array_to_string ascii avg bool_and bool_or btrim cardinality "
      "cast ceil ceiling char_length coalesce concat concat_ws corr count cume_dist date date_add "
      "date_bin date_format date_part date_sub date_trunc datediff datetime day dayofweek "
      "dense_rank every exp extract first_value floor format generate_series greatest group_concat "
      "hex hour if ifnull iif initcap instr json_agg json_array json_build_object json_each "
      "json_extract json_group_array json_object json_unquote jsonb_agg jsonb_array_elements "
      "jsonb_build_object julianday lag last_value lead least left length ln log lower lpad ltrim "
      "make_date max md5 min minute mod month nth_value ntile nullif percent_rank percentile_cont "
      "percentile_disc position pow power printf rank regexp_replace repeat replace reverse right "
      "round row_number rpad rtrim sign split_part sqrt stddev stddev_pop stddev_samp strftime "
      "string_agg string_to_array strpos substr substring sum time timestamp timestampdiff to_char "
      "to_date to_timestamp total translate trim trunc typeof unixepoch unnest upper var_pop "
      "var_samp variance year",
      ' ');
  return kPure.contains(absl::AsciiStrToLower(ToAbsl(token.text)));
}

// Databases read these words, alone or in a longer text, as times.
bool MayMeanNow(std::string_view text) {
  for (const absl::string_view word :
       absl::StrSplit(ToAbsl(text), absl::ByAnyChar(" '\"$,{}[]()"))) {
    const std::string lower = absl::AsciiStrToLower(word);
    if (lower == "now" || lower == "today" || lower == "yesterday" || lower == "tomorrow") {
      return true;
    }
  }
  return false;
}

bool IsPureCall(const Tokens& tokens, size_t at) {
  const size_t end = tokens.AfterGroup(at + 1);
  // The name and columns of a CTE or an alias.
  if (tokens[at - 1].Is("as") || (tokens[end].Is("as") && tokens[end + 1].Is("("))) return true;
  if (!tokens.IsBare(at) || !IsPureWord(tokens[at])) return false;
  // Without a time to work on, SQLite's functions take the present.
  if (tokens[at].Is("strftime")) return end > at + 4;
  return end > at + 3 || !tokens[at].IsAny({"date", "datetime", "julianday", "time", "unixepoch"});
}

}  // namespace

bool IsRepeatable(const Dialect& dialect, std::string_view query, const Bindings& vars) {
  const Tokens tokens(dialect, query, vars);
  for (size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (token.parameter()) {
      const auto var = vars.find(token.name());
      if (var == vars.end() || MayMeanNow(FormatScalar(var->second))) return false;
    }
    if (token.kind == Token::Kind::kQuoted && MayMeanNow(token.text)) return false;
    if (token.IsAny({"@", "current_date", "current_role", "current_time", "current_timestamp",
                     "current_user", "localtime", "localtimestamp", "session_user", "tablesample",
                     "utc_date", "utc_time", "utc_timestamp"})) {
      return false;
    }
    if (token.kind != Token::Kind::kSymbol && tokens[at + 1].Is("(") && !IsPureCall(tokens, at)) {
      return false;
    }
  }
  return true;
}

}  // namespace windlass::sql
