"""SQL that looks as if it replaced its rows, and adds to them, is never run twice over a window."""

import pytest

from ledger import IN_WINDOW, day
from loading import on
from shop import APPEND, ORDERS, Shop, fact, stoppable

COUNT = f"(SELECT count(*) FROM orders WHERE {IN_WINDOW})"
CANCEL = "DELETE FROM sales WHERE id IN (SELECT id FROM other)"
STOP = stoppable("'load'")

APPENDS = {
    "cancels after": f"{APPEND}; {CANCEL}",
    "cancels before": f"{CANCEL}; {APPEND}",
    "deletes some of its source's rows":
        f"DELETE FROM sales WHERE id IN (SELECT id FROM orders WHERE id = 99); {APPEND}",
    "deletes by another column":
        f"DELETE FROM sales WHERE id IN (SELECT cancels FROM orders WHERE {IN_WINDOW}); {APPEND}",
    "deletes by a flag":
        f"DELETE FROM sales WHERE id IN (SELECT id FROM orders WHERE voided); {APPEND}",
    "tests for null, and updates":
        f"{APPEND} AND NULLIF(id, id) IS NULL;"
        "UPDATE sales SET ts = (SELECT ts FROM orders WHERE orders.id = sales.id)",
    "rebuilds": "CREATE TEMP TABLE old AS SELECT * FROM sales; DELETE FROM sales;"
                f"INSERT INTO sales SELECT * FROM old UNION ALL {ORDERS}; DROP TABLE old",
}
SUMS = {
    "several columns": f"UPDATE total SET (id, n) = (SELECT 1, total.n + {COUNT})",
    "joins its old value":
        f"INSERT INTO total SELECT 1, coalesce((SELECT n FROM total), 0) + {COUNT} WHERE true "
        "ON CONFLICT (id) DO UPDATE SET n = excluded.n",
}
ADD_ONE = "INSERT INTO total VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET n = total.n + excluded.n"


@pytest.fixture
def shop(ledger):
    made = Shop(ledger)
    made.warehouse.execute("CREATE TABLE total (id integer PRIMARY KEY, n integer);"
                           "INSERT INTO total VALUES (1, 0); ALTER TABLE orders ADD cancels int;"
                           "ALTER TABLE orders ADD voided boolean")
    return made


def fill_a_gap_and_try_again(shop, sql):
    shop.plan(fact("load", sql=sql, checks=STOP))
    shop.run(1)
    shop.fail("load", 2)
    shop.call("discard", "--yes")
    shop.run(4)
    shop.restate("load", begin=1, end=2)
    assert "loaded twice" in shop.restate("load", begin=0, expect=2).stderr
    assert "targets = [" in shop.call("reset", "--yes", expect=2).stderr


@pytest.mark.parametrize("spelling", APPENDS)
def test_appended_rows_are_loaded_once(shop, spelling):
    fill_a_gap_and_try_again(shop, APPENDS[spelling])
    shop.assert_loaded(4)


@pytest.mark.parametrize("spelling", SUMS)
def test_a_sum_takes_each_window_once(shop, spelling):
    fill_a_gap_and_try_again(shop, SUMS[spelling])
    assert shop.warehouse.value("SELECT n FROM total") == 4


def test_a_sum_in_a_trigger_takes_each_window_once(shop):
    shop.warehouse.execute("CREATE VIEW counted AS SELECT id, ts FROM other;" + {
        "sqlite": f"CREATE TRIGGER one INSTEAD OF INSERT ON counted BEGIN {ADD_ONE}; END",
        "postgres": "CREATE FUNCTION one() RETURNS trigger LANGUAGE plpgsql AS "
                    f"$$ BEGIN {ADD_ONE}; RETURN new; END $$;"
                    "CREATE TRIGGER one INSTEAD OF INSERT ON counted "
                    "FOR EACH ROW EXECUTE FUNCTION one()",
    }[shop.warehouse.kind])
    fill_a_gap_and_try_again(shop, f"INSERT INTO counted {ORDERS}")
    assert shop.warehouse.value("SELECT n FROM total") == 4


def test_reset_takes_along_a_step_that_only_deletes(shop):
    shop.plan(fact("load", query=ORDERS, into="sales"),
              fact("cancel", sql=f"DELETE FROM sales WHERE id = 1 AND {IN_WINDOW}"))
    shop.run(3)
    assert "fact/cancel" in shop.call("reset", "load", "--yes").stdout
    shop.run(3)
    assert shop.ids() == [0, 2]


def test_a_clear_that_only_reads_a_table_makes_no_room_there(shop):
    clear = f"DELETE FROM other WHERE id IN (SELECT id FROM sales WHERE {IN_WINDOW})"
    shop.plan(fact("load", sql=f"{APPEND}; INSERT INTO other {ORDERS}", clear=clear))
    shop.run(2)
    assert "`sales`" in shop.call("reset", "--yes", expect=2).stderr
    # It only warns, since a step that reads `sales` may be skipping the rows that are there.
    assert "`sales` a second time" in shop.restate("load", begin=0).stderr


def test_the_newest_table_is_missed_once_it_is_made_again_with_other_columns(shop):
    shop.plan(fact("load", query=ORDERS, into="newest", create=True))
    shop.run(2)
    shop.warehouse.execute("DROP TABLE newest;"
                           "CREATE TABLE newest (id integer, ts timestamp, note text)")
    assert "made anew" in shop.run(3, expect=3).stderr


def test_a_clear_without_an_end_is_restated_to_the_watermark(shop):
    shop.plan(fact("load", sql=APPEND, clear="DELETE FROM sales WHERE ts >= :window_begin"))
    shop.run(4)
    assert "to the watermark" in shop.restate("load", begin=1, end=2).stderr
    shop.assert_loaded(4)


def test_a_clear_of_the_first_window_is_restated_only_whole(shop):
    shop.plan(fact("load", sql=APPEND, clear="DELETE FROM sales WHERE :first_window"))
    shop.run(4)
    assert "`sales` a second time" in shop.restate("load", begin=1, expect=2).stderr
    shop.restate("load", begin=0, end=2)
    shop.assert_loaded(4)


NEWEST = "SELECT 1 AS id, max(id) AS n FROM {} WHERE ts >= {} AND ts < {}"
BY_FUNCTION = NEWEST.format("all_orders()", ":window_begin", ":window_end")
REPLACE_TOTAL = (
    "CREATE PROCEDURE replace_total(b timestamptz, e timestamptz) LANGUAGE plpgsql AS $$ BEGIN "
    f"DELETE FROM total WHERE id = 1; INSERT INTO total {NEWEST.format('orders', 'b', 'e')}; END $$"
)


@on("postgres")
@pytest.mark.parametrize("sql", [
    f"UPDATE total SET n = s.n FROM ({BY_FUNCTION}) AS s WHERE total.id = s.id;"
    f"INSERT INTO total SELECT * FROM ({BY_FUNCTION}) AS s WHERE id NOT IN (SELECT id FROM total)",
    f"DELETE FROM total WHERE id IN (SELECT id FROM ({BY_FUNCTION}) AS s);"
    f"INSERT INTO total {BY_FUNCTION}",
    "CALL replace_total(:window_begin, :window_end)"], ids=["update", "delete", "procedure"])
def test_a_restate_through_a_routine_leaves_the_newest_row(shop, sql):
    shop.warehouse.execute(
        "CREATE FUNCTION all_orders() RETURNS SETOF orders LANGUAGE plpgsql "
        "AS $$ BEGIN RETURN QUERY SELECT * FROM orders; END $$;"
        f"{REPLACE_TOTAL}; DELETE FROM total")
    shop.plan(fact("load", sql=sql, clear="DELETE FROM total WHERE n IN "
                   f"(SELECT id FROM orders WHERE {IN_WINDOW})"))
    shop.run(4)
    shop.restate("load", begin=1, end=2)
    assert shop.warehouse.column("SELECT n FROM total") == [3]


@on("postgres")
def test_a_gap_that_is_filled_through_a_routine_names_the_way_to_the_newest_row(shop):
    shop.warehouse.execute(f"{REPLACE_TOTAL}; DELETE FROM total")
    shop.plan(fact("load", sql="CALL replace_total(:window_begin, :window_end)", checks=STOP))
    shop.run(1)
    shop.fail("load", 2)
    shop.call("discard", "--yes")
    shop.run(4)
    warning = shop.restate("load", begin=1, end=2).stderr
    assert "older rows over newer" in warning and f"--from {day(2)} --force" in warning
    shop.restate("load", "--force", begin=2)
    assert shop.warehouse.column("SELECT n FROM total") == [3]
