#include "engine/effects/overlaps.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "sql/effects/tokens.h"
#include "sql/url.h"

namespace windlass::engine {
namespace {

// Why two windows of the query can give one row, or nothing.
std::string_view WhyWindowsOverlap(std::string_view query, const sql::Tokens& tokens) {
  // These go by the text, since a server behind ODBC may read quotes and comments in its own way.
  const auto has = [query](std::string_view name) {
    return query.find(name) != std::string_view::npos;
  };
  if (!has("window_end")) {
    if (has("window_begin")) return "does not use `:window_end`";
    return has("first_window") ? "" : "does not use the window";
  }
  const auto binds = [&tokens](size_t at, std::string_view name) {
    return tokens[at].parameter() && tokens[at].name() == name;
  };
  bool with_begin = false;
  bool with_end = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const size_t next = at + (tokens[at + 1].Is("::") ? 3 : 1);
    const bool moved = tokens[next].IsAny({"+", "-"});
    const bool or_equal = tokens[at - 1].Is("=") && !moved;
    if (binds(at, "window_begin")) {
      with_begin = with_begin || (or_equal && tokens[at - 2].Is(">")) ||
                   (tokens[at - 1].Is("between") && !moved);
    } else if (binds(at, "window_end")) {
      with_end = with_end || (or_equal && tokens[at - 2].Is("<"));
    }
    if (tokens[at - 1].Is("between") && tokens[next].Is("and") && binds(next + 1, "window_end")) {
      const size_t after = next + (tokens[next + 2].Is("::") ? 4 : 2);
      with_end = with_end || !tokens[after].Is("-");
    }
  }
  return with_begin && with_end ? "includes both ends of the window" : "";
}

}  // namespace

std::vector<std::string> OverlappingCopies(const plan::Plan& plan, const replay::State& state) {
  std::set<std::string> tidied;
  for (const plan::Step& step : plan.steps) {
    for (std::string& table : state.EffectsOf(step.id).With(use::kDelete | use::kEmpty)) {
      tidied.insert(std::move(table));
    }
  }
  std::vector<std::string> warnings;
  for (const plan::Step& step : plan.steps) {
    const plan::Traits traits = step.traits();
    if (!step.enabled || !step.has_watermark() || traits.source_scripts.empty() ||
        traits.into == nullptr || traits.into->write != plan::Write::kAppend ||
        !step.clear.empty()) {
      continue;
    }
    // A query of the warehouse may read a staging table, or skip the rows that are there.
    const bool excused =
        std::ranges::any_of(state.EffectsOf(step.id).tables, [&tidied](const auto& table) {
          return (table.second & use::kRead) != 0 || tidied.contains(table.first);
        });
    if (excused) continue;
    const plan::Script& query = traits.source_scripts.front();
    const sql::Dialect& dialect =
        sql::SourceDialect(plan.sources.at(std::string(traits.source)).url);
    const std::string_view why =
        WhyWindowsOverlap(query.text, sql::Tokens(dialect, query.text, plan.VarsOf(step)));
    if (why.empty()) continue;
    warnings.push_back(fmt::format(
        "{}:{}: `{}` can append the same rows to `{}` in several loads, since its query {}; select "
        "by `>= :window_begin` and `< :window_end`, or give the step a `key` or `write = "
        "\"replace\"`",
        query.file, query.line, step.id, traits.into->table, why));
  }
  return warnings;
}

}  // namespace windlass::engine
