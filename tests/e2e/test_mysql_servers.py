"""MariaDB and MySQL as people configure them, and as they fail: sessions, TLS, silence, rows."""

import os
import signal
import socket
import subprocess
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from harness import MariaDb, wait_for
from ledger import NO_RETRY, day, entry
from loading import assert_says, load, series


@pytest.fixture(params=["mysql", "mariadb"], ids=["native", "odbc"])
def kind(request):
    return request.param


@pytest.fixture
def own_server(cleanup):
    """Starts a server for this test alone; takes the arguments of `MariaDb`."""
    return lambda *arguments, **keywords: cleanup.enter_context(MariaDb(*arguments, **keywords))


def sleeping(database):
    return database.rows("SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'")


def source_of(database, options=""):
    return f'[sources.s]\nurl = "{database.url}"\n{options}'


def copy(name, query, **keys):
    return entry("fact", name=name, source="s", query=query, into=name, create=True, **keys)


@pytest.mark.parametrize("end, says", [("timeout", "`timeout`"), ("signal", "signal"),
                                       ("network_timeout", "`network_timeout`")])
def test_a_frozen_source_is_not_waited_for(project, sqlite_warehouse, own_server, kind, end, says):
    source = own_server().create_database(native=kind == "mysql")
    project.plan(
        sqlite_warehouse, NO_RETRY,
        source_of(source, f'network_timeout = "{"2s" if end == "network_timeout" else "1h"}"'),
        copy("t", "SELECT sleep(600) AS n", timeout="3s" if end == "timeout" else "1h"))
    process = project.start("run", "--until", day(1))
    process.wait_until(lambda: sleeping(source))
    os.kill(source.server.pid, signal.SIGSTOP)
    if end == "signal":
        process.signal(signal.SIGTERM)
    assert_says(process.wait(expect=1).stderr, says)


def test_a_frozen_warehouse_does_not_outlast_a_signal(project, own_server, kind):
    warehouse = own_server().create_database(native=kind == "mysql")
    warehouse.execute("CREATE TABLE t (n integer)")
    warehouse.execute("CREATE TABLE pause (seconds integer); INSERT INTO pause VALUES (600)")
    project.plan(warehouse, entry("fact", name="t", targets=["t"], sql="""
        INSERT INTO t VALUES (1); SELECT sleep(seconds) FROM pause"""),
                 options='connect_timeout = "1h"\nnetwork_timeout = "1h"')
    process = project.start("run", "--until", day(1))
    process.wait_until(lambda: sleeping(warehouse))
    os.kill(warehouse.server.pid, signal.SIGSTOP)
    process.signal(signal.SIGTERM)
    process.wait(expect=1)
    connecting = project.start("run", "--until", day(1))
    connecting.wait_until(lambda: any(
        "socket:" in os.path.realpath(fd.path) for fd in os.scandir(f"/proc/{connecting.pid}/fd")))
    connecting.signal(signal.SIGTERM)
    connecting.wait(expect=1)
    os.kill(warehouse.server.pid, signal.SIGCONT)
    for number in warehouse.column(
            "SELECT id FROM information_schema.processlist WHERE state = 'User sleep'"):
        warehouse.execute(f"KILL {number}")
    warehouse.execute("DELETE FROM pause")
    project.run("run", "--until", day(1))
    assert warehouse.column("SELECT n FROM t") == [1]


def test_a_long_statement_is_not_taken_for_silence(project, new_database, kind):
    project.plan(new_database(kind), NO_RETRY, entry("fact", name="slow", sql="SELECT sleep(4)"),
                 options='network_timeout = "3s"')
    project.run("run", "--until", day(1))


def test_the_servers_defaults_change_no_result(project, own_server, kind):
    server = own_server(["--default-time-zone=+09:00"])
    source, warehouse = (server.create_database(native=kind == "mysql") for _ in range(2))
    source.execute(f"""CREATE TABLE t (id integer PRIMARY KEY, n integer, code char(5),
                                       at timestamp NULL);
        INSERT INTO t SELECT n, n > 1, IF(n = 1, '', 'é'), '2020-01-01 20:00:00'
        FROM {series(source, 12000)}""")
    if kind == "mariadb":
        source.url += ";AUTO_RECONNECT=1"
    modes = "PAD_CHAR_TO_FULL_LENGTH,ANSI_QUOTES,NO_BACKSLASH_ESCAPES,ERROR_FOR_DIVISION_BY_ZERO"
    modes += ",EMPTY_STRING_IS_NULL" * (server.product == "mariadb")
    query = "SELECT id, id / n AS share, code, at FROM t WHERE at < :window_end"
    project.plan(warehouse, NO_RETRY, source_of(source), copy("early", query),
                 entry("fact", name="pause", command="sleep 2"), copy("late", query, key=["id"]))
    defaults = {"sql_select_limit": 0, "wait_timeout": 1, "autocommit": 0, "sql_safe_updates": 1,
                "sql_mode": f"'{modes}'", "completion_type": 2}
    with closing(server.admin.connect()) as admin:
        for name, value in defaults.items():
            admin.cursor().execute(f"SET GLOBAL {name} = {value}")
        admin.cursor().execute("SET GLOBAL TRANSACTION ISOLATION LEVEL SERIALIZABLE")
        project.run("run", "--until", day(1))
        for name in defaults:
            admin.cursor().execute(f"SET GLOBAL {name} = DEFAULT")
    for table in "early", "late":
        assert warehouse.rows(f"""SELECT count(*), count(share), code, at FROM {table}
                                  GROUP BY code, at ORDER BY 1""") == [
            (1, 0, "", datetime(2020, 1, 1, 20)), (11999, 11999, "é", datetime(2020, 1, 1, 20))]


def test_a_lost_connection_is_not_replaced_behind_our_back(project, sqlite_warehouse, own_server,
                                                           kind):
    source = own_server(["--default-time-zone=+09:00"]).create_database(native=kind == "mysql")
    source.execute("CREATE TABLE t (at timestamp); INSERT INTO t VALUES ('2020-01-01 20:00:00')")
    if kind == "mariadb":
        source.url += ";AUTO_RECONNECT=1;OPTION=4194304"
    query = "SELECT at FROM t WHERE at < :window_end"
    project.plan(sqlite_warehouse, '[retry]\ninterval = "10ms"', source_of(source),
                 copy("early", query),
                 entry("fact", name="pause",
                       command="touch paused; while [ -e paused ]; do sleep 0.05; done"),
                 copy("late", query))
    process = project.start("run", "--until", day(1))
    process.wait_until((project.folder / "paused").exists)
    for number in source.server.admin.column(
            f"SELECT id FROM information_schema.processlist WHERE db = '{source.name}'"):
        source.server.admin.execute(f"KILL {number}")
    (project.folder / "paused").unlink()
    process.wait()
    assert sqlite_warehouse.column("SELECT at FROM late") == ["2020-01-01 20:00:00"]


def test_a_zone_that_the_server_lacks(new_project, new_database, kind):
    source = new_database(kind)
    source.execute("""CREATE TABLE t (plain datetime, zoned timestamp NULL);
                      INSERT INTO t VALUES ('2020-01-01 12:00:00', '2020-01-01 12:00:00')""")

    def copied(name, zone, query, expect=0):
        warehouse = new_database("sqlite")
        log = load(new_project(name), warehouse, source=source, query=query, create=True,
                   source_options=f'timezone = "{zone}"', expect=expect)
        return log if expect else warehouse.rows("SELECT * FROM t")

    assert copied("fixed", "Asia/Tokyo", "SELECT * FROM t") == [
        ("2020-01-01 03:00:00", "2020-01-01 12:00:00")]
    assert copied("plain", "Europe/Berlin", "SELECT plain FROM t") == [("2020-01-01 11:00:00",)]
    for name, query in [("all", "SELECT * FROM t"),
                        ("bound", "SELECT plain FROM t WHERE zoned < :window_end")]:
        assert_says(copied(name, "Europe/Berlin", query, expect=1), "`zoned`", "tzinfo")
    assert_says(copied("epoch", "Europe/Berlin", "SELECT unix_timestamp(plain) AS n FROM t",
                       expect=1), "`unix_timestamp`", "tzinfo")
    assert copied("now", "Europe/Berlin", "SELECT unix_timestamp() > 0 AS n") == [(1,)]


def test_the_system_zone_serves_where_it_is_the_plans(project, sqlite_warehouse, own_server,
                                                      monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    source = own_server().create_database(native=True)
    monkeypatch.delenv("TZ")
    source.execute("""CREATE TABLE t (at timestamp);
                      INSERT INTO t VALUES ('2019-07-01 12:00:00'), ('2020-01-01 12:00:00')""")
    with closing(source.connect()) as other:
        other.cursor().execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        project.plan(sqlite_warehouse, source_of(source, 'timezone = "Europe/Berlin"'),
                     copy("t", "SELECT at FROM t"), top='lag = "0s"')
        project.run("run")
    assert sqlite_warehouse.column("SELECT at FROM t") == [
        "2019-07-01 12:00:00", "2020-01-01 12:00:00"]
    watermark = datetime.fromisoformat(project.steps()["fact/t"]["watermark"])
    assert timedelta(0) < datetime.now(timezone.utc) - watermark < timedelta(minutes=30)


def test_an_open_transaction_holds_the_target_back(project, sqlite_warehouse, new_database, kind):
    source = new_database(kind)
    source.execute("CREATE TABLE t (id integer, at datetime(6))")
    project.plan(sqlite_warehouse, source_of(source), copy(
        "t", "SELECT id FROM t WHERE at >= :window_begin AND at < :window_end"), top='lag = "0s"')

    def loaded_after_a_second():
        began = source.value("SELECT now(6)")
        wait_for(lambda: source.value("SELECT now(6)") > began + timedelta(seconds=1.1))
        log = project.run("run").stderr
        return log, sqlite_warehouse.column("SELECT id FROM t ORDER BY id")

    with closing(source.connect()) as other:
        other.begin()
        other.cursor().execute("INSERT INTO t VALUES (1, now(6))")
        source.execute("INSERT INTO t VALUES (2, now(6))")
        log, ids = loaded_after_a_second()
        assert_says(log, "Holding back", f"connection {other.thread_id()}")
        assert ids == []
        other.commit()
    assert loaded_after_a_second()[1] == [1, 2]


def test_a_user_with_a_password_and_few_rights(project, sqlite_warehouse, new_database):
    source = new_database("mysql")
    user = f"reader_{source.name}"
    source.execute(f"""CREATE TABLE t (n integer PRIMARY KEY);
                       INSERT INTO t SELECT n FROM {series(source, 25000)};
                       CREATE USER {user}@localhost IDENTIFIED BY 'hun/ter@22';
                       GRANT SELECT ON t TO {user}@localhost""")
    source.url = source.server.native_url(source.name, f"{user}:hun%2Fter%4023")
    wrong = load(project, sqlite_warehouse, source=source, expect=1, query="SELECT 1")
    assert "Access denied" in wrong and "retry" not in wrong
    source.url = source.url.replace("%4023", "%4022").replace("mysql:", "mariadb:")
    log = load(project, sqlite_warehouse, source=source, create=True,
               query="SELECT n FROM t ORDER BY n DESC")
    assert sqlite_warehouse.column("SELECT n FROM t ORDER BY rowid") == list(range(25000, 0, -1))
    assert_says(log, f"GRANT PROCESS ON *.* TO '{user}'@'localhost'")
    assert "held in memory" not in log
    for text in wrong, log, project.run("events").stdout:
        assert "hun/" not in text and "hun%2F" not in text


def test_a_url_that_makes_no_sense(project, new_database):
    url = new_database("mysql").url
    for bad, part in [(url + "&sslmod=required", "unknown option `sslmod`"),
                      (url + "&ssl-mode=maybe", "verify_identity"),
                      (url.replace("localhost", "localhost:0"), "port"),
                      (url.replace("localhost", "localhost,localhost"), "more than one host"),
                      (url.replace("root", "root:100%"), "`%`"),
                      (url.replace("root", "root:12/hunter22"), "%2F"),
                      (url.replace("root", "root:12?hunter22"), "%3F"),
                      (url[:url.index("/db")] + url[url.index("?"):], "must name a database")]:
        project.plan(bad, entry("fact", name="a", sql="SELECT 1"))
        result = project.run("run", expect=None)
        assert result.returncode in (1, 2) and "hunter22" not in result.stderr
        assert_says(result.stderr, part)


def test_tls(project, own_server, tmp_path):
    for name in "server", "other":
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                        "/CN=localhost", "-keyout", tmp_path / f"{name}.key",
                        "-out", tmp_path / f"{name}.pem"], check=True, capture_output=True)
    server = own_server([f"--ssl-cert={tmp_path}/server.pem", f"--ssl-key={tmp_path}/server.key"],
                        tcp=True)
    warehouse = server.create_database()
    warehouse.execute(f"""CREATE USER secure@'127.0.0.1' IDENTIFIED BY 'hunter22' REQUIRE SSL;
                          GRANT ALL ON {warehouse.name}.* TO secure@'127.0.0.1'""")
    ours, other = (f"ssl-ca={tmp_path}/{name}.pem" for name in ("server", "other"))
    for host, options, works in [
            ("127.0.0.1", "", True), ("127.0.0.1", "ssl-mode=REQUIRED", True),
            ("127.0.0.1", "ssl-mode=disabled", False), ("localhost", ours, True),
            ("127.0.0.1", ours, False), ("127.0.0.1", f"{ours}&ssl-mode=verify_ca", True),
            ("localhost", other, False), ("localhost", f"{other}&ssl-mode=verify_ca", False),
            ("localhost", "ssl-mode=verify_identity", False)]:
        project.plan(f"mysql://secure:hunter22@{host}:{server.port}/{warehouse.name}?{options}",
                     NO_RETRY, entry("fact", name="a", sql="SELECT 1"))
        result = project.run("run", "--until", day(1), expect=None)
        assert (result.returncode == 0) == works, (host, options, str(result))


def test_tls_that_is_required_and_missing(project, own_server):
    server = own_server(["--tls-version="] if MariaDb.product == "mysql" else [], tcp=True)
    url = f"mysql://root@127.0.0.1:{server.port}/{server.create_database().name}"
    project.plan(url + "?ssl-mode=required", NO_RETRY, entry("fact", name="a", sql="SELECT 1"))
    assert_says(project.run("run", "--until", day(1), expect=1).stderr, "cannot connect")
    project.plan(url, entry("fact", name="a", sql="SELECT 1"))
    project.run("run", "--until", day(1))


@pytest.mark.parametrize("mode", ["preferred", "required", "verify_ca", "verify_identity"])
def test_no_password_goes_in_the_clear_without_tls(project, cleanup, mode):
    """A stand-in for a server that has no TLS, and checks passwords with PAM."""
    def packet(number, body):
        return len(body).to_bytes(3, "little") + bytes([number]) + body

    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(60)
    project.plan(f"mysql://loader:hunter22@127.0.0.1:{listener.getsockname()[1]}/db"
                 f"?ssl-mode={mode}&ssl-ca={project.write('ca.pem', '')}",
                 NO_RETRY, entry("fact", name="a", sql="SELECT 1"))
    process = project.start("run", "--until", day(1))
    with listener.accept()[0] as client:
        listener.close()
        client.sendall(packet(0, b"\x0a8.4.0\0\1\0\0\0saltsalt\0\x09\x82\x2d\2\0\x08\0\x15"
                              + bytes(10) + b"saltsaltsalt\0mysql_native_password\0"))
        if client.recv(4096):
            client.sendall(packet(2, b"\xfemysql_clear_password\0"))
            assert b"hunter22" not in client.recv(4096)
    assert_says(process.wait(expect=1).stderr, "cannot connect")


def test_the_server_gets_no_local_file(project, new_database):
    warehouse = new_database("mysql")
    warehouse.execute("CREATE TABLE t (line text); SET GLOBAL local_infile = 1")
    path = project.write("private.txt", "hunter22\n")
    project.plan(warehouse, entry("fact", name="a",
                                  sql=f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE t"))
    assert "local" in project.run("run", "--until", day(1), expect=1).stderr.split("cause:")[1]
    assert warehouse.rows("SELECT * FROM t") == []


def test_computed_values_arrive_exactly(project, new_database, sqlite_warehouse):
    source = new_database("mysql")
    source.execute("""CREATE TABLE t (bits bit(12), flag bit(1), f float, span time(3));
                      INSERT INTO t VALUES (2049, 1, 1234567, '-838:59:58.5')""")
    load(project, sqlite_warehouse, source=source, create=True, query="""
        SELECT max(bits) AS a, coalesce(bits, bits) AS b, (SELECT bits FROM t) AS c, bits AS d,
               min(flag) AS e, f, span, :mode AS mode, :window_end AS till, 2 * :first_window AS n,
               repeat('é', 70000) AS big FROM t GROUP BY bits, f, span""")
    *bits, flag, f, span, mode, till, n, big = sqlite_warehouse.rows("SELECT * FROM t")[0]
    assert set(bits) <= {b"\x08\x01", 2049, "2049"}, bits
    assert (int(flag), f, span, mode, float(n)) == (1, 1234567, "-838:59:58.500", "incremental", 2)
    assert till.startswith("2020-01-02") and big == "é" * 70000


def test_an_error_in_the_middle_of_a_result_fails_the_step(project, new_database, sqlite_warehouse,
                                                           kind):
    source = new_database(kind)
    source.execute(f"""CREATE TABLE t (n bigint PRIMARY KEY);
                       INSERT INTO t SELECT n FROM {series(source, 9000)}""")
    sqlite_warehouse.execute("CREATE TABLE t (n integer)")
    assert_says(load(project, sqlite_warehouse, source=source, expect=1,
                     query="SELECT 9223372036854770000 + n AS n FROM t ORDER BY t.n"),
                "out of range")
    assert sqlite_warehouse.value("SELECT count(*) FROM t") == 0


def test_a_refused_row_is_named_and_ends_a_long_read(project, new_database, kind):
    source, warehouse = new_database(kind), new_database(kind)
    source.execute(f"""CREATE TABLE t (n bigint PRIMARY KEY);
                       INSERT INTO t SELECT n FROM {series(source, 60000)}""")
    warehouse.execute("CREATE TABLE t (n integer CHECK (n <> 9001))")
    assert_says(load(project, warehouse, source=source, expect=1, query="SELECT n FROM t"), "9001")
    assert warehouse.value("SELECT count(*) FROM t") == 0


@pytest.mark.parametrize("key", ["text", "varchar(2000)", "varchar(20)"])
def test_an_upsert_without_a_unique_index(project, new_database, kind, key):
    warehouse = new_database(kind)
    stem = "x" * (1500 if key != "varchar(20)" else 10)
    warehouse.execute(f"""CREATE TABLE t (k {key}, n integer);
                          INSERT INTO t VALUES ('{stem}a', 0), ('{stem}z', 0)""")
    project.write("rows.csv", f"k,n\n{stem}a,1\n{stem}b,2\n{stem}b,3\n{stem}a,4\n")
    load(project, warehouse, csv="rows.csv", key=["k"])
    assert warehouse.rows("SELECT right(k, 1), n FROM t ORDER BY 1") == [
        ("a", 4), ("b", 3), ("z", 0)]


def test_a_row_past_the_servers_packet_size(project, own_server):
    warehouse = own_server(["--max-allowed-packet=1M"]).create_database(native=True)
    warehouse.execute("CREATE TABLE t (note longtext)")
    project.write("rows.csv", "note\n" + f"{'x' * 900_000}\n" * 3 + "y" * 1_500_000 + "\n")
    log = load(project, warehouse, expect=1, csv="rows.csv")
    warehouse.execute(log[log.index("SET GLOBAL"):].split("`")[0])
    load(project, warehouse, csv="rows.csv")
    assert warehouse.column("SELECT length(note) FROM t") == [900_000] * 3 + [1_500_000]


def test_a_warehouse_user_with_rights_on_its_database_alone(project, own_server):
    server = own_server()
    warehouse = server.create_database(native=True)
    warehouse.execute(f"""CREATE TABLE t (id integer, n integer); CREATE USER loader@localhost;
                          GRANT ALL ON {warehouse.name}.* TO loader@localhost""")
    warehouse.url = server.native_url(warehouse.name, "loader")
    load(project, warehouse, query="SELECT 1 AS id, 1 AS n")
    upsert = {"query": "SELECT 1 AS id, 2 AS n", "key": ["id"]}
    if server.product == "mysql":
        log = load(project, warehouse, 2, expect=1, **upsert)
        warehouse.execute(log[log.index("SET PERSIST"):].split("`")[0])
    load(project, warehouse, 2, **upsert)
    assert warehouse.rows("SELECT * FROM t") == [(1, 2)]


@pytest.mark.parametrize("key", [[], ["id"]], ids=["append", "upsert"])
def test_a_null_does_not_become_the_present_time(project, new_database, kind, key):
    warehouse = new_database(kind)
    warehouse.execute("CREATE TABLE t (id integer, at timestamp NOT NULL, till timestamp NULL)")
    keys = {"csv": "rows.csv"} | ({"key": key} if key else {})
    project.write("rows.csv", "id,at,till\n1,2020-01-01 10:00:00,\n2,,\n")
    assert_says(load(project, warehouse, expect=1, **keys), "line 3", "`at`", "NULL")
    project.write("rows.csv", "id,at,till\n1,2020-01-01 10:00:00,\n")
    load(project, warehouse, **keys)
    assert warehouse.rows("SELECT * FROM t") == [(1, datetime(2020, 1, 1, 10), None)]


def test_a_recursive_query_is_not_cut_short(project, sqlite_warehouse, new_database, kind):
    source = new_database(kind)
    fails = source.server.product == "mysql"
    log = load(project, sqlite_warehouse, source=source, create=True, expect=int(fails), query="""
        WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3000)
        SELECT n FROM r""")
    if fails:
        assert_says(log, "cte_max_recursion_depth")
    else:
        assert sqlite_warehouse.value("SELECT count(*) FROM t") == 3000


def test_what_dynamic_sql_sets_ends_with_its_step(project, new_database):
    warehouse = new_database("mysql")
    warehouse.execute("CREATE TABLE t (zone text)")
    shift = "'SET time_zone = ''+09:00'''"
    project.plan(warehouse, entry("fact", name="shift", targets=["t"], sql=(
        f"EXECUTE IMMEDIATE {shift}" if warehouse.server.product == "mariadb"
        else f"PREPARE shift FROM {shift}; EXECUTE shift")),
        entry("fact", name="t", sql="INSERT INTO t VALUES (@@time_zone)"))
    project.run("run", "--until", day(1))
    assert warehouse.column("SELECT zone FROM t") == ["+00:00"]


@pytest.mark.parametrize("scope", ["{}.t", "`{}%`.*", "*.*"])
def test_triggers_that_the_user_cannot_see_are_unknown(project, new_database, kind, scope):
    warehouse = new_database(kind)
    name = warehouse.name
    user = f"writer_{name}"
    warehouse.execute(f"""
        CREATE TABLE t (n integer); CREATE TABLE other (n integer);
        CREATE TRIGGER also AFTER INSERT ON t FOR EACH ROW INSERT INTO other VALUES (1);
        CREATE USER {user}@localhost; GRANT TRIGGER ON {name}.other TO {user}@localhost;
        GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, INDEX ON `{name}%`.*
        TO {user}@localhost""")
    project.plan(warehouse.url.replace("root", user),
                 entry("fact", name="t", sql="INSERT INTO t VALUES (1)"))
    assert_says(project.run("lineage").stderr, "may write other tables")
    role = f"role_{name}"
    warehouse.execute(f"""
        CREATE ROLE {role}; GRANT TRIGGER ON {scope.format(name)} TO {role};
        GRANT {role} TO {user}@localhost; SET DEFAULT ROLE {role}
        {"TO" if warehouse.server.product == "mysql" else "FOR"} {user}@localhost""")
    shown = project.run("lineage")
    assert "other" in shown.stdout and "may write" not in shown.stderr


def test_a_timestamp_in_the_repeated_hour_is_not_moved(new_project, new_database, own_server,
                                                       monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    local = own_server().create_database(native=True)
    monkeypatch.delenv("TZ")
    berlin = 'timezone = "Europe/Berlin"'
    other = new_database("postgres")
    project = new_project("in")
    local.execute("CREATE TABLE t (at timestamp NULL)")
    for hour, expect in ("00", 1), ("01", 1), ("02", 0):
        log = load(project, local, source=other, options=berlin, expect=expect,
                   query=f"SELECT timestamptz '2024-10-27 {hour}:30Z' AS at")
        assert ("has twice" in log) == expect
    assert local.column("SELECT at FROM t") == [datetime(2024, 10, 27, 2, 30)]

    local.execute("UPDATE t SET at = '2024-10-27 01:30'")
    project = new_project("out")
    other.execute("CREATE TABLE t (at timestamp)")
    assert_says(load(project, other, source=local, source_options=berlin, expect=1,
                     query="SELECT at FROM t"), "has twice")
    load(project, other, source=local, query="SELECT at FROM t")
    assert other.column("SELECT at FROM t") == [datetime(2024, 10, 27, 1, 30)]


def test_bits_are_not_taken_for_digits(project, new_database, sqlite_warehouse):
    source = new_database("mysql")
    source.execute("CREATE TABLE t (b bit(8)); INSERT INTO t VALUES (5), (53)")
    sqlite_warehouse.execute("CREATE TABLE t (b integer)")
    load(project, sqlite_warehouse, source=source,
         query="SELECT b FROM t UNION ALL SELECT b FROM t")
    assert sqlite_warehouse.column("SELECT b FROM t") == [5, 53, 5, 53]
    if source.server.product == "mariadb":
        assert_says(load(project, sqlite_warehouse, 2, source=source, expect=1,
                         query="SELECT min(b) AS b FROM t"), "two readings", "+ 0")
