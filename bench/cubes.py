"""Keeping a cube fresh, beside rebuilding it; and what roll-ups gain, beside the estimate."""

import itertools
import re
import time
from contextlib import closing

from bench.frame import Bench, Sample, timed, windlass
from harness import Database, Project, SqliteDatabase

_BY = "store, product, day"
_GROUP_BY = (f"SELECT {_BY}, sum(amount) AS total, count(*) AS sales, avg(amount) AS mean "
             f"FROM facts GROUP BY {_BY}")
_MEASURES = 'measures = { total = "sum(amount)", sales = "count(*)", mean = "avg(amount)" }'


def _cube(name: str, by: list[str], keys: str) -> str:
    return (f'[[cube]]\nname = "{name}"\nfact = "facts"\nby = {by}\n{_MEASURES}\n'
            f'processing_key = "id"\n{keys}\n')


def _database(bench: Bench, kind: str, name: str) -> Database:
    if kind == "PostgreSQL":
        return bench.postgres.create_database()
    database = SqliteDatabase(bench.folder / f"{name}.sqlite")
    database.execute("PRAGMA journal_mode = WAL")
    return database


def _insert(database: Database, first: int, last: int, values: str) -> None:
    """`values` may use `i`, the id, and `h`, a hash of it."""
    numbers = (f"generate_series({first}::bigint, {last}) AS n(i)" if database.kind == "postgres"
               else f"(WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n "
                    f"WHERE i < {last}) SELECT i FROM n)")
    hashed = "(i * 48271 % 2147483647) * (i * 16807 % 2147483647) % 2147483647"
    database.execute(f"INSERT INTO facts SELECT i, {values} "
                     f"FROM (SELECT i, {hashed} AS h FROM {numbers}) AS hashed")
    if database.kind == "postgres":
        database.execute("VACUUM ANALYZE facts")  # as autovacuum would, at a moment of its own


def _freshness(bench: Bench, kind: str) -> None:
    """Ten stores sell 50 products, day after day. Each round adds 1%."""
    count = bench.size(5_000_000, 500_000)
    database = _database(bench, kind, "freshness")
    postgres = database.kind == "postgres"
    database.execute(f"CREATE TABLE facts (id {'bigint' if postgres else 'integer'} PRIMARY KEY, "
                     "store integer, product integer, day integer, amount numeric(10, 2))")
    values = "h % 10, h / 10 % 50, i / 14000, h / 500 % 10000 / 100.0"
    _insert(database, 1, count, values)
    database.execute(f"CREATE {'MATERIALIZED VIEW' if postgres else 'TABLE'} peer AS {_GROUP_BY}")
    rebuild = ("REFRESH MATERIALIZED VIEW peer" if postgres
               else f"BEGIN; DELETE FROM peer; INSERT INTO peer {_GROUP_BY}; COMMIT")
    projects = {"trusting": bench.project(), "recounting": bench.project()}
    for name, project in projects.items():
        keys = (f'partition_key = "id"\npartition_size = {count // 5}\n'
                f"recount = {str(name == 'recounting').lower()}")
        project.plan(database, _cube(name, _BY.split(", "), keys), name=name)
    build = windlass(projects["trusting"], "prepare")
    windlass(projects["recounting"], "prepare")
    firsts = itertools.count(count + 1, count // 100)

    def add_and_rebuild() -> Sample:
        first = next(firsts)
        _insert(database, first, first + count // 100 - 1, values)
        return timed(lambda: database.execute(rebuild))

    peer, trusting, recounting = bench.interleave(
        add_and_rebuild, lambda: windlass(projects["trusting"], "prepare"),
        lambda: windlass(projects["recounting"], "prepare"))
    totals = "SELECT count(*), sum(sales), round(sum(total)) FROM "
    for name in projects:
        if database.rows(totals + name) != database.rows(totals + "peer"):
            raise RuntimeError(f"the cube `{name}` differs from GROUP BY")
    beside = "REFRESH MATERIALIZED VIEW" if postgres else "rebuilding a summary table"
    work = f"{kind}: cube of {count:,} facts"
    # The targets are for the full size, where starting a load is a small part of it.
    bench.compare(f"{work}, 1% new, no recount", trusting, beside, peer,
                  must=bench.size(0.04 if postgres else 0.05, None))
    bench.compare(f"{work}, 1% new, recount", recounting, beside, peer,
                  must=bench.size(0.10 if postgres else 0.25, None))
    bench.compare(f"{work}, first build", build, beside, peer,
                  must=bench.size(1.3 if postgres else None, None))


def _all_queries(project: Project, database: Database, cube: str, by: list[str]) -> Sample:
    """The warehouse's time for the SQL that `query` runs, over every set of the columns."""
    statements = [
        project.json("query", cube, "--explain", *(f"--by={name}" for name in some))[0]["sql"]
        for size in range(len(by) + 1) for some in itertools.combinations(by, size)]
    with closing(database.connect()) as connection:
        cursor = connection.cursor()
        began = time.perf_counter()
        for sql in statements:
            cursor.execute(f"SELECT sum(total), sum(sales), sum(mean) FROM ({sql}) AS answer")
            cursor.fetchall()
        return Sample(time.perf_counter() - began)


def _roll_ups(bench: Bench, kind: str) -> None:
    count = bench.size(500_000, 50_000)
    database = _database(bench, kind, "roll-ups")
    sizes = [4, 10, 50, 100, 2, 2, 2, 3, 2, 2, 2, 2]
    wide = [f"c{i}" for i in range(len(sizes))]
    database.execute(f"CREATE TABLE facts (id integer PRIMARY KEY, {' integer, '.join(wide)} "
                     "integer, amount numeric(10, 2))")
    columns = [f"h * {7919 * (i + 1)} % 2147483647 / {11 + i} % {size}"
               for i, size in enumerate(sizes)]
    _insert(database, 1, count, ", ".join([*columns, "h % 10000 / 100.0"]))

    def built(name: str, by: list[str], keys: str) -> tuple[Project, Sample]:
        project = bench.project()
        project.plan(database, _cube(name, by, keys), name=name)
        return project, windlass(project, "prepare")

    by = wide[:4]
    plain, _ = built("plain", by, "")
    for asked in (30, 70):
        name = f"gain{asked}"
        project, _ = built(name, by, f"optimization = {asked}")
        description = project.json("status", "--table", "partitions")[0]["last_description"]
        gain = float(re.findall(r"([\d.]+)% in time", description)[0])
        ours, theirs = bench.interleave(lambda: _all_queries(project, database, name, by),
                                        lambda: _all_queries(plain, database, "plain", by),
                                        repeats=3)
        bench.compare(f"{kind}: all 16 queries, optimization = {asked} "
                      f"(estimated ratio {1 - gain / 100:.2f})", ours, "no roll-ups", theirs)
    bench.compare(f"{kind}: first build by 12 columns, {count:,} facts, optimization = 15",
                  built("designed", wide, "optimization = 15")[1], "no roll-ups",
                  built("wide", wide, "")[1])


def run(bench: Bench) -> None:
    for kind in ("SQLite", "PostgreSQL"):
        _freshness(bench, kind)
        _roll_ups(bench, kind)
