"""A project of models over one table, `events`, which a fact step fills from `arrivals`."""

from datetime import datetime, timedelta

BY_TIME = 'time_column = "ts"'
EVENTS = """
    [[fact]]
    name = "events"
    clear = "DELETE FROM events WHERE ts >= :window_begin AND ts < :window_end"
    sql = "INSERT INTO events SELECT * FROM arrivals WHERE ts >= :window_begin AND ts < :window_end"
    targets = ["events"]
"""


def day(number):
    return (datetime(2020, 1, 1) + timedelta(days=number)).strftime("%Y-%m-%d")


def as_day(value):
    """The number of the day at which a time from any warehouse stands."""
    return value and (datetime.fromisoformat(str(value)[:10]) - datetime(2020, 1, 1)).days


class Models:
    def __init__(self, project, warehouse):
        self.project = project
        self.warehouse = warehouse
        self.keys = {}
        self.top = ""
        self.steps = [EVENTS]
        self.today = 0
        time = {"sqlite": "text", "postgres": "timestamptz", "duckdb": "timestamptz"}.get(
            warehouse.kind, "datetime")
        for table in ("arrivals", "events"):
            warehouse.execute(f"CREATE TABLE {table} (id integer, ts {time}, v integer)")

    def arrive(self, *rows):
        """Each row is an id, a day and a value."""
        self.warehouse.insert("arrivals", [(id, f"{day(n)} 12:00:00", v) for id, n, v in rows])

    def put(self, name, sql, materialize=None, keys=""):
        """Writes a model's file. It keeps its keys unless `materialize` is given."""
        self.project.write(f"models/{name}.sql", sql)
        if materialize:
            self.keys[name] = f'materialize = "{materialize}"\n{keys}'

    def remove(self, name):
        (self.project.folder / f"models/{name}.sql").unlink()
        self.keys.pop(name, None)

    def write_plan(self):
        entries = [f'[[model]]\nfile = "models/{name}.sql"\n{keys}'
                   for name, keys in self.keys.items()]
        self.project.plan(self.warehouse, *self.steps, '[[model]]\nfile = "models/**/*.sql"',
                          *entries, top=self.top)

    def command(self, *arguments, expect=0):
        self.write_plan()
        return self.project.run(*arguments, expect=expect)

    def run(self, days=1, *options, expect=0):
        """Loads so many more days; with 0, there is no new time."""
        self.today += days
        return self.command("run", "--until", day(self.today), *options, expect=expect)

    def rows(self, table, columns="*"):
        return sorted(self.warehouse.rows(f"SELECT {columns} FROM {table}"), key=repr)

    def history(self, table, columns):
        return sorted(((*row[:-2], as_day(row[-2]), as_day(row[-1]))
                       for row in self.rows(table, f"{columns}, valid_from, valid_to")), key=repr)

    def statements(self, name):
        """The SQL that the model ran in the newest load."""
        events = self.project.events()
        last = max(i for i, event in enumerate(events) if event["type"] == "load_opened")
        return [event["sql"] for event in events[last:]
                if event["type"] == "sequence_ran" and event["step"] == f"model/{name}"]
