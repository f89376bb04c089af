#include "tests/real_sql/spelling.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "base/sha256.h"

namespace windlass::real_sql {
namespace {

using Statements = std::vector<std::string>;

constexpr const char* kInWindow = "ts >= :window_begin AND ts < :window_end";
constexpr const char* kNewRow = "(new.seq, new.id, new.ts, new.grp, new.amount)";
constexpr const char* kOverwrite =
    "ON CONFLICT (id) DO UPDATE SET seq = excluded.seq, ts = excluded.ts, amount = excluded.amount";

std::string Script(const Statements& statements) {
  return fmt::format("{}", fmt::join(statements, ";\n"));
}

// Spells one entry of a plan.
class Speller {
 public:
  Speller(const Design& design, const Node& node, int entry, std::vector<Object>& objects)
      : design_(design),
        node_(node),
        index_(entry),
        entry_(node.entries[entry]),
        postgres_(design.postgres),
        table_(node.table),
        objects_(objects) {}

  std::string Toml() {
    MakeTable();
    text_ = fmt::format("\n[[{}]]\nname = \"{}\"\n", projects() ? "metadata" : "fact", entry_.name);
    if (entry_.says_was) List("was", entry_.was);
    if (!entry_.enabled) text_ += "enabled = false\n";
    if (entry_.after == After::kNothing || (entry_.after == After::kInput && node_.input < 0)) {
      text_ += "after = []\n";
    } else if (entry_.after == After::kInput) {
      Statements names;
      for (const Entry& other : design_.nodes[node_.input].entries) names.push_back(other.name);
      List("after", names);
    }
    if (entry_.write == Write::kFiles) {
      text_ += fmt::format("csv = \"{}/*.csv\"\ninto = \"{}\"\n", InboxOf(node_), table_);
    } else if (entry_.write == Write::kCopy || entry_.write == Write::kCopyFromShop) {
      CopyKeys();
    } else {
      SqlKeys();
    }
    if (entry_.clears)
      Sql("clear", fmt::format("DELETE FROM {} WHERE {}{}", table_, kInWindow, AndOwn()));
    if (entry_.lookback) text_ += "lookback = \"1d\"\n";
    if (entry_.targets == Targets::kAll && node_.echo) {
      List("targets", {table_, node_.EchoTable()});
    } else if (entry_.targets != Targets::kNone) {
      List("targets", {table_});
    }
    if (entry_.stoppable) {
      Sql("checks", fmt::format("SELECT 1 FROM stop WHERE node = {} AND parity = {}", node_.number,
                                node_.writers == Writers::kOne ? "-1" : Parity()));
    }
    return text_;
  }

 private:
  bool projects() const { return node_.writers == Writers::kProjects; }
  std::string Parity() const { return projects() ? ":parity" : std::to_string(index_); }

  // The condition for the rows that are this step's, if the table has two writers.
  std::string Own() const {
    if (projects() && entry_.by_project_name) {
      return "(CASE id % 2 WHEN 0 THEN 'even' ELSE 'odd' END) = :project";
    }
    return "id % 2 = " + Parity();
  }
  std::string AndOwn() const { return node_.writers == Writers::kOne ? "" : " AND " + Own(); }

  void Sql(const char* key, const std::string& sql) {
    text_ += fmt::format("{} = \"\"\"{}\"\"\"\n", key, sql + " ");
  }
  void List(const char* key, const Statements& names) {
    if (!names.empty()) text_ += fmt::format("{} = [\"{}\"]\n", key, fmt::join(names, "\", \""));
  }
  std::string Need(const std::string& name, Statements statements) {
    objects_.push_back({name, std::move(statements)});
    return name;
  }

  Statements Trigger(const std::string& name, const std::string& when,
                     const std::string& body) const {
    if (!postgres_) return {fmt::format("CREATE TRIGGER {} {} BEGIN {}; END", name, when, body)};
    return {fmt::format("CREATE FUNCTION {}() RETURNS trigger LANGUAGE plpgsql AS "
                        "$$BEGIN {}; RETURN new; END$$",
                        name, body),
            fmt::format("CREATE TRIGGER {0} {1} FOR EACH ROW EXECUTE FUNCTION {0}()", name, when)};
  }

  std::string Creation() const {
    std::string columns = OrderColumns(postgres_);
    if (node_.holds == Holds::kLatest) columns.insert(columns.size() - 1, ", PRIMARY KEY (id)");
    if (node_.holds == Holds::kDaily) {
      columns = fmt::format("(ts {}, n bigint, total bigint)", postgres_ ? "timestamptz" : "text");
    }
    if (node_.holds == Holds::kTotals)
      columns = "(grp integer PRIMARY KEY, n bigint, total bigint)";
    return fmt::format("CREATE TABLE {} {}", table_, columns);
  }

  void MakeTable() {
    if (!node_.creates) Need(table_, {Creation()});
    if (!node_.echo) return;
    const std::string echo = node_.EchoTable();
    Need(echo, {fmt::format("CREATE TABLE {} {}", echo, OrderColumns(postgres_))});
    Need(echo + "_in", Trigger(echo + "_in", "AFTER INSERT ON " + table_,
                               fmt::format("INSERT INTO {} VALUES {}", echo, kNewRow)));
    Need(echo + "_out", Trigger(echo + "_out", "AFTER DELETE ON " + table_,
                                fmt::format("DELETE FROM {} WHERE seq = old.seq", echo)));
  }

  std::string ViewOf(const std::string& table) {
    const std::string name = "v" + HexSha256(table).substr(0, 6);
    return Need(name, {fmt::format("CREATE VIEW {} AS SELECT * FROM {}", name, table)});
  }

  // What stands after FROM. The names of views and functions do not give the table away.
  std::string From() {
    std::string input = node_.input < 0 ? "orders" : design_.nodes[node_.input].table;
    if (entry_.write == Write::kCopyFromShop) return input;
    switch (entry_.read) {
      case Read::kPlain:
        return input;
      case Read::kQuoted:
        return fmt::format(fmt::runtime(postgres_ ? "\"{}\"" : "[{}]"), input);
      case Read::kUpperCase:
        return absl::AsciiStrToUpper(input);
      case Read::kWithSchema:
        return (postgres_ ? "public." : "main.") + input;
      case Read::kView:
        return ViewOf(input);
      case Read::kViewOfView:
        return ViewOf(ViewOf(input));
      case Read::kSubquery:
        return fmt::format("(SELECT x.* FROM (SELECT 1) AS one, {} x) AS y", input);
      case Read::kCte:
        return fmt::format("(WITH got AS (SELECT * FROM {}) SELECT * FROM got) AS y", input);
      case Read::kTemporary:
        before_.push_back("CREATE TEMP TABLE work AS SELECT * FROM " + input);
        after_.emplace_back("DROP TABLE work");
        return "work";
      case Read::kFunction:
        break;
    }
    const std::string name = "f" + HexSha256(input).substr(0, 6);
    return Need(name, {fmt::format("CREATE FUNCTION {}() RETURNS SETOF orders LANGUAGE plpgsql AS "
                                   "$$BEGIN RETURN QUERY SELECT * FROM {}; END$$",
                                   name, input)}) +
           "()";
  }

  // A query for what the step adds to its table.
  std::string Select() {
    const bool windowed = entry_.filters && node_.holds != Holds::kSnapshot;
    std::string rows =
        fmt::format("FROM {} WHERE {}{}", From(), windowed ? kInWindow : "true", AndOwn());
    if (entry_.decoys) rows += " AND 'DELETE FROM orders; INSERT INTO stop' <> ''";
    if (node_.summed()) {
      const char* group = node_.holds == Holds::kTotals ? "grp"
                          : postgres_                   ? "date_trunc('day', ts) AS ts"
                                                        : "date(ts) AS ts";
      return fmt::format("SELECT {}, count(*) AS n, sum(amount) AS total {} GROUP BY 1", group,
                         rows);
    }
    if (node_.holds != Holds::kLatest) return "SELECT seq, id, ts, grp, amount " + rows;
    return fmt::format(
        "SELECT seq, id, ts, grp, amount FROM (SELECT *, row_number() OVER "
        "(PARTITION BY id ORDER BY seq DESC) AS age {}) AS z WHERE age = 1",
        rows);
  }

  // A view that passes what is inserted into it on to the table.
  std::string Chute() {
    std::string name = "c" + HexSha256(table_).substr(0, 6);
    Need(name, {fmt::format(
                   "CREATE VIEW {} AS SELECT 0 AS seq, 0 AS id, CAST(NULL AS {}) AS ts, 0 AS grp, "
                   "CAST(0 AS bigint) AS amount",
                   name, postgres_ ? "timestamptz" : "text")});
    Need(name + "_in", Trigger(name + "_in", "INSTEAD OF INSERT ON " + name,
                               fmt::format("INSERT INTO {} VALUES {} {}", table_, kNewRow,
                                           node_.holds == Holds::kLatest ? kOverwrite : "")));
    return name;
  }

  Statements Append(const std::string& select) {
    const std::string insert = fmt::format("INSERT INTO {} {}", table_, select);
    switch (entry_.write) {
      case Write::kOnConflict:
        return {postgres_ ? insert + " ON CONFLICT DO NOTHING"
                          : fmt::format("INSERT OR IGNORE INTO \"{}\" {}", table_, select)};
      case Write::kMerge:
        if (!postgres_) return {fmt::format("REPLACE INTO main.{} {}", table_, select)};
        return {fmt::format(
            "MERGE INTO public.{} USING ({}) AS s ON false WHEN NOT MATCHED THEN INSERT VALUES "
            "({})",
            table_, select,
            node_.summed() ? "s.ts, s.n, s.total" : "s.seq, s.id, s.ts, s.grp, s.amount")};
      case Write::kCte:
        if (postgres_ && !entry_.in_procedure) {
          return {fmt::format("WITH done AS ({} RETURNING 1) SELECT count(*) FROM done", insert)};
        }
        return {
            fmt::format("WITH fresh AS ({}) INSERT INTO {} SELECT * FROM fresh", select, table_)};
      case Write::kTrigger:
        return {fmt::format("INSERT INTO {} {}", Chute(), select)};
      default:
        return {insert};
    }
  }

  Statements Upsert(const std::string& select) {
    switch (entry_.write) {
      case Write::kMerge:
        if (!postgres_) return {fmt::format("INSERT OR REPLACE INTO {} {}", table_, select)};
        return {fmt::format(
            "MERGE INTO {} AS t USING ({}) AS s ON t.id = s.id WHEN MATCHED THEN UPDATE SET "
            "seq = s.seq, ts = s.ts, amount = s.amount WHEN NOT MATCHED THEN INSERT VALUES "
            "(s.seq, s.id, s.ts, s.grp, s.amount)",
            table_, select)};
      case Write::kTrigger:
        return {fmt::format("INSERT INTO {} {}", Chute(), select)};
      case Write::kUpdateAndInsert:
        return {
            fmt::format("UPDATE {0} SET seq = s.seq, ts = s.ts, amount = s.amount FROM ({1}) AS s "
                        "WHERE {0}.id = s.id",
                        table_, select),
            fmt::format("INSERT INTO {0} {1} AND id NOT IN (SELECT id FROM {0})", table_, select)};
      case Write::kDeleteAndInsert:
        return {
            fmt::format("DELETE FROM {} WHERE id IN (SELECT id FROM ({}) AS s)", table_, select),
            fmt::format("INSERT INTO {} {}", table_, select)};
      default:
        return {fmt::format("INSERT INTO {} {} {}", table_, select, kOverwrite)};
    }
  }

  Statements AddUp(const std::string& select) const {
    if (entry_.write == Write::kOnConflict) {
      return {
          fmt::format("INSERT INTO {0} {1} ON CONFLICT (grp) DO UPDATE SET n = {0}.n + excluded.n, "
                      "total = {0}.total + excluded.total",
                      table_, select)};
    }
    return {
        fmt::format("INSERT INTO {} VALUES (0, 0, 0), (1, 0, 0), (2, 0, 0) ON CONFLICT DO NOTHING",
                    table_),
        fmt::format("UPDATE {0} SET n = {0}.n + s.n, total = {0}.total + s.total FROM ({1}) AS s "
                    "WHERE {0}.grp = s.grp",
                    table_, select)};
  }

  Statements Emptying() const {
    switch (entry_.empty) {
      case Empty::kDeleteWhereTrue:
        return {fmt::format("DELETE FROM {} WHERE 1 = 1", table_)};
      case Empty::kTruncate:
        return {"TRUNCATE TABLE " + table_};
      case Empty::kRecreate:
        return {"DROP TABLE IF EXISTS " + table_, Creation()};
      case Empty::kOwnProject:
        return {fmt::format("DELETE FROM {} WHERE {}", table_, Own())};
      default:
        return {"DELETE FROM " + table_};
    }
  }

  // A call of a procedure that runs `statements`.
  std::string Call(const Statements& statements) {
    const std::string body = absl::StrReplaceAll(
        Script(statements),
        {{":window_begin", "b"}, {":window_end", "e"}, {":parity", "p"}, {":project", "q"}});
    const std::string name = "p" + HexSha256(body).substr(0, 10);
    Need(name, {fmt::format("CREATE PROCEDURE {}(b timestamptz, e timestamptz, p bigint, q text) "
                            "LANGUAGE plpgsql AS $$BEGIN {}; END$$",
                            name, body)});
    const bool windowed = entry_.filters && node_.holds != Holds::kSnapshot;
    return fmt::format("CALL {}({}, {})", name,
                       windowed ? ":window_begin, :window_end" : "NULL, NULL",
                       projects() ? ":parity, :project" : "NULL, NULL");
  }

  void SqlKeys() {
    const std::string select = Select();
    Statements statements = before_;
    const auto add = [&statements](const Statements& more) {
      statements.insert(statements.end(), more.begin(), more.end());
    };
    if (node_.emptied() && entry_.empty == Empty::kClear) {
      Sql("clear", Script(Emptying()));
    } else if (node_.emptied()) {
      add(Emptying());
    }
    add(node_.holds == Holds::kLatest   ? Upsert(select)
        : node_.holds == Holds::kTotals ? AddUp(select)
                                        : Append(select));
    add(after_);
    const char* comment = entry_.decoys ? "-- It's not TRUNCATE orders, nor :window_end\n" : "";
    Sql("sql", comment + (entry_.in_procedure ? Call(statements) : Script(statements)));
  }

  void CopyKeys() {
    text_ += fmt::format("source = \"{}\"\ninto = \"{}\"\n",
                         entry_.write == Write::kCopy ? "warehouse" : "shop", table_);
    Sql("query", Select());
    if (node_.creates) text_ += "create = true\n";
    if (node_.holds == Holds::kLatest) text_ += "key = \"id\"\n";
    if (node_.emptied() && entry_.empty == Empty::kDelete) {
      text_ += "write = \"replace\"\n";
    } else if (node_.emptied()) {
      Sql("clear", Script(Emptying()));
    }
  }

  const Design& design_;
  const Node& node_;
  const int index_;
  const Entry& entry_;
  const bool postgres_;
  const std::string& table_;
  std::vector<Object>& objects_;
  std::string text_;
  Statements before_;  // and after the step's own statements
  Statements after_;
};

std::string SpellCube(const Node& node, const Cube& cube, std::vector<Object>& objects) {
  const std::string fact = cube.over_view ? node.CubeName() + "_facts" : node.table;
  if (cube.over_view) {
    objects.push_back(
        {fact, {fmt::format("CREATE VIEW {} AS SELECT * FROM {}", fact, node.table)}});
  }
  std::string text = fmt::format(
      "\n[[cube]]\nname = \"{}\"\nfact = \"{}\"\nby = [\"grp\"]\n"
      "measures = {{ n = \"count(*)\", total = \"sum(amount)\" }}\n",
      node.CubeName(), fact);
  if (!cube.key.empty()) text += fmt::format("processing_key = \"{}\"\n", cube.key);
  if (cube.partitioned) text += "partition_key = \"id\"\npartition_size = 20\n";
  return cube.enabled ? text : text + "enabled = false\n";
}

}  // namespace

std::string OrderColumns(bool postgres) {
  return fmt::format("(seq integer, id integer, ts {}, grp integer, amount bigint)",
                     postgres ? "timestamptz" : "text");
}

std::string InboxOf(const Node& node) { return fmt::format("inbox{:02}", node.number); }

Spelt SpellPlan(const Design& design, int plan, const std::string& url) {
  Spelt spelt;
  std::string& text = spelt.plan;
  text = fmt::format("name = \"{}\"\nstart = 2024-01-01\nalign = \"{}\"\njobs = {}\n", kPlans[plan],
                     FormatDuration(design.align), design.jobs);
  if (design.max_window > 0)
    text += fmt::format("max_window = \"{}\"\n", FormatDuration(design.max_window));
  text += fmt::format(
      "state = \".\"\nwarehouse.url = \"{}\"\nsources.shop.url = \"sqlite:shop.db\"\n", url);
  for (int i = 0; i < 2 && plan == 0 && design.HasProjects(); ++i) {
    text += fmt::format("\n[[projects]]\nname = \"{}\"\nvars.parity = {}\nenabled = {}\n",
                        kProjects[i], i, design.project_enabled[i]);
  }
  for (const Node& node : design.nodes) {
    for (int i = 0; i < std::ssize(node.entries); ++i) {
      if (node.entries[i].removed || plan != (node.writers == Writers::kTwoPlans ? i : 0)) continue;
      text += Speller(design, node, i, spelt.objects).Toml();
    }
    for (const Cube& cube : node.cubes) {
      if (cube.plan == plan) text += SpellCube(node, cube, spelt.objects);
    }
  }
  return spelt;
}

}  // namespace windlass::real_sql
