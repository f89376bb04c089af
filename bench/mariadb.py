"""Copies from and to MariaDB, beside its own tools and pgloader, and their memory."""

import functools
import os
import shutil
from typing import Callable

from bench.frame import PSQL, Bench, Sample, measure
from bench.rows import Load, copy, create_table, into_new_table, new_source
from harness import Database


class Data:
    """The same rows in PostgreSQL, in MariaDB, and in a file that both read."""

    def __init__(self, bench: Bench, rows: int) -> None:
        self._bench = bench
        self._rows = rows
        self._server = bench.mariadb
        self._client = ["mariadb", "--no-defaults", f"--socket={self._server.socket}", "-uroot"]
        self._file = bench.project().folder / "rows.tsv"
        self.postgres = new_source(bench, rows)
        measure([*PSQL, self.postgres.url, "-c", f"\\copy t TO '{self._file}'"])
        self.mariadb = self._server.create_database(native=True)
        create_table(self.mariadb)
        self.load_data(self.mariadb)

    def into(self, kind: str, work: Load) -> Callable[[], Sample]:
        return into_new_table(self._bench, kind, self._rows, work)

    def pipe(self, target: Database) -> Sample:
        return measure(["bash", "-o", "pipefail", "-c",
                        f'{" ".join(self._client)} --quick --batch --skip-column-names "$0" '
                        f'-e "SELECT * FROM t" | {" ".join(PSQL)} "$1" -c "COPY t FROM STDIN"',
                        self.mariadb.name, target.url])

    def pgloader(self, target: Database) -> Sample:
        postgres, name = self._bench.postgres, target.value("SELECT current_database()")
        script = self._bench.project().write("load", f"""
            LOAD DATABASE FROM mysql://root@127.0.0.1:{self._server.port}/{self.mariadb.name}
            INTO postgresql://postgres@unix:{postgres.socket.parent}:{postgres.port}/{name}
            WITH data only, create no indexes, reset no sequences
            ALTER SCHEMA '{self.mariadb.name}' RENAME TO 'public';""")
        return measure(["pgloader", "--root-dir", script.parent, script],
                       env=os.environ | {"TZ": "UTC"})

    def load_data(self, target: Database) -> Sample:
        return measure([*self._client, "--local-infile", target.value("SELECT database()"),
                        "-e", f"LOAD DATA LOCAL INFILE '{self._file}' INTO TABLE t"])


def run(bench: Bench) -> None:
    if not shutil.which("pgloader"):
        raise RuntimeError("this topic needs Debian's package `pgloader`")
    rows = bench.size(1_000_000, 50_000)
    data = Data(bench, rows)
    reading, pipe, pgloader = bench.interleave(
        data.into("PostgreSQL", functools.partial(copy, bench, data.mariadb)),
        data.into("PostgreSQL", data.pipe), data.into("PostgreSQL", data.pgloader))
    work = f"MariaDB to PostgreSQL, {rows:,} rows"
    bench.compare(work, reading, "mariadb --quick, piped to psql", pipe, must=1.0)
    bench.compare(work, reading, "pgloader", pgloader, must=0.5)
    writing, load_data = bench.interleave(
        data.into("MariaDB", functools.partial(copy, bench, data.postgres)),
        data.into("MariaDB", data.load_data))
    bench.compare(f"PostgreSQL to MariaDB, {rows:,} rows", writing, "LOAD DATA", load_data,
                  must=1.2)
    bench.figure(f"most memory of a copy with MariaDB, {rows:,} rows",
                 max(reading.peak_mb, writing.peak_mb), "MB", must=64)
