"""`restate`, `reset`, `reconcile` and `complete` neither lose rows nor load them twice."""

import pytest

from ledger import IN_WINDOW, day, entry
from shop import CLEAR_SALES, ORDERS, Shop, fact, noon, reader, stage, stoppable

STOP = stoppable("'copy'")
UPSERT = f"INSERT INTO sales {ORDERS} ON CONFLICT (id) DO UPDATE SET ts = excluded.ts"
KEYED = {
    "copy": {"query": ORDERS, "into": "sales", "key": ["id"]},
    "on conflict": {"sql": UPSERT},
    "delete, insert": {
        "sql": f"DELETE FROM sales WHERE id IN (SELECT id FROM orders WHERE {IN_WINDOW});"
               f"INSERT INTO sales {ORDERS}"},
}
DAILY = fact("daily", targets=["daily"], clear=f"DELETE FROM daily WHERE {IN_WINDOW}",
             sql=f"INSERT INTO daily SELECT min(ts), count(*) FROM sales WHERE {IN_WINDOW}")


@pytest.fixture
def shop(ledger):
    made = Shop(ledger)
    made.warehouse.execute("CREATE TABLE daily (ts timestamp, n integer);"
                           "CREATE TABLE total (n integer); INSERT INTO total VALUES (0)")
    return made


def copy(name="copy", into="sales", **keys):
    return fact(name, query=ORDERS, into=into, **keys)


def counts(shop):
    return shop.warehouse.column("SELECT n FROM daily ORDER BY ts")


def change_order_1_on_day_3(shop):
    shop.warehouse.execute("CREATE UNIQUE INDEX sale ON sales (id)")
    shop.warehouse.insert("orders", [(1, noon(3.1))])
    newest = f"SELECT count(*) FROM sales WHERE id = 1 AND ts = '{noon(3.1)}'"
    return lambda: shop.warehouse.value(newest)


@pytest.mark.parametrize("spelling", KEYED)
def test_filling_a_gap_keeps_the_newest_version_of_a_row(shop, spelling):
    is_newest = change_order_1_on_day_3(shop)
    shop.plan(fact("copy", checks=STOP, **KEYED[spelling]))
    shop.run(1)
    shop.fail("copy", 2)
    shop.call("discard", "--yes")
    shop.run(5)
    assert "to the watermark" in shop.restate("copy", begin=1, end=2).stderr
    assert is_newest()
    shop.assert_loaded(5)


def test_a_restate_that_stops_between_two_steps_is_reported_until_it_is_finished(shop):
    daily = fact("daily", targets=["daily"], clear=f"DELETE FROM daily WHERE {IN_WINDOW}",
                 sql=f"INSERT INTO daily SELECT min(ts), count(*) FROM sales WHERE {IN_WINDOW}",
                 checks=stoppable("'daily'"))
    shop.plan(copy(clear=CLEAR_SALES), daily)
    shop.run(2)
    shop.warehouse.insert("orders", [(10, noon(0))])
    shop.warehouse.insert("stop", [("daily",)])
    shop.restate("copy", "--downstream", begin=0, end=2, expect=1)
    shop.warehouse.execute("DELETE FROM stop")
    assert "`fact/daily` may be stale" in shop.run(3).stderr
    assert "`fact/daily` may be stale" in shop.call("verify").stdout
    shop.call("restate", "copy", "--from", day(0), "--downstream")
    assert "warning" not in shop.run(3).stderr
    assert counts(shop) == [2, 1, 1]


def test_a_keyed_restate_that_is_cut_short_is_reported_until_it_is_finished(shop):
    is_newest = change_order_1_on_day_3(shop)
    fails_late = [f"SELECT 1 FROM stop, orders WHERE id = 3 AND {IN_WINDOW}"]
    shop.plan(copy(key=["id"], clear=CLEAR_SALES, checks=fails_late))
    shop.run(5)
    shop.warehouse.insert("stop", [("copy",)])
    shop.restate("copy", begin=1, end=2, expect=1)
    assert not is_newest()
    assert "older versions" in shop.run(5).stderr
    assert "older versions" in shop.call("verify", expect=3).stdout
    shop.warehouse.execute("DELETE FROM stop")
    shop.restate("copy", begin=1, end=2)
    assert is_newest()
    shop.assert_loaded(5)


def test_a_gap_of_a_running_total_is_filled_once(shop):
    add = f"UPDATE total SET n = n + (SELECT count(*) FROM orders WHERE {IN_WINDOW})"
    shop.plan(fact("copy", sql=add, checks=STOP))
    shop.fail("copy", 1)
    shop.call("discard", "--yes")
    shop.run(3)
    shop.restate("copy", begin=0, end=1)
    shop.restate("copy", begin=0, expect=2)
    assert shop.warehouse.value("SELECT n FROM total") == 3


@pytest.mark.parametrize("span", [{"begin": 0.4}, {"begin": 0, "end": 0.4}], ids=["from", "to"])
def test_restate_widens_its_range_to_align(shop, span):
    shop.warehouse.insert("orders", [(10, noon(-0.25))])
    shop.plan(copy(), DAILY, top='align = "1d"')
    shop.run(1)
    assert f"widened to [{day(0)}, {day(1)})" in shop.restate("daily", **span).stderr
    assert counts(shop) == [2]


def test_restate_names_the_stale_steps_and_downstream_restates_them(shop):
    shop.plan(stage(), reader(clear=CLEAR_SALES), copy(into="other"), DAILY)
    shop.run(2)
    shop.warehouse.insert("orders", [(10, noon(-0.25))])
    said = shop.restate("stage", "reader", begin=0).stderr
    assert "stale: `fact/daily`" in said and "fact/copy" not in said
    assert counts(shop) == [1, 1]
    assert "stale" not in shop.restate("stage", "--downstream", begin=0).stderr
    assert counts(shop) == [2, 1]
    assert shop.ids("other") == [0, 1]


def test_restate_refuses_a_clear_that_misses_a_table(shop):
    shop.plan(fact("both", sql=f"INSERT INTO sales {ORDERS}; INSERT INTO other {ORDERS}",
                   clear=CLEAR_SALES))
    shop.run(2)
    assert "`other` a second time" in shop.restate("both", begin=0, expect=2).stderr


def test_an_idempotent_command_is_restated_once_its_reads_are_known(shop):
    command = {"command": 'echo "$WINDLASS_WINDOW_BEGIN" >> windows', "idempotent": True}
    shop.plan(stage(), fact("export", **command))
    shop.run(2)
    assert 'reads = ["staged"]' in shop.restate("export", begin=1, expect=2).stderr
    shop.plan(stage(), fact("export", reads=[], **command))
    shop.restate("export", begin=1)
    assert (shop.ledger.project.folder / "windows").read_text().split() == [day(0), day(1), day(1)]


UNNAMED = {
    "ignore": (f"INSERT INTO sales {ORDERS} ON CONFLICT DO NOTHING", "sales"),
    "with": (f"WITH new AS ({ORDERS}) INSERT INTO sales SELECT * FROM new", "sales"),
    "running total": ("UPDATE total SET n = n + 1", "total"),
}


@pytest.mark.parametrize("spelling", UNNAMED)
def test_reset_and_reconcile_refuse_to_add_to_a_table_that_is_not_emptied(shop, spelling):
    sql, table = UNNAMED[spelling]
    shop.plan(fact("append", sql=sql))
    shop.run(3)
    assert f'targets = ["{table}"]' in shop.call("reset", "--yes", expect=2).stderr
    shop.warehouse.execute("DELETE FROM windlass_receipts")
    assert f"`{table}`, which holds rows" in shop.call("reconcile", "--yes", expect=3).stderr


def test_reset_refuses_rows_that_a_trigger_adds_unless_forced(shop):
    shop.warehouse.execute({
        "sqlite": "CREATE TRIGGER noted AFTER INSERT ON sales BEGIN "
                  "INSERT INTO other VALUES (new.id, new.ts); END",
        "postgres": "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS "
                    "$$ BEGIN INSERT INTO other VALUES (new.id, new.ts); RETURN new; END $$;"
                    "CREATE TRIGGER noted AFTER INSERT ON sales "
                    "FOR EACH ROW EXECUTE FUNCTION note()",
    }[shop.warehouse.kind])
    shop.plan(copy())
    shop.run(2)
    assert 'targets = ["sales", "other"]' in shop.call("reset", "--yes", expect=2).stderr
    shop.call("reset", "--yes", "--force")
    shop.assert_loaded(2)
    assert shop.ids("other") == [0, 0, 1, 1]


def test_reset_wants_to_know_what_a_command_writes(shop):
    shop.plan(copy(), fact("send", command="true"))
    shop.run(2)
    refusal = shop.call("reset", "--yes", expect=2).stderr
    assert "give `fact/send` the line `targets = []`" in refusal
    shop.plan(copy(), fact("send", command="true", targets=[]))
    shop.call("reset", "--yes")
    shop.assert_loaded(2)


@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_reset_of_a_step_reloads_it_and_those_that_depend_on_it(shop, journal):
    shop.plan(stage(), reader(), copy(into="other"), DAILY)
    shop.run(2)
    shop.warehouse.insert("orders", [(10, noon(-0.25))])
    preview = shop.call("reset", "reader").stdout
    assert "fact/daily" in preview and "fact/copy" not in preview and "fact/stage" not in preview
    assert "`windlass reset reader --yes`" in preview
    shop.call("reset", "reader", "--yes")
    if journal == "lost":
        shop.ledger.lose_journal()
    shop.run(3)
    assert (shop.ids(), shop.ids("other"), counts(shop)) == ([0, 1, 2, 10], [0, 1, 2], [2, 1, 1])
    shop.call("verify")


def test_reset_never_deletes_the_rows_of_a_step_outside_it(shop):
    halves = [fact(name, query=f"{ORDERS} AND id % 2 = {rest}", into="sales")
              for rest, name in enumerate(["even", "odd"])]
    shop.plan(*halves)
    shop.run(4)
    assert "name `fact/odd` too" in shop.call("reset", "even", "--yes", "--force", expect=2).stderr
    shop.plan(halves[0])
    assert "windlass forget fact/odd" in shop.call("reset", "--yes", expect=2).stderr
    shop.plan(*halves)
    shop.call("reset", "even", "odd", "--yes")
    shop.assert_loaded(4)


def put_file(shop, number):
    shop.ledger.project.write(f"in{number}.csv", f"id,ts\n{number},{noon(number)}\n")


INBOX = fact("inbox", csv="in*.csv", into="sales", checks=stoppable("'inbox'"))


@pytest.mark.parametrize("steps, named", [([], []), ([INBOX], ["copy"])], ids=["gone", "not named"])
def test_reset_keeps_the_files_of_a_step_that_it_leaves_out(shop, steps, named):
    put_file(shop, 0)
    shop.plan(copy(into="other"), INBOX)
    shop.run(1)
    shop.plan(copy(into="other"), *steps)
    shop.call("reset", *named, "--yes")
    shop.run(1)
    shop.plan(copy(into="other"), INBOX)
    put_file(shop, 1)
    shop.assert_loaded(2)


def test_complete_counts_the_files_that_the_step_had_tried(shop):
    put_file(shop, 0)
    shop.plan(INBOX)
    shop.run(1)
    put_file(shop, 1)
    shop.fail("inbox", 2)
    shop.warehouse.insert("sales", [(1, noon(1))])
    put_file(shop, 2)
    complete = ["complete", "inbox", "--reason", "imported by hand"]
    assert "`in2.csv` may or may not" in shop.call(*complete, expect=2).stderr
    (shop.ledger.project.folder / "in2.csv").unlink()
    assert "in1.csv counts as loaded" in shop.call(*complete).stdout
    put_file(shop, 2)
    shop.assert_loaded(3)


def test_a_bad_row_that_was_copied_is_corrected_as_the_refusal_says(project, sqlite_warehouse):
    sqlite_warehouse.execute("""CREATE TABLE orders (id integer, ts timestamp, n integer);
                                INSERT INTO orders VALUES (1, '2020-01-01 12:00:00', -1)""")
    project.plan(sqlite_warehouse,
                 entry("fact", name="copy", query=f"SELECT * FROM orders WHERE {IN_WINDOW}",
                       into="sales", key="id", create=True),
                 entry("fact", name="test", sql="SELECT 1",
                       checks=["SELECT * FROM sales WHERE n < 0"]))
    project.run("run", "--until", day(1), expect=1)
    sqlite_warehouse.execute("UPDATE orders SET n = 1")
    restate = ("restate", "fact/copy", "--from", day(0), "--downstream")
    assert "`windlass run --select STEP`" in project.run(*restate, expect=3).stderr
    project.run("run", "--select", "fact/copy")
    project.run(*restate)
    project.run("run")
    assert sqlite_warehouse.rows("SELECT id, n FROM sales") == [(1, 1)]
