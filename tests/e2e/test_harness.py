"""The harness's faults really happen; otherwise the tests that rely on them would prove nothing."""

from contextlib import closing

import psycopg2
import pytest

from harness import PostgresDatabase


@pytest.mark.parametrize("fault, kept", [("drop_commit", [1]), ("drop_commit_reply", [1, 2])])
def test_proxy_strikes_the_marked_commit(postgres_warehouse, proxy, fault, kept):
    postgres_warehouse.execute("CREATE TABLE t (n int)")
    getattr(proxy, fault)(after="VALUES (2)")
    with closing(psycopg2.connect(proxy.url(postgres_warehouse.name))) as connection:
        connection.cursor().execute("INSERT INTO t VALUES (1)")
        connection.commit()
        connection.cursor().execute("INSERT INTO t VALUES (2)")
        with pytest.raises(psycopg2.Error):
            connection.commit()
    assert proxy.struck.is_set()
    assert postgres_warehouse.column("SELECT n FROM t ORDER BY n") == kept


def test_pgbouncer_shares_one_backend_between_clients(postgres_warehouse, pgbouncer):
    backends = set()
    for _ in range(2):
        with closing(psycopg2.connect(pgbouncer.url(postgres_warehouse.name))) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute("SELECT pg_backend_pid()")
            backends.add(cursor.fetchone())
    assert len(backends) == 1


def test_restore_brings_back_the_copy(warehouse):
    warehouse.execute("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
    backup = warehouse.copy()
    warehouse.insert("t", [(2,)])
    warehouse.restore(backup)
    assert warehouse.column("SELECT n FROM t") == [1]


def test_promoted_standby_has_what_was_streamed(new_postgres):
    primary = new_postgres()
    standby = new_postgres(primary=primary)
    database = primary.create_database()
    database.execute("CREATE TABLE t AS SELECT 1 AS n")
    standby.wait_for_replay(primary)
    primary.crash()
    standby.promote()
    assert PostgresDatabase(standby, database.name).rows("DELETE FROM t RETURNING n") == [(1,)]
