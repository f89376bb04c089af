"""`[env.NAME]`, and the warehouse's `schema`."""

import json
import re
import subprocess

import pytest

from harness import BINARY, Pgbouncer, Postgres, PostgresDatabase
from harness.service import Service
from mirroring import LOGICAL

UNTIL = ("--until", "2020-01-03")
DEV = ("--env", "dev")
TABLES = """[[setup]]
name = "tables"
transaction = false
sql = "CREATE TABLE IF NOT EXISTS sales (id integer, store integer)"
"""


def sales(table="sales"):
    return (f'[[fact]]\nname = "sales"\ntargets = ["{table}"]\n'
            f'sql = "INSERT INTO {table} VALUES (1, :store)"')


def plan(project, warehouse, *tables, **keywords):
    project.plan(warehouse, *tables, top="vars = { store = 1 }\nretry.retries = 0", **keywords)


@pytest.fixture(params=["postgres", "postgres-pooled", "mysql", "mariadb"])
def served(request, new_database, cleanup):
    """A database with schemas. It has the URL for the plan, its own schema as `home`, and the name
    of a second one as `dev`."""
    database = new_database(request.param.removesuffix("-pooled"))
    database.plan_url, database.home, database.dev = database.url, "public", "dev"
    if database.kind == "mariadb":
        database.home, database.dev = database.name, f"{database.name}_dev"
        cleanup.callback(database.execute, f"DROP DATABASE IF EXISTS {database.dev}")
    if request.param.endswith("pooled"):
        pooler = Pgbouncer(database.server, {"server_round_robin": 1, "min_pool_size": 3})
        database.plan_url = cleanup.enter_context(pooler).url(database.name)
    return database


def in_dev(served):
    return f'[env.dev]\nwarehouse.schema = "{served.dev}"\nvars.store = 2\n'


def test_keys_are_overridden_one_by_one(project, new_database):
    prod, dev = new_database("sqlite"), new_database("sqlite")
    plan(project, prod, TABLES, sales(), """
        [[fact]]
        name = "note"
        command = 'echo "$WINDLASS_ENV $WINDLASS_WINDOW_BEGIN" >> notes'
        [[fact]]
        name = "mail"
        command = "touch mailed"
        [[fact]]
        name = "after-mail"
        after = ["mail"]
        command = "touch mailed"
        [schedule]
        cron = "0 3 * * *"
        stale_after = "9000d"
        """, f"""
        [env.dev]
        warehouse.url = "{dev.url}"
        vars.store = 2
        start = 2020-01-02
        schedule.every = "1h"
        disable = ["fact/m*"]
        """)
    project.run("run", *DEV, *UNTIL)
    assert dev.rows("SELECT * FROM sales") == [(1, 2)] and prod.tables() == []
    assert not (project.folder / "mailed").exists()
    assert project.json("status")["load"] is None
    status = project.json("status", *DEV)
    assert status["verdict"]["headline"] == "The data is fresh"
    assert [step["id"] for step in status["steps"] if step["state"] == "disabled"] == [
        "fact/mail", "fact/after-mail"]

    project.run("run", *UNTIL)
    assert prod.rows("SELECT * FROM sales") == [(1, 1)]
    assert (project.folder / "notes").read_text().splitlines() == [
        "dev 2020-01-02T00:00:00Z", " 2020-01-01T00:00:00Z"]
    service = Service(project, *DEV)
    assert "every 1h" in service.page("/") and "test/dev" in service.page("/")


def test_every_command_refuses_an_unknown_environment(project, sqlite_warehouse):
    plan(project, sqlite_warehouse, TABLES, sales(), '[env.dev]\nwarehouse.url = "sqlite:dev.db"')
    project.run("run", *UNTIL)
    more = {"complete": ["sales", "--reason", "r"], "forget": ["sales"], "backup": ["copy"],
            "restate": ["sales", "--from", "2020-01-01", "--to", "2020-01-02"], "query": ["c"],
            "accept": ["sales"],
            "prune": ["--before", "2020-01-01"], "report": ["--out", "report.html"]}
    overview = project.run("--help").stdout.split("Commands:")[1]
    for command in set(re.findall(r"^  ([a-z]+) ", overview, re.MULTILINE)) - {"init"}:
        said = project.run(command, *more.get(command, []), "--env", "dve", expect=2).stderr
        assert "no `[env.dve]`; it has `dev`" in said, command
    assert "is empty" in project.run("run", "--env", "", expect=2).stderr
    assert not (project.state / "env").exists()
    assert "not of the environment `dev`" in project.run(
        "status", *DEV, "--state", project.state, expect=2).stderr
    assert "belongs to the plan `test`" in project.run(
        "run", *DEV, "--state", project.state, expect=3).stderr


@pytest.mark.parametrize("environment, words", [
    ("[env.dev]\nlag = '1s'", "`lag` has no meaning in [env.NAME]"),
    ("[env.dev]\nwarehouse.shema = 'x'", "did you mean `schema`"),
    ("[env.dev]\nwarehouse.schema = 'dev'", "SQLite has no schemas"),
    ("[env.dev]\nwarehouse = { url = 'postgresql:///x', schema = 'a-b' }", "lower-case letters"),
    ("[env.dev]\ndisable = ['mirror/*']", "matches no step"),
    ("[env.dev]\nsources.new.timezone = 'UTC'", "needs `url`"),
    ("[env.dev]\n[env.'../x']", "an environment's name"),
])
def test_mistakes(project, sqlite_warehouse, environment, words):
    plan(project, sqlite_warehouse, sales(), environment)
    assert words in project.run("run", *DEV, expect=2).stderr


def test_alerts_are_not_inherited_and_hints_stay_in_the_environment(project):
    steps = '[[fact]]\nname = "a b"\ncommand = "kill -9 $PPID"\n'
    alert = '[[{}alerts]]\ncommand = "cat >> {}"\n'
    environment = '[env.dev]\nwarehouse.url = "sqlite:dev.db"\n'
    plan(project, "sqlite:prod.db", steps, alert.format("", "prod"), environment)
    project.run("run", *DEV, expect=-9)
    said = project.run("run", *DEV, expect=3).stderr
    assert not (project.folder / "prod").exists()
    hints = re.findall(r"`windlass ([^`]*)`", said)
    assert hints and all(hint.endswith("--env dev") for hint in hints)

    plan(project, "sqlite:prod.db", steps, alert.format("", "prod"), environment,
         alert.format("env.dev.", "dev"))
    project.run("run", *DEV, expect=3)
    told = json.loads((project.folder / "dev").read_text())
    assert (told["plan"], told["env"], told["event"]) == ("test", "dev", "operator")
    requeue, = (hint for hint in hints if hint.startswith("requeue"))
    subprocess.run(f"{BINARY} {requeue}", shell=True, check=True, cwd=project.folder)
    assert project.json("status", *DEV)["steps"][0]["state"] == "queued"
    assert not (project.folder / "prod").exists() and not (project.folder / "prod.db").exists()


def test_a_schema_holds_everything(project, served, new_database):
    source = new_database("sqlite")
    source.execute("CREATE TABLE item (id integer PRIMARY KEY); INSERT INTO item VALUES (1), (2)")
    project.write("models/total.sql", "SELECT count(*) AS n, max(store) AS store FROM sales")
    project.write("models/items.sql", "SELECT id FROM item")
    project.write("in.csv", "id\n7\n")
    plan(project, served.plan_url, f'[sources.app]\nurl = "{source.url}"', TABLES, sales(), """
        [[mirror]]
        name = "app"
        source = "app"
        [[fact]]
        name = "file"
        csv = "in.csv"
        into = "filed"
        create = true
        [[model]]
        file = "models/*.sql"
        [[model]]
        file = "models/total.sql"
        materialize = "table"
        [[cube]]
        name = "by_store"
        fact = "sales"
        by = ["store"]
        measures.n = "count(*)"
        """, in_dev(served))

    def contents(schema):
        return [served.rows(f"SELECT {what.format(schema)}") for what in (
            "n, store FROM {}.total", "count(*) FROM {}.items", "count(*) FROM {}.filed",
            "store, n FROM {}.by_store", "DISTINCT plan FROM {}.windlass_receipts")]

    project.run("check", *DEV)
    project.run("run", *DEV, *UNTIL, "--dry-run")
    project.run("run", *DEV, *UNTIL)
    assert served.tables() == []
    project.run("run", *UNTIL)
    production = [[(1, 1)], [(2,)], [(1,)], [(1, 1)], [("test",)]]
    source.execute("DELETE FROM item WHERE id = 1")
    project.run("run", *DEV, "--until", "2020-01-04")
    assert contents(served.dev) == [[(2, 2)], [(1,)], [(1,)], [(2, 2)], [("test/dev",)]]
    assert project.json("query", "by_store", "--by", "store", *DEV) == [{"store": 2, "n": 2}]
    for command in ("diff", "verify", "check"):
        project.run(command, *DEV)

    project.run("reset", "--yes", *DEV)
    project.run("run", *DEV, *UNTIL)
    assert contents(served.dev) == [[(1, 2)], [(1,)], [(1,)], [(2, 1)], [("test/dev",)]]
    assert contents(served.home) == production
    project.run("run", "--until", "2020-01-04")
    assert served.column("SELECT store FROM sales") == [1, 1]

    # A table that is gone is not sought elsewhere.
    served.execute(f"DROP TABLE {served.dev}.filed")
    assert "filed" in project.run("run", *DEV, expect=3).stderr


@pytest.mark.parametrize("first", ["nobody", "production"])
def test_a_shared_warehouse_is_refused(project, warehouse, first):
    plan(project, warehouse, TABLES, sales(), "[env.dev]\nvars.store = 2")
    if first == "production":
        project.run("run", *UNTIL)
    for command in (["run"], ["run", "--dry-run"], ["check"], ["reset", "--yes"]):
        said = project.run(*command, *DEV, expect=2).stderr
        assert re.search(r"`(public.)?sales`, a table of the default environment", said)
    project.run("run", *UNTIL)
    assert warehouse.rows("SELECT * FROM sales") == [(1, 1)]


def test_a_shared_warehouse_with_tables_of_its_own(project, warehouse):
    warehouse.execute("CREATE TABLE a (n integer); CREATE TABLE b (n integer)")
    project.plan(warehouse, "[[fact]]\nname = 'f'\nsql = 'INSERT INTO :\"t\" VALUES (1)'",
                 '[env.dev]\nvars.t = "b"', top='vars.t = "a"')
    project.run("run", *DEV, *UNTIL)
    project.run("run", *UNTIL)
    assert "the environment `dev`" in project.run("run", "--var", "t=b", expect=2).stderr
    assert warehouse.rows("SELECT * FROM a, b") == [(1, 1)]


def test_a_table_named_with_its_schema_is_refused(project, served):
    served.execute("CREATE TABLE sales (id integer, store integer)")
    named = sales(f"{served.home}.sales")
    plan(project, served.plan_url, named, in_dev(served))
    assert "a table of the default" in project.run("run", *DEV, expect=2).stderr
    project.run("run", *UNTIL)

    # The plan's file no longer shows it, and the URL is spelt in another way.
    more = {"odbc": ";", "mysql": "&ssl-mode=disabled", "postgresql": "&application_name=x"}
    other = served.plan_url + more[served.url.split(":")[0]]
    plan(project, served.plan_url, named, in_dev(served) + f'warehouse.url = "{other}"')
    assert "DELETE FROM" in project.run("run", *DEV, expect=2).stderr

    plan(project, served.plan_url, named, in_dev(served) + 'disable = ["fact/sales"]')
    project.run("run", *DEV)
    assert "name the steps" in project.run("reset", "--yes", *DEV, expect=2).stderr
    project.run("run", *DEV)
    assert served.rows("SELECT * FROM sales") == [(1, 1)]


def test_a_mirror_or_a_model_with_a_schema_of_its_own_is_refused(project, postgres_warehouse,
                                                                 sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE item (id integer); INSERT INTO item VALUES (1)")
    project.write("items.sql", "SELECT id FROM raw.item")

    def write(disable, model=""):
        plan(project, postgres_warehouse, f'[sources.app]\nurl = "{sqlite_warehouse.url}"',
             '[[mirror]]\nname = "app"\nsource = "app"\ninto = "raw"',
             f'[[model]]\nfile = "items.sql"\n{model}',
             f'[env.dev]\nwarehouse.schema = "dev"\ndisable = {disable}')

    write([])
    assert "`mirror/app` would write the tables" in project.run("run", *DEV, expect=2).stderr
    write(["mirror/*"], 'schema = "marts"')
    assert "`marts.items`" in project.run("run", *DEV, expect=2).stderr
    write(["mirror/*"])
    project.run("run")
    project.run("run", *DEV)
    project.run("reset", "--yes", *DEV)
    project.run("run", *DEV)
    assert postgres_warehouse.column("SELECT id FROM dev.items") == [1]


def test_writes_that_the_plan_does_not_show(project, postgres_warehouse):
    postgres_warehouse.execute("""
        CREATE TABLE sales (id integer, store integer);
        CREATE PROCEDURE add(t text) LANGUAGE plpgsql AS
          $$ BEGIN EXECUTE format('INSERT INTO public.%I VALUES (9, 9)', t); END $$""")
    environment = '[env.dev]\nwarehouse.schema = "dev"\ndisable = ["fact/sales"]'
    plan(project, postgres_warehouse, sales(), environment,
         "[[fact]]\nname = 'call'\nsql = \"CALL public.add('sal' || 'es')\"")
    assert "a table of the default" in project.run("run", *DEV, expect=1).stderr
    assert postgres_warehouse.rows("SELECT * FROM sales") == []

    program = "[[fact]]\nname = 'program'\ncommand = 'touch ran'\n"
    plan(project, postgres_warehouse, sales(), environment, program)
    assert "nothing shows which tables" in project.run("run", *DEV, expect=2).stderr
    assert not (project.folder / "ran").exists()
    plan(project, postgres_warehouse, sales(), environment, program + "targets = []")
    project.run("run", *DEV)
    assert (project.folder / "ran").exists()


def test_behind_a_pooler_the_schema_stays_with_windlass(project, postgres_warehouse):
    vacuum = "[[procedure]]\nname = 'v'\nsql = 'VACUUM sales'\ntransaction = false\n"
    with Pgbouncer(postgres_warehouse.server, {"default_pool_size": 1}) as pooler:
        url = pooler.url(postgres_warehouse.name)
        plan(project, url, TABLES, sales(), vacuum, "idempotent = true", options='schema = "dw"')
        remedy = re.search("`(ALTER ROLE .*);`", project.run("run", *UNTIL, expect=1).stderr)[1]
        pooled = PostgresDatabase(postgres_warehouse.server, postgres_warehouse.name)
        pooled.url = url
        assert pooled.value("SHOW search_path") == '"$user", public'
    postgres_warehouse.execute(remedy.replace(" SET", f" IN DATABASE {pooled.name} SET"))
    with Pgbouncer(postgres_warehouse.server) as pooler:
        plan(project, pooler.url(pooled.name), TABLES, sales(), vacuum, "idempotent = true",
             options='schema = "dw"')
        project.run("run", *UNTIL)
    assert postgres_warehouse.rows("SELECT * FROM dw.sales") == [(1, 1)]


def test_each_environment_has_its_own_slot(project):
    """The second warehouse is a copy of the first, and so has the same id."""
    with Postgres(LOGICAL) as server:
        source, prod = server.create_database(), server.create_database()
        source.execute("CREATE TABLE item (id integer PRIMARY KEY); INSERT INTO item VALUES (1)")
        plan(project, prod, "[[setup]]\nname = 's'\nsql = 'SELECT 1'")
        project.run("run")
        dev = prod.copy()
        plan(project, prod, "[[setup]]\nname = 's'\nsql = 'SELECT 1'",
             f'[sources.app]\nurl = "{source.url}"',
             '[[mirror]]\nname = "app"\nsource = "app"\nmethod = "log"',
             f'[env.dev]\nwarehouse.url = "{dev.url}"')
        project.run("run")
        project.run("run", *DEV)
        source.execute("INSERT INTO item VALUES (2)")
        assert "warning" not in project.run("run", *DEV).stderr + project.run("run").stderr
        assert [each.value("SELECT count(*) FROM item") for each in (prod, dev)] == [2, 2]
        slots = "SELECT count(*) FROM pg_replication_slots"
        assert source.value(slots) == 2
        project.run("forget", "mirror/app", "--yes", *DEV)
        assert source.value(slots) == 1
        assert "warning" not in project.run("run").stderr


def test_a_link_to_the_same_file_is_the_same_warehouse(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE sales (id integer, store integer)")
    (project.folder / "link.db").symlink_to(sqlite_warehouse.path)
    plan(project, sqlite_warehouse, sales(), '[env.dev]\nwarehouse.url = "sqlite:link.db"')
    assert "a table of the default" in project.run("run", *DEV, expect=2).stderr


def test_exports_are_kept_apart(project, sqlite_warehouse):
    def write(more=""):
        project.plan(sqlite_warehouse, """
            [[fact]]
            name = "out"
            query = "SELECT :out AS made_for"
            export = "{out}/{window_begin:%F}.jsonl"
            """, '[env.dev]\nwarehouse.url = "sqlite:dev.db"\n' + more, top='vars.out = "live"')

    for more in ("", 'vars.out = "./live"'):
        write(more)
        assert "the files of the default environment" in project.run("run", *DEV, expect=2).stderr
    write('disable = ["fact/out"]')
    project.run("check", *DEV)
    write('vars.out = "trial"')
    project.run("run", *DEV, *UNTIL)
    project.run("run", *UNTIL)
    for folder in ("live", "trial"):
        text = (project.folder / folder / "2020-01-01.jsonl").read_text()
        assert json.loads(text) == {"made_for": folder}


@pytest.mark.parametrize("kind", ["postgres", "duckdb"])
def test_a_program_is_told_its_environment_and_schema(project, new_database, kind):
    warehouse = new_database(kind)
    plan(project, warehouse, """
        [[fact]]
        name = "told"
        program = ["sh", "-c", 'printf "said\\n%s-%s\\n" "$WINDLASS_ENV" "$WINDLASS_SCHEMA"']
        format = "csv"
        into = "told"
        create = true
        """, '[env.dev]\nwarehouse.schema = "trial"')
    project.run("run", *DEV, *UNTIL)
    project.run("run", *UNTIL)
    assert warehouse.rows("SELECT * FROM trial.told") == [("dev-trial",)]
    assert warehouse.rows("SELECT * FROM told") == [("-",)]


def test_an_environment_does_not_outrun_the_tables_of_production(project, served):
    window = "WHERE at >= :window_begin AND at < :window_end"
    served.execute("CREATE TABLE events (at date); CREATE TABLE a (at date)")
    served.insert("events", [[f"2020-01-0{day}"] for day in range(1, 6)])
    project.write("b.sql", f"SELECT at FROM {served.home}.a {window}")
    plan(project, served.plan_url,
         f'[[fact]]\nname = "a"\nsql = "INSERT INTO a SELECT * FROM events {window}"',
         '[[model]]\nfile = "b.sql"\nmaterialize = "incremental"\ntime_column = "at"',
         in_dev(served) + 'disable = ["fact/a"]')
    for day in (3, 5):
        project.run("run", "--until", f"2020-01-0{day}")
        project.run("run", *DEV)
        assert served.value(f"SELECT count(*) FROM {served.dev}.b") == day - 1
    assert project.json("status", *DEV)["follows"]["step"] == "fact/a"


def test_a_schema_that_would_hide_productions_is_not_made(project, postgres_warehouse):
    role = postgres_warehouse.value("SELECT current_user")
    plan(project, postgres_warehouse, TABLES, sales(), f'[env.dev]\nwarehouse.schema = "{role}"')
    project.run("run", *UNTIL)
    assert "the name of its role" in project.run("run", *DEV, expect=1).stderr
    project.run("run")
