"""Models: their four kinds, their order, changes to them, and their rules."""

import shutil
import threading
from contextlib import closing

import pytest

from harness import ROOT, SqliteDatabase
from ledger import IN_WINDOW
from models import BY_TIME, Models, day

BY_ID = 'key = ["id"]'


@pytest.fixture
def on_sqlite(project, sqlite_warehouse):
    return Models(project, sqlite_warehouse)


@pytest.fixture
def on_postgres(project, postgres_warehouse):
    made = Models(project, postgres_warehouse)
    made.arrive((1, 0, 10), (2, 1, 20))
    return made


def test_each_kind_is_built_in_the_order_of_its_sql(models):
    models.top = "jobs = 3\n[vars]\nleast = 15\nword = \"it's \\\\ :x\"\nsince = 2020-01-01"
    models.put("a_total", "SELECT count(*) AS n, max(word) AS word FROM b_sales", "table")
    models.put("b_sales", f"SELECT * FROM c_big WHERE {IN_WINDOW};", "incremental", BY_TIME)
    models.put("deep/c_big", """-- The CTE hides the model that reads this one.
        WITH a_total AS (SELECT * FROM events WHERE v > :least AND ts >= :since)
        SELECT id, ts, v, :word AS word FROM a_total""")
    models.run(2)
    models.run(1)
    assert models.rows("b_sales", "id") == [(2,), (3,), (4,)]
    assert models.rows("a_total") == [(3, "it's \\ :x")]
    assert list(models.project.steps()) == [
        "fact/events", "model/c_big", "model/b_sales", "model/a_total"]
    assert models.statements("c_big") == []
    assert "Nothing to load" in models.run(0).stderr
    models.command("verify")


def test_changed_sql_rebuilds_what_is_downstream_without_new_time(models):
    models.put("base", "SELECT id, v FROM events")
    models.put("copy_of", "SELECT * FROM base", "table")
    models.put("top_view", "SELECT * FROM copy_of")
    models.put("apart", "SELECT 1 AS one", "table")
    models.run()

    models.put("base", "/* a remark */ SELECT id,\n  v FROM events -- and another")
    models.run(0)
    assert models.statements("base") == []

    models.put("base", "SELECT v + 1 AS w, id FROM events")
    forecast = models.run(0, "--dry-run").stdout
    assert "its SQL has changed" in forecast and "a model upstream has changed" in forecast
    assert "apart" not in forecast
    models.run(0)
    assert models.rows("top_view") == [(11, 1), (21, 2)]

    models.put("copy_of", "SELECT * FROM base", "view")
    models.put("base", "SELECT v + 1 AS w, id FROM events", "table")
    models.run()
    assert models.rows("top_view") == [(11, 1), (21, 2), (31, 3)]
    assert not [name for name in models.warehouse.tables() if name.startswith("windlass_model_")]


def test_a_changed_var_is_changed_sql(models):
    models.top = "[vars]\nleast = 0"
    models.put("big", "SELECT id FROM events WHERE v > :least")
    models.run()
    models.run(0, "--var", "least=15")
    assert models.rows("big") == [(2,)]


def test_a_table_is_skipped_only_where_its_inputs_are_known_to_be_the_same(models):
    models.put("sales", f"SELECT * FROM events WHERE {IN_WINDOW}", "incremental", BY_TIME)
    models.put("sales_view", "SELECT * FROM sales")
    models.put("known", "SELECT count(*) AS n FROM sales_view", "table")
    models.put("of_a_fact", "SELECT count(*) AS n FROM events", "table")
    models.put("of_the_clock", "SELECT count(*) AS n, current_date AS d FROM sales", "table")
    models.run(2)
    models.run()
    assert models.rows("known") == [(4,)]
    models.run()
    assert [bool(models.statements(name)) for name in ("known", "of_a_fact", "of_the_clock")] == [
        False, True, True]
    models.warehouse.execute("DELETE FROM known")
    models.run(0, "--mode", "refresh")
    assert models.rows("known") == [(4,)]
    models.warehouse.execute("DROP TABLE known")
    models.run()
    assert models.rows("known") == [(4,)]


def test_a_view_follows_the_columns_that_it_reads(models):
    models.warehouse.execute("CREATE TABLE other (a integer); INSERT INTO other VALUES (1)")
    models.put("all_of_it", "SELECT * FROM other")
    models.put("kept", "SELECT * FROM all_of_it", "table")
    models.run()
    models.warehouse.execute("ALTER TABLE other ADD COLUMN b integer DEFAULT 2")
    models.run()
    assert models.rows("kept") == [(1, 2)]


def test_a_new_table_model_is_built_once_however_small_the_windows(models):
    models.top = 'max_window = "1d"'
    models.put("first_one", "SELECT 1 AS one")
    models.run(3)
    models.put("late", "SELECT count(*) AS n FROM events", "table")
    assert "warning" not in models.run(0).stderr
    assert models.rows("late") == [(4,)]
    assert len(models.project.json("history")) == 4


@pytest.mark.parametrize("keys", [BY_TIME, BY_ID])
def test_lookback_and_restate_need_no_clear(models, keys):
    models.put("sales", f"SELECT * FROM arrivals WHERE {IN_WINDOW}", "incremental",
               keys + '\nlookback = "1d"')
    models.put("total", "SELECT sum(v) AS v FROM sales", "table")
    models.run(2)
    models.arrive((5, 1, 50))
    models.run()
    assert models.rows("total") == [(150,)]
    models.warehouse.execute("UPDATE arrivals SET v = 11 WHERE id = 1")
    models.command("restate", "model/sales", "--from", day(0))
    models.run(0)
    assert models.rows("total") == [(151,)]


def test_an_incremental_model_warns_of_old_rows_until_it_is_reset(models):
    models.put("base", "SELECT * FROM events")
    models.put("sales", f"SELECT id, ts, v FROM base WHERE {IN_WINDOW}", "incremental", BY_TIME)
    models.put("eager", f"SELECT id, ts, v FROM base WHERE {IN_WINDOW}", "incremental",
               BY_TIME + '\non_change = "rebuild"')
    assert "warning" not in models.run().stderr
    models.put("base", "SELECT id, ts, v * 2 AS v FROM events")
    for days in (0, 1, 0):
        log = models.run(days).stderr
        assert "old rows of `model/sales` came from other SQL" in log
        assert "old rows of `model/eager`" not in log
    assert models.rows("sales", "v") == [(10,), (20,), (60,)]
    assert models.rows("eager", "v") == [(20,), (40,), (60,)]

    models.put("base", "SELECT * FROM events")
    assert "came from other SQL" in models.run(0).stderr
    models.command("reset", "model/sales", "--yes")
    assert "came from other SQL" not in models.run(0).stderr
    assert models.rows("sales", "v") == [(10,), (20,), (30,)]


def test_an_incremental_model_keeps_its_rows_through_new_columns_and_types(models):
    models.put("sales", f"SELECT id, ts, v FROM events WHERE {IN_WINDOW}", "incremental", BY_ID)
    models.run()
    models.put("sales", f"SELECT id, v + 0.5 AS v, 7 AS extra FROM events WHERE {IN_WINDOW}")
    models.run()
    assert models.rows("sales", "id, v, extra, ts IS NULL") == [
        (1, 10, None, False), (2, 20, None, False), (3, 30.5, 7, True)]


@pytest.mark.parametrize("sql, keys, cause", [
    ("SELECT * FROM arrivals WHERE ts >= :window_begin", BY_TIME, "outside the window"),
    (f"SELECT 1 AS id FROM events WHERE {IN_WINDOW}", BY_ID, "repeats"),
    (f"SELECT nullif(id, 1) AS id FROM events WHERE {IN_WINDOW}", BY_ID, "is NULL"),
    (f"SELECT v FROM events WHERE {IN_WINDOW}", BY_ID, "`key` names `id`"),
    (f"SELECT id, v AS id FROM events WHERE {IN_WINDOW}", BY_ID, "two columns named `id`")])
def test_rows_that_an_incremental_model_cannot_hold_fail_it(models, sql, keys, cause):
    models.put("sales", sql, "incremental", keys + '\non_check = "warn"')
    log = models.run(expect=1).stderr
    assert cause in log and ("models/sales.sql:1" in log or "`key` names" in cause)


def test_history_keeps_every_version(models):
    models.warehouse.execute("""CREATE TABLE people (id integer, city varchar(9), phone integer);
        INSERT INTO people VALUES (1, 'Oslo', 1), (2, NULL, 2), (3, 'Rome', 3)""")
    models.put("past", "SELECT * FROM people", "history", BY_ID + '\ntrack = ["city"]')
    models.run()
    models.warehouse.execute("""UPDATE people SET city = 'OSLO' WHERE id = 1;
        UPDATE people SET phone = 22 WHERE id = 2; DELETE FROM people WHERE id = 3""")
    models.run()
    models.warehouse.execute("INSERT INTO people VALUES (3, 'Rome', 3)")
    models.put("past", "SELECT *, 5 AS floor_number FROM people")
    models.run()
    versions = [(1, "OSLO", 1, 2, None), (1, "Oslo", 1, 1, 2), (2, None, 22, 1, None),
                (3, "Rome", 3, 1, 2), (3, "Rome", 3, 3, None)]
    assert models.history("past", "id, city, phone") == versions

    models.command("reset", "--yes")
    models.run()
    shutil.rmtree(models.project.state)
    models.run()
    assert models.history("past", "id, city, phone") == versions
    models.command("restate", "model/past", "--from", day(0), expect=2)

    keys = models.keys["past"]
    models.keys["past"] = 'materialize = "table"'
    assert "holds a history" in models.run(0, expect=1).stderr
    models.keys["past"] = keys
    models.run(0)
    models.command("reset", "model/past", "--yes")
    models.run(0)
    assert models.history("past", "id") == [(1, 5, None), (2, 5, None), (3, 5, None)]


RULES = {'unique = ["v"]': "v=10, times=2", 'not_null = ["ID", "gap"]': "id=9",
         "accepted = { id = [1, 2, 3] }": "id=9", 'references = { id = "known.id" }': "id=9",
         'checks = ["SELECT id FROM sales WHERE id = 9"]': "a check returned 1 row"}


@pytest.mark.parametrize("kind", ["table", "incremental"])
def test_a_broken_rule_hides_the_rows_unless_it_only_warns(models, kind):
    models.arrive((9, 1, 10))
    models.put("known", "SELECT id FROM arrivals WHERE id < 9")
    sql = "SELECT id, ts, v, nullif(id, 9) AS gap FROM events"
    sql, keys = (sql, "") if kind == "table" else (f"{sql} WHERE {IN_WINDOW}", BY_TIME + "\n")
    models.put("sales", sql, kind, keys + "\n".join(RULES))
    models.run()
    models.today += 1
    for rule, shown in RULES.items():
        models.put("sales", sql, kind, keys + rule)
        assert shown in models.run(0, expect=1).stderr, rule
        assert models.rows("sales", "id") == [(1,), (2,)]
    models.put("sales", sql, kind, keys + "\n".join(RULES) + '\non_check = "warn"')
    log = models.run(0).stderr
    assert all(shown in log for shown in RULES.values())
    assert len(models.rows("sales")) == 4
    assert "`unique` on sales (v)" in models.project.steps()["model/sales"]["warning"]


@pytest.mark.parametrize("kind", ["view", "table"])
@pytest.mark.parametrize("rule", ['not_null = ["gap"]',
                                  'checks = ["SELECT * FROM sales WHERE gap IS NULL"]'])
def test_new_columns_that_break_a_rule_leave_the_old_model(models, kind, rule):
    models.put("sales", "SELECT id, id AS gap FROM events", kind, rule)
    models.run()
    models.put("sales", "SELECT nullif(id, 1) AS gap FROM events")
    models.run(0, expect=1)
    assert models.rows("sales") == [(1, 1), (2, 2)]


def test_rules_work_on_any_step_with_one_table(models):
    models.arrive((1, 1, 5))
    models.steps = [models.steps[0] + 'unique = ["id"]']
    models.put("one", "SELECT 1 AS one")
    models.run()
    assert "`unique` on events (id)" in models.run(expect=1).stderr
    assert len(models.rows("events")) == 2


def test_indexes_and_views_survive_new_columns(models):
    models.put("sales", "SELECT id, v, 0 AS gone FROM events", "table")
    models.run()
    models.warehouse.execute("""CREATE UNIQUE INDEX by_id ON sales (id);
        CREATE INDEX by_gone ON sales (gone); CREATE VIEW theirs AS SELECT id, v FROM sales""")
    models.put("sales", "SELECT v + 0.5 AS v, id FROM events")
    assert "by_gone" in models.run(0).stderr
    assert models.rows("theirs") == [(1, 10.5), (2, 20.5)]
    with pytest.raises(Exception, match="(?i)unique|duplicate"):
        models.warehouse.execute("INSERT INTO sales (v, id) VALUES (0, 1)")


def test_postgres_keeps_grants_and_policies_and_other_peoples_views(on_postgres):
    models, warehouse = on_postgres, on_postgres.warehouse
    role = f"reader_{warehouse.name}"
    models.put("sales", "SELECT id, v FROM events", "table", 'schema = "marts"')
    models.put("report", 'SELECT id, v FROM "marts".sales')
    models.run(2)
    warehouse.execute(f"""CREATE ROLE {role}; GRANT USAGE ON SCHEMA marts TO {role};
        GRANT SELECT (id) ON marts.sales TO {role}; GRANT SELECT ON report TO {role};
        ALTER TABLE marts.sales ENABLE ROW LEVEL SECURITY;
        CREATE POLICY some_rows ON marts.sales TO {role} USING (id = 2);
        CREATE MATERIALIZED VIEW theirs AS SELECT id FROM report; CREATE INDEX ON theirs (id)""")
    models.put("sales", "SELECT v AS amount, id FROM events")
    models.put("report", "SELECT id, amount FROM marts.sales")
    models.run(0)
    assert warehouse.rows(f"SET ROLE {role}; SELECT id FROM marts.sales") == [(2,)]
    assert sorted(warehouse.rows(f"SET ROLE {role}; SELECT amount FROM report")) == [(10,), (20,)]
    assert warehouse.value("SELECT count(*) FROM pg_indexes WHERE tablename = 'theirs'") == 1

    models.put("report", "SELECT amount FROM marts.sales")
    assert "the view `theirs`" in models.run(0, expect=1).stderr
    assert models.rows("theirs") == [(1,), (2,)]


def test_postgres_adds_a_last_column_in_place_whatever_the_types(on_postgres):
    sql = "SELECT id, ts, 'a'::varchar(9) AS code, ts::time AS clock{} FROM events"
    on_postgres.put("sales", sql.format(""), "table")
    on_postgres.run()
    table = on_postgres.warehouse.value("SELECT 'sales'::regclass::oid")
    on_postgres.put("sales", sql.format(", v"))
    on_postgres.run()
    assert on_postgres.rows("sales", "id, v, tableoid") == [(1, 10, table), (2, 20, table)]


# No other program reads a DuckDB file during a run.
@pytest.mark.parametrize("models", ["sqlite", "postgres", "mysql"], indirect=True)
def test_a_reader_never_finds_a_model_missing_or_empty(models):
    models.put("sales", "SELECT id, v FROM events", "table")
    models.put("report", "SELECT * FROM sales")
    models.put("daily", f"SELECT * FROM events WHERE {IN_WINDOW}", "incremental",
               BY_TIME + '\non_change = "rebuild"')
    models.run()
    seen, stop = [], threading.Event()

    def read():
        with closing(models.warehouse.connect()) as connection:
            while not stop.wait(0.001):
                for name in ("sales", "report", "daily"):
                    try:
                        cursor = connection.cursor()
                        cursor.execute(f"SELECT count(*) FROM {name}")
                        seen.append(cursor.fetchall()[0][0] > 0)
                    except Exception as error:
                        seen.append(error)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        for n in range(8):
            columns = ["v, id", "id, v", f"id, v, {n} AS n"][n % 3]
            models.put("sales", f"SELECT {columns} FROM events", "view" if n == 4 else "table")
            models.put("daily", f"SELECT ts, {columns} FROM events WHERE {IN_WINDOW}")
            models.run(n % 2)
    finally:
        stop.set()
        reader.join()
    assert set(seen) == {True}


def test_it_replaces_nothing_that_it_did_not_make(models, new_project):
    models.warehouse.execute("CREATE TABLE theirs (a integer); INSERT INTO theirs VALUES (1)")
    models.put("theirs", "SELECT 2 AS a", "table")
    assert "did not make it" in models.command("check", expect=2).stderr
    assert "did not make it" in models.run(expect=1).stderr
    assert models.rows("theirs") == [(1,)]

    models.remove("theirs")
    models.put("ours", "SELECT 1 AS a")
    models.run(0)
    other = new_project("other")
    other.write("ours.sql", "SELECT 2 AS a")
    other.plan(models.warehouse, '[[model]]\nfile = "*.sql"', name="other")
    assert "a model of the plan `test`" in other.run("run", expect=1).stderr


def test_a_model_whose_file_is_gone_is_reported_until_it_is_forgotten(models):
    models.put("old_name", "SELECT id FROM events", "table")
    models.run()
    models.remove("old_name")
    models.put("new_name", "SELECT id FROM events", "table")
    assert "windlass forget model/old_name" in models.run().stderr
    models.command("forget", "model/old_name")
    assert "old_name" in models.warehouse.tables()
    models.command("forget", "model/old_name", "--yes")
    assert "old_name" not in models.run().stderr
    assert "old_name" not in models.warehouse.tables()


def test_check_validates_models_whose_inputs_are_not_built(models):
    models.put("a", "SELECT id, v AS amount FROM events", "history", BY_ID)
    models.put("b", "SELECT amount + 1 AS more, valid_from FROM a", "table")
    models.put("c", "WITH x AS (SELECT more FROM b)\nSELECT more FROM x")
    before = models.warehouse.tables()
    assert "warning" not in models.command("check").stderr
    models.put("c", "SELECT amount FROM b")
    assert "models/c.sql:1" in models.command("check", expect=2).stderr
    assert models.warehouse.tables() == before


def test_a_model_behind_someone_elses_view_must_be_named_in_after(models):
    models.put("a_reader", "SELECT 1 AS id", "table")
    models.put("z_base", "SELECT id FROM events", "table")
    models.run()
    models.warehouse.execute("CREATE VIEW theirs AS SELECT * FROM z_base")
    models.put("a_reader", "SELECT * FROM theirs")
    assert 'after = ["z_base"]' in models.run(expect=2).stderr
    models.put("a_reader", "SELECT * FROM theirs", "table", 'after = ["z_base"]')
    models.run(0)
    assert len(models.rows("a_reader")) == 3


def test_cubes_stand_on_models(models):
    models.put("sales", "SELECT id, id % 2 AS kind, v FROM events", "table")
    models.put("kinds", "SELECT DISTINCT kind, kind + 5 AS label FROM sales")
    models.steps.append("""
        [[dimension]]
        name = "labels"
        query = "SELECT * FROM kinds"
        key = ["kind"]
        [[cube]]
        name = "totals"
        fact = "sales"
        by = ["kind"]
        dimensions = { labels = "kind" }
        measures = { total = "sum(v)" }
        processing_key = "id"
        recount = false""")
    models.run(2)
    models.put("sales", "SELECT id, id % 2 AS kind, v + 1 AS v FROM events")
    models.run(0)
    assert models.rows("totals", "label, total") == [(5, 21), (6, 42)]
    models.put("sales", "SELECT id % 2 AS kind, id, v + 2 AS v FROM events")
    models.run()
    assert models.rows("totals", "label, total") == [(5, 64), (6, 44)]


@pytest.mark.parametrize("files, keys, message", [
    ({"a": "SELECT *\nFROM b", "b": "SELECT * FROM A"}, "",
     "cycle: model/a (models/a.sql:2) -> model/b (models/b.sql:1) -> model/a"),
    ({"a": "SELECT * FROM a"}, "", "give its schema"),
    ({"a": "SELECT 1", "x/A": "SELECT 1"}, "", "would both be `model/A`"),
    ({"a": "SELECT 1;\nSELECT 2"}, "", "models/a.sql:2: a model must be one SELECT"),
    ({"a": "-- nothing"}, "", "has 0 statements"),
    ({"a": "\nCREATE TABLE a AS SELECT 1"}, "", "models/a.sql:2: a model must be one SELECT"),
    ({"a": "WITH x AS (DELETE FROM t RETURNING *) SELECT * FROM x"}, "", "cannot have `DELETE`"),
    ({"a": "SELECT '{{'\nFROM {{ ref('b') }}"}, "", "models/a.sql:2: a model is plain SQL"),
    ({"a": "SELECT :window_end"}, "", "a view can hold only the plan's `vars`"),
    ({"a": "SELECT 1 AS id"}, f'materialize = "incremental"\n{BY_ID}', "its window's rows"),
    ({"a": "SELECT 1 AS id"}, 'materialize = "history"', "needs `key`"),
    ({"a": "SELECT 1 AS id"}, BY_TIME, "only for incremental models"),
    ({"a": "SELECT 1 AS id"}, 'schema = "marts"', "SQLite has no schemas"),
    ({"a.b": "SELECT 1"}, "", "without dots"),
    ({}, "", "cannot list the files")])
def test_mistakes_name_their_file_and_line(project, files, keys, message):
    for name, sql in files.items():
        project.write(f"models/{name}.sql", sql.encode())
    project.plan("sqlite:warehouse.db", f'[[model]]\nfile = "models/**/*.sql"\n{keys}')
    assert message in project.run("run", expect=2).stderr
    assert not (project.folder / "warehouse.db").exists()


def test_a_step_that_only_selects_is_pointed_to_models(on_sqlite):
    on_sqlite.steps.append('[[fact]]\nname = "look"\nsql = "SELECT count(*) FROM events"')
    on_sqlite.put("one", "SELECT 1 AS one")
    assert "[[model]]" in on_sqlite.command("check").stderr


def test_the_example_builds_a_whole_warehouse(project):
    shutil.copytree(ROOT / "examples" / "warehouse", project.folder, dirs_exist_ok=True)
    shop = SqliteDatabase(project.folder / "shop.db")
    shop.execute((project.folder / "shop.sql").read_text())
    assert "warning" not in project.run("run", "--until", "2024-02-01").stderr
    shop.execute("UPDATE customers SET city = 'Bergen' WHERE id = 1")
    assert "warning" not in project.run("run", "--until", "2024-03-01").stderr
    warehouse = SqliteDatabase(project.folder / "warehouse.db")
    assert warehouse.rows("SELECT city, sum(cents) FROM revenue GROUP BY 1") == shop.rows(
        """SELECT city, sum(cents) FROM orders JOIN customers c ON c.id = customer_id
           WHERE status <> 'cancelled' GROUP BY 1""")
    assert warehouse.column(
        "SELECT city FROM customer_history WHERE id = 1 ORDER BY valid_from") == ["Oslo", "Bergen"]
