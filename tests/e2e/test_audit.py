"""The commands that read the journal, and those that look after it."""

import csv
import io
import shutil
from datetime import datetime, timezone
from pathlib import Path

import pytest

from harness import SqliteDatabase
from ledger import Ledger, create_tables, day, days, entry

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
VIEWS = [("status",), ("status", "--table", "last-update"), ("status", "--table", "dimensions"),
         ("status", "--table", "partitions"), ("history",), ("history", "--actions"),
         ("coverage",), ("coverage", "--by-load"), ("events",), ("verify", "--journal-only")]


@pytest.fixture
def ledger(project, sqlite_warehouse):
    create_tables(sqlite_warehouse)
    ledger = Ledger(project, sqlite_warehouse)
    ledger.plan(*ledger.steps("abc"), top='max_window = "1d"')
    return ledger


@pytest.fixture
def failed(ledger):
    """Loads 1 to 3 are completed, and load 4 has failed at `b`."""
    ledger.run(3)
    ledger.fail("b")
    ledger.run(4, expect=1)
    return ledger


def now():
    return datetime.now(timezone.utc).isoformat()


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def numbers(project, *options):
    return [load["number"] for load in project.json("history", *options)]


def attempts(project, *options):
    return [(attempt["step"], attempt["state"])
            for attempt in project.json("show", *options)["attempts"]]


def spans(project, *options):
    return [(row["cover"], days(row["begin"]), days(row["end"]), row["first_load"],
             row["last_load"]) for row in project.json("coverage", *options)]


def test_before_any_run_the_plan_is_queued_and_nothing_is_made(ledger):
    project = ledger.project
    assert project.json("status")["load"] is None
    assert project.states() == {f"fact/{name}": "queued" for name in "abc"}
    assert project.json("history") == project.json("coverage") == project.events() == []
    project.run("verify")
    assert "nothing has been loaded" in project.run("show", 1, expect=2).stderr
    assert "no journal" in project.run("backup", "copy", expect=2).stderr
    assert [path.name for path in project.folder.iterdir()] == ["windlass.toml"]


def test_views_need_the_journal_alone_and_change_nothing(failed):
    project = failed.project
    project.write("windlass.toml", 'name = "test"\nmistake = true\n')
    failed.warehouse.path.unlink()
    before = files(project.folder)
    for view in [*VIEWS, ("show", 4)]:
        table = list(csv.reader(io.StringIO(project.run(*view, "--format", "csv").stdout)))
        assert len({len(row) for row in table}) == 1
        assert project.run(*view, "--format", "table").stdout.endswith("\n")
    assert project.states()["fact/b"] == "failed"
    assert files(project.folder) == before


def test_a_running_load_is_shown_verified_and_backed_up_and_a_dead_one_is_interrupted(ledger):
    project = ledger.project
    with ledger.held("b", until=1) as process:
        status = project.json("status")
        assert status["load"]["state"] == "running" and str(process.pid) in status["holder"]
        assert attempts(project, 1) == [("fact/a", "completed"), ("fact/b", "running")]
        project.run("verify")
        project.run("backup", "copy")
        project.run("prune", "--before", now(), expect=4)
        process.kill()
    assert ledger.loads() == [("regular", "interrupted", 0, 1)]
    assert attempts(project, 1) == [("fact/a", "completed"), ("fact/b", "interrupted")]
    project.run("verify")
    dead = now()

    ledger.run(2)
    assert project.json("status", "--as-of", dead)["load"]["state"] == "interrupted"
    assert "it is a backup" in project.run("verify", "--state", "copy").stdout
    ledger.run(3, "--state", "copy")
    project.run("verify", "--state", "copy")
    ledger.assert_tiles("abc", 3)


def test_status_as_of_shows_a_failure_that_was_since_recovered(failed):
    project, then = failed.project, now()
    expected = project.json("status")
    failed.fix()
    failed.run(5)
    assert project.json("status", "--as-of", then) == expected != project.json("status")
    assert project.json("status", "--as-of", "2000-01-01")["load"] is None


def test_show_has_each_sequence_and_the_sql_as_it_was(failed):
    project = failed.project
    failed.plan(failed.step("a"), failed.step("b", sql="SELECT 'mended'"), failed.step("c"))
    failed.run(4)
    first, second = project.json("show", 4, "--step", "b")["attempts"]
    assert [(s["sequence"], s["rows"], s["sql"]) for s in first["sequences"]] == [
        (1, 1, failed.sequences("b")[0]), (2, 1, failed.sequences("b")[1])]
    assert (first["state"], first["error_sequence"]) == ("failed", 3) and "sprung" in first["error"]
    assert "trap" in first["definition"] and "mended" not in first["definition"]
    assert (second["attempt"], second["state"]) == (2, "completed")
    assert "mended" in second["definition"]


def test_filters(failed):
    project = failed.project
    assert numbers(project, "--status", "failed") == [4]
    assert numbers(project, "--step", "c") == [1, 2, 3]
    assert numbers(project, "--from", day(1), "--to", day(2.5)) == [2, 3]
    assert numbers(project, "--limit", 2) == [3, 4]
    assert numbers(project, "--limit", 2, "--before", 3) == [1, 2]
    fourth = project.json("history")[3]["started"]
    assert (numbers(project, "--since", fourth), numbers(project, "--until", fourth)) == (
        [4], [1, 2, 3])
    assert [s["id"] for s in project.json("status", "--status", "stopped")["steps"]] == ["fact/c"]
    assert attempts(project, "--status", "failed") == [("fact/b", "failed")]
    assert [e["type"] for e in project.events("--status", "failed")] == [
        "attempt_ended", "load_ended"]
    assert [e["sequence"] for e in project.events(
        "--load", 2, "--step", "fact/a", "--type", "sequence_ran")] == [1, 2, 3]
    assert project.events("--since", fourth)[0]["type"] == "load_opened"
    assert spans(project, "--step", "a") == [("loaded", 0, 4, 1, 4)]
    assert spans(project, "--step", "a", "--from", day(1.5), "--to", day(3)) == [
        ("loaded", 1, 2, 2, 2), ("loaded", 2, 3, 3, 3)]


def test_a_table_cuts_to_seconds_what_json_has_exactly(ledger):
    ledger.plan(*ledger.steps("a"), top='align = "1ms"')
    until = "2020-01-01T00:00:01.250000Z"
    ledger.project.run("run", "--until", until)
    load, = ledger.project.json("history")
    assert "." in load["started"] + load["ended"]
    assert ledger.project.run("history").stdout.splitlines()[1].split()[4:7] == [
        load["window_end"], load["started"][:19] + "Z", load["ended"][:19] + "Z"]
    assert datetime.fromisoformat(load["window_end"]) == datetime.fromisoformat(until)


def test_an_empty_state_folder_is_the_plans_own(failed):
    assert failed.project.json("history", "--state", "") == failed.project.json("history") != []


def test_bad_arguments_name_their_cause(failed):
    for *arguments, cause in [
            ("show", 9, "the newest is load 4"), ("show", "1.5", "whole number"),
            ("history", "--step", "d", "no step `d`"), ("history", "--limit", 0, "whole number"),
            ("coverage", "--from", day(2), "--to", day(1), "must be later"),
            ("status", "--load", 1, "last-update"), ("status", "--as-of", "noon", "noon"),
            ("backup", ".windlass", "not an empty folder"),
            ("backup", "windlass.toml", "not an empty folder")]:
        assert cause in failed.project.run(*arguments, expect=2).stderr


def test_overrides_are_listed_and_their_reasons_stay_text(failed):
    project, reason = failed.project, '=HYPERLINK("x"), \x1b[2J'
    project.run("complete", "b", "--reason", reason)
    project.run("discard", "--yes")
    failed.fix()
    project.run("restate", "c", "--from", day(3), "--to", day(3.5))
    assert [(a["action"], a["load"], a["applied"]) for a in project.json("history", "--actions")
            ] == [("complete", 4, True), ("discard", 4, True), ("restate", 5, True)]
    assert [(s["state"], s["unverified"]) for s in project.json("show", 4)["steps"]] == [
        ("completed", False), ("completed", True), ("stopped", False)]
    assert spans(project, "--step", "c") == [
        ("loaded", 0, 3, 1, 3), ("restated", 3, 3.5, 5, 5), ("gap", 3.5, 4, 4, 4)]
    unverified = ("coverage", "--status", "unverified")
    assert [row["reason"] for row in project.json(*unverified)] == [reason]
    row, = csv.DictReader(io.StringIO(project.run(*unverified, "--format", "csv").stdout))
    assert row["reason"].startswith("'=HYPERLINK")
    assert "\x1b" not in project.run(*unverified).stdout + project.run("show", 4).stdout
    project.run("verify")


def test_commits_that_the_warehouse_no_longer_has_are_not_shown_as_done(ledger):
    project = ledger.project
    ledger.run(1)
    saved = ledger.warehouse.copy()
    ledger.fail("b")
    ledger.run(2, expect=1)
    ledger.warehouse.restore(saved)
    assert "lost within" in project.run("verify").stdout
    ledger.run(2)
    assert attempts(project, 2, "--step", "a") == [("fact/a", "lost"), ("fact/a", "completed")]

    ledger.warehouse.restore(saved)
    assert "is behind" in project.run("verify", expect=3).stdout
    project.run("reconcile", "--yes")
    project.run("verify")
    ledger.run(2)
    assert [state for _, state in attempts(project, 2)] == ["lost", "failed", *["rewound"] * 3]
    assert [state for _, state in attempts(project, 1) + attempts(project, 3)] == ["completed"] * 6
    whole = project.json("status", "--table", "last-update", "--load", 2)[0]
    assert (whole["item"], whole["status"]) == (0, 0)
    assert spans(project, "--step", "a", "--by-load") == [
        ("loaded", 0, 1, 1, 1), ("loaded", 1, 2, 3, 3)]


def test_verify_finds_an_edited_receipt(failed):
    failed.warehouse.execute(
        "UPDATE windlass_receipts SET watermark = window_begin WHERE step = 'fact/a'")
    assert "`fact/a`" in failed.project.run("verify", expect=3).stderr
    failed.project.run("verify", "--journal-only")


def test_prune_keeps_whole_loads_coverage_and_what_resuming_needs(failed):
    project = failed.project
    status, coverage = project.json("status"), project.json("coverage", "--by-load")
    first, second = project.json("history")[:2]
    assert "Nothing to prune" in project.run("prune", "--before", "2001-01-01").stdout
    project.run("prune", "--before", second["ended"], "--reason", "old")
    assert numbers(project) == [2, 3, 4]
    project.run("prune", "--before", now(), "--yes")
    assert numbers(project) == [4]

    assert (project.json("status"), project.json("coverage", "--by-load")) == (status, coverage)
    assert "pruned" in project.run("show", 2, expect=2).stderr
    assert "pruned" in project.run("status", "--as-of", first["ended"], expect=2).stderr
    assert "trap" in project.json("show", 4)["attempts"][0]["definition"]
    assert [(a["action"], a["reason"]) for a in project.json("history", "--actions")] == [
        ("prune", "old"), ("prune", None)]
    project.run("verify")
    failed.fix()
    failed.run(5)
    failed.assert_exactly_once("abc", 5)


def test_readers_raise_no_false_alarm_beside_runs_and_prunes(ledger, long):
    project = ledger.project
    ledger.run(1)
    for turn in range(1, 60 if long else 4):
        for writer in ("run", "--until", day(20 * turn)), ("prune", "--before", now()):
            process = project.start(*writer)
            while process.running:
                readers = [project.start(view) for view in ("verify", "status", "history", "show")]
                for reader in readers:
                    reader.wait()
            process.wait()


def test_a_damaged_journal_is_named_and_never_shown_as_sound(failed):
    project = failed.project
    for table in project.state.glob("journal/*.sst"):
        table.write_bytes(table.read_bytes()[:-9])
    for command in ("status",), ("history",), ("events",), ("verify",), ("backup", "copy"):
        assert "windlass reconcile" in project.run(*command, expect=3).stderr
    assert not (project.folder / "copy" / "journal").exists()


def test_the_first_stored_format_still_opens_and_resumes(project):
    """See docs/format.md for what the fixture holds. It is never written anew."""
    shutil.copytree(FIXTURES / "format-1", project.folder, dirs_exist_ok=True)
    ledger = Ledger(project, SqliteDatabase(project.folder / "warehouse.db"))
    assert ledger.loads() == [("regular", "discarded", 1, 2), ("regular", "interrupted", 2, 3)]
    assert project.states() == {
        "fact/a": "completed", "fact/b": "completed", "fact/c": "interrupted"}
    project.run("verify")
    assert "Recovering" in ledger.run(4).stderr
    assert ledger.windows("a") == [(0, 1), (1, 2), (2, 3), (3, 4)]
    assert ledger.windows("c") == [(0, 1), (2, 3), (3, 4)]
    assert spans(project, "--status", "gap") == [("gap", 1, 2, 2, 2)]
    project.run("verify")


@pytest.mark.parametrize("query", ["pass%77ord=SEKRET", "password=top&SEKRET",
                                   "password=top&SEKRET=more&port=1"])
def test_a_password_in_a_query_stays_hidden_however_it_is_spelt(ledger, tmp_path, query):
    project = ledger.project
    ledger.plan(f'[sources.app]\nurl = "postgresql://loader@/app?host={tmp_path}&{query}"',
                "hold_back = false", entry("fact", name="t", source="app", query="SELECT 1 AS id",
                                           into="t", create=True), top="retry = { retries = 0 }")
    results = [project.run(name, expect=None) for name in ("check", "run", "events", "show")]
    said = [result.stdout + result.stderr for result in results]
    assert "loader@" in said[2]
    assert "SEKRET" not in "".join(said) + (project.state / "windlass.log").read_text()
