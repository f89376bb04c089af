"""A reader finds exactly its own window in a staging table, whatever has happened before."""

from contextlib import closing

import pytest

from ledger import IN_WINDOW, Ledger, day, entry
from loading import on
from shop import (CLEAR_SALES, ORDERS, PROJECT_ORDERS, Shop, fact, noon, project, reader, stage,
                  stoppable)

FILL = f"INSERT INTO staged {ORDERS}"
UPSERT = "INSERT INTO sales SELECT id, ts FROM staged WHERE true ON CONFLICT (id) DO NOTHING"
SPELLINGS = {
    "replace": [stage()],
    "delete": [fact("stage", sql=f"DELETE FROM Staged; {FILL}")],
    "always true": [fact("stage", sql=FILL, clear="DELETE FROM staged WHERE 1 = 1")],
    "drop": [fact("stage", sql="DROP TABLE staged; CREATE TABLE staged (id integer, ts timestamp);"
                  + FILL)],
    "emptied before": [fact("empty", sql="DELETE FROM staged"), fact("stage", sql=FILL)],
    "through another": [fact("first", query=ORDERS, into="other", write="replace"),
                        stage(query="SELECT id, ts FROM other")],
}


def shared(**keys):
    """Each project stages in the one table, and reads it."""
    after = {"after": ["stage"]} if keys else {}
    return (stage("metadata", PROJECT_ORDERS, **keys),
            reader("metadata", checks=stoppable(":project"), **after))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_reader_that_was_off_or_is_new_gets_each_window_staged_again(shop, spelling):
    steps = SPELLINGS[spelling]
    shop.plan(*steps, reader())
    assert "warning" not in shop.run(1).stderr
    shop.plan(*steps, reader(enabled=False))
    shop.run(4)
    shop.plan(*steps, reader())
    shop.assert_loaded(5)
    shop.warehouse.execute("CREATE TABLE late (id integer);"
                           "CREATE VIEW fresh AS SELECT 1 AS one FROM orders WHERE id = 0")
    shop.plan(*steps, reader(), fact("late", sql="INSERT INTO late SELECT id FROM staged, fresh"),
              top='max_window = "2d"')
    shop.assert_loaded(6, "late")
    assert shop.ids() == list(range(6))


def test_a_table_that_a_later_step_empties_is_staged_again(shop):
    steps = [fact("stage", sql=FILL), fact("empty", sql="DELETE FROM staged")]
    shop.plan(steps[0], reader(enabled=False), steps[1])
    shop.run(3)
    shop.plan(steps[0], reader(), steps[1])
    shop.assert_loaded(5)


def test_a_reader_behind_a_view_is_found(shop):
    shop.warehouse.execute("CREATE VIEW fresh AS SELECT * FROM staged")
    shop.plan(stage())
    shop.run(3)
    shop.plan(stage(), reader(sql="INSERT INTO sales SELECT * FROM fresh"))
    shop.assert_loaded(4)


def test_an_earlier_target_does_not_cut_a_staged_window_after_a_lost_journal(shop):
    shop.plan(stage(), reader())
    shop.run(2)
    shop.fail("reader", 3)
    shop.ledger.lose_journal()
    shop.warehouse.execute("DELETE FROM orders WHERE id = 2")  # only the staging table has it now
    shop.run(2.25)
    shop.assert_loaded(5)


def test_a_smaller_max_window_does_not_cut_a_staged_window(shop):
    shop.plan(stage(), reader())
    shop.run(2)
    shop.fail("reader", 3)
    shop.plan(stage(), reader(enabled=False))
    shop.run(3)
    shop.plan(stage(), reader(), top='max_window = "6h"')
    shop.assert_loaded(4)


@pytest.mark.parametrize("jobs", [1, 4])
def test_a_shared_table_waits_for_a_reader_that_has_failed(shop, jobs):
    shop.plan(project("even"), project("odd"), *shared(after=[]),
              top=f'max_window = "1d"\njobs = {jobs}')
    shop.run(2)
    shop.fail("even", 3)
    assert shop.ids("staged") == [2]
    shop.assert_loaded(6)


@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_a_project_that_comes_back_waits_for_anothers_reader(shop, journal):
    shop.plan(project("odd"), project("even"), *shared())
    shop.run(1)
    shop.plan(project("odd", enabled=False), project("even"), *shared())
    shop.run(4)
    shop.fail("even", 5)
    shop.warehouse.execute("DELETE FROM orders WHERE id = 4")  # only the staging table has it now
    if journal == "lost":
        shop.ledger.lose_journal()
    shop.plan(project("odd"), project("even"), *shared())
    shop.assert_loaded(7)


def test_a_reader_waits_for_its_staging_step_without_after(shop):
    shop.plan(stage(), reader(after=[]))
    shop.run(1)
    shop.fail("stage", 2)
    assert shop.ids() == [0]
    shop.assert_loaded(3)


def test_a_table_that_is_cleared_by_project_is_a_staging_table(shop):
    shop.warehouse.execute("ALTER TABLE staged ADD project text")
    steps = [project("even"), project("odd"),
             entry("metadata", name="stage", clear="DELETE FROM staged WHERE project = :project",
                   sql=f"INSERT INTO staged SELECT id, ts, :project FROM ({PROJECT_ORDERS}) o")]
    shop.plan(*steps, reader(enabled=False))
    shop.run(3)
    shop.plan(*steps, reader(clear=CLEAR_SALES))
    shop.assert_loaded(4)
    assert "metadata/even/stage" in shop.restate("reader", begin=0, expect=2).stderr
    shop.restate("reader", "--downstream", begin=0)
    shop.assert_loaded(4)


@pytest.mark.parametrize("steps, words", [
    ([stage(), reader(lookback="1d", clear=CLEAR_SALES)], 'lookback = "1d"'),
    ([stage(lookback="1d", key=["id"]), reader(clear=CLEAR_SALES)], 'lookback = "1d"'),
    ([project("even"), project("odd"), stage("metadata", PROJECT_ORDERS), reader()], "never reach"),
], ids=["the reader's lookback", "the staging step's lookback", "overwritten unread"])
def test_a_plan_that_cannot_give_a_reader_its_window_is_refused(shop, steps, words):
    shop.plan(*steps)
    assert words in shop.call("check", expect=2).stderr
    assert words in shop.run(3, expect=2).stderr
    assert shop.ids("staged") == []


def test_equal_lookbacks_are_right_and_a_reader_that_upserts_is_only_warned(shop):
    shop.plan(stage(lookback="1d", key=["id"]), reader(lookback="1d", clear=CLEAR_SALES))
    assert "warning" not in shop.run(3).stderr
    shop.warehouse.execute("CREATE UNIQUE INDEX sale ON sales (id)")
    shop.plan(stage(lookback="1d", key=["id"]),
              reader(sql=UPSERT.replace("NOTHING", "UPDATE SET ts = excluded.ts")))
    assert "differ in `lookback`" in shop.run(4).stderr
    shop.assert_loaded(5)


@pytest.mark.parametrize("left", [[stage(enabled=False)], []], ids=["disabled", "removed"])
def test_a_reader_does_not_run_without_its_staging_step(shop, left):
    shop.plan(stage(), reader())
    shop.run(2)
    shop.plan(*left, reader())
    assert "`fact/stage`, which stages its windows" in shop.run(4, expect=3).stderr
    assert shop.ids() == [0, 1]
    shop.plan(stage(), reader())
    shop.assert_loaded(5)


def test_a_step_that_would_double_rows_does_not_stage_again(shop):
    both = fact("stage", sql=f"DELETE FROM staged; {FILL}; INSERT INTO other {ORDERS}",
                targets=["other"])
    shop.plan(both)
    shop.run(3)
    shop.plan(both, reader())
    assert "windlass reset fact/stage fact/reader --yes" in shop.run(4, expect=3).stderr
    shop.call("reset", "stage", "reader", "--yes")
    shop.assert_loaded(4)
    assert shop.ids("other") == [0, 1, 2, 3]


def test_a_failure_while_staging_again_is_the_staging_steps(shop):
    shop.plan(stage())
    shop.run(2)
    shop.plan(stage(), reader())
    shop.fail("stage", 3)
    assert shop.ledger.project.states() == {"fact/stage": "failed", "fact/reader": "stopped"}
    shop.assert_loaded(3)


def test_complete_wants_the_staging_table_filled_or_empty(shop):
    shop.plan(stage(), reader())
    shop.run(2)
    shop.fail("stage", 3)
    complete = ["complete", "stage", "--reason", "by hand"]
    assert "have not changed" in shop.call(*complete, expect=2).stderr
    shop.warehouse.execute(f"UPDATE staged SET id = 2, ts = '{noon(2)}'; "
                           "DELETE FROM orders WHERE id = 2")
    shop.call(*complete)
    shop.assert_loaded(4)


def test_prepare_does_not_hand_a_procedure_the_last_window_again(shop):
    shop.plan(stage(), reader("procedure"))
    shop.run(2)
    shop.call("prepare")
    shop.assert_loaded(3)


def test_a_step_that_reads_a_disabled_steps_table_is_warned_of(shop):
    total = fact("total", sql=f"INSERT INTO other SELECT id, ts FROM sales WHERE {IN_WINDOW}")
    shop.plan(fact("copy", query=ORDERS, into="sales", enabled=False), total)
    assert f"windlass restate fact/total --from {day(0)}" in shop.run(2).stderr
    assert "without the rows of `fact/copy`" in shop.restate("total", "--force", begin=1).stderr


def test_verify_finds_a_staging_record_that_is_ahead_of_its_step(shop):
    shop.plan(stage(), reader())
    shop.assert_loaded(2)
    shop.warehouse.execute("UPDATE windlass_receipts SET commits = 9 WHERE step = 'staged/staged'")
    assert "`staged/staged` is ahead" in shop.call("verify", expect=3).stdout


@on("sqlite")
def test_a_reset_leaves_no_rows_of_a_disabled_staging_step_to_its_reader(shop):
    own = {"clear": "DELETE FROM staged WHERE id % 2 = :rest",
           "sql": f"INSERT INTO staged {PROJECT_ORDERS}"}
    projects = [project("even"), project("odd")]
    shop.plan(*projects, entry("metadata", name="stage", **own), reader())
    shop.run(3)
    shop.plan(*projects, entry("metadata", name="stage", enabled=False, **own), reader())
    shop.call("reset", "--yes")
    assert "would read old rows" in shop.run(3, expect=3).stderr
    assert shop.ids() == []


def test_a_reader_that_is_reset_is_warned_of_what_its_staging_step_lacks(shop):
    shop.plan(fact("copy", query=ORDERS, into="other", enabled=False),
              stage(query=f"SELECT id, ts FROM other WHERE {IN_WINDOW}"), reader())
    shop.run(2)
    shop.call("reset", "reader", "--yes")
    said = shop.run(2).stderr
    assert "`fact/reader` loads" in said and "without the rows of `fact/copy`" in said


def test_a_daily_reader_does_not_take_the_half_day_that_a_restate_has_left(shop):
    shop.plan(stage(clear="DELETE FROM other"), reader(align="1d"), top="")
    shop.run(2)
    shop.restate("stage", begin=0, end=0.75)
    shop.call("reset", "reader", "--yes")
    shop.assert_loaded(2)
    assert {event["window_end"] for event in shop.ledger.project.events()
            if event["type"] == "attempt_started" and event["step"] == "fact/reader"} == {day(2)}


def test_a_reader_notices_that_another_host_has_filled_its_table_again(new_project,
                                                                       postgres_warehouse):
    shop = Shop(Ledger(new_project("host"), postgres_warehouse))
    shop.plan(stage(), reader(sql="SELECT pg_advisory_xact_lock_shared(7); "
                                  "INSERT INTO sales SELECT id, ts FROM staged"))
    shop.run(1)
    with closing(shop.warehouse.connect()) as gate:
        gate.cursor().execute("SELECT pg_advisory_lock(7)")
        process = shop.ledger.start(2)
        process.wait_until(lambda: shop.warehouse.value(
            "SELECT count(*) FROM pg_locks WHERE objid = 7 AND NOT granted"))
        # What its restate of the first day would commit.
        shop.warehouse.execute(f"""
            UPDATE staged SET id = 0, ts = '{noon(0)}';
            UPDATE windlass_receipts SET counter = counter + 1, token = 1,
                window_begin = '{day(0)}', window_end = '{day(1)}' WHERE step = 'staged/staged'""")
    assert "stages that again" in process.wait().stderr
    shop.assert_loaded(2)


def test_a_load_without_time_gives_none_to_a_step_that_is_added(shop):
    later = fact("later", query=ORDERS, into="other", start=day(5))
    broken = entry("dimension", name="names", key=["id"], query="SELECT id FROM missing")
    shop.plan(later, broken)
    shop.run(1, expect=1)
    shop.warehouse.execute("CREATE TABLE missing (id integer)")
    shop.plan(later, fact("copy", query=ORDERS, into="sales"), broken)
    shop.assert_loaded(1)


@pytest.mark.parametrize("condition, expect", [("false", 3), ("1 = 0", 3), ("sales.id = s.id", 0)])
def test_a_merge_is_an_upsert_only_if_it_matches_rows(new_project, postgres_warehouse, condition,
                                                      expect):
    shop = Shop(Ledger(new_project("host"), postgres_warehouse))
    merge = reader(sql=f"MERGE INTO sales USING staged AS s ON {condition} "
                       "WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.ts)")
    shop.plan(stage(), merge)
    shop.run(1)
    shop.plan(stage(enabled=False), merge)
    shop.run(2, expect=expect)
    assert shop.ids() == [0]
