"""The rows that the topics on copies and files load, and a trial that loads them."""

from typing import Callable

from bench.frame import Bench, Sample, windlass
from harness import Database, PostgresDatabase

Load = Callable[[Database], Sample]

_TABLE = ("CREATE TABLE t (id bigint, customer integer, amount numeric(9,2), "
          'ratio double precision, "at" timestamp, code text, note text)')
# One note in eight needs quotes.
_ROWS = """SELECT n, n % 9973, n % 99991 / 100.0, n % 1009 / 8.0,
                  timestamp '2020-01-01' + n * interval '1 second', 'C' || n % 977,
                  CASE WHEN n % 8 = 0 THEN 'fragile, "this side up"' ELSE 'left at the door' END
           FROM generate_series(1, {}) AS n"""


def create_table(database: Database) -> None:
    database.execute(
        _TABLE.replace("timestamp", "datetime") if database.kind == "mariadb" else _TABLE)


def new_source(bench: Bench, rows: int) -> PostgresDatabase:
    """A database with so many rows in `t`."""
    source = bench.postgres.create_database()
    create_table(source)
    source.execute(f"INSERT INTO t {_ROWS.format(rows)}")
    source.execute("VACUUM FREEZE t")
    return source


def load(bench: Bench, action: str, target: Database) -> Sample:
    """Runs a new plan whose one step fills `t`. `action` is the TOML that says how."""
    project = bench.project()
    project.plan(target, f'[[fact]]\nname = "t"\ninto = "t"\n{action}')
    return windlass(project, "run")


def copy(bench: Bench, source: Database, target: Database, keys: str = "") -> Sample:
    return load(bench, f'source = "s"\nquery = "SELECT * FROM t"\n{keys}\n'
                       f'[sources.s]\nurl = "{source.url}"', target)


def into_new_table(bench: Bench, kind: str, rows: int, work: Load) -> Callable[[], Sample]:
    """A trial that does `work` on an empty `t` in a new database, and counts its rows."""
    def trial() -> Sample:
        target = bench.database(kind)
        create_table(target)
        bench.postgres.admin.execute("CHECKPOINT")
        sample = work(target)
        if (loaded := target.value("SELECT count(*) FROM t")) != rows:
            raise RuntimeError(f"{loaded} rows were loaded, not {rows}")
        target.drop()
        return sample
    return trial
