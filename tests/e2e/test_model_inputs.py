"""Models, and what other steps and changes do to the tables that they read."""

import pytest

from ledger import IN_WINDOW
from models import BY_TIME, EVENTS, Models, day


@pytest.fixture
def new_models(project, new_database):
    def make(kind="sqlite"):
        made = Models(project, new_database(kind))
        made.arrive((1, 0, 10), (2, 0, 20), (3, 1, 30), (4, 2, 40))
        return made
    return make


@pytest.mark.parametrize("kind", ["view", "table"])
def test_nothing_reads_a_model_in_the_schema_that_it_has_left(new_models, kind):
    models = new_models("postgres")
    models.put("sales", "SELECT id, v FROM events", kind)
    models.put("total", "SELECT sum(v) AS total FROM sales")
    models.put("kept", "SELECT * FROM total", "table")
    models.run()
    models.put("sales", "SELECT id, v * 2 AS v FROM events", kind, 'schema = "marts"')
    assert "`model/total` reads `sales`, which has moved" in models.run(expect=2).stderr
    assert models.rows("events", "count(*)") == [(2,)]

    models.put("total", "SELECT sum(v) AS total FROM marts.sales")
    for _ in range(2):
        assert "`sales` is no longer kept up to date" in models.run(0).stderr
    assert models.rows("kept") == [(120,)]
    models.warehouse.execute("DROP VIEW sales" if kind == "view" else "DROP TABLE sales")
    assert "warning" not in models.run().stderr


def test_a_model_that_stores_what_a_later_step_writes_is_warned_of(new_models):
    models = new_models()
    models.steps.append(
        '[[cube]]\nname = "sums"\nfact = "events"\nby = ["id"]\nmeasures = { v = "sum(v)" }')
    models.put("one", "SELECT 1 AS one")
    models.run()
    models.put("big", "SELECT * FROM sums WHERE v > 15")
    assert "warning" not in models.run().stderr
    models.put("kept", "SELECT * FROM big", "table")
    for log in (models.command("check").stderr, models.run().stderr):
        assert "`model/kept` reads what `cube/sums` writes" in log


def test_an_incremental_model_must_look_back_as_far_as_what_it_reads(new_models):
    models = new_models()
    models.steps = [EVENTS + 'lookback = "3d"']
    models.put("staged", "SELECT * FROM events")
    models.put("sales", f"SELECT * FROM staged WHERE {IN_WINDOW}", "incremental", BY_TIME)
    log = models.run().stderr
    assert "`model/sales` does not look back as far as `fact/events`" in log
    assert 'lookback = "3d"' in log

    models.keys["sales"] += '\nlookback = "3d"'
    models.arrive((5, 0, 50))
    assert "warning" not in models.run().stderr
    assert models.rows("sales") == models.rows("events")


def test_a_view_that_becomes_incremental_writes_nothing_behind_it(new_models):
    models = new_models()
    models.put("sales", "SELECT * FROM events")
    models.run()
    models.put("sales", f"SELECT * FROM events WHERE {IN_WINDOW}", "incremental", BY_TIME)
    assert "warning" not in models.run().stderr + models.run().stderr
    assert models.rows("sales") == models.rows("events")


def test_reset_says_which_models_lose_their_rows_and_asks_for_no_restate(new_models):
    models = new_models()
    models.put("sales", f"SELECT * FROM events WHERE {IN_WINDOW}", "incremental", BY_TIME)
    models.put("versions", "SELECT id, v FROM sales", "history", 'key = ["id"]')
    models.run(2)
    assert "model/versions loses its history" in models.command("reset", "model/versions").stdout
    assert "will empty sales," in models.command("reset", "model/sales", "--yes").stdout
    assert "restate" not in models.run().stderr


def test_a_pattern_finds_a_file_in_upper_case(new_models):
    models = new_models()
    models.put("one", "SELECT 1 AS one")
    models.project.write("models/TOTAL.SQL", "SELECT SUM(V) AS V FROM EVENTS;")
    models.run()
    assert models.rows("total") == [(30,)]


@pytest.mark.parametrize("writer", [
    'sql = "DELETE FROM base WHERE id = 1"',
    'command = ["sqlite3", "{path}", "DELETE FROM base WHERE id = 1"]'])
def test_a_table_is_not_skipped_when_another_step_writes_what_it_reads(new_models, writer):
    models = new_models()
    models.steps = []
    models.put("base", "SELECT 1 AS id, '2020-01-01' AS ts WHERE :window_begin < '2020-01-02'",
               "incremental", BY_TIME)
    models.put("seen", "SELECT id FROM base")
    models.put("kept", "SELECT count(*) AS n FROM seen", "table")
    models.run()
    assert models.rows("kept") == [(1,)]
    models.steps = ['[[fact]]\nname = "erase"\nstart = 2020-01-02\n' +
                    writer.format(path=models.warehouse.path)]
    models.run()
    assert models.rows("kept") == [(0,)]


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mysql"])
def test_an_incremental_model_says_or_mends_that_its_old_rows_lack_a_column(new_models, kind):
    models = new_models(kind)
    sql = f"SELECT * FROM arrivals WHERE {IN_WINDOW}"
    models.put("warned", sql, "incremental", BY_TIME)
    models.put("rebuilt", sql, "incremental", BY_TIME + '\non_change = "rebuild"')
    models.steps = []
    models.run()
    models.warehouse.execute("ALTER TABLE arrivals ADD COLUMN w integer DEFAULT 7")
    for _ in range(2):
        log = models.run().stderr
        assert "old rows of `model/warned`" in log and "has gained columns" in log
        assert "old rows of `model/rebuilt`" not in log
    assert models.rows("rebuilt") == models.rows("arrivals")
    models.command("reset", "model/warned", "--yes")
    assert "old rows" not in models.run().stderr
    assert models.rows("warned") == models.rows("arrivals")


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mysql"])
def test_a_part_of_a_day_never_replaces_that_days_total(new_models, kind):
    models = new_models(kind)
    models.warehouse.insert("arrivals", [(5, "2020-01-01 15:00:00", 5)])
    sql = "SELECT date(ts) AS d, sum(v) AS v FROM events WHERE {} GROUP BY 1"
    models.put("daily", sql.format(IN_WINDOW), "incremental", 'key = ["d"]')
    models.command("run", "--until", "2020-01-01 13:00")
    assert "would replace totals that began before it" in models.run(expect=1).stderr
    assert models.rows("daily", "v") == [(30,)]

    models.put("daily", sql.format("ts >= date(:window_begin) AND ts < :window_end"))
    models.run()
    assert models.rows("daily", "v") == [(30,), (35,)]

    # Windows of whole days need no rounding, also where they overlap.
    models.put("daily", sql.format(IN_WINDOW), "incremental", 'key = ["d"]\nlookback = "2d"')
    models.run()
    assert models.rows("daily", "v") == [(30,), (35,), (40,)]


def test_the_advice_for_a_time_column_of_days_leads_out_of_the_failed_load(new_models):
    models = new_models()
    models.put("daily", f"SELECT date(ts) AS d, sum(v) AS v FROM events WHERE {IN_WINDOW} "
               "GROUP BY 1", "incremental", 'time_column = "d"')
    models.command("run", "--until", "2020-01-01 10:00")
    log = models.command("run", "--until", "2020-01-02 13:00", expect=1).stderr
    assert 'set `align = "1d"` and run `windlass reset model/daily --yes' in log
    models.top = 'align = "1d"'
    models.command("reset", "model/daily", "--yes")
    models.run(3)
    assert models.rows("daily", "v") == [(30,), (30,), (40,)]


def test_a_keyed_model_over_outdated_rows_is_named_until_they_are_reset(new_models):
    models = new_models()
    models.put("sales", f"SELECT * FROM events WHERE {IN_WINDOW}", "incremental", BY_TIME)
    models.put("latest", f"SELECT * FROM sales WHERE {IN_WINDOW}", "incremental",
               'key = ["id"]\non_change = "rebuild"')
    models.run()
    models.put("sales", f"SELECT * FROM events WHERE id > 1 AND {IN_WINDOW}")
    models.run()
    models.command("restate", "model/sales", "--from", day(0), "--downstream")
    assert "old rows of `model/latest`" in models.run().stderr
    models.command("reset", "model/sales", "--yes")
    assert "warning" not in models.run().stderr
    assert models.rows("latest") == models.rows("(SELECT * FROM events WHERE id > 1) AS later")


def test_a_plain_restate_of_a_model_gives_no_warning(new_models):
    models = new_models("sqlite")
    models.put("sales", f"SELECT * FROM events WHERE {IN_WINDOW}", "incremental", BY_TIME)
    models.run(2)
    log = models.command("restate", "model/sales", "--from", day(0), "--to", day(1)).stderr
    assert "model/sales: " in log and "warning" not in log


def test_days_of_two_zones_are_named_as_the_cause(new_models):
    models = new_models("sqlite")
    models.top = 'timezone = "Asia/Tokyo"\nalign = "1d"'
    models.put("daily", f"SELECT date(ts) AS d FROM events WHERE {IN_WINDOW} GROUP BY 1",
               "incremental", 'time_column = "d"')
    models.arrive((8, 1, 1))
    models.run(2)
    models.warehouse.execute("INSERT INTO arrivals VALUES (9, '2020-01-02 20:00:00', 1)")
    assert "the plan (Asia/Tokyo) and the warehouse (UTC) the same `timezone`" in (
        models.run(expect=1).stderr)
