"""What is special about DuckDB. The tests of types, mirrors, models and cubes run on it too."""

import signal
import time
from contextlib import closing

import pytest

from harness import wait_for
from harness.duckdb import library_path
from ledger import day, entry
from loading import load
from serving import EAGER, schedule

FOREVER = "SELECT sum(hash(a.range, b.range)) FROM range(100000000) a, range(100000000) b"


@pytest.fixture
def warehouse(new_database):
    return new_database("duckdb")


def run(project, days=1, *arguments, **keywords):
    return project.run("run", "--until", day(days), *arguments, **keywords)


def copy(project, source, warehouse, query, expect=0, options="", **keys):
    project.plan(warehouse, f'[sources.s]\nurl = "{source.url}"',
                 entry("fact", name="t", source="s", query=query, into="t", **keys),
                 options=options)
    return run(project, expect=expect).stderr


def test_only_a_plan_with_duckdb_needs_the_library(project, warehouse, sqlite_warehouse):
    assert library_path().exists()
    project.env["WINDLASS_DUCKDB"] = str(project.folder / "none.so")
    project.plan(warehouse, entry("fact", name="a", sql="SELECT 1"))
    assert "tools/get-duckdb" in run(project, expect=1).stderr
    project.plan(sqlite_warehouse, entry("fact", name="a", sql="SELECT 1"))
    run(project)


def test_the_extremes_of_every_type_are_copied_exactly(project, warehouse, new_database):
    source = new_database("duckdb")
    source.execute("""
        CREATE TABLE t AS SELECT row_number() OVER () AS id, * EXCLUDE (large_enum),
          {a: dec38_10, b: blob, c: hugeint, d: timestamp_ns, e: interval, f: time_tz, g: float,
           h: bit, i: '{"x": 1.10}'::JSON, j: MAP {[1]: date}, k: "union", l: uuid} AS deep
        FROM test_all_types()""")
    copy(project, source, warehouse, "FROM t", create=True, key=["id"])
    for query in ("SELECT COLUMNS(*)::VARCHAR FROM t ORDER BY t.id",
                  "SELECT name, type FROM pragma_table_info('t')"):
        assert warehouse.rows(query) == source.rows(query)


def test_nested_values_leave_as_exact_json(project, warehouse, sqlite_warehouse):
    warehouse.execute("SELECT 1")
    copy(project, warehouse, sqlite_warehouse, """
        SELECT {d: 0.12345678901234567890123456789, f: [0.1::FLOAT, 'nan'], b: '\\xff'::BLOB,
                t: TIMESTAMPTZ '2020-01-01 02:00:00+02', m: MAP {1: 'a\n"'}} AS v""", create=True)
    assert sqlite_warehouse.value("SELECT v FROM t") == (
        '{"d":0.12345678901234567890123456789,"f":[0.1,"NaN"],"b":"\\\\xff",'
        '"t":"2020-01-01 00:00:00+00","m":{"1":"a\\n\\""}}')


def test_far_times_pass_to_and_from_postgres(new_project, new_database, warehouse):
    source, back = new_database("postgres"), new_database("postgres")
    source.execute("""CREATE TABLE t AS SELECT v::date AS d, v::timestamp AS s, v::timestamptz AS z
                      FROM unnest(ARRAY['0044-03-15 10:00+00 BC', '12345-01-01', 'infinity']) v""")
    copy(new_project("in"), source, warehouse, "TABLE t", create=True)
    assert warehouse.column("SELECT d::VARCHAR FROM t")[0] == "0044-03-15 (BC)"
    copy(new_project("out"), warehouse, back, "FROM t", create=True)
    assert back.rows("SELECT t::text FROM t") == source.rows("SELECT t::text FROM t")


def test_what_duckdb_would_round_or_cut_is_refused(project, warehouse, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE unused (a)")
    for kind, value in [
            ("hugeint", "1.5"), ("uhugeint", "-1"), ("bignum", "0.5"), ("integer[]", "[1.5]"),
            ("time", "10:00:00.1234567"), ("timetz", "10:00:00"), ("interval", "1.5 months"),
            ("timestamp_s", "2020-01-01 00:00:00.5"), ("timestamp_ns", "2300-01-01"),
            ("struct(a decimal(3,1))", '{"a": 0.25}'), ("struct(a integer)", '{"b": 1}'),
            ("map(integer, integer)", '{"1": 1, "01": 2}'), ("variant", "1")]:
        table = "TEMP " if kind == "variant" else ""  # no file of this version can hold one
        project.plan(warehouse, f'[sources.s]\nurl = "{sqlite_warehouse.url}"', entry(
            "fact", name="t", source="s", query=f"SELECT '{value}' AS v", into="t",
            clear=f"CREATE {table}TABLE t (v {kind})"))
        assert "column `v`" in run(project, expect=1).stderr, kind
    assert "t" not in warehouse.tables()


@pytest.mark.parametrize("query, words", [
    ("SELECT 1::VARIANT AS v", "cast it"),
    ("SELECT '2020-01-01 00:00:00.000000001'::TIMESTAMP_NS AS v", "would be cut"),
    ("SELECT if(range < 900000, range, error('late')) AS v FROM range(1000000)", "late")])
def test_a_read_that_cannot_be_whole_loads_nothing(project, warehouse, sqlite_warehouse, query,
                                                   words):
    warehouse.execute("SELECT 1")
    assert words in copy(project, warehouse, sqlite_warehouse, query, expect=1, create=True)
    assert "t" not in sqlite_warehouse.tables()


def test_a_source_may_be_the_warehouse_and_is_never_written(project, warehouse):
    warehouse.execute("CREATE TABLE a AS SELECT 1 AS v; CREATE TABLE t (v integer)")
    apart = 'timezone = "Asia/Tokyo"'  # or the warehouse's own connection would run the query
    assert "only for reading" in copy(project, warehouse, warehouse, "DELETE FROM a RETURNING v", 1,
                                      apart)
    copy(project, warehouse, warehouse, "FROM a", 0, apart)
    assert warehouse.rows("FROM a UNION ALL FROM t") == [(1,), (1,)]


def test_files_upsert_and_add_columns_in_one_transaction(project, warehouse):
    project.plan(warehouse, entry("fact", name="t", csv="in/*.csv", into="t", key=["id"],
                                  new_columns="add"))
    warehouse.execute("""CREATE TABLE t (id integer PRIMARY KEY, rowid text, twice AS (2 * id));
                         INSERT INTO t VALUES (1, 'old'), (2, 'stays');
                         CREATE INDEX i ON t (rowid)""")
    project.write("in/1.csv", "id,rowid\n1,b\n3,c\n1,a\n")
    project.write("in/2.csv", "id,more\n3,x\n")
    run(project)
    assert warehouse.rows("FROM t ORDER BY id") == [
        (1, "a", 2, None), (2, "stays", 4, None), (3, "c", 6, "x")]
    assert warehouse.column("SELECT index_name FROM duckdb_indexes()") == ["i"]


def test_steps_bind_values_in_the_plans_zone_and_leave_nothing_behind(project, warehouse):
    warehouse.execute("CREATE TABLE t (at_ timestamp, v text)")
    project.plan(warehouse, entry("fact", name="a", sql="""
        ATTACH ':memory:' AS other; CREATE TEMP TABLE passing AS SELECT :text AS v;
        INSERT INTO t SELECT :window_begin, v FROM passing; SET TimeZone = 'Asia/Tokyo'"""),
                 top="""max_window = "1d"\nvars = { text = "it's; --" }""",
                 options='timezone = "America/New_York"')
    run(project, 2)
    assert warehouse.rows("SELECT at_::VARCHAR, v FROM t") == [
        ("2019-12-31 19:00:00", "it's; --"), ("2020-01-01 19:00:00", "it's; --")]


def test_a_setting_of_the_whole_instance_ends_with_its_step(project, warehouse):
    warehouse.execute("CREATE TABLE t (step integer, same boolean)")
    project.plan(warehouse, entry("fact", name="a", sql="""
        SET default_collation = 'nocase'; PRAGMA threads = 1; SET memory_limit = '1GB';
        INSERT INTO t SELECT 1, 'a' = 'A'"""),
                 entry("fact", name="b", sql="INSERT INTO t SELECT 2, 'a' = 'A'"))
    run(project)
    assert warehouse.column("SELECT step FROM t WHERE same") == [1]


def test_check_changes_nothing_and_places_a_mistake(project, warehouse):
    project.plan(warehouse, entry("fact", name="a", sql="INSERT INTO later SELECT :window_end"))
    assert "later" in project.run("check").stderr
    assert not warehouse.path.exists()
    warehouse.execute("CREATE TABLE later (v timestamptz)")
    assert "later" not in project.run("check").stderr
    project.plan(warehouse, entry("fact", name="a", sql="""
        ALTER TABLE later ADD COLUMN r double DEFAULT random(); PIVOT later ON v"""))
    project.run("check")
    project.write("a.sql", "SELECT :window_end,\n  1 1")
    project.plan(warehouse, entry("fact", name="a", file="a.sql"))
    assert "a.sql:2:5" in project.run("check", expect=2).stderr
    assert warehouse.tables() == ["later"] and len(warehouse.rows("DESCRIBE later")) == 1


def test_a_timeout_and_a_signal_interrupt_a_statement(project, warehouse):
    warehouse.execute("CREATE TABLE t (v integer)")
    sql = f"INSERT INTO t VALUES (1); {FOREVER}"
    project.plan(warehouse, entry("fact", name="a", sql=sql, timeout="300ms"),
                 top="retry.retries = 0")
    assert "timeout" in run(project, expect=1).stderr
    project.plan(warehouse, entry("fact", name="a", sql=sql))
    process = project.start("run", "--until", day(1))
    process.wait_until(lambda: project.states()["fact/a"] == "running")
    time.sleep(0.2)
    process.signal(signal.SIGTERM)
    assert process.wait(expect=None, timeout=10).returncode > 0
    assert warehouse.rows("FROM t") == []


def test_memory_is_capped_and_nothing_is_installed(project, warehouse):
    project.plan(warehouse, entry("fact", name="a", sql="""
        CREATE TABLE t AS SELECT current_setting('memory_limit'),
                                 current_setting('autoinstall_known_extensions')"""),
                 entry("fact", name="b", sql="SELECT list(range) FROM range(100000000)"))
    failed = run(project, expect=1, env={"WINDLASS_DUCKDB_MEMORY": "64MiB"})
    assert "WINDLASS_DUCKDB_MEMORY" in failed.stderr
    assert warehouse.rows("FROM t") == [("64.0 MiB", False)]


def test_what_outgrows_the_memory_spills_beside_the_file(project, warehouse):
    project.plan(warehouse, entry("fact", name="a", sql="""
        CREATE TEMP TABLE big AS SELECT hash(range) AS h FROM range(12000000);
        CREATE TABLE t AS SELECT path FROM duckdb_temporary_files()"""))
    run(project, env={"WINDLASS_DUCKDB_MEMORY": "64MiB"})
    paths = warehouse.column("FROM t")
    assert paths and all(path.startswith(f"{warehouse.path}.tmp/") for path in paths)


def test_a_file_that_another_program_has_open_is_waited_for(project, warehouse):
    step = entry("fact", name="a", sql="CREATE TABLE t (v integer)")
    with closing(warehouse.connect()):
        project.plan(warehouse, step, options='lock_timeout = "200ms"')
        assert "lock_timeout" in run(project, expect=4).stderr
        project.plan(warehouse, step)
        process = project.start("run", "--until", day(1))
        time.sleep(0.5)
        assert process.running
    process.wait()
    assert "t" in warehouse.tables()


def test_the_service_lets_go_of_the_file_between_loads(project, warehouse):
    warehouse.execute("CREATE TABLE t (v integer)")
    project.plan(warehouse, entry("fact", name="a", sql="INSERT INTO t VALUES (1)"),
                 schedule("1s"), top=EAGER)
    service = project.start("serve", "--listen", "127.0.0.1:0")
    wait_for(lambda: warehouse.value("SELECT count(*) FROM t") >= 2 or not service.running)
    assert service.running, service.stderr


def test_a_command_can_open_the_warehouse(project, warehouse):
    script = ("import ctypes as c, sys; db = c.c_void_p(); "
              "sys.exit(c.CDLL(sys.argv[1]).duckdb_open(sys.argv[2].encode(), c.byref(db)))")
    project.plan(warehouse, entry("fact", name="a", command=[
        "/usr/bin/python3", "-c", script, str(library_path().resolve()), str(warehouse.path)]))
    run(project)
    project.run("verify")


def test_effects_are_found_in_its_own_forms_of_sql(project, warehouse):
    warehouse.execute("".join(f"CREATE TABLE {name} (k integer, v integer);" for name in "abcdefg")
                      + "CREATE MACRO of_e() AS TABLE FROM e; CREATE VIEW of_f AS FROM f")
    project.plan(warehouse, entry("fact", name="s", sql=f"""
        CREATE OR REPLACE TABLE made AS FROM a;
        INSERT INTO {warehouse.path.stem}.g BY NAME WITH w AS (FROM b) FROM w UNION ALL FROM x: c;
        CREATE TEMP TABLE p AS PIVOT d ON k IN (1) USING sum(v);
        FROM of_e() JOIN of_f ON {{'a': 1, 'b': 2}} IS NOT NULL"""))
    run(project)
    lineage = project.json("lineage")
    assert {row["table"] for row in lineage if row["read_by"]} == {*"abcdef", "of_f"}
    assert {row["table"] for row in lineage if row["written_by"]} == {"made", "g"}


def test_a_table_that_was_made_anew_stops_the_run(project, warehouse):
    warehouse.execute("CREATE TABLE t (v timestamptz)")
    project.plan(warehouse, entry("fact", name="a", sql="INSERT INTO t VALUES (:window_end)",
                                  targets=["t"]))
    run(project)
    warehouse.execute("DROP TABLE t; CREATE TABLE t (v timestamptz)")
    assert "made anew" in run(project, 2, expect=3).stderr
    project.run("reset", "--yes")
    run(project, 2)
    assert warehouse.value("SELECT count(*) FROM t") == 1


def test_a_schema_never_reaches_the_tables_of_main(project, warehouse):
    warehouse.execute("CREATE TABLE t AS SELECT 1 AS v")
    project.plan(warehouse, entry("fact", name="a", sql="DELETE FROM t"), options='schema = "dev"')
    project.run("check")
    assert "main.t" in run(project, expect=1).stderr
    project.plan(warehouse, entry("fact", name="a", sql="""
        DROP TABLE IF EXISTS t; CREATE TABLE t AS FROM main.t; UPDATE t SET v = 2"""),
                 options='schema = "dev"')
    run(project)
    project.run("verify")
    assert warehouse.rows("FROM main.t UNION ALL FROM dev.t") == [(1,), (2,)]
    assert warehouse.tables() == ["t"]


def test_a_schema_may_have_the_files_name(project, warehouse):
    project.write("in.csv", "a\n1\n")
    project.plan(warehouse, entry("fact", name="a", csv="in.csv", into="t", create=True),
                 options=f'schema = "{warehouse.path.stem}"')
    run(project)
    project.run("verify")
    assert warehouse.rows("FROM {0}.{0}.t".format(warehouse.path.stem)) == [("1",)]


def test_older_receipts_are_migrated(project, warehouse):
    project.plan(warehouse, entry("fact", name="a", sql="SELECT 1"))
    run(project)
    warehouse.execute("""ALTER TABLE windlass_receipts DROP position; DROP TABLE windlass_models;
                         UPDATE windlass_warehouse SET version = 1""")
    run(project, 2)
    project.run("verify")
    assert "windlass_models" in warehouse.tables()
    assert warehouse.rows("SELECT commits, position FROM windlass_receipts")[0][0] == 2


def test_a_file_with_any_name_keeps_its_rows(project):
    project.plan("duckdb:w.csv", entry("fact", name="a", sql="SELECT 1"))
    run(project)
    run(project, 2)
    project.run("verify")


def test_an_upsert_stores_a_value_that_duckdb_calls_equal(project, warehouse):
    warehouse.execute("""CREATE TABLE t (id integer PRIMARY KEY, span interval NOT NULL);
                         INSERT INTO t VALUES (1, '1 month'), (2, '1 day'), (3, '1 day')""")
    load(project, warehouse, key="id", query="""
         SELECT id, span::interval AS span
         FROM (VALUES (1, '30 days'), (2, '1 day'), (3, '24 hours')) AS s(id, span)""")
    assert warehouse.column("SELECT span FROM t ORDER BY id") == ["30 days", "1 day", "24:00:00"]


def test_explain_commits_nothing(project, warehouse):
    warehouse.execute("CREATE TABLE t (n integer)")
    project.plan(warehouse,
                 entry("fact", name="f", sql="INSERT INTO t VALUES (1); EXPLAIN ANALYZE COMMIT"))
    assert "ends transactions itself" in project.run("run", expect=1).stderr
    assert warehouse.rows("SELECT * FROM t") == []
