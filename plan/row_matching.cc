#include "plan/row_matching.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "sql/effects/mentions.h"
#include "sql/names.h"

namespace windlass::plan {
namespace {

using StatementTokens = std::span<const sql::Token>;
using Texts = std::set<std::string>;

bool HasPair(StatementTokens tokens, std::string_view first,
             std::initializer_list<std::string_view> second) {
  return std::ranges::adjacent_find(tokens, [&](const sql::Token& one, const sql::Token& next) {
           return one.Is(first) && next.IsAny(second);
         }) != tokens.end();
}

// As `MERGE … ON false WHEN NOT MATCHED`, which only inserts.
bool JoinsOnNoColumn(StatementTokens tokens) {
  bool constant = false;
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    const sql::Token& token = tokens[at];
    if (token.Is("when") && tokens[at + 1].IsAny({"matched", "not"}) && constant) return true;
    constant = token.Is("on") || (constant && (token.IsAny({"false", "true", "not"}) ||
                                               token.kind == sql::Token::Kind::kSymbol ||
                                               absl::ascii_isdigit(token.text.front())));
  }
  return false;
}

// The fixed values by which a statement may pick some of its rows.
Texts FiltersIn(StatementTokens tokens) {
  Texts filters;
  for (size_t at = 1; at < tokens.size(); ++at) {
    const std::string_view text = tokens[at].text;
    const bool value = text.starts_with('\'') || absl::ascii_isdigit(text.front()) ||
                       tokens[at].IsAny({"true", "false", "null", "not"});
    if (value && !tokens[at - 1].Is("select")) filters.insert(absl::AsciiStrToLower(ToAbsl(text)));
  }
  return filters;
}

std::string LowerName(const sql::Token& token) {
  return absl::AsciiStrToLower(token.parameter() ? std::string(token.text) : sql::NameIn(token));
}

// The columns and vars by which a DELETE picks among the other table's rows. Its key is left out,
// if it has the same name on both sides.
Texts PickedBy(StatementTokens tokens, const Texts& tables) {
  std::map<std::string, int> uses;
  Texts names;
  bool inside = false;
  for (size_t at = 1; at < tokens.size(); ++at) {
    const sql::Token& token = tokens[at];
    inside = inside || token.IsAny({"select", "using", "join"});
    const std::string name = LowerName(token);
    const bool owner = at + 1 < tokens.size() && tokens[at + 1].IsAny({".", "("});
    const bool alias = tokens[at - 1].Is("as") || tables.contains(LowerName(tokens[at - 1]));
    if (name.empty() || owner || alias || tables.contains(name) ||
        absl::ascii_isdigit(name.front()) || token.text.starts_with('\'') ||
        token.IsAny({"select", "distinct", "using", "join", "on", "as", "from", "where", "and",
                     "in", "exists", "between"})) {
      continue;
    }
    ++uses[name];
    if (inside) names.insert(name);
  }
  std::erase_if(names, [&uses](const std::string& name) { return uses[name] > 1; });
  return names;
}

// The functions that stand where a table could, as in `FROM orders_of(:window_begin)`.
Texts RowFunctionsIn(StatementTokens tokens) {
  Texts names;
  for (size_t at = 3; at + 2 < tokens.size(); ++at) {
    const bool in_value =
        tokens[at - 1].Is("distinct") || tokens[at - 3].IsAny({"extract", "substring", "trim"});
    if (tokens[at].IsAny({"from", "join"}) && !in_value && !tokens[at + 1].Is("(") &&
        tokens[at + 2].Is("(")) {
      names.insert(LowerName(tokens[at + 1]));
    }
  }
  return names;
}

// Takes a step's statements in order.
class RowMatcher {
 public:
  void Add(StatementTokens tokens, const sql::Mentions& mentions) {
    Texts reads;
    Texts origins = RowFunctionsIn(tokens);
    for (const std::string& name : origins) tables_.try_emplace(name);
    for (const sql::Mention& mention : mentions.list) {
      if (mention.kind != sql::Mention::Kind::kTable || mention.uses != use::kRead) continue;
      const std::string name = absl::AsciiStrToLower(mention.name.name);
      reads.insert(name);
      origins.insert(name);
      const Table& read = tables_[name];
      if (read.fresh) origins.insert(read.origins.begin(), read.origins.end());
    }
    for (const sql::Mention& mention : mentions.list) {
      if ((mention.uses & use::kWrites) == 0) continue;
      const std::string name = absl::AsciiStrToLower(mention.name.name);
      Table& table = tables_[name];
      table.fresh = table.fresh || mention.kind == sql::Mention::Kind::kTemporary ||
                    (mention.uses & use::kEmpty) != 0;
      if (table.fresh) {
        table.origins.insert(origins.begin(), origins.end());
      } else {
        Write(tokens, mention.uses, reads.contains(name), origins, table);
      }
    }
  }

  RowMatching Finish() && {
    // Where rows are also plainly appended, an UPDATE or a DELETE tidies them and replaces none.
    const auto only_finished = [](const auto& table) {
      return table.second.appended && table.second.changed && !table.second.fresh;
    };
    if (std::ranges::any_of(tables_, only_finished)) found_.matches_rows = false;
    return found_;
  }

 private:
  struct Table {
    bool fresh = false;     // it is temporary, or the step has emptied it
    Texts origins;          // the tables that a fresh one's rows come from
    bool appended = false;  // rows go in, and nothing keeps them from being there twice
    bool changed = false;   // by an UPDATE or a DELETE
    Texts deleted_by;       // the tables whose rows a DELETE has looked for in it
    Texts delete_filters;
    Texts delete_names;  // as PickedBy
  };

  void Write(StatementTokens tokens, Uses uses, bool reads_it, const Texts& origins, Table& table) {
    const bool merges = HasPair(tokens, "merge", {"into"}) && !JoinsOnNoColumn(tokens);
    const bool changes = (uses & (use::kUpdate | use::kDelete)) != 0;
    if (merges || (changes && !origins.empty())) found_.matches_rows = true;
    if (merges) return;
    if ((uses & use::kUpsert) != 0 && reads_it && HasWord(tokens, {"coalesce", "ifnull"}) &&
        HasWord(tokens, {"+"})) {
      found_.upserts_sums = true;
    }
    if (changes) table.changed = true;
    if ((uses & use::kInsert) != 0) Insert(tokens, reads_it, origins, table);
    if ((uses & use::kDelete) == 0 || origins.empty()) return;
    // A DELETE that compares the table with itself removes duplicates.
    if (reads_it && HasWord(tokens, {"group", "partition", "exists", "using", "join"})) {
      table.appended = false;
    } else if (table.deleted_by.empty() || FiltersIn(tokens).empty()) {
      table.deleted_by.insert(origins.begin(), origins.end());
      table.delete_filters = FiltersIn(tokens);
      Texts known;
      for (const auto& [name, unused] : tables_) known.insert(name);
      // What went into a temporary table on the way is not followed.
      const bool direct = std::ranges::none_of(
          origins, [this](const std::string& name) { return tables_.at(name).fresh; });
      table.delete_names = direct ? PickedBy(tokens, known) : Texts();
    }
  }

  void Insert(StatementTokens tokens, bool reads_it, const Texts& origins, Table& table) {
    const bool missing =
        HasPair(tokens, "conflict", {"("}) ||
        (reads_it && (HasPair(tokens, "not", {"exists", "in"}) || HasPair(tokens, "is", {"null"})));
    // An earlier DELETE has made room if it looked at the same rows, with no filter of its own.
    const auto deleted_by = [&table](const std::string& name) {
      return table.deleted_by.contains(name);
    };
    Texts names;
    for (const sql::Token& token : tokens) names.insert(LowerName(token));
    const bool made_room = std::ranges::any_of(origins, deleted_by) &&
                           std::ranges::includes(names, table.delete_names) &&
                           std::ranges::includes(FiltersIn(tokens), table.delete_filters);
    found_.inserts_missing = found_.inserts_missing || missing;
    table.appended = table.appended || (!missing && !made_room);
  }

  std::map<std::string, Table> tables_;  // by name, without a schema
  RowMatching found_;
};

}  // namespace

bool HasWord(std::span<const sql::Token> tokens, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(tokens, [&](const sql::Token& token) { return token.IsAny(words); });
}

RowMatching MatchingOf(const sql::Dialect& dialect,
                       std::span<const std::vector<sql::Token>> statements, const Bindings& vars) {
  RowMatcher matcher;
  for (const std::vector<sql::Token>& closed : statements) {
    const StatementTokens tokens = StatementTokens(closed).first(closed.size() - 1);
    if (tokens.empty()) continue;
    const std::string_view last = tokens.back().text;
    const std::string_view text(tokens.front().text.data(), last.data() + last.size());
    matcher.Add(tokens, sql::FindMentions(dialect, text, sql::Text::kStatement, vars));
  }
  return std::move(matcher).Finish();
}

}  // namespace windlass::plan
