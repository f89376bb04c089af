"""The operator's commands: what each does, and that neither a kill nor a lost journal harms it."""

import getpass
import shutil
import signal
import socket
import time

import pytest

from ledger import day, days, entry, over

CLEAR = "DELETE FROM ledger WHERE step = '{}' AND since >= :window_begin AND till <= :window_end"

either_journal = pytest.mark.parametrize("journal", ["kept", "lost"])


def coverage(ledger, step):
    """(how, begin, end) for each span that `coverage` shows for the step."""
    return [(row["cover"], days(row["begin"]), days(row["end"]))
            for row in ledger.project.json("coverage") if row["step"] == step]


def gaps(ledger, step):
    return [(begin, end) for how, begin, end in coverage(ledger, step) if how == "gap"]


def operate(ledger, *command, journal="kept"):
    """Runs the command, and checks that it is journaled with who gave it and why."""
    ledger.project.run(*command, "--reason", "ticket 4711")
    events = [line for line in ledger.project.run("events").stdout.splitlines()
              if "ticket 4711" in line]
    assert getpass.getuser() in events[-1] and socket.gethostname() in events[-1]
    if journal == "lost":
        ledger.lose_journal()


def fail_second_load(ledger, **keywords):
    """Loads [0, 1), and fails [1, 2) at `b`, whose fault is then fixed."""
    ledger.plan(*(ledger.step(name, clear=CLEAR.format(name)) if name == "a" else ledger.step(name)
                  for name in "abc"), **keywords)
    ledger.run(1)
    ledger.fail("b")
    ledger.run(2, expect=1)
    ledger.fix()


@either_journal
def test_fail_fix_requeue_run(ledger, journal):
    fail_second_load(ledger, top='resume = "manual"')
    assert "requeue" in ledger.run(3, expect=3).stderr
    operate(ledger, "requeue")
    assert ledger.project.states() == {
        "fact/a": "completed", "fact/b": "queued", "fact/c": "queued"}
    if journal == "lost":
        ledger.lose_journal()
    ledger.run(3)
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2) + over("abc", 2, 3)


def test_requeue_takes_only_the_named_step_and_its_dependants(ledger):
    ledger.plan(ledger.step("a"), ledger.step("b", after=["a"]), ledger.step("c", after=[]),
                ledger.step("d", after=["c"]), top='resume = "manual"')
    ledger.fail("a", "c")
    ledger.run(1, expect=1)
    ledger.project.run("requeue", "fact/a")
    assert list(ledger.project.states().values()) == ["queued", "queued", "failed", "stopped"]


@either_journal
def test_a_step_done_by_hand_is_skipped(ledger, journal):
    fail_second_load(ledger)
    ledger.warehouse.execute(
        f"INSERT INTO ledger (step, since, till) VALUES ('b', '{day(1)}', '{day(2)}')")
    operate(ledger, "complete", "fact/b", journal=journal)
    ledger.run(3)
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2) + over("abc", 2, 3)
    ledger.project.run("verify")
    if journal == "kept":
        span, = [row for row in ledger.project.json("coverage") if row["reason"]]
        assert (span["step"], span["begin"], span["end"]) == ("fact/b", day(1), day(2))
        assert span["reason"] == "ticket 4711"
        assert "unverified" in ledger.project.run("coverage").stdout


@pytest.mark.parametrize("command", [
    ["complete", "fact/b"], ["complete", "fact/a", "--reason", "twice"],
    ["complete", "fact/z", "--reason", "unknown"], ["requeue", "fact/z"],
], ids=" ".join)
def test_a_mistaken_command_changes_nothing(ledger, command):
    fail_second_load(ledger)
    steps = ledger.project.steps()
    ledger.project.run(*command, expect=2)
    assert ledger.project.steps() == steps


@pytest.mark.parametrize("command, shown", [("discard", "fact/c"), ("reset", "ledger")])
def test_without_yes_a_destructive_command_only_shows_its_effect(ledger, command, shown):
    fail_second_load(ledger)
    events = ledger.project.events()
    preview = ledger.project.run(command).stdout
    assert shown in preview and "--yes" in preview
    assert ledger.project.events() == events
    ledger.run(2)
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2)


@either_journal
def test_discard_then_a_new_load_then_restate_fills_the_gap(ledger, journal):
    fail_second_load(ledger)
    operate(ledger, "discard", "--yes", journal=journal)
    ledger.run(3)
    assert ledger.entries() == over("abc", 0, 1) + over("a", 1, 2) + over("abc", 2, 3)
    if journal == "kept":
        assert [state for _, state, _, _ in ledger.loads()] == [
            "completed", "discarded", "completed"]
    assert [gaps(ledger, f"fact/{name}") for name in "abc"] == [[], [(1, 2)], [(1, 2)]]
    ledger.project.run("verify")

    restate = ["restate", "fact/b", "fact/c", "--from", day(1), "--to", day(2)]
    operate(ledger, *restate)
    assert ledger.loads()[-1] == ("restate", "completed", 1, 2)
    assert set(ledger.project.states().values()) == {"completed"}
    if journal == "lost":
        ledger.lose_journal()
    ledger.run(4)
    assert [gaps(ledger, f"fact/{name}") for name in "abc"] == [[], [], []]
    assert "clear" in ledger.project.run(*restate, expect=2).stderr, "it is no longer a gap"
    ledger.assert_exactly_once("abc", 4)


def test_a_gap_is_not_filled_from_a_table_that_still_has_it(ledger):
    ledger.warehouse.execute("CREATE TABLE totals (n integer)")
    totals = "INSERT INTO totals SELECT count(*) FROM ledger WHERE since = :window_begin"
    ledger.plan(*ledger.steps("ab"), entry("fact", name="totals", sql=totals))
    ledger.fail("a")
    ledger.run(1, expect=1)
    ledger.fix()
    ledger.project.run("discard", "--yes")
    gap = ["--from", day(0), "--to", day(1)]
    refusal = ledger.project.run("restate", "totals", *gap, expect=2).stderr
    assert "windlass restate fact/a fact/totals" in refusal
    ledger.project.run("restate", "b", *gap)  # it shares a table with `a`, but does not read it
    ledger.project.run("restate", "totals", "a", *gap)
    assert ledger.warehouse.column("SELECT n FROM totals") == [2]


def test_a_restore_to_before_a_restate_says_that_it_must_be_repeated(ledger):
    fail_second_load(ledger)
    ledger.project.run("discard", "--yes")
    backup = ledger.warehouse.copy()
    ledger.project.run("restate", "b", "--from", day(1))
    ledger.warehouse.restore(backup)
    assert "before a `restate`" in ledger.run(3, expect=3).stderr
    assert "no run repeats it" in ledger.project.run("reconcile", "--yes").stdout
    assert gaps(ledger, "fact/b") == [(1, 2)]


def test_forget_warns_of_the_gaps_and_the_rows_that_it_leaves(ledger):
    fail_second_load(ledger)
    ledger.project.run("discard", "--yes")
    ledger.plan(*ledger.steps("axc"))
    warnings = ledger.project.run("forget", "b").stderr
    assert f"`fact/b` never loaded [{day(1)}" in warnings
    assert "`fact/x` would load from its start into `ledger`" in warnings


def test_reset_shows_the_steps_that_have_a_start_of_their_own(ledger):
    ledger.plan(ledger.step("a"), ledger.step("b", start=day(1)))
    ledger.run(2)
    preview = ledger.project.run("reset").stdout
    assert f"fact/b loads from its own start, {day(1)}" in preview and "fact/a" not in preview


def test_a_gap_is_filled_piece_by_piece(ledger):
    ledger.plan(ledger.step("a"))
    ledger.fail("a")
    ledger.run(4, expect=1)
    ledger.fix()
    ledger.project.run("discard", "--yes")
    for begin, end, left in [(1, 2, [(0, 1), (2, 4)]), (2, 4, [(0, 1)]), (0, 1, [])]:
        ledger.project.run("restate", "fact/a", "--from", day(begin), "--to", day(end))
        assert gaps(ledger, "fact/a") == left
        ledger.project.run("restate", "fact/a", "--from", day(0), expect=2)
    ledger.assert_exactly_once("a", 4)


@either_journal
def test_reset_gives_a_full_load_equal_to_a_first_one(ledger, journal):
    ledger.warehouse.execute("CREATE TABLE copied (n integer); CREATE TABLE other (n integer)")
    ledger.plan(entry("setup", name="once", sql="INSERT INTO other VALUES (1)"),
                *ledger.steps("ab"), entry("fact", name="c", query="SELECT 1 AS n", into="copied"),
                top='max_window = "2d"')
    ledger.run(3)
    first = ledger.entries()
    ledger.run(5)
    operate(ledger, "reset", "--yes")
    assert len(ledger.entries()) == 6, "the next run empties the targets"
    ledger.run(1 if journal == "lost" else 3)
    if journal == "lost":
        ledger.lose_journal()
        ledger.run(3)
        first = over("ab", 0, 1) + over("ab", 1, 3)
    else:
        assert [load[2:] for load in ledger.loads()] == [(0, 2), (2, 3), (3, 5), (0, 2), (2, 3)]
    assert ledger.entries() == first
    assert ledger.warehouse.column("SELECT n FROM copied") == [1, 1]
    assert ledger.warehouse.column("SELECT n FROM other") == [1]
    ledger.project.run("verify")


def test_a_reset_whose_journal_is_lost_before_the_run_doubles_nothing(ledger):
    fail_second_load(ledger)
    operate(ledger, "reset", "--yes", journal="lost")
    ledger.run(3)
    ledger.assert_exactly_once("abc", 3)


def test_a_reset_is_called_off(ledger):
    ledger.plan(*ledger.steps("a"))
    ledger.run(1)
    assert "`windlass forget reset`" in ledger.project.run("reset", "--yes").stdout
    operate(ledger, "forget", "reset")
    ledger.run(2)
    assert ledger.windows("a") == [(0, 1), (1, 2)]


def test_another_host_follows_a_reset(ledger, other_host):
    for host in (other_host, ledger):
        host.plan(*host.steps("ab"))
        host.run(5)
    ledger.project.run("reset", "--yes")
    ledger.run(1)
    other_host.run(6)
    assert ledger.entries() == over("ab", 0, 1) + over("ab", 1, 6)
    other_host.project.run("verify")


def test_reset_is_refused_if_a_step_names_no_targets(ledger):
    ledger.plan(ledger.step("a"), entry("fact", name="b", sql=ledger.sequences("b")[0]))
    ledger.run(1)
    assert "fact/b" in ledger.project.run("reset", "--yes", expect=2).stderr
    ledger.run(2)
    assert ledger.entries() == over("ab", 0, 1) + over("ab", 1, 2)


def test_a_kill_with_resume_auto(ledger):
    ledger.plan(*ledger.steps("abc"))
    ledger.kill_in("b", until=1)
    assert "Recovering" in ledger.run(2).stderr
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2)


@pytest.mark.parametrize("decision, done", [
    (["requeue"], "abc"), (["complete", "fact/b"], "ac"), (["discard", "--yes"], "a")],
    ids=["requeue", "complete", "discard"])
def test_a_kill_with_resume_manual(ledger, decision, done):
    ledger.plan(*ledger.steps("abc"), top='resume = "manual"')
    ledger.kill_in("b", until=1)
    for _ in range(2):
        error = ledger.run(2, expect=3).stderr
        assert all(command in error for command in ("requeue", "complete", "discard"))
        assert ledger.loads() == [("regular", "failed", 0, 1)]
    assert ledger.entries() == over("a", 0, 1)
    operate(ledger, *decision)
    ledger.run(2)
    assert ledger.entries() == over(done, 0, 1) + over("abc", 1, 2)
    ledger.project.run("verify")


@either_journal
def test_restate_goes_in_pieces_and_resumes(ledger, journal):
    record, _, trap = ledger.sequences("a")
    third_day = f"{trap} AND (SELECT count(*) FROM ledger WHERE n > 5) = 2"
    ledger.plan(ledger.step("a", sql=f"{record}; {third_day}", clear=CLEAR.format("a")),
                top='max_window = "1d"')
    ledger.run(5)
    restate = ["restate", "fact/a", "--from", day(1), "--to", day(4)]
    ledger.fail("a")
    ledger.project.run(*restate, expect=1)
    assert ledger.loads()[5:] == [("restate", "completed", 1, 2), ("restate", "failed", 2, 3)]
    ledger.fix()
    if journal == "lost":
        ledger.lose_journal()
    ledger.run(6)
    ledger.project.run(*restate)
    assert ledger.windows("a") == [(0, 1), (4, 5), (1, 2), (5, 6), (2, 3), (3, 4)]
    assert ledger.watermarks() == {"fact/a": 6}
    ledger.project.run("verify")


def test_restate_of_a_keyed_copy_must_run_up_to_its_watermark(ledger):
    ledger.warehouse.execute("""CREATE TABLE item (id integer, price integer);
        INSERT INTO item VALUES (1, 10);
        CREATE TABLE copied (id integer PRIMARY KEY, price integer)""")
    ledger.plan(entry("fact", name="k", query="SELECT * FROM item", into="copied", key=["id"]))
    ledger.run(3)
    ledger.warehouse.execute("UPDATE item SET price = 11")
    ledger.project.run("restate", "fact/k", "--from", day(1), "--to", day(2), expect=2)
    ledger.project.run("restate", "fact/k", "--from", day(1))
    assert ledger.warehouse.rows("SELECT * FROM copied") == [(1, 11)]


def test_restate_refuses_what_would_double_or_overtake(ledger):
    fail_second_load(ledger)
    ledger.project.run("restate", "fact/a", "--from", day(0), "--to", day(1), expect=3)
    ledger.run(2)
    for step, begin, end in [("b", 0, 1), ("a", 1, 3), ("a", 2, 1), ("z", 0, 1)]:
        ledger.project.run("restate", f"fact/{step}", "--from", day(begin), "--to", day(end),
                           expect=2)
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2)


def test_coverage_names_the_load_of_each_span(ledger):
    ledger.plan(ledger.step("a"))
    for until in (1, 3):
        ledger.run(until)
    spans = ledger.project.json("coverage")
    assert (spans[0]["begin"], spans[0]["first_load"]) == (day(0), 1)
    assert (spans[-1]["end"], spans[-1]["last_load"]) == (day(3), 2)


def after_a_failure(ledger):
    fail_second_load(ledger, top='resume = "manual"')


def after_a_discard(ledger):
    fail_second_load(ledger, top='max_window = "6h"')
    ledger.project.run("discard", "--yes")
    ledger.plan(*ledger.steps("abc"), top='max_window = "90m"')


def after_a_reset(ledger):
    fail_second_load(ledger)
    ledger.project.run("reset", "--yes")


def after_a_restore(ledger):
    ledger.plan(*ledger.steps("abc"))
    ledger.run(1)
    backup = ledger.warehouse.copy()
    ledger.run(2)
    ledger.warehouse.restore(backup)


def after_a_step_is_replaced(ledger):
    ledger.plan(*ledger.steps("abz"))
    ledger.run(1)
    ledger.plan(*ledger.steps("abc"))


@pytest.mark.parametrize("prepare, command", [
    (after_a_failure, ["requeue"]),
    (after_a_failure, ["complete", "fact/b", "--reason", "by hand"]),
    (after_a_failure, ["discard", "--yes"]),
    (after_a_failure, ["reset", "--yes"]),
    (after_a_reset, ["run", "--until", day(1)]),
    (after_a_discard, ["restate", "fact/b", "fact/c", "--from", day(1), "--to", day(1.25)]),
    (after_a_restore, ["reconcile", "--yes"]),
    (after_a_step_is_replaced, ["forget", "fact/z"]),
], ids=lambda value: value[0] if isinstance(value, list) else value.__name__)
def test_a_command_killed_and_given_again_has_its_effect_once(ledger, tmp_path, rng, long,
                                                              prepare, command):
    """Each kill falls a random time after the command first touches the state folder."""
    project, warehouse = ledger.project, ledger.warehouse
    prepare(ledger)
    backup = warehouse.copy()
    shutil.copytree(project.state, tmp_path / "backup")

    def files():
        return {path for folder in project.state.iterdir() if folder.is_dir()
                for path in folder.iterdir()}

    def start():
        warehouse.restore(backup)
        ledger.lose_journal()
        shutil.copytree(tmp_path / "backup", project.state)
        before = files()
        process = project.start(*command)
        while process.running and files() == before:
            time.sleep(0.0005)
        return process

    def outcome():
        ledger.run(2.5)
        project.run("verify")
        return ledger.entries(), ledger.watermarks(), gaps(ledger, "fact/b")

    process, began = start(), time.monotonic()
    process.wait()
    longest, expected = time.monotonic() - began, outcome()
    kills = 0
    while kills < (40 if long else 3):
        process = start()
        time.sleep(rng.uniform(0, longest))
        if process.kill().returncode != -signal.SIGKILL:
            longest *= 0.7
            continue
        kills += 1
        again = project.run(*command, expect=None)
        assert again.returncode in (0, 2), again  # 2: the killed one had done it all
        assert outcome() == expected


def test_a_shorter_restate_does_not_count_an_earlier_ones_work_as_its_own(ledger):
    last_day_fails = ("INSERT INTO trap SELECT 1 FROM faults, ledger "
                      f"WHERE till >= '{day(3)[:10]}' AND :window_end = till")
    ledger.plan(ledger.step("a", clear=CLEAR.format("a"),
                            sql=[ledger.sequences("a")[0], last_day_fails]),
                top='max_window = "1d"')
    ledger.run(3)
    ledger.fail("a")
    ledger.project.run("restate", "a", "--from", day(0), expect=1)
    shorter = ["restate", "a", "--from", day(0), "--to", day(1)]
    assert "--restart" in ledger.project.run(*shorter, expect=2).stderr
    ledger.project.run(*shorter, "--restart")
    assert ledger.windows("a")[-1] == (0, 1)


def test_complete_is_refused_once_another_host_has_loaded_part_of_the_window(ledger, other_host):
    for host in ledger, other_host:
        host.plan(*host.steps("ab"))
    ledger.fail("a")
    ledger.run(2, expect=1)
    ledger.fix()
    other_host.run(1)
    refusal = ledger.project.run("complete", "a", "--reason", "by hand", expect=2).stderr
    assert "no longer stand at the window of load 1" in refusal
    ledger.run(2)
    ledger.assert_exactly_once("ab", 2)
