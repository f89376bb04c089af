#include <gtest/gtest.h>

#include "sql/dialects/dialects.h"
#include "sql/effects/finder.h"

namespace windlass::sql {
namespace {

// "a: reads; b: inserts", then "; ?" if anything is unknown.
std::string EffectsIn(const Catalog& catalog, std::string_view sql) {
  const Bindings vars = {{"into", std::string("Sales 2")}};
  EffectsFinder finder(catalog, vars);
  finder.AddScript(sql);
  const Effects effects = std::move(finder).Finish().effects;
  std::string text;
  for (const auto& [name, uses] : effects.tables) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", name, DescribeUses(uses));
  }
  return effects.writes_unknown || effects.reads_unknown ? text + "; ?" : text;
}

using Spellings = std::vector<std::pair<std::string_view, std::string_view>>;

void ExpectEffects(const Catalog& catalog, const Spellings& cases) {
  for (const auto& [sql, expected] : cases) EXPECT_EQ(EffectsIn(catalog, sql), expected) << sql;
}

void LikePostgres(Catalog& catalog) {
  catalog.letter_case = Catalog::Case::kBareLower;
  catalog.path = {"public"};
  catalog.temporary_schema = "pg_temp";
}

TEST(Effects, InEveryDialect) {
  for (const Dialect* dialect : {&Sqlite(), &Postgres(), &MySql()}) {
    ExpectEffects(
        Catalog(*dialect),
        {{"INSERT INTO a (x) SELECT x FROM b JOIN c USING (x), d e WHERE 1",
          "a: inserts; b: reads; c: reads; d: reads"},
         {"insert into a values ((select max(x) from b), 'from c') -- from d",
          "a: inserts; b: reads"},
         {"UPDATE a SET n = n + (SELECT 1 FROM b), m = replace(m, 1, 2)", "a: updates; b: reads"},
         {"DELETE FROM a", "a: empties"},
         {"DELETE FROM a AS x WHERE 1 = 1; INSERT INTO a SELECT * FROM b",
          "a: empties, inserts; b: reads"},
         {"DELETE FROM a WHERE 1 = 1 AND x", "a: deletes"},
         {"DELETE FROM a WHERE x IN (SELECT x FROM b)", "a: deletes; b: reads"},
         {"INSERT INTO b SELECT * FROM a; DELETE FROM a", "a: reads, empties; b: inserts"},
         {"DELETE FROM a; INSERT INTO a VALUES (1); INSERT INTO b SELECT * FROM a",
          "a: empties, inserts; b: inserts"},
         {"SELECT extract(year FROM t), x IS DISTINCT FROM y FROM (a JOIN b ON 1), (SELECT 1, 2) c",
          "a: reads; b: reads"},
         {"SELECT 1 FROM a ORDER BY x, y", "a: reads"},
         {"WITH w AS (SELECT * FROM a), v (x) AS (SELECT * FROM w) INSERT INTO b SELECT * FROM v",
          "a: reads; b: inserts"},
         {"SELECT * FROM (WITH a AS (SELECT 1) SELECT * FROM a) x, a", "a: reads"},
         {"CREATE TEMPORARY TABLE t AS SELECT * FROM a; INSERT INTO b SELECT * FROM t; DROP TABLE "
          "t",
          "a: reads; b: inserts"},
         {"DROP TABLE IF EXISTS a; CREATE TABLE a AS SELECT * FROM b",
          "a: drops, makes, empties, inserts; b: reads"},
         {"CREATE TABLE IF NOT EXISTS a (x int REFERENCES b ON DELETE CASCADE)", "a: makes"},
         {"CREATE TABLE n AS SELECT * FROM a; DROP TABLE a; ALTER TABLE n RENAME TO a",
          "a: reads, drops, makes, empties, inserts"},
         {"CREATE INDEX i ON a (x); ANALYZE a", ""},
         {"CALL missing()", "; ?"},
         {"FROBNICATE a", "; ?"}});
  }
}

TEST(Effects, InSqlite) {
  Catalog catalog(Sqlite());
  catalog.path = {"main"};
  catalog.temporary_schema = "temp";
  ExpectEffects(
      catalog,
      {{"INSERT OR IGNORE INTO main.[Sales] SELECT * FROM \"SALES\", 'b'",
        "b: reads; sales: reads, inserts"},
       {"INSERT OR REPLACE INTO a VALUES (1); REPLACE INTO b VALUES (1)", "a: upserts; b: upserts"},
       {"INSERT INTO a SELECT * FROM b WHERE 1 ON CONFLICT (x) DO UPDATE SET y = 1, z = 2",
        "a: upserts; b: reads"},
       {"UPDATE OR REPLACE a SET x = 1 FROM b, c", "a: deletes, updates; b: reads; c: reads"},
       {"INSERT INTO :\"into\" SELECT * FROM json_each(x) WHERE x IN b",
        "\"sales 2\": inserts; b: reads"},
       {"WITH n AS (SELECT 1 UNION SELECT * FROM n) INSERT INTO temp.t SELECT * FROM n", ""},
       {"CREATE TRIGGER g AFTER INSERT ON a BEGIN DELETE FROM b; DELETE FROM c; END", ""}});
}

TEST(Effects, InPostgres) {
  Catalog catalog(Postgres());
  LikePostgres(catalog);
  ExpectEffects(catalog,
                {{"INSERT INTO Public.A SELECT * FROM \"A\", other.a",
                  "\"A\": reads; a: inserts; other.a: reads"},
                 {"WITH a AS (SELECT * FROM a) INSERT INTO b TABLE a", "a: reads; b: inserts"},
                 {"WITH m AS (DELETE FROM a RETURNING *) INSERT INTO b SELECT * FROM m",
                  "a: reads, empties; b: inserts"},
                 {"MERGE INTO a USING b ON x WHEN MATCHED THEN UPDATE SET x = 1, y = 2 WHEN NOT "
                  "MATCHED THEN INSERT VALUES (1)",
                  "a: upserts; b: reads"},
                 {"DELETE FROM ONLY a x USING b, c WHERE y", "a: deletes; b: reads; c: reads"},
                 {"TRUNCATE TABLE a, ONLY b RESTART IDENTITY", "a: empties; b: empties"},
                 {"TRUNCATE a CASCADE", "a: empties; ?"},
                 {"SELECT * INTO TEMP t FROM a FOR UPDATE OF a, x; SELECT * INTO b FROM t",
                  "a: reads; b: makes, empties, inserts"},
                 {"SELECT 1 FROM a JOIN LATERAL f(x) g ON x = ANY (ARRAY[y, z])", "a: reads"},
                 {"SET LOCAL search_path TO other, public; DELETE FROM a", "other.a: empties"},
                 {"COPY a (x) FROM '/file'", "a: inserts"},
                 {"DO $$ DECLARE n int; BEGIN TRUNCATE a; SELECT 1 INTO n; IF n > 1 THEN DELETE "
                  "FROM b; END IF; END $$",
                  "a: empties; b: deletes"},
                 {"DO $$ BEGIN FOR r IN SELECT 1 LOOP INSERT INTO a VALUES (1); END LOOP; END $$",
                  "a: inserts"},
                 {"DO $$ BEGIN EXECUTE 'DELETE FROM a'; END $$", "; ?"}});
}

TEST(Effects, InMySql) {
  Catalog catalog(MySql());
  catalog.letter_case = Catalog::Case::kKept;
  catalog.path = {"shop"};
  ExpectEffects(
      catalog,
      {{"# it's\nINSERT IGNORE shop.`Sales` SELECT * FROM sales", "Sales: inserts; sales: reads"},
       {"INSERT INTO a SELECT * FROM b ON DUPLICATE KEY UPDATE x = 1, y = 2",
        "a: upserts; b: reads"},
       {"UPDATE a JOIN b x ON 1 SET x.n = 1, x.m = a.m", "a: reads; b: updates"},
       {"UPDATE a, b SET n = 1", "a: updates; b: updates"},
       {"DELETE x FROM a x JOIN b ON 1 WHERE 1", "a: deletes; b: reads"},
       {"DELETE FROM b USING a JOIN b", "a: reads; b: deletes"},
       {"DELETE FROM a LIMIT 5", "a: deletes"},
       {"SELECT x INTO @n FROM a; SET @m = (SELECT 1 FROM b, dual)", "a: reads; b: reads"},
       {"/*!50000 DELETE FROM a */", "a: empties"},
       {"SET STATEMENT lock_wait_timeout = 1 FOR TRUNCATE a", "a: empties"},
       {"SET STATEMENT sql_mode = '' FOR INSERT INTO a SELECT * FROM b", "a: inserts; b: reads"},
       {"PREPARE s FROM @text; EXECUTE s", "; ?"}});
}

TEST(Effects, FollowTheCatalog) {
  Catalog catalog(Postgres());
  LikePostgres(catalog);
  catalog.Add("public", "log");
  Relation& whole = catalog.Add("public", "whole");
  Relation& part = catalog.Add("public", "part");
  whole.children = {&part};
  part.parents = {&whole};
  part.reactions.push_back({.on = use::kDelete, .code = {.text = "SELECT keep()"}});
  catalog.AddRoutine("keep", {.text = "BEGIN DELETE FROM log; PERFORM keep(); RETURN old; END"});
  catalog.AddRoutine("native", {.hidden = true});
  Relation& view = catalog.Add("public", "v");
  view.kind = Relation::Kind::kView;
  view.query.text = "SELECT * FROM log";
  ExpectEffects(catalog, {{"SELECT * FROM v", "log: reads; v: reads"},
                          {"INSERT INTO v VALUES (1)", "log: inserts; v: inserts"},
                          {"INSERT INTO whole VALUES (1)", "whole: inserts"},
                          {"DELETE FROM whole", "log: deletes; whole: empties"},
                          {"TRUNCATE part", "part: empties; whole: writes"},
                          {"SELECT * FROM part", "part: reads; whole: reads"},
                          {"SELECT public.native(1)", "; ?"}});
}

TEST(Effects, EndOnAnyCutOfAStatement) {
  const std::string sql =
      "WITH RECURSIVE a (x) AS NOT MATERIALIZED (DELETE FROM s.t USING ONLY (u) RETURNING *), b AS "
      "(UPDATE OR REPLACE x, y SET a.b = 1) MERGE INTO z USING (TABLE w) ON f(1) WHEN MATCHED THEN "
      "DELETE; DO $$ BEGIN FOR r IN SELECT 1 LOOP ALTER TABLE a RENAME TO b; END LOOP; END $$";
  for (const Dialect* dialect : {&Sqlite(), &Postgres(), &MySql()}) {
    for (size_t begin = 0; begin < sql.size(); begin += 3) {
      for (size_t length = 0; begin + length <= sql.size(); length += 5) {
        for (const Text text : {Text::kStatement, Text::kBody}) {
          EXPECT_LE(FindMentions(*dialect, sql.substr(begin, length), text, {}).list.size(),
                    length);
        }
      }
    }
  }
}

}  // namespace
}  // namespace windlass::sql
