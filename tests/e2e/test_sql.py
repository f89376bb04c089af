"""A step's own SQL: parameters, the places of errors, what a step leaves behind, and `check`."""

import pytest

from ledger import Ledger, create_tables, day, entry, over


def run(project, until=1, **keywords):
    return project.run("run", "--until", day(until), **keywords)


def test_an_error_names_its_sequence_file_line_and_column(project, warehouse):
    warehouse.execute("CREATE TABLE t (a text)")
    project.write("load.sql", """\
        -- first; of three
        INSERT INTO t VALUES ('a;b');
        SELECT 1; SELECT 'é', :window_begin,
          'ü', :window_end, titel FROM t;
        """)
    for keys in ({}, {"checks": ["SELECT 1 WHERE false"]}):
        project.plan(warehouse, entry("fact", name="f", file="load.sql", **keys))
        message = run(project, expect=1).stderr
        assert "load.sql:4:21" in message and "titel" in message
        assert project.steps()["fact/f"]["sequence"] == 3
        assert warehouse.rows("SELECT * FROM t") == []


@pytest.mark.parametrize("sql, words", [
    ("SELECT 1;\nSELECT :stor", ["load.sql:2:8", "`:stor`", ":store"]),
    ("SELECT 1;\nROLLBACK", ["load.sql:2:1", "receipt"]),
    ("SELECT 1;\nABORT", ["load.sql:2:1", "receipt"]),
    ("SELECT 1;\n\n  commit", ["load.sql:3:3", "receipt"]),
    ("SELECT 1; /* and", ["load.sql:1:11", "never closed"])])
def test_sql_that_cannot_run_is_refused_before_anything_does(project, warehouse, sql, words):
    project.write("load.sql", sql)
    project.plan(warehouse, "[vars]\nstore = 1", entry("fact", name="f", file="load.sql"))
    message = run(project, expect=2).stderr
    assert all(word in message for word in words), message
    assert warehouse.tables() == []


def test_a_no_break_space_is_named(project, warehouse):
    project.plan(warehouse, entry("fact", name="a", sql="SELECT\u00a01"))
    assert "no-break space" in project.run("run", expect=None).stderr


def test_a_var_stays_text(project, warehouse):
    text = "'); DROP TABLE t; -- \\ \" :odd $1 ?"
    warehouse.execute("CREATE TABLE t (a text)")
    project.plan(warehouse, '[vars]\nodd = ""', entry(
        "fact", name="f", sql="""INSERT INTO t VALUES (:odd), (:'odd'), (':odd');
                                 CREATE TABLE :"odd" (a text)"""))
    project.run("run", "--until", day(1), "--var", f"odd={text}")
    assert warehouse.column("SELECT a FROM t") == [text, text, ":odd"]
    assert text in warehouse.tables()


def test_values_have_the_types_that_literals_would(project, postgres_warehouse):
    expressions = {
        "(:window_begin - interval '1 day')::date": "2019-12-31",
        "extract(day FROM :window_end)": "2", "pg_typeof(:window_end)": "timestamp with time zone",
        "date '2020-01-01' + :n": "2020-01-03", "repeat('a', :n)": "aa",
        ":big + 1": "5000000001", "round(:rate * 3, 1)": "0.3", "NOT :first_window": "false",
        "date '2020-06-01' > :since": "true", ":span::interval": "02:00:00",
        "concat(:unit, '!')": "day!", "json_build_object('u', :unit) ->> 'u'": "day",
        ":unit IS NULL": "false", "(SELECT (ARRAY[5, 6, 7])[1:n] FROM (SELECT 2 n) x)": "{5,6}",
        "(SELECT date_trunc(:unit, x)::date FROM (SELECT :window_end x) y "
        "GROUP BY date_trunc(:unit, x))": "2020-01-02"}
    postgres_warehouse.execute("CREATE TABLE t (n serial, a varchar(40))")
    sql = [f"INSERT INTO t (a) VALUES (({expression})::text)" for expression in expressions]
    sql.append("INSERT INTO t (a) SELECT :unit FROM t WHERE a = :unit GROUP BY a")
    project.plan(postgres_warehouse, """
        [vars]
        n = 2
        big = 5000000000
        rate = 0.1
        since = "2020-02-03"
        span = "2 hours"
        unit = "day"
        """, entry("fact", name="f", sql=sql))
    run(project)
    assert postgres_warehouse.column("SELECT a FROM t ORDER BY n") == [*expressions.values(), "day"]


@pytest.mark.parametrize("sql, advice", [
    ("DO $$ BEGIN PERFORM :window_begin; END $$", "set_config"),
    ("CREATE VIEW v AS SELECT :window_begin", "in a view"),
    ("CREATE MATERIALIZED VIEW v AS SELECT :project", "in a view"),
    ("SET application_name = :project", "set_config"),
    ("SELECT interval :project", "::interval"),
    ("VACUUM", "transaction = false")])
def test_what_postgres_cannot_do_comes_with_advice(project, postgres_warehouse, sql, advice):
    project.plan(postgres_warehouse, entry("fact", name="f", sql=sql))
    assert advice in run(project, expect=1).stderr


@pytest.mark.parametrize("keys", [{}, {"checks": ["SELECT WHERE false"]}, {"transaction": False}],
                         ids=["pipelined", "one by one", "no transaction"])
def test_a_step_leaves_nothing_in_its_session(project, postgres_warehouse, keys):
    ledger = Ledger(project, postgres_warehouse)
    create_tables(postgres_warehouse)
    untidy = """CREATE TEMP TABLE ledger (n int); DEALLOCATE ALL; PREPARE p AS SELECT 1;
                SET search_path = pg_catalog; SET TimeZone = 'Asia/Tokyo';
                SET default_transaction_read_only = on; SET ROLE pg_monitor"""
    ledger.plan(entry("fact", name="untidy", sql=untidy, **keys),
                ledger.step("a", checks=["SELECT WHERE current_setting('TimeZone') <> 'UTC'",
                                         "SELECT WHERE current_setting('lock_timeout') <> '0'"]),
                top='max_window = "1d"')
    ledger.run(2)
    ledger.assert_exactly_once("a", 2)


def test_bodies_stay_whole(project, warehouse):
    warehouse.execute("CREATE TABLE t (a integer); CREATE TABLE u (a integer)")
    project.plan(warehouse, entry("setup", name="s", sql={
        "sqlite": """CREATE TRIGGER g AFTER INSERT ON t BEGIN
                       INSERT INTO u VALUES (1); INSERT INTO u VALUES (2); END;
                     INSERT INTO t VALUES (0)""",
        "postgres": """CREATE PROCEDURE p() BEGIN ATOMIC SELECT 0; INSERT INTO u VALUES (1); END;
                       DO $$ BEGIN CALL p(); INSERT INTO u VALUES (2); END $$"""}[warehouse.kind]))
    run(project)
    assert warehouse.column("SELECT a FROM u ORDER BY a") == [1, 2]


def test_a_script_that_fills_the_socket_both_ways_finishes(project, postgres_warehouse):
    postgres_warehouse.execute("CREATE TABLE t (a text)")
    project.write("big.sql", f"INSERT INTO t VALUES ('{'x' * 20000}') RETURNING a;\n" * 100)
    project.plan(postgres_warehouse, entry("fact", name="f", file="big.sql"))
    run(project)
    assert postgres_warehouse.value("SELECT count(*) FROM t") == 100


def test_a_constraint_that_fails_at_commit_keeps_nothing(project, postgres_warehouse):
    ledger = Ledger(project, postgres_warehouse)
    create_tables(postgres_warehouse)
    postgres_warehouse.execute("CREATE TABLE t (a int CONSTRAINT once UNIQUE INITIALLY DEFERRED)")
    ledger.plan(ledger.step("a"), entry("fact", name="b", sql="INSERT INTO t VALUES (1), (1)"))
    assert '"once"' in ledger.run(1, expect=1).stderr
    assert ledger.entries() == over("a", 0, 1)
    assert postgres_warehouse.column("SELECT step FROM windlass_receipts") == ["fact/a"]


def test_a_checks_rows_are_bounded_and_redacted(project, warehouse):
    warehouse.execute("CREATE TABLE t (n integer, a text)")
    warehouse.insert("t", [(n, "hunter2\nerror: " + "x" * 5000) for n in range(50)])
    project.env["TOKEN"] = "hunter2"
    project.plan(warehouse, '[vars]\ntoken = "${TOKEN}"', entry(
        "fact", name="f", sql="SELECT 1", checks=["SELECT n, a, NULL AS z FROM t ORDER BY n"]))
    message = run(project, expect=1).stderr
    assert "n=9, a=${TOKEN} error: x" in message and "z=NULL" in message
    assert "n=10" not in message and "hunter2" not in message and len(message) < 10000


def test_check_tells_mistakes_from_tables_that_are_yet_to_be_made(project, warehouse):
    make = entry("setup", name="s", sql="CREATE TABLE t (a text)")
    project.plan(warehouse, make, entry("fact", name="f", sql="INSERT INTO t VALUES (:project)"))
    project.run("check")
    assert warehouse.tables() == []
    run(project)
    assert "warning" not in project.run("check").stderr
    project.plan(warehouse, make, entry("fact", name="f", sql="INSERT INTO t VALUSE (1)"))
    assert "syntax error" in project.run("check", expect=2).stderr


def test_check_warns_of_targets_that_do_not_commit_with_a_receipt(project, postgres_warehouse):
    postgres_warehouse.execute("""
        CREATE TABLE solid (a int); CREATE UNLOGGED TABLE quick (a int);
        CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;
        CREATE FOREIGN TABLE far (a int) SERVER s""")
    project.plan(postgres_warehouse,
                 entry("fact", name="f", sql="SELECT 1", targets=["solid", "quick", "far"]))
    result = project.run("check")
    said = result.stdout + result.stderr
    assert "`quick`" in said and "`far`" in said and "solid" not in said


def test_an_unregistered_function_is_refused(project, sqlite_warehouse):
    project.plan(sqlite_warehouse, entry("fact", name="f", function="enrich"))
    assert "`enrich`" in run(project, expect=2).stderr


def test_sql_that_is_only_comments_is_refused(project, sqlite_warehouse):
    project.plan(sqlite_warehouse, entry("fact", name="f", sql="-- INSERT INTO t VALUES (1);"))
    assert "no statement" in project.run("run", expect=2).stderr
