"""Dimensions and cubes, story by story. test_cubes_random.py mixes everything."""

import shutil
from contextlib import closing, contextmanager
from decimal import Decimal

import pytest

from cubes import (BY_ID, FACTS, SHOPS, Cube, add, add_facts_and_shops, assert_same_rows, fact,
                   own_tables, partitions, work)
from ledger import days, entry
from loading import on


@pytest.fixture(params=["sqlite", "postgres", "mysql",
                        pytest.param("duckdb", marks=pytest.mark.long)])
def warehouse(request, new_database):
    return new_database(request.param)


@pytest.fixture
def facts(warehouse):
    return add_facts_and_shops(warehouse)


def ranges(project):
    return [(int(row["key_from"]), int(row["key_to"])) for row in partitions(project).values()]


def test_only_the_partitions_concerned_do_any_work(project, facts):
    cube = Cube(keys=BY_ID)
    project.plan(facts, cube.toml())
    for change, expected in [
        (lambda: None, ["refreshed"] * 3),
        (lambda: None, ["unchanged"] * 3),
        (lambda: add(facts, [26, 27, 55]), ["unchanged", "unchanged", "merged", "refreshed"]),
        (lambda: add(facts, [7]), ["refreshed", "unchanged", "unchanged", "unchanged"]),
        (lambda: facts.execute("DELETE FROM facts WHERE id IN (12, 55)"),
         ["unchanged", "refreshed", "unchanged", "refreshed"]),
        (lambda: (add(facts, [12]), facts.execute("DELETE FROM facts WHERE id = 14")),
         ["unchanged", "refreshed", "unchanged", "unchanged"]),
    ]:
        change()
        project.run("prepare")
        assert list(work(project).values()) == expected
        cube.assert_right(facts)
    assert ranges(project) == [(0, 10), (10, 20), (20, 30), (50, 60)]
    assert [row["last_key"] and int(row["last_key"]) for row in partitions(project).values()] == [
        9, 19, 27, None]


@pytest.mark.parametrize("recount", [True, False])
@pytest.mark.parametrize("key", ["id", "units"])
def test_of_many_partitions_only_those_with_work_get_an_attempt(project, facts, key, recount):
    add(facts, range(26, 80))
    cube = Cube(keys={"partition_key": key, "partition_size": 2, "recount": recount})
    project.plan(facts, cube.toml())
    project.run("prepare")
    changes = [(lambda: None, []), (lambda: add(facts, [81]), [41]),
               (lambda: facts.execute("DELETE FROM facts WHERE id = 10"), [6]),
               (lambda: (add(facts, [7]), facts.execute("DELETE FROM facts WHERE id = 6")), [4])]
    for change, expected in changes if recount else changes[:2]:
        change()
        project.run("prepare")
        attempted = [int(step["id"].rsplit("/", 1)[1]) for step in project.steps().values()
                     if step["attempts"] and step["id"] != "cube/sales"]
        assert attempted == expected
        assert [n for n, done in work(project).items() if done != "unchanged"] == expected
        assert set(project.states().values()) == {"completed"}
        cube.assert_right(facts)
    project.run("verify")


@pytest.mark.parametrize("keys", [{"partition_key": "day", "partition_size": "12h"},
                                  {"partition_key": "units", "partition_size": 1}])
def test_a_recount_of_many_partitions_looks_at_each(project, facts, keys):
    for number in range(26, 40):
        add(facts, [number], day=f"2020-02-{number - 25:02}")
    cube = Cube(keys=keys | {"processing_key": keys["partition_key"]})
    project.plan(facts, cube.toml())
    for change, refreshed in [
        (lambda: None, 38), (lambda: None, 0),
        # The cube's number of facts and the sum of their keys stay the same.
        (lambda: (facts.execute("DELETE FROM facts WHERE id IN (10, 20)"),
                  facts.insert("facts", [[100 + n, *fact(n)[1:]] for n in (12, 18)])), 4),
        (lambda: add(facts, [200], day=None, units=None), 1),
    ]:
        change()
        project.run("prepare")
        assert list(work(project).values()).count("refreshed") == refreshed
        assert sum(bool(step["attempts"]) for step in project.steps().values()) == 1 + refreshed
        cube.assert_right(facts)


@pytest.mark.parametrize("keys, concerned", [
    ({}, 1), ({"partition_key": "units", "partition_size": 10}, 1), (BY_ID, 3)])
def test_a_null_processing_key_is_noticed_without_recount(project, facts, keys, concerned):
    cube = Cube(keys=keys | {"processing_key": "units", "recount": False})
    project.plan(facts, cube.toml())
    project.run("prepare")
    for number in (26, 27):
        add(facts, [number], units=None)
        project.run("prepare")
        cube.assert_right(facts)
        assert [n for n, done in work(project).items() if done != "unchanged"] == [concerned]
    project.run("prepare")
    assert set(work(project).values()) == {"unchanged"}


@pytest.mark.parametrize("through_view", [False, True])
def test_sql_that_reads_the_clock_is_computed_in_every_load(project, facts, through_view):
    calls = {"sqlite": ["date()", "datetime('NOW')", "strftime('%Y-%m-%d')"],
             "postgres": ["now()", "day + age(day)"], "mariadb": ["curdate()"], "duckdb": ["now()"]}
    steady = "strftime('%Y-%m-%d', date(day))" if facts.kind == "sqlite" else "coalesce(day, day)"
    for number, time in enumerate([steady, "current_date", *calls[facts.kind]]):
        due = f"CASE WHEN day < {time} THEN 1 END"
        facts.execute(f"CREATE VIEW seen{number} AS SELECT facts.*, {due} AS due FROM facts")
        cube = (Cube(fact=f"seen{number}", measures={"n": "count(due)"}) if through_view
                else Cube(measures={"n": f"count({due})"}))
        project.plan(facts, cube.toml())
        for _ in range(2):
            project.run("prepare")
        assert ("reads the clock" in partitions(project)[1]["last_description"]) == (number > 0)
        cube.assert_right(facts)


@on("postgres", "mysql")
@pytest.mark.parametrize("body, reason", [
    ("(SELECT count(*) FROM shop)", "a function that reads tables"),
    ("extract(year FROM current_date)", "reads the clock"), ("2", "unchanged")])
def test_a_function_s_body_is_read(project, facts, body, reason):
    facts.execute(f"CREATE FUNCTION Rate() RETURNS integer RETURN {body}")
    cube = Cube(measures={"n": "sum(units * RATE())"})
    project.plan(facts, cube.toml())
    for _ in range(2):
        project.run("prepare")
    assert reason in partitions(project)[1]["last_description"]
    cube.assert_right(facts)


def test_an_update_by_hand_needs_refresh(project, facts):
    cube = Cube(keys=BY_ID)
    project.plan(facts, cube.toml())
    project.run("prepare")
    before = facts.value("SELECT sum(sold) FROM sales")
    for mode in ("refresh", "full"):
        facts.execute("UPDATE facts SET units = units + 1000 WHERE id = 3")
        project.run("prepare")
        assert facts.value("SELECT sum(sold) FROM sales") == before
        project.run("prepare", "--mode", mode)
        cube.assert_right(facts)
        before += 1000
    assert len(own_tables(facts)) == 1


@pytest.mark.parametrize("loss", ["DELETE FROM", "DROP TABLE"])
def test_a_cube_whose_partitions_are_lost_is_built_anew(project, facts, loss):
    cube = Cube(keys=BY_ID)
    project.plan(facts, cube.toml())
    project.run("prepare")
    facts.execute(f"{loss} windlass_partitions")
    project.run("prepare")
    cube.assert_right(facts)


def test_merging_keeps_the_tables_small(project, facts):
    cube = Cube(by=["shop"])
    project.plan(facts, cube.toml())
    for first in range(30, 54, 3):
        add(facts, range(first, first + 3))
        project.run("prepare")
        assert facts.value(f"SELECT count(*) FROM {own_tables(facts)[0]}") <= 2 * 3
    cube.assert_right(facts)


def test_a_changed_size_applies_to_the_next_partition(project, facts):
    cube = Cube(keys=BY_ID)
    project.plan(facts, cube.toml())
    project.run("prepare")
    add(facts, [31, 140, -5])
    project.plan(facts, cube.toml(partition_size=100))
    project.run("prepare")
    assert ranges(project) == [(0, 10), (10, 20), (20, 30), (-100, 0), (30, 130), (130, 230)]
    assert work(project)[1] == "unchanged"
    cube.assert_right(facts)


def test_a_fact_outside_the_listed_partitions_is_an_error(project, facts):
    cube = Cube(keys={"partition_key": "id", "auto_partition": False})
    project.plan(facts, cube.toml(partitions=[[0, 20], [22, 40]]))
    assert "`id` is 20, outside" in project.run("prepare", expect=1).stderr
    project.plan(facts, cube.toml(partitions=[[0, 20], [20, 40]]))
    project.run("prepare")
    assert ranges(project) == [(0, 20), (20, 40)]
    cube.assert_right(facts)


def test_time_keys_with_nulls_and_stand_ins(project, warehouse):
    warehouse.execute(FACTS)
    cube = Cube(keys={"partition_key": "day", "partition_size": "1d"})
    project.plan(warehouse, cube.toml(), options='timezone = "America/New_York"')
    project.run("prepare")
    assert (partitions(project), warehouse.rows(cube.select())) == ({}, [])
    for number, day in enumerate([None, "2020-03-08", "9999-12-31", "0001-01-01", None]):
        add(warehouse, [number], day=day)
        project.run("prepare")
        cube.assert_right(warehouse)
    first = partitions(project)[1]
    assert (first["key_from"], first["key_to"]) == ("2020-03-08T05:00:00Z", "2020-03-09T04:00:00Z")
    assert list(work(project).values()) == ["merged", "unchanged", "unchanged"]


@pytest.mark.parametrize("keys, message", [
    ({"fact": "nothing"}, "no table or view `nothing`"),
    ({"by": ["shops"]}, "`by` names `shops`"),
    ({"partition_key": "item", "partition_size": 5}, "partition key `item`"),
    ({"partition_key": "id", "partition_size": "1d"}, "partition key `id`"),
    ({"processing_key_source": "nothing"}, "no table `nothing`"),
    ({"name": "shop", "by": ["item"]}, "will not replace it"),
])
def test_mistakes_are_named_and_change_nothing(project, facts, keys, message):
    project.plan(facts, Cube().toml(**keys))
    assert message in project.run("prepare", expect=1).stderr
    assert "sales" not in facts.tables() and not own_tables(facts)
    assert facts.value("SELECT count(*) FROM shop") == 2


def test_what_took_the_place_of_ours_is_never_replaced_or_dropped(project, facts):
    project.plan(facts, SHOPS, Cube().toml())
    project.run("prepare")
    facts.execute("DROP VIEW sales; CREATE VIEW sales AS SELECT 1 AS mine;"
                  "DROP TABLE shops; CREATE TABLE shops AS SELECT 2 AS id")
    assert "will not replace it" in project.run("prepare", expect=1).stderr
    project.run("discard", "--yes")
    project.plan(facts, SHOPS)
    assert "will not replace it" in project.run("prepare", expect=1).stderr
    project.run("discard", "--yes")
    project.plan(facts)
    project.run("forget", "cube/sales", "--yes")
    project.run("forget", "dimension/shops", "--yes")
    assert facts.rows("SELECT * FROM sales, shops") == [(1, 2)]


@pytest.mark.parametrize("fact_name", ["facts", "seen"])
@pytest.mark.parametrize("step, concerned", [
    ({"query": "SELECT * FROM edits", "into": "facts", "key": ["id"]}, [2]),
    ({"clear": "DELETE FROM facts WHERE id IN (SELECT id FROM edits)",
      "sql": "INSERT INTO facts SELECT * FROM edits"}, [2]),
    ({"sql": """CREATE UNIQUE INDEX one ON facts (id);
                INSERT INTO facts SELECT * FROM edits WHERE true
                ON CONFLICT (id) DO UPDATE SET units = excluded.units"""}, [2]),
    ({"sql": "DELETE FROM facts WHERE id IN (SELECT id + 10 FROM edits)"}, [3]),
    ({"query": "SELECT * FROM edits", "into": "facts", "write": "replace"}, [1, 2, 3]),
    ({"query": "SELECT 1 AS id, 'Rye' AS town", "into": "shop", "key": ["id"]}, []),
])
def test_rewritten_facts_refresh_their_partitions(project, facts, fact_name, step, concerned):
    facts.execute(FACTS.replace("facts", "edits") + "; CREATE VIEW seen AS SELECT * FROM facts")
    add(facts, [13], into="edits", units=1000)
    cube = Cube(fact=fact_name, keys=BY_ID | {"recount": False})
    if facts.kind == "mariadb" and "ON CONFLICT" in step.get("sql", ""):
        step = {"sql": "INSERT INTO facts SELECT * FROM edits "
                       "ON DUPLICATE KEY UPDATE units = edits.units"}
    project.plan(facts, cube.toml())
    project.run("prepare")
    # The notice must outlast a load without the cube, and the journal.
    project.plan(facts, entry("fact", name="edit", **step), cube.toml(enabled=False))
    project.run("run", "--until", "2020-01-02")
    shutil.rmtree(project.state)
    project.plan(facts, entry("fact", name="edit", **step), cube.toml())
    project.run("prepare")
    cube.assert_right(facts)
    refreshed = [number for number, did in work(project).items() if did == "refreshed"]
    untraced = fact_name == "seen" or facts.kind == "mariadb"
    assert refreshed == ([1, 2, 3] if concerned and untraced else concerned)
    project.run("prepare")
    assert set(work(project).values()) == {"unchanged"}


def test_a_late_row_under_an_outer_join_changes_old_facts(project, facts):
    facts.execute("CREATE VIEW placed AS SELECT f.*, town FROM facts f "
                  "LEFT JOIN shop s ON s.id = coalesce(f.shop, 3)")
    cube = Cube(fact="placed", by=["town"])
    project.plan(facts, cube.toml())
    assert "an outer join" in project.run("check").stderr
    project.run("prepare")
    facts.insert("shop", [(3, "Rye")])
    project.run("prepare")
    cube.assert_right(facts)


@pytest.mark.parametrize("partition_key, size", [("id", 10), ("day", "7d")])
def test_a_key_source_holds_facts_back_and_never_takes_them_out(project, facts, partition_key,
                                                                size):
    facts.execute("CREATE TABLE marks (id bigint, day date); INSERT INTO marks VALUES (20, NULL)")
    cube = Cube(keys={"partition_key": partition_key, "partition_size": size, "recount": False,
                      "processing_key_source": "marks", "partition_key_source": "facts"})
    project.plan(facts, cube.toml())
    for change, count in [("SELECT 1", 19), ("DELETE FROM marks", 19),
                          ("INSERT INTO marks VALUES (100, NULL)", 24)]:
        facts.execute(change)
        project.run("prepare")
        assert facts.value("SELECT sum(n) FROM sales") == count
    add(facts, [26, 27])
    project.run("prepare")
    cube.assert_right(facts)


def test_dimensions_add_and_update_and_delete_only_when_refreshed(project, facts):
    cube = Cube(by=["shop"], keys={"dimensions": {"shops": "shop"}})
    project.plan(facts, SHOPS, cube.toml())
    assert "dimension/shops: 2 rows" in project.run("prepare").stderr
    facts.execute("DELETE FROM shop WHERE id = 2; UPDATE shop SET town = 'Rye';"
                  "INSERT INTO shop VALUES (3, 'Wem'), (NULL, 'Nowhere')")
    for _ in range(2):
        project.run("prepare")
    assert dict(facts.rows("SELECT shop, town FROM sales")) == {1: "Rye", 2: "Ely", None: None}
    assert facts.value("SELECT count(*) FROM shops") == 4
    assert project.json("query", "sales", "--by", "town", "--where", "town=Rye")[0]["n"] == 8
    project.run("prepare", "--mode", "refresh")
    assert dict(facts.rows("SELECT shop, town FROM sales")) == {1: "Rye", 2: None, None: None}
    cube.assert_right(facts)

    facts.insert("shop", [(1, "Again")])
    assert "more than one row for the key (id) = (1)" in project.run("prepare", expect=1).stderr
    row, = project.json("status", "--table", "dimensions")
    assert row["last_status"] != 0 and row["last_successful"] is not None
    assert days(row["last_successful"]) < days(row["last_processed"])
    cube.assert_right(facts)


def test_a_dimension_changes_its_columns_under_a_cube(project, facts):
    cube = Cube(by=["shop"], measures={"n": "count(*)"}, keys={"dimensions": {"shops": "shop"}})
    for columns, row in [("id, town", (1, "Ayr", 8)), ("id, town, 5 AS n", (1, "Ayr", 5, 8)),
                         ("id, length(town) AS town", (1, 3, 8))]:
        project.plan(facts, entry("dimension", name="shops", query=f"SELECT {columns} FROM shop;",
                                  key=["id"]), cube.toml())
        project.run("prepare")
        assert facts.rows("SELECT * FROM sales WHERE shop = 1") == [row]
    assert work(project) == {1: "unchanged"}


def test_virtual_cubes_follow_their_members(project, facts):
    facts.execute("CREATE TABLE visits AS SELECT id, shop, price FROM facts WHERE shop = 1;"
                  "INSERT INTO visits VALUES (99, 9, 1)")
    visits = Cube("footfall", "visits", ["shop"], {"visits": "count(*)", "spend": "avg(price)"})
    both = entry("cube", name="overview", virtual=["sales", "footfall"], by=["shop"])
    for measures in ({"n": "count(*)"}, {"top": "max(item)", "n": "count(*)"}):
        project.plan(facts, Cube(measures=measures, keys={"optimization": 30}).toml(),
                     visits.toml(), both)
        project.run("prepare")
        expected = [(1, 8, 8), (2, 8, None), (None, 8, None), (9, None, 1)]
        assert_same_rows(facts.rows("SELECT shop, n, visits FROM overview"), expected, 1)
    total, = project.json("query", "overview")
    assert (total["n"], total["visits"], total["top"]) == (24, 9, "a")
    assert project.json("query", "overview", "--by", "shop", "--where", "shop=9")[0]["n"] is None


def test_a_cube_of_a_cube_runs_in_a_later_pass(project, facts):
    upper = Cube("totals", "sales", ["shop"], {"best": "max(sold)"}, {"processing_key": None})
    project.plan(facts, upper.toml(), Cube(keys=BY_ID).toml())
    assert "lower `pass`" in project.run("prepare", expect=2).stderr
    project.plan(facts, upper.toml(**{"pass": 1}), Cube(keys=BY_ID).toml(), top="jobs = 3")
    for number in (30, 31):
        add(facts, [number])
        project.run("prepare")
        upper.assert_right(facts)


def test_query_reads_the_smallest_roll_up_that_can_answer(project, facts):
    cube = Cube(by=["shop", "item", "day"], keys={"optimization": 40})
    project.plan(facts, cube.toml())
    assert "not been built" in project.run("query", "sales", expect=1).stderr
    assert "estimated gain" in project.run("prepare").stderr
    add(facts, range(26, 40))
    project.run("prepare")

    def read(*arguments):
        row, = project.json("query", "sales", "--explain", *arguments)
        return row["by"]

    assert read("--by", "item") == "item"
    assert project.run("query", "sales", "--explain").stdout.endswith(
        "\n\n" + project.json("query", "sales", "--explain")[0]["sql"] + "\n")
    assert read("--by", "item", "--where", "day=2020-01-02") == "shop, item, day"
    for by in ([], ["item"], ["shop", "item"], ["day"]):
        cube.assert_answers(project, facts, by)
    cube.assert_answers(project, facts, ["item"], "--where", "shop=1", "--where-null", "shop",
                        where="shop = 1 OR shop IS NULL")
    assert project.json("query", "sales", "--where", "item=' OR 1=1 --")[0]["n"] == 0
    for arguments in (["sale"], ["sales", "--by", "units"], ["sales", "--where", "shop"]):
        project.run("query", *arguments, expect=2)


def test_twelve_columns_reach_their_gain(project, warehouse, rng):
    by = [f"c{i}" for i in range(12)]
    warehouse.execute(f"CREATE TABLE facts (id integer, {' integer, '.join(by)} integer)")
    warehouse.insert("facts", [[i, *(rng.randrange(2) for _ in by)] for i in range(600)])
    cube = Cube(by=by, measures={"n": "count(*)"}, keys={"optimization": 15})
    project.plan(warehouse, cube.toml())
    project.run("prepare")
    description = partitions(project)[1]["last_description"]
    assert float(description.split("gain of ")[1].split("%")[0]) >= 15
    cube.assert_answers(project, warehouse, by[3:5])


def test_forget_drops_what_was_made_and_reset_starts_afresh(project, facts):
    cube = Cube(keys=BY_ID | {"dimensions": {"shops": "shop"}, "optimization": 20,
                              "recount": False})
    load = entry("fact", name="load", targets=["facts"],
                 sql="INSERT INTO facts (id, units) SELECT 3, 77 WHERE NOT EXISTS "
                     "(SELECT 1 FROM facts)")
    project.plan(facts, load, SHOPS, cube.toml())
    project.run("run", "--until", "2020-01-02")
    project.run("reset", "--yes")
    project.run("run", "--until", "2020-01-02")
    assert facts.rows("SELECT n, sold FROM sales") == [(1, 77)]

    project.plan(facts, load)
    log = project.run("run", "--until", "2020-01-03").stderr
    assert "cube/sales" in log and "dimension/shops" in log
    project.run("forget", "dimension/shops", "--yes")
    cube.assert_right(facts)
    project.run("forget", "cube/sales", "--yes")
    assert not {"sales", "shops"} & set(facts.tables()) and not own_tables(facts)
    assert "cube/sales" not in project.run("run", "--until", "2020-01-04").stderr


def test_a_build_that_fails_half_way_leaves_the_old_cube(project, facts):
    old = Cube(keys=BY_ID)
    project.plan(facts, old.toml())
    project.run("prepare")
    overflows_at_15 = "sum(abs(-9223372036854775807 - CASE id WHEN 15 THEN 1 END))"
    for way_out in ([], ["discard", "--yes"]):
        project.plan(facts, Cube(measures={"x": overflows_at_15}, keys=BY_ID).toml())
        project.run("prepare", expect=1)
        old.assert_right(facts)
        old.assert_answers(project, facts, ["shop"])
        if way_out:
            project.run(*way_out)
        add(facts, [40 + len(way_out)])
        project.plan(facts, old.toml())
        project.run("prepare")
        old.assert_right(facts)
        assert len(own_tables(facts)) == 1


def test_checks_see_the_cube_as_readers_would(project, facts):
    cube = Cube(keys=BY_ID | {"checks": ["SELECT * FROM sales WHERE least < 0"]})
    project.plan(facts, cube.toml())
    project.run("prepare")
    add(facts, [26], price=-1)
    project.run("prepare", expect=1)
    assert facts.value("SELECT sum(n) FROM sales") == 24


def test_check_names_the_missing_index(project, warehouse):
    warehouse.execute(FACTS.replace(" PRIMARY KEY", ""))
    project.plan(warehouse, Cube(keys={"partition_key": "day", "partition_size": "7d"}).toml())
    advice = [line[line.index("CREATE INDEX"):]
              for line in project.run("check").stderr.splitlines() if "CREATE INDEX" in line]
    assert [line[line.index("("):].replace("`", '"') for line in advice] == [
        '("id")', '("day", "id")']
    assert warehouse.tables() == ["facts"]
    warehouse.execute(";".join(advice))
    assert "CREATE INDEX" not in project.run("check").stderr


@on("sqlite")
def test_sqlite_groups_by_the_column_s_collation(project, warehouse):
    warehouse.execute("CREATE TABLE facts (id INTEGER PRIMARY KEY, item TEXT COLLATE NOCASE)")
    project.plan(warehouse, Cube(by=["item"], measures={"n": "count(*)"}).toml(),
                 Cube("ends", by=[], measures={"least": "min(item)"}).toml())
    for row in enumerate(["B", "b", "a"]):
        warehouse.insert("facts", [row])
        project.run("prepare")
    assert warehouse.rows("SELECT lower(item), n FROM sales ORDER BY 1") == [("a", 1), ("b", 2)]
    assert warehouse.value("SELECT least FROM ends") == "a"


@on("postgres")
def test_postgres_keeps_types_and_every_digit(project, warehouse):
    warehouse.execute('CREATE TABLE facts (id bigint, "Odd ""name""" text, exact numeric, '
                      "small smallint, big bigint, loose real, span interval)")
    measures = {f"{function}_{column}": f"{function}({column})"
                for function in ("sum", "avg", "min", "count")
                for column in ("exact", "small", "big", "loose", "span")}
    cube = Cube(by=['Odd "name"'], measures=measures)
    project.plan(warehouse, cube.toml())
    for number in range(1, 5):
        warehouse.insert("facts", [(number, None, Decimal("1e25") / 3 + Decimal("0.001") * number,
                                    32000, 2**63 - number, number / 4, f"{number} hours")])
        project.run("prepare")
    with closing(warehouse.connect()) as connection:
        ours, theirs = connection.cursor(), connection.cursor()
        ours.execute("SELECT * FROM sales")
        theirs.execute(cube.group_by(['"Odd ""name"""']))
        assert [c.type_code for c in ours.description] == [c.type_code for c in theirs.description]
        assert ours.fetchall() == theirs.fetchall()


@on("postgres")
@pytest.mark.parametrize("own, for_indexes, expected", [
    ("4MB", "1GB", "32MB"), ("4MB", "8MB", "8MB"), ("100MB", "64MB", "100MB")])
def test_postgres_more_memory_is_only_for_aggregating(project, facts, own, for_indexes, expected):
    name = facts.value("SELECT current_database()")
    facts.execute(f"ALTER DATABASE {name} SET work_mem = '{own}';"
                  f"ALTER DATABASE {name} SET maintenance_work_mem = '{for_indexes}'")
    check = (f"SELECT 1 WHERE current_setting('work_mem') <> '{own}' "
             "OR current_setting('enable_sort') <> 'on'")
    cube = Cube(by=[], measures={"memory": "max(current_setting('work_mem'))"})
    project.plan(facts, cube.toml(checks=[check]))
    project.run("prepare")
    assert facts.value("SELECT memory FROM sales") == expected


@on("postgres")
def test_postgres_a_widened_fact_column_rebuilds_the_cube(project, facts):
    cube = Cube()
    project.plan(facts, cube.toml())
    project.run("prepare")
    facts.execute("ALTER TABLE facts ALTER units TYPE numeric")
    add(facts, [26], units=Decimal("0.5"))
    project.run("prepare")
    cube.assert_right(facts)


@on("postgres")
def test_postgres_users_views_and_grants_survive(project, facts):
    def prepare(by, measures, expect=0):
        project.plan(facts, Cube(by=by, measures=measures).toml())
        return project.run("prepare", expect=expect).stderr

    prepare(["shop"], {"n": "count(*)"})
    facts.execute("GRANT SELECT ON sales TO PUBLIC")
    prepare(["item"], {"n": "count(*)"})
    assert facts.value("SELECT has_table_privilege('public', 'sales', 'SELECT')")
    facts.execute("CREATE VIEW mine AS SELECT sum(n) FROM sales")
    prepare(["shop", "item"], {"sold": "sum(units)", "n": "count(*)"})
    assert "drop those that depend on it" in prepare(["shop"], {"sold": "sum(units)"}, expect=1)
    assert facts.value("SELECT * FROM mine") == 24


def test_a_reader_s_open_transaction_holds_up_no_mode(project, facts):
    if facts.kind == "sqlite":
        facts.execute("PRAGMA journal_mode = WAL")
    cube = Cube(keys=BY_ID | {"dimensions": {"shops": "shop"}, "optimization": 20})
    project.plan(facts, SHOPS, cube.toml())
    project.run("prepare")
    with closing(facts.connect()) as connection:
        reader = connection.cursor()
        reader.execute("BEGIN" + " ISOLATION LEVEL REPEATABLE READ" * (facts.kind == "postgres"))
        for number, mode in enumerate(["incremental", "refresh", "full", "incremental"]):
            reader.execute("SELECT sum(n) FROM sales")
            assert list(reader.fetchall()) == [(24,)]
            add(facts, [30 + number])
            project.run("prepare", "--mode", mode)
            cube.assert_right(facts)


@on("postgres")
def test_postgres_waiting_to_change_the_view_locks_no_reader_out(project, facts):
    project.plan(facts, Cube().toml())
    project.run("prepare")
    changed = Cube(by=["day"])
    project.plan(facts, changed.toml())
    with closing(facts.connect()) as connection:
        connection.cursor().execute("BEGIN; SELECT * FROM sales")
        run = project.start("prepare")
        run.wait_until(lambda: facts.rows(
            "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'sales'::regclass"))
        assert facts.value("SET lock_timeout = '20s'; SELECT count(item) FROM sales") == 3
    run.wait()
    changed.assert_right(facts)


@contextmanager
def held_up(project, facts, cube, sql):
    """Gives a run that has a new fact for partition 3 and waits for a lock, and the connection
    whose open transaction has taken that by `sql`."""
    project.plan(facts, cube.toml())
    project.run("prepare")
    add(facts, [26])
    with closing(facts.connect()) as connection:
        connection.cursor().execute(f"BEGIN; {sql}")
        run = project.start("prepare")
        run.wait_until(lambda: facts.rows(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
            "AND wait_event_type = 'Lock'"))
        yield run, connection


@on("postgres")
def test_postgres_an_interrupted_partition_is_refreshed(project, facts):
    cube = Cube(keys=BY_ID)
    lock = "SELECT FROM windlass_partitions WHERE part = 3 FOR UPDATE"
    with held_up(project, facts, cube, lock) as (run, _):
        run.wait_until(lambda: partitions(project)[3]["processing_state"] == 1)
        run.kill()
    project.run("run")
    assert "refreshed from 7 facts: the last attempt was interrupted" in str(project.events())
    assert partitions(project)[3]["processing_state"] == 0
    cube.assert_right(facts)


@on("postgres")
@pytest.mark.parametrize("definition", [
    "UPDATE windlass_partitions SET stale = 'rewritten' WHERE part = 3",
    "CREATE TEMP TABLE old AS SELECT * FROM windlass_partitions WHERE part = 3; "
    "UPDATE old SET stale = 'rewritten'; DELETE FROM windlass_partitions WHERE part = 3; "
    "INSERT INTO windlass_partitions SELECT * FROM old"])
def test_postgres_a_partition_waits_for_another_hosts_definition(project, facts, definition):
    cube = Cube(keys=BY_ID)
    rewrite = f"UPDATE facts SET units = units + 1000 WHERE id = 22; {definition}"
    with held_up(project, facts, cube, rewrite) as (run, connection):
        connection.cursor().execute("COMMIT")
    run.wait()
    cube.assert_right(facts)
