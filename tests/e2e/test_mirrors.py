"""Mirrors by both methods, between every kind of database. test_mirror_log.py has the rest."""

import contextlib
import re
import signal
import sys

import pytest

from harness import Postgres
from mirroring import LOGICAL, Mirror, bag

SHOP = """
    CREATE TABLE customer (id integer PRIMARY KEY, name varchar(40), credit decimal(8,2));
    CREATE TABLE tag (name varchar(20), customer integer, PRIMARY KEY (name, customer));
    CREATE TABLE visit (customer integer, day date);
    INSERT INTO customer VALUES (1, 'Ann', 1.50), (2, 'Bob', NULL), (3, 'Çy', 100);
    INSERT INTO tag VALUES ('a', 1), ('b', 1), ('b', 2);
    INSERT INTO visit VALUES (1, '2020-01-01'), (1, '2020-01-01'), (1, '2020-01-01'), (2, NULL)"""
TABLES = ("customer", "tag", "visit")
PAIRS = ["log-postgres", "log-sqlite", "log-mysql", "postgres-postgres", "sqlite-sqlite",
         "mysql-postgres", "mariadb-sqlite", "sqlite-mariadb", "log-duckdb", "duckdb-duckdb"]


def pairs(*always, long):
    return pytest.mark.parametrize(
        "pair", [*always, *(pytest.param(pair, marks=pytest.mark.long) for pair in long)])


@pytest.fixture(scope="module")
def logical():
    with Postgres(LOGICAL) as server:
        yield server


@pytest.fixture
def new_mirror(request, project, new_database):
    """Takes "SOURCE-WAREHOUSE"; the source "log" is PostgreSQL with `method = "log"`."""
    def make(pair, script=SHOP):
        source_kind, warehouse_kind = pair.split("-")
        if source_kind == "log":
            server = request.getfixturevalue("logical")
            source = server.create_database()
            request.addfinalizer(lambda: server.admin.execute(
                "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
                "WHERE NOT active"))
        else:
            source = new_database(source_kind)
        source.execute(script)
        if source_kind == "log" and script == SHOP:
            source.execute("ALTER TABLE visit REPLICA IDENTITY FULL")
        return Mirror(project, source, new_database(warehouse_kind),
                      "log" if source_kind == "log" else "compare")
    return make


def numbers(count):
    return ("WITH d(n) AS (SELECT 0 UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 "
            "UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9), "
            "n(n) AS (SELECT a.n + 10 * b.n + 100 * c.n + 1000 * e.n + 10000 * f.n "
            f"FROM d a, d b, d c, d e, d f) SELECT {{}} FROM n WHERE n < {count}")


@pairs(*PAIRS, long=["postgres-duckdb", "duckdb-postgres", "sqlite-duckdb", "mysql-duckdb"])
def test_every_kind_of_change_arrives_and_only_it_is_written(new_mirror, pair):
    mirror = new_mirror(pair)
    mirror.run()
    mirror.assert_equal(*TABLES)
    mirror.sync("""
        UPDATE customer SET credit = 2 WHERE id = 1; UPDATE customer SET id = 9 WHERE id = 2;
        DELETE FROM customer WHERE id = 3; INSERT INTO customer VALUES (4, '', 0);
        DELETE FROM tag WHERE name = 'b' AND customer = 1;
        DELETE FROM visit WHERE customer = 1;
        INSERT INTO visit VALUES (1, '2020-01-01')""", *TABLES)
    assert [mirror.counts(table) for table in TABLES] == [(2, 1, 2), (0, 0, 1), (0, 0, 2)]
    assert mirror.repairs() == {}
    empty = "DELETE FROM" if mirror.source.kind == "sqlite" else "TRUNCATE"
    mirror.sync(f"{empty} tag; INSERT INTO tag VALUES ('z', 9); {empty} visit", *TABLES)
    mirror.run("--until", "2020-01-02")
    assert all(event["rows"] == 0 for event in mirror.work().values())
    with pytest.raises(Exception, match="(?i)unique|duplicate"):
        mirror.warehouse.execute("INSERT INTO tag VALUES ('z', 9)")


@pairs(*PAIRS, long=["postgres-duckdb", "duckdb-postgres", "sqlite-duckdb", "mysql-duckdb"])
def test_the_schema_is_followed(new_mirror, pair):
    mirror = new_mirror(pair)
    mirror.run()
    mirror.sync("ALTER TABLE customer ADD COLUMN level integer DEFAULT 7; "
                "CREATE TABLE fresh (id integer PRIMARY KEY); INSERT INTO fresh VALUES (1)",
                "customer", "fresh")
    assert "columns" in mirror.repairs()["customer"]
    mirror.sync("CREATE TABLE other (id varchar(9) PRIMARY KEY, name integer, credit decimal(8,2), "
                "level varchar(9)); INSERT INTO other VALUES ('x', 5, 1, 'high'); "
                "DROP TABLE customer; ALTER TABLE other RENAME TO customer")
    assert bag(mirror.warehouse.rows("SELECT id, name, level FROM customer")) == bag(
        [("x", 5, "high")])
    mirror.sync("DROP TABLE tag; CREATE TABLE tag (name varchar(20), customer integer); "
                "INSERT INTO tag VALUES ('a', 1), ('a', 1), (NULL, NULL)", "tag")

    log = mirror.sync("ALTER TABLE customer DROP COLUMN level; DROP TABLE fresh")
    assert "`level` of `customer` is no longer mirrored" in log
    assert "fresh` is no longer mirrored" in log
    assert "no longer" not in mirror.run().stderr
    assert mirror.warehouse.column("SELECT level FROM customer") == ["high"]
    assert mirror.warehouse.column("SELECT id FROM fresh") == [1]


@pairs("log-postgres", "log-sqlite", "log-mysql", "sqlite-postgres", long=["log-duckdb"])
def test_a_later_step_finds_every_change_by_its_window(new_mirror, pair):
    mirror = new_mirror(pair)
    mirror.warehouse.execute("CREATE TABLE seen (id integer, gone boolean)")
    mirror.plan('tables = ["customer"]\nchanged_column = "_at"\ndeleted_column = "_gone"', """
        [[fact]]
        name = "seen"
        sql = '''INSERT INTO seen SELECT id, _gone FROM customer
                 WHERE _at >= :window_begin AND _at < :window_end'''""")

    def seen_after(script, *arguments):
        mirror.source.execute(script)
        mirror.run(*arguments)
        mirror.project.run("diff")
        rows = mirror.warehouse.rows("SELECT * FROM seen ORDER BY id")
        mirror.warehouse.execute("DELETE FROM seen")
        if mirror.warehouse.kind == "duckdb":  # which cannot tell it from a new table
            mirror.project.run("accept", "fact/seen")
        return rows

    assert seen_after("SELECT 1") == [(1, False), (2, False), (3, False)]
    assert seen_after("UPDATE customer SET id = 9 WHERE id = 2") == [(2, True), (9, False)]
    assert mirror.warehouse.value("SELECT name FROM customer WHERE id = 2") == "Bob"
    assert seen_after("DELETE FROM customer WHERE id = 1", "--until", "2020-01-02") == []
    assert seen_after("INSERT INTO customer VALUES (2, 'Bo', 0)") == [(1, True), (2, False)]
    empty = "DELETE FROM" if mirror.source.kind == "sqlite" else "TRUNCATE"
    assert seen_after(f"{empty} customer") == [(2, True), (3, True), (9, True)]
    mirror.project.run("forget", "mirror/app", "--yes")
    assert seen_after("INSERT INTO customer VALUES (5, 'E', 0)") == [(5, False)]


@pairs("log-postgres", "log-sqlite", "sqlite-mysql", long=["log-duckdb"])
@pytest.mark.parametrize("marked", [False, True])
def test_a_cube_stays_right_through_updates_and_deletes(new_mirror, pair, marked):
    mirror = new_mirror(pair, "CREATE TABLE sale (id integer PRIMARY KEY, shop integer, n integer);"
                              "INSERT INTO sale " + numbers(40).format("n, n % 3, n"))
    mirror.plan('deleted_column = "_gone"' if marked else "", f"""
        [[cube]]
        name = "totals"
        fact = "sale"
        by = {['shop', '_gone'] if marked else ['shop']}
        measures = {{ total = "sum(n)" }}
        processing_key = "id"
        partition_key = "id"
        partition_size = 10""")
    for script in ("SELECT 1", "UPDATE sale SET n = 500 WHERE id = 3",
                   "DELETE FROM sale WHERE id = 14; UPDATE sale SET shop = 7 WHERE id = 25",
                   "DELETE FROM sale WHERE id = 15; INSERT INTO sale VALUES (14, 1, 77)"):
        mirror.sync(script)
        query = f"SELECT shop, total FROM totals {'WHERE NOT _gone' if marked else ''}"
        assert bag(mirror.warehouse.rows(query)) == bag(
            mirror.source.rows("SELECT shop, sum(n) FROM sale GROUP BY shop"))


@pairs("postgres-sqlite", "mysql-postgres", "mariadb-sqlite", long=["postgres-duckdb"])
def test_unchanged_ranges_stay_in_the_source(new_mirror, pair):
    mirror = new_mirror(pair, f"""
        CREATE TABLE counted (id bigint PRIMARY KEY, x float);
        CREATE TABLE named (id varchar(20) PRIMARY KEY, x integer);
        INSERT INTO counted {numbers(30000).format("n - 500, 1")};
        INSERT INTO named {numbers(30000).format("concat('é', n), 1")}""")
    mirror.sync("SELECT 1")
    mirror.run()
    assert [event["rows_read"] for event in mirror.work().values()] == [0, 0]
    mirror.sync("UPDATE counted SET x = 1.0000001 WHERE id IN (-128, 0, 20000); "
                "DELETE FROM counted WHERE id = 127; INSERT INTO counted VALUES (2000000, 0); "
                "UPDATE named SET x = NULL WHERE id = 'é7'; DELETE FROM named WHERE id = 'é8'",
                "named")
    assert (mirror.counts("counted"), mirror.counts("named")) == ((1, 3, 1), (0, 1, 1))
    assert all(0 < event["rows_read"] < 2000 for event in mirror.work().values())


@pairs("log-postgres", "postgres-sqlite", "sqlite-mysql", long=["log-duckdb"])
def test_diff_shows_what_was_changed_by_hand_and_a_refresh_repairs_it(new_mirror, pair):
    mirror = new_mirror(pair)
    assert mirror.diff(expect=3)["tag"]["missing"] == 3
    mirror.run()
    mirror.warehouse.execute("""
        UPDATE customer SET name = 'x' WHERE id = 1; UPDATE customer SET id = 8 WHERE id = 2;
        DELETE FROM visit WHERE customer = 2; INSERT INTO visit VALUES (1, '2020-01-01')""")
    same = {"source_rows": 3, "mirror_rows": 3, "missing": 0, "extra": 0, "different": 0}
    assert mirror.diff(expect=3) == {
        "customer": same | {"missing": 1, "extra": 1, "different": 1}, "tag": same,
        "visit": {"source_rows": 4, "mirror_rows": 4, "missing": 1, "extra": 1, "different": 0}}
    mirror.run("--mode", "refresh")
    mirror.assert_equal(*TABLES)
    assert set(mirror.repairs()) == {"customer", "visit"}
    assert "repair: a refresh" in mirror.project.run("show").stdout

    mirror.warehouse.execute("DROP TABLE tag; DELETE FROM customer")
    mirror.sync("SELECT 1", *TABLES)
    assert set(mirror.repairs()) == {"customer", "tag"}


@pairs("log-postgres", "postgres-sqlite", "postgres-mysql", long=["log-duckdb"])
def test_values_arrive_exactly_and_then_compare_equal(new_mirror, pair):
    mirror = new_mirror(pair, """
        CREATE TYPE mood AS ENUM ('sad', 'fine'); CREATE DOMAIN price AS numeric(6,2);
        CREATE TABLE "Odd ""one" (
            "the key" bytea, at timestamptz, n numeric, p price, f real, d float8, b boolean,
            t time, u uuid, j jsonb, a integer[], m mood, i interval, c char(4), s text,
            PRIMARY KEY ("the key", at))""")
    mirror.run()
    mirror.sync(r"""
        INSERT INTO "Odd ""one" VALUES
        ('\x00ff', '2020-01-01 10:00:00.5+02', 1.10, 5, 0.1, '-0', true, '10:00:00.25',
         gen_random_uuid(), '{"a": [1]}', '{1,NULL}', 'sad', '1 day', 'ab', E'tab\t\\N\n''ü'),
        ('', '2020-01-01', 0, 0, 0, 1e300, false, '00:00', NULL, 'null', '{}', NULL, '0',
         '', '')""")
    mirror.sync("""UPDATE "Odd ""one" SET n = 1.2, at = at + '1s';
                   ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'""")
    assert bag(mirror.warehouse.rows('SELECT m, s, p FROM "Odd ""one"')) == bag(
        [("blue", "tab\t\\N\n'ü", 5), (None, "", 0)])
    mirror.run("--mode", "refresh")
    assert mirror.repairs() == {}


@pairs("log-postgres", "postgres-sqlite", "postgres-mysql", long=["log-duckdb"])
def test_into_and_the_exclusions(new_mirror, pair):
    mirror = new_mirror(pair)
    into = f"raw{getattr(mirror.warehouse, 'name', '')}"
    mirror.plan(f'into = "{into}"\ntables = ["public.*"]\nexclude = ["public.v*"]\n'
                'exclude_columns = ["public.customer.credit"]')
    mirror.sync("SELECT 1")
    prefix = into + ("_" if mirror.warehouse.kind == "sqlite" else ".")
    mirror.sync("UPDATE customer SET credit = 5, name = 'n'")
    assert bag(mirror.warehouse.rows(f"SELECT * FROM {prefix}customer")) == bag(
        mirror.source.rows("SELECT id, name FROM customer"))
    assert set(mirror.diff(expect=0)) == {f"{prefix}customer", f"{prefix}tag"}


@pytest.mark.parametrize("keys, script, words", [
    ('tables = ["custmer"]', "", "`custmer` in `tables` matches no table"),
    ('exclude_columns = ["customer.pasword"]', "", "matches no mirrored column"),
    ('exclude_columns = ["customer.id"]', "", "is in the key"),
    ('deleted_column = "_gone"', "", "`public.visit` has none"),
    ('changed_column = "name"', "", "already has a column `name`"),
    ("", "CREATE SCHEMA b; CREATE TABLE b.tag (i int)", "would both become `tag`"),
    ("", "CREATE TABLE mine (i int)", "was not made by a mirror"),
])
def test_a_plan_that_cannot_be_kept_is_refused_and_leaves_nothing(new_mirror, keys, script, words):
    mirror = new_mirror("log-sqlite")
    mirror.source.execute(script or "SELECT 1")
    mirror.warehouse.execute("CREATE TABLE mine (i int); INSERT INTO mine VALUES (1)")
    mirror.plan(keys)
    assert words in mirror.project.run("check", expect=2).stderr
    assert words in mirror.run(expect=2).stderr
    assert mirror.left_in_source() == []
    assert [t for t in mirror.warehouse.tables() if not t.startswith("windlass_")] == ["mine"]
    assert mirror.warehouse.column("SELECT i FROM mine") == [1]


@pytest.mark.parametrize("forgotten, columns", [(False, "mine text"), (True, "id bigint")])
def test_a_table_that_has_replaced_a_mirrored_one_is_left_alone(new_mirror, forgotten, columns):
    mirror = new_mirror("sqlite-postgres")
    mirror.run()
    if forgotten:
        mirror.project.run("forget", "mirror/app", "--yes")
    mirror.warehouse.execute(f"DROP TABLE customer; CREATE TABLE customer ({columns}); "
                             "INSERT INTO customer VALUES (77)")
    assert "was not made by a mirror" in mirror.run(expect=2).stderr
    assert mirror.warehouse.rows("SELECT * FROM customer") in ([(77,)], [("77",)])


def test_a_row_without_a_key_is_not_deleted_by_its_place_in_another_part(new_mirror):
    mirror = new_mirror("sqlite-postgres")
    mirror.run()
    mirror.warehouse.execute("""
        CREATE TABLE old_visit () INHERITS (visit);
        WITH moved AS (DELETE FROM ONLY visit WHERE customer = 2 RETURNING *)
        INSERT INTO old_visit SELECT * FROM moved""")
    mirror.source.execute("DELETE FROM visit WHERE customer = 2")
    assert "shards or partitions" in mirror.run(expect=1).stderr
    assert mirror.warehouse.value("SELECT count(*) FROM visit") == 4


def test_a_value_that_the_warehouse_cannot_hold_stops_the_mirror_until_it_goes(new_mirror):
    mirror = new_mirror("log-sqlite", "CREATE TABLE t (id int PRIMARY KEY, x float8); "
                                      "INSERT INTO t VALUES (1, 'NaN')")
    assert "cannot hold a value of `public.t`: column `x`" in mirror.run(expect=1).stderr
    assert mirror.left_in_source() == []
    mirror.sync("UPDATE t SET x = 1", "t")
    mirror.source.execute("UPDATE t SET x = 'NaN'")
    assert "exclude_columns" in mirror.run(expect=1).stderr
    mirror.sync("UPDATE t SET x = 2", "t")


def test_compare_needs_only_the_right_to_read(new_mirror):
    mirror = new_mirror("postgres-sqlite")
    role = f"reader_{mirror.source.name}"
    mirror.source.execute(f"CREATE ROLE {role} LOGIN; GRANT SELECT ON tag, visit TO {role}; "
                          f"GRANT SELECT (id, name) ON customer TO {role}")
    url = mirror.source.server.url(mirror.source.name, role)
    mirror.plan(url=url)
    assert f"GRANT SELECT ON public.customer TO {role}" in mirror.run(expect=2).stderr
    mirror.plan('exclude_columns = ["*.credit"]', url=url)
    mirror.sync("SELECT 1", "customer", columns="id, name")
    mirror.source.execute("ALTER TABLE tag ENABLE ROW LEVEL SECURITY")
    assert "BYPASSRLS" in mirror.run(expect=2).stderr


@pytest.mark.parametrize("pair", ["log-postgres", "postgres-postgres"])
def test_a_kill_in_the_first_copy_repeats_only_the_table_at_work(new_mirror, pair):
    mirror = new_mirror(pair)
    mirror.warehouse.execute("""
        CREATE FUNCTION stall() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
          IF current_query() LIKE 'CREATE TABLE "visit"%' THEN PERFORM pg_advisory_xact_lock(1);
          END IF; END $$;
        CREATE EVENT TRIGGER stall ON ddl_command_start EXECUTE FUNCTION stall()""")
    with contextlib.closing(mirror.warehouse.connect()) as holder:
        holder.cursor().execute("SELECT pg_advisory_lock(1)")
        run = mirror.project.start("run")
        run.wait_until(lambda: mirror.warehouse.rows("SELECT FROM pg_locks WHERE NOT granted"))
        run.signal(signal.SIGKILL)
        run.wait(expect=None)
    assert "tag" in mirror.warehouse.tables() and "visit" not in mirror.warehouse.tables()
    mirror.sync("DELETE FROM tag WHERE name = 'a'", *TABLES)
    assert [mirror.counts(table) for table in TABLES] == [(0, 0, 0), (0, 0, 1), (4, 0, 0)]
    assert mirror.work()["customer"]["rows_read"] == 0


@pairs("log-postgres", "sqlite-sqlite", long=["log-duckdb"])
def test_no_command_makes_a_mirror_skip_changes(new_mirror, pair):
    mirror = new_mirror(pair)
    check = 'checks = ["SELECT 1 FROM customer WHERE id > 50"]'
    mirror.plan(check)
    mirror.run()
    for key, command in ((60, ["discard", "--yes"]), (70, ["complete", "app", "--reason", "x"])):
        mirror.plan(check)
        mirror.source.execute(f"INSERT INTO customer VALUES ({key}, 'x', 0)")
        mirror.run(expect=1)
        mirror.project.run(*command)
        mirror.plan()
        mirror.sync("SELECT 1", *TABLES)
    assert "skipped" not in mirror.project.run("coverage").stdout
    mirror.project.run("restate", "app", "--from", "2020-01-01", expect=2)

    mirror.plan("", '[[fact]]\nname = "f"\nsql = "SELECT * FROM absent"')
    mirror.run(expect=1)
    mirror.warehouse.execute("CREATE TABLE absent (i integer)")
    mirror.source.execute("DELETE FROM tag")
    mirror.run("--until", "2020-01-02")
    mirror.assert_equal(*TABLES)

    mirror.plan('was = "app"', name="shop")
    mirror.project.run("forget", "fact/f")
    mirror.project.run("check")
    mirror.sync("DELETE FROM visit", *TABLES)
    mirror.warehouse.execute("UPDATE customer SET name = 'by hand'")
    mirror.project.run("reset", "mirror/shop", "--yes")
    mirror.sync("SELECT 1", *TABLES)
    assert mirror.counts("customer")[:2] == (5, 0)
    if mirror.method == "log":
        assert len(mirror.left_in_source()) == 2


def test_a_run_of_many_loads_reads_the_source_once(new_mirror):
    mirror = new_mirror("sqlite-sqlite")
    mirror.plan(top='max_window = "1d"')
    mirror.run("--until", "2020-01-06")
    events = mirror.project.events()
    assert sum(event["type"] == "load_opened" for event in events) == 5
    assert sum(event["type"] == "sequence_ran" for event in events) == len(TABLES)


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mysql"])
def test_init_writes_a_mirror_and_points_out_secrets(project, new_database, kind):
    source = new_database(kind)
    source.execute(SHOP + "; CREATE TABLE staff (id integer PRIMARY KEY, password_hash text)")
    said = project.run("init", "--from", source.url, "--mirror").stdout
    assert "staff.password_hash" in said
    assert "staff.password_hash" in (project.folder / "windlass.toml").read_text()
    project.run("run")
    assert len(project.json("diff")) == 4
    project.run("init", "--mirror", "--plan", "other.toml", expect=2)


def test_a_model_on_the_mirror_that_init_wrote_has_the_old_rows_too(project, new_database):
    source, warehouse = new_database("sqlite"), new_database("sqlite")
    source.execute("CREATE TABLE sales (id integer PRIMARY KEY, at datetime);"
                   "INSERT INTO sales VALUES (1, '1999-05-25 10:00:00')")
    project.run("init", "--from", source.url, "--mirror", "--warehouse", warehouse.url)
    project.run("run")
    project.write("sold.sql", "SELECT * FROM sales WHERE at >= :window_begin AND at < :window_end")
    with open(project.folder / "windlass.toml", "a") as plan:
        plan.write('[[model]]\nfile = "sold.sql"\nmaterialize = "incremental"\ntime_column = "at"')
    project.run("run")
    assert warehouse.column("SELECT id FROM sold") == [1]


@pytest.mark.parametrize("options", ["", 'time_format = "unix"'])
def test_a_stamp_from_sqlite_is_spelt_as_the_window_is(new_mirror, options):
    mirror = new_mirror("sqlite-sqlite")
    mirror.warehouse.execute("CREATE TABLE seen (credit)")
    mirror.project.plan(
        mirror.warehouse, f'[sources.app]\nurl = "{mirror.source.url}"\n{options}', """
        [[mirror]]
        name = "app"
        source = "app"
        tables = ["customer"]
        changed_column = "_changed"
        [[fact]]
        name = "seen"
        sql = """ + '''"""INSERT INTO seen SELECT credit FROM customer
            WHERE id = 1 AND _changed >= :window_begin AND _changed < :window_end"""''',
        options=options)
    for hour in (1, 2, 3):
        mirror.source.execute(f"UPDATE customer SET credit = {hour}")
        mirror.run("--until", f"2020-01-01 0{hour}:00")
    assert mirror.warehouse.column("SELECT credit FROM seen") == [1, 2, 3]


def test_a_row_that_does_not_fit_is_named_by_its_key(new_mirror):
    mirror = new_mirror("sqlite-postgres", """CREATE TABLE t (k text PRIMARY KEY, n integer);
                                              INSERT INTO t VALUES ('a', 1)""")
    mirror.run()
    mirror.source.execute("INSERT INTO t VALUES ('bad one', 'x')")
    assert re.search("in the row with k = .bad one", mirror.run(expect=1).stderr)
    mirror.source.execute("UPDATE t SET k = NULL, n = 2 WHERE n = 'x'")
    assert "its primary key is NULL" in mirror.run(expect=1).stderr


def test_a_column_that_hides_the_rowid_of_a_table_without_a_key_is_refused(new_mirror):
    mirror = new_mirror("sqlite-sqlite", """CREATE TABLE t (_rowid_ integer, v text);
                                            INSERT INTO t VALUES (1, 'a'), (1, 'b')""")
    mirror.run()
    mirror.source.execute("DELETE FROM t WHERE v = 'a'")
    assert "its column `_rowid_` hides" in mirror.run(expect=1).stderr


def test_the_first_copy_shows_its_progress_on_a_terminal(new_mirror):
    mirror = new_mirror("postgres-postgres", """
        CREATE TABLE big AS SELECT generate_series(1, 50000) AS n; ANALYZE big""")
    # The line is drawn at most ten times a second, so the copy is made to take longer.
    mirror.warehouse.execute("""
        CREATE FUNCTION pause() RETURNS event_trigger AS 'BEGIN PERFORM pg_sleep(0.15)
            WHERE current_query() LIKE ''%big%''; END' LANGUAGE plpgsql;
        CREATE EVENT TRIGGER pause ON ddl_command_end EXECUTE FUNCTION pause()""")
    spawn = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
    shown = mirror.run(under=[sys.executable, "-c", spawn]).stdout
    assert re.search(r"mirror/app: big, \d+ rows so far, \d+ a second, about .* left", shown)
