"""Parquet files, beside DuckDB's own reader and beside psql's copy of the same rows as CSV."""

import functools

from bench.frame import PSQL, Bench, Sample, measure
from bench.rows import create_table, into_new_table, load, new_source
from harness import Database
from harness.duckdb import library_path

# Debian has no DuckDB shell. This loads the library, runs one statement and closes the file.
DUCKDB = ["/usr/bin/python3", "-I", "-S", "-c", """
import ctypes, sys
api, (path, sql) = ctypes.CDLL(sys.argv[1]), map(str.encode, sys.argv[2:])
database, session = ctypes.c_void_p(), ctypes.c_void_p()
assert not api.duckdb_open(path, ctypes.byref(database))
assert not api.duckdb_connect(database, ctypes.byref(session))
assert not api.duckdb_query(session, sql, None)
api.duckdb_disconnect(ctypes.byref(session))
api.duckdb_close(ctypes.byref(database))"""]


def run(bench: Bench) -> None:
    rows = bench.size(1_000_000, 50_000)
    folder = bench.project().folder
    csv, parquet = folder / "rows.csv", folder / "rows.parquet"
    source = new_source(bench, rows)
    measure([*PSQL, source.url, "-c", f"\\copy t TO '{csv}' CSV HEADER"])
    source.drop()
    writer = bench.database("DuckDB")
    create_table(writer)
    writer.execute(f"COPY t FROM '{csv}' (HEADER); COPY t TO '{parquet}'")
    ours = functools.partial(load, bench, f'parquet = "{parquet}"')

    def insert(target: Database) -> Sample:
        return measure([*DUCKDB, library_path(), target.url.removeprefix("duckdb:"),
                        f"INSERT INTO t FROM read_parquet('{parquet}')"])

    def psql_copy(target: Database) -> Sample:
        return measure([*PSQL, target.url, "-c", f"\\copy t FROM '{csv}' CSV HEADER"])

    for kind, peer, theirs, must in [("DuckDB", "INSERT … FROM read_parquet", insert, 1.3),
                                     ("PostgreSQL", "psql \\copy of CSV", psql_copy, 1.0)]:
        mine, other = bench.interleave(into_new_table(bench, kind, rows, ours),
                                       into_new_table(bench, kind, rows, theirs))
        bench.compare(f"Parquet to {kind}, {rows:,} rows", mine, peer, other, must=must)
        bench.figure("memory of that load, with DuckDB's own", mine.peak_mb, "MB")
