"""The journal and the receipts disagree: a lost journal, a restored warehouse, a second host."""

import shutil
import signal

import pytest

from harness import wait_for
from ledger import Ledger, create_tables, damage_journal, entry, over
from loading import on


def test_a_lost_journal_goes_on_from_the_receipts(ledger):
    ledger.plan(*ledger.steps("abc"))
    ledger.run(1)
    ledger.fail("b")
    ledger.run(2, expect=1)
    ledger.fix()
    ledger.lose_journal()
    assert "receipt" in ledger.run(3, "--log-level", "warning").stderr
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2) + over("abc", 2, 3)
    ledger.project.run("verify")


@pytest.mark.parametrize("failing", [(), ("b",)], ids=["between loads", "in a failed load"])
def test_an_old_journal_goes_on_from_the_receipts(ledger, tmp_path, failing):
    ledger.plan(*ledger.steps("ab"))
    ledger.fail(*failing)
    ledger.run(1, expect=len(failing))
    ledger.project.run("backup", tmp_path / "old")
    ledger.fix()
    ledger.run(2)
    ledger.lose_journal()
    shutil.copytree(tmp_path / "old", ledger.project.state)
    assert "receipt" in ledger.run(3, "--log-level", "warning").stderr
    assert ledger.entries() == over("ab", 0, 1) + over("ab", 1, 2) + over("ab", 2, 3)
    ledger.project.run("verify")


def test_commits_lost_within_the_unfinished_load_are_made_again(ledger):
    ledger.plan(*ledger.steps("abc"))
    ledger.run(1)
    backup = ledger.warehouse.copy()
    ledger.fail("c")
    ledger.run(2, expect=1)
    ledger.warehouse.restore(backup)
    ledger.run(3)
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2) + over("abc", 2, 3)
    ledger.project.run("verify")


def test_a_command_whose_receipt_was_lost_is_in_doubt(ledger):
    ledger.plan(entry("fact", name="export", command="echo ran >> runs"), ledger.step("b"))
    ledger.run(1)
    backup = ledger.warehouse.copy()
    ledger.fail("b")
    ledger.run(2, expect=1)
    ledger.warehouse.restore(backup)
    ledger.run(2, expect=3)
    assert ledger.project.states()["fact/export"] == "in_doubt"
    ledger.project.run("complete", "fact/export", "--reason", "the file was sent")
    ledger.run(2)
    assert (ledger.project.folder / "runs").read_text() == "ran\n" * 2
    ledger.assert_exactly_once("b", 2)


def test_a_restored_warehouse_is_reloaded_after_reconcile(ledger):
    ledger.plan(*ledger.steps("ab"))
    ledger.run(1)
    backup = ledger.warehouse.copy()
    ledger.run(2)
    ledger.run(3)
    ledger.warehouse.restore(backup)

    assert "reconcile" in ledger.run(4, expect=3).stderr
    ledger.project.run("verify", expect=3)
    events = ledger.project.events()
    preview = ledger.project.run("reconcile").stdout
    for part in ("fact/a", "fact/b", "2020-01-02", "2020-01-04", "--yes"):
        assert part in preview
    assert ledger.project.events() == events
    ledger.run(4, expect=3)
    assert ledger.entries() == over("ab", 0, 1)

    ledger.project.run("reconcile", "--yes", "--reason", "restored from the backup")
    assert ledger.watermarks() == {"fact/a": 1, "fact/b": 1}
    assert "restored from the backup" in ledger.project.run("events").stdout
    ledger.run(4)
    assert ledger.entries() == over("ab", 0, 1) + over("ab", 1, 4)
    ledger.project.run("verify")


def test_after_a_restore_the_receipts_of_another_host_are_adopted(ledger, other_host):
    """The receipts have moved as often as the journal thinks, but to other watermarks."""
    for host in (ledger, other_host):
        host.plan(ledger.step("a"))
    ledger.run(1)
    backup = ledger.warehouse.copy()
    ledger.run(5)
    ledger.warehouse.restore(backup)
    other_host.run(2)
    assert "adopting the receipts" in ledger.run(6).stderr
    assert ledger.windows("a") == [(0, 1), (1, 2), (2, 6)]


@pytest.mark.parametrize("way_out", ["empty the targets", "force"])
def test_reconcile_does_not_reload_from_the_start_into_rows(ledger, way_out):
    ledger.plan(*ledger.steps("ab"))
    ledger.run(1)
    ledger.warehouse.execute("DELETE FROM windlass_receipts WHERE step = 'fact/b'")
    assert "reconcile" in ledger.run(2, expect=3).stderr
    assert "ledger" in ledger.project.run("reconcile", "--yes", expect=3).stderr
    ledger.run(2, expect=3)
    if way_out == "force":
        ledger.warehouse.execute("DELETE FROM ledger WHERE step = 'b'")
        ledger.project.run("reconcile", "--yes", "--force")
    else:
        ledger.warehouse.execute("DELETE FROM ledger")
        ledger.project.run("reconcile", "--yes")
    ledger.run(2)
    ledger.assert_exactly_once("b", 2)


def test_an_empty_warehouse_in_the_old_ones_place_is_loaded_after_reconcile(ledger):
    empty = ledger.warehouse.copy()
    ledger.plan(*ledger.steps("ab"))
    ledger.run(1)
    ledger.warehouse.restore(empty)
    assert "reconcile" in ledger.run(2, expect=3).stderr
    assert ledger.entries() == []
    ledger.project.run("reconcile", "--yes")
    ledger.run(2)
    assert ledger.entries() == over("ab", 0, 2)
    ledger.project.run("verify")


def test_a_journal_refuses_another_warehouse(ledger, new_database, new_project):
    elsewhere = Ledger(new_project("elsewhere"), new_database(ledger.warehouse.kind))
    create_tables(elsewhere.warehouse)
    for host, until in [(ledger, 1), (elsewhere, 2)]:
        host.plan(host.step("a"))
        host.run(until)
    assert "--state" in elsewhere.run(3, "--state", ledger.project.state, expect=3).stderr
    assert elsewhere.windows("a") == [(0, 2)]
    ledger.run(3)
    assert ledger.windows("a") == [(0, 1), (1, 3)]


def test_a_damaged_journal_is_set_aside_by_reconcile(ledger):
    ledger.plan(*ledger.steps("ab"), top='max_window = "1d"')
    ledger.run(5)
    damage_journal(ledger.project)
    damaged = [path.read_bytes() for path in ledger.project.state.rglob("*.sst")]

    ledger.project.run("verify", expect=3)
    assert "reconcile" in ledger.run(6, expect=3).stderr
    assert "--yes" in ledger.project.run("reconcile").stdout
    ledger.run(6, expect=3)
    ledger.project.run("reconcile", "--yes")
    ledger.run(6)
    ledger.assert_exactly_once("ab", 6)
    kept = [path.read_bytes() for path in ledger.project.state.rglob("*.sst")]
    assert all(content in kept for content in damaged)


def test_reconcile_changes_nothing_when_all_agrees(ledger):
    ledger.plan(*ledger.steps("ab"))
    ledger.run(1)
    ledger.project.run("reconcile")
    ledger.project.run("reconcile", "--yes")
    ledger.run(2)
    assert ledger.entries() == over("ab", 0, 1) + over("ab", 1, 2)


def test_a_second_process_exits_4_and_the_lock_ends_with_its_holder(ledger):
    ledger.plan(*ledger.steps("ab"))
    with ledger.held("b", until=1) as holder:
        for command in (["run"], ["requeue"], ["discard", "--yes"], ["reset", "--yes"],
                        ["complete", "fact/b", "--reason", "done"], ["reconcile", "--yes"]):
            assert str(holder.pid) in ledger.project.run(*command, expect=4).stderr
        assert ledger.loads() == [("regular", "running", 0, 1)]
        holder.kill()
    ledger.run(1)
    assert ledger.entries() == over("ab", 0, 1)


def test_a_second_host_exits_4_while_the_first_holds_a_receipt(ledger, other_host):
    for host in (ledger, other_host):
        host.plan(*host.steps("ab"), options='lock_timeout = "1s"')
    with ledger.held("b", until=1) as holder:
        other_host.run(2, expect=4)
        holder.kill()
    other_host.run(2)
    assert ledger.entries() == over("ab", 0, 1) + over("ab", 1, 2)
    ledger.run(3)
    ledger.assert_exactly_once("ab", 3)


def test_hosts_take_turns(ledger, other_host):
    for until, host in enumerate([ledger, other_host] * 2, start=1):
        host.plan(*host.steps("ab"))
        host.run(until)
        host.assert_exactly_once("ab", until)


def test_a_load_that_another_host_has_overtaken_is_discarded_without_gaps(ledger, other_host):
    for host in (ledger, other_host):
        host.plan(*host.steps("ab"))
    ledger.run(1)
    ledger.fail("a")
    ledger.run(3, expect=1)
    ledger.fix()
    other_host.run(2)
    ledger.run(4)
    assert ledger.loads()[1] == ("regular", "discarded", 1, 3)
    assert ledger.entries() == over("ab", 0, 1) + over("ab", 1, 2) + over("ab", 2, 4)
    assert "gap" not in ledger.project.run("coverage", "--format", "csv").stdout.partition("\n")[2]
    ledger.project.run("verify")


@pytest.mark.parametrize("other_window", ["1d", "3d"])
def test_racing_hosts_never_double_a_window(ledger, other_host, long, other_window):
    until = 600 if long else 60
    ledger.plan(*ledger.steps("abc"), top='max_window = "1d"')
    other_host.plan(*ledger.steps("abc"), top=f'max_window = "{other_window}"')
    for process in [host.start(until) for host in (ledger, other_host)]:
        assert process.wait(expect=None).returncode in (0, 4), process.stderr
    for host in (ledger, other_host):
        host.run(until)
        host.assert_exactly_once("abc", until)


def test_a_host_that_wakes_after_a_takeover_loads_nothing_twice(ledger, other_host):
    """The first host is stopped while it waits to try `b` again."""
    retry = {"retries": 100, "interval": "1s", "errors": ["23", "SQLITE_CONSTRAINT"]}
    for host in (ledger, other_host):
        host.plan(*host.steps("abc", retry=retry))
    ledger.fail("b")
    sleeper = ledger.start(1)
    sleeper.wait_for_log("sprung")

    def stop_outside_a_transaction():
        sleeper.signal(signal.SIGSTOP)
        if ledger.is_being_written():
            sleeper.signal(signal.SIGCONT)
            return False
        return True

    wait_for(stop_outside_a_transaction)
    ledger.fix()
    other_host.run(2)
    sleeper.signal(signal.SIGCONT)
    sleeper.wait()
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2)
    ledger.run(3)
    ledger.assert_exactly_once("abc", 3)


@on("postgres")
def test_a_host_stopped_inside_a_transaction_is_taken_over(ledger, other_host):
    for host in (ledger, other_host):
        host.plan(*host.steps("abc"), '[retry]\ninterval = "0s"')
    with ledger.held("b", until=1) as sleeper:
        sleeper.signal(signal.SIGSTOP)
        ledger.warehouse.execute("""
            SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event = 'advisory'""")
    other_host.run(2)
    sleeper.signal(signal.SIGCONT)
    sleeper.wait()
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2)
    ledger.project.run("verify")
