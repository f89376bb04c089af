"""Beside the first release, commit 11879ea, whose binary $WINDLASS_RELEASE names."""

import functools
import os
import sys
from pathlib import Path

from bench.frame import Bench, Sample
from bench.inserts import Inserts, new_warehouse
from harness import BINARY

_PEER = "the release"
_CUBE = """[[cube]]
name = "totals"
fact = "sales"
by = ["shop"]
measures = { n = "count(*)" }
processing_key = "id"
partition_key = "id"
partition_size = 10
"""


def _steps(bench: Bench, release: Path, kind: str) -> None:
    plans: dict[Path, Inserts] = {}

    def first(program: Path) -> Sample:
        plans[program] = Inserts(bench, new_warehouse(bench, kind), 2000, program=program)
        return plans[program].run()

    ours, theirs, ours_again, theirs_again = bench.interleave(
        lambda: first(BINARY), lambda: first(release), lambda: plans[BINARY].run(),
        lambda: plans[release].run())
    bench.compare(f"2,000 one-insert steps on {kind}", ours, _PEER, theirs)
    bench.compare("their second load", ours_again, _PEER, theirs_again, must=1.1)


def _idle(bench: Bench, release: Path, steps: int, must: float | None) -> None:
    plans = [Inserts(bench, new_warehouse(bench, "SQLite"), steps, program=program)
             for program in (BINARY, release)]
    for plan in plans:
        plan.run()
    ours, theirs = bench.interleave(*(functools.partial(plan.run, loads=0) for plan in plans),
                                    repeats=5 * bench.repeats)
    bench.compare(f"a run of {steps:,} steps with nothing to do, on SQLite", ours, _PEER, theirs,
                  must=must)


class _Partitions:
    """Each load has one step that changes no fact, and a cube of 2,000 partitions."""

    def __init__(self, bench: Bench, program: Path) -> None:
        warehouse = new_warehouse(bench, "SQLite")
        warehouse.execute("CREATE TABLE sales (id integer PRIMARY KEY, shop integer)")
        warehouse.insert("sales", [(n, n % 7) for n in range(20_000)])
        self._plan = Inserts(bench, warehouse, 1, more=_CUBE, program=program)
        self._plan.run()
        self.bytes = 0

    def load(self) -> Sample:
        before = len(self._events())
        sample = self._plan.run()
        self.bytes = len(self._events()) - before
        return sample

    def _events(self) -> str:
        return self._plan.project.run("events").stdout


def _partitions(bench: Bench, release: Path) -> None:
    new, old = _Partitions(bench, BINARY), _Partitions(bench, release)
    ours, theirs = bench.interleave(new.load, old.load)
    work = "a cube of 2,000 unchanged partitions"
    bench.compare(f"{work}: CPU time", ours.cpu_seconds, _PEER, theirs.cpu_seconds, must=0.1)
    bench.compare(f"{work}: its events, as JSON", new.bytes / 1000, _PEER, old.bytes / 1000,
                  unit="KB", must=0.1)


def run(bench: Bench) -> None:
    if "WINDLASS_RELEASE" not in os.environ:
        print("Not measured: set WINDLASS_RELEASE to a build of commit 11879ea", file=sys.stderr)
        return
    release = Path(os.environ["WINDLASS_RELEASE"]).resolve()
    for kind in ("PostgreSQL", "SQLite"):
        _steps(bench, release, kind)
    _idle(bench, release, 10, must=0.5)
    _idle(bench, release, 2000, must=None)
    _partitions(bench, release)
