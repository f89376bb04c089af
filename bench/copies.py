"""Copies and files, beside the databases' own tools, and their memory."""

import functools
from typing import Callable

from bench.frame import PSQL, Bench, Sample, measure
from bench.rows import Load, copy, into_new_table, load, new_source
from harness import Database


class Data:
    """The same rows in a PostgreSQL table, in a CSV file and in JSON Lines."""

    def __init__(self, bench: Bench, rows: int) -> None:
        self._bench = bench
        self._rows = rows
        self._source = new_source(bench, rows)
        self._file = bench.project().folder / "rows.csv"
        measure([*PSQL, self._source.url, "-c", f"\\copy t TO '{self._file}' CSV HEADER"])
        self._lines = self._file.with_suffix(".jsonl")
        measure([*PSQL, self._source.url, "--tuples-only", "--no-align", "--set=FETCH_COUNT=10000",
                 f"--output={self._lines}", "-c", "SELECT row_to_json(t) FROM t"])

    def close(self) -> None:
        self._source.drop()
        self._file.unlink()
        self._lines.unlink()

    def into(self, kind: str, work: Load) -> Callable[[], Sample]:
        return into_new_table(self._bench, kind, self._rows, work)

    def copy(self, target: Database, keys: str = "") -> Sample:
        return copy(self._bench, self._source, target, keys)

    def csv(self, target: Database) -> Sample:
        return load(self._bench, f'csv = "{self._file}"', target)

    def json(self, target: Database) -> Sample:
        return load(self._bench, f'json = "{self._lines}"', target)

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
    peaks.append(data.into("SQLite", functools.partial(data.copy, keys='key = ["id"]'))().peak_mb)
    bench.figure(f"most memory of a copy or a file, {rows:,} rows", max(peaks), "MB", must=64)
    data.close()

    data = Data(bench, rows * 10)
    ways: list[Load] = [data.copy, data.csv, data.json]
    peaks = [data.into(kind, way)().peak_mb for kind in ("PostgreSQL", "SQLite") for way in ways]
    bench.figure(f"most memory of a copy or a file, {rows * 10:,} rows", max(peaks), "MB", must=64)
    data.close()
