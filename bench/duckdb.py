"""A copy from PostgreSQL into DuckDB, beside psql and DuckDB's own COPY."""

import functools

from bench.frame import PSQL, Bench, Sample, measure, timed
from bench.rows import copy, into_new_table, new_source
from harness import Database


def run(bench: Bench) -> None:
    rows = bench.size(1_000_000, 50_000)
    source = new_source(bench, rows)
    file = bench.folder / "rows.csv"

    def through_a_file(target: Database) -> Sample:
        """The peer runs in this process, so it does not pay for loading the library."""
        def work() -> None:
            measure([*PSQL, source.url, "-c", f"\\copy t TO '{file}' CSV HEADER"])
            target.execute(f"COPY t FROM '{file}' (FORMAT csv, HEADER)")

        sample = timed(work)
        file.unlink()
        return sample

    mine, other = bench.interleave(
        into_new_table(bench, "DuckDB", rows, functools.partial(copy, bench, source)),
        into_new_table(bench, "DuckDB", rows, through_a_file))
    bench.compare(f"PostgreSQL into DuckDB, {rows:,} rows", mine, "psql COPY, DuckDB's COPY", other,
                  must=0.8)
    bench.figure(f"most memory of that copy, with DuckDB's own, {rows:,} rows", mine.peak_mb, "MB")
    source.drop()
