"""Models on PostgreSQL, beside the same DDL through `psql`."""

from bench.frame import PSQL, Bench, Sample, measure, windlass
from harness import Database, Project

BASE = "SELECT n AS id, n % 7 AS kind FROM generate_series(1, 100) AS n"


def _queries(count: int) -> dict[str, str]:
    """Chains of ten small tables, each of which reads the one before it."""
    return {f"m{n}": f"SELECT id, kind + 1 AS kind FROM m{n - 1}" if n % 10 else BASE
            for n in range(count)}


def _project(bench: Bench, warehouse: Database, queries: dict[str, str], keys: str) -> Project:
    project = bench.project()
    for name, sql in queries.items():
        project.write(f"models/{name}.sql", sql)
    project.plan(warehouse, f'[[model]]\nfile = "models/*.sql"\n{keys}')
    return project


def _tables(bench: Bench, count: int) -> Project:
    return _project(bench, bench.postgres.create_database(), _queries(count),
                    'materialize = "table"')


def _psql(bench: Bench, warehouse: Database, queries: dict[str, str]) -> Sample:
    script = bench.project().write("models.sql", "".join(
        f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} AS {sql};\n"
        for name, sql in queries.items()))
    return measure([*PSQL, "--quiet", "--file", script, warehouse.url])


def _small(bench: Bench) -> None:
    projects: list[Project] = []

    def first() -> Sample:
        projects.append(_tables(bench, 200))
        return windlass(projects[-1], "run", "--until", "2020-01-02")

    built, again, script = bench.interleave(
        first, lambda: windlass(projects[-1], "run", "--until", "2020-01-03"),
        lambda: _psql(bench, bench.postgres.create_database(), _queries(200)))
    bench.compare("200 small table models", built, "`psql`", script, must=3, aim=1.5)
    bench.compare("the same, with nothing changed", again, "that first build", built, must=0.3,
                  aim=0.1)


def _check(bench: Bench) -> None:
    many, few = _tables(bench, 2000), _tables(bench, 200)
    large, small = bench.interleave(lambda: windlass(many, "check"), lambda: windlass(few, "check"))
    bench.compare("`check` of 2,000 models", large, "200 models", small, must=12)


def _history(bench: Bench) -> None:
    rows = bench.size(1_000_000, quick=100_000)
    warehouse = bench.postgres.create_database()
    warehouse.execute(f"""CREATE TABLE people AS SELECT n AS id, md5(n::text) AS name,
                          n % 1000 AS city FROM generate_series(1, {rows}) AS n""")
    project = _project(bench, warehouse, {"past": "SELECT * FROM people"},
                       'materialize = "history"\nkey = ["id"]')
    windlass(project, "run", "--until", "2020-01-02")
    loads = 0

    def load() -> Sample:
        nonlocal loads
        loads += 1
        warehouse.execute(f"UPDATE people SET city = city + 1 WHERE id % 100 = {loads}")
        warehouse.execute("VACUUM ANALYZE")
        sample = windlass(project, "run", "--until", f"2020-01-{loads + 2:02}")
        if warehouse.value("SELECT count(*) FROM past") != rows + loads * rows // 100:
            raise RuntimeError("the history does not have one new version for each change")
        return sample

    ours, rebuilt = bench.interleave(
        load, lambda: _psql(bench, warehouse, {"rebuilt": "SELECT * FROM people"}))
    bench.compare(f"history: 1% of {rows:,} rows changed", ours, "rebuilding the table", rebuilt,
                  must=1.5, aim=1)


def run(bench: Bench) -> None:
    _small(bench)
    _check(bench)
    _history(bench)
