"""Random transactions and DDL in the source, while windlass is killed and both servers crash.

The one writer reads the whole source before each commit, so every state that the source has had
is known. After each kill the mirror must be one of them, and none older than the one before.
"""

import contextlib
import threading
import time

import psycopg2
import pytest

from mirroring import LOGICAL, Mirror, bag

SCHEMA = """
    CREATE TABLE clock (id integer PRIMARY KEY, tick integer); INSERT INTO clock VALUES (1, 0);
    CREATE TABLE keyed (id integer PRIMARY KEY, n integer, body text);
    CREATE TABLE heap (id integer, n integer); ALTER TABLE heap REPLICA IDENTITY FULL;
    CREATE TABLE split (id integer PRIMARY KEY, n integer) PARTITION BY RANGE (id);
    CREATE SCHEMA parts;
    CREATE TABLE parts.low PARTITION OF split FOR VALUES FROM (MINVALUE) TO (10);
    CREATE TABLE parts.high PARTITION OF split FOR VALUES FROM (10) TO (MAXVALUE)"""


def change_rows(rng):
    table = rng.choice(["keyed", "keyed", "heap", "split", "extra"])
    key, other, n = rng.randrange(20), rng.randrange(20), rng.randrange(3)
    large = f"(SELECT string_agg(md5('{key}' || i), '') FROM generate_series(1, 200) i)"
    return rng.choice([
        *[f"INSERT INTO {table} (id, n) VALUES ({key}, {n}), ({other}, {n})"] * 4,
        f"UPDATE {table} SET n = n + 1 WHERE id % 3 = {n}",
        f"UPDATE {table} SET id = {other} WHERE id = {key}",
        f"UPDATE {table} SET id = {other} WHERE id = (SELECT min(id) FROM {table})",
        f"UPDATE keyed SET body = {large} WHERE id % 3 = {n}",
        f"DELETE FROM {table} WHERE id IN ({key}, {other})",
        f"DELETE FROM heap WHERE ctid = (SELECT min(ctid) FROM heap WHERE n = {n})"])


def change_definitions(rng):
    table = rng.choice(["keyed", "heap", "split", "extra"])
    column = f"c{rng.randrange(2)}"
    return rng.choice([
        f"TRUNCATE {rng.choice([table, 'parts.low'])}",
        f"ALTER TABLE {table} ADD {column} integer DEFAULT {rng.randrange(99)}",
        f"ALTER TABLE {table} DROP {column}",
        f"ALTER TABLE {table} RENAME c0 TO c1",
        f"ALTER TABLE {table} ALTER n TYPE {rng.choice(['integer', 'bigint'])} USING n + 1",
        "CREATE TABLE extra (id integer PRIMARY KEY, n integer)", "DROP TABLE extra",
        "ALTER TABLE split DETACH PARTITION parts.high",
        "ALTER TABLE split ATTACH PARTITION parts.high FOR VALUES FROM (10) TO (MAXVALUE)"])


def read_state(cursor, columns):
    state = {}
    for table, names in columns.items():
        cursor.execute(f"SELECT {names} FROM {table}")
        state[table] = bag(cursor.fetchall())
    return state


class Writer(threading.Thread):
    """`states` has, for each value of the clock, the source's columns and rows."""

    def __init__(self, source, rng):
        super().__init__()
        self.source, self.rng = source, rng
        self.states = {}
        self.ticks = self.committed = 0
        self.stopping = threading.Event()
        self.commit([])

    def commit(self, statements):
        with contextlib.closing(self.source.connect()) as connection:
            cursor = connection.cursor()
            # A tick is never used twice, since a commit may be lost in a crash.
            self.ticks += 1
            cursor.execute(f"BEGIN; UPDATE clock SET tick = {self.ticks}")
            for statement in statements:
                try:
                    cursor.execute(f"SAVEPOINT s; {statement}")
                except (psycopg2.IntegrityError, psycopg2.ProgrammingError):
                    cursor.execute("ROLLBACK TO s")
            cursor.execute("SELECT table_name, string_agg(column_name, ', ') FROM "
                           "information_schema.columns WHERE table_schema = 'public' GROUP BY 1")
            columns = dict(cursor.fetchall())
            self.states[self.ticks] = columns, read_state(cursor, columns)
            cursor.execute("COMMIT")
            self.committed = self.ticks

    def run(self):
        while not self.stopping.wait(0.02):
            changes = self.rng.choices([change_rows, change_definitions], [49, 1],
                                       k=self.rng.randint(1, 5))
            with contextlib.suppress(psycopg2.InterfaceError, psycopg2.DatabaseError):
                self.commit([change(self.rng) for change in changes])


def mirrored_tick(warehouse, states):
    """Checks that the warehouse is as the source once was, and returns the clock of that state."""
    with contextlib.closing(warehouse.connect()) as connection:
        cursor = connection.cursor()
        # A killed run's COMMIT may still be on its way.
        cursor.execute("BEGIN" if warehouse.kind == "sqlite" else
                       "BEGIN; LOCK windlass_receipts IN SHARE MODE")
        cursor.execute("SELECT tick FROM clock")
        (tick,), = cursor.fetchall()
        columns, rows = states[tick]
        assert read_state(cursor, columns) == rows, f"at tick {tick}"
    return tick


@pytest.mark.parametrize("method, kind, short, full", [
    ("log", "postgres", 25, 2000), ("log", "sqlite", 10, 300), ("compare", "postgres", 10, 300)])
def test_the_mirror_is_always_a_state_of_the_source(
        project, new_postgres, new_database, rng, long, cleanup, method, kind, short, full):
    servers = [new_postgres(LOGICAL)]
    source = servers[0].create_database()
    source.execute(SCHEMA)
    if kind == "postgres":
        servers.append(new_postgres())
    warehouse = servers[1].create_database() if kind == "postgres" else new_database(kind)
    mirror = Mirror(project, source, warehouse, method)
    mirror.plan('tables = ["public.*"]', top='retry.errors = ["40"]')
    writer = Writer(source, type(rng)(rng.random()))
    writer.start()
    cleanup.callback(writer.join)
    cleanup.callback(writer.stopping.set)

    def run_to_the_end():
        before, began = writer.committed, time.monotonic()
        while mirror.run(expect=None).returncode != 0:
            failure = project.run("status", expect=None).stdout
            assert "kept changing" in failure or "deadlock" in failure, failure
        tick = mirrored_tick(warehouse, writer.states)
        assert tick >= before
        return tick, time.monotonic() - began

    last, usual = run_to_the_end()
    kills = 0
    while kills < (full if long else short):
        run = project.start("run")
        time.sleep(rng.random() * usual)
        crashed = rng.choice(servers) if rng.random() < 0.12 else None
        if crashed:
            crashed.crash()
        kills += run.running
        assert "repairing every table" not in run.kill().stderr or crashed is servers[0]
        if crashed:
            crashed.start()
        tick = mirrored_tick(warehouse, writer.states)
        assert tick >= last
        if crashed or rng.random() < 0.2:
            last, took = run_to_the_end()
            usual = (3 * usual + took) / 4
        for old in [known for known in list(writer.states) if known < last]:
            del writer.states[old]

    assert writer.is_alive() and writer.committed > 1, "the source must have changed throughout"
    writer.stopping.set()
    writer.join()
    assert run_to_the_end()[0] == source.value("SELECT tick FROM clock")
    project.run("diff")
    project.run("verify")
