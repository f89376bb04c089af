"""What a long history costs: resuming after a kill, replaying, and looking.

The plan has 100 one-insert steps on SQLite. bench/add_history.cc writes its past.
"""

import functools
import json
import subprocess
import time
from datetime import datetime, timedelta

from bench.frame import Bench, Sample, timed, windlass
from harness import BINARY, SqliteDatabase
from harness.service import Service

_TOOLS = BINARY.parent / "bench"
_INSERT = "INSERT INTO t VALUES (:window_begin, :window_end)"
# Runs for as long as `holds` has a row.
_HOLD = ("WITH RECURSIVE forever AS (SELECT 1 FROM holds UNION ALL SELECT 1 FROM forever) "
         "SELECT count(*) FROM forever")
_PAGES = ["/", "/loads", "/loads?date=2000-01-03", "/loads?state=failed", "/load",
          "/load?n=2&sort=time", "/step?id=fact/s1", "/step?id=fact/s1&all=1", "/tables",
          "/table?name=t", "/coverage", "/cubes", "/healthz", "/metrics"]


class History:
    """A project whose journal has about `events` events."""

    def __init__(self, bench: Bench, events: int) -> None:
        self.name = f"{events:,} events"
        self.project = bench.project()
        self._warehouse = SqliteDatabase(self.project.folder / "warehouse.db")
        self._warehouse.execute("CREATE TABLE t (since, till); CREATE TABLE holds (n)")
        steps = [f'[[fact]]\nname = "s{number}"\nsql = "{sql}"'
                 for number, sql in enumerate([_INSERT] * 99 + [_HOLD])]
        plan = self.project.plan(self._warehouse, *steps, start="2000-01-01T00:00:00Z")
        self.project.run("run", "--until", "2000-01-02")
        subprocess.run([_TOOLS / "add_history", plan, str(events)], check=True)

    def resume(self) -> Sample:
        """Kills a run in its last step, and times the next from its start to its first SQL."""
        project = self.project
        end = datetime.fromisoformat(project.json("status")["load"]["window_end"])
        run = ("run", "--until", (end + timedelta(minutes=1)).isoformat())
        self._warehouse.execute("INSERT INTO holds VALUES (1)")
        doomed = project.start(*run)
        doomed.wait_until(lambda: project.states()["fact/s99"] == "running")
        doomed.kill()
        self._warehouse.execute("DELETE FROM holds")

        began = time.time()
        project.run(*run)
        load = project.json("status")["load"]
        assert (load["state"], load["recoveries"]) == ("completed", 1)
        lines = project.run("events", "--load", load["number"], "--type", "sequence_ran").stdout
        ran = json.loads(lines.splitlines()[-1])
        return Sample(datetime.fromisoformat(ran["time"]).timestamp() - ran["duration"] - began)

    @functools.cached_property
    def _service(self) -> Service:
        return Service(self.project)

    def page(self, path: str) -> Sample:
        return timed(functools.partial(self._service.page, path))


def _looking(bench: Bench, small: History, large: History) -> None:
    # A page lists up to 50 loads, so its peer has just over that many: both draw a full page.
    filled = History(bench, 16_000)
    repeats = 5 * bench.repeats
    for command in (["status"], ["show", "2"]):
        ours, peer = bench.interleave(
            *(functools.partial(windlass, history.project, *command) for history in (large, small)),
            repeats=repeats)
        bench.compare(f"`{command[0]}`, {large.name}", ours, small.name, peer, must=2)
    for path in _PAGES:
        ours, peer = bench.interleave(
            *(functools.partial(history.page, path) for history in (large, filled)),
            repeats=repeats)
        bench.compare(f"the page `{path}`, {large.name}", ours, filled.name, peer, must=2)
    for history in (small, filled, large):
        history.project.close()


def _inner_loops(bench: Bench, history: History) -> None:
    report = subprocess.run(
        [_TOOLS / "journal_benchmark", "--benchmark_format=json", "--benchmark_min_time=0.2",
         f"--benchmark_repetitions={bench.repeats}", "--benchmark_enable_random_interleaving=true",
         history.project.state, bench.folder / "scratch"], check=True, stdout=subprocess.PIPE)
    medians = {row["run_name"].removesuffix("/real_time"): row
               for row in json.loads(report.stdout)["benchmarks"]
               if row.get("aggregate_name") == "median"}
    assert medians["Replay"]["events"] == medians["RawScan"]["events"]
    seconds = {name: row["real_time"] / 1e9 for name, row in medians.items()}
    bench.compare(f"replay from the first of {history.name}", seconds["Replay"],
                  "a raw RocksDB scan", seconds["RawScan"], must=1.4, aim=1.2)
    bench.compare("append an event", seconds["Append/0"], "a RocksDB Put", seconds["RawPut/0"])
    bench.compare("append and sync an event", seconds["Append/1"], "a synced RocksDB Put",
                  seconds["RawPut/1"])


def run(bench: Bench) -> None:
    small, large = History(bench, 1000), History(bench, bench.size(1_000_000, quick=100_000))
    _looking(bench, small, large)
    _inner_loops(bench, large)

    huge = History(bench, bench.size(10_000_000, quick=300_000))
    ours, peer = bench.interleave(huge.resume, small.resume, repeats=3 * bench.repeats)
    work = f"start to first statement after a kill, {huge.name}"
    bench.compare(work, ours, small.name, peer, must=1.5)
    bench.figure(work, ours.seconds, "s", must=0.1, aim=0.02)
