"""A step that loads time again deletes exactly the rows that are loaded again, or is stopped."""

import pytest

from ledger import IN_WINDOW, day
from loading import on
from shop import APPEND, CLEAR_SALES, ORDERS, Shop, fact, noon, stoppable

ODD = f"{APPEND} AND id % 2 = 1"


@pytest.fixture
def shop(ledger):
    made = Shop(ledger)
    made.warehouse.execute("CREATE TABLE daily (day date, n integer);"
                           "CREATE TABLE totals (ts timestamp, n integer)")
    return made


def even(clear=CLEAR_SALES, **keys):
    return fact("even", sql=f"{APPEND} AND id % 2 = 0", clear=clear, **keys)


def numbers(shop, table):
    return [row[1] for row in shop.warehouse.rows(f"SELECT * FROM {table} ORDER BY 1")]


@on("sqlite")
@pytest.mark.parametrize("clear", [
    CLEAR_SALES, "DELETE FROM sales WHERE ts >= strftime('%Y-%m-%d', :window_begin) "
    "AND ts < strftime('%Y-%m-%d', :window_end)"], ids=["plain", "converted"])
def test_a_restate_that_clears_anothers_rows_takes_that_step_along(shop, clear):
    shop.plan(even(clear), fact("odd", sql=ODD))
    assert "warning" not in shop.run(4).stderr
    assert "restate fact/even fact/odd" in shop.restate("even", begin=0, expect=2).stderr
    shop.restate("even", "odd", begin=1, end=3)
    shop.restate("even", "--downstream", begin=0)
    shop.assert_loaded(4)


@on("sqlite")
def test_a_clear_of_the_steps_own_rows_concerns_no_other(shop):
    shop.plan(even(f"{CLEAR_SALES} AND id % 2 = 0", lookback="2d"), fact("odd", sql=ODD))
    assert "warning" not in shop.run(4).stderr + shop.restate("even", begin=0).stderr
    shop.assert_loaded(4)


@on("sqlite")
@pytest.mark.parametrize("way", ["lookback", "order", "new step"])
def test_a_load_that_would_clear_anothers_rows_says_so(shop, way):
    odd = fact("odd", sql=ODD)
    if way == "new step":
        shop.plan(odd)
        shop.run(2)
    shop.plan(*{"lookback": [even(lookback="1d"), odd], "order": [odd, even()],
                "new step": [even(), odd]}[way])
    assert "`fact/even` deletes the rows of `fact/odd`" in shop.run(3, "--dry-run").stderr


@on("sqlite")
@pytest.mark.parametrize("keys", [
    {"sql": APPEND, "clear": "DELETE FROM sales WHERE :first_window"},
    {"sql": f"INSERT INTO staged {ORDERS}; INSERT INTO sales SELECT * FROM staged",
     "clear": "DELETE FROM staged"}], ids=["first window", "another table"])
def test_a_lookback_needs_a_clear_that_reaches_the_rows(shop, keys):
    shop.plan(fact("load", **keys))
    shop.run(2)
    shop.plan(fact("load", lookback="1d", **keys))
    for command in ["check"], ["run", "--until", day(4)]:
        assert "adds rows to `sales` again" in shop.call(*command, expect=2).stderr
    assert shop.ids() == [0, 1]


def daily(clear, since=":window_begin"):
    return fact("daily", clear=f"DELETE FROM daily WHERE {clear}",
                sql=f"INSERT INTO daily SELECT date(ts), count(*) FROM orders WHERE ts >= {since} "
                    "AND ts < :window_end GROUP BY 1")


def test_a_clear_of_whole_days_does_not_run_over_the_rest_of_one(shop):
    shop.warehouse.insert("orders", [(10, noon(0.75))])
    clear = "day >= date(:window_begin)"
    shop.plan(daily(clear))
    assert "warning" not in shop.run(1).stderr
    assert "whole days" in shop.restate("daily", begin=0.4, expect=2).stderr
    assert "whole days" in shop.run(1.4).stderr
    assert "`>= date(:window_begin)`" in shop.run(2, expect=2).stderr
    shop.plan(daily(clear, since="date(:window_begin)"))
    shop.run(2)
    assert numbers(shop, "daily") == [1, 2]


def test_a_clear_that_compares_dates_with_times_is_restated_only_where_it_fits(shop):
    shop.plan(daily("day >= :window_begin AND day < :window_end"))
    shop.run(3)
    assert "column of dates" in shop.restate("daily", begin=1.25, expect=2).stderr
    shop.restate("daily", begin=1, end=2)
    assert numbers(shop, "daily") == [1, 1, 1]
    shop.plan(daily("day >= date(:window_begin) AND day < date(:window_end)"))
    shop.restate("daily", begin=1, end=2)
    assert numbers(shop, "daily") == [1, 1, 1]


RUNNING = {
    "all so far": "SELECT s.ts, (SELECT count(*) FROM sales o WHERE o.ts <= s.ts AND o.ts < "
                  f":window_end) FROM sales s WHERE id < 10 AND {IN_WINDOW}",
    "its last row": "SELECT max(ts), count(*) + (SELECT coalesce(max(n), 0) FROM totals t "
                    f"WHERE t.ts < :window_begin) FROM sales WHERE {IN_WINDOW}",
    "over": "SELECT ts, n FROM (SELECT id, ts, count(*) OVER (ORDER BY ts) AS n FROM sales) s "
            f"WHERE id < 10 AND {IN_WINDOW}",
}


@on("sqlite")
@pytest.mark.parametrize("spelling", RUNNING)
def test_a_running_total_downstream_is_restated_to_its_watermark(shop, spelling):
    shop.plan(fact("load", sql=APPEND, clear=CLEAR_SALES),
              fact("totals", sql=f"INSERT INTO totals {RUNNING[spelling]}",
                   clear=f"DELETE FROM totals WHERE {IN_WINDOW}"),
              fact("shown", sql=f"INSERT INTO other SELECT n, ts FROM totals WHERE {IN_WINDOW}",
                   clear=f"DELETE FROM other WHERE {IN_WINDOW}"))
    shop.run(4)
    shop.warehouse.insert("orders", [(10, noon(0.75))])
    shop.restate("load", "--downstream", begin=1, end=2)
    assert numbers(shop, "totals") == shop.ids("other") == [1, 3, 4, 5]


@on("sqlite")
def test_a_running_total_that_cannot_run_again_is_named_when_its_gap_is_filled(shop):
    shop.plan(fact("totals", sql="INSERT INTO totals SELECT :window_end, count(*) FROM orders "
                   "WHERE ts < :window_end", checks=stoppable("'totals'")))
    shop.fail("totals", 1)
    shop.call("discard", "--yes")
    shop.run(3)
    assert f"stays stale after {day(1)}" in shop.restate("totals", begin=0, end=1).stderr
