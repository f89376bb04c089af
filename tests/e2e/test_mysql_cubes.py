"""Dimensions and cubes on MariaDB and MySQL, where DDL commits. test_cubes.py runs there too."""

import signal
import time
from contextlib import closing
from decimal import Decimal

import pytest

from cubes import (BY_ID, FACTS, SHOPS, Cube, add, add_facts_and_shops, assert_same_rows,
                   assert_tables_right, own_tables, random_fact, work)
from ledger import day, entry
from loading import on


@pytest.fixture
def warehouse(request, new_database):
    return new_database(getattr(request, "param", "mysql"))


@pytest.fixture
def facts(warehouse):
    return add_facts_and_shops(warehouse)


def killed_before_its_commit(project, warehouse, step):
    """Runs `prepare` until `step` has done its DDL and waits to save its report, and kills it."""
    warehouse.execute(f"""
        CREATE TRIGGER stall BEFORE UPDATE ON windlass_reports FOR EACH ROW
        IF NEW.step = '{step}' AND NEW.next_build = '' AND NEW.live <> OLD.live
        THEN DO get_lock(database(), 100); END IF""")
    with closing(warehouse.connect()) as connection:
        connection.cursor().execute("DO get_lock(database(), 0)")
        process = project.start("prepare")
        process.wait_until(lambda: warehouse.rows(
            "SELECT 1 FROM information_schema.processlist "
            "WHERE db = database() AND state = 'User lock'"))
        process.kill()
    warehouse.execute("DROP TRIGGER stall")


@pytest.mark.parametrize("then", ["goes on", "goes back", "goes back after discard"])
def test_a_kill_between_the_switch_of_the_view_and_the_commit(project, facts, then):
    keys = BY_ID | {"optimization": 20}
    old, new = Cube(by=["shop"], keys=keys), Cube(by=["day", "item"], keys=keys)
    project.plan(facts, old.toml())
    project.run("prepare")
    project.plan(facts, new.toml())
    killed_before_its_commit(project, facts, "cube/sales")
    new.assert_right(facts)
    cube = new if then == "goes on" else old
    project.plan(facts, cube.toml())
    if then.endswith("discard"):
        project.run("discard", "--yes")
    for number in (26, 27):
        add(facts, [number])
        project.run("prepare")
        cube.assert_right(facts)
        assert_tables_right(facts, cube)


@pytest.mark.parametrize("columns, row", [("id, town", (1, "Ayr", 8)), ("id, 5 AS m", (1, 5, 8))])
def test_a_kill_between_the_swap_of_a_dimension_and_the_commit(project, facts, columns, row):
    def plan(columns):
        project.plan(facts, entry("dimension", name="shops", key=["id"],
                                  query=f"SELECT {columns} FROM shop"), cube.toml())

    cube = Cube(by=["shop"], measures={"n": "count(*)"}, keys={"dimensions": {"shops": "shop"}})
    plan("id, town")
    project.run("prepare")
    plan("id, 5 AS m")
    killed_before_its_commit(project, facts, "dimension/shops")
    plan(columns)
    project.run("run")
    assert facts.rows("SELECT * FROM sales WHERE shop = 1") == [row]
    assert not own_tables(facts, "shops")


def test_failing_checks_keep_readers_on_what_was_there(project, facts):
    def steps(by, columns, limit):
        return [entry("dimension", name="shops", key=["id"], query=f"SELECT {columns} FROM shop",
                      checks=[f"SELECT * FROM shops WHERE id > {limit[0]}"]),
                Cube(by=by, keys=BY_ID).toml(checks=[
                    "WITH m AS (SELECT max(n) AS n FROM sales) "
                    f"SELECT 1 FROM sales JOIN m USING (n) WHERE n > {limit[1]}"]),
                entry("cube", name="overview", virtual=["sales"], by=by,
                      checks=[f"SELECT 1 FROM overview WHERE n > {limit[2]}"])]

    project.plan(facts, *steps(["shop"], "id", [99, 99, 99]))
    project.run("prepare")
    for name, limit in [("shops", [1, 99, 99]), ("sales", [99, 1, 99]), ("overview", [99, 99, 1])]:
        before = facts.rows(f"SELECT * FROM {name} ORDER BY 1")
        project.plan(facts, *steps(["item"], "id, town", limit))
        assert "a check returned" in project.run("prepare", expect=1).stderr
        assert facts.rows(f"SELECT * FROM {name} ORDER BY 1") == before
        project.run("discard", "--yes")


def test_collations_decide_the_groups_and_hide_no_change(project, warehouse):
    warehouse.execute("""
        CREATE TABLE facts (id int, item varchar(9) COLLATE utf8mb4_general_ci NOT NULL);
        CREATE TABLE item (code text COLLATE utf8mb4_general_ci, label varchar(9), weight float);
        INSERT INTO item VALUES ('b', 'bee', 1.0000001)""")
    cube = Cube(by=["item"], measures={"n": "count(*)"}, keys={"dimensions": {"items": "item"}})
    project.plan(warehouse, entry("dimension", name="items", query="SELECT * FROM item",
                                  key=["code"]), cube.toml())
    for row in enumerate(["B", "b", "a"]):
        warehouse.insert("facts", [row])
        project.run("prepare")
    assert warehouse.rows("SELECT label, n FROM sales ORDER BY item") == [(None, 1), ("bee", 2)]
    for change in ("code = 'B'", "label = 'BEE '", "weight = 1.0000002"):
        warehouse.execute(f"UPDATE item SET {change}")
        project.run("prepare")
        assert "1 updated" in str(project.json("status", "--table", "dimensions"))
    assert warehouse.rows("SELECT code, label FROM items") == [("B", "BEE ")]
    for change in ("COLLATE utf8mb4_bin NOT NULL", "COLLATE utf8mb4_bin NULL"):
        warehouse.execute(f"ALTER TABLE facts MODIFY item varchar(9) {change}")
        if not change.endswith("NOT NULL"):
            warehouse.insert("facts", [(9, None)])
        project.run("prepare")
        cube.assert_right(warehouse)


def test_every_digit_and_odd_names(project, warehouse):
    odd, name = "Odd `name` " + "é" * 50, "c" * 64
    warehouse.execute(f'CREATE TABLE facts (id decimal(30), "{odd}" bigint, exact decimal(40, 9), '
                      "big bigint unsigned, small tinyint)")
    measures = {f"{function}_{column}": f"{function}({column})"
                for function in ("sum", "avg", "min", "count")
                for column in ("exact", "big", "small")}
    cube = Cube(name, by=[odd], measures=measures)
    project.plan(warehouse, cube.toml())
    for n in range(1, 8):  # as doubles, all these ids are equal, and so are both groups
        warehouse.insert("facts", [(10**25 + n, 2**60 + n % 2, Decimal(10**27 + n) / 7,
                                    2**64 - n * n, 127 - n * n)])
        project.run("prepare")
    assert work(project, name) == {1: "merged"}
    assert sorted(warehouse.rows(f"SELECT * FROM {name}")) == sorted(
        warehouse.rows(cube.group_by([f'"{odd}"'])))
    assert project.json("query", name, "--where", f"{odd}={2**60}")[0]["count_big"] == 3


def test_text_is_no_number_and_no_sql(project, facts):
    facts.execute("UPDATE facts SET shop = 0, item = concat('it''s \\\\', id + 100)")
    cube = Cube(by=["shop"], keys={"processing_key": "item"})
    project.plan(facts, cube.toml())
    project.run("prepare")
    add(facts, [26], item="it's \\126", shop=0)
    project.run("prepare")
    assert work(project) == {1: "merged"}
    cube.assert_right(facts)
    assert [project.json("query", "sales", "--where", f"shop={value}")[0]["n"]
            for value in ("0", "0.0", "zero")] == [25, 25, 0]


def test_the_last_instant_is_in_a_partition_and_the_zero_date_is_named(project, warehouse):
    warehouse.execute(FACTS.replace("day date", "day datetime(6)"))
    cube = Cube(keys={"partition_key": "day", "partition_size": "30d"})
    project.plan(warehouse, cube.toml())
    for number, time_ in enumerate(["2020-01-01", "9999-12-31 23:59:59.999999"] * 2):
        add(warehouse, [number], day=time_)
        project.run("prepare")
        cube.assert_right(warehouse)
    add(warehouse, [9], day="0000-00-00")
    assert "holds 0000-00-00" in project.run("prepare", expect=1).stderr


def test_what_cannot_be_done_there_is_refused(project, facts):
    project.plan(facts, SHOPS + 'clear = "DELETE FROM shop"')
    assert "cannot have `clear`" in project.run("prepare", expect=2).stderr
    facts.execute("ALTER TABLE facts ADD weight float")
    project.plan(facts, Cube().toml(processing_key="weight"))
    assert "`weight` is of type float" in project.run("prepare", expect=1).stderr


def test_waiting_to_change_the_view_locks_no_reader_out(project, facts):
    project.plan(facts, Cube().toml())
    project.run("prepare")
    changed = Cube(by=["day"])
    project.plan(facts, changed.toml())
    with closing(facts.connect()) as connection:
        connection.cursor().execute("BEGIN")
        connection.cursor().execute("SELECT * FROM sales")
        run = project.start("prepare")
        run.wait_until(lambda: facts.rows(
            "SELECT 1 FROM information_schema.processlist "
            "WHERE db = database() AND state = 'Waiting for table metadata lock'"))
        assert facts.value("SELECT count(item) FROM sales") == 3
        assert run.running
    run.wait()
    changed.assert_right(facts)


@on("mysql", "mariadb")
def test_the_kill_storm_with_a_cube(project, warehouse, rng, long):
    """Facts arrive window by window, while the cube and its dimension keep changing shape."""
    kills = 200 if long else 20
    warehouse.execute(f"{FACTS}; {FACTS.replace('facts', 'arrivals')};"
                      "ALTER TABLE arrivals ADD at datetime;"
                      "CREATE TABLE shop (id integer, town text);"
                      "INSERT INTO shop VALUES (1, 'Ayr')")
    load = entry("fact", name="load", targets=["facts"],
                 sql="INSERT INTO facts SELECT id, shop, item, day, units, price FROM arrivals "
                     "WHERE at >= :window_begin AND at < :window_end")
    landed, today, seconds = 0, 0, 0.0
    while landed < kills:
        today += 1
        assert today < 5 * kills, "the kills come too late"
        warehouse.insert("arrivals", [[*random_fact(rng, today * 10 + n), day(today - 1)[:10]]
                                      for n in range(10)])
        if today % 3 == 1:
            cube = Cube(by=["shop", *rng.sample(["item", "day"], rng.randint(0, 2))], keys={
                "partition_key": "units", "partition_size": 20, "dimensions": {"shops": "shop"},
                "optimization": rng.choice([None, 30])})
            query = f"SELECT id, town{rng.choice(['', ', 1 AS open'])} FROM shop"
            project.plan(warehouse, load, cube.toml(),
                         entry("dimension", name="shops", query=query, key=["id"]),
                         entry("cube", name="overview", virtual=["sales"], by=["shop"]),
                         top=f"jobs = {rng.choice([1, 3])}")
        began = time.monotonic()
        process = project.start("run", "--until", day(today),
                                "--mode", rng.choice(["incremental"] * 3 + ["full"]))
        if today % 5 != 1:
            time.sleep(rng.random() * seconds)
            landed += process.kill().returncode == -signal.SIGKILL
            # Whatever the kill has cut short, the view can be read, and counts no fact twice.
            assert warehouse.value("SELECT sum(n) FROM sales") <= 10 * today
            if landed < kills:
                continue
            process = project.start("run", "--until", day(today))
        process.wait()
        seconds = time.monotonic() - began
        assert warehouse.value("SELECT count(*) FROM facts") == 10 * today
        cube.assert_right(warehouse)
        assert_same_rows(warehouse.rows(f"SELECT shop, {', '.join(cube.measures)} FROM overview"),
                         warehouse.rows(cube.group_by(["shop"])), 1)
        assert not warehouse.rows("SELECT 1 FROM sales WHERE (shop <=> 1) <> (town <=> 'Ayr')")
    for _ in range(2):
        project.run("prepare")
    assert_tables_right(warehouse, cube)
    assert not own_tables(warehouse, "shops")
    project.run("verify")
