"""Where windows begin and end, and the guards against loading a window twice."""

from datetime import datetime, timedelta, timezone

import pytest

from ledger import DAY, day, days, entry, over


def ends(project):
    return [load["window_end"] for load in project.json("history")]


@pytest.mark.parametrize("top, lag", [("", 10), ('lag = "2h"', 7200)])
def test_the_target_is_the_start_of_the_run_less_lag(ledger, top, lag):
    ledger.plan(ledger.step("a"), top=top)
    before = datetime.now(timezone.utc).replace(microsecond=0)
    ledger.project.run("run")
    end = datetime.fromisoformat(*ends(ledger.project))
    assert before <= end + timedelta(seconds=lag) <= datetime.now(timezone.utc)
    assert end.microsecond == 0
    assert ledger.windows("a") == [(0, days(end))]


@pytest.mark.parametrize("top, end", [
    ("", "2020-01-05T03:47:11Z"),
    ('align = "15m"', "2020-01-05T03:45:00Z"),
    ('align = "1d"', "2020-01-05T00:00:00Z"),
    ('align = "1d"\ntimezone = "America/New_York"', "2020-01-04T05:00:00Z"),
    ('align = "1d"\ntimezone = "Asia/Kolkata"', "2020-01-04T18:30:00Z"),
])
def test_the_target_is_rounded_down(ledger, top, end):
    ledger.plan(ledger.step("a"), top=top)
    ledger.project.run("run", "--until", "2020-01-05T04:47:11.75+01:00")
    assert ledger.windows("a") == [(0, days(end))]


def test_max_window_cuts_a_backlog_into_loads(ledger):
    ledger.plan(*ledger.steps("ab"), top='max_window = "2d"')
    ledger.run(5)
    assert ledger.entries() == over("ab", 0, 2) + over("ab", 2, 4) + over("ab", 4, 5)


def test_a_target_at_or_behind_the_watermarks_loads_nothing(ledger):
    ledger.plan(ledger.step("a"))
    for until in (-1, 2, 2, 1):
        ledger.run(until)
    assert ledger.windows("a") == [(0, 2)]
    assert len(ledger.loads()) == 1


@pytest.mark.parametrize("until", ["2999-01-01T00:00:00Z", "soon", "2020-02-30", "01/02/2020"])
def test_a_bad_until_is_refused(ledger, until):
    ledger.plan(ledger.step("a"))
    assert "--until" in ledger.project.run("run", "--until", until, expect=2).stderr
    assert ledger.entries() == []


def test_a_new_step_draws_level_first(ledger):
    ledger.plan(ledger.step("a"))
    ledger.run(2)
    ledger.plan(ledger.step("a"), ledger.step("b"), ledger.step("c", start=day(1)))
    ledger.run(3)
    assert ledger.entries() == (
        over("a", 0, 2) + over("b", 0, 1) + over("bc", 1, 2) + over("abc", 2, 3))


def test_a_new_project_begins_at_its_own_start(ledger):
    steps = [entry("projects", name="A"), ledger.step("m", phase="metadata"),
             ledger.step("f", each_project=True), ledger.step("g")]
    ledger.plan(*steps)
    ledger.run(2)
    ledger.plan(*steps, entry("projects", name="B", start=day(1)))
    ledger.run(3)
    assert ledger.entries() == (over(["A/m", "A/f", "g"], 0, 2) + over(["B/m", "B/f"], 1, 2)
                                + over(["A/m", "B/m", "A/f", "B/f", "g"], 2, 3))


def test_a_step_switched_back_on_fills_its_gap_with_a_warning(ledger):
    for until, enabled in [(1, True), (2, False), (3, False)]:
        ledger.plan(ledger.step("a", enabled=enabled), ledger.step("b"))
        ledger.run(until)
    assert ledger.project.states() == {"fact/a": "disabled", "fact/b": "completed"}
    ledger.plan(*ledger.steps("ab"))
    log = ledger.run(4).stderr
    assert ledger.windows("a") == [(0, 1), (1, 3), (3, 4)]
    assert ledger.windows("b") == [(0, 1), (1, 2), (2, 3), (3, 4)]
    assert any("fact/b" in line and "restate" in line for line in log.splitlines())


def test_phases_then_ordinals_then_the_file_give_the_order(ledger):
    ledger.plan(ledger.step("e", phase="procedure"), ledger.step("d", ordinal=1),
                ledger.step("b"), ledger.step("c"),
                ledger.step("a", phase="configuration", ordinal=9))
    ledger.run(1)
    assert ledger.entries() == over("abcde", 0, 1)


def test_first_window_and_vars_are_bound(project, warehouse):
    warehouse.execute("CREATE TABLE seen (first integer, one text, two text, three text)")
    project.plan(warehouse, '[vars]\none = "plan"\ntwo = "plan"\nthree = "plan"',
                 entry("projects", name="A", vars={"two": "project", "three": "project"}),
                 entry("metadata", name="m", sql="""INSERT INTO seen VALUES
                       (CASE WHEN :first_window THEN 1 ELSE 0 END, :one, :'two', :three)"""),
                 top='max_window = "1d"')
    text = "it's; -- :one"
    project.run("run", "--until", day(2), "--var", f"three={text}")
    assert warehouse.rows("SELECT * FROM seen ORDER BY first DESC") == [
        (1, "plan", "project", text), (0, "plan", "project", text)]


@pytest.mark.parametrize("start, until, expected", [
    ("2020-03-07T05:00:00Z", "2020-03-10T12:00:00Z", ["03-08T05", "03-09T04", "03-10T04"]),
    ("2020-10-31T04:00:00Z", "2020-11-03T12:00:00Z", ["11-01T04", "11-02T05", "11-03T05"]),
], ids=["spring", "autumn"])
def test_days_follow_the_plans_clock(ledger, start, until, expected):
    ledger.plan(ledger.step("a"), start=start,
                top='timezone = "America/New_York"\nalign = "1d"\nmax_window = "1d"')
    ledger.project.run("run", "--until", until)
    assert ends(ledger.project) == [f"2020-{end}:00:00Z" for end in expected]


@pytest.mark.parametrize("change, before, after", [
    ("2020-03-08T07:00:00Z", -5, -4), ("2020-11-01T06:00:00Z", -4, -5)], ids=["spring", "autumn"])
def test_zoneless_rows_arrive_once_across_a_clock_change(project, warehouse, change, before, after):
    """Rows are written as time passes, on New York's clock, with a run after every third."""
    change = datetime.fromisoformat(change)
    warehouse.execute("""CREATE TABLE sale (id integer, at timestamp);
                         CREATE TABLE loaded (id integer)""")
    start = change - timedelta(hours=3)
    project.plan(warehouse, entry("fact", name="sales", sql="""
        INSERT INTO loaded SELECT id FROM sale WHERE at >= :window_begin AND at < :window_end"""),
                 start=start.isoformat(), options='timezone = "America/New_York"')
    for number in range(36):
        now = start + timedelta(minutes=10 * number)
        clock = now + timedelta(hours=before if now < change else after)
        warehouse.insert("sale", [(number, clock.strftime("%Y-%m-%d %H:%M:%S"))])
        if number % 3 == 2:
            project.run("run", "--until", (now + timedelta(minutes=5)).isoformat())
    assert warehouse.column("SELECT id FROM loaded ORDER BY id") == list(range(36))
    if before > after:
        hour = timedelta(hours=1)
        assert not [end for end in ends(project)
                    if change - hour < datetime.fromisoformat(end) < change + hour]


def test_max_window_steps_over_the_repeated_hour(ledger):
    ledger.plan(ledger.step("a"), start="2020-11-01T04:00:00Z", top='max_window = "30m"',
                options='timezone = "America/New_York"')
    ledger.project.run("run", "--until", "2020-11-01T08:00:00Z")
    assert [end[11:16] for end in ends(ledger.project)] == [
        "04:30", "05:00", "07:00", "07:30", "08:00"]


@pytest.mark.parametrize("time_format, write", [
    ("sql", lambda time: time.strftime("%Y-%m-%d %H:%M:%S")),
    ("sql", lambda time: time.strftime("%Y-%m-%d")),
    ("iso", lambda time: time.strftime("%Y-%m-%dT%H:%M:%S")),
    ("unix", lambda time: int(time.timestamp())),
    ("unix_ms", lambda time: int(time.timestamp()) * 1000),
], ids=["sql", "date-only", "iso", "unix", "unix_ms"])
def test_time_format_puts_each_row_in_its_own_window(project, warehouse, new_database,
                                                     time_format, write):
    source = new_database("sqlite")
    source.execute("CREATE TABLE sale (id integer, at)")
    times = [datetime.fromisoformat(day(0)) + number * DAY / 4 for number in range(12)]
    source.insert("sale", [(number, write(time)) for number, time in enumerate(times)])
    warehouse.execute("CREATE TABLE loaded (id integer)")
    project.plan(warehouse, f'[sources.shop]\nurl = "{source.url}"\ntime_format = "{time_format}"',
                 entry("fact", name="sales", source="shop", into="loaded", query="""
                       SELECT id FROM sale WHERE at >= :window_begin AND at < :window_end"""))
    date_only = write(times[0]) == write(times[1])
    for until, rows in [(0.5, 4 if date_only else 2), (1, 4), (2, 8), (3, 12)]:
        project.run("run", "--until", day(until))
        assert warehouse.column("SELECT id FROM loaded ORDER BY id") == list(range(rows))


@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_a_rename_is_refused_until_it_says_was(ledger, journal):
    ledger.plan(ledger.step("old"))
    ledger.run(1)
    if journal == "lost":
        ledger.lose_journal()
    ledger.plan(ledger.step("new"))
    error = ledger.run(2, expect=3).stderr
    for part in ("fact/old", "fact/new", "was", "forget"):
        assert part in error
    ledger.plan(ledger.step("new", was="old"))
    ledger.run(2)
    ledger.run(3)
    ledger.plan(ledger.step("new"))
    ledger.run(4)
    assert ledger.entries() == [("old", 0, 1), ("new", 1, 2), ("new", 2, 3), ("new", 3, 4)]
    ledger.project.run("verify")


def test_a_project_is_renamed_between_a_failure_and_its_recovery(ledger):
    steps = ledger.steps("mn", phase="metadata")
    ledger.plan(entry("projects", name="A"), *steps)
    ledger.fail("A/n")
    ledger.run(1, expect=1)
    ledger.plan(entry("projects", name="B"), *steps)
    ledger.run(2, expect=3)
    ledger.plan(entry("projects", name="B", was="A"), *steps)
    ledger.run(2)
    assert ledger.entries() == over(["A/m", "B/n"], 0, 1) + over(["B/m", "B/n"], 1, 2)
    ledger.project.run("verify")


def test_forget_lets_a_really_new_step_load_from_its_start(ledger):
    ledger.plan(ledger.step("old"), ledger.step("kept"))
    ledger.run(1)
    ledger.plan(ledger.step("new"), ledger.step("kept"))
    ledger.run(2, expect=3)
    ledger.project.run("forget", "fact/kept", expect=2)
    ledger.project.run("forget", "fact/never", expect=2)
    ledger.project.run("forget", "fact/old")
    ledger.run(2)
    ledger.assert_exactly_once(["new", "kept"], 2)


def test_a_removed_step_goes_on_from_its_watermark_when_it_returns(ledger):
    for until, names in [(1, "ab"), (2, "a"), (3, "ab")]:
        ledger.plan(*ledger.steps(names))
        ledger.run(until)
    assert ledger.windows("b") == [(0, 1), (1, 2), (2, 3)]


@pytest.mark.parametrize("keys, runs", [({}, [1]), ({"rerun": "on_change"}, [1, 2])])
def test_setup_runs_once_unless_it_asks_to_follow_its_text(ledger, keys, runs):
    ledger.warehouse.execute("CREATE TABLE versions (n integer)")
    logs = []
    for until, version in enumerate([1, 1, 2, 2], start=1):
        sql = f"INSERT INTO versions VALUES ({version})"
        ledger.plan(entry("setup", name="s", sql=sql, **keys), ledger.step("a"))
        logs.append(ledger.run(until, "--log-level", "warning").stderr)
    ledger.lose_journal()
    ledger.run(5)
    assert ledger.warehouse.column("SELECT n FROM versions ORDER BY n") == runs
    assert logs[1] == ""
    assert ("setup/s" in logs[2]) == (not keys)


def test_plans_share_a_warehouse_but_not_a_journal(ledger, other_host):
    ledger.plan(ledger.step("a"), name="one")
    ledger.run(2)
    other_host.plan(ledger.step("a"), name="two")
    other_host.run(1)
    assert ledger.windows("a") == [(0, 2), (0, 1)]
    assert "--state" in other_host.run(3, "--state", ledger.project.state, expect=3).stderr
    assert len(ledger.entries()) == 2


@pytest.mark.parametrize("statement", ["COMMIT", "end", "ROLLBACK", "/* ; */ BEGIN"])
def test_a_step_may_not_end_its_transaction(ledger, statement):
    record = ledger.sequences("b")[0]
    ledger.plan(ledger.step("a"), ledger.step("b", sql=f"{record}; {statement}; {record}"))
    assert "fact/b" in ledger.run(1, expect=2).stderr
    assert ledger.entries() == []


def test_a_rename_onto_an_old_receipt_is_refused_until_one_is_forgotten(ledger):
    ledger.plan(*ledger.steps("ab"))
    ledger.run(1)
    ledger.plan(ledger.step("a"))
    ledger.run(2)
    ledger.plan(entry("fact", name="b", was="a", sql=ledger.sequences("a")))
    assert "more than one receipt" in ledger.run(3, expect=3).stderr
    ledger.project.run("forget", "fact/b")
    ledger.run(3)
    assert ledger.windows("a") == [(0, 1), (1, 2), (2, 3)]


def test_the_environment_does_not_change_a_setup_steps_text(ledger):
    setup = entry("setup", name="s", rerun="on_change", sql="INSERT INTO holds VALUES ('north')")
    ledger.plan('[vars]\nsite = "${SITE}"', setup, ledger.step("a"))
    ledger.run(1, env={"SITE": "north"})
    ledger.run(2, env={"SITE": "south"})
    assert ledger.warehouse.value("SELECT count(*) FROM holds") == 1


def test_a_mistyped_var_is_refused(ledger):
    ledger.plan("[vars]\nstore = 1", ledger.step("a"))
    assert "--var stroe" in ledger.run(1, "--var", "stroe=2", expect=2).stderr
    ledger.run(1, "--var", "store=2")


def test_a_changed_timezone_is_told_before_it_repeats_hours(project, new_database):
    source, warehouse = new_database("sqlite"), new_database("sqlite")
    source.execute("CREATE TABLE sale AS SELECT 1 AS id, '2020-01-01 22:00:00' AS at")

    def run(zone, until):
        project.plan(warehouse, f'[sources.shop]\nurl = "{source.url}"\ntimezone = "{zone}"',
                     entry("fact", name="sales", source="shop", into="sale", create=True,
                           query="""
                           SELECT * FROM sale WHERE at >= :window_begin AND at < :window_end"""))
        project.run("requeue")  # any command may be the first to see the plan
        return project.run("run", "--until", day(until)).stderr

    assert "timezone" not in run("UTC", 1)
    said = run("America/New_York", 2)
    assert said.index("windlass reset fact/sales --yes") < said.index("Load 2")
    project.run("reset", "fact/sales", "--yes")
    assert "timezone" not in run("America/New_York", 3)
    assert warehouse.column("SELECT id FROM sale") == [1]
