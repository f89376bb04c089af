"""Plans whose steps each insert one row: nearly all that they cost is windlass's own work."""

from datetime import datetime, timedelta, timezone
from pathlib import Path

from bench.frame import Bench, Sample, measure
from harness import BINARY, Database

START = datetime(2000, 1, 1, tzinfo=timezone.utc)
TABLE = "CREATE TABLE facts (step integer, at timestamptz)"


def insert(step: int, time: str) -> str:
    return f"INSERT INTO facts VALUES ({step}, {time})"


def check_rows(warehouse: Database, expected: int) -> None:
    if (rows := warehouse.value("SELECT count(*) FROM facts")) != expected:
        raise RuntimeError(f"{rows} rows were loaded, not {expected}")


def new_warehouse(bench: Bench, kind: str) -> Database:
    warehouse = bench.database(kind)
    if kind == "SQLite":  # as in a warehouse that windlass makes
        warehouse.execute("PRAGMA journal_mode = WAL")
    warehouse.execute(TABLE)
    return warehouse


class Inserts:
    """A new project of `steps` steps, with a load for each hour. `url` is another way to the
    warehouse, `options` go into `[warehouse]`, and `more` follows the steps."""

    def __init__(self, bench: Bench, warehouse: Database, steps: int, url: str = "",
                 options: str = "", more: str = "", program: Path = BINARY) -> None:
        self._program = program
        self.project = bench.project()
        self._warehouse = warehouse
        self._steps = steps
        self._loads = 0
        self.project.plan(
            url or warehouse,
            *(f'[[fact]]\nname = "s{n}"\nsql = "{insert(n, ":window_end")}"' for n in range(steps)),
            more, start=START.isoformat(), top='max_window = "1h"', options=options)

    def run(self, loads: int = 1) -> Sample:
        """Measures one whole process that makes so many more loads."""
        self._loads += loads
        until = START + timedelta(hours=self._loads)
        sample = measure([self._program, "run", "--until", until.isoformat()], self.project.folder)
        check_rows(self._warehouse, self._steps * self._loads)
        return sample

    def journal_bytes(self) -> int:
        return sum(path.stat().st_size for path in (self.project.state / "journal").rglob("*"))
