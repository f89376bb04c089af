"""MariaDB and MySQL, through libmariadb and through ODBC, as the warehouse and as a source."""

import signal
import time
from contextlib import closing, suppress

import pymysql
import pytest

from harness import MariaDb, wait_for
from ledger import day, days, entry
from loading import assert_says, load, series

TABLES = """CREATE TABLE ledger (step varchar(9), since datetime(6), till datetime(6));
            CREATE TABLE faults (step varchar(9)); CREATE TABLE trap (n integer CHECK (n = 0))"""


@pytest.fixture(params=["mysql", "mariadb"], ids=["native", "odbc"])
def kind(request):
    return request.param


@pytest.fixture
def warehouse(new_database, kind):
    database = new_database(kind)
    database.execute(TABLES)
    return database


def step(name, pause=0, **keys):
    return entry("fact", name=name, targets=["ledger"], sql=f"""
        INSERT INTO ledger VALUES ('{name}', :window_begin, :window_end); SELECT sleep({pause});
        INSERT INTO trap SELECT 1 FROM faults WHERE step = '{name}'""", **keys)


def windows(warehouse, name):
    return [(days(since), days(till)) for since, till in warehouse.rows(
        f"SELECT since, till FROM ledger WHERE step = '{name}' ORDER BY since")]


def sleepers(warehouse):
    return warehouse.column("SELECT id FROM information_schema.processlist "
                            f"WHERE db = '{warehouse.name}' AND state = 'User sleep'")


def test_the_kill_storm(project, new_database, kind, rng, long):
    """Kills at random moments, of windlass and of its connections, lose and double nothing."""
    warehouse, source = new_database(kind), new_database(kind)
    source.execute(f"""CREATE TABLE t (n integer, at datetime); INSERT INTO t
                       SELECT n, '2020-01-01' + INTERVAL n MINUTE FROM {series(source, 43000)}""")
    project.plan(
        warehouse, f'[sources.s]\nurl = "{source.url}"', '[retry]\ninterval = "10ms"',
        entry("setup", name="tables", sql=TABLES + "; INSERT INTO faults VALUES ('once')"),
        step("a"), step("b", pause=0.005),
        entry("fact", name="copy", source="s", into="copied", create=True,
              query="SELECT * FROM t WHERE at >= :window_begin AND at < :window_end"),
        entry("fact", name="files", csv="*.csv", into="filed", create=True),
        top='max_window = "6h"')
    kills = 200 if long else 25
    landed = 0
    for n in range(kills):
        project.write(f"{n}.csv", f"n\n{n}\n")
        process = project.start("run", "--until", day(30))
        process.wait_until(lambda: not process.running or process.stderr, "its first line")
        time.sleep(rng.uniform(0, 2 / kills))
        if n % 3 == 0:
            ids = warehouse.column("SELECT id FROM information_schema.processlist "
                                   f"WHERE db = '{warehouse.name}' AND id <> connection_id()")
            for number in ids:
                with suppress(pymysql.OperationalError):  # it has ended meanwhile
                    warehouse.execute(f"KILL {number}")
            time.sleep(rng.uniform(0, 0.05))
        landed += process.kill().returncode == -signal.SIGKILL
    project.run("run", "--until", day(31))

    assert landed > kills // 2
    for name in "a", "b":
        assert windows(warehouse, name) == [(n / 4, (n + 1) / 4) for n in range(31 * 4)]
    assert warehouse.rows("SELECT count(*), count(DISTINCT n) FROM copied") == [(43000, 43000)]
    assert sorted(map(int, warehouse.column("SELECT n FROM filed"))) == list(range(kills))
    assert warehouse.column("SELECT * FROM faults") == ["once"]
    project.run("verify")


def test_a_crash_of_the_server_is_retried(project, kind):
    with MariaDb() as server:
        warehouse = server.create_database(native=kind == "mysql")
        warehouse.execute(TABLES)
        project.plan(warehouse, '[retry]\ninterval = "300ms"\nretries = 100', step("a"),
                     step("b", pause=1))
        process = project.start("run", "--until", day(1))
        process.wait_until(lambda: windows(warehouse, "a") and sleepers(warehouse))
        server.crash()
        server.start()
        process.wait()
        assert windows(warehouse, "a") == windows(warehouse, "b") == [(0, 1)]


def test_two_hosts_load_each_window_once(new_project, warehouse):
    hosts = [new_project("one"), new_project("two")]
    for host in hosts:
        host.plan(warehouse, step("a", pause=0.01), step("b"), top='max_window = "1d"')
    for process in [host.start("run", "--until", day(20)) for host in hosts]:
        assert process.wait(expect=None).returncode in (0, 1, 4)
    hosts[0].run("run", "--until", day(20))
    assert windows(warehouse, "a") == windows(warehouse, "b") == [(n, n + 1) for n in range(20)]


def test_the_operators_commands(project, warehouse):
    clear = "DELETE FROM ledger WHERE step = 'b' AND since >= :window_begin AND since < :window_end"
    project.plan(warehouse, step("a"), step("b", clear=clear),
                 top='resume = "manual"\nmax_window = "1d"')
    project.run("check")
    assert "windlass_receipts" not in warehouse.tables()
    warehouse.insert("faults", [("b",)])
    project.run("run", "--until", day(1), expect=1)
    project.run("run", "--until", day(1), expect=3)
    project.run("complete", "fact/b", "--reason", "by hand")
    project.run("run", "--until", day(2), expect=1)
    project.run("discard", "--yes")
    project.run("run", "--until", day(3), expect=1)
    warehouse.execute("DELETE FROM faults")
    project.run("requeue")
    project.run("run", "--until", day(3))
    assert windows(warehouse, "b") == [(2, 3)]
    project.run("restate", "fact/b", "--from", day(0), "--to", day(2))
    every = [(0, 1), (1, 2), (2, 3)]
    assert windows(warehouse, "a") == windows(warehouse, "b") == every

    backup = warehouse.copy()
    project.run("run", "--until", day(4))
    warehouse.restore(backup)
    project.run("run", "--until", day(4), expect=3)
    project.run("reconcile", "--yes")
    project.run("run", "--until", day(4))
    assert windows(warehouse, "a") == every + [(3, 4)]

    project.run("reset", "--yes")
    project.run("run", "--until", day(1))
    assert windows(warehouse, "a") == [(0, 1)]
    project.plan(warehouse, step("a"), step("c"))
    project.run("run", "--until", day(1), expect=3)
    project.run("forget", "fact/b", "--yes")
    project.run("run", "--until", day(1))
    assert windows(warehouse, "c") == [(0, 1)]
    project.run("verify")


def test_what_mariadb_cannot_do_is_a_plan_error(project, warehouse):
    for table, keys, part in [
        ("fact", {"sql": "DELETE FROM faults; CREATE TABLE u (n integer)"}, "transaction = false"),
        ("fact", {"sql": "SELECT 1", "clear": "TRUNCATE ledger"}, "commit the open transaction"),
        ("setup", {"sql": "CREATE TABLE u AS SELECT 1 AS n"}, "transaction = false"),
        ("setup", {"sql": "DELETE FROM faults; CREATE INDEX i ON faults (step)"},
         "before the step writes"),
    ]:
        project.plan(warehouse, entry(table, name="x", **keys))
        assert_says(project.run("run", expect=2).stderr, part, "windlass.toml:")
    project.plan(warehouse,
                 entry("fact", name="x", sql="CREATE TABLE u (n integer)", transaction=False))
    project.run("run", "--until", day(1))
    assert "u" in warehouse.tables()


def test_what_would_part_data_from_its_receipt_is_refused(project, warehouse):
    warehouse.execute("""CREATE TABLE t (n integer) ENGINE = MyISAM; CREATE TABLE front (n integer);
                         CREATE TRIGGER through AFTER INSERT ON front
                             FOR EACH ROW INSERT INTO t VALUES (1);
                         CREATE PROCEDURE commits()
                             BEGIN INSERT INTO faults VALUES ('x'); COMMIT; END""")
    assert_says(load(project, warehouse, expect=1, query="SELECT 1 AS n"), "MyISAM",
                "cannot roll back")
    for sql, part in [("CALL commits()", "would commit"),
                      ("INSERT IGNORE INTO `t` VALUES (1)", "MyISAM")]:
        project.plan(warehouse, entry("fact", name="t", sql=sql))
        assert_says(project.run("run", "--until", day(1), expect=1).stderr, part,
                    "transaction = false")
    assert warehouse.rows("SELECT * FROM faults UNION ALL SELECT * FROM t") == []
    # With this setting, which recent versions of MySQL have on, the server itself refuses.
    strict = ("enforce_gtid_consistency", "ON") in warehouse.rows("SHOW VARIABLES LIKE 'enforce%'")
    refusal = "GTID consistency" if strict else "those rows stay"
    project.plan(warehouse, entry("fact", name="t", sql="INSERT INTO front VALUES (1)"))
    assert_says(project.run("run", "--until", day(1), expect=1).stderr, refusal)
    assert_says(load(project, warehouse, expect=1, query="SELECT 1 AS n", into="front"),
                refusal)
    assert warehouse.rows("SELECT * FROM front") == []


def test_an_error_that_the_driver_calls_a_warning_fails_the_step(project, warehouse):
    warehouse.execute("CREATE TABLE t (e enum('a'), at datetime)")
    for sql in "INSERT INTO t VALUES ('b', NULL)", "INSERT INTO t VALUES ('b', :window_end)":
        project.plan(warehouse, entry("fact", name="t", sql=sql))
        assert_says(project.run("run", "--until", day(1), expect=1).stderr, "Data truncated")


def test_a_setup_step_knows_its_own_tables_from_those_of_others(project, warehouse):
    warehouse.insert("faults", [("x",)])
    project.plan(warehouse, entry("setup", name="tables", sql="""
        CREATE TABLE u (n integer); CREATE INDEX i ON u (n); INSERT INTO u VALUES (1);
        INSERT INTO trap SELECT 1 FROM faults"""), step("a"))
    project.run("run", "--until", day(1), expect=1)
    warehouse.execute("DELETE FROM faults")
    project.run("run", "--until", day(1))
    assert warehouse.rows("SELECT * FROM u") == [(1,)]
    project.plan(warehouse, entry("setup", name="tables", sql="DO 0"),
                 entry("setup", name="more", sql="CREATE TABLE u (n integer)"), step("a"))
    for _ in range(2):
        assert_says(project.run("run", "--until", day(2), expect=1).stderr, "already exists")


def test_a_step_leaves_nothing_in_the_connection(project, warehouse):
    project.plan(warehouse, entry("fact", name="a", sql=r"""
        CREATE TEMPORARY TABLE scratch (step text); INSERT INTO scratch VALUES ('it\'s; :x'); # it's
        INSERT INTO faults SELECT * FROM scratch"""), top='max_window = "1d"')
    project.run("run", "--until", day(2))
    assert warehouse.column("SELECT * FROM faults") == ["it's; :x"] * 2


def test_a_signal_cancels_the_statement(project, warehouse):
    project.plan(warehouse, step("a", pause=600))
    process = project.start("run", "--until", day(1))
    process.wait_until(lambda: sleepers(warehouse))
    process.signal(signal.SIGTERM)
    process.wait(expect=1)
    assert not sleepers(warehouse) and not windows(warehouse, "a")


def test_work_outside_a_transaction_is_in_doubt_after_a_kill(project, warehouse):
    project.plan(warehouse, step("a", pause=1, transaction=False))
    process = project.start("run", "--until", day(1))
    process.wait_until(lambda: sleepers(warehouse))
    process.kill()
    project.run("run", "--until", day(1), expect=3)
    wait_for(lambda: not sleepers(warehouse))
    project.run("complete", "fact/a", "--reason", "its row is there")
    project.run("run", "--until", day(1))
    assert windows(warehouse, "a") == [(0, 1)]


def test_receipts_that_another_connection_holds_mean_busy(project, warehouse):
    project.plan(warehouse, "[retry]\nretries = 0", step("a"), options='lock_timeout = "1s"')
    project.run("run", "--until", day(1))
    with closing(warehouse.connect()) as other:
        other.begin()
        other.cursor().execute("UPDATE windlass_receipts SET counter = counter + 1")
        project.run("run", "--until", day(2), expect=4)


def test_a_large_result_keeps_its_order_with_or_without_the_right_to_page_it(
        new_project, new_database):
    source = new_database("mariadb")
    source.execute(f"""CREATE TABLE t (n integer PRIMARY KEY);
                       INSERT INTO t SELECT n FROM {series(source, 25000)};
                       CREATE USER reader@localhost IDENTIFIED BY 'hunter22';
                       GRANT SELECT ON t TO reader@localhost""")
    for user, url in {"root": source.url,
                      "reader": source.server.url(source.name, "reader") + ";PWD=hunter22"}.items():
        source.url = url
        warehouse = new_database("sqlite")
        log = load(new_project(user), warehouse, source=source, create=True,
                   query="WITH c AS (SELECT n FROM t WHERE :first_window) "
                         "SELECT n FROM c ORDER BY n DESC")
        assert warehouse.column("SELECT n FROM t ORDER BY rowid") == list(range(25000, 0, -1))
        assert ("held in memory" in log) == (user == "reader") and "hunter22" not in log


def test_types_of_mariadb_alone_pass_between_two_of_them(project, new_database, kind):
    source, warehouse = new_database(kind), new_database(kind)
    for database in source, warehouse:
        database.execute("""CREATE TABLE t (id integer AUTO_INCREMENT PRIMARY KEY,
                            u bigint unsigned, b bit(1), bits bit(12), y year, e enum('a', 'b'),
                            f float, span time(3), at timestamp(6) NULL,
                            flag boolean, nul varchar(9))""")
    source.execute("""INSERT INTO t VALUES (1, 18446744073709551615, 1, 2049, 2020, 'b',
                      1.2345678, '-838:59:58.5', '2020-01-01 00:00:00.000001', 2, 'a\\0b'),
                      (2, 0, 0, 0, 1901, 'a', 0.1, '00:00', NULL, 0, '');
                      UPDATE t SET id = 0 WHERE id = 2""")
    load(project, warehouse, source=source, query="SELECT * FROM t")
    query = "SELECT *, CAST(f AS double) FROM t ORDER BY id"
    assert warehouse.rows(query) == source.rows(query)


def test_any_driver_is_a_source_and_no_other_a_warehouse(project, new_database, postgres_warehouse):
    source = new_database("sqlite")
    rows = [(1, "é" * 5000, 0.5, b"\0\1"), (2**40, "", None, None)]
    source.execute("CREATE TABLE t (id bigint PRIMARY KEY, note text, f double, b blob)")
    source.insert("t", rows)
    source.url = f"odbc:DRIVER=SQLite3;Database={source.path}"
    load(project, postgres_warehouse, source=source,
         query="SELECT * FROM t WHERE :project IS NULL OR 1", create=True)
    assert [(*row[:3], row[3] and bytes(row[3]))
            for row in postgres_warehouse.rows("SELECT * FROM t")] == rows
    assert_says(load(project, source, expect=1, query="SELECT 1"), "only MariaDB and MySQL")
    source.url = "odbc:DRIVER=None;PWD=hunter22"
    log = load(project, postgres_warehouse, 2, expect=1, source=source, query="SELECT 1")
    assert "odbcinst.ini" in log and "hunter22" not in log
