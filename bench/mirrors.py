"""Mirrors, beside PostgreSQL's own subscription and a COPY pipe, and how fresh they stay."""

import contextlib
import subprocess
import time
from typing import Callable, Iterator

from bench.frame import PSQL, Bench, Sample, measure, timed, windlass
from harness import Postgres, PostgresDatabase, Project, wait_for

SETTINGS = {"fsync": "on", "wal_level": "logical", "max_wal_size": "8GB"}
TABLES = ("pgbench_accounts", "pgbench_branches", "pgbench_history", "pgbench_tellers")
BALANCES = ("SELECT (SELECT sum(abalance) FROM pgbench_accounts), count(*), sum(delta) "
            "FROM pgbench_history")
ACCOUNTS = "(aid integer NOT NULL, bid integer, abalance integer, filler character(84))"


class Pair:
    """A source with pgbench's tables, and a second server for the copies."""

    def __init__(self, bench: Bench, scale: int) -> None:
        self.bench = bench
        self.source = bench.cleanup.enter_context(Postgres(SETTINGS)).create_database()
        measure(self.pgbench("--initialize", f"--scale={scale}"))
        self.source.execute("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")

    def pgbench(self, *arguments: str) -> list[str]:
        return [str(Postgres.program("pgbench")), *arguments,
                f"{self.source.url}&options=-csynchronous_commit%3Doff"]

    @contextlib.contextmanager
    def target(self) -> Iterator[PostgresDatabase]:
        target = self.bench.postgres.create_database()
        target.execute("CHECKPOINT")
        yield target
        target.drop()

    @contextlib.contextmanager
    def mirror(self, keys: str, top: str = "") -> Iterator[tuple[Project, PostgresDatabase]]:
        with self.target() as target:
            project = self.bench.project()
            project.plan(target, f'[sources.s]\nurl = "{self.source.url}"',
                         f'[[mirror]]\nname = "s"\nsource = "s"\n{keys}', top=top)
            yield project, target
            project.run("forget", "mirror/s", "--yes")

    def check(self, target: PostgresDatabase, query: str = BALANCES) -> None:
        if target.rows(query) != self.source.rows(query):
            raise RuntimeError("the copy differs from its source")

    def first_copy(self, method: str) -> Callable[[], Sample]:
        def trial() -> Sample:
            keys = f'method = "{method}"\ntables = "pgbench_accounts"'
            with self.mirror(keys) as (project, copy):
                sample = windlass(project, "run")
                self.check(copy, "SELECT count(*) FROM pgbench_accounts")
                return sample
        return trial

    def pipe(self) -> Sample:
        psql = " ".join(PSQL)
        with self.target() as target:
            return measure(["sh", "-c", f"""
                {psql} "$0" -c "COPY pgbench_accounts TO STDOUT" |
                {psql} "$1" -1 -c "CREATE TABLE t {ACCOUNTS}" -c "COPY t FROM STDIN" \
                    -c "ALTER TABLE t ADD PRIMARY KEY (aid)" """, self.source.url, target.url])

    def unchanged(self) -> Sample:
        with self.mirror('tables = "pgbench_accounts"') as (project, _):
            windlass(project, "run")
            return windlass(project, "run")

    def backlog(self, count: int) -> None:
        measure(self.pgbench("--no-vacuum", "--client=2", f"--transactions={count // 2}"))
        self.source.execute("CHECKPOINT")

    def backlog_by_mirror(self, count: int) -> Sample:
        with self.mirror('method = "log"') as (project, target):
            windlass(project, "run")
            self.backlog(count)
            sample = windlass(project, "run")
            self.check(target)
            return sample

    def backlog_by_subscription(self, count: int) -> Sample:
        with self.target() as target:
            measure(["sh", "-c", f'"$0" --schema-only "$1" | {" ".join(PSQL)} "$2"',
                     Postgres.program("pg_dump"), self.source.url, target.url])
            self.source.execute(f"CREATE PUBLICATION peer FOR TABLE {', '.join(TABLES)}")
            target.execute(f"CREATE SUBSCRIPTION peer CONNECTION '{self.source.url}' "
                           "PUBLICATION peer")
            wait_for(lambda: not target.rows(
                "SELECT FROM pg_subscription_rel WHERE srsubstate <> 'r'"), "the first copy")
            target.execute("ALTER SUBSCRIPTION peer DISABLE")
            time.sleep(6)  # the server starts a worker at most every five seconds
            self.backlog(count)
            self.source.execute("INSERT INTO pgbench_branches SELECT max(bid) + 1, 0 "
                                "FROM pgbench_branches")
            branches = "SELECT count(*) FROM pgbench_branches"
            wanted = self.source.value(branches)
            with contextlib.closing(target.connect()) as connection:
                cursor = connection.cursor()

                def catch_up() -> None:
                    cursor.execute("ALTER SUBSCRIPTION peer ENABLE")
                    while cursor.execute(branches) or cursor.fetchone()[0] != wanted:
                        time.sleep(0.02)
                sample = timed(catch_up)
            self.check(target)
            target.execute("DROP SUBSCRIPTION peer")
            self.source.execute("DROP PUBLICATION peer; DELETE FROM pgbench_branches "
                                "WHERE bid = (SELECT max(bid) FROM pgbench_branches)")
            return sample

    def one_transaction(self, rows: int) -> Sample:
        self.source.execute("CREATE TABLE large (id bigint PRIMARY KEY, note text)")
        with self.mirror('method = "log"\ntables = "large"') as (project, target):
            windlass(project, "run")
            self.source.execute(
                f"INSERT INTO large SELECT n, 'row ' || n FROM generate_series(1, {rows}) n")
            sample = windlass(project, "run")
            self.check(target, "SELECT count(*), sum(id) FROM large")
        self.source.execute("DROP TABLE large")
        return sample

    def age(self, seconds: int) -> float:
        """The 99th percentile of how old the mirror's newest transaction is."""
        top = 'schedule.every = "1s"\nserve.listen = "127.0.0.1:0"'
        with self.mirror('method = "log"', top) as (project, target):
            windlass(project, "run")
            service = project.start("serve")
            load = subprocess.Popen(
                self.pgbench("--no-vacuum", "--client=2", "--rate=500", f"--time={seconds + 4}"),
                stdout=subprocess.DEVNULL)
            target.execute("CREATE INDEX ON pgbench_history (mtime)")
            time.sleep(3)
            ages = []
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                ages.append(float(target.value(
                    "SELECT extract(epoch FROM localtimestamp - max(mtime)) FROM pgbench_history")))
                time.sleep(0.1)
            load.wait()
            service.kill()
        return sorted(ages)[len(ages) * 99 // 100]


def run(bench: Bench) -> None:
    scale = bench.size(10, 1)
    rows = f"{scale * 100_000:,} rows"
    pair = Pair(bench, scale)
    by_log, by_compare, pipe, unchanged = bench.interleave(
        pair.first_copy("log"), pair.first_copy("compare"), pair.pipe, pair.unchanged)
    for method, sample in (("log", by_log), ("compare", by_compare)):
        bench.compare(f"first copy of a mirror by `{method}`, {rows}", sample,
                      "psql COPY pipe and index", pipe, must=1.0, aim=0.7)
    bench.compare(f"`compare`, {rows} unchanged", unchanged, "a full copy", by_compare,
                  must=0.7, aim=0.3)

    count = bench.size(50_000, 2_000)
    ours, theirs = bench.interleave(lambda: pair.backlog_by_mirror(count),
                                    lambda: pair.backlog_by_subscription(count),
                                    repeats=min(bench.repeats, 3))
    bench.compare(f"a backlog of {count:,} pgbench transactions", ours, "CREATE SUBSCRIPTION",
                  theirs, must=0.7, aim=0.45)
    bench.figure("age of a mirror at 500 transactions a second, 99th percentile",
                 pair.age(bench.size(60, 5)), "s", must=3)
    large = bench.size(10_000_000, 200_000)
    bench.figure(f"memory for one source transaction of {large:,} rows",
                 pair.one_transaction(large).peak_mb, "MB", must=100)
