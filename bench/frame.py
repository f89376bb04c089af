"""What the benchmarks share.

A topic is a module bench/<topic>.py with a function `run(bench: Bench) -> None`. It measures
windlass and a peer with `bench.interleave`, and reports with `bench.compare` or `bench.figure`.
"""

import contextlib
import functools
import itertools
import resource
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping, Sequence, TypeVar

from harness import BINARY, Database, DuckDbDatabase, MariaDb, Postgres, Project, SqliteDatabase

T = TypeVar("T")

PSQL = ["psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1"]


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_mb: float = 0  # resident memory
    cpu_seconds: float = 0


@dataclass(frozen=True)
class Row:
    """A line of the table. The targets bound the ratio or, where there is no peer, the figure."""

    work: str
    figure: float
    unit: str
    peer: str = ""
    peer_figure: float | None = None
    must: float | None = None
    aim: float | None = None

    @property
    def score(self) -> float:
        return self.figure if self.peer_figure is None else self.figure / self.peer_figure

    @property
    def missed(self) -> bool:
        return self.must is not None and self.score > self.must


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(argv: Sequence[str | Path], cwd: Path | None = None,
            env: Mapping[str, str] | None = None, expect: int = 0) -> Sample:
    """Runs a program, which must exit with `expect`, and discards what it prints."""
    with tempfile.NamedTemporaryFile("r") as usage, tempfile.TemporaryFile() as log:
        # A child of this process would count Python's own memory in its peak; one of GNU time's
        # does not.
        began, cpu_before = time.perf_counter(), _children_cpu()
        code = subprocess.call(["/usr/bin/time", "--quiet", "--format=%M", "--output", usage.name,
                                *argv], cwd=cwd, env=env, stdin=subprocess.DEVNULL,
                               stdout=subprocess.DEVNULL, stderr=log)
        seconds = time.perf_counter() - began
        if code != expect:
            log.seek(0)
            raise RuntimeError(f"{argv} exited {code}:\n{log.read().decode()[-4000:]}")
        return Sample(seconds, int(usage.read()) / 1024, _children_cpu() - cpu_before)


def windlass(project: Project, *arguments: str | Path) -> Sample:
    return measure([BINARY, *arguments], cwd=project.folder)


def timed(work: Callable[[], object]) -> Sample:
    began = time.perf_counter()
    work()
    return Sample(time.perf_counter() - began)


class Bench:
    """One topic's scratch folder, servers and results. `cleanup` ends with the topic."""

    def __init__(self, folder: Path, cleanup: contextlib.ExitStack, quick: bool,
                 repeats: int) -> None:
        self.folder = folder
        self.cleanup = cleanup
        self.quick = quick
        self.repeats = repeats
        self.rows: list[Row] = []
        self._numbers = itertools.count(1)

    @functools.cached_property
    def postgres(self) -> Postgres:
        """A private server with fsync on, started at its first use."""
        return self.cleanup.enter_context(Postgres({"fsync": "on"}))

    @functools.cached_property
    def mariadb(self) -> MariaDb:
        """A private server that syncs each commit, started at its first use."""
        # Later options override those that the tests use for speed.
        return self.cleanup.enter_context(MariaDb(
            ["--innodb-flush-log-at-trx-commit=1", "--innodb-log-file-size=512M",
             "--innodb-buffer-pool-size=512M"], tcp=True))

    def database(self, kind: str) -> Database:
        """A new, empty database: "PostgreSQL", "MariaDB", "DuckDB" or "SQLite"."""
        if kind == "PostgreSQL":
            return self.postgres.create_database()
        if kind == "MariaDB":
            return self.mariadb.create_database(native=True)
        if kind == "DuckDB":
            return DuckDbDatabase(self.project().folder / "warehouse.duckdb")
        return SqliteDatabase(self.project().folder / "warehouse.db")

    def project(self) -> Project:
        """A new, empty project folder."""
        project = Project(self.folder / f"project{next(self._numbers)}")
        self.cleanup.callback(project.close)
        return project

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def interleave(self, *trials: Callable[[], Sample], repeats: int | None = None) -> list[Sample]:
        """Each trial's median. They take turns, so that a noisy moment hits them all alike.

        A trial prepares and checks its own work, outside the time that it returns.
        """
        rounds = [[trial() for trial in trials] for _ in range(repeats or self.repeats)]
        return [Sample(statistics.median(sample.seconds for sample in samples),
                       statistics.median(sample.peak_mb for sample in samples),
                       statistics.median(sample.cpu_seconds for sample in samples))
                for samples in zip(*rounds)]

    def compare(self, work: str, ours: Sample | float, peer: str, theirs: Sample | float, *,
                unit: str = "s", must: float | None = None, aim: float | None = None) -> None:
        """Reports a ratio, lower being better. A Sample stands for its seconds."""
        figure, peer_figure = (x.seconds if isinstance(x, Sample) else x for x in (ours, theirs))
        self.rows.append(Row(work, figure, unit, peer, peer_figure, must, aim))

    def figure(self, work: str, value: float, unit: str, *, must: float | None = None,
               aim: float | None = None) -> None:
        """Reports a figure that has no peer, lower being better."""
        self.rows.append(Row(work, value, unit, must=must, aim=aim))
