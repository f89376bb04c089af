"""Tables and receipts that change behind windlass's back lose and double no rows unnoticed."""

import time

import pytest

from ledger import day, entry
from loading import on
from shop import APPEND, ORDERS, fact, noon, reader, stage, stoppable


def remake(shop, table):
    shop.warehouse.execute(f"DROP TABLE {table}; CREATE TABLE {table} (id integer, ts timestamp)")


def half(name, **keys):
    return fact(name, sql=f"{APPEND} AND id % 2 = {int(name == 'odd')}", targets=["sales"], **keys)


@pytest.mark.parametrize("way", ["emptied", "made anew", "in two steps"])
def test_a_staging_table_that_is_emptied_by_hand_is_filled_again(shop, way):
    two = [fact("empty", sql="DELETE FROM staged"),
           fact("fill", sql=f"INSERT INTO staged {ORDERS}")]
    shop.plan(*(two if way == "in two steps" else [stage()]), reader())
    shop.run(1)
    shop.fail("reader", 2)
    if way == "made anew":
        remake(shop, "staged")
    else:
        shop.warehouse.execute("DELETE FROM staged")
    shop.assert_loaded(3)


@on("sqlite")
@pytest.mark.parametrize("rows", ["emptied", "never there"])
def test_an_empty_staging_table_that_cannot_be_filled_again_must_have_been_so(shop, rows):
    shop.plan(fact("stage", sql=f"DELETE FROM staged; INSERT INTO staged {ORDERS};"
                                f"INSERT INTO other {ORDERS}"), reader())
    if rows == "never there":
        shop.warehouse.execute("DELETE FROM orders WHERE id = 0")
    shop.fail("reader", 1)
    shop.warehouse.execute("DELETE FROM staged")
    shop.run(2, expect=3 if rows == "emptied" else 0)
    assert shop.ids() == ([] if rows == "emptied" else [1])


@on("postgres")
def test_a_reader_fails_if_another_plan_has_staged_in_between(shop, new_project):
    shop.plan(stage(), shop.ledger.step("between"), reader())
    shop.run(1)
    other = new_project("other")
    other.plan(shop.warehouse, stage(), name="other", options="hold_back = false")
    with shop.ledger.held("between", 2) as process:
        other.run("run", "--until", day(5))
    assert "the plan `other` has filled" in process.wait(expect=1).stderr
    shop.assert_loaded(3)


@on("sqlite")
@pytest.mark.parametrize("change", [
    f"INSERT INTO staged VALUES (2, '{noon(2)}')", "UPDATE staged SET id = 7",
    "ALTER TABLE staged ADD note text DEFAULT 'seen'"], ids=["appended", "updated", "altered"])
def test_complete_does_not_take_the_old_staged_rows_for_new_ones(shop, change):
    shop.plan(stage(), reader())
    shop.run(2)
    shop.fail("stage", 3)
    shop.warehouse.execute(change)
    complete = ["complete", "stage", "--reason", "by hand"]
    assert "a second time" in shop.call(*complete, expect=2).stderr
    shop.warehouse.execute("DELETE FROM staged")
    shop.call(*complete)
    shop.run(3)
    assert shop.ids() == [0, 1]


@on("sqlite")
def test_a_table_that_was_made_anew_while_a_step_was_off_stops_that_step(shop):
    shop.plan(half("even"), half("odd"))
    shop.run(4)
    shop.plan(half("even"), half("odd", enabled=False))
    remake(shop, "sales")
    shop.call("reset", "even", "--yes")
    shop.run(4)
    shop.plan(half("even"), half("odd"))
    assert "while the step did not run" in shop.run(5, expect=3).stderr
    shop.call("reset", "even", "odd", "--yes")
    shop.assert_loaded(5)


@pytest.mark.parametrize("kind", ["sqlite", "mysql"])
def test_the_newest_table_is_missed_although_it_is_made_again_as_it_was(project, new_database,
                                                                        kind):
    warehouse = new_database(kind)
    project.plan(warehouse,
                 fact("load", sql="INSERT INTO t SELECT 1 WHERE :window_end IS NOT NULL"),
                 entry("setup", name="make", sql="CREATE TABLE t (n integer)",
                       transaction=kind == "sqlite"))
    project.run("run", "--until", day(1))
    warehouse.execute("DELETE FROM t")
    project.run("run", "--until", day(2))
    time.sleep(0 if kind == "sqlite" else 1)  # the server keeps whole seconds
    warehouse.execute("DROP TABLE t; CREATE TABLE t (n integer)")
    assert "made anew" in project.run("run", "--until", day(3), expect=3).stderr
    assert "has changed" in project.run("verify", expect=3).stdout


@on("sqlite")
@pytest.mark.parametrize("way_on", ["start", "reset", "key"])
def test_a_forgotten_step_that_comes_back_does_not_append_its_rows_again(shop, way_on):
    kept, load = fact("kept", sql="SELECT 1"), {"query": ORDERS, "into": "sales"}
    shop.plan(kept, fact("load", **load))
    shop.run(2)
    shop.plan(kept)
    shop.call("forget", "load")
    shop.plan(kept, fact("load", **load))
    assert f"`start = {day(2)}`" in shop.run(3, expect=3).stderr
    if way_on == "reset":
        shop.call("reset", "load", "--yes")
    keys = {"start": {"start": day(2)}, "reset": {}, "key": {"key": ["id"]}}[way_on]
    shop.plan(kept, fact("load", **load, **keys))
    shop.assert_loaded(3)


@on("sqlite")
def test_reset_keeps_the_rows_of_a_step_whose_table_another_has_taken_over(shop):
    shop.plan(fact("old", query=ORDERS, into="sales"))
    shop.run(2)
    shop.plan(fact("new", query=ORDERS, into="sales", start=day(2)))
    shop.call("forget", "old")
    shop.assert_loaded(4)
    assert "forgotten step `fact/old`" in shop.call("reset", "--yes", expect=2).stderr
    shop.plan(fact("new", query=ORDERS, into="sales"))
    assert "forgotten step" in shop.call("reset", "--yes").stderr
    shop.assert_loaded(4)
    assert "forgotten step" not in shop.call("reset", "--yes").stderr


@pytest.mark.parametrize("kind, rule", [("mysql", "CASCADE"), ("mysql", "SET NULL"),
                                        ("sqlite", "trigger")])
def test_reset_keeps_rows_that_refer_to_its_targets(project, new_database, kind, rule):
    warehouse = new_database(kind)
    warehouse.execute("CREATE TABLE t (id integer PRIMARY KEY);" + (
        "CREATE TABLE notes (id integer);"
        "CREATE TRIGGER gone AFTER DELETE ON t BEGIN DELETE FROM notes; END" if rule == "trigger"
        else f"CREATE TABLE notes (id integer, FOREIGN KEY (id) REFERENCES t (id) ON DELETE {rule})"
    ))
    project.plan(warehouse, fact("load", query="SELECT 1 AS id", into="t"))
    project.run("run", "--until", day(1))
    assert "would empty t" in project.run("reset").stdout
    warehouse.execute("INSERT INTO notes VALUES (1)")
    assert "rows of `notes`" in project.run("reset", "--yes", expect=2).stderr
    assert "rows of `notes`" in project.run("reset", "--yes", "--force").stderr


@pytest.mark.parametrize("column", ["ts", "placed"])
def test_reconcile_refuses_when_only_the_receipts_went_back(shop, column):
    shop.warehouse.execute(f"DROP TABLE sales; CREATE TABLE sales (id integer, {column} timestamp)")
    shop.plan(fact("load", sql=APPEND))
    shop.run(2)
    shop.warehouse.execute("CREATE TABLE backup AS SELECT * FROM windlass_receipts")
    shop.run(4)
    shop.warehouse.execute(
        "DELETE FROM windlass_receipts; INSERT INTO windlass_receipts SELECT * FROM backup")
    assert f"[{day(2)}, {day(4)}) again" in shop.call("reconcile", "--yes", expect=3).stderr
    shop.warehouse.execute("DELETE FROM sales WHERE id >= 2")
    shop.call("reconcile", "--yes", *([] if column == "ts" else ["--force"]))
    shop.assert_loaded(5)


@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_receipts_that_are_deleted_during_the_first_load_stop_the_run(shop, journal):
    shop.plan(fact("load", sql=APPEND, targets=["sales"]), shop.ledger.step("last"))
    shop.ledger.kill_in("last", 1)
    shop.warehouse.execute("DELETE FROM windlass_receipts WHERE step = 'fact/load'")
    if journal == "lost":
        shop.ledger.lose_journal()
    assert "lost the receipts of `fact/load`" in shop.run(2, expect=3).stderr
    assert "lost the receipts" in shop.call("verify", expect=3).stdout
    assert "a second time" in shop.call("accept", "load", expect=2).stderr
    shop.call("reset", "--yes")
    shop.assert_loaded(2)


@on("sqlite")
def test_a_keyed_step_is_accepted_without_its_receipt(shop):
    shop.plan(fact("load", query=ORDERS, into="sales", key=["id"], checks=stoppable("'load'")))
    shop.run(2)
    shop.ledger.lose_journal()
    shop.warehouse.execute("DELETE FROM windlass_receipts")
    shop.run(3, expect=3)
    shop.call("accept", "load")
    shop.assert_loaded(3)


def cube(fact_table, measure):
    return entry("cube", name="totals", fact=fact_table, by=[], processing_key="id") + \
        f'\nmeasures = {{ total = "sum({measure})" }}'


@on("postgres")
@pytest.mark.parametrize("way", ["measure", "view"])
def test_a_cube_follows_what_a_function_reads(shop, way):
    rate = ("CREATE OR REPLACE FUNCTION rate() RETURNS bigint LANGUAGE plpgsql "
            "AS $$ BEGIN RETURN {}; END $$")
    shop.warehouse.execute(rate.format("(SELECT count(*) FROM other)") + ";"
                           "CREATE VIEW rated AS SELECT id, rate() AS rate FROM sales")
    shop.plan(fact("load", sql=f"{APPEND}; INSERT INTO other {ORDERS}"),
              cube("sales", "rate()") if way == "measure" else cube("rated", "rate"))
    shop.run(3)
    assert shop.warehouse.value("SELECT total FROM totals") == 9
    shop.warehouse.execute(rate.format("10"))
    shop.run(4)
    assert shop.warehouse.value("SELECT total FROM totals") == 40


@on("sqlite")
def test_a_cube_follows_a_dimension_of_another_plan(shop, new_project):
    shop.plan(fact("load", sql=APPEND), entry(
        "dimension", name="ages", key=["id"],
        query="SELECT id, (SELECT max(id) FROM sales) - id AS age FROM sales"))
    cubes = new_project("cubes")
    cubes.plan(shop.warehouse, cube("ages", "age"), name="cubes")
    for until, total in (2, 1), (4, 6):
        shop.run(until)
        cubes.run("run", "--until", day(4))
        assert shop.warehouse.value("SELECT total FROM totals") == total


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mysql"])
def test_a_cube_follows_a_mirror_that_changes_a_columns_type(project, new_database, kind):
    source, warehouse = new_database("postgres"), new_database(kind)
    source.execute("CREATE TABLE t (id integer PRIMARY KEY, n numeric(9, 2));"
                   "INSERT INTO t VALUES (1, 1.25), (2, 2.25)")
    project.plan(warehouse, f'[sources.app]\nurl = "{source.url}"',
                 entry("mirror", name="app", source="app", method="compare", tables=["t"]),
                 cube("t", "n + 0"))
    project.run("run")
    source.execute("ALTER TABLE t ALTER n TYPE numeric(9, 0)")
    project.run("run")
    assert float(warehouse.value("SELECT total FROM totals")) == 3
