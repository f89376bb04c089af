"""`init` and `init --from`: the plans that they write run without an edit."""

import tomllib
from datetime import date, datetime

import pytest

from harness import SqliteDatabase

AWKWARD = """
CREATE TABLE edited (id integer PRIMARY KEY, created_at timestamp, updated_at timestamp, v text);
INSERT INTO edited VALUES (1, NULL, '1901-01-01 10:00:00', 'old'), (2, NULL, NULL, 'timeless'),
                          (3, NULL, '2999-01-01 10:00:00', 'ahead');
CREATE TABLE events (happened_at timestamp NOT NULL, v text);
INSERT INTO events VALUES ('1969-01-01 10:00:00', 'a'), ('1969-01-01 10:00:00', 'a');
CREATE TABLE loose (seen_at timestamp, v text);
INSERT INTO loose VALUES (NULL, 'a'), ('2001-01-01 10:00:00', 'b');
CREATE TABLE days (day date PRIMARY KEY, v text);
INSERT INTO days VALUES ('2001-01-01', 'a');
CREATE TABLE people (code text NOT NULL UNIQUE, birth_date date, v text);
INSERT INTO people VALUES ('007', '1950-01-01', 'a');
CREATE TABLE "order" ("group" integer, "Line" integer, v text, PRIMARY KEY ("Line", "group"));
INSERT INTO "order" VALUES (1, 2, 'a');
CREATE TABLE "It's ""odd"" :x" ("when: updated" timestamp, "a""b" integer PRIMARY KEY, v text);
INSERT INTO "It's ""odd"" :x" VALUES ('2001-01-01 10:00:00', 1, 'a');
CREATE TABLE vacant (id integer PRIMARY KEY, updated_at timestamp, v text);
CREATE VIEW recent AS SELECT * FROM edited;
"""
TABLES = ["edited", "events", "loose", "days", "people", '"order"', '"It\'s ""odd"" :x"', "vacant"]


def written(project):
    plan = tomllib.loads((project.folder / "windlass.toml").read_text())
    return plan, {step["name"]: step for step in plan["fact"]}


def run_without_lag(project):
    """Loads up to this very moment, so that two runs in a row both load."""
    path = project.folder / "windlass.toml"
    if not path.read_text().startswith("lag"):
        path.write_text('lag = "0s"\nalign = "1ms"\n' + path.read_text())
    project.run("run")


def test_the_example_runs_and_is_never_overwritten(project, warehouse):
    project.run("init", "--warehouse", warehouse.url)
    project.run("check")
    project.run("run")
    assert warehouse.value("SELECT count(*) FROM loaded_windows") == 1
    project.write("windlass.toml", "mine")
    assert "already exists" in project.run("init", expect=2).stderr
    assert (project.folder / "windlass.toml").read_text() == "mine"


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mysql", "duckdb"])
def test_a_source_is_copied_whole_and_then_kept_up(project, new_database, kind, warehouse):
    source = new_database(kind)
    source.execute(AWKWARD if kind != "mysql" else
                   AWKWARD.replace("timestamp", "datetime").replace("code text", "code char(3)"))
    project.run("init", "--from", source.url, "--warehouse", warehouse.url)
    _, steps = written(project)
    assert {name for name, step in steps.items() if step.get("write") == "replace"} == {
        "loose", "people", "order"}
    assert steps["order"]["key"] == ["Line", "group"] and steps["people"]["key"] == ["code"]
    assert "updated_at" in steps["edited"]["query"] and "recent" not in steps

    def assert_equal():
        for table in TABLES:
            query = f"SELECT v FROM {table} ORDER BY v"
            assert warehouse.rows(query) == source.rows(query), table

    project.run("run")
    assert_equal()
    source.execute("""
        UPDATE edited SET v = 'new', updated_at = CURRENT_TIMESTAMP WHERE id = 1;
        INSERT INTO edited VALUES (4, NULL, NULL, 'also timeless');
        INSERT INTO events VALUES (CURRENT_TIMESTAMP, 'b');
        INSERT INTO days VALUES (CURRENT_DATE, 'today');
        DELETE FROM people""")
    run_without_lag(project)
    assert_equal()


def test_the_next_command_can_be_pasted(project):
    said = project.run("init", "--plan", "my plan.toml").stdout
    assert "`windlass run --plan 'my plan.toml'`" in said


def test_sqlite_times_are_known_by_their_values(project, new_database):
    source = new_database("sqlite")
    source.execute("""
        CREATE TABLE a (id integer PRIMARY KEY, updated integer);
        CREATE TABLE b (id integer PRIMARY KEY, created_at);
        CREATE TABLE c (id integer PRIMARY KEY, updated_at text);
        CREATE TABLE d (id text PRIMARY KEY, runtime integer);
        INSERT INTO a VALUES (1, 1600000000);
        INSERT INTO b VALUES (1, 1600000000);
        INSERT INTO c VALUES (1, '2020-01-01T10:00:00');
        INSERT INTO d VALUES (NULL, 90)""")
    project.run("init", "--from", source.url)
    plan, steps = written(project)
    assert plan["sources"]["source"]["time_format"] == "unix"
    assert [step.get("write") for step in steps.values()] == [None, None, "replace", "replace"]
    project.run("run")
    loaded = SqliteDatabase(project.folder / "warehouse.db")
    for table in "abcd":
        assert loaded.rows(f"SELECT * FROM {table}") == source.rows(f"SELECT * FROM {table}")


def test_schemas_privileges_and_the_password(project, new_postgres):
    server = new_postgres()
    source = server.create_database()
    source.execute("""
        CREATE ROLE reader LOGIN;
        CREATE SCHEMA sales;
        CREATE TABLE t AS SELECT 1 AS v;
        CREATE TABLE sales.t AS SELECT 2 AS v;
        CREATE TABLE closed (v integer);
        GRANT USAGE ON SCHEMA sales TO reader;
        GRANT SELECT ON t, sales.t TO reader""")
    url = server.url(source.name, "reader:hunter%402")
    result = project.run("init", "--from", url)
    assert "SOURCE_URL" in result.stdout and "hunter" not in result.stdout + result.stderr
    assert "Left out closed" in (project.folder / "windlass.toml").read_text()
    project.run("run", env={"SOURCE_URL": url})
    loaded = SqliteDatabase(project.folder / "warehouse.db")
    assert loaded.rows("SELECT t.v, sales_t.v FROM t, sales_t") == [(1, 2)]
    for path in project.folder.rglob("*"):
        assert path.is_dir() or b"hunter" not in path.read_bytes(), path


@pytest.mark.parametrize("url, code, cause", [
    ("sqlite:missing.db", 1, "missing.db"),
    ("sqlite:empty.db", 2, "no table"),
    ("sqlite:warehouse.db", 2, "also be the warehouse"),
    ("shop.db", 2, "must begin with sqlite:"),
    ("", 2, "needs a URL"),
])
def test_a_bad_source_leaves_no_plan(project, url, code, cause):
    project.write("empty.db", b"")
    assert cause in project.run("init", "--from", url, expect=code).stderr
    assert [path.name for path in project.folder.iterdir()] == ["empty.db"]


def test_sqlite_values_that_are_not_of_their_column_s_type(project, new_database,
                                                           postgres_warehouse):
    source = new_database("sqlite")
    cases = {  # the stored values, and those that arrive
        "a_text": (["2024-02-01 10:00:00"], ["2024-02-01 10:00:00"]),
        "b_text": (["2024-02-01 11:00:00"], ["2024-02-01 11:00:00"]),
        "millis": ([1706745600000], ["1706745600000"]),
        "seconds": ([1706745600], ["1706745600"]),
        "julian": ([2460341.5], ["2460341.5"]),
        "mixed": (["2024-02-01 10:00:00", 1706745600], ["2024-02-01 10:00:00", "1706745600"]),
        "blank": (["2024-02-01 10:00:00", ""], ["2024-02-01 10:00:00", ""])}
    for name, (stored, _) in cases.items():
        source.execute(f"CREATE TABLE {name} (id integer PRIMARY KEY, updated_at datetime)")
        source.insert(name, enumerate(stored))
    source.execute("CREATE TABLE counts (n integer); INSERT INTO counts VALUES (1), ('n/a')")
    project.run("init", "--from", source.url, "--warehouse", postgres_warehouse.url)
    assert [name for name, step in written(project)[1].items() if "write" not in step] == [
        "a_text", "b_text"]
    project.run("run")
    for name, (_, arrived) in cases.items():
        assert postgres_warehouse.column(
            f"SELECT updated_at::text FROM {name} ORDER BY id") == arrived
    assert postgres_warehouse.column("SELECT n FROM counts ORDER BY n") == ["1", "n/a"]


def test_seconds_are_not_read_as_the_other_tables_milliseconds(project, new_database,
                                                               postgres_warehouse):
    source = new_database("sqlite")
    for name, value in {"a": 1706745600000, "b": 1706745600000, "c": 1706745600}.items():
        source.execute(f"CREATE TABLE {name} (id integer PRIMARY KEY, updated_at datetime);"
                       f"INSERT INTO {name} VALUES (1, {value})")
    project.run("init", "--from", source.url, "--warehouse", postgres_warehouse.url)
    project.run("run")
    assert postgres_warehouse.rows("SELECT a.updated_at::date::text, c.updated_at FROM a, c") == [
        ("2024-02-01", 1706745600)]


@pytest.mark.parametrize("kind", ["mysql", "mariadb"])
def test_zero_dates_now_and_later(project, new_database, kind, postgres_warehouse):
    source = new_database(kind)
    source.execute("""SET sql_mode = 'ALLOW_INVALID_DATES';
        CREATE TABLE sales (id int PRIMARY KEY, due date,
                            updated_at datetime NOT NULL DEFAULT '0000-00-00 00:00:00');
        CREATE TABLE vague (id int PRIMARY KEY, born date, due date);
        CREATE TABLE keyed (day date PRIMARY KEY);
        INSERT INTO sales VALUES (1, '0000-00-00', '2001-01-01 10:00:00'),
                                 (2, '2001-01-02', '2001-01-01 10:00:00');
        INSERT INTO vague VALUES (1, '1950-00-00', '2021-02-30');
        INSERT INTO keyed VALUES ('0000-00-00')""")
    project.run("init", "--from", source.url, "--warehouse", postgres_warehouse.url)
    assert "zero date in due is copied as NULL" in (project.folder / "windlass.toml").read_text()
    project.run("run")
    source.execute("SET sql_mode = ''; INSERT INTO sales (id) VALUES (3)")
    run_without_lag(project)
    assert postgres_warehouse.rows("SELECT id, due, updated_at FROM sales ORDER BY id") == [
        (1, None, datetime(2001, 1, 1, 10)), (2, date(2001, 1, 2), datetime(2001, 1, 1, 10)),
        (3, None, None)]
    assert postgres_warehouse.rows("SELECT born, due, day FROM vague, keyed") == [
        ("1950-00-00", "2021-02-30", "0000-00-00")]
