#include "sql/statement.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pg_query.h>
#include <sqlite3.h>

#include <array>
#include <random>

#include "sql/binding.h"
#include "sql/dialects/dialects.h"

namespace windlass::sql {
namespace {

using Texts = std::vector<std::string>;

Texts SplitTexts(const Dialect& dialect, std::string_view script) {
  const absl::StatusOr<std::vector<Statement>> statements = Split(dialect, script);
  if (!statements.ok()) return {"refused at " + DetailOf(statements.status(), Detail::kOffset)};
  Texts texts;
  for (const Statement& statement : *statements) texts.push_back(statement.sql);
  return texts;
}

// Whole statements that hide semicolons, colons and transaction words.
const Texts kCommonStatements = {"SELECT 'a;b', 'it''s; :not'",
                                 "SELECT 1 AS \"x;\"\"y\"",
                                 "SELECT /* ; COMMIT; */ 1",
                                 "SELECT -- don't; stop\n 2",
                                 "SELECT CASE WHEN true THEN 1 END",
                                 "SELECT 'a\\'",
                                 "SAVEPOINT s",
                                 "ROLLBACK TO s",
                                 "ROLLBACK TRANSACTION TO SAVEPOINT s",
                                 "SELECT 'é;'"};
const Texts kPostgresStatements = {
    "DO $$ BEGIN PERFORM 1; END $$",
    "SELECT $a$ $$; $b$ $a$, a$b$c FROM t",
    "SELECT E'\\'; ', e'\\\\'",
    "SELECT E'a'\n'\\'; '",
    "SELECT /* a /* b; */ c; */ 1",
    "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT CASE WHEN true THEN 2 END; END",
    "CREATE OR REPLACE PROCEDURE p() BEGIN ATOMIC END",
    "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)",
    "CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f()",
    "CREATE VIEW v AS SELECT begin atomic FROM t",
    "PREPARE transaction AS SELECT $1",
    "SELECT a[1:n], b::text FROM t"};
const Texts kSqliteStatements = {
    "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; SELECT CASE WHEN 1 THEN 2 END; END",
    "create temp trigger g before delete on t begin select raise(rollback, 'end;'); end",
    "SELECT `a;b`, [c;'d] FROM t", "SELECT /* a /* b */ 1", "CREATE TABLE t (\"trigger\", a)"};

Texts RandomStatements(std::mt19937& random, const Texts& own) {
  Texts chosen(1 + random() % 5);
  for (std::string& statement : chosen) {
    const Texts& from = random() % 2 == 0 ? kCommonStatements : own;
    statement = from[random() % from.size()];
  }
  return chosen;
}

std::string RandomScript(std::mt19937& random, const Texts& statements) {
  const Texts joints = {";", " ;\n", "; -- it's; over\n", ";;", "/* ; */;\r\n"};
  std::string script;
  for (const std::string& statement : statements)
    script += statement + joints[random() % joints.size()];
  return script;
}

TEST(Split, CutsWherePostgresDoes) {
  std::mt19937 random(1);
  for (int i = 0; i < 1000; ++i) {
    const Texts statements = RandomStatements(random, kPostgresStatements);
    const std::string script = RandomScript(random, statements);
    ASSERT_EQ(SplitTexts(Postgres(), script), statements);
    const PgQuerySplitResult theirs = pg_query_split_with_parser(script.c_str());
    ASSERT_EQ(theirs.n_stmts, static_cast<int>(statements.size())) << script;
    for (int k = 0; k < theirs.n_stmts; ++k) {
      EXPECT_THAT(script.substr(theirs.stmts[k]->stmt_location, theirs.stmts[k]->stmt_len),
                  testing::HasSubstr(statements[k]));
    }
    pg_query_free_split_result(theirs);
  }
}

TEST(Split, CutsWhereSqliteDoes) {
  std::mt19937 random(2);
  for (int i = 0; i < 1000; ++i) {
    const Texts statements = RandomStatements(random, kSqliteStatements);
    ASSERT_EQ(SplitTexts(Sqlite(), RandomScript(random, statements)), statements);
    for (const std::string& statement : statements) {
      const std::string whole = statement + ";";
      for (size_t at = whole.find(';'); at != std::string::npos; at = whole.find(';', at + 1)) {
        ASSERT_EQ(sqlite3_complete(whole.substr(0, at + 1).c_str()), at == statement.size())
            << whole;
      }
    }
  }
}

TEST(Split, KeepsWhatItCannotParse) {
  for (const Dialect* dialect : {&Sqlite(), &Postgres()}) {
    EXPECT_EQ(SplitTexts(*dialect, "selec 2; SELECT (1; SELECT 'open; x"),
              (Texts{"selec 2", "SELECT (1", "SELECT 'open; x"}));
    EXPECT_EQ(SplitTexts(*dialect, " ; -- nothing"), Texts{});
  }
}

TEST(Split, CountsLinesAndColumns) {
  const auto statements = Split(Sqlite(), "-- one\n\nSELECT\n'é'; SELECT 2");
  ASSERT_TRUE(statements.ok());
  EXPECT_EQ(std::pair((*statements)[0].line, (*statements)[0].column), std::pair(3, 1));
  EXPECT_EQ(std::pair((*statements)[1].line, (*statements)[1].column), std::pair(4, 6));
}

TEST(Split, RefusesWhatCannotRunInAStep) {
  const Texts refused = {"BEGIN",
                         "commit",
                         "END",
                         "Abort",
                         "START TRANSACTION",
                         "ROLLBACK",
                         "ROLLBACK AND CHAIN",
                         "PREPARE TRANSACTION 'x'",
                         "COPY t FROM stdin",
                         "\\set a 1",
                         ".mode csv",
                         "/* open",
                         std::string(1, '\0'),
                         "SELECT '" + std::string(size_t{16} << 20, 'x') + "'"};
  for (const std::string& statement : refused) {
    EXPECT_EQ(SplitTexts(Postgres(), "SELECT 1; " + statement), Texts{"refused at 10"})
        << statement.substr(0, 40);
  }
}

TEST(Scanner, LosesNoByteOfAnyText) {
  const Texts pieces = {"'",  "\"", "`",  "$", "$$", "e", ":",  "::", "a", "[",    "]",
                        "/*", "*/", "--", "#", "\n", " ", "\\", ";",  "(", "\xff", "1"};
  std::mt19937 random(3);
  for (int i = 0; i < 20000; ++i) {
    std::string text;
    for (auto n = random() % 12; n > 0; --n) text += pieces[random() % pieces.size()];
    Scanner scanner(*std::array{&Sqlite(), &Postgres(), &MySql(), &DuckDb(), &Standard()}[i % 5],
                    text);
    size_t end = 0;
    for (Token token = scanner.Next(); !token.end(); token = scanner.Next()) {
      ASSERT_FALSE(token.text.empty()) << text;
      ASSERT_EQ(text.substr(token.offset, token.text.size()), token.text);
      const std::string skipped = text.substr(end, token.offset - end);
      const size_t first = skipped.find_first_not_of(" \n");
      ASSERT_TRUE(first == std::string::npos || std::string_view("-/#").find(skipped[first]) < 3)
          << text;
      end = token.offset + token.text.size();
    }
  }
}

TEST(Bind, RewritesOnlyParameters) {
  const Bindings bindings{{"n", std::int64_t{1}}, {"s", std::string("x\"`y")}};
  const std::vector<std::tuple<const Dialect*, std::string, std::string>> cases{
      {&Postgres(), ":n + :n, :'s', :s, :\"s\"", "$1 + $1, $2, $3, \"x\"\"`y\""},
      {&Postgres(), ":n::text, a::n, ':n', \":n\", $$:n$$ -- :n",
       "$1::text, a::n, ':n', \":n\", $$:n$$ -- :n"},
      {&Postgres(), "a[1:n], a[i : n], a[:n], ARRAY[:n, :n]",
       "a[1:n], a[i : n], a[$1], ARRAY[$1, $1]"},
      {&Postgres(), "a[:n:n] LIMIT:n", "a[$1:n] LIMIT $1"},
      {&Postgres(), "f(a := :'s')AND:'s'OR", "f(a := $1)AND $2 OR"},
      {&Postgres(), "SELECT f(:s, a), :s GROUP BY F(:s, a)",
       "SELECT f($1, a), $2 GROUP BY F($1, a)"},
      {&Sqlite(), "[:n], `:n`, :n, :n", "[:n], `:n`, ?, ?"},
      {&MySql(), "'\\':n', 1--:n, :\"s\" # :n", "'\\':n', 1--?, `x\"``y` # :n"}};
  for (const auto& [dialect, sql, expected] : cases) {
    const auto style =
        dialect == &Postgres() ? Placeholders::kNumbered : Placeholders::kQuestionMarks;
    const absl::StatusOr<BoundSql> bound = Bind(*dialect, style, sql, bindings);
    ASSERT_TRUE(bound.ok()) << sql;
    EXPECT_EQ(bound->sql, expected);
  }
}

TEST(Bind, MapsOffsetsBackAndRefusesWhatHasNoValue) {
  const Bindings bindings{{"window_begin", Instant{0}}};
  const auto bind = [&](std::string_view sql) {
    return Bind(Postgres(), Placeholders::kNumbered, sql, bindings);
  };
  const std::string sql = "SELECT :window_begin, oops";
  EXPECT_EQ(bind(sql)->WrittenOffset(bind(sql)->sql.find("oops")), sql.find("oops"));
  EXPECT_EQ(DetailOf(bind("SELECT :other").status(), Detail::kOffset), "7");
  EXPECT_EQ(DetailOf(bind("SELECT $1, :window_begin").status(), Detail::kOffset), "7");
  EXPECT_EQ(ParameterNames(Postgres(), ":a, :'b', :\"a\", ::c, ':d'"), (Texts{"a", "b"}));
}

}  // namespace
}  // namespace windlass::sql
