"""PostgreSQL and pgbouncer as people configure them: windlass sets or checks what it relies on."""

import re
from contextlib import closing

import psycopg2
import pytest

from harness import Pgbouncer
from ledger import NO_RETRY, day, entry
from loading import assert_says, load


@pytest.fixture
def warehouse(postgres_warehouse):
    return postgres_warehouse


def configure(database, **settings):
    database.execute("; ".join(f"ALTER DATABASE {database.name} SET {name} = '{value}'"
                               for name, value in settings.items()))


def source_entry(url, options=""):
    return f'[sources.s]\nurl = "{url}"\n{options}'


def copy_step(query="SELECT 1 AS n", **keys):
    return entry("fact", **{"name": "copy", "source": "s", "query": query, "into": "t",
                            "create": True, **keys})


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_two_upserts_see_each_other_whatever_the_default_isolation(project, warehouse, level):
    warehouse.execute("CREATE TABLE t (id int, n int)")
    configure(warehouse, default_transaction_isolation=level)
    project.plan(warehouse, *(
        entry("fact", name=f"s{n}", into="t", key=["id"], after=[],
              query=f"SELECT 1 AS id, {n} AS n FROM pg_advisory_xact_lock_shared(7)")
        for n in (1, 2)), NO_RETRY, top="jobs = 2")
    with closing(warehouse.connect()) as gate:
        gate.cursor().execute("SELECT pg_advisory_lock(7)")
        process = project.start("run", "--until", day(1))
        process.wait_until(lambda: warehouse.value(
            "SELECT count(*) = 2 FROM pg_locks WHERE objid = 7 AND NOT granted"))
    process.wait()
    assert warehouse.column("SELECT id FROM t") == [1]


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "pooled"])
def test_waiting_for_the_other_database_is_not_idling(project, new_database, warehouse, pgbouncer,
                                                      pooled):
    source = new_database("postgres")
    for database in source, warehouse:
        configure(database, idle_in_transaction_session_timeout="700ms",
                  idle_session_timeout="0" if pooled else "700ms")
    project.plan(pgbouncer.url(warehouse.name) if pooled else warehouse.url,
                 source_entry(source.url), entry("fact", name="slow", sql="SELECT pg_sleep(1)"),
                 copy_step("SELECT 1 AS n FROM pg_sleep(1)"), NO_RETRY)
    project.run("run", "--until", day(1))
    assert warehouse.column("SELECT n FROM t") == [1]


def test_a_session_that_a_step_lets_time_out_is_retried(project, new_database, warehouse):
    project.plan(warehouse, source_entry(new_database("postgres").url), copy_step(
        "SELECT 1 AS n FROM pg_sleep(0.5)",
        clear="SELECT set_config('idle_in_transaction_session_timeout', '100', true) "
              "WHERE nextval('attempts') = 1"), '[retry]\ninterval = "10ms"')
    warehouse.execute("CREATE SEQUENCE attempts")
    project.run("run", "--until", day(1))
    assert warehouse.rows("SELECT n, last_value FROM t, attempts") == [(1, 2)]


def test_a_roles_settings_change_no_value(project, new_database, warehouse):
    source = new_database("postgres")
    source.execute("""CREATE TABLE s AS SELECT ARRAY['a'] AS tags FROM generate_series(1, 5000);
                      CREATE INDEX ON s USING gin (tags)""")
    configure(source, gin_fuzzy_search_limit=10, enable_seqscan="off")
    configure(warehouse, array_nulls="off")
    load(project, warehouse, source=source, create=True,
         query="SELECT array_append(tags, NULL) AS tags FROM s WHERE tags @> '{a}'")
    assert warehouse.value("SELECT count(*) FROM t WHERE tags[2] IS NULL") == 5000


def test_transactions_that_are_not_tracked_are_warned_of(project, warehouse, sqlite_warehouse):
    def log():
        return project.run("run", "--until", day(1)).stderr

    project.plan(sqlite_warehouse, source_entry(warehouse.url), copy_step(key="n"))
    assert "warning" not in log()
    with closing(warehouse.connect()) as other:
        other.cursor().execute("SET track_activities = off")
        other.cursor().execute("BEGIN")
        assert_says(log(), "track_activities", "may be missed")
    configure(warehouse, track_activities="off")
    assert_says(log(), "track_activities", "may be missed")


def test_a_pooler_cannot_fence_without_tracking(project, warehouse, pgbouncer):
    configure(warehouse, track_activities="off")
    project.plan(pgbouncer.url(warehouse.name),
                 entry("fact", name="a", sql="CREATE TABLE t ()", transaction=False))
    assert "SET track_activities = on" in project.run("run", "--until", day(1), expect=1).stderr
    assert "t" not in warehouse.tables()


def test_a_logical_subscriber_is_warned_of(project, new_postgres, sqlite_warehouse):
    server = new_postgres()
    replica, other = server.create_database(), server.create_database()
    replica.execute(f"""CREATE SUBSCRIPTION orders CONNECTION '{other.url}' PUBLICATION orders
                        WITH (connect = false);
                        CREATE ROLE reader LOGIN IN ROLE pg_read_all_stats""")
    for database, warned in [(replica, True), (other, False)]:
        project.plan(sqlite_warehouse, source_entry(server.url(database.name, "reader")),
                     copy_step())
        log = project.run("run", "--until", day(1)).stderr
        assert ("subscription `orders`" in log) == warned


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "pooled"])
def test_a_source_that_hides_rows_fails_unless_that_is_accepted(project, warehouse, cleanup,
                                                                sqlite_warehouse, pooled):
    role = f"reader_{warehouse.name}"
    warehouse.execute(f"""
        CREATE ROLE {role} LOGIN IN ROLE pg_read_all_data, pg_read_all_stats;
        CREATE TABLE s AS SELECT generate_series(1, 2) AS n;
        ALTER TABLE s ENABLE ROW LEVEL SECURITY; CREATE POLICY one ON s USING (n = 1)""")
    url = warehouse.server.url(warehouse.name, role)
    if pooled:
        url = cleanup.enter_context(Pgbouncer(warehouse.server, database=f"user={role}")).url(
            warehouse.name)
    project.plan(sqlite_warehouse, source_entry(url), copy_step("SELECT n FROM s"))
    assert "row-level security" in project.run("check", expect=2).stderr
    log = project.run("run", "--until", day(1), expect=1).stderr
    assert_says(log, "row-level security", "accept_row_security = true")
    project.plan(sqlite_warehouse, source_entry(url, "accept_row_security = true"),
                 copy_step("SELECT n FROM s"))
    project.run("run", "--until", day(1))
    assert sqlite_warehouse.column("SELECT n FROM t") == [1]

    warehouse.execute(re.search("`(ALTER ROLE .*;)`", log)[1])
    project.plan(sqlite_warehouse, source_entry(url), copy_step("SELECT n FROM s"))
    project.run("run", "--until", day(2))
    assert sqlite_warehouse.column("SELECT n FROM t") == [1, 1, 2]


def test_a_login_that_takes_another_role_still_sees_the_server(project, warehouse):
    owner, login = f"owner_{warehouse.name}", f"login_{warehouse.name}"
    warehouse.execute(f"""
        CREATE ROLE {owner}; GRANT ALL ON SCHEMA public TO {owner};
        CREATE ROLE {login} LOGIN IN ROLE {owner}, pg_read_all_stats;
        ALTER ROLE {login} SET role = '{owner}'""")
    project.plan(warehouse.server.url(warehouse.name, login), NO_RETRY, entry(
        "fact", name="slow", sql="CREATE TABLE t AS SELECT current_user::text FROM pg_sleep(4)"),
        options='network_timeout = "3s"')
    assert "warning" not in project.run("run", "--until", day(1)).stderr
    assert warehouse.column("SELECT * FROM t") == [owner]


def test_a_long_statement_is_asked_after_on_its_own_host(project, new_postgres, warehouse):
    first, second = new_postgres(), warehouse.server
    first.stop()
    url = f"postgresql://postgres@/{warehouse.name}?host={first.folder},{second.folder}"
    slow = entry("fact", name="slow", sql="SELECT pg_advisory_xact_lock(7), pg_sleep(4)")
    project.plan(url, slow, NO_RETRY, options='network_timeout = "3s"')
    with closing(warehouse.connect()) as gate:
        gate.cursor().execute("SELECT pg_advisory_lock(7)")
        process = project.start("run", "--until", day(1))
        process.wait_until(lambda: warehouse.rows("SELECT FROM pg_locks WHERE NOT granted"))
        first.start()
        first.admin.execute(f"CREATE DATABASE {warehouse.name}")
    process.wait()


@pytest.mark.parametrize("mode, keys", [
    ("transaction", {}), ("transaction", {"checks": ["SELECT WHERE false"]}),
    ("session", {"transaction": False, "idempotent": True})],
    ids=["pipelined", "one by one", "no transaction"])
def test_a_pools_own_settings_outlast_a_step_and_a_steps_do_not(project, warehouse, mode, keys):
    role = f"pooled_{warehouse.name}"
    warehouse.execute(f"CREATE ROLE {role} SUPERUSER; CREATE SCHEMA dw; CREATE TABLE dw.t (s text)")
    names = ["role", "search_path", "lock_timeout", "app.tenant", "app.region", "work_mem",
             "synchronous_commit", "default_transaction_isolation"]
    settings = "concat_ws(' ', {}, nullif(current_setting('app.own', true), ''))".format(
        ", ".join(f"current_setting('{name}')" for name in names))
    own = (f"SET ROLE {role}; SET search_path = dw; SET lock_timeout = 9000; SET app.tenant = a; "
           "SET app.region = r")
    right = f"{role} dw 9s a r 4MB on read committed"
    pool = {"default_pool_size": 1 if mode == "transaction" else 5, "pool_mode": mode,
            "server_reset_query": "SELECT"}
    with Pgbouncer(warehouse.server, pool,
                   database=f"user=postgres connect_query='{own}'") as pooler:
        url = pooler.url(warehouse.name)
        project.plan(
            url, entry("fact", name="litter", **keys, sql="""
                SET search_path = public; SET work_mem = '9MB'; SET SESSION app.tenant = b;
                SELECT set_config('app.own', 'mine', false); SET ROLE NONE"""),
            entry("fact", name="next", sql=f"INSERT INTO t SELECT {settings}"),
            entry("fact", name="fails", sql="SET app.tenant = c; SELECT 1 / 0"))
        project.run("run", "--until", day(1), expect=1)
        assert warehouse.column("SELECT s FROM dw.t") == [right]
        with closing(psycopg2.connect(url)) as other:
            cursor = other.cursor()
            cursor.execute(f"SELECT {settings}")
            assert cursor.fetchall() == [(right,)]
