"""A copy from PostgreSQL into DuckDB, beside psql and DuckDB's own COPY."""

import time
from contextlib import closing
from typing import Callable

from bench.copies import PSQL, ROWS, TABLE
from bench.frame import Bench, Sample, measure, windlass
from harness import DuckDbDatabase


def run(bench: Bench) -> None:
    rows = bench.size(1_000_000, 50_000)
    source = bench.postgres.create_database()
    create = TABLE.replace(" at ", ' "at" ')
    source.execute(f"{create}; INSERT INTO t {ROWS.format(rows)}")
    source.execute("VACUUM FREEZE t")

    def into_new_table(work: Callable[[DuckDbDatabase], Sample]) -> Callable[[], Sample]:
        def trial() -> Sample:
            target = DuckDbDatabase(bench.project().folder / "warehouse.duckdb")
            target.execute(create)
            sample = work(target)
            if (loaded := target.value("SELECT count(*) FROM t")) != rows:
                raise RuntimeError(f"{loaded} rows were loaded, not {rows}")
            target.path.unlink()
            return sample
        return trial

    def copy(target: DuckDbDatabase) -> Sample:
        project = bench.project()
        project.plan(target, f'[sources.s]\nurl = "{source.url}"',
                     '[[fact]]\nname = "t"\ninto = "t"\nsource = "s"\nquery = "SELECT * FROM t"')
        return windlass(project, "run")

    def through_a_file(target: DuckDbDatabase) -> Sample:
        """The peer runs in this process, so it does not pay for loading the library."""
        file = target.path.with_name("rows.csv")
        began = time.perf_counter()
        measure([*PSQL, source.url, "-c", f"\\copy t TO '{file}' CSV HEADER"])
        with closing(target.connect()) as connection:
            connection.run(f"COPY t FROM '{file}' (FORMAT csv, HEADER)")
        seconds = time.perf_counter() - began
        file.unlink()
        return Sample(seconds)

    mine, other = bench.interleave(into_new_table(copy), into_new_table(through_a_file))
    bench.compare(f"PostgreSQL into DuckDB, {rows:,} rows", mine, "psql COPY, DuckDB's COPY", other,
                  must=0.8)
    bench.figure(f"most memory of that copy, with DuckDB's own, {rows:,} rows", mine.peak_mb, "MB")
    source.drop()
