"""Hourly rows, and steps that load them and that a test can make fail."""

from datetime import datetime, timedelta

from ledger import IN_WINDOW

START = datetime(2020, 1, 1)
ISOLATE = 'on_failure = "isolate"\n'


def hour(number):
    return (START + timedelta(hours=number)).strftime("%Y-%m-%d %H:%M:%S")


def as_hour(text):
    return (datetime.fromisoformat(text[:19]) - START) / timedelta(hours=1)


def fact(name, source="arrivals", keys=""):
    """A step that fills the table of its own name, and fails while `broken` lists it."""
    return f"""
        [[fact]]
        name = "{name}"
        sql = "INSERT INTO {name} SELECT * FROM {source} WHERE {IN_WINDOW}"
        checks = "SELECT * FROM broken WHERE name = '{name}'"
        targets = ["{name}"]
        """ + keys + "\n"


class Feeds:
    """`arrivals` has a row in the middle of each of 100 hours."""

    def __init__(self, project, warehouse):
        self.project = project
        self.warehouse = warehouse
        time = "text" if warehouse.kind == "sqlite" else "timestamptz"
        for table in ("arrivals", "staged", "a", "b", "c"):
            warehouse.execute(f"CREATE TABLE {table} (id integer, ts {time})")
        warehouse.execute("CREATE TABLE broken (name text)")
        warehouse.insert("arrivals", [(n, hour(n + 0.5)) for n in range(100)])

    def write(self, *steps, top=ISOLATE):
        self.project.plan(self.warehouse, *steps, top=top)

    def run(self, until, *options, expect=0):
        return self.project.run("run", "--until", hour(until), *options, expect=expect)

    def fail(self, *names):
        self.warehouse.execute("DELETE FROM broken")
        for name in names:
            self.warehouse.execute(f"INSERT INTO broken VALUES ('{name}')")

    def assert_loaded(self, **hours):
        for table, end in hours.items():
            assert self.warehouse.column(f"SELECT id FROM {table} ORDER BY id") == list(range(end))

    def attempts(self):
        return [(event["step"], as_hour(event["window_begin"]), as_hour(event["window_end"]))
                for event in self.project.events()
                if event["type"] == "attempt_started" and event.get("window_end")]

    def windows(self, name):
        return [(begin, end) for step, begin, end in self.attempts() if step == f"fact/{name}"]
