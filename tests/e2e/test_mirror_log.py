"""Mirrors that follow PostgreSQL's log: each way in which the stream alone is not enough."""

import contextlib
import re
import shutil
import subprocess

import pytest

from harness import Postgres, PostgresDatabase, wait_for
from harness.service import Service
from mirroring import LOGICAL, Mirror

ITEMS = """CREATE TABLE item (id integer PRIMARY KEY, n integer);
           INSERT INTO item SELECT i, 0 FROM generate_series(1, 5) i"""
LARGE = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 400))"


@pytest.fixture(scope="module")
def shared_server():
    with Postgres(LOGICAL | {"wal_sender_timeout": "2s"}) as server:
        yield server


@pytest.fixture
def logical(shared_server):
    yield shared_server
    shared_server.admin.execute(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE NOT active")


def started(project, server, script=ITEMS, warehouse=None):
    """A mirror after its first copy. By default the warehouse is in the source's own cluster."""
    source = server.create_database()
    source.execute(script)
    mirror = Mirror(project, source, warehouse or server.create_database(), "log")
    mirror.run()
    return mirror


def slot(mirror, column="slot_name"):
    return mirror.source.value(
        f"SELECT {column} FROM pg_replication_slots WHERE database = current_database()")


def test_a_slot_that_cannot_be_trusted_is_repaired_by_comparing(project, logical):
    mirror = started(project, logical)
    name = slot(mirror)
    drop = f"SELECT pg_drop_replication_slot('{name}')"
    for number, (cause, *statements) in enumerate([
        ("past the mirror's position",
         f"SELECT pg_replication_slot_advance('{name}', pg_current_wal_lsn())"),
        ("slot is gone", drop),
        ("past the mirror's position",
         drop, f"SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')"),
        ("publication was dropped",
         f"DROP PUBLICATION {name}", f"CREATE PUBLICATION {name} FOR TABLE item"),
        ("or altered", f"ALTER PUBLICATION {name} SET (publish = 'insert')"),
    ], 1):
        for statement in (f"DELETE FROM item WHERE id = {number}", *statements):
            mirror.source.execute(statement)
        assert cause in mirror.sync("INSERT INTO item SELECT max(id) + 9 FROM item "
                                    "HAVING count(*) > 0", "item")
        assert cause in mirror.repairs()["item"]
        assert mirror.counts("item") == (1, 0, 1)
        assert "warning" not in mirror.sync("UPDATE item SET n = 1", "item")
        assert mirror.repairs() == {}


def test_an_invalidated_slot_is_replaced(project, new_postgres):
    server = new_postgres(LOGICAL | {"max_slot_wal_keep_size": "1MB"})
    mirror = started(project, server)
    for _ in range(3):
        mirror.source.execute("UPDATE item SET n = n + 1; SELECT pg_switch_wal()")
    mirror.source.execute("CHECKPOINT")
    assert slot(mirror, "wal_status") == "lost"
    assert "invalidated" in mirror.sync("SELECT 1", "item")


def test_a_restored_warehouse_is_reconciled_and_then_repaired(project, logical, sqlite_warehouse):
    mirror = started(project, logical, warehouse=sqlite_warehouse)
    backup = sqlite_warehouse.copy()
    mirror.sync("DELETE FROM item WHERE id = 1")
    sqlite_warehouse.restore(backup)
    mirror.run(expect=3)
    project.run("reconcile", "--yes")
    assert "past the mirror's position" in mirror.sync("SELECT 1", "item")
    shutil.rmtree(project.state)
    mirror.sync("DELETE FROM item WHERE id = 2", "item")
    assert mirror.repairs() == {}


def test_another_source_waits_for_reconcile(project, logical, new_postgres, sqlite_warehouse):
    mirror = started(project, logical, warehouse=sqlite_warehouse)
    mirror.source = new_postgres(LOGICAL).create_database()
    mirror.source.execute(ITEMS + "; DELETE FROM item WHERE id > 2")
    mirror.plan()
    for _ in range(2):
        assert "another cluster" in mirror.run(expect=3).stderr
        assert "another cluster" in project.run("reconcile").stdout
    assert sqlite_warehouse.value("SELECT count(*) FROM item") == 5
    project.run("reconcile", "--yes")
    mirror.sync("SELECT 1", "item")


@pytest.mark.parametrize("overtakes", [False, True])
def test_a_restored_source_is_noticed(project, new_postgres, sqlite_warehouse, overtakes):
    server = new_postgres(LOGICAL)
    mirror = started(project, server, warehouse=sqlite_warehouse)
    backup = server.folder / "backup"
    server.stop()
    subprocess.run(["cp", "-a", server.data, backup], check=True)
    server.start()
    mirror.sync("DELETE FROM item WHERE id = 1; SELECT pg_switch_wal()", "item")
    server.stop()
    shutil.rmtree(server.data)
    backup.rename(server.data)
    server.start()
    if overtakes:  # its slot and its LSNs are then just as they should be
        for _ in range(3):
            mirror.source.execute("UPDATE item SET n = n + 1 WHERE id = 2; SELECT pg_switch_wal()")
    else:
        assert "the source was restored" in mirror.run(expect=3).stderr
        project.run("reconcile", "--yes")
    mirror.sync("SELECT 1", "item")
    assert "item" in mirror.repairs()


def test_a_failover(project, new_postgres, sqlite_warehouse):
    primary = new_postgres(LOGICAL)
    mirror = started(project, primary, warehouse=sqlite_warehouse)
    standby = new_postgres(primary=primary)
    mirror.source.execute("DELETE FROM item WHERE id = 1")
    standby.wait_for_replay(primary)
    mirror.source = PostgresDatabase(standby, mirror.source.name)
    mirror.plan()
    assert "standby" in mirror.run(expect=2).stderr
    standby.promote()
    assert "slot is gone" in mirror.sync("DELETE FROM item WHERE id = 2", "item")


def test_a_slot_that_the_standby_keeps_survives_a_failover(project, new_postgres, sqlite_warehouse):
    """Before PostgreSQL 17 no standby keeps it, and the mirror is repaired."""
    primary = new_postgres(LOGICAL)
    mirror = started(project, primary, warehouse=sqlite_warehouse)
    keeps = int(mirror.source.value("SHOW server_version_num")) >= 170000
    primary.admin.execute("SELECT pg_create_physical_replication_slot('standby', true)")
    standby = new_postgres(primary=primary)
    for setting in ("primary_slot_name = standby", "hot_standby_feedback = on",
                    f"primary_conninfo = '{primary.url()}'"):
        standby.admin.execute(f"ALTER SYSTEM SET {setting}")
    standby.stop()
    standby.start()

    def synced():
        primary.admin.execute("CHECKPOINT")
        mirror.sync("UPDATE item SET n = n + 1", "item")
        standby.wait_for_replay(primary)
        standby.admin.execute("SELECT pg_sync_replication_slots()")
        return standby.admin.rows("SELECT FROM pg_replication_slots WHERE synced AND NOT temporary")

    if keeps:
        wait_for(synced, "the standby to keep the slot")
    mirror.source.execute("DELETE FROM item WHERE id = 1")
    standby.wait_for_replay(primary)
    standby.promote()
    mirror.source = PostgresDatabase(standby, mirror.source.name)
    mirror.plan()
    mirror.sync("DELETE FROM item WHERE id = 2", "item")
    assert mirror.counts("item") == (0, 0, 2)
    assert (mirror.repairs() == {}) == keeps


@pytest.mark.parametrize("keys", ["", 'deleted_column = "_gone"'])
@pytest.mark.parametrize("kind", ["postgres", "sqlite", "mysql"])
def test_a_large_value_left_alone_is_kept(project, logical, new_database, kind, keys):
    source = logical.create_database()
    source.execute("CREATE TABLE doc (id integer PRIMARY KEY, n integer, a text, b text)")
    for key in range(1, 5):
        source.execute(f"INSERT INTO doc VALUES ({key}, 0, {LARGE}, {LARGE})")
    mirror = Mirror(project, source, new_database(kind), "log")
    mirror.plan(keys)
    mirror.run()
    for script in (
        "UPDATE doc SET n = 1", "UPDATE doc SET id = id + 10",
        "UPDATE doc SET id = 0 WHERE id = 11; UPDATE doc SET id = 11 WHERE id = 12; "
        "UPDATE doc SET id = 12 WHERE id = 0",
        f"UPDATE doc SET a = {LARGE} WHERE id = 13; UPDATE doc SET id = 1 WHERE id = 13; "
        f"INSERT INTO doc VALUES (13, 0, {LARGE}, NULL); UPDATE doc SET n = 2",
        "UPDATE doc SET n = 3 WHERE id = 14; DELETE FROM doc WHERE id = 14",
    ):
        mirror.sync(script)
        assert mirror.repairs() == {}
        assert mirror.warehouse.rows(
            f"SELECT id, n, a, b FROM doc {'WHERE NOT _gone' if keys else ''} ORDER BY id"
        ) == source.rows("SELECT * FROM doc ORDER BY id")


def test_tables_that_the_log_cannot_carry_are_compared(project, logical):
    mirror = started(project, logical, """
        CREATE TABLE bare (n integer);
        CREATE UNLOGGED TABLE fleeting (n integer PRIMARY KEY);
        CREATE TABLE derived (n int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * n) STORED);
        CREATE TABLE deferred (n integer PRIMARY KEY DEFERRABLE);
        ALTER TABLE deferred REPLICA IDENTITY FULL;
        CREATE TABLE indexed (n integer NOT NULL, x text); CREATE UNIQUE INDEX i ON indexed (n);
        ALTER TABLE indexed REPLICA IDENTITY USING INDEX i""")
    tables = ("bare", "fleeting", "derived", "deferred", "indexed")
    assert mirror.source.column("SELECT tablename FROM pg_publication_tables") == ["indexed"]
    mirror.sync("".join(f"INSERT INTO {table} VALUES (1), (3);" for table in tables), *tables)
    log = mirror.sync("".join(f"UPDATE {table} SET n = n + 1;" for table in tables), *tables)
    assert "ALTER TABLE public.bare REPLICA IDENTITY FULL" in log and "`twice`" in log
    assert "indexed` is compared" not in log

    mirror.sync("DROP INDEX i; ALTER TABLE bare ADD PRIMARY KEY (n)", *tables)
    assert mirror.source.column("SELECT tablename FROM pg_publication_tables") == ["bare"]
    mirror.sync("DELETE FROM indexed; DELETE FROM bare", *tables)


def test_ddl_that_sends_no_rows_is_seen_in_the_catalog(project, logical):
    mirror = started(project, logical, ITEMS + """;
        CREATE TABLE sale (id integer PRIMARY KEY, n integer) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF sale FOR VALUES FROM (0) TO (10);
        CREATE TABLE mid PARTITION OF sale FOR VALUES FROM (10) TO (20);
        INSERT INTO sale VALUES (1, 0), (2, 0), (11, 0);
        CREATE SCHEMA aside; CREATE TABLE aside.high (n integer, id integer PRIMARY KEY);
        INSERT INTO aside.high VALUES (5, 21)""")
    mirror.plan('tables = ["item", "sale"]')
    mirror.run()
    name = slot(mirror)
    attach = "ALTER TABLE sale ATTACH PARTITION aside.high FOR VALUES FROM (20) TO (30)"
    detach = "ALTER TABLE sale DETACH PARTITION aside.high"
    for repaired, script in [
        (["item"], "ALTER TABLE item ADD COLUMN d integer DEFAULT 3"),
        (["item"], "ALTER TABLE item ALTER n TYPE integer USING n + id"),
        (["item"], "ALTER TABLE item ALTER n TYPE text USING 'n' || n, ALTER id TYPE bigint"),
        (["item"], "ALTER TABLE item ALTER n TYPE integer USING length(n)"),
        (["item"], "ALTER TABLE item DROP d; ALTER TABLE item ADD d integer DEFAULT 4"),
        (["item"], f"ALTER PUBLICATION {name} DROP TABLE item; UPDATE item SET n = 8; "
                   f"ALTER PUBLICATION {name} ADD TABLE item"),
        (["item"], f"ALTER PUBLICATION {name} DROP TABLE item; UPDATE item SET n = 9"),
        (["sale"], attach),
        ([], "UPDATE sale SET id = 22, n = 6 WHERE id = 1; UPDATE sale SET n = n + 1"),
        (["sale"], "TRUNCATE mid"),
        (["sale"], f"{detach}; DELETE FROM aside.high WHERE id = 21; {attach}"),
        ([], "CREATE TABLE brief PARTITION OF sale FOR VALUES FROM (30) TO (40); "
             "INSERT INTO sale VALUES (31, 0); DROP TABLE brief"),
        (["sale"], detach),
        ([], "TRUNCATE item; INSERT INTO item VALUES (1, 1, 1)"),
    ]:
        mirror.sync(script, "item", "sale")
        assert list(mirror.repairs()) == repaired, script


def test_an_idle_mirror_frees_the_log_and_shows_what_is_kept(project, logical, sqlite_warehouse):
    mirror = started(project, logical, warehouse=sqlite_warehouse)
    logical.create_database().execute("CREATE TABLE t AS SELECT generate_series(1, 100000)")
    logical.admin.execute("CHECKPOINT")
    step = project.steps()["mirror/app"]
    assert step["retained_log_bytes"] > 4_000_000
    for _ in range(2):
        mirror.run()
    later = project.steps()["mirror/app"]
    assert later["retained_log_bytes"] < 1_000_000 and later["instant"] > step["instant"]

    assert "--yes" in project.run("forget", "mirror/app").stdout
    assert len(mirror.left_in_source()) == 2
    project.run("forget", "mirror/app", "--yes")
    assert mirror.left_in_source() == []
    mirror.sync("DELETE FROM item WHERE id = 1", "item")
    mirror.method = "compare"
    mirror.plan()
    mirror.sync("DELETE FROM item WHERE id = 2", "item")
    assert mirror.left_in_source() == []
    mirror.method = "log"
    mirror.plan()
    mirror.sync("DELETE FROM item WHERE id = 3", "item")
    project.plan(sqlite_warehouse, f'[sources.app]\nurl = "{mirror.source.url}"')
    project.run("forget", "mirror/app", "--yes")
    assert mirror.left_in_source() == []


def test_an_open_transaction_neither_blocks_nor_shows(project, logical):
    mirror = started(project, logical)
    with contextlib.closing(mirror.source.connect()) as other:
        other.cursor().execute("BEGIN; UPDATE item SET n = 1 WHERE id = 1")
        mirror.sync("SET synchronous_commit = off; UPDATE item SET n = 2 WHERE id = 2", "item")
        other.cursor().execute("COMMIT")
    mirror.sync("SELECT 1", "item")
    assert mirror.counts("item") == (0, 1, 0)


def test_a_slow_warehouse_does_not_time_the_source_out(project, logical):
    mirror = started(project, logical)
    mirror.source.execute("INSERT INTO item SELECT i, 0 FROM generate_series(10, 150000) i; "
                          "UPDATE item SET n = 1 WHERE id % 1000 = 0")
    with contextlib.closing(mirror.warehouse.connect()) as holder:
        holder.cursor().execute("BEGIN; LOCK item IN SHARE MODE")
        run = project.start("run")
        run.wait_until(lambda: mirror.warehouse.rows(
            "SELECT FROM pg_locks WHERE NOT granted AND waitstart < now() - interval '2.5 s'"))
    assert "warning" not in run.wait().stderr
    query = "SELECT count(*), sum(n) FROM item"
    assert mirror.warehouse.rows(query) == mirror.source.rows(query)
    assert slot(mirror, "confirmed_flush_lsn") in mirror.warehouse.value(
        "SELECT position FROM windlass_receipts WHERE step = 'mirror/app'")


def test_each_missing_right_is_named(project, logical, sqlite_warehouse):
    source = logical.create_database()
    role = f"r{source.name}"
    source.execute(f"CREATE ROLE {role} LOGIN; CREATE ROLE owner_{role}; {ITEMS}; "
                   f"ALTER TABLE item OWNER TO owner_{role}")
    mirror = Mirror(project, source, sqlite_warehouse, "log")
    mirror.plan(url=logical.url(source.name, role))
    for grant in (f"ALTER ROLE {role} REPLICATION",
                  f"GRANT CREATE ON DATABASE {source.name} TO {role}",
                  f"GRANT SELECT ON public.item TO {role}", f"GRANT owner_{role} TO {role}"):
        assert grant in project.run("check", expect=2).stderr
        assert grant in mirror.run(expect=2).stderr
        assert mirror.left_in_source() == []
        source.execute(grant)
    mirror.sync("SELECT 1", "item")


def test_each_missing_setting_is_named(project, postgres_warehouse, new_postgres, sqlite_warehouse):
    postgres_warehouse.execute(ITEMS)
    mirror = Mirror(project, postgres_warehouse, sqlite_warehouse, "log")
    assert "SET wal_level = logical" in project.run("check", expect=2).stderr
    mirror.source = new_postgres(LOGICAL | {"max_replication_slots": 1}).create_database()
    mirror.source.execute("SELECT pg_create_physical_replication_slot('other')")
    mirror.source.execute(ITEMS)
    mirror.plan()
    assert "SET max_replication_slots" in mirror.run(expect=2).stderr
    assert mirror.left_in_source() == []
    mirror.source.execute("SELECT pg_drop_replication_slot('other')")
    mirror.run()
    assert "no second slot" in mirror.sync("ALTER TABLE item ADD x integer DEFAULT 1", "item")
    mirror.plan(url=sqlite_warehouse.url)
    assert "postgresql://" in project.run("check", expect=2).stderr


@pytest.mark.parametrize("method", ["log", "compare"])
def test_pgbench_balances_always_agree(project, logical, cleanup, long, method):
    source = logical.create_database()
    source.execute("""
        CREATE TABLE pgbench_branches (bid int PRIMARY KEY, bbalance int);
        CREATE TABLE pgbench_tellers (tid int PRIMARY KEY, bid int, tbalance int);
        CREATE TABLE pgbench_accounts (aid int PRIMARY KEY, bid int, abalance int);
        CREATE TABLE pgbench_history (tid int, bid int, aid int, delta int, mtime timestamp);
        ALTER TABLE pgbench_history REPLICA IDENTITY FULL;
        INSERT INTO pgbench_branches VALUES (1, 0);
        INSERT INTO pgbench_tellers SELECT i, 1, 0 FROM generate_series(1, 10) i;
        INSERT INTO pgbench_accounts SELECT i, 1, 0 FROM generate_series(1, 100000) i""")
    load = cleanup.enter_context(subprocess.Popen(
        [logical.program("pgbench"), "--no-vacuum", "--client=2", "--rate=100", "--time=3600",
         source.url], stdout=subprocess.DEVNULL))
    cleanup.callback(load.kill)
    wait_for(lambda: source.rows("SELECT FROM pgbench_history"))
    mirror = Mirror(project, source, logical.create_database(), method)
    mirror.run()
    seen = set()
    for _ in range(100 if long else 4):
        run = project.start("run")
        while run.running:
            sums, = mirror.warehouse.rows(
                "SELECT (SELECT sum(bbalance) FROM pgbench_branches), "
                "(SELECT sum(tbalance) FROM pgbench_tellers), "
                "(SELECT sum(abalance) FROM pgbench_accounts), "
                "(SELECT sum(delta) FROM pgbench_history)")
            assert len(set(sums)) == 1
            seen.add(sums)
        run.wait()
    assert len(seen) > 1
    load.kill()
    load.wait()
    mirror.sync("SELECT 1", "pgbench_history")


def test_the_page_and_the_metrics_show_the_instant_and_the_log(project, logical):
    started(project, logical)
    service = Service(project)
    metrics = service.page("/metrics")
    assert re.search(r'windlass_mirror_retained_log_bytes{step="mirror/app"} [1-9]', metrics)
    assert 'windlass_mirror_instant_timestamp_seconds{step="mirror/app"}' in metrics
    assert "MB of log for it" in service.page()
    assert "MB of log for it" in project.run("status").stdout
