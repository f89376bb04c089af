#include "sql/effects/mentions.h"

#include "sql/effects/assignments.h"
#include "sql/effects/query_mentions.h"

namespace windlass::sql {
namespace {

// Goes by each statement's first words, and leaves queries to AddQueryMentions.
class StatementReader {
 public:
  StatementReader(const Dialect& dialect, const Tokens& tokens, Text text, Mentions& mentions)
      : dialect_(dialect), tokens_(tokens), body_(text == Text::kBody), out_(mentions) {}

  void Read() {
    for (at_ = 0; at_ < tokens_.size(); at_ = end_ + 1) {
      end_ = body_ ? tokens_.StatementEnd(at_) : tokens_.size();
      const size_t first = out_.list.size();
      if (body_ && !token().Is("use") && !tokens_[at_ + 1].Is("search_path")) PassControl();
      const size_t begin = at_;
      if (at_ < end_) Statement();
      for (size_t i = first; body_ && i < out_.list.size(); ++i) {
        Uses& uses = out_.list[i].uses;
        if (branched_ && (uses & use::kEmpty) != 0) uses = (uses & ~use::kEmpty) | use::kDelete;
        // The guards see only a step's own SQL, and would take this for one that replaces rows.
        if ((uses & use::kUpsert) != 0 && begin < end_ &&
            AddsToOwnValue({&tokens_[begin], end_ - begin})) {
          uses = (uses & ~use::kUpsert) | use::kAnyhow;
        }
      }
    }
  }

 private:
  const Token& token() const { return tokens_[at_]; }

  void Query(size_t end) { AddQueryMentions(dialect_, tokens_, at_, end, !body_, out_); }

  bool StartsKnownStatement(size_t at) const {
    const bool function = tokens_[at + 1].Is("(");
    return tokens_.IsBare(at) &&
           (tokens_[at].IsAny({"select", "perform", "with", "update", "delete", "merge", "create",
                               "drop", "alter", "refresh", "call", "copy"}) ||
            (!function && tokens_[at].IsAny({"insert", "replace", "truncate", "rename"})));
  }

  // In a body, passes what stands before a statement: BEGIN, a label, a condition, a loop's head.
  void PassControl() {
    for (size_t at = at_; at < end_; ++at) {
      if (tokens_.IsBare(at) && tokens_[at].IsAny({"execute", "prepare"})) out_.unknown = true;
    }
    while (at_ < end_) {
      size_t start = at_;
      for (; start < end_ && !StartsKnownStatement(start);
           start = tokens_[start].Is("(") ? tokens_.AfterGroup(start) : start + 1) {
        branched_ = branched_ || tokens_[start].IsAny({"if", "case", "loop", "while", "repeat",
                                                       "return", "exit", "leave", "exception"});
      }
      Query(std::min(start, end_));
      const bool loop_head = tokens_[start - 1].Is("in") && start > at_;
      at_ = start;
      if (!loop_head) return;
      while (start < end_ && !tokens_[start].IsAny({"loop", "do"})) ++start;
      Query(start);
      at_ = start;
    }
  }

  void Statement() {
    // MariaDB's SET STATEMENT … FOR runs another.
    while (at_ < end_ && token().Is("set") && tokens_[at_ + 1].Is("statement") && Has("for")) {
      at_ = Find({"for"}) + 1;
    }
    const Token& first = token();
    if (first.IsAny({"insert", "select", "update", "delete", "with", "replace", "merge", "values",
                     "table", "(", "perform", "declare", "from", "pivot", "unpivot", "summarize",
                     "describe"})) {
      Query(end_);
    } else if (first.Is("create")) {
      Create();
    } else if (first.Is("drop")) {
      Drop();
    } else if (first.Is("alter")) {
      Alter();
    } else if (first.Is("truncate")) {
      Truncate();
    } else if (first.Is("call")) {
      ++at_;
      Named(Mention::Kind::kProcedure, 0);
      Query(end_);
    } else if (first.Is("do")) {
      Do();
    } else if (first.IsAny({"set", "use"})) {
      Set();
    } else {
      Rarer();
    }
  }

  void Rarer() {
    const Token& first = tokens_[at_++];
    if (first.Is("refresh")) {
      at_ = tokens_.Skip(at_, {"materialized", "view", "concurrently"});
      Named(Mention::Kind::kTable, use::kEmpty | use::kInsert);
    } else if (first.Is("rename") && token().IsAny({"table", "tables"})) {
      do {
        ++at_;
        Rename(Named(Mention::Kind::kTable, use::kDrop | use::kEmpty), false);
      } while (token().Is(","));
    } else if (first.Is("copy") && token().Is("(")) {
      Query(tokens_.AfterGroup(at_));
    } else if (first.Is("copy") && !token().Is("from")) {
      Named(Mention::Kind::kTable, Has("from") ? use::kInsert : use::kRead);
    } else if (first.Is("load") && token().IsAny({"data", "xml"})) {
      const Uses uses = Has("replace") ? use::kUpsert : use::kInsert;
      while (at_ < end_ && !tokens_[at_++].Is("table")) continue;
      Named(Mention::Kind::kTable, uses);
    } else if (!first.IsAny({"analyze",   "analyse", "attach", "check",  "checkpoint", "close",
                             "cluster",   "comment", "detach", "flush",  "deallocate", "fetch",
                             "discard",   "grant",   "listen", "lock",   "notify",     "optimize",
                             "pragma",    "reindex", "reset",  "revoke", "release",    "rollback",
                             "savepoint", "show",    "unlock", "vacuum"})) {
      out_.unknown = true;
    }
  }

  // Whether the word stands in the rest of the statement, outside parentheses.
  bool Has(std::string_view word) const { return Find({word}) < end_; }

  size_t Find(std::initializer_list<std::string_view> words) const {
    size_t at = at_;
    while (at < end_ && !(tokens_.IsBare(at) && tokens_[at].IsAny(words))) {
      at = tokens_[at].Is("(") ? tokens_.AfterGroup(at) : at + 1;
    }
    return std::min(at, end_);
  }

  // Mentions the name at hand, and returns it.
  TableName Named(Mention::Kind kind, Uses uses) {
    std::optional<TableName> name = tokens_.TakeName(at_);
    if (!name) {
      out_.unknown = true;
      return {};
    }
    out_.list.push_back({.kind = kind,
                         .name = *name,
                         .uses = uses,
                         .truncates = (uses & (use::kEmpty | use::kAlter)) != 0});
    return *name;
  }

  void NamedList(Uses uses) {
    do {
      at_ = tokens_.Skip(at_, {",", "only"});
      Named(Mention::Kind::kTable, uses);
      at_ = tokens_.Skip(at_, {"*"});
    } while (token().Is(","));
  }

  void Create() {
    const size_t object = Find({"table", "view", "index", "trigger", "function", "procedure",
                                "rule", "event", "schema", "policy", "publication", "macro"});
    const bool temporary = Find({"temp", "temporary"}) < object;
    const bool materialized = Find({"materialized"}) < object;
    at_ = object + 1;
    out_.defines = out_.defines || !tokens_[object].IsAny({"table", "index"});
    // What a new trigger or routine holds does not run now.
    if (!tokens_[object].IsAny({"table", "view"})) return;
    const bool maybe = token().Is("if");
    if (maybe) at_ += 3;
    const size_t name = at_;
    const size_t query = Find({"as", "select"});
    const bool view = tokens_[object].Is("view") && !materialized;
    const bool fills = query < end_ && !view;
    if (query < end_) {
      at_ = tokens_.Skip(query, {"as"});
      out_.unknown = out_.unknown || token().Is("execute");
      Query(end_);
    }
    at_ = name;
    const Uses fresh = view ? use::kView : maybe ? 0 : use::kEmpty;
    Named(temporary ? Mention::Kind::kTemporary : Mention::Kind::kTable,
          use::kCreate | fresh | (fills ? use::kInsert : 0));
  }

  void Drop() {
    const bool temporary = tokens_[at_ + 1].Is("temporary");
    const bool materialized = tokens_[at_ + 1].Is("materialized");
    at_ = tokens_.Skip(at_ + 1, {"temporary", "materialized", "foreign"});
    const Token& object = tokens_[at_++];
    if (object.IsAny({"table", "tables", "view"})) {
      at_ = tokens_.Skip(at_, {"if", "exists"});
      const bool view = object.Is("view") && !materialized;
      if (!temporary) NamedList(use::kDrop | (view ? use::kView : use::kEmpty));
    } else if (object.IsAny({"database", "owned"}) ||
               (object.IsAny({"schema", "type", "domain", "extension"}) && Has("cascade"))) {
      out_.unknown = true;
    }
  }

  void Truncate() {
    out_.unknown = out_.unknown || Has("cascade");
    at_ = tokens_.Skip(at_ + 1, {"table"});
    NamedList(use::kEmpty);
  }

  // At the TO before the new name.
  void Rename(const TableName& old, bool same_schema) {
    out_.defines = true;
    at_ = tokens_.Skip(at_, {"to", "as"});
    const TableName name = Named(Mention::Kind::kTable, kMadeWithRows);
    if (!same_schema || name.name.empty() || !name.schema.empty()) return;
    out_.list.back().name.schema = old.schema;
    out_.list.back().name.schema_quoted = old.schema_quoted;
  }

  void Alter() {
    out_.defines = true;
    at_ = tokens_.Skip(at_ + 1, {"online", "ignore", "foreign", "materialized"});
    if (!tokens_[at_++].Is("table")) return;
    at_ = tokens_.Skip(at_, {"if", "exists", "only"});
    size_t action = at_;
    tokens_.TakeName(action);
    if (tokens_[action].Is("rename") &&
        (tokens_[action + 1].IsAny({"to", "as"}) || action + 2 == end_)) {
      const TableName old = Named(Mention::Kind::kTable, use::kDrop | use::kEmpty);
      ++at_;
      Rename(old, true);
    } else if (tokens_[action].IsAny({"exchange", "convert"}) || Has("schema")) {
      out_.unknown = true;
    } else {
      // What is added changes no value of an old row, though a partition brings rows.
      const bool harmless =
          Find({"drop", "type", "modify", "change", "rename", "partition", "inherit"}) == end_;
      const Uses brings = tokens_[action].Is("attach") ? use::kInsert : 0;
      Named(Mention::Kind::kTable, harmless ? use::kTouch : use::kAlter | brings);
    }
  }

  void Do() {
    const size_t language = Find({"language"});
    const size_t code = language == at_ + 1 ? at_ + 3 : at_ + 1;
    if (!dialect_.syntax().dollar_quotes) {  // MySQL's takes expressions
      Query(end_);
      return;
    }
    std::string text = StringIn(tokens_[code]);
    if (text.empty() ||
        (language < end_ && !tokens_[language + 1].IsAny({"plpgsql", "'plpgsql'"}))) {
      out_.unknown = true;
    } else {
      out_.list.push_back({.kind = Mention::Kind::kBlock, .text = std::move(text)});
    }
  }

  void Set() {
    const bool use = token().Is("use");
    const size_t name = tokens_.Skip(at_ + 1, {"local", "session"});
    out_.switches =
        out_.switches || use ||
        tokens_[name].IsAny({"role", "authorization", "session", "search_path", "schema"});
    if (!use && !tokens_[name].IsAny({"search_path", "schema"})) {
      Query(end_);
      return;
    }
    at_ = tokens_.Skip(use ? name : name + 1, {"to", "="});
    out_.list.push_back({.kind = Mention::Kind::kNewPath});
    if (token().Is("default")) return;
    do {
      at_ = tokens_.Skip(at_, {","});
      Named(Mention::Kind::kPath, 0);
    } while (token().Is(","));
  }

  const Dialect& dialect_;
  const Tokens& tokens_;
  const bool body_;
  Mentions& out_;
  size_t at_ = 0;
  size_t end_ = 0;         // of the statement at hand
  bool branched_ = false;  // what follows may not run every time
};

}  // namespace

Mentions FindMentions(const Dialect& dialect, std::string_view sql, Text text,
                      const Bindings& vars) {
  const Tokens tokens(dialect, sql, vars);
  Mentions mentions;
  for (size_t at = 0; at < tokens.size(); ++at) {
    mentions.binds_window = mentions.binds_window || IsBound(tokens[at]);
    mentions.switches = mentions.switches || tokens[at].Is("set_config");
    if (tokens[at].Is("set_config") && tokens[at + 2].Is("'search_path'")) mentions.unknown = true;
  }
  StatementReader(dialect, tokens, text, mentions).Read();
  return mentions;
}

}  // namespace windlass::sql
