"""What steps read and write, and the rules that rest on it: cubes, changed tables, bounds."""

import re
import shutil

import pytest

from ledger import IN_WINDOW, day, entry
from shop import ORDERS, noon

EVERY_KIND = pytest.mark.parametrize("kind", ["sqlite", "postgres", "mariadb"])


class Shop:
    """Order N is at noon of day N."""

    def __init__(self, project, warehouse):
        self.project, self.warehouse = project, warehouse
        self.time = "datetime" if warehouse.kind == "mariadb" else "timestamp"
        for table in "orders", "sales", "other":
            self.make(table)
        warehouse.insert("orders", [(n, noon(n)) for n in range(6)])

    def make(self, table):
        self.warehouse.execute(f"CREATE TABLE {table} (id integer, ts {self.time})")

    def plan(self, *steps, **keywords):
        self.project.plan(self.warehouse, *steps, **keywords)

    def run(self, until, *arguments, expect=0):
        return self.project.run("run", "--until", day(until), *arguments, expect=expect).stderr

    def ids(self, table):
        return self.warehouse.column(f"SELECT id FROM {table} ORDER BY id")

    def lineage(self):
        return {row["table"]: (row["written_by"], row["read_by"])
                for row in self.project.json("lineage")}

    def follow(self, message, command):
        """Runs the command of that name which the message offers."""
        self.project.run(*re.search(f"`windlass ({command} [^`]*)`", message)[1].split())

    def trigger(self, table, statement):
        self.warehouse.execute({
            "sqlite": f"CREATE TRIGGER g AFTER INSERT ON {table} BEGIN {statement}; END",
            "mariadb": f"CREATE TRIGGER g AFTER INSERT ON {table} FOR EACH ROW {statement}",
            "postgres": f"""CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql
                            AS $$ BEGIN {statement}; RETURN new; END $$;
                            CREATE TRIGGER g AFTER INSERT ON {table} FOR EACH ROW
                            EXECUTE FUNCTION g()""",
        }[self.warehouse.kind])


@pytest.fixture
def kind():
    return "sqlite"


@pytest.fixture
def shop(project, new_database, kind):
    return Shop(project, new_database(kind))


def fact(name="load", **keys):
    return entry("fact", name=name, **keys)


@EVERY_KIND
def test_lineage_sees_through_views_and_a_trigger_that_is_added_later(shop):
    shop.warehouse.execute("CREATE VIEW recent AS SELECT * FROM orders")
    shop.plan(fact(sql=f"INSERT INTO sales SELECT * FROM recent WHERE {IN_WINDOW}"))
    step = ["fact/load"]
    expected = {"orders": ([], step), "recent": ([], step), "sales": (step, [])}
    assert shop.lineage() == expected
    assert "warning" not in shop.run(1) + shop.run(2)
    shop.trigger("sales", "INSERT INTO other SELECT new.id, new.ts FROM orders WHERE id = 99")
    assert shop.lineage() == expected | {"other": (step, [])}
    assert shop.project.json("lineage", "SALES") == [
        {"table": "sales", "written_by": step, "read_by": [], "last_load": 2}]
    assert "no step is known" in shop.project.run("lineage", "sale", expect=2).stderr


@pytest.mark.parametrize("kind", ["postgres"])
def test_what_dynamic_sql_did_adds_up_and_outlives_the_journal(shop):
    shop.warehouse.execute("""
        CREATE TABLE parts (id integer, ts timestamp) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF parts DEFAULT;
        CREATE PROCEDURE move(late boolean) LANGUAGE plpgsql AS $$ BEGIN
          CREATE TEMP TABLE scratch AS SELECT 1;
          EXECUTE 'TRUNCATE other';
          EXECUTE format('INSERT INTO %I SELECT * FROM orders',
                         CASE WHEN late THEN 'parts' ELSE 'sales' END);
        END $$""")
    shop.plan(fact(sql="CALL move(NOT :first_window)"))
    assert "may write other tables" in shop.project.run("lineage").stderr
    shop.run(1)
    shop.run(2)
    shutil.rmtree(shop.project.state)
    shown = shop.project.run("lineage")
    assert "may write" not in shown.stderr
    assert re.search(r"other +fact/load \(empties\)", shown.stdout)
    assert re.search(r"parts +fact/load \(inserts\)", shown.stdout)
    assert sorted(shop.lineage()) == ["orders", "other", "parts", "sales"]
    shop.plan(fact(sql="CALL move(true)"))
    shop.run(3)
    assert sorted(shop.lineage()) == ["orders", "other", "parts"]


def test_the_plan_names_what_a_command_uses(shop):
    shop.plan(fact(command="true"))
    assert "`reads = [" in shop.project.run("lineage").stderr
    shop.plan(fact(command="true", reads=["Orders"], targets=[]))
    assert shop.project.run("lineage").stderr == ""
    assert shop.lineage() == {"orders": ([], ["fact/load"])}


CORRECT = "UPDATE facts SET amount = 99 WHERE id = 1"
CUBE = entry("cube", name="totals", fact="facts", by=["region"], processing_key="id") + \
    '\nmeasures = { amount = "sum(amount)" }'


@pytest.mark.parametrize("kind, way", [
    *((kind, way) for kind in ("sqlite", "postgres", "mariadb")
      for way in ("update", "trigger", "outside")),
    ("sqlite", "replace"), ("sqlite", "command"), ("postgres", "dynamic"), ("postgres", "view"),
    ("postgres", "path"), ("mariadb", "view")])
def test_a_cube_follows_any_change_by_another_plan(shop, new_project, way):
    warehouse = shop.warehouse
    warehouse.execute("""CREATE TABLE facts (id integer PRIMARY KEY, region text, amount integer);
                         INSERT INTO facts VALUES (1, 'north', 10), (2, 'north', 1);
                         CREATE VIEW shown AS SELECT * FROM facts""")
    cubes = new_project("cubes")
    cubes.plan(warehouse, CUBE, name="cubes")
    cubes.run("run", "--until", day(1))
    if way == "trigger":
        shop.trigger("sales", CORRECT)
    shop.plan(fact(**{
        "update": {"sql": CORRECT},
        "outside": {"sql": CORRECT, "transaction": False},
        "trigger": {"query": ORDERS, "into": "sales"},
        "replace": {"sql": "INSERT OR REPLACE INTO main.[Facts] VALUES (1, 'north', 99)"},
        "command": {"command": ["sqlite3", warehouse.url.removeprefix("sqlite:"), CORRECT]},
        "dynamic": {"sql": f"DO $$ BEGIN EXECUTE '{CORRECT}'; END $$"},
        "view": {"sql": CORRECT.replace("facts", "shown")},
        "path": {"sql": ["SET search_path = pg_catalog", CORRECT.replace("facts", "public.facts")]},
    }[way]))
    shop.run(1)
    cubes.run("run", "--until", day(1))  # with no new time
    assert warehouse.rows("SELECT * FROM totals") == [("north", 100)]
    assert "Nothing to load" in cubes.run("run", "--until", day(1)).stderr


def loading(table, how):
    return fact(**{"copy": {"query": ORDERS, "into": table, "create": True},
                   "sql": {"sql": f"INSERT INTO {table} {ORDERS}", "targets": [table]}}[how])


@EVERY_KIND
@pytest.mark.parametrize("how, table, way_on, ids", [
    ("copy", "fresh", "reset", [0, 1, 2]), ("sql", "other", "accept", [2])])
def test_a_changed_table_stops_the_run_and_has_two_ways_on(shop, how, table, way_on, ids):
    shop.plan(loading("sales", how))
    shop.run(2)
    shutil.rmtree(shop.project.state)
    shop.plan(loading(table, how))
    assert f"`{table}`" in shop.run(2, "--dry-run", expect=3)
    shop.follow(shop.run(3, expect=3), way_on)
    shop.run(3)
    assert shop.ids(table) == ids


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_table_that_is_dropped_or_made_anew_stops_the_run(shop):
    shop.plan(loading("sales", "copy"))
    shop.run(2)
    shop.warehouse.execute("DROP TABLE sales")
    assert "`sales` is missing" in shop.run(2, expect=3)
    shop.make("sales")
    assert "made anew" in shop.run(3, expect=3)


def test_a_running_total_is_guarded_too(shop):
    shop.warehouse.insert("sales", [(0, None)])
    total = f"SET id = id + (SELECT count(*) FROM orders WHERE {IN_WINDOW})"
    shop.plan(fact(sql=f"UPDATE sales {total}"))
    shop.run(2)
    shop.plan(fact(sql=f"UPDATE other {total}"))
    assert "`other`, which is empty" in shop.run(3, expect=3)


def test_a_trial_into_another_table_takes_no_window(shop):
    shop.plan(fact(sql=f'INSERT INTO :"table" {ORDERS}'), top='vars = { table = "sales" }')
    shop.run(1)
    shop.run(2, "--var", "table=other", "--state", ".trial", expect=3)
    shop.run(3)
    assert shop.ids("sales") == [0, 1, 2]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_changes_of_table_that_lose_nothing_go_on(shop):
    everything = {"query": "SELECT * FROM orders", "key": ["id"], "create": True}
    shop.plan(loading("sales", "copy"), fact("all", into="a", **everything))
    shop.run(1)
    steps = [entry("setup", name="rename", sql="ALTER TABLE sales RENAME TO takings"),
             fact("all", into="b", **everything)]
    shop.plan(loading("takings", "copy"), *steps)
    assert "warning" not in shop.run(2)
    assert (shop.ids("takings"), len(shop.ids("b"))) == ([0, 1], 6)
    shop.warehouse.execute("DELETE FROM takings")
    shop.run(3)
    shop.plan(loading("takings", "copy"), *steps,
              entry("setup", name="drop", sql="DROP TABLE takings"))
    shop.run(4)
    assert shop.ids("takings") == [3]


@EVERY_KIND
@pytest.mark.parametrize("loss, way_on", [
    ("DROP TABLE windlass_receipts", "reset"),
    ("DELETE FROM windlass_receipts; DELETE FROM windlass_effects", "accept")])
def test_lost_receipts_stop_the_run(shop, loss, way_on):
    shop.plan(loading("sales", "copy"))
    shop.run(2)
    shutil.rmtree(shop.project.state)
    shop.warehouse.execute(loss)
    shop.run(2, expect=3)
    said = shop.run(2, expect=3)
    if way_on == "accept":
        shop.project.run("accept", "load", expect=2)
        shop.plan(fact(query=ORDERS, into="sales", key=["id"]))
    shop.follow(said, way_on)
    shop.run(2)
    assert shop.ids("sales") == [0, 1]


def test_a_fresh_start_into_empty_tables_needs_no_operator(shop):
    shop.plan(loading("sales", "copy"))
    shop.run(2)
    shutil.rmtree(shop.project.state)
    shop.warehouse.execute("DELETE FROM windlass_receipts; DELETE FROM sales")
    shop.run(2)
    assert shop.ids("sales") == [0, 1]


@EVERY_KIND
@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_files_are_new_again_for_a_fresh_start_into_an_empty_table(shop, journal):
    steps = [fact(f"load{n}", csv=f"{n}/*.csv", into="sales") for n in (0, 1)]
    for n in 0, 1:
        shop.project.write(f"{n}/a.csv", f"id\n{n}\n")
    shop.plan(*steps)
    shop.run(2)
    shop.warehouse.execute("DELETE FROM windlass_receipts; DELETE FROM sales")
    if journal == "lost":
        shutil.rmtree(shop.project.state)
    else:
        shop.project.run("reconcile", "--yes")
    shop.run(2)
    assert shop.ids("sales") == [0, 1]


@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_lost_receipts_stop_a_step_that_was_renamed_without_was(shop, journal):
    shop.plan(fact("old", query=ORDERS, into="sales"))
    shop.run(2)
    shop.warehouse.execute("DELETE FROM windlass_receipts")
    if journal == "lost":
        shutil.rmtree(shop.project.state)
    shop.plan(fact("new", query=ORDERS, into="sales"))
    shop.follow(shop.run(2, expect=3), "reset")
    shop.run(2)
    assert shop.ids("sales") == [0, 1]
    shop.plan(fact("new", query=ORDERS, into="sales"), fact("added", command="true"))
    shop.run(3)


def test_lost_receipts_stop_a_step_that_was_renamed_with_its_table(shop):
    shop.plan(fact("old", query=ORDERS, into="sales"))
    shop.run(2)
    shutil.rmtree(shop.project.state)
    shop.warehouse.execute("DROP TABLE windlass_receipts")
    shop.warehouse.execute("ALTER TABLE sales RENAME TO sold")
    shop.plan(fact("new", query=ORDERS, into="sold"))
    shop.run(2, expect=3)
    assert shop.ids("sold") == [0, 1]


@pytest.mark.parametrize("loss", ["DELETE FROM", "DROP TABLE"])
def test_files_are_not_appended_again_when_their_records_are_lost(shop, loss):
    shop.project.write("in/a.csv", "id\n1\n")
    shop.plan(fact(csv="in/*.csv", into="sales"))
    shop.run(1)
    shop.run(2)
    shop.warehouse.execute(f"{loss} windlass_files")
    failure = shop.run(3, expect=1)
    assert shop.ids("sales") == [1]
    shop.follow(failure, "reset")
    shop.run(3)
    assert shop.ids("sales") == [1]


def test_a_step_can_take_back_a_name_whose_receipt_was_lost(shop):
    shop.project.write("in/a.csv", "id\n1\n")
    shop.plan(fact("first", csv="in/*.csv", into="sales"))
    shop.run(1)
    shutil.rmtree(shop.project.state)
    shop.warehouse.execute("DROP TABLE windlass_receipts")
    shop.warehouse.execute("DELETE FROM sales")
    shop.plan(fact("second", csv="in/*.csv", into="sales"))
    shop.run(2)
    shop.plan(fact("first", was="second", csv="in/*.csv", into="sales"))
    shop.run(3)
    assert shop.ids("sales") == [1]


def test_files_whose_rows_were_passed_on_stay_loaded_without_their_receipt(shop):
    shop.project.write("in/a.csv", "id\n1\n")
    shop.plan(fact(csv="in/*.csv", into="other"),
              fact("drain", sql="INSERT INTO sales SELECT * FROM other; DELETE FROM other"))
    shop.run(2)
    shutil.rmtree(shop.project.state)
    shop.warehouse.execute("DELETE FROM windlass_receipts WHERE step = 'fact/load'")
    shop.run(3)
    assert shop.ids("sales") == [1]


def test_a_reset_does_not_hide_that_a_disabled_step_was_renamed(shop):
    sql = f"INSERT INTO sales {ORDERS}"
    shop.plan(fact("old", sql=sql))
    shop.run(2)
    shop.plan(fact("new", sql=sql, enabled=False))
    assert "may have been renamed" in shop.project.run("reset", "--yes", expect=3).stderr
    shop.plan(fact("new", sql=sql, was="old"))
    shop.run(3)
    assert shop.ids("sales") == [0, 1, 2]


def test_a_step_is_not_seen_to_read_the_views_that_sqlite_compiles_for_its_catalog(shop):
    shop.warehouse.execute("CREATE TABLE apart (id); CREATE VIEW unused AS SELECT * FROM apart")
    shop.trigger("sales", "INSERT INTO other VALUES (new.id, new.ts)")
    shop.plan(*(fact(f"load{n}", query=f"{ORDERS} AND id % 2 = {n}", into="sales", after=[])
                for n in (0, 1)), top="jobs = 2")
    shop.run(2)
    assert set(shop.lineage()) == {"orders", "sales", "other"}


@pytest.mark.parametrize("value, time_format, advice", [
    (1577880000, "sql", '"unix"'), (1577880000000, "unix", '"unix_ms"'),
    ("2020-01-01T12:00:00", "sql", '"iso"'), ("2020-01-01 12:00:00", "unix", '"sql"'),
    ("2020-01-01 12:00:00-08:00", "sql", "unixepoch(ts)"), ("01/01/2020", "sql", "convert"),
    ("2020-01-01T12:00:00Z", "iso", None), ("2020-01-01", "sql", None), (1577880000, "unix", None)])
def test_a_bound_is_compared_with_what_it_is_spelt_like(shop, new_database, value, time_format,
                                                        advice):
    source = new_database("sqlite")
    source.execute("CREATE TABLE orders (id integer, ts datetime)")
    source.insert("orders", [(1, value)])
    query = "SELECT id FROM orders o WHERE :window_begin <= o.ts AND o.ts < :window_end"
    shop.plan(f'[sources.app]\nurl = "{source.url}"\ntime_format = "{time_format}"',
              fact(source="app", query=query, into="sales"))
    for said in shop.project.run("check").stderr, shop.run(1), shop.run(2):
        assert advice in said if advice else "warning" not in said
    if advice is None:
        assert shop.ids("sales") == [1]


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_a_bound_is_not_compared_with_a_column_of_numbers(shop):
    shop.plan(fact(sql="INSERT INTO sales SELECT * FROM orders WHERE id >= :window_begin"))
    for said in shop.project.run("check"), shop.project.run("run", expect=None):
        assert "`orders.id`, which holds numbers" in said.stderr


@EVERY_KIND
def test_check_counts_the_rows_that_no_window_takes(shop):
    shop.warehouse.insert("orders", [(8, None), (9, None)])
    shop.plan(loading("sales", "copy"))
    advice = re.search(r"is NULL in 2 rows.*`(OR .*)`", shop.project.run("check").stderr)[1]
    shop.plan(fact(query=f"{ORDERS} {advice}", into="sales"))
    assert "NULL" not in shop.project.run("check").stderr
    shop.run(1)
    shop.run(2)
    assert shop.ids("sales") == [0, 1, 8, 9]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_an_added_column_says_how_to_fill_the_old_rows(shop):
    shop.plan(fact(query=ORDERS.replace("id, ts", "*"), into="sales", key=["id"],
                   new_columns="add"))
    shop.run(1)
    shop.warehouse.execute("ALTER TABLE orders ADD colour text DEFAULT 'red'")
    shop.follow(shop.run(2), "restate")
    assert shop.warehouse.column("SELECT colour FROM sales") == ["red", "red"]
