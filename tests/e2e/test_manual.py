"""The demo, the tutorial and the runbook, followed word for word."""

import os
import re
import signal
import subprocess
from datetime import datetime, timezone

import pytest

from harness import BINARY, ROOT
from ledger import damage_journal, day, days, entry


@pytest.fixture
def shell(project, tmp_path):
    """Runs a line in the project's folder, with `windlass` on the PATH."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "windlass").symlink_to(BINARY)
    env = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    return lambda line: subprocess.run(line, shell=True, cwd=project.folder, env=env, text=True,
                                       stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def test_demo(tmp_path):
    demo = subprocess.run([ROOT / "tools" / "demo", tmp_path / "demo"], text=True, timeout=300,
                          env=os.environ | {"WINDLASS": str(BINARY)}, capture_output=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert re.search("kill -9.*interrupted.*Recovering.*catch-up.*totals are equal", demo.stdout,
                     re.DOTALL)
    assert sum(map(int, re.findall(r"\d\|(\d+)\|", demo.stdout))) == 2 * 300_000
    assert "3 deleted" in demo.stdout and re.search(r"warehouse: .* 47\n", demo.stdout)
    assert len(demo.stdout.splitlines()) <= 40


def test_tutorial(project, shell):
    page = (ROOT / "docs" / "tutorial.md").read_text()
    commands = 0
    for lead, language, block in re.findall(r"(.*)\n\n```(\w+)\n((?s:.*?))```", page):
        if language != "console":
            name, = re.fullmatch("(?:Save this as|Add this to) `(.+)`:", lead).groups()
            with open(project.folder / name, "a") as file:
                file.write(block)
            continue
        for line, shown, code in re.findall(
                r"^\$ (.*)\n((?:[^$].*\n)*)(?:\$ echo \$\?\n(\d+)\n)?", block, re.MULTILINE):
            done = shell(line)
            assert done.returncode == int(code or 0), f"{line}\n{done.stdout}"
            if line.startswith("windlass"):  # the page shows an excerpt
                pattern = "(?s:.*)".join(".*".join(map(re.escape, row.split("...")))
                                         for row in shown.splitlines())
                assert re.search(pattern, done.stdout), f"{line}\n{done.stdout}"
            else:
                assert done.stdout == shown, line
            commands += 1
    assert commands == len(re.findall(r"^\$ (?!echo)", page, re.MULTILINE))


# Each situation brings the ledger, which has loaded its first day, to where a section of the
# runbook begins, and does what that section's text asks of the reader. It may return the steps that
# must then be loaded exactly once; by default they are `orders` and `totals`.
STEPS = ["orders", "totals"]


def failed(ledger):
    ledger.fail("orders")
    ledger.run(2, expect=1)
    ledger.fix()


def only_looking(ledger):
    failed(ledger)
    ledger.project.run("run")


def done_by_hand(ledger):
    failed(ledger)
    ledger.warehouse.execute(
        f"INSERT INTO ledger (step, since, till) VALUES ('orders', '{day(1)}', '{day(2)}')")


def gap_stays(ledger):
    """Stands in for the skipped rows, so that loading them after all would be seen."""
    done_by_hand(ledger)
    return ["orders"]


def discarded(ledger):
    failed(ledger)
    ledger.project.run("discard", "--yes")
    ledger.project.run("run")


def plan_corrected(ledger):
    ledger.plan(*ledger.steps(STEPS, enabeld=True))
    ledger.run(2, expect=2)
    ledger.plan(*ledger.steps(STEPS))


def waiting(ledger):
    ledger.plan(*ledger.steps(STEPS), top='resume = "manual"')
    failed(ledger)
    assert 'resume = "manual"' in ledger.run(2, expect=3).stderr


def in_doubt(ledger):
    ledger.project.write("hang", "")
    ledger.plan(*ledger.steps(STEPS), entry(
        "fact", name="export", command="if rm hang; then kill -KILL $PPID; fi", start=day(1)))
    ledger.run(2, expect=-signal.SIGKILL)
    assert "in doubt" in ledger.run(2, expect=3).stderr


def renamed(ledger):
    sales = {"name": "sales", "sql": ledger.sequences("orders")[0]}
    ledger.plan(entry("fact", **sales), ledger.step("totals"))
    assert "forget" in ledger.run(2, expect=3).stderr
    ledger.plan(entry("fact", **sales, was="orders"), ledger.step("totals"))


def replaced(ledger):
    ledger.plan(*ledger.steps(["sales", "totals"]))
    ledger.run(2, expect=3)
    return ["sales", "totals"]


def restored(ledger):
    backup = ledger.warehouse.copy()
    ledger.run(2)
    ledger.warehouse.restore(backup)
    assert "behind" in ledger.run(3, expect=3).stderr


def receipt_gone(ledger):
    ledger.warehouse.execute("DELETE FROM windlass_receipts")
    ledger.run(2, expect=3)
    refusal = ledger.project.run("reconcile", "--yes", expect=3).stderr
    for name in re.findall(r"`fact/(\w+)` would load from its start", refusal):
        ledger.warehouse.execute(f"DELETE FROM ledger WHERE step = '{name}'")


def damaged(ledger):
    damage_journal(ledger.project)
    assert "damaged" in ledger.run(2, expect=3).stderr


def moved(ledger):
    ledger.plan(*ledger.steps(STEPS), name="staging")
    assert "--state" in ledger.run(2, expect=3).stderr
    ledger.warehouse.execute("DELETE FROM ledger")


def busy(ledger):
    with ledger.held("orders", until=2) as holder:
        ledger.run(2, expect=4)
        holder.signal(signal.SIGTERM)
        holder.wait(expect=1)


SITUATIONS = {
    "Find out what happened": only_looking,
    "Fix the cause and run again": failed,
    "Do the step by hand": done_by_hand,
    "Give the window up": gap_stays,
    "Fill the gap later": discarded,
    "Start again from nothing": failed,
    "The plan is refused": plan_corrected,
    "The load waits for an operator": waiting,
    "Its work is all there": in_doubt,
    "Its work is not there": in_doubt,
    "It is the same step": renamed,
    "The old step is gone for good": replaced,
    "The warehouse was restored": restored,
    "Receipts are gone but their rows are not": receipt_gone,
    "The journal is damaged": damaged,
    "The journal belongs elsewhere": moved,
    "Another windlass is at work": busy,
}
RUNBOOK = dict(re.findall(r"^#+ (.*)\n(?:(?!#).*\n)*?```sh\n((?s:.*?))```",
                          (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE))


@pytest.mark.parametrize("section", sorted(RUNBOOK.keys() | SITUATIONS.keys()))
def test_runbook(ledger, shell, section):
    ledger.plan(*ledger.steps(STEPS))
    ledger.run(1)
    steps = SITUATIONS[section](ledger) or STEPS
    for line in RUNBOOK[section].splitlines():
        done = shell(line)
        assert done.returncode == 0, f"{line}\n{done.stdout}"
    until = max(end for _, _, end in ledger.entries())
    assert until > days(datetime.now(timezone.utc)) - 1
    ledger.assert_tiles(steps, until)
