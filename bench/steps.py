"""What a step costs beside the same insert in a plain script, whole process against whole process.

A first load goes into a new warehouse with a new journal, and also records each step's effects.
The scripts commit each insert on its own, with fsync on.
"""

from bench.frame import PSQL, Bench, Sample, measure, windlass
from bench.inserts import START, Inserts, check_rows, insert, new_warehouse
from harness import Database, PostgresDatabase, Proxy, SqliteDatabase

SYNCHRONOUS = "async_commit = false"


def _url(warehouse: Database, proxy: Proxy | None) -> str:
    if proxy and isinstance(warehouse, PostgresDatabase):
        return proxy.url(warehouse.name)
    return warehouse.url


class _Loads:
    """`first` begins a new project each time, and `second` goes on with it."""

    def __init__(self, bench: Bench, kind: str, steps: int, options: str = "",
                 proxy: Proxy | None = None) -> None:
        def begin() -> Inserts:
            warehouse = new_warehouse(bench, kind)
            return Inserts(bench, warehouse, steps, _url(warehouse, proxy), options)
        self._begin = begin

    def first(self) -> Sample:
        self._inserts = self._begin()
        return self._inserts.run()

    def second(self) -> Sample:
        return self._inserts.run()


def _script(bench: Bench, kind: str, steps: int, proxy: Proxy | None = None) -> Sample:
    warehouse = new_warehouse(bench, kind)
    script = bench.project().write("inserts.sql", "".join(
        insert(n, f"'{START.isoformat()}'") + ";\n" for n in range(steps)))
    if isinstance(warehouse, SqliteDatabase):
        sample = measure(["sqlite3", "-bail", warehouse.path, "PRAGMA synchronous = FULL",
                          f".read {script}"])
    else:
        sample = measure([*PSQL, "--quiet", "--file", script, _url(warehouse, proxy)])
    check_rows(warehouse, steps)
    return sample


def _local(bench: Bench, kind: str, peer: str) -> None:
    default, waiting = _Loads(bench, kind, 2000), _Loads(bench, kind, 2000, SYNCHRONOUS)
    first, second, _, synchronous, script = bench.interleave(
        default.first, default.second, waiting.first, waiting.second,
        lambda: _script(bench, kind, 2000))
    server = kind == "PostgreSQL"
    bench.compare(f"2,000 one-insert steps on {kind}", first, peer, script, must=1.5, aim=0.5)
    bench.compare("their second load", second, peer, script, must=0.7 if server else 1.5, aim=0.4)
    bench.compare(f"that with `{SYNCHRONOUS}`", synchronous, peer, script,
                  must=1.8 if server else None)


def _remote(bench: Bench) -> None:
    steps = bench.size(2000, quick=500)
    with Proxy(bench.postgres, delay=0.001) as proxy:
        loads = _Loads(bench, "PostgreSQL", steps, proxy=proxy)
        first, second, script = bench.interleave(
            loads.first, loads.second, lambda: _script(bench, "PostgreSQL", steps, proxy))
    peer = "`psql`, same delay"
    bench.compare(f"{steps:,} steps with 1 ms of delay each way", first, peer, script, must=2.2,
                  aim=1.1)
    bench.compare("their second load", second, peer, script, must=0.3, aim=0.1)


def _memory(bench: Bench, kind: str) -> None:
    sample, = bench.interleave(_Loads(bench, kind, 1000).first)
    bench.figure(f"memory for a 1,000-step load on {kind}", sample.peak_mb, "MB", must=64, aim=20)


def _parallel(bench: Bench) -> Sample:
    project = bench.project()
    project.plan(bench.postgres.create_database(),
                 *(f'[[fact]]\nname = "s{n}"\nsql = "SELECT pg_sleep(1)"\nafter = []'
                   for n in range(8)), top="jobs = 8")
    return windlass(project, "run")


def run(bench: Bench) -> None:
    _local(bench, "PostgreSQL", "`psql`")
    _local(bench, "SQLite", "`sqlite3`, WAL, full sync")
    _remote(bench)
    _memory(bench, "PostgreSQL")
    _memory(bench, "SQLite")
    parallel, = bench.interleave(lambda: _parallel(bench))
    bench.figure("8 steps that each wait 1 s, `jobs = 8`", parallel.seconds, "s", must=1.3)
