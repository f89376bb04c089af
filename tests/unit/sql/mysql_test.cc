// tests/e2e/test_mysql_scripts.py has the servers run such scripts.
#include <gtest/gtest.h>

#include <random>

#include "sql/binding.h"
#include "sql/dialects/dialects.h"
#include "sql/statement.h"

namespace windlass::sql {
namespace {

using Pieces = std::vector<std::string>;

Pieces MySqlPieces(std::string_view script) {
  const absl::StatusOr<std::vector<Statement>> statements = Split(MySql(), script);
  if (!statements.ok()) return {"refused at " + DetailOf(statements.status(), Detail::kOffset)};
  Pieces pieces;
  for (const Statement& statement : *statements) pieces.push_back(statement.sql);
  return pieces;
}

// A statement of a body. `%` stands for another one.
std::string RandomBody(std::mt19937& random, int depth) {
  static const Pieces plain = {
      "SET @a = IF(1, REPEAT('end;', 2), CASE WHEN 1 THEN IF(1, 2, 3) END)",
      "SELECT begin, end FROM t FOR UPDATE", "UPDATE t SET t.end = @begin # it's; END\n",
      "DROP TEMPORARY TABLE IF EXISTS t", "DO IF(1, 2, 3)"};
  static const Pieces blocks = {
      "BEGIN END",
      "BEGIN %; %; END",
      "a: BEGIN DECLARE EXIT HANDLER FOR NOT FOUND, SQLSTATE VALUE '23000', 1062 %; %; END a",
      "IF NOT EXISTS (SELECT 1) THEN %; ELSEIF (1) THEN %; ELSE %; END IF",
      "IF CASE WHEN 1 THEN IF(1, 2, 3) END THEN %; END IF",
      "CASE @a WHEN 1 THEN %; WHEN 2 THEN %; ELSE %; END CASE",
      "b:LOOP %; LEAVE b; END LOOP b",
      "WHILE @end DO %; END WHILE",
      "REPEAT %; UNTIL CASE WHEN 1 THEN 1 END END REPEAT",
      "FOR i IN 1 .. 3 DO %; END FOR"};
  const Pieces& from = depth == 0 || random() % 3 == 0 ? plain : blocks;
  std::string body;
  for (const char c : from[random() % from.size()]) {
    body += c == '%' ? RandomBody(random, depth - 1) : std::string(1, c);
  }
  return body;
}

TEST(MySqlSplit, KeepsAnyBodyWholeWithOrWithoutADelimiter) {
  const Pieces heads = {
      "CREATE TRIGGER IF NOT EXISTS g BEFORE UPDATE ON t FOR EACH ROW ",
      "CREATE DEFINER=`a`@localhost TRIGGER g AFTER INSERT ON d.t FOR EACH ROW FOLLOWS h ",
      "CREATE OR REPLACE PROCEDURE p(begin decimal(5,2)) COMMENT 'x' NOT DETERMINISTIC ",
      "create definer = current_user() procedure p() ",
      "CREATE EVENT e ON SCHEDULE EVERY 1 DAY ENDS now() + INTERVAL 1 YEAR DO ",
      "ALTER EVENT e DO "};
  std::mt19937 random(4);
  for (int i = 0; i < 2000; ++i) {
    const std::string routine = heads[random() % heads.size()] + RandomBody(random, 3) + " /**/ x";
    const Pieces expected = {"SELECT 1", routine, "SELECT 2"};
    ASSERT_EQ(MySqlPieces("SELECT 1; " + routine + "; SELECT 2"), expected);
    const std::string delimiter = Pieces{"$$", "//", ";;", "|"}[random() % 4];
    ASSERT_EQ(MySqlPieces(fmt::format("SELECT 1;\ndelimiter {0}\n{1}{0}\nDELIMITER ;\nSELECT 2;",
                                      delimiter, routine)),
              expected);
  }
}

TEST(MySqlSplit, EndsWhatHasNoBlock) {
  for (const std::string statement :
       {"CREATE FUNCTION f() RETURNS set('a') CHARACTER SET latin1 RETURN IF(1, 'a', NULL)",
        "CREATE FUNCTION f() RETURNS int NO SQL a: BEGIN RETURN 1; END a",
        "CREATE TABLE event (begin int, end int)", "CREATE VIEW v AS SELECT begin FROM event",
        "ALTER PROCEDURE p COMMENT 'x'", "DROP TRIGGER IF EXISTS g", "SELECT\ndelimiter FROM t"}) {
    EXPECT_EQ(MySqlPieces(statement + "; SELECT 2"), (Pieces{statement, "SELECT 2"}));
  }
}

TEST(MySqlSplit, ReadsCommentsThatHoldSql) {
  EXPECT_EQ(MySqlPieces("/*!40101 SET a = '*/' */; SELECT 1 /*M!100100 , 2 */ /* x */; /*!*/;"),
            (Pieces{"/*!40101 SET a = '*/' */", "SELECT 1 /*M!100100 , 2 */"}));
  EXPECT_EQ(MySqlPieces("/*M!999999\\- enable the sandbox mode */\nSELECT 1"), Pieces{"SELECT 1"});
  const std::string dumped =
      "/*!50003 CREATE*/ /*!50017 DEFINER=`r`@`h`*/ /*!50003 TRIGGER g AFTER INSERT ON t FOR EACH "
      "ROW BEGIN DO 1; END */";
  EXPECT_EQ(MySqlPieces("DELIMITER ;;\n" + dumped + ";;\nDO 2; DO 3;;"),
            (Pieces{dumped, "DO 2", "DO 3"}));
  EXPECT_EQ(MySqlPieces("DO 1; /*!50001 COMMIT */"), Pieces{"refused at 6"});
  EXPECT_EQ(MySqlPieces("DO 1; DO /*! 2"), Pieces{"refused at 9"});
  EXPECT_EQ(MySqlPieces("DELIMITER //\nDO 1; COMMIT//"), Pieces{"refused at 19"});
  EXPECT_EQ(MySql().KindOf("/*!40000 ALTER TABLE t DISABLE KEYS */"), StatementKind::kCommits);
}

TEST(MySqlBind, BindsNoLabelAndNothingInAComment) {
  const auto bind = [](std::string_view sql) {
    return Bind(MySql(), Placeholders::kQuestionMarks, sql, {{"loop", std::int64_t{1}}});
  };
  EXPECT_EQ(bind("a:loop SELECT :loop LIMIT:loop")->sql, "a:loop SELECT ? LIMIT ?");
  EXPECT_EQ(DetailOf(bind("DO /*!90000 :loop */").status(), Detail::kOffset), "12");
}

}  // namespace
}  // namespace windlass::sql
