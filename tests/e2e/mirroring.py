"""A source, a warehouse and a plan that mirrors the one into the other."""

import collections
import datetime
import decimal
import json

LOGICAL = {"wal_level": "logical", "max_replication_slots": 20, "max_wal_senders": 20}


def plain(value):
    """A value in a form that does not depend on the database or the driver that gave it."""
    if isinstance(value, (bool, int, float, decimal.Decimal)):
        return float(value)
    if isinstance(value, datetime.datetime):
        return str(value.replace(tzinfo=None))
    if isinstance(value, memoryview):
        return bytes(value)
    return str(value) if isinstance(value, datetime.date) else value


def bag(rows):
    return collections.Counter(tuple(map(plain, row)) for row in rows)


class Mirror:
    def __init__(self, project, source, warehouse, method="compare"):
        self.project, self.source, self.warehouse, self.method = project, source, warehouse, method
        self.plan()

    def plan(self, keys="", *steps, top="", url=None, name="app"):
        self.project.plan(
            self.warehouse, f'[sources.app]\nurl = "{url or self.source.url}"',
            f'[[mirror]]\nname = "{name}"\nsource = "app"\nmethod = "{self.method}"', keys, *steps,
            top=f'lag = "0s"\nalign = "1ms"\nretry.retries = 0\n{top}')

    def run(self, *arguments, **keywords):
        return self.project.run("run", *arguments, **keywords)

    def assert_equal(self, *tables, columns="*"):
        """Asks both databases themselves, and then `diff`."""
        for table in tables:
            query = f"SELECT {columns} FROM {table}"
            assert bag(self.warehouse.rows(query)) == bag(self.source.rows(query)), table
        self.project.run("diff")

    def sync(self, script, *tables, columns="*"):
        """Changes the source, runs, and checks the tables. Returns the run's log."""
        self.source.execute(script)
        log = self.run().stderr
        self.assert_equal(*tables, columns=columns)
        return log

    def work(self):
        """What the last run did, by table: the journal's record of it."""
        done = {}
        for event in self.project.events():
            if event["type"] == "run_started":
                done = {}
            elif event["type"] == "sequence_ran" and event["sql"].startswith("-- "):
                done[event["sql"].split()[-1]] = event
        return done

    def counts(self, table):
        event = self.work()[table]
        return event["inserted"], event["updated"], event["deleted"]

    def repairs(self):
        return {table: event["note"] for table, event in self.work().items() if event.get("note")}

    def diff(self, expect):
        listed = json.loads(self.project.run("diff", "--format", "json", expect=expect).stdout)
        return {row.pop("table"): row for row in listed}

    def left_in_source(self):
        return self.source.column(
            "SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database() "
            "UNION ALL SELECT pubname::text FROM pg_publication")
