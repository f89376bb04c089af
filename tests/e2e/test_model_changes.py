"""Models whose inputs, columns or keys change under them, and models over mirrors."""

import re

import pytest

from ledger import IN_WINDOW
from mirroring import Mirror
from models import BY_TIME, as_day

REBUILD = BY_TIME + '\non_change = "rebuild"'


def own_tables(warehouse):
    return [name for name in warehouse.tables() if name.startswith("windlass_model_")]


def test_a_rebuild_keeps_to_max_window(models):
    models.top = 'max_window = "1d"'
    daily = f"SELECT min(ts) AS ts, sum(v) * {{}} AS v FROM events WHERE {IN_WINDOW}"
    models.put("daily", daily.format(1), "incremental",
               REBUILD + '\nunique = ["v"]\nchecks = ["SELECT * FROM daily WHERE v = 120"]')
    models.warehouse.execute("UPDATE arrivals SET v = 5 WHERE id = 1")
    models.run(3)
    models.put("daily", daily.format(2))
    models.run(0)
    rows = [(0, 50), (1, 60), (2, 80)]
    assert [(as_day(ts), v) for ts, v in models.rows("daily")] == rows
    assert "rebuild [2020-01-01" in models.command("show").stdout
    models.put("daily", daily.format(3))
    models.run(0, expect=1)
    assert [(as_day(ts), v) for ts, v in models.rows("daily")] == rows


def test_a_rebuild_over_a_staging_table_is_left_to_reset(models):
    models.steps = [f"""[[fact]]\nname = "stage"
        sql = "DELETE FROM events; INSERT INTO events SELECT * FROM arrivals WHERE {IN_WINDOW}"
    """]
    models.put("staged", "SELECT * FROM events")
    models.put("sales", f"SELECT id, ts FROM staged WHERE {IN_WINDOW}", "incremental", REBUILD)
    models.run()
    models.run()
    models.put("sales", f"SELECT id + 1 AS id, ts FROM staged WHERE {IN_WINDOW}")
    assert "windlass reset model/sales --yes" in models.run(expect=1).stderr
    assert models.rows("sales", "id") == [(1,), (2,), (3,)]
    models.command("reset", "model/sales", "--yes")
    models.run(0)
    assert models.rows("sales", "id") == [(2,), (3,), (4,), (5,)]


def test_a_view_reads_the_table_that_has_the_name_now(models):
    models.warehouse.execute("CREATE TABLE t (a integer); INSERT INTO t VALUES (1)")
    models.put("of_t", "SELECT a FROM t")
    models.run()
    models.warehouse.execute("""ALTER TABLE t RENAME TO t_old;
        CREATE TABLE t (a integer); INSERT INTO t VALUES (2)""")
    models.run()
    assert models.rows("of_t") == [(2,)]
    models.run()
    assert models.statements("of_t") == []


@pytest.mark.parametrize("kind", ["view", "table"])
def test_a_view_waits_with_its_old_rows_for_all_that_it_reads(models, kind):
    def write(column):
        for name in "ab":
            models.put(name, f"SELECT id AS {column} FROM events", kind)
        models.put("c", f"SELECT {column} FROM a UNION ALL SELECT {column} FROM b")
        models.put("d", f"SELECT sum({column}) AS total FROM c")

    write("x")
    models.run()
    write("y")
    models.put("b", "SELECT no_such_column AS y FROM events")
    models.run(0, expect=1)
    # In these two, a view follows its tables by name, at once.
    if models.warehouse.kind not in ("sqlite", "duckdb"):
        assert models.rows("d") == [(6,)]
    write("y")
    models.run()
    assert models.rows("c", "y") == [(1,), (1,), (2,), (2,), (3,), (3,)]
    assert models.rows("d") == [(12,)]
    assert own_tables(models.warehouse) == []


def test_a_new_column_reaches_a_table_although_no_row_has_changed(models):
    models.put("sales", f"SELECT * FROM arrivals WHERE {IN_WINDOW}", "incremental", BY_TIME)
    models.put("copy_of", "SELECT * FROM sales", "table")
    models.steps = []
    models.run(3)
    models.warehouse.execute("ALTER TABLE arrivals ADD COLUMN extra integer")
    models.run()
    assert models.rows("copy_of", "count(*), count(extra)") == [(4, 0)]


def test_a_first_build_tells_its_rows(models):
    models.put("sales", "SELECT * FROM events", "table")
    assert re.search("model/sales: [24] rows", models.run().stderr)  # MySQL fills it twice


def test_a_history_takes_no_narrower_type_for_a_change(models):
    models.warehouse.execute("CREATE TABLE t (id integer, n integer); INSERT INTO t VALUES (1, 5)")
    models.put("past", "SELECT id, n * 1.0 AS n FROM t", "history", 'key = ["id"]')
    models.run()
    models.put("past", "SELECT id, n FROM t")
    models.run()
    versions = len(models.rows("past"))
    models.run()
    assert len(models.rows("past")) == versions


def test_a_history_has_one_current_version_of_each_key(models):
    models.warehouse.execute("""CREATE TABLE t (a integer, b integer, n integer);
        INSERT INTO t VALUES (1, 1, 0), (1, 2, 0), (2, 1, 0)""")
    models.put("past", "SELECT * FROM t", "history", 'key = ["a", "b"]\ntrack = ["n"]')
    models.run()
    for row in ("(2, 1, 0)", "(NULL, 3, 0)"):
        models.warehouse.execute(f"INSERT INTO t VALUES {row}")
        assert "repeats, or is NULL" in models.run(expect=1).stderr
        models.warehouse.execute("""DELETE FROM t WHERE a IS NULL OR a = 2;
            INSERT INTO t VALUES (2, 1, 0)""")
        models.run(0)
    models.warehouse.execute("DELETE FROM t WHERE b = 2")
    models.put("past", "SELECT * FROM t", "history", 'key = ["a"]\ntrack = ["n"]')
    models.run(0)
    models.run()
    assert models.history("past", "a, b") == [
        (1, 1, 1, 4), (1, 1, 4, None), (1, 2, 1, 4), (2, 1, 1, None)]


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def shop(request, project, new_database):
    source = new_database("postgres")
    source.execute("""CREATE TABLE orders (id integer PRIMARY KEY, n integer);
        CREATE TABLE other (id integer PRIMARY KEY);
        INSERT INTO orders VALUES (1, 10), (2, 20)""")
    (project.folder / "models").mkdir()
    return Mirror(project, source, new_database(request.param))


ALL = '[[model]]\nfile = "models/*.sql"'


def as_table(name, keys=""):
    return f'[[model]]\nfile = "models/{name}.sql"\nmaterialize = "table"\n{keys}'


def test_a_table_is_skipped_while_its_mirrored_tables_are_the_same(shop):
    shop.project.write("models/all_orders.sql", "SELECT * FROM orders")
    shop.project.write("models/total.sql", "SELECT sum(n) AS n FROM all_orders")
    shop.plan("", ALL, as_table("total"))
    shop.run()
    assert "model/total: done" in shop.sync("INSERT INTO other VALUES (1)")
    assert "model/total: 1 row" in shop.sync("DELETE FROM orders WHERE id = 1")
    assert shop.warehouse.rows("SELECT * FROM total") == [(20,)]


def test_views_do_not_keep_a_mirror_from_changing_a_type(shop):
    shop.project.write("models/plain.sql", "SELECT * FROM orders")
    shop.project.write("models/above.sql", "SELECT id FROM plain WHERE n > 15")
    shop.plan("", ALL)
    shop.run()
    shop.warehouse.execute("CREATE VIEW theirs AS SELECT n FROM orders")
    shop.sync("ALTER TABLE orders ALTER n TYPE bigint USING n * 2", "orders")
    assert sorted(shop.warehouse.column("SELECT * FROM theirs")) == [20, 40]
    shop.source.execute("ALTER TABLE orders ALTER n TYPE text USING 'n' || n")
    if shop.warehouse.kind == "postgres":
        assert "models/above.sql:1" in shop.run(expect=1).stderr
        shop.assert_equal("orders")
        assert sorted(shop.warehouse.column("SELECT * FROM above")) == [1, 2]
    shop.project.write("models/above.sql", "SELECT id FROM plain WHERE n = 'n40'")
    shop.run()
    assert shop.warehouse.column("SELECT * FROM above") == [2]
    assert own_tables(shop.warehouse) == []


def test_a_mirror_that_was_off_stamps_no_time_that_its_readers_have_passed(shop):
    shop.project.write("models/sales.sql", "SELECT id, n FROM orders "
                       "WHERE _changed >= :window_begin AND _changed < :window_end")
    sales = '[[model]]\nfile = "models/sales.sql"\nmaterialize = "incremental"\nkey = ["id"]'
    for number, enabled in enumerate(["true", "false", "true"], 1):
        shop.source.execute("UPDATE orders SET n = n + 1")
        shop.plan(f'changed_column = "_changed"\nenabled = {enabled}', sales)
        shop.run("--until", f"2020-02-0{number}")
    assert sorted(shop.warehouse.column("SELECT n FROM sales")) == [13, 23]


def test_a_row_corrected_in_the_source_ends_a_failed_load(shop):
    shop.project.write("models/sales.sql", "SELECT * FROM orders")
    shop.plan("", as_table("sales", 'not_null = ["n"]'))
    shop.run()
    shop.source.execute("INSERT INTO orders VALUES (3, NULL)")
    shop.run(expect=1)
    shop.sync("UPDATE orders SET n = 30 WHERE id = 3", "orders")
    assert shop.warehouse.value("SELECT sum(n) FROM sales") == 60
    shop.project.run("verify")


def test_check_validates_models_of_tables_that_are_not_loaded_yet(shop):
    raw = "raw_orders" if shop.warehouse.kind == "sqlite" else f"raw{shop.warehouse.name}.orders"
    into = raw.removesuffix("orders")[:-1]
    shop.plan(f'into = "{into}"\ndeleted_column = "_gone"', ALL, """
        [[fact]]
        name = "copied"
        source = "app"
        query = "SELECT id, n FROM orders"
        into = "copied"
        write = "replace"
        create = true""")
    write = shop.project.write
    write("models/orders.sql", f"SELECT o.id, c.n + 1 AS n FROM {raw} o, copied c WHERE NOT _gone")
    assert "warning" not in shop.project.run("check").stderr
    for table in (raw, "copied"):
        write("models/orders.sql", f"SELECT nope FROM {table}")
        assert "models/orders.sql:1" in shop.project.run("check", expect=2).stderr
    for sql in (f"WITH orders AS (SELECT * FROM {raw}) SELECT n FROM orders",
                f"SELECT id, n FROM {raw} GROUP BY id"):
        write("models/orders.sql", sql)
        shop.project.run("check")
