"""Steps that write down each window they load, and that a test can make fail or stand still.

Times are days since the plan's start, 2020-01-01, so that expected windows are easy to read.
"""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager
from datetime import datetime, timedelta, timezone

START = datetime(2020, 1, 1, tzinfo=timezone.utc)
DAY = timedelta(days=1)
IN_WINDOW = "ts >= :window_begin AND ts < :window_end"
NO_RETRY = "[retry]\nretries = 0"


def day(number):
    """The time `number` days after the start, as windlass prints it."""
    return (START + number * DAY).strftime("%Y-%m-%dT%H:%M:%SZ")


def days(time):
    """The inverse of `day`, also for a time that came from a database."""
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    return (time.replace(tzinfo=time.tzinfo or timezone.utc) - START) / DAY


def toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)


def entry(table, **keys):
    """One `[[table]]` of a plan. A key whose value is None is left out."""
    lines = (f"{key} = {toml(value)}\n" for key, value in keys.items() if value is not None)
    return f"[[{table}]]\n" + "".join(lines)


def create_tables(warehouse):
    serial = "integer" if warehouse.kind == "sqlite" else "bigserial"
    if warehouse.kind == "duckdb":
        warehouse.execute("CREATE SEQUENCE entries")
        serial = "bigint DEFAULT nextval('entries')"
    warehouse.execute(f"""
        CREATE TABLE ledger (n {serial} PRIMARY KEY, step text,
                             since timestamptz, till timestamptz);
        CREATE TABLE faults (step text);
        CREATE TABLE holds (step text);
        CREATE TABLE trap (n integer CONSTRAINT sprung CHECK (n = 0))""")


class Ledger:
    """One host's project on a warehouse that has the tables of `create_tables`.

    A step is known by its name, or by `project/name` where it runs for each project.
    """

    def __init__(self, project, warehouse):
        self.project = project
        self.warehouse = warehouse

    def sequences(self, name, per_project=False):
        """Three statements: the ledger's row, the place to stand still, the place to fail."""
        label = f":project || '/{name}'" if per_project else f"'{name}'"
        if self.warehouse.kind in ("sqlite", "duckdb"):
            hold = (f"WITH RECURSIVE forever AS (SELECT 1 FROM holds WHERE step = {label} "
                    "UNION ALL SELECT 1 FROM forever) SELECT count(*) FROM forever")
        else:
            hold = f"SELECT pg_advisory_xact_lock_shared(hashtext({label}))"
        return [
            f"INSERT INTO ledger (step, since, till) VALUES ({label}, :window_begin, :window_end)",
            hold, f"INSERT INTO trap SELECT 1 FROM faults WHERE step = {label}"]

    def step(self, name, phase="fact", **keys):
        per_project = phase == "metadata" or keys.get("each_project", False)
        sql = ";\n".join(self.sequences(name, per_project))
        return entry(phase, **{"name": name, "sql": sql, "targets": ["ledger"], **keys})

    def steps(self, names, **keys):
        return [self.step(name, **keys) for name in names]

    def plan(self, *steps, **keywords):
        self.project.plan(self.warehouse, *steps, **keywords)

    def run(self, until, *arguments, **keywords):
        return self.project.run("run", "--until", day(until), *arguments, **keywords)

    def start(self, until, *arguments):
        return self.project.start("run", "--until", day(until), *arguments)

    def fail(self, *names):
        """From now on exactly these steps fail, at their last sequence."""
        # In this order, a service that is running finds no moment without a fault.
        self.warehouse.insert("faults", [(name,) for name in names])
        kept = "".join(f", '{name}'" for name in names)
        self.warehouse.execute(f"DELETE FROM faults WHERE step NOT IN (''{kept})")

    def fix(self):
        self.fail()

    @contextmanager
    def held(self, name, until):
        """Starts a run, and yields its process once it stands inside the transaction of `name`.

        On PostgreSQL it goes on when the block ends; on SQLite the block must end the attempt.
        """
        with closing(self.warehouse.connect()) as connection:
            if self.warehouse.kind == "sqlite":
                connection.execute("INSERT INTO holds VALUES (?)", (name,))
            else:
                connection.cursor().execute("SELECT pg_advisory_lock(hashtext(%s))", (name,))
            process = self.start(until)
            try:
                process.wait_until(lambda: self._stands_in(name), f"`{name}` to be held")
                yield process
            except BaseException:
                process.kill()
                raise
            if self.warehouse.kind == "sqlite":
                connection.execute("DELETE FROM holds")

    def kill_in(self, name, until):
        with self.held(name, until) as process:
            process.kill()

    def is_being_written(self):
        """Whether another connection has a transaction open on the warehouse."""
        if self.warehouse.kind == "postgres":
            return self.warehouse.value("""
                SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database()
                AND pid <> pg_backend_pid() AND xact_start IS NOT NULL""")
        with closing(sqlite3.connect(self.warehouse.path, timeout=0)) as connection:
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    def lose_journal(self):
        shutil.rmtree(self.project.state)

    def entries(self):
        """(step, begin, end) for all that the warehouse has, in the order of loading."""
        rows = self.warehouse.rows("SELECT step, since, till FROM ledger ORDER BY n")
        return [(step, days(since), days(till)) for step, since, till in rows]

    def windows(self, name):
        return [(begin, end) for step, begin, end in self.entries() if step == name]

    def loads(self):
        """(kind, state, begin, end) for each load of `history`."""
        return [(load["kind"], load["state"], days(load["window_begin"]), days(load["window_end"]))
                for load in self.project.json("history")]

    def watermarks(self):
        return {name: step["watermark"] and days(step["watermark"])
                for name, step in self.project.steps().items()}

    def assert_exactly_once(self, names, until):
        self.assert_tiles(names, until)
        self.project.run("verify")

    def assert_tiles(self, names, until):
        """The windows of each step cover [0, until) with no hole and no overlap."""
        entries = self.entries()
        for name in names:
            windows = sorted((begin, end) for step, begin, end in entries if step == name)
            assert [begin for begin, _ in windows] + [until] == [0] + [end for _, end in windows], (
                f"the windows of `{name}` do not tile: {windows}")

    def _stands_in(self, name):
        if self.warehouse.kind == "postgres":
            return self.warehouse.value("""
                SELECT count(*) > 0 FROM pg_stat_activity
                WHERE datname = current_database() AND wait_event = 'advisory'""")
        shown = self.project.run("status", "--format", "json", expect=None)
        return shown.returncode == 0 and self.is_being_written() and any(
            step["id"].endswith(f"/{name}") and step["state"] == "running"
            for step in json.loads(shown.stdout)["steps"])


def over(names, begin, end):
    """The entries that these steps leave for one window."""
    return [(name, begin, end) for name in names]


def damage_journal(project):
    """Flips bytes all through the files that hold the events."""
    files = [path for path in project.state.rglob("*") if path.suffix == ".sst"]
    assert files
    for path in files:
        content = bytearray(path.read_bytes())
        for position in range(len(content) // 4, len(content) // 2, 16):
            content[position] ^= 0xFF
        path.write_bytes(content)
