"""Steps and plans that share a table lose and double none of each other's rows, or say so."""

import itertools

import pytest

from ledger import IN_WINDOW, day, entry
from loading import on
from shop import (APPEND, CLEAR_SALES, ORDERS, PROJECT_ORDERS, fact, project, reader, stage,
                  stoppable)

CUBE = entry("cube", name="totals", fact="sales", by=["ts"], processing_key="id") + \
    '\nmeasures = { n = "count(*)", weight = "sum(weight)" }'


def lose_receipts(shop):
    shop.warehouse.execute("DELETE FROM windlass_receipts WHERE plan = 'test'")


def test_reset_keeps_the_rows_of_another_plan(shop, new_project):
    odd = new_project("odd")
    odd.plan(shop.warehouse, fact("odd", sql=f"{APPEND} AND id % 2 = 1", clear=CLEAR_SALES
                                  + " AND id % 2 = 1"), name="odd")
    shop.plan(fact("even", sql=f"{APPEND} AND id % 2 = 0", targets=["sales"]))
    shop.run(4)
    shop.call("reset", "--yes")
    odd.run("run", "--until", day(4))
    assert "`fact/odd` of the plan `odd`" in shop.run(4, expect=2).stderr
    shop.call("forget", "reset", "--yes")
    assert "`fact/odd` of the plan `odd`" in shop.call("reset", "even", "--yes", expect=2).stderr
    shop.assert_loaded(4)

    assert "restate that step" in shop.call("reset", "--yes", "--force").stderr
    shop.run(4)
    odd.run("restate", "odd", "--from", day(0))
    shop.assert_loaded(4)


@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_reset_after_lost_receipts_needs_the_targets(shop, journal):
    shop.plan(fact("load", sql=APPEND))
    shop.run(3)
    lose_receipts(shop)
    if journal == "lost":
        shop.ledger.lose_journal()
    assert 'targets = ["sales"]' in shop.call("reset", "--yes", expect=2).stderr
    shop.plan(fact("load", sql=APPEND, targets=["sales"]))
    shop.call("reset", "--yes")
    shop.assert_loaded(3)


@pytest.mark.parametrize("warehouse, way", [
    *itertools.product(["sqlite", "postgres"], ["clear", "sql", "case"]), ("postgres", "routine")],
    indirect=["warehouse"])
def test_any_delete_of_a_projects_share_makes_a_staging_table(shop, way):
    own, fill = "DELETE FROM staged WHERE id % 2 = :rest", f"INSERT INTO staged {PROJECT_ORDERS}"
    keys = {"clear": {"clear": own, "sql": fill}, "sql": {"sql": [own, fill]},
            "routine": {"sql": "CALL refill(:window_begin, :window_end, :rest)"},
            "case": {"sql": ["DELETE FROM staged WHERE (CASE id % 2 WHEN 0 THEN 'even' ELSE 'odd' "
                             "END) = :project", fill]}}[way]
    if way == "routine":
        body = f"{own}; {fill};".replace(":", "")
        shop.warehouse.execute(
            "CREATE PROCEDURE refill(window_begin timestamptz, window_end timestamptz, "
            f"rest bigint) LANGUAGE plpgsql AS $$BEGIN {body} END$$")
    steps = [project("even"), project("odd"), entry("metadata", name="stage", **keys)]
    shop.plan(*steps, reader(enabled=False))
    shop.run(3)
    shop.plan(*steps, reader())
    shop.assert_loaded(4)


@on("sqlite")
@pytest.mark.parametrize("verb", ["REPLACE", "INSERT OR IGNORE"])
def test_an_upsert_without_a_key_cannot_bear_a_longer_lookback(shop, verb):
    shop.plan(stage(lookback="1d", key=["id"]),
              reader(sql=f"{verb} INTO sales SELECT id, ts FROM staged", clear=CLEAR_SALES))
    assert 'lookback = "1d"' in shop.run(3, expect=2).stderr
    shop.warehouse.execute("CREATE UNIQUE INDEX sale ON sales (id)")
    shop.assert_loaded(3)


def test_a_cube_follows_another_plan_that_loads_as_often_as_before(shop, new_project):
    shop.warehouse.execute("ALTER TABLE sales ADD weight integer")
    cubes = new_project("cubes")
    cubes.plan(shop.warehouse, CUBE, name="cubes")
    shop.plan(fact("load", query=ORDERS, into="sales"), top="")
    shop.run(1)
    shop.run(2)
    cubes.run("run", "--until", day(5))
    lose_receipts(shop)
    shop.ledger.lose_journal()
    shop.call("reset", "--yes")
    shop.run(5)
    cubes.run("run", "--until", day(5))
    assert shop.warehouse.column("SELECT n FROM totals") == [1] * 5


@pytest.mark.parametrize("way", ["new column", "by hand"])
def test_a_cube_follows_changes_that_leave_no_trace(shop, way):
    shop.warehouse.execute("ALTER TABLE sales ADD weight integer DEFAULT 1")
    steps = [fact("load", query=ORDERS, into="sales"), CUBE]
    shop.plan(*steps)
    shop.run(2)
    if way == "by hand":
        weigh = "UPDATE sales SET weight = 5"
        shop.plan(*steps, fact("weigh", sql=weigh, checks=stoppable("'weigh'"), start=day(2)))
        shop.fail("weigh", 3)
        shop.warehouse.execute(weigh)
        shop.call("complete", "fact/weigh", "--reason", "done by hand")
    else:
        shop.plan(*steps, entry("setup", name="swap", sql=[
            "ALTER TABLE sales RENAME weight TO was",
            "ALTER TABLE sales ADD weight int DEFAULT 5"]))
    shop.run(3)
    assert shop.warehouse.column("SELECT weight FROM totals") == [5, 5, 5]


def test_a_reader_that_does_not_wait_for_its_rows_is_warned_of(shop):
    load = fact("load", sql=APPEND)
    copy = f"INSERT INTO other SELECT id, ts FROM sales WHERE {IN_WINDOW}"
    shop.plan(fact("copy", sql=copy), load)
    assert "does not wait for `fact/load`" in shop.call("check").stderr
    shop.plan(load, fact("copy", sql=copy, after=[]))
    assert "warning" not in shop.run(2).stderr


def test_a_reader_that_joins_the_table_of_a_later_step_is_warned_of(shop):
    join = reader(targets=["other"], sql="INSERT INTO other SELECT staged.id, sales.ts "
                                         "FROM staged LEFT JOIN sales USING (id)")
    shop.plan(stage(), join, fact("load", sql=APPEND))
    assert "joins `sales` before `fact/load` adds" in shop.call("check").stderr
    assert "joins `sales` before `fact/load` adds" in shop.run(1).stderr
    shop.plan(stage(), join, fact("load", sql=APPEND, after=["reader"]))
    assert "warning" not in shop.run(2).stderr
    new_only = stage(query=f"SELECT id, ts FROM ({ORDERS}) AS new LEFT JOIN "
                           "(SELECT id AS old FROM sales) AS known ON old = id WHERE old IS NULL")
    shop.plan(new_only, reader(name="load"), fact("reader", sql="SELECT 1"))
    assert "adds the window's rows" not in shop.call("check").stderr


@pytest.mark.parametrize("emptied", [False, True])
def test_rows_that_were_staged_before_an_edit_are_warned_of(shop, emptied):
    shop.plan(stage(), reader())
    shop.fail("reader", 1)
    shop.plan(stage(query=ORDERS.replace("SELECT id", "SELECT id + 100 AS id")), reader())
    if emptied:
        shop.warehouse.execute("DELETE FROM staged")
    said = shop.run(2).stderr
    assert ("as an earlier version of `fact/stage` staged it" in said) != emptied
    assert shop.ids() == [100 if emptied else 0, 101]
    assert "warning" not in shop.run(3).stderr


def test_a_reader_is_warned_of_when_a_table_has_passed_its_window(shop):
    refill = fact("stage", targets=["staged"], sql=["DELETE FROM staged WHERE ts < :window_begin",
                                                    f"INSERT INTO staged {ORDERS}"])
    shop.plan(refill, reader())
    shop.fail("reader", 1)
    assert "warning" not in shop.run(2).stderr
    shop.plan(refill, reader(enabled=False))
    shop.run(4)
    shop.plan(refill, reader())
    assert "`windlass reset fact/stage" in shop.run(5).stderr
    shop.call("reset", "fact/stage", "--yes")
    shop.assert_loaded(5)


def test_a_setup_step_that_empties_a_loaded_table_is_warned_of(shop):
    load = fact("load", query=ORDERS, into="sales")
    shop.plan(load)
    shop.run(2)
    shop.plan(entry("setup", name="anew", sql="DELETE FROM sales"), load)
    assert "`windlass reset fact/load --yes" in shop.run(3).stderr


@pytest.mark.parametrize("way", ["another table", "a setup step", "another plan"])
def test_a_window_that_is_lost_before_its_reader_has_it_is_staged_again(shop, new_project, way):
    shop.plan(stage(), reader())
    shop.fail("reader", 1)
    if way == "another table":
        shop.plan(stage(into="other"), reader(sql="INSERT INTO sales SELECT * FROM other"))
    elif way == "a setup step":
        anew = ["DROP TABLE staged", "CREATE TABLE staged (id integer, ts timestamp)"]
        shop.plan(entry("setup", name="anew", sql=anew), stage(), reader())
    else:
        other = new_project("other")
        other.plan(shop.warehouse, stage(), name="other")
        other.run("run", "--until", day(3))
    shop.assert_loaded(3)


def test_a_step_that_deletes_what_it_has_read_is_not_reset_alone(shop):
    shop.plan(fact("fill", query=ORDERS, into="staged"),
              reader(sql="INSERT INTO sales SELECT * FROM staged; DELETE FROM staged"))
    shop.run(3)
    assert "without `fact/fill`" in shop.call("reset", "reader", "--yes", expect=2).stderr
    shop.call("reset", "fill", "reader", "--yes")
    shop.assert_loaded(3)


def test_reset_keeps_rows_that_go_with_those_of_its_targets(shop):
    if shop.warehouse.kind == "sqlite":
        shop.warehouse.execute(
            "CREATE TRIGGER gone AFTER DELETE ON sales BEGIN DELETE FROM other; END")
    else:
        shop.warehouse.execute(
            "DROP TABLE sales; CREATE TABLE sales (LIKE other) PARTITION BY LIST (id);"
            "ALTER TABLE sales ATTACH PARTITION other DEFAULT")
    shop.plan(fact("first", query=ORDERS, into="other"), fact("load", query=ORDERS, into="sales"))
    shop.run(2)
    assert "`fact/first`" in shop.call("reset", "load", "--yes", expect=2).stderr
