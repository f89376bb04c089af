"""Copies and files, beside the databases' own tools, and their memory."""

import functools
from pathlib import Path
from typing import Callable

from bench.frame import Bench, Sample, measure, windlass
from harness import Database, DuckDbDatabase, PostgresDatabase, SqliteDatabase

Load = Callable[[Database], Sample]

TABLE = ("CREATE TABLE t (id bigint, customer integer, amount numeric(9,2), "
         "ratio double precision, at timestamp, code text, note text)")
# One note in eight needs quotes.
ROWS = """SELECT n, n % 9973, n % 99991 / 100.0, n % 1009 / 8.0,
                 timestamp '2020-01-01' + n * interval '1 second', 'C' || n % 977,
                 CASE WHEN n % 8 = 0 THEN 'fragile, "this side up"' ELSE 'left at the door' END
          FROM generate_series(1, {}) AS n"""
PSQL = ["psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1"]


def into_new_table(bench: Bench, kind: str, create: str, rows: int,
                   work: Load) -> Callable[[], Sample]:
    """A trial that does `work` on the table of `create` in a new database, and counts its rows."""
    def trial() -> Sample:
        target = (bench.postgres.create_database() if kind == "PostgreSQL" else
                  DuckDbDatabase(bench.project().folder / "warehouse.duckdb") if kind == "DuckDB"
                  else SqliteDatabase(bench.project().folder / "warehouse.db"))
        target.execute(create)
        bench.postgres.admin.execute("CHECKPOINT")
        sample = work(target)
        if (loaded := target.value("SELECT count(*) FROM t")) != rows:
            raise RuntimeError(f"{loaded} rows were loaded, not {rows}")
        if isinstance(target, PostgresDatabase):
            target.drop()
        elif isinstance(target, (DuckDbDatabase, SqliteDatabase)):
            target.path.unlink()
        return sample
    return trial


class Data:
    """The same rows in a PostgreSQL table, in a CSV file and in JSON Lines."""

    def __init__(self, bench: Bench, rows: int) -> None:
        self._bench = bench
        self._rows = rows
        self._source = bench.postgres.create_database()
        self._source.execute(f"{TABLE}; INSERT INTO t {ROWS.format(rows)}")
        self._source.execute("VACUUM FREEZE t")
        self._file: Path = bench.project().folder / "rows.csv"
        measure([*PSQL, self._source.url, "-c", f"\\copy t TO '{self._file}' CSV HEADER"])
        self._lines: Path = self._file.with_suffix(".jsonl")
        measure([*PSQL, self._source.url, "--tuples-only", "--no-align", "--set=FETCH_COUNT=10000",
                 f"--output={self._lines}", "-c", "SELECT row_to_json(t) FROM t"])

    def close(self) -> None:
        self._source.drop()
        self._file.unlink()
        self._lines.unlink()

    def into(self, kind: str, work: Load) -> Callable[[], Sample]:
        return into_new_table(self._bench, kind, TABLE, self._rows, work)

    def _load(self, target: Database, action: str) -> Sample:
        project = self._bench.project()
        project.plan(target, f'[sources.s]\nurl = "{self._source.url}"',
                     f'[[fact]]\nname = "t"\ninto = "t"\n{action}')
        return windlass(project, "run")

    def copy(self, target: Database, more: str = "") -> Sample:
        return self._load(target, f'source = "s"\nquery = "SELECT * FROM t"\n{more}')

    def csv(self, target: Database) -> Sample:
        return self._load(target, f'csv = "{self._file}"')

    def json(self, target: Database) -> Sample:
        return self._load(target, f'json = "{self._lines}"')

    def pipe(self, target: Database) -> Sample:
        psql = " ".join(PSQL)
        return measure(["sh", "-c",
                        f'{psql} "$0" -c "COPY t TO STDOUT" | {psql} "$1" -c "COPY t FROM STDIN"',
                        self._source.url, target.url])

    def psql_copy(self, target: Database) -> Sample:
        return measure([*PSQL, target.url, "-c", f"\\copy t FROM '{self._file}' CSV HEADER"])

    def sqlite_import(self, target: Database) -> Sample:
        return measure(["sqlite3", target.url.removeprefix("sqlite:"),
                        f".import --csv --skip 1 {self._file} t"])


def run(bench: Bench) -> None:
    rows = bench.size(1_000_000, 50_000)
    data = Data(bench, rows)
    peaks = []
    races: list[tuple[str, str, Load, str, Load, float]] = [
        ("PostgreSQL", "PostgreSQL", data.copy, "psql COPY pipe", data.pipe, 1.1),
        ("CSV", "PostgreSQL", data.csv, "psql \\copy", data.psql_copy, 0.9),
        ("CSV", "SQLite", data.csv, "sqlite3 .import", data.sqlite_import, 0.7),
        ("JSON Lines", "PostgreSQL", data.json, "psql \\copy of CSV", data.psql_copy, 1.3),
    ]
    for work, kind, ours, peer, theirs, must in races:
        mine, other = bench.interleave(data.into(kind, ours), data.into(kind, theirs))
        bench.compare(f"{work} to {kind}, {rows:,} rows", mine, peer, other, must=must)
        peaks.append(mine.peak_mb)
    peaks.append(data.into("SQLite", functools.partial(data.copy, more='key = ["id"]'))().peak_mb)
    bench.figure(f"most memory of a copy or a file, {rows:,} rows", max(peaks), "MB", must=64)
    data.close()

    data = Data(bench, rows * 10)
    loads: list[Load] = [data.copy, data.csv, data.json]
    peaks = [data.into(kind, load)().peak_mb for kind in ("PostgreSQL", "SQLite") for load in loads]
    bench.figure(f"most memory of a copy or a file, {rows * 10:,} rows", max(peaks), "MB", must=64)
    data.close()
