"""A failed window is finished from the failed step, and then the run catches up."""

import time
from datetime import datetime, timezone

import pytest

from ledger import day, days, entry, over

CONFIGURATION = [f"c{n}" for n in range(25)]
ITEMS = [f"m{n}" for n in range(24)]
FACTS = [f"f{n}" for n in range(6)]
EVERY_STEP = CONFIGURATION + [f"{project}/{item}" for project in "AB" for item in ITEMS] + FACTS


@pytest.fixture
def nightly(ledger):
    """A plan of the usual size that has loaded its first day. `f3` has 13 sequences."""
    ledger.warehouse.execute("CREATE TABLE scratch (sequence integer)")
    record, _, trap = ledger.sequences("f3")
    long_one = [record, *(f"INSERT INTO scratch VALUES ({n})" for n in range(2, 13)), trap]
    ledger.project.write("sql/f3.sql", "".join(f"{sql};\n" for sql in long_one))
    ledger.plan(entry("projects", name="A"), entry("projects", name="B"),
                # Facts come first in the file: the phases decide the order.
                *ledger.steps(FACTS[:3]), entry("fact", name="f3", file="sql/f3.sql"),
                *ledger.steps(FACTS[4:]), *ledger.steps(ITEMS, phase="metadata"),
                *ledger.steps(CONFIGURATION, phase="configuration"), top='lag = "0s"')
    ledger.run(1)
    assert ledger.entries() == over(EVERY_STEP, 0, 1)
    ledger.warehouse.execute("DELETE FROM scratch")
    return ledger


def last_update(ledger, window, *arguments):
    """{project: (item, status)}, of rows that must all show `window`."""
    rows = ledger.project.json("status", "--table", "last-update", *arguments)
    assert [row["project"] for row in rows] == ["*", "CONFIGURATION", "A", "B"]
    for row in rows:
        assert (days(row["window_begin"]), days(row["window_end"])) == window
        if row["status"] == 1:
            assert days(row["process_begin"]) <= days(row["process_end"])
    return {row["project"]: (row["item"], row["status"]) for row in rows}


def recover_and_catch_up(ledger, failed_step):
    """What both stories share: load 2 has failed, and the next run is left to itself."""
    ledger.fix()
    before = days(datetime.now(timezone.utc).replace(microsecond=0))
    log = ledger.project.run("run").stderr
    now = ledger.loads()[-1][3]
    assert before <= now <= days(datetime.now(timezone.utc))

    for text in (log, (ledger.project.state / "windlass.log").read_text()):
        line, = [line for line in text.splitlines() if "Recovering" in line]
        assert day(1) in line and day(2) in line and failed_step in line
    assert ledger.entries() == (
        over(EVERY_STEP, 0, 1) + over(EVERY_STEP, 1, 2) + over(EVERY_STEP, 2, now))
    assert ledger.loads() == [("regular", "completed", 0, 1), ("regular", "completed", 1, 2),
                              ("catch-up", "completed", 2, now)]
    assert [load["recoveries"] for load in ledger.project.json("history")] == [0, 1, 0]
    done = {"*": (6, 1), "CONFIGURATION": (25, 1), "A": (24, 1), "B": (24, 1)}
    assert last_update(ledger, (1, 2), "--load", 2) == done
    assert last_update(ledger, (2, now)) == done
    ledger.project.run("verify")


def test_failure_in_metadata(nightly):
    nightly.fail("A/m9")
    nightly.run(2, expect=1)
    assert nightly.entries() == over(EVERY_STEP, 0, 1) + over(EVERY_STEP[:25 + 9], 1, 2)
    assert last_update(nightly, (1, 2)) == {
        "*": (0, 0), "CONFIGURATION": (25, 1), "A": (9, 0), "B": (0, 0)}
    assert list(nightly.project.states().values()) == (
        ["completed"] * 34 + ["failed"] + ["stopped"] * (len(EVERY_STEP) - 35))

    recover_and_catch_up(nightly, "metadata/A/m9")


def test_failure_in_facts(nightly):
    nightly.fail("f3")
    error = nightly.run(2, expect=1).stderr
    for text in (error, (nightly.project.state / "windlass.log").read_text()):
        for part in ("fact/f3", "sequence 13", "sql/f3.sql:13", "INSERT INTO trap", "sprung",
                     "windlass run"):
            assert part in text
    assert nightly.entries() == over(EVERY_STEP, 0, 1) + over(EVERY_STEP[:-3], 1, 2)
    assert nightly.warehouse.rows("SELECT * FROM scratch") == []
    assert last_update(nightly, (1, 2)) == {
        "*": (3, 0), "CONFIGURATION": (25, 1), "A": (24, 1), "B": (24, 1)}
    step = nightly.project.steps()["fact/f3"]
    assert (step["state"], step["sequence"], step["attempts"]) == ("failed", 13, 1)
    assert step["watermark"] == day(1) and "sprung" in step["error"]

    recover_and_catch_up(nightly, "fact/f3")
    assert sorted(nightly.warehouse.column("SELECT * FROM scratch")) == sorted([*range(2, 13)] * 2)


def test_the_recovery_itself_fails(ledger):
    ledger.plan(*ledger.steps("abc"))
    for failing, until, done in [("b", 1, "a"), ("b", 2, "a"), ("c", 3, "ab")]:
        ledger.fail(failing)
        ledger.run(until, expect=1)
        assert ledger.entries() == over(done, 0, 1)
        assert ledger.loads() == [("regular", "failed", 0, 1)]
    ledger.fix()
    ledger.run(4)
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 4)
    assert [load["recoveries"] for load in ledger.project.json("history")] == [3, 0]


def test_the_catch_up_fails(ledger):
    ledger.plan(*ledger.steps("ab"))
    ledger.fail("b")
    ledger.run(1, expect=1)
    ledger.fail("a")
    ledger.run(2, expect=1)
    assert ledger.loads() == [("regular", "completed", 0, 1), ("catch-up", "failed", 1, 2)]
    ledger.fix()
    ledger.run(3)
    assert ledger.entries() == over("ab", 0, 1) + over("ab", 1, 2) + over("ab", 2, 3)


def test_the_sql_is_corrected_in_between(ledger):
    ledger.plan(ledger.step("a"), entry("fact", name="b", file="b.sql"))
    record = ledger.sequences("b")[0]
    ledger.project.write("b.sql", record.replace("INTO ledger", "INTO legder"))
    assert "legder" in ledger.run(1, expect=1).stderr
    ledger.project.write("b.sql", record)
    ledger.run(2)
    assert ledger.entries() == over("ab", 0, 1) + over("ab", 1, 2)
    assert "legder" in ledger.project.run("show", 1).stdout
    assert "legder" not in ledger.project.run("show", 2).stdout


def test_a_step_is_added_before_the_failed_one(ledger):
    ledger.plan(*ledger.steps("ac"))
    ledger.fail("c")
    ledger.run(1, expect=1)
    ledger.fix()
    ledger.plan(*ledger.steps("abc"))
    ledger.run(2)
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2)


def test_the_failed_step_is_switched_off(ledger):
    ledger.plan(*ledger.steps("abc"))
    ledger.fail("b")
    ledger.run(1, expect=1)
    ledger.plan(ledger.step("a"), ledger.step("b", enabled=False), ledger.step("c"))
    ledger.run(2)
    assert ledger.entries() == over("ac", 0, 1) + over("ac", 1, 2)


def test_a_recovery_keeps_its_window_whatever_the_target(ledger):
    ledger.plan(*ledger.steps("ab"))
    ledger.kill_in("b", until=5)
    assert ledger.project.states() == {"fact/a": "completed", "fact/b": "interrupted"}
    assert ledger.loads() == [("regular", "interrupted", 0, 5)]
    ledger.plan(*ledger.steps("ab"), top='max_window = "1d"')
    ledger.run(2)
    assert ledger.entries() == over("ab", 0, 5)


def test_killed_between_commit_and_outcome(ledger, rng):
    """Kills until the warehouse holds a commit that the journal does not know of."""
    ledger.plan(*ledger.steps("abc"), top='max_window = "1d"')

    def count():
        return ledger.warehouse.value("SELECT count(*) FROM ledger")

    for _ in range(200):
        before = count()
        process = ledger.start(2000)
        process.wait_until(lambda: count() > before, "a commit")
        time.sleep(rng.uniform(0, 0.003))
        process.kill()
        watermarks = [mark or 0 for mark in ledger.watermarks().values()]
        if count() > sum(watermarks):
            break
    else:
        pytest.fail("no kill fell between a commit and its outcome")
    until = max(end for _, _, end in ledger.entries()) + 2
    ledger.run(until)
    ledger.assert_exactly_once("abc", until)
    assert {state for _, state, _, _ in ledger.loads()} == {"completed"}


def test_a_dry_run_shows_the_recovery_and_changes_nothing(ledger):
    ledger.plan(*ledger.steps("ab"))
    ledger.fail("b")
    ledger.run(1, expect=1)
    ledger.fix()
    events = ledger.project.events()
    shown = ledger.run(2, "--dry-run").stdout
    for part in (day(0), day(1), day(2), "fact/a", "fact/b", "INSERT INTO ledger"):
        assert part in shown
    assert shown.index("fact/b") < shown.index("fact/a")
    assert ledger.entries() == over("a", 0, 1)
    assert ledger.project.events() == events
