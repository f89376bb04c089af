"""What a command step's process is given, and what becomes of it and of its output."""

import os
import signal
import sys

import pytest

from harness import is_alive, wait_for
from ledger import day, entry


@pytest.fixture
def plan(project, sqlite_warehouse):
    return lambda command, *tables, **keys: project.plan(
        sqlite_warehouse, *tables, entry("fact", name="c", command=command, **keys))


def run(project, **keywords):
    return project.run("run", "--until", day(1), **keywords)


def test_it_runs_in_the_plans_folder_and_inherits_only_its_lock(project, new_project, plan):
    path = plan([sys.executable, "-c", "import os, sys; print(os.getcwd(), sys.argv[1:], "
                 "[n for n in range(3, 1024) if os.path.exists(f'/proc/self/fd/{n}')], "
                 "repr(sys.stdin.read()))", "$HOME; *"])
    log = new_project("elsewhere").run("run", "--until", day(1), "--plan", path).stderr
    assert f"{project.folder} ['$HOME; *'] [100] ''" in log


def test_the_error_holds_the_end_of_the_output_without_secrets(project, plan):
    project.env["TOKEN"] = "hunter2"
    plan("seq 1001 1100; head -c 300000 /dev/zero | tr '\\0' x; echo; "
         "printf hun; sleep 0.1; printf 'ter2 \\377\\033[2J' >&2; exit 7",
         '[vars]\ntoken = "${TOKEN}"')
    log = run(project, expect=1).stderr
    error = str(project.steps()["fact/c"]["error"])
    assert "| 1001" in log and "1001\n" not in error and "1100" in error and len(error) < 5000
    assert "exited with 7" in error and "${TOKEN}" in error
    assert "hunter2" not in log and "\x1b" not in log


def test_a_program_that_cannot_start_has_simply_failed(project, plan):
    plan(["./absent"])
    checked = project.run("check")
    assert "./absent" in checked.stdout + checked.stderr
    assert "No such file" in run(project, expect=1).stderr
    assert project.states() == {"fact/c": "failed"}


def test_a_program_that_a_signal_ends_is_in_doubt(project, plan):
    plan("kill -KILL $$")
    assert "signal 9" in run(project, expect=3).stderr
    assert project.states() == {"fact/c": "in_doubt"}


def test_a_program_that_ignores_sigterm_is_killed(project, plan):
    plan("trap '' TERM; sleep 600 & echo $! > pid; wait", timeout="1s")
    run(project, expect=3)
    wait_for(lambda: not is_alive(int((project.folder / "pid").read_text())))


def test_nothing_of_its_group_outlives_it(project, plan):
    plan("sleep 600 & echo $! > pid")
    run(project)
    wait_for(lambda: not is_alive(int((project.folder / "pid").read_text())))


@pytest.mark.parametrize("survive", ["os.closerange(3, 1024)", "os.fork() and sys.exit(os.wait())"],
                         ids=["without its lock", "as an orphan"])
def test_a_survivor_is_waited_for(project, plan, survive):
    project.write("work.py", f"""
        import os, sys, time
        if os.path.exists("pids"):
            sys.exit(open("again", "w").close())
        leader = os.getpid()
        {survive}
        with open("new", "w") as file:
            print(leader, os.getpid(), file=file)
        time.sleep(0.2)
        os.rename("new", "pids")
        time.sleep(120)
        """)
    plan([sys.executable, "work.py"], idempotent=True)
    first = project.start("run", "--until", day(1))
    first.wait_until((project.folder / "pids").exists)
    first.kill()
    leader, survivor = map(int, (project.folder / "pids").read_text().split())
    try:
        if leader != survivor:
            os.kill(leader, signal.SIGKILL)
        second = project.start("run", "--until", day(1))
        second.wait_for_log("waiting for an earlier attempt")
        assert not (project.folder / "again").exists()
    finally:
        os.kill(survivor, signal.SIGKILL)
    second.wait()
    assert (project.folder / "again").exists()
