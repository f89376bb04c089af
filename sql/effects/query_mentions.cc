#include "sql/effects/query_mentions.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <set>

#include "sql/dialects/dialects.h"

namespace windlass::sql {
namespace {

constexpr size_t kNoMention = SIZE_MAX;

bool EndsTableList(const Token& token) {
  return token.IsAny({"where", "group", "order", "having", "limit", "union", "except", "intersect",
                      "returning", "select", "values", "set", "into", "loop"});
}

bool CannotBeAlias(const Token& token) {
  return EndsTableList(token) ||
         token.IsAny({"join",      "inner", "left",    "right",  "full",          "cross",
                      "natural",   "on",    "using",   "for",    "window",        "fetch",
                      "offset",    "from",  "default", "with",   "straight_join", "when",
                      "partition", "use",   "force",   "ignore", "indexed",       "not",
                      "table",     "value", "do",      "then",   "tablesample",   "overriding"});
}

std::string CteKey(const TableName& name) { return absl::AsciiStrToLower(name.name); }

// Reads one statement from left to right, with a level for each open parenthesis.
class QueryReader {
 public:
  QueryReader(const Dialect& dialect, const Tokens& tokens, bool into_makes, Mentions& mentions)
      : dialect_(dialect), tokens_(tokens), into_makes_(into_makes), out_(mentions) {}

  void Read(size_t begin, size_t end) {
    begin_ = begin;
    for (at_ = begin; at_ < end;) {
      const Token& token = tokens_[at_];
      const bool table_may_follow = std::exchange(table_next_, false);
      if (token.kind == Token::Kind::kSymbol) {
        Symbol(table_may_follow);
      } else if (tokens_.IsBare(at_) && Keyword(table_may_follow)) {
        continue;
      } else if (table_may_follow) {
        TableInList();
      } else {
        MaybeCall();
      }
    }
    while (!levels_.empty()) Close();
  }

 private:
  enum class Verb : std::uint8_t { kNone, kSelect, kInsert, kUpdate, kDelete, kMerge };

  struct Level {
    Verb verb = Verb::kNone;
    bool in_list = false;         // of tables, where a comma brings another
    size_t written = kNoMention;  // the table of an INSERT, a DELETE or a MERGE
    // MySQL's UPDATE and DELETE name a list of tables, and then pick some by name or alias.
    size_t first_listed = kNoMention;
    size_t after_listed = kNoMention;
    Uses picked_uses = 0;
    std::set<std::string> picked;  // with an empty name: all of them
    std::vector<std::string> ctes;
    std::string defines;  // the CTE whose query this is
  };

  Level& level() { return levels_.back(); }

  void Symbol(bool table_may_follow) {
    const char symbol = tokens_[at_++].text[0];
    if (symbol == '(' || symbol == '[' || (symbol == '{' && duckdb_)) {
      const auto cte = cte_queries_.find(at_ - 1);
      levels_.push_back(
          {.in_list = table_may_follow, .defines = cte == cte_queries_.end() ? "" : cte->second});
      table_next_ = table_may_follow;
    } else if ((symbol == ')' || symbol == ']' || (symbol == '}' && duckdb_)) &&
               levels_.size() > 1) {
      std::string defined = std::move(level().defines);
      Close();
      if (!defined.empty()) Define(std::move(defined));
    } else if (symbol == ',') {
      table_next_ = level().in_list;
      if (level().verb == Verb::kUpdate && level().after_listed != kNoMention) PickAssigned();
    }
  }

  void Define(std::string cte) {
    ++ctes_[cte];
    level().ctes.push_back(std::move(cte));
  }

  void Close() {
    WritePicked();
    for (const std::string& cte : level().ctes) --ctes_[cte];
    levels_.pop_back();
  }

  void WritePicked() {
    const Level& own = level();
    if (own.first_listed == kNoMention) return;
    for (size_t i = own.first_listed; i < std::min(own.after_listed, out_.list.size()); ++i) {
      Mention& table = out_.list[i];
      const std::string called =
          absl::AsciiStrToLower(table.text.empty() ? table.name.name : table.text);
      if (table.uses == use::kRead && (own.picked.contains("") || own.picked.contains(called))) {
        table.uses = own.picked_uses;
      }
    }
  }

  // After SET or a comma. A column without its table may belong to any.
  void PickAssigned() {
    size_t at = at_;
    const std::optional<TableName> column = tokens_.TakeName(at);
    if (column && tokens_[at].Is("=")) level().picked.insert(absl::AsciiStrToLower(column->schema));
  }

  // Whether the word at hand was one that matters here; it has then been passed.
  bool Keyword(bool table_may_follow) {
    const Token& word = tokens_[at_];
    if (word.Is("insert") || word.Is("replace")) return Insert();
    if (word.Is("update")) return Update();
    if (word.Is("delete")) return Delete();
    if (word.Is("merge") && tokens_[at_ + 1].Is("into")) {
      level().verb = Verb::kMerge;
      at_ += 2;
      level().written = Target(use::kTouch);
      return true;
    }
    if (word.Is("with")) return With();
    if (word.Is("into") && level().verb == Verb::kSelect && into_makes_) return SelectInto();
    if (duckdb_ && StartsWithoutSelect()) return true;
    if (BringsTable()) {
      level().in_list = table_next_ = true;
    } else if (word.Is("table") || (word.Is("in") && IsTableAfterIn())) {
      table_next_ = true;
    } else if (table_may_follow && word.IsAny({"only", "lateral"})) {
      table_next_ = tokens_[at_ + 1].kind != Token::Kind::kSymbol || tokens_[at_ + 1].Is("(");
      if (!table_next_) TableInList();
      if (!table_next_) return true;
    } else if (!EndList()) {
      return false;
    }
    ++at_;
    return true;
  }

  // DuckDB's queries may also begin with FROM, or as in `PIVOT t ON …` and `SUMMARIZE t`.
  bool StartsWithoutSelect() {
    const Token& word = tokens_[at_];
    const Token& before = tokens_[at_ - 1];
    if (word.Is("from") && level().verb == Verb::kNone &&
        (at_ == begin_ || !level().ctes.empty() ||
         (before.Is("(") && !tokens_[at_ - 2].Is("trim")) ||
         before.IsAny({"union", "except", "intersect", "all", "name", "summarize", "describe"}) ||
         (before.Is("distinct") && !tokens_[at_ - 2].IsAny({"is", "not"})))) {
      level().verb = Verb::kSelect;
    }
    if (!word.IsAny({"pivot", "pivot_wider", "pivot_longer", "unpivot", "summarize", "describe"})) {
      return false;
    }
    const Token& next = tokens_[++at_];
    table_next_ = !next.IsAny({"include", "exclude"}) &&
                  (!next.Is("(") || tokens_[at_ + 1].IsAny({"select", "from", "with"}));
    return true;
  }

  bool BringsTable() {
    const Token& word = tokens_[at_];
    const Verb verb = level().verb;
    if (word.Is("from")) {
      // Not that of extract(… FROM …), nor of IS DISTINCT FROM.
      return verb != Verb::kNone &&
             !(tokens_[at_ - 1].Is("distinct") && tokens_[at_ - 2].IsAny({"is", "not"}));
    }
    if (word.Is("using"))
      return !level().in_list && (verb == Verb::kDelete || verb == Verb::kMerge);
    return word.Is("join") || (word.Is("straight_join") && level().in_list);
  }

  // SQLite's `x IN table`, but not position(a IN b) or a loop's IN.
  bool IsTableAfterIn() {
    return dialect_.syntax().in_takes_table && tokens_[at_ + 1].kind != Token::Kind::kSymbol;
  }

  bool EndList() {
    const Token& word = tokens_[at_];
    Level& own = level();
    const bool ends =
        EndsTableList(word) || (word.Is("when") && own.verb == Verb::kMerge) ||
        (word.Is("on") && tokens_[at_ + 1].IsAny({"conflict", "duplicate"})) ||
        (word.Is("window") && tokens_[at_ + 2].Is("as")) ||
        (word.Is("for") && tokens_[at_ + 1].IsAny({"update", "share", "no", "key"})) ||
        (word.Is("perform") && !into_makes_);
    if (!ends) return false;
    own.in_list = false;
    if (word.Is("returning") && own.verb == Verb::kDelete && own.written != kNoMention) {
      out_.list[own.written].uses |= use::kRead;
    }
    if (word.IsAny({"select", "perform"}) && own.verb == Verb::kNone) own.verb = Verb::kSelect;
    if (own.first_listed != kNoMention && own.after_listed == kNoMention) {
      own.after_listed = out_.list.size();
      ++at_;
      if (word.Is("set")) PickAssigned();
      --at_;
    }
    return true;
  }

  // A statement starts the text, a CTE's query or what follows the CTEs.
  bool StartsStatement() { return at_ == begin_ || tokens_[at_ - 1].IsAny({"(", ")"}); }

  bool InMerge(Uses uses) {
    if (level().verb != Verb::kMerge || !tokens_[at_ - 1].Is("then")) return false;
    ++at_;
    if (level().written == kNoMention) return true;
    Uses& own = out_.list[level().written].uses;
    own = (own & ~use::kTouch) | uses;
    constexpr Uses kBoth = use::kInsert | use::kUpdate;
    if ((own & kBoth) == kBoth) own = (own & ~kBoth) | use::kUpsert;
    return true;
  }

  bool Insert() {
    if (InMerge(use::kInsert)) return true;
    size_t at = at_ + 1;
    const bool replaces =
        tokens_[at_].Is("replace") || (tokens_[at].Is("or") && tokens_[at + 1].Is("replace"));
    if (tokens_[at].Is("or")) at += 2;
    at = tokens_.Skip(at, {"low_priority", "high_priority", "delayed", "ignore"});
    // Both are also functions, and only MySQL may leave out INTO.
    if (tokens_[at].Is("into") ? !StartsStatement()
                               : at_ != begin_ || tokens_[at].kind == Token::Kind::kSymbol) {
      return false;
    }
    at_ = tokens_.Skip(at, {"into"});
    level().verb = Verb::kInsert;
    level().written = Target(replaces ? use::kUpsert : use::kInsert);
    if (level().written != kNoMention) out_.list[level().written].replaces = replaces;
    return true;
  }

  bool Update() {
    if (InMerge(use::kUpdate)) return true;
    const bool on_conflict = tokens_[at_ - 1].Is("do") || tokens_[at_ - 2].Is("duplicate");
    if (on_conflict && level().written != kNoMention) {
      out_.list[level().written].uses = use::kUpsert;
      ++at_;
      return true;
    }
    const Token& next = tokens_[at_ + 1];
    if (!StartsStatement() || (next.kind == Token::Kind::kSymbol && !next.Is("("))) return false;
    const bool replaces = next.Is("or") && tokens_[at_ + 2].Is("replace");
    at_ = tokens_.Skip(at_ + (next.Is("or") ? 3 : 1), {"low_priority", "ignore", "only"});
    level().verb = Verb::kUpdate;
    size_t after = at_;
    if (tokens_.TakeName(after)) after = AfterAlias(after);
    if (tokens_[after].IsAny({"set", "indexed", "not", "*"})) {
      Target(use::kUpdate | (replaces ? use::kDelete : 0));
    } else {
      StartPicking(use::kUpdate);
    }
    return true;
  }

  void StartPicking(Uses uses) {
    level().first_listed = out_.list.size();
    level().picked_uses = uses;
    level().in_list = table_next_ = true;
  }

  bool Delete() {
    if (InMerge(use::kDelete)) return true;
    if (!StartsStatement() || tokens_[at_ + 1].kind == Token::Kind::kSymbol) return false;
    level().verb = Verb::kDelete;
    at_ = tokens_.Skip(at_ + 1, {"low_priority", "quick", "ignore", "history"});
    const bool from = tokens_[at_].Is("from");
    at_ = tokens_.Skip(at_, {"from", "only"});
    if (PickDeleted(from)) return true;
    const size_t written = level().written = Target(use::kDelete);
    if (written != kNoMention) out_.list[written].uses = UsesOfDelete();
    return true;
  }

  // MySQL's `DELETE a, b FROM …` and `DELETE FROM a, b USING …`.
  bool PickDeleted(bool from) {
    std::set<std::string> names;
    size_t at = at_;
    do {
      names.insert(absl::AsciiStrToLower(NameIn(tokens_[at])));
      while (tokens_[at + 1].Is(".")) {
        at += 2;
        names.insert(absl::AsciiStrToLower(NameIn(tokens_[at])));
      }
      at += 2;
    } while (tokens_[at - 1].Is(","));
    if (from ? !dialect_.syntax().deletes_from_lists || !tokens_[at - 1].Is("using")
             : !tokens_[at - 1].Is("from")) {
      return false;
    }
    names.erase("");
    level().picked = std::move(names);
    at_ = at;
    StartPicking(use::kDelete);
    return true;
  }

  // By what follows the table.
  Uses UsesOfDelete() const {
    const auto ends = [this](size_t at) {
      return tokens_[at].end() || tokens_[at].IsAny({";", ")", "returning"});
    };
    if (ends(at_)) return use::kEmpty;
    if (!tokens_[at_].Is("where")) return use::kDelete;
    const size_t first = at_ + 1;
    const bool one_is_one =
        tokens_[first].Is("1") && tokens_[first + 1].Is("=") && tokens_[first + 2].Is("1");
    if (tokens_[first].IsAny({"true", "1"}) && ends(first + (one_is_one ? 3 : 1))) {
      return use::kEmpty;
    }
    bool project = false;
    for (size_t at = first; !ends(at); ++at) {
      const Token& token = tokens_[at];
      if (IsBound(token) || token.IsAny({"(", "<", ">", "!", "or", "between", "is", "like"})) {
        return use::kDelete;
      }
      project = project || (token.parameter() && token.name() == "project");
    }
    return project ? use::kDelete | use::kEmptyProject : use::kDelete;
  }

  bool SelectInto() {
    size_t at = tokens_.Skip(at_ + 1, {"global", "local"});
    const bool temporary = tokens_[at].IsAny({"temp", "temporary"});
    at = tokens_.Skip(at, {"temp", "temporary", "unlogged", "table"});
    // MySQL's go to variables or files.
    if (tokens_[at].IsAny({"@", "outfile", "dumpfile"})) return false;
    at_ = at;
    const size_t made = Target(kMadeWithRows);
    if (made != kNoMention && temporary) out_.list[made].kind = Mention::Kind::kTemporary;
    return true;
  }

  // Notes where each CTE's query opens. Its name holds once that has closed, unless it may recur.
  bool With() {
    size_t at = at_ + 1;
    const bool recursive = tokens_[at].Is("recursive");
    if (recursive) ++at;
    while (const std::optional<TableName> name = tokens_.TakeName(at)) {
      if (tokens_[at].Is("(")) at = tokens_.AfterGroup(at);
      if (!tokens_[at].Is("as")) break;
      at = tokens_.Skip(at + 1, {"not", "materialized"});
      if (!tokens_[at].Is("(")) break;
      if (recursive || dialect_.syntax().ctes_always_recur) {
        Define(CteKey(*name));
      } else {
        cte_queries_[at] = CteKey(*name);
      }
      at = tokens_.AfterGroup(at);
      if (!tokens_[at++].Is(",")) break;
    }
    ++at_;
    return true;
  }

  size_t AfterAlias(size_t at) const {
    if (tokens_[at].Is("as")) return at + 2;
    return NameIn(tokens_[at]).empty() || CannotBeAlias(tokens_[at]) ? at : at + 1;
  }

  // Takes the alias that follows, and returns the mention's place.
  size_t Add(TableName name, Uses uses) {
    const size_t after = AfterAlias(at_);
    out_.list.push_back({.name = std::move(name),
                         .uses = uses,
                         .text = after == at_ ? "" : NameIn(tokens_[after - 1])});
    at_ = after;
    return out_.list.size() - 1;
  }

  size_t Target(Uses uses) {
    at_ = tokens_.Skip(at_, {"only"});
    std::optional<TableName> name = tokens_.TakeName(at_);
    if (name) return Add(*std::move(name), uses);
    out_.unknown = true;
    return kNoMention;
  }

  void TableInList() {
    const bool dual = tokens_[at_].Is("dual");
    std::optional<TableName> name = tokens_.TakeName(at_);
    if (!name) {
      out_.unknown = true;
      ++at_;
    } else if (duckdb_ && tokens_[at_].Is(":")) {
      // `alias: table`
      ++at_;
      table_next_ = true;
    } else if (tokens_[at_].Is("(")) {
      // These two take SQL, or a table's name, as text.
      if (duckdb_ && tokens_[at_ - 1].IsAny({"query", "query_table"})) out_.unknown = true;
      // SQLite's virtual tables take arguments, so this keeps its use.
      out_.list.push_back({.kind = Mention::Kind::kFunction, .name = *name, .uses = use::kRead});
    } else if (!name->schema.empty() || (!dual && ctes_[CteKey(*name)] == 0)) {
      Add(*std::move(name), use::kRead);
    }
  }

  void MaybeCall() {
    size_t at = tokens_[at_ - 1].text == "." && tokens_[at_ - 2].text != ")" ? at_ - 2 : at_;
    if (tokens_[++at_].text != "(") return;
    if (std::optional<TableName> name = tokens_.TakeName(at)) {
      out_.list.push_back({.kind = Mention::Kind::kFunction, .name = *std::move(name)});
    }
  }

  const Dialect& dialect_;
  const Tokens& tokens_;
  const bool into_makes_;
  const bool duckdb_ = &dialect_ == &DuckDb();
  Mentions& out_;
  size_t begin_ = 0;
  size_t at_ = 0;
  bool table_next_ = false;
  std::vector<Level> levels_{1};
  std::map<std::string, int> ctes_;  // how many open levels define each
  std::map<size_t, std::string> cte_queries_;
};

}  // namespace

void AddQueryMentions(const Dialect& dialect, const Tokens& tokens, size_t begin, size_t end,
                      bool into_makes, Mentions& mentions) {
  const auto first = std::ssize(mentions.list);
  QueryReader(dialect, tokens, into_makes, mentions).Read(begin, end);
  // A statement reads what was there before it writes.
  const auto writes_whole = [](const Mention& mention) {
    return (mention.uses & use::kEmpty) != 0;
  };
  if (std::any_of(mentions.list.begin() + first, mentions.list.end(), writes_whole)) {
    std::stable_partition(mentions.list.begin() + first, mentions.list.end(),
                          [](const Mention& mention) { return mention.uses <= use::kRead; });
  }
}

}  // namespace windlass::sql
