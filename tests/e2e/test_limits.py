"""Input past the limits of docs/limits.md, under a cap on memory and processor time.

The unit tests of the plan reader try each limit of a plan in the same way.
"""

import gzip

import pytest

from ledger import day, entry

MIB = 2**20
CAPPED = ["prlimit", f"--data={512 * MIB}", "--cpu=30"]


def run(project, *arguments, expect):
    result = project.run(*arguments, expect=expect, under=CAPPED)
    assert len(result.stderr) < 100_000
    return result


@pytest.mark.parametrize("sql, words", [
    (lambda: "SELECT '" + "x" * (16 * MIB) + "'", "limit of 16 MiB"),
    (lambda: "SELECT " + "1," * (30 * MIB) + "1", "limit of 16 MiB"),
    (lambda: " " * (64 * MIB + 1), "limit of 64 MiB")], ids=["text", "tokens", "file"])
def test_oversized_sql_is_refused(project, sqlite_warehouse, sql, words):
    project.write("big.sql", sql().encode())
    project.plan(sqlite_warehouse, entry("fact", name="f", file="big.sql"))
    assert words in run(project, "run", expect=2).stderr


def test_an_endless_plan_is_refused(project):
    assert "limit of 32 MiB" in run(project, "check", "--plan", "/dev/zero", expect=2).stderr


@pytest.mark.parametrize("start, piece", [(b"", b"x"), (b"n\n", b"x"), (b'n\n"', b"xxxxxxx\n")],
                         ids=["header", "line", "quote"])
def test_a_csv_row_of_a_gigabyte_fails_the_step(project, sqlite_warehouse, start, piece):
    project.write("a.csv.gz",
                  gzip.compress(start) + gzip.compress(piece * (MIB // len(piece))) * 1024)
    project.plan(sqlite_warehouse, entry("fact", name="f", csv="*.gz", into="t", create=True))
    log = run(project, "run", expect=1).stderr
    assert "a.csv.gz:" in log and "16 M" in log


def test_long_errors_sql_and_reasons_are_stored_shortened(project, sqlite_warehouse):
    project.plan(sqlite_warehouse, entry("fact", name="f", sql="SELECT " + "x" * (8 * MIB)))
    run(project, "run", expect=1)
    run(project, "requeue", "--reason", "why " * 20_000, expect=0)
    shown = project.json("show")
    attempt, = shown["attempts"]
    for text, limit in [(attempt["error"], 16384), (attempt["error_sql"], 16384),
                        (shown["actions"][0]["reason"], 4096)]:
        assert limit - 100 < len(text.encode()) < limit + 100


def test_a_flood_from_a_command_is_not_kept(project, sqlite_warehouse):
    project.plan(sqlite_warehouse,
                 entry("fact", name="f", command="head -c 600M /dev/zero; exit 7"))
    run(project, "run", expect=1)
    step = project.steps()["fact/f"]
    assert step["error_code"] == "exit:7" and len(step["error"]) < 1000


def test_a_dry_run_of_too_many_loads_stops_listing(project, sqlite_warehouse):
    steps = [entry("fact", name=f"s{n}", sql="SELECT 1") for n in range(100)]
    project.plan(sqlite_warehouse, *steps, top='max_window = "1s"')
    listed = run(project, "run", "--dry-run", "--until", day(1000), expect=0).stdout
    assert listed.count("  fact/s") == 100_000 and "more loads" in listed


def test_many_jobs_in_little_memory_run_on_fewer_threads(project, sqlite_warehouse):
    steps = (f'[[fact]]\nname = "s{n}"\nsql = "SELECT 1"\nafter = []' for n in range(256))
    project.plan(sqlite_warehouse, *steps, top="jobs = 256")
    done = project.run("run", under=["prlimit", "--as=2048000000", "--stack=8388608"])
    assert "no room for 256 threads" in done.stderr
    assert set(project.states().values()) == {"completed"}
