"""PostgreSQL at a distance: bad networks, poolers, passwords, fences and late commits."""

import signal
import socket
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from harness import Pgbouncer, wait_for
from ledger import NO_RETRY, Ledger, create_tables, day, entry, over

QUICK_RETRY = '[retry]\ninterval = "10ms"'
STEP_KINDS = pytest.mark.parametrize("keys", [{}, {"checks": ["SELECT WHERE false"]}],
                                     ids=["pipelined", "one by one"])


@pytest.fixture
def warehouse(postgres_warehouse):
    return postgres_warehouse


def files_of(project):
    return b"".join(path.read_bytes() for path in project.state.rglob("*") if path.is_file())


@STEP_KINDS
@pytest.mark.parametrize("fault", ["drop_commit", "drop_commit_reply", "silence_commit_reply"])
def test_an_unanswered_commit_is_settled_by_the_receipt(ledger, proxy, fault, keys):
    ledger.project.plan(proxy.url(ledger.warehouse.name), *ledger.steps("abc", **keys), QUICK_RETRY,
                        options='network_timeout = "2s"')
    getattr(proxy, fault)(after="'b'")
    ledger.run(1)
    assert proxy.struck.is_set()
    assert ledger.entries() == over("abc", 0, 1)
    ledger.project.run("verify")


@pytest.mark.parametrize("stop", [False, True], ids=["by itself", "on a signal"])
def test_a_silent_network_never_hangs_a_run(ledger, proxy, stop):
    ledger.project.plan(
        proxy.url(ledger.warehouse.name), *ledger.steps("ab"), NO_RETRY,
        options=f'network_timeout = "{"1d" if stop else "2s"}"\nconnect_timeout = "1s"')
    with ledger.held("b", until=1) as process:
        proxy.silent = True
        if stop:
            process.signal(signal.SIGTERM)
        assert stop or "network_timeout" in process.wait(expect=1).stderr
        process.wait(expect=1)
        proxy.cut()
    proxy.silent = False
    ledger.run(1)
    assert ledger.entries() == over("ab", 0, 1)


@pytest.mark.parametrize("pool", [0, 1, 5], ids=["direct", "a full pool", "a pool"])
def test_a_long_statement_is_not_taken_for_silence(project, warehouse, cleanup, pool):
    url = warehouse.url
    if pool:
        pooler = cleanup.enter_context(Pgbouncer(warehouse.server, {"default_pool_size": pool}))
        url = pooler.url(warehouse.name)
    project.plan(url, entry("fact", name="slow", sql="SELECT pg_sleep(4)"), NO_RETRY,
                 options='network_timeout = "3s"')
    project.run("run", "--until", day(1))


def test_a_host_that_does_not_answer_gives_way_to_the_next(ledger, proxy):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        first = f"127.0.0.1:{mute.getsockname()[1]}"
        options = 'connect_timeout = "1s"'
        ledger.project.plan(f"postgresql://{first}/x", ledger.step("a"), NO_RETRY, options=options)
        assert "connect_timeout" in ledger.run(1, expect=1).stderr
        url = proxy.url(ledger.warehouse.name).replace("@", f"@{first},")
        ledger.project.plan(url, ledger.step("a"), QUICK_RETRY, options=options)
        ledger.run(1)
    assert ledger.entries() == over("a", 0, 1)


def test_a_wrong_password_or_database_is_not_retried_or_shown(project, new_postgres):
    server = new_postgres()
    server.admin.execute("CREATE ROLE loader LOGIN PASSWORD 'right/horse'")
    rules = server.data / "pg_hba.conf"
    rules.write_text("local all loader scram-sha-256\n" + rules.read_text())
    server.stop()
    server.start()
    for user, database, words in [
            ("loader:wrong%2Fhorse", "postgres", "password authentication failed"),
            ("loader", "postgres", "no password supplied"),
            ("loader:right%2Fhorse", "absent", '"absent" does not exist'),
            ("loader:bad%horse", "postgres", "%25")]:
        project.plan(server.url(database, user), entry("fact", name="f", sql="SELECT 1"),
                     '[retry]\ninterval = "1d"')
        result = project.run("run", "--log-level", "debug", expect=None)
        log = result.stderr
        assert result.returncode in (1, 2)
        assert words in log and "horse" not in log and b"horse" not in files_of(project)


def test_secrets_that_the_database_echoes_are_redacted(project, warehouse):
    project.env["TOKEN"] = "hunter2"
    project.plan(warehouse.url.replace("postgres@", "postgres:sesame@"),
                 '[vars]\ntoken = "${TOKEN}"', entry("fact", name="f", sql="""
        SELECT set_config('my.token', :token || ' ses' || 'ame', true);
        DO $$ BEGIN RAISE NOTICE 'saw %', current_setting('my.token'); END $$;
        SELECT current_setting('my.token')::integer"""))
    log = project.run("run", "--until", day(1), "--log-level", "debug", expect=1).stderr
    assert "saw ${TOKEN} ***" in log and 'integer: "${TOKEN} ***"' in log
    everything = (log + project.run("events").stdout).encode() + files_of(project)
    assert b"hunter2" not in everything and b"sesame" not in everything


def test_every_kind_of_step_works_through_a_pooler(ledger):
    # Each transaction gets a server connection that knows nothing of the ones before.
    forgetful = {"server_reset_query_always": 1, "server_round_robin": 1}
    ledger.warehouse.execute("CREATE TABLE copied (step text, zone text)")
    with Pgbouncer(ledger.warehouse.server, forgetful) as pooler:
        url = pooler.url(ledger.warehouse.name)
        ledger.project.plan(
            url, f'[sources.same]\nurl = "{url}"\ntimezone = "Asia/Tokyo"', ledger.step("a"),
            ledger.step("b", transaction=False), ledger.step("c", checks=[
                "SELECT WHERE current_setting('synchronous_commit') <> 'on'",
                "SELECT WHERE current_setting('TimeZone') <> 'Europe/Berlin'"]),
            entry("fact", name="d", source="same", into="copied", query="""
                  SELECT step, current_setting('TimeZone') AS zone FROM ledger
                  WHERE since = :window_begin"""),
            top='max_window = "1d"', options='timezone = "Europe/Berlin"')
        ledger.project.run("check")
        ledger.run(3)
        ledger.assert_exactly_once("abc", 3)
    assert sorted(ledger.warehouse.rows("SELECT * FROM copied")) == sorted(
        3 * [(step, "Asia/Tokyo") for step in "abc"])


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "pooled"])
def test_a_source_is_never_written(project, warehouse, sqlite_warehouse, pgbouncer, pooled):
    warehouse.execute("CREATE SEQUENCE s")
    sqlite_warehouse.execute("CREATE TABLE t (a int)")
    url = pgbouncer.url(warehouse.name) if pooled else warehouse.url
    project.plan(sqlite_warehouse, f'[sources.shop]\nurl = "{url}"', entry(
        "fact", name="f", source="shop", into="t",
        query="SELECT nextval('s') AS a"))
    assert "read-only" in project.run("run", "--until", day(1), expect=1).stderr
    assert not warehouse.value("SELECT is_called FROM s")


def test_a_restart_behind_a_pooler_is_noticed(project, new_postgres):
    server = new_postgres()
    ledger = Ledger(project, server.create_database())
    create_tables(ledger.warehouse)
    wait = entry("fact", name="wait", command="touch began; until [ -e go ]; do sleep 0.05; done")
    with Pgbouncer(server, {"server_login_retry": 0}) as pooler:
        project.plan(pooler.url(ledger.warehouse.name), ledger.step("a"), wait, ledger.step("b"),
                     QUICK_RETRY)
        process = ledger.start(1)
        process.wait_until((project.folder / "began").exists)
        server.stop()
        server.start()
        project.write("go", "")
        assert "restarted or changed" in process.wait().stderr
    assert ledger.entries() == over("ab", 0, 1)


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "pooled"])
@pytest.mark.parametrize("keys", [{}, {"transaction": False, "idempotent": True}],
                         ids=["atomic", "no transaction"])
def test_a_killed_runs_statement_is_fenced(ledger, pgbouncer, keys, pooled):
    # The server then notices the client's death only when the statement ends.
    deaf = "SET client_connection_check_interval = 0; "
    url = pgbouncer.url(ledger.warehouse.name) if pooled else ledger.warehouse.url
    record, hold, _ = ledger.sequences("a")
    ledger.project.plan(url, entry("fact", name="a", sql=f"{deaf}{hold}; {record}", **keys),
                        options='lock_timeout = "1s"')
    with ledger.held("a", until=1) as process:
        process.kill()
        pid = ledger.warehouse.value("""
            SELECT pid FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event = 'advisory'""")
        assert f"pg_terminate_backend({pid})" in ledger.run(1, expect=4).stderr
    ledger.run(1)
    assert ledger.entries() == over("a", 0, 1)


def test_the_server_drops_a_killed_runs_statement(ledger):
    ledger.plan(ledger.step("a"))
    with ledger.held("a", until=1) as process:
        process.kill()
        wait_for(lambda: not ledger.is_being_written())
    assert ledger.entries() == []


def plan_orders(project, shop, warehouse, url=None, top="", options=""):
    shop.execute("CREATE TABLE orders (id int, at timestamptz DEFAULT now())")
    warehouse.execute("CREATE TABLE orders (id int)")
    start = datetime.now(timezone.utc) - timedelta(minutes=1)
    project.plan(
        warehouse, f'[sources.shop]\nurl = "{url or shop.url}"\n{options}',
        entry("fact", name="orders", source="shop", into="orders",
              query="SELECT id FROM orders WHERE at >= :window_begin AND at < :window_end"),
        top=f'lag = "0s"\nalign = "1ms"\n{top}', start=start.strftime("%Y-%m-%dT%H:%M:%SZ"))


@pytest.mark.parametrize("top, options, code, loaded", [
    ("", "", 0, [1]), ('max_hold_back = "1ms"', "", 1, [1]), ("", "hold_back = false", 0, [])])
def test_a_late_commit_is_not_missed(project, warehouse, sqlite_warehouse, top, options, code,
                                     loaded):
    plan_orders(project, warehouse, sqlite_warehouse, top=top, options=options)
    with closing(warehouse.connect()) as slow:
        slow.cursor().execute("BEGIN; INSERT INTO orders VALUES (1); SELECT pg_sleep(0.01)")
        log = project.run("run", expect=code).stderr
        assert (f"process {slow.get_backend_pid()}" in log) == bool(loaded)
        slow.cursor().execute("COMMIT")
    project.run("run")
    assert sqlite_warehouse.column("SELECT id FROM orders") == loaded


def test_what_cannot_be_seen_is_warned_of(project, new_postgres, sqlite_warehouse):
    server = new_postgres({"max_prepared_transactions": 1})
    shop = server.create_database()
    plan_orders(project, shop, sqlite_warehouse, url=server.url(shop.name, "reader"))
    shop.execute("CREATE ROLE reader LOGIN; GRANT SELECT ON orders TO reader")
    assert "GRANT pg_read_all_stats TO reader" in project.run("run").stderr
    shop.execute("GRANT pg_read_all_stats TO reader")
    assert "warning" not in project.run("run").stderr
    shop.execute("BEGIN; PREPARE TRANSACTION 'undecided'; SELECT pg_sleep(0.01)")
    assert "undecided" in project.run("run").stderr

    standby = new_postgres(primary=server)
    plan = project.folder / "windlass.toml"
    plan.write_text(plan.read_text().replace(str(server.folder), str(standby.folder)))
    assert "is a standby" in project.run("run").stderr


def test_secrets_in_sql_output_and_reasons_are_redacted(project, warehouse):
    project.env["KEY"] = "first-line\nsecond-line"
    project.env["WORD"] = "hunter2"
    project.plan(warehouse, '[vars]\nkey = "${KEY}"\nword = "${WORD}"',
                 entry("fact", name="a", command='echo "$KEY"'),
                 entry("fact", name="b", sql="SELECT 'hunter2'; SELECT 'hunter2' FROM missing"))
    log = project.run("run", "--until", day(1), "--log-level", "debug", expect=1).stderr
    project.run("requeue", "--reason", "hunter2")
    everything = (log + project.run("events").stdout).encode() + files_of(project)
    assert b"${WORD}" in everything
    assert b"hunter2" not in everything and b"second-line" not in everything
