"""Steps that do not wait for each other: `on_failure = "isolate"`, `align` and `--select`."""

import re
import shlex
from datetime import datetime, timedelta, timezone

import pytest

from feeds import ISOLATE, Feeds, as_hour, fact, hour
from harness import SqliteDatabase, wait_for
from harness.service import Service
from ledger import IN_WINDOW
from models import Models

STAGE_CAN_FAIL = """checks = "SELECT * FROM broken WHERE name = 'stage'"\n"""


def staging_pair(reader_keys=""):
    return [f"""
        [[fact]]
        name = "stage"
        sql = "DELETE FROM staged; INSERT INTO staged SELECT * FROM arrivals WHERE {IN_WINDOW}"
        """, """
        [[fact]]
        name = "b"
        sql = "INSERT INTO b SELECT * FROM staged"
        checks = "SELECT * FROM broken WHERE name = 'b'"
        """ + reader_keys]


def test_a_source_is_down_for_fifty_runs(project, postgres_warehouse, new_postgres, new_database):
    server = new_postgres()
    vendor, app = server.create_database(), new_database("sqlite")
    vendor.execute("CREATE TABLE prices (id integer, ts timestamptz)")
    vendor.insert("prices", [(n, hour(n + 0.5) + "Z") for n in range(100)])
    app.execute("CREATE TABLE users (id integer PRIMARY KEY, visits integer)")
    feeds = Feeds(project, postgres_warehouse)
    project.write("models/priced.sql", "SELECT count(*) AS n FROM a JOIN b USING (id)")
    project.write("models/visits.sql", "SELECT sum(visits) AS n FROM users")
    feeds.write(
        f'[sources.vendor]\nurl = "{vendor.url}"\n[sources.app]\nurl = "{app.url}"',
        '[[mirror]]\nname = "app"\nsource = "app"',
        f'[[fact]]\nname = "a"\nsource = "vendor"\ninto = "a"\n'
        f'query = "SELECT * FROM prices WHERE {IN_WINDOW}"',
        fact("b"), fact("c", "a"),
        '[[model]]\nfile = "models/*.sql"\nmaterialize = "table"',
        top=ISOLATE + 'max_window = "10h"\nretry = { retries = 1, interval = "10ms" }')
    feeds.run(1)

    server.stop()
    sizes = []
    for now in range(2, 52):
        app.execute(f"INSERT INTO users VALUES ({now}, 1)")
        stderr = feeds.run(now, expect=1).stderr
        assert "the source `vendor` cannot be used" in stderr
        assert now == 2 or "warning" not in stderr
        feeds.assert_loaded(a=1, b=now, c=1)
        assert postgres_warehouse.value("SELECT n FROM visits") == now - 1
        if now in (11, 21, 41, 51):
            sizes.append(len(project.events()))
    assert sizes[1] - sizes[0] == sizes[3] - sizes[2]
    assert feeds.windows("a") == [(0, 1)] + [(1, 2)] * 50
    assert project.states() == {
        "mirror/app": "completed", "fact/a": "failed", "fact/b": "completed", "fact/c": "stopped",
        "model/priced": "stopped", "model/visits": "completed"}

    server.start()
    before = len(feeds.attempts())
    feeds.run(52)
    assert [attempt for attempt in feeds.attempts()[before:]
            if attempt[0] in ("fact/a", "fact/b")] == [
        ("fact/a", 1, 2), ("fact/b", 51, 52), *(("fact/a", n, n + 10) for n in range(2, 52, 10))]
    feeds.assert_loaded(a=52, b=52, c=52)
    assert postgres_warehouse.value("SELECT n FROM priced") == 52
    assert postgres_warehouse.rows("SELECT * FROM users ORDER BY id") == app.rows(
        "SELECT * FROM users ORDER BY id")
    assert set(project.states().values()) == {"completed"}
    project.run("verify")


def test_by_default_a_failure_stops_all_and_isolate_can_be_turned_on_after_it(feeds):
    steps = [fact("a"), fact("b"), fact("c", "a")]
    feeds.write(*steps, top="")
    feeds.fail("a")
    feeds.run(1, expect=1)
    feeds.run(2, expect=1)
    feeds.assert_loaded(a=0, b=0, c=0)
    feeds.write(*steps)
    feeds.run(3, expect=1)
    feeds.assert_loaded(a=0, b=3, c=0)
    feeds.write(*steps, top="")
    feeds.fail()
    feeds.run(4)
    feeds.assert_loaded(a=4, b=4, c=4)
    assert feeds.windows("a")[:4] == [(0, 1)] * 4


def test_after_holds_a_step_back_across_phases(feeds):
    feeds.write(fact("a").replace("[[fact]]", "[[configuration]]"),
                fact("b", keys='after = ["a"]'), fact("c"))
    feeds.fail("a")
    feeds.run(2, expect=1)
    feeds.assert_loaded(a=0, b=0, c=2)


@pytest.mark.parametrize("top", ["", ISOLATE])
def test_a_reader_waits_for_its_writer_whatever_after_says(feeds, top):
    feeds.write(fact("a"), fact("b", "a", "after = []"), top=top + "jobs = 2")
    feeds.fail("a")
    feeds.run(2, expect=1)
    feeds.fail()
    feeds.run(3)
    feeds.assert_loaded(a=3, b=3)


def test_a_step_that_prunes_a_table_waits_for_its_readers(feeds):
    feeds.write(fact("a"), fact("b", "a"),
                '[[fact]]\nname = "prune"\nsql = "DELETE FROM a WHERE ts < :window_end"')
    feeds.fail("b")
    feeds.run(2, expect=1)
    feeds.run(3, expect=1)
    feeds.fail()
    feeds.run(4)
    feeds.assert_loaded(a=0, b=4)


@pytest.mark.parametrize("lose_journal", [False, True])
def test_a_staged_window_waits_for_its_failed_reader(feeds, lose_journal):
    feeds.write(*staging_pair(), fact("c"))
    feeds.fail("b")
    for now in (1, 2, 3):
        feeds.run(now, expect=1)
        if lose_journal:
            feeds.project.state.rename(feeds.project.folder / f"lost{now}")
    feeds.assert_loaded(staged=1, b=0, c=3)
    feeds.fail()
    feeds.run(4)
    feeds.assert_loaded(b=4, c=4)


def test_a_failed_step_can_be_discarded_or_completed(feeds):
    feeds.write(fact("a"), fact("b"), fact("c", "a"))
    feeds.fail("a")
    feeds.run(1, expect=1)
    feeds.run(2, expect=1)
    feeds.warehouse.execute("INSERT INTO a SELECT * FROM arrivals WHERE id = 0")
    feeds.project.run("complete", "fact/a", "--reason", "by hand")
    feeds.run(2, expect=1)
    feeds.assert_loaded(a=1, b=2, c=1)
    assert "fact/c skips" in feeds.project.run("discard", "--yes").stdout
    feeds.fail()
    feeds.run(3)
    for name in "ac":
        assert feeds.warehouse.column(f"SELECT id FROM {name} ORDER BY id") == [0, 2]
    feeds.project.run("restate", "fact/a", "--from", hour(1), "--to", hour(2), "--downstream")
    feeds.assert_loaded(a=3, b=3, c=3)


def test_a_failed_step_can_be_reset_alone(feeds):
    feeds.write(fact("a"), fact("b"), fact("c", "a"))
    feeds.run(1)
    feeds.fail("a")
    feeds.run(2, expect=1)
    feeds.project.run("reset", "fact/a", "--yes")
    feeds.fail()
    feeds.run(3)
    feeds.assert_loaded(a=3, b=3, c=3)
    assert feeds.windows("b") == [(0, 1), (1, 2), (2, 3)]


def test_with_manual_resume_only_the_failed_step_waits_for_an_operator(feeds):
    feeds.write(fact("a"), fact("b"), top=ISOLATE + 'resume = "manual"')
    feeds.fail("a")
    feeds.run(1, expect=1)
    feeds.fail()
    assert "waits for `requeue`" in feeds.run(2, "--dry-run").stdout
    assert "windlass requeue" in feeds.run(2, expect=3).stderr
    feeds.assert_loaded(a=0, b=2)
    feeds.project.run("requeue")
    feeds.run(3)
    feeds.assert_loaded(a=3, b=3)


def test_a_command_in_doubt_holds_back_only_what_depends_on_it(feeds):
    feeds.write("""
        [[fact]]
        name = "send"
        command = 'echo $WINDLASS_KEY >> keys; test -e mended || sleep 60'
        timeout = "500ms"
        reads = []
        targets = []
        """, fact("a", keys='after = ["send"]'), fact("b"))
    feeds.run(1, expect=3)
    assert "in doubt" in feeds.run(2, expect=3).stderr
    feeds.assert_loaded(a=0, b=2)
    feeds.project.write("mended", "")
    feeds.project.run("requeue", "fact/send")
    feeds.run(3)
    feeds.assert_loaded(a=3, b=3)
    first, again, *_ = (feeds.project.folder / "keys").read_text().split()
    assert first == again


def test_only_the_cube_of_a_failed_step_waits(feeds):
    def cube(name):
        return f"""
            [[cube]]
            name = "{name}_cube"
            fact = "{name}"
            by = ["id"]
            measures = {{ n = "count(*)" }}
            """

    feeds.write(fact("a"), fact("b"), cube("a"), cube("b"))
    feeds.run(1)
    feeds.fail("a")
    feeds.run(2, expect=1)
    feeds.run(3, expect=1)
    states = feeds.project.states()
    assert (states["cube/a_cube"], states["cube/b_cube"]) == ("stopped", "completed")
    assert feeds.warehouse.value("SELECT sum(n) FROM b_cube") == 3
    feeds.fail()
    feeds.run(3)
    assert feeds.warehouse.value("SELECT sum(n) FROM a_cube") == 3


def test_the_others_stay_fresh_while_a_step_catches_up_under_serve(project, sqlite_warehouse):
    app = SqliteDatabase(project.folder / "app.db")
    app.execute("CREATE TABLE users (id integer PRIMARY KEY)")
    start = (datetime.now(timezone.utc) - timedelta(hours=500)).strftime("%Y-%m-%dT%H:%M:%SZ")
    now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    project.plan(sqlite_warehouse, f'[sources.app]\nurl = "{app.url}"',
                 '[[mirror]]\nname = "app"\nsource = "app"', f"""
        [[fact]]
        name = "slow"
        start = {start}
        command = "echo >> windows; sleep 0.2"
        idempotent = true
        reads = []
        targets = []
        """, '[schedule]\nevery = "200ms"', start=now,
                 top=ISOLATE + 'lag = "0s"\nalign = "100ms"\nmax_window = "1h"')
    Service(project)
    windows = project.folder / "windows"
    wait_for(windows.exists, "the first window")
    for user in (1, 2):
        app.execute(f"INSERT INTO users VALUES ({user})")
        wait_for(lambda n=user: sqlite_warehouse.value("SELECT count(*) FROM users") == n, "a row")
    assert len(windows.read_text()) < 500


@pytest.mark.parametrize("top", ["", ISOLATE])
def test_a_daily_step_holds_back_only_what_depends_on_it(feeds, top):
    feeds.write(fact("a", keys='align = "1d"'), fact("b"), fact("c", "a"),
                top=top + 'max_window = "12h"')
    assert "warning" not in feeds.run(13).stderr
    feeds.assert_loaded(a=0, b=13, c=0)
    assert "warning" not in feeds.run(50).stderr
    feeds.assert_loaded(a=48, b=50, c=48)
    assert feeds.windows("a") == [(0, 24), (24, 48)]
    assert max(end - begin for begin, end in feeds.windows("b") + feeds.windows("c")) == 12
    assert "Nothing to load" in feeds.run(50).stderr
    feeds.project.run("verify")


def test_a_daily_step_keeps_to_the_plans_days_across_a_clock_change(feeds):
    feeds.project.plan(feeds.warehouse, fact("a", keys='align = "1d"'), fact("b"),
                       top='timezone = "Europe/Berlin"\nmax_window = "1h"',
                       start="2020-10-23T22:00:00Z")
    feeds.project.run("run", "--until", "2020-10-26 05:00")
    assert [end - begin for begin, end in feeds.windows("a")] == [24, 25]


def test_a_staging_step_keeps_pace_with_its_daily_reader(feeds):
    feeds.write(*staging_pair('align = "1d"'), fact("c"), top='max_window = "6h"')
    for now in (5, 30, 50):
        feeds.run(now)
    feeds.assert_loaded(b=48, c=50)
    assert feeds.windows("stage") == [(0, 24), (24, 48)]


def test_a_daily_model_is_built_once_a_day(project, sqlite_warehouse):
    models = Models(project, sqlite_warehouse)
    models.arrive((1, 0, 10), (2, 1, 20))
    models.put("daily", "SELECT count(*) AS n FROM events", "table", 'align = "1d"')
    models.run()
    models.command("run", "--until", hour(47))
    assert (len(models.rows("events")), models.rows("daily")) == (2, [(1,)])
    models.run()
    assert models.rows("daily") == [(2,)]


def test_select_runs_only_those_steps_and_the_rest_catch_up(feeds):
    feeds.write(fact("a"), fact("b"), fact("c", "a"), top="")
    stderr = feeds.run(1, "--select", "fact/b", "c").stderr
    assert "`fact/c` is held back" in stderr and "`fact/a`, which is not selected" in stderr
    feeds.assert_loaded(a=0, b=1, c=0)
    assert feeds.project.states()["fact/a"] == "queued"
    assert "warning" not in feeds.run(2, "--select", "+fact/c").stderr
    feeds.assert_loaded(a=2, b=1, c=2)
    feeds.run(3, "--select", "fact/a+")
    feeds.assert_loaded(a=3, b=1, c=3)
    feeds.run(4, "--select", "fact/[ab]")
    feeds.assert_loaded(a=4, b=4, c=3)
    feeds.run(5)
    feeds.assert_loaded(a=5, b=5, c=5)


def test_select_refuses_what_matches_no_enabled_step(feeds):
    feeds.write(fact("a"), fact("b", keys="enabled = false"))
    for word, message in [("fact/aa", "matches no step"), ("model/*+", "matches no step"),
                          ("+", "matches no step"), ("b", "`fact/b`, which is disabled")]:
        assert message in feeds.run(1, "--select", "fact/a", word, expect=2).stderr
    feeds.assert_loaded(a=0)


def test_select_goes_round_a_failed_load_whose_window_is_kept(feeds):
    feeds.write(fact("a"), fact("b"), top="")
    feeds.fail("a")
    feeds.run(1, expect=1)
    feeds.run(2, "--select", "b")
    feeds.assert_loaded(a=0, b=2)
    assert feeds.project.states()["fact/a"] == "failed"
    feeds.fail()
    feeds.run(3)
    feeds.assert_loaded(a=3, b=3)
    assert feeds.windows("a")[:2] == [(0, 1), (0, 1)]


def test_a_selected_staging_step_stages_one_window(feeds):
    feeds.write(*staging_pair(), top='max_window = "1h"')
    assert "`fact/b`, which is not selected" in feeds.run(3, "--select", "stage").stderr
    feeds.assert_loaded(staged=1, b=0)
    feeds.run(3)
    feeds.assert_loaded(b=3)


def test_select_rebuilds_one_changed_model(project, sqlite_warehouse):
    models = Models(project, sqlite_warehouse)
    models.arrive((1, 0, 10), (2, 1, 20))
    models.put("total", "SELECT sum(v) AS v FROM events", "table")
    models.put("twice", "SELECT 2 * v AS v FROM total", "table")
    models.run()
    models.put("total", "SELECT sum(v) + 1 AS v FROM events")
    models.put("fresh", "SELECT v FROM total", "table")
    models.run(1, "--select", "model/total", "model/fresh")
    assert [models.rows(name) for name in ("total", "fresh", "twice")] == [
        [(11,)], [(11,)], [(20,)]]
    models.run(0)
    assert models.rows("twice") == [(62,)]


def test_a_dry_run_says_why_each_step_would_run_or_wait(feeds):
    feeds.write(fact("a"), fact("b", keys='align = "1d"'), fact("c", "b"))
    feeds.fail("a")
    feeds.run(1, expect=1)
    rows = feeds.project.json("run", "--dry-run", "--until", hour(2))
    assert [(row["step"], row["why"]) for row in rows] == [
        ("fact/a", "is tried again"), ("fact/a", "has new time"),
        ("fact/b", "waits for its next `align` boundary"),
        ("fact/c", "waits for `fact/b`, which waits for its next `align` boundary")]
    text = feeds.run(30, "--dry-run", "--select", "c").stdout
    assert "fact/c at 2020-01-01T00:00:00Z waits for `fact/b`, which is not selected" in text


def test_init_writes_isolate(project):
    project.run("init")
    assert 'on_failure = "isolate"' in (project.folder / "windlass.toml").read_text()


def cube_on(table):
    return f'[[cube]]\nname = "counts"\nfact = "{table}"\nby = ["id"]\nmeasures.n = "count(*)"'


@pytest.mark.parametrize("maker", [
    '[[model]]\nfile = "m.sql"\nmaterialize = "table"',
    '[[fact]]\nname = "m"\ncsv = "m.csv"\ninto = "m"\ncreate = true'])
def test_a_cube_waits_for_the_table_that_a_daily_step_has_yet_to_make(feeds, maker):
    feeds.project.write("m.sql", "SELECT 1 AS id")
    feeds.project.write("m.csv", "id\n1\n")
    feeds.write(fact("a"), maker + '\nalign = "1d"', cube_on("m"), top='max_window = "6h"')
    feeds.run(12)
    feeds.run(25)
    assert feeds.warehouse.value("SELECT n FROM counts") == 1


def test_a_cube_that_was_not_selected_is_behind(feeds):
    feeds.write(fact("a"), cube_on("a"))
    feeds.run(1)
    feeds.run(2, "--select", "a")
    assert feeds.project.steps()["cube/counts"]["why"] == "not_selected"
    feeds.run(2)
    assert not any(step["behind"] for step in feeds.project.steps().values())


def test_a_chain_of_staging_steps_before_a_daily_step_is_not_behind(feeds):
    stage, reader = staging_pair('align = "1d"')
    feeds.write(stage.replace("staged", "a"),
                '[[fact]]\nname = "on"\n'
                'sql = "DELETE FROM staged; INSERT INTO staged SELECT * FROM a"',
                reader, fact("c"))
    feeds.run(36)
    feeds.assert_loaded(b=24, c=36)
    assert not any(step["behind"] for step in feeds.project.steps().values())


def test_select_says_which_other_steps_a_waiting_reset_takes(feeds):
    feeds.write(fact("a"), fact("b"), fact("c"))
    feeds.run(1)
    feeds.project.run("reset", "a", "--yes")
    assert "also takes `fact/a`, which" in feeds.run(2, "--select", "b").stderr
    feeds.run(2)
    feeds.assert_loaded(a=2, b=2, c=2)


def test_discard_names_a_daily_reader_that_will_lack_the_rows(feeds):
    daily = f'align = "1d"\nclear = "DELETE FROM b WHERE {IN_WINDOW}"'
    feeds.write(fact("a"), fact("b", "a", daily), fact("c"))
    feeds.fail("a")
    feeds.run(6, expect=1)
    said = feeds.project.run("discard", "--yes").stdout
    assert "fact/b skips nothing, and will load that time without" in said and "fact/c" not in said

    def incomplete():
        return [(span["step"], as_hour(span["begin"]), as_hour(span["end"]), span["reason"])
                for span in feeds.project.json("coverage", "--status", "incomplete")]

    assert incomplete() == []
    feeds.fail()
    feeds.run(24)
    assert feeds.warehouse.column("SELECT id FROM b ORDER BY id") == list(range(6, 24))
    assert incomplete() == [("fact/b", 0, 6, "loaded without the rows of `fact/a`")]
    assert "incomplete" in feeds.project.run("coverage").stdout
    assert "incomplete" not in feeds.project.run("coverage", "--format", "csv").stdout
    page = feeds.project.run("report", "--out", "-").stdout
    assert "loaded without the rows of fact/a" in page
    feeds.project.run(*shlex.split(re.search("To fill it: <code>windlass (.*?)</code>", page)[1]))
    feeds.assert_loaded(a=24, b=24)
    assert incomplete() == []


def test_a_daily_reader_gets_whole_days_from_a_restated_staging_step(feeds):
    stage, reader = staging_pair('align = "1d"')
    feeds.write(fact("a"), stage.replace("arrivals", "a"), reader)
    feeds.fail("a")
    feeds.run(6, expect=1)
    feeds.project.run("discard", "--yes")
    feeds.fail()
    feeds.project.run("restate", "a", "stage", "--from", hour(0), "--to", hour(6))
    feeds.run(12)
    feeds.assert_loaded(a=12, b=0)
    feeds.run(24)
    feeds.assert_loaded(a=24, b=24)
    assert feeds.windows("b") == [(0, 24)]


def test_a_reader_that_gets_an_align_keeps_staged_rows_that_the_source_has_dropped(feeds):
    feeds.write(*staging_pair())
    feeds.fail("b")
    feeds.run(6, expect=1)
    feeds.fail()
    feeds.warehouse.execute("DELETE FROM arrivals WHERE id < 6")
    feeds.write(*staging_pair('align = "1d"'))
    feeds.run(24)
    feeds.assert_loaded(b=24)
    assert feeds.windows("b") == [(0, 6), (0, 6), (6, 24)]


def test_a_failed_staging_step_waits_for_the_new_boundary_of_its_reader(feeds):
    stage = staging_pair()[0] + STAGE_CAN_FAIL
    feeds.write(stage, staging_pair()[1])
    feeds.fail("stage")
    feeds.run(6, expect=1)
    feeds.fail()
    feeds.write(stage, staging_pair('align = "1d"')[1])
    feeds.run(12, expect=1)
    feeds.run(24)
    feeds.assert_loaded(b=24)
    assert feeds.windows("b") == [(0, 24)]


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_reader_that_was_to_go_first_waits_for_a_step_that_it_now_reads(feeds, new_database,
                                                                          mirrored):
    table, writer = "a", fact("a")
    if mirrored:
        app = new_database("sqlite")
        app.execute("CREATE TABLE m (id integer PRIMARY KEY); INSERT INTO m VALUES (0), (1)")
        table = "m"
        writer = f'[sources.app]\nurl = "{app.url}"\n[[mirror]]\nname = "app"\nsource = "app"'
    stage, reader = staging_pair()
    feeds.write(stage, reader, top="")
    feeds.run(1)
    feeds.fail("b")
    feeds.run(2, expect=1)
    feeds.project.state.rename(feeds.project.folder / "lost")
    feeds.write(stage, reader, fact("c", "staged"), top="")
    feeds.run(2, expect=1)
    feeds.fail()
    joining = reader.replace("FROM staged", f"FROM staged WHERE id IN (SELECT id FROM {table})")
    feeds.write(writer, stage, joining, fact("c", "staged"), top="")
    feeds.run(2)
    feeds.assert_loaded(b=2, c=2)


def test_a_cube_does_not_wait_for_a_window_that_no_step_needs_staged_again(feeds):
    stage, reader = staging_pair('targets = ["b"]')
    stage += STAGE_CAN_FAIL
    feeds.write(stage, reader)
    feeds.run(1)
    feeds.run(2)
    feeds.project.run("reset", "b", "--yes")
    feeds.fail("stage")
    feeds.run(2, expect=1)
    feeds.write(stage, reader, cube_on("staged"))
    feeds.run(0)
    assert feeds.warehouse.rows("SELECT id, n FROM counts") == [(1, 1)]


def test_a_selected_cube_says_that_a_failed_step_holds_it_back(feeds):
    feeds.write(fact("a"), cube_on("a"))
    feeds.run(1)
    feeds.fail("a")
    feeds.run(2, expect=1)
    feeds.write(fact("a"), cube_on("a").replace("count(*)", "sum(id)"))
    assert "`cube/counts` is held back" in feeds.run(2, "--select", "counts").stderr


def test_coverage_shows_a_gap_that_another_host_made_in_place_of_a_lost_commit(feeds):
    feeds.write(fact("a"), fact("b"), top="")
    feeds.run(1)
    other = ("--state", "other")
    feeds.fail("a")
    feeds.run(2, *other, expect=1)
    before = feeds.warehouse.copy()
    feeds.fail("b")
    feeds.run(3, expect=1)
    feeds.warehouse.restore(before)
    feeds.project.run("discard", "--yes", *other)
    feeds.fail()
    feeds.run(3)
    assert feeds.warehouse.column("SELECT id FROM a ORDER BY id") == [0, 2]
    assert [(span["step"], as_hour(span["begin"]), as_hour(span["end"]))
            for span in feeds.project.json("coverage", "--status", "gap")] == [
        ("fact/a", 1, 2), ("fact/b", 1, 2)]


def test_a_gap_does_not_reach_past_a_step_that_empties_the_table(feeds):
    stage = staging_pair()[0]
    failing = stage.replace('"stage"', '"first"') + 'checks = "SELECT * FROM broken"'
    feeds.write(failing, fact("a", "staged"), stage, fact("b", "staged"))
    feeds.fail("first")
    feeds.run(2, expect=1)
    feeds.project.run("discard", "--yes")
    feeds.fail()
    feeds.run(4)
    feeds.assert_loaded(b=4)
    spans = feeds.project.json("coverage", "--status", "gap", "--status", "incomplete")
    assert [(span["step"], span["cover"]) for span in spans] == [
        ("fact/first", "gap"), ("fact/a", "gap")]


def test_a_failed_window_is_cut_to_a_new_max_window(feeds):
    feeds.write(fact("a"), fact("b"))
    feeds.fail("a")
    feeds.run(4, expect=1)
    feeds.fail()
    feeds.write(fact("a"), fact("b"), top=ISOLATE + 'max_window = "2h"')
    feeds.run(4)
    assert feeds.windows("a") == [(0, 4), (0, 2), (2, 4)]
    feeds.assert_loaded(a=4, b=4)


def test_a_failed_reader_keeps_its_window_from_a_staging_step_two_places_on(feeds):
    def pair(name, keys=""):
        return (f'[[fact]]\nname = "stage_{name}"\nsql = "DELETE FROM staged; INSERT INTO staged '
                f'SELECT * FROM arrivals WHERE {IN_WINDOW}"\n{keys}', fact(name, "staged", keys))
    feeds.write(*pair("a"), *pair("b", 'start = "2021-01-01"'), *pair("c"))
    feeds.fail("a")
    feeds.run(2, expect=1)
    feeds.fail()
    feeds.run(2)
    feeds.assert_loaded(a=2, c=2)
    assert feeds.windows("stage_a") == [(0, 2)]


def test_a_failed_staging_step_is_cut_only_at_the_boundaries_of_its_reader(feeds):
    stage, reader = staging_pair('align = "1d"')
    stage += STAGE_CAN_FAIL
    feeds.write(stage, reader)
    feeds.fail("stage")
    feeds.run(48, expect=1)
    feeds.fail()
    feeds.write(stage, reader, top=ISOLATE + 'max_window = "5h"')
    feeds.run(48)
    assert feeds.windows("b") == [(0, 24), (24, 48)]
