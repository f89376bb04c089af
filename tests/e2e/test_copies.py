"""Copies: the three ways to write, schema drift, and failures half-way."""

import sys
from contextlib import closing

import pytest

from ledger import day, entry
from loading import KINDS, assert_says, load, on_all_warehouses, series


@on_all_warehouses
@pytest.mark.parametrize("index", ["", ", PRIMARY KEY (a, b)"])
def test_of_equal_keys_the_last_wins(project, new_database, warehouse, index):
    source = new_database("sqlite")
    source.execute("VACUUM")  # makes the file
    warehouse.execute(f"CREATE TABLE t (a integer, b varchar(9), v integer, kept text{index})")
    warehouse.insert("t", [(0, "x", -1, "old"), (-1, "x", -1, "old")])
    for until, count in enumerate([9, 3000], 1):
        keys = count // 3
        load(project, warehouse, until, source=source, key=["B", "a"],
             query=f"SELECT n AS v, 'x' AS b, n % {keys} AS A FROM {series(source, count)} "
                   "ORDER BY n DESC")
        assert warehouse.rows("SELECT a, v, kept FROM t ORDER BY a") == [
            (-1, -1, "old"), (0, keys, "old"), *((n, n, None) for n in range(1, keys))]


@on_all_warehouses
def test_an_upsert_may_name_only_some_columns_or_only_the_key(project, warehouse):
    warehouse.execute("""CREATE TABLE t (id integer PRIMARY KEY, v integer,
                                         needed integer NOT NULL);
                         INSERT INTO t VALUES (1, 0, 7); CREATE TABLE u (id text)""")
    load(project, warehouse, 1, query="SELECT 1 AS id, 5 AS v", key=["id"])
    assert warehouse.rows("SELECT * FROM t") == [(1, 5, 7)]
    for until in 2, 3:
        load(project, warehouse, until, query="SELECT 'k' AS id UNION ALL SELECT 'k'", key=["id"],
             into="u")
    assert warehouse.rows("SELECT * FROM u") == [("k",)]


@on_all_warehouses
def test_an_upsert_does_not_take_over_a_row_by_another_unique_key(project, warehouse):
    warehouse.execute("CREATE TABLE t (id integer PRIMARY KEY, mail varchar(9) UNIQUE); "
                      "INSERT INTO t VALUES (1, 'a')")
    load(project, warehouse, expect=1, query="SELECT 2 AS id, 'a' AS mail", key=["id"])
    assert warehouse.rows("SELECT * FROM t") == [(1, "a")]


@on_all_warehouses
@pytest.mark.parametrize("named", [False, True])
def test_a_copy_within_the_warehouse_sees_its_clear_and_not_its_own_rows(project, warehouse, named):
    count = 25000  # more than waits in memory, and than one page from MariaDB
    warehouse.execute(f"""CREATE TABLE t (n integer, pad varchar(99));
                          INSERT INTO t SELECT n, '{"x" * 60}' FROM {series(warehouse, count)}""")
    source = warehouse if named else None
    load(project, warehouse, 1, source=source, clear="DELETE FROM t WHERE n = 1",
         query="SELECT * FROM t")
    assert warehouse.rows("SELECT count(*), min(n) FROM t") == [(2 * count - 2, 2)]
    load(project, warehouse, 2, source=source, write="replace",
         query="SELECT DISTINCT n FROM t WHERE n < 5")
    assert warehouse.column("SELECT n FROM t ORDER BY n") == [2, 3, 4]


@on_all_warehouses
def test_replace_by_no_rows_empties_the_table(project, new_database, warehouse):
    warehouse.execute("CREATE TABLE t (n integer); INSERT INTO t VALUES (1)")
    source = new_database(warehouse.kind)
    source.execute("CREATE TABLE t (n integer)")
    load(project, warehouse, source=source, write="replace", query="SELECT * FROM t;")
    assert warehouse.rows("SELECT * FROM t") == []


@pytest.mark.parametrize("source_kind", KINDS)
def test_vars_stay_values_in_a_query(project, new_database, sqlite_warehouse, source_kind):
    text = "it's \\' ); -- $1 ? :x\n"
    source = new_database(source_kind)
    source.execute("CREATE TABLE t (id integer, ts timestamp NULL)")
    source.insert("t", [(1, "2019-12-31 23:59:59"), (2, "2020-01-01 00:00:00"),
                        (3, "2020-01-02 00:00:00")])
    sqlite_warehouse.execute("CREATE TABLE t (id integer, word text, less integer, ends timestamp)")
    project.plan(sqlite_warehouse, f'[sources.s]\nurl = "{source.url}"',
                 '[vars]\nword = ""\nn = -2\ntable = "t"',
                 entry("fact", name="t", source="s", into="t", query="""
                       SELECT id, :word AS word, 1-:n AS less, :window_end AS ends FROM :"table"
                       WHERE ts >= :window_begin AND ts < :window_end -- a comment"""))
    project.run("check")
    project.run("run", "--until", day(1), "--var", f"word={text}")
    assert sqlite_warehouse.rows("SELECT id, word, less, date(ends) FROM t") == [
        (2, text, 3, "2020-01-02")]


@on_all_warehouses
def test_schema_drift(project, new_database, warehouse):
    source = new_database("sqlite")
    source.execute("VACUUM")  # makes the file
    query = "SELECT 1 AS id, 2.5 AS extra"
    assert_says(load(project, warehouse, expect=1, source=source, query=query), "no table `t`",
                "create = true")
    load(project, warehouse, 1, source=source, query="SELECT 0 AS id", create=True)
    assert_says(load(project, warehouse, 2, expect=1, source=source, query=query),
                "`extra`", "ALTER TABLE", "ADD COLUMN", "new_columns")
    load(project, warehouse, 2, source=source, query=query, new_columns="ignore")
    load(project, warehouse, 3, source=source, query=query, new_columns="add")
    assert sorted(warehouse.rows("SELECT * FROM t"), key=str) == [(0, None), (1, 2.5), (1, None)]


@on_all_warehouses
def test_tables_are_found_as_people_write_them(project, warehouse):
    warehouse.execute('CREATE TABLE "My.Table" ("Id" integer)')
    schemas = {"sqlite": "main", "duckdb": "MAIN", "postgres": "PUBLIC"}
    schema = schemas.get(warehouse.kind) or warehouse.name
    for until, name in enumerate(['"My.Table"', "`my.table`", f'{schema}."My.Table"'], 1):
        load(project, warehouse, until, query=f"SELECT {until} AS id", into=name)
    assert sorted(warehouse.column('SELECT * FROM "My.Table"')) == [1, 2, 3]
    assert_says(load(project, warehouse, 4, expect=2, query="SELECT 1", into="a.b.c"),
                "not a table's name")


@on_all_warehouses
def test_a_bad_query_or_row_is_named_and_leaves_nothing(project, new_database, warehouse):
    source = new_database("postgres")
    warehouse.execute(
        "CREATE TABLE t (id integer, v integer CHECK (v <> 20000)); INSERT INTO t VALUES (0, 0)")
    rows = f"FROM {series(source, 30000)}"
    for keys, parts in [
        ({"query": f"SELECT n AS id, 1 / (n - 29000) AS v {rows}", "write": "replace"},
         ["division by zero"]),
        ({"query": f"SELECT nullif(n, 25000) AS id {rows}", "key": ["id"]},
         ["row 25000 ", "`id` is NULL"]),
        ({"query": f"SELECT n AS id, n AS v {rows}"},
         ["CHECK" if warehouse.kind == "duckdb" else "row 20000 "]),  # DuckDB names no row
        ({"query": "SELECT 1 AS v", "key": ["id"]}, ["no column `id`"]),
        ({"query": "SELECT 1 AS id, 2 AS id"}, ["`id` twice"]),
        ({"query": "SELECT nope"}, ["nope", "windlass.toml:"]),
    ]:
        assert_says(load(project, warehouse, expect=1, source=source, **keys), *parts)
        assert warehouse.rows("SELECT * FROM t") == [(0, 0)]


@pytest.mark.parametrize("source_kind", KINDS)
def test_a_copy_obeys_its_timeout(project, new_database, postgres_warehouse, source_kind):
    source = new_database(source_kind)
    postgres_warehouse.execute("CREATE TABLE t (n integer)")
    slow = {"sqlite": f"SELECT n FROM {series(source, 10**12)}",
            "duckdb": f"SELECT n FROM {series(source, 10**12)}",
            "mariadb": "SELECT sleep(600) AS n",
            "postgres": "SELECT generate_series(1, 2000000000) AS n"}[source.kind]
    assert_says(load(project, postgres_warehouse, expect=1, source=source, query=slow,
                     timeout="300ms"), "timeout")
    assert postgres_warehouse.rows("SELECT * FROM t") == []


def test_a_sqlite_source_altered_during_the_run_gives_its_new_columns(project, new_database,
                                                                      sqlite_warehouse):
    source = new_database("sqlite")
    source.execute("CREATE TABLE s (a text, b text, c text); INSERT INTO s VALUES ('A', 'B', 'C')")
    project.write("alter.py", f"""
        import sqlite3
        sqlite3.connect("{source.path}").executescript(
            "ALTER TABLE s DROP b; ALTER TABLE s ADD d text DEFAULT 'D'")""")
    copy = {"source": "s", "query": "SELECT * FROM s", "create": True}
    project.plan(sqlite_warehouse, f'[sources.s]\nurl = "{source.url}"',
                 entry("fact", name="old", into="old", **copy),
                 entry("fact", name="alter", command=[sys.executable, "alter.py"]),
                 entry("fact", name="new", into="new", **copy))
    project.run("run", "--until", day(1))
    assert sqlite_warehouse.rows("SELECT a, c, d FROM new") == [("A", "C", "D")]


@pytest.mark.parametrize("source_kind", ["sqlite", "postgres", "mariadb", "mysql"])
def test_a_source_altered_just_before_it_is_read_shifts_no_value(project, new_database,
                                                                 postgres_warehouse, source_kind):
    source, warehouse = new_database(source_kind), postgres_warehouse
    source.execute("CREATE TABLE s (a text, b text, c text); INSERT INTO s VALUES ('A', 'B', 'C')")
    warehouse.execute("CREATE TABLE t (a text, b text, c text, d text)")
    keys = {"query": "SELECT * FROM s", "write": "replace"}
    load(project, warehouse, source=source, **keys)
    with closing(warehouse.connect()) as holder:
        holder.cursor().execute("BEGIN; LOCK t IN SHARE MODE")
        process = project.start("run", "--until", day(2))
        process.wait_until(lambda: warehouse.rows(
            "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 't'::regclass"))
        source.execute("ALTER TABLE s DROP b; ALTER TABLE s ADD d text; UPDATE s SET d = 'D'")
    process.wait(expect=1)
    assert warehouse.rows("SELECT * FROM t") == [("A", "B", "C", None)]
    load(project, warehouse, 2, source=source, **keys)
    assert warehouse.rows("SELECT * FROM t") == [("A", None, "C", "D")]


def test_a_column_named_like_sqlites_rowid_is_upserted_as_any_other(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (id, _rowid_); INSERT INTO t VALUES (1, 0)")
    load(project, sqlite_warehouse, key=["id"],
         query="SELECT 1 AS id, 7 AS _rowid_ UNION ALL SELECT 2, 7")
    assert sqlite_warehouse.rows("SELECT * FROM t ORDER BY id") == [(1, 7), (2, 7)]


def test_rows_read_and_written_are_journaled(project, postgres_warehouse):
    postgres_warehouse.execute("CREATE TABLE t (id integer PRIMARY KEY)")
    load(project, postgres_warehouse, query="SELECT n % 7 AS id FROM generate_series(1, 1234) AS n",
         key=["id"])
    events = project.run("events").stdout.replace(" ", "")
    assert_says(events, '"rows_read":1234', '"rows":7')


@pytest.mark.parametrize("where, keys, why", [
    ("1", {}, "does not use the window"),
    ("ts >= :window_begin", {}, "does not use `:window_end`"),
    ("ts BETWEEN :window_begin AND :window_end", {}, "includes both ends"),
    ("ts >= :window_begin AND ts <= :window_end", {}, "includes both ends"),
    ("ts >= :window_begin AND ts < :window_end", {}, None),
    ("ts > :window_begin AND ts <= :window_end", {}, None),
    ("ts BETWEEN :window_begin AND :window_end - 1", {}, None),
    (":first_window", {}, None),
    (":window_end IS NOT NULL", {}, None),
    ("1", {"key": "id"}, None),
    ("1", {"write": "replace"}, None),
    ("1", {"clear": "DELETE FROM t WHERE id > 0"}, None)])
def test_a_copy_that_would_append_a_row_twice_is_warned_of(project, new_database, sqlite_warehouse,
                                                           where, keys, why):
    source = new_database("sqlite")
    for database in (source, sqlite_warehouse):
        database.execute("CREATE TABLE t (id integer, ts timestamp)")
    log = load(project, sqlite_warehouse, source=source, query=f"SELECT * FROM t WHERE {where}",
               **keys)
    for said in (log, project.run("check").stderr):
        if why:
            assert_says(said, "`fact/t` can append the same rows to `t`", why)
        else:
            assert "can append" not in said
