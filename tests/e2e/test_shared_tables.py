"""Steps that share a table give the same rows when one of them falls behind as when none does."""

import pytest

from feeds import ISOLATE, fact, hour
from harness import SqliteDatabase
from ledger import IN_WINDOW


def step(name, sql, keys=""):
    """Fails while `broken` lists it."""
    return (f'[[fact]]\nname = "{name}"\nsql = "{sql}"\n'
            f'checks = "SELECT * FROM broken WHERE name = \'{name}\'"\n{keys}\n')


def half(parity):
    return f"INSERT INTO a SELECT * FROM arrivals WHERE {IN_WINDOW} AND id % 2 = {parity}"


def fall_behind(feeds, how, name, names):
    """Loads 8 hours, of which the step misses some at first."""
    feeds.run(2)
    if how == "fails":
        feeds.fail(name)
    others = ["--select", *(other for other in names if other != name)]
    for now in (4, 5, 6):
        if how == "fails":
            feeds.run(now, expect=1)
        else:
            feeds.run(now, *others)
    feeds.fail()
    assert "warning" not in feeds.run(8).stderr


FILL = f"INSERT INTO a SELECT * FROM arrivals WHERE {IN_WINDOW}"
COPY = f"INSERT INTO b SELECT * FROM a WHERE {IN_WINDOW}"
EXPIRE = "DELETE FROM a WHERE ts < datetime(:window_begin, '-1 hour')"
CLEAR = f"DELETE FROM a WHERE {IN_WINDOW}"
# The table that ends with each row once, and the steps.
PLANS = {
    "one clears for both": ("a", [f"{CLEAR}; {half(0)}", half(1)]),
    "clearing is a step": ("a", [CLEAR, half(0), half(1)]),
    "one corrects another": ("a", [FILL, (
        f"DELETE FROM a WHERE id IN (SELECT id FROM arrivals WHERE {IN_WINDOW}); {FILL}")]),
    "a rolling table": ("b", [f"{EXPIRE}; {FILL}", COPY]),
    "the purge comes first": ("b", [EXPIRE, FILL, COPY]),
    "taken rows are marked": ("b", [
        FILL, "INSERT INTO b SELECT * FROM a WHERE ts IS NOT NULL", "UPDATE a SET ts = NULL"]),
    "a high-water mark": ("b", [
        "INSERT INTO b SELECT * FROM arrivals WHERE ts < :window_end AND "
        "id > (SELECT coalesce(max(id), -1) FROM c)",
        "INSERT OR REPLACE INTO c (rowid, id) "
        "SELECT 1, max(id) FROM arrivals WHERE ts < :window_end"]),
}


@pytest.mark.parametrize("how", ["fails", "is not selected"])
@pytest.mark.parametrize("name, late", [(name, f"s{n}") for name, (_, steps) in PLANS.items()
                                        for n in range(len(steps))])
def test_rows_are_neither_lost_nor_doubled(feeds, name, late, how):
    table, steps = PLANS[name]
    names = [f"s{n}" for n in range(len(steps))]
    feeds.write(*map(step, names, steps), top=ISOLATE + 'max_window = "1h"')
    fall_behind(feeds, how, late, names)
    feeds.assert_loaded(**{table: 8})


@pytest.mark.parametrize("late", ["s0", "s1"])
def test_a_table_that_two_steps_fill_anew_has_the_rows_of_each_once(feeds, late):
    whole = "INSERT INTO a SELECT * FROM arrivals WHERE id % 2 = {}"
    feeds.write(step("s0", "DELETE FROM a; " + whole.format(0)), step("s1", whole.format(1)),
                top=ISOLATE + 'max_window = "1h"')
    fall_behind(feeds, "fails", late, ["s0", "s1"])
    feeds.assert_loaded(a=100)


@pytest.mark.parametrize("take", ["INSERT", "INSERT OR IGNORE"])
def test_a_drained_batch_waits_for_its_reader(feeds, take):
    feeds.write(step("drain", "DELETE FROM a; INSERT INTO a SELECT * FROM c; DELETE FROM c"),
                step("b", f"{take} INTO b SELECT * FROM a"))
    for now in range(4):
        feeds.warehouse.insert("c", [(now, hour(now))])
        feeds.fail(*["b"] * (now in (1, 2)))
        feeds.run(now + 1, expect=int(now in (1, 2)))
    feeds.assert_loaded(b=4)


def test_steps_that_keep_to_their_own_rows_do_not_wait_for_each_other(feeds):
    feeds.write(*(step(f"s{n}", half(n), f'clear = "{CLEAR} AND id % 2 = {n}"') for n in (0, 1)))
    feeds.fail("s0")
    feeds.run(4, expect=1)
    assert feeds.warehouse.column("SELECT id FROM a ORDER BY id") == [1, 3]


def test_a_daily_snapshot_does_not_slow_the_table_that_it_is_taken_of(feeds):
    feeds.write(step("a", "DELETE FROM a; INSERT INTO a SELECT * FROM arrivals"),
                step("b", "INSERT INTO b SELECT id, :window_end FROM a", 'align = "1d"'))
    feeds.run(5)
    feeds.assert_loaded(a=100, b=0)


def test_files_that_share_their_rejects_do_not_wait_for_each_other(feeds):
    feeds.project.write("a.csv", "id,other\n0,x\n")
    feeds.project.write("b.csv", "id,ts\n0,x\n")
    feeds.write(*(f'[[fact]]\nname = "{name}"\ncsv = "{name}.csv"\ninto = "{name}"\n'
                  'bad_rows = "rejects"' for name in "ab"))
    feeds.run(1, expect=1)
    feeds.assert_loaded(a=0, b=1)


def test_to_upsert_behind_another_step_gets_a_warning_and_a_remedy(feeds):
    feeds.warehouse.execute("CREATE TABLE latest (id integer PRIMARY KEY, hour integer)")
    feeds.write(*(step(f"s{n}", f"INSERT INTO latest SELECT 1, id FROM arrivals WHERE {IN_WINDOW} "
                                f"AND id = {5 - 2 * n} "
                                "ON CONFLICT (id) DO UPDATE SET hour = excluded.hour")
                  for n in (0, 1)), top=ISOLATE + 'max_window = "1h"')
    feeds.run(2)
    feeds.fail("s1")
    feeds.run(6, expect=1)
    feeds.fail()
    said = feeds.run(6).stderr
    assert "`fact/s1` upserts into `latest` behind `fact/s0`" in said
    feeds.project.run(*said.split("run `windlass ")[1].split("`")[0].split())
    assert feeds.warehouse.value("SELECT hour FROM latest") == 5


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "duckdb"])
def test_a_cube_that_does_not_recount_finds_the_rows_of_a_step_that_was_behind(
        project, new_database, kind):
    warehouse = new_database(kind)
    warehouse.execute("CREATE TABLE a (id integer, kind integer)")
    steps = [f'[[fact]]\nname = "s{n}"\nsql = "INSERT INTO a VALUES (:id + {n}, 1)"'
             for n in (0, 1)]
    project.plan(warehouse, *steps, """
        [[cube]]
        name = "counts"
        fact = "a"
        by = ["kind"]
        measures = { n = "count(*)" }
        processing_key = "id"
        recount = false
        """, top="vars.id = 0")
    project.run("run", "--until", hour(1))
    project.run("run", "--until", hour(2), "--var", "id=20", "--select", "s0", "counts")
    assert warehouse.value("SELECT n FROM counts") == 3
    project.run("run", "--until", hour(2), "--var", "id=10")
    assert warehouse.value("SELECT n FROM counts") == 4


def test_a_restate_does_not_pass_a_step_whose_table_it_reads(feeds):
    clear = f'clear = "DELETE FROM b WHERE {IN_WINDOW}"'
    feeds.write(fact("b", keys=clear))
    feeds.run(4)
    feeds.write(fact("a"), fact("b", "a", clear))
    feeds.fail("a")
    feeds.run(5, expect=1)
    restate = ("restate", "b", "--from", hour(0))
    assert "`fact/a` has yet to load" in feeds.project.run(*restate, expect=2).stderr
    feeds.fail()
    feeds.run(5)
    feeds.project.run(*restate)
    feeds.assert_loaded(a=5, b=5)


class TestANewMirror:
    """Its tables are not known before it has run."""

    @pytest.fixture
    def write(self, feeds):
        app = SqliteDatabase(feeds.project.folder / "app.db")
        app.execute("CREATE TABLE users (id integer PRIMARY KEY); INSERT INTO users VALUES (0)")
        return lambda keys="", top=ISOLATE: feeds.write(
            f'[sources.app]\nurl = "{app.url}"',
            f'[[mirror]]\nname = "app"\nsource = "app"\ninto = "raw"\n'
            f'changed_column = "ts"\n{keys}',
            fact("a", "raw_users"), fact("b"), top=top)

    def test_holds_back_its_readers_when_it_fails(self, feeds, write):
        write('tables = ["users", "orders"]')
        feeds.run(2, expect=2)
        assert feeds.project.states() == {
            "mirror/app": "failed", "fact/a": "stopped", "fact/b": "completed"}
        write()
        feeds.run(3)
        feeds.assert_loaded(a=1, b=3)

    def test_is_selected_with_its_readers(self, feeds, write):
        write()
        feeds.run(1, "--select", "+a")
        feeds.assert_loaded(a=1, b=0)

    def test_is_awaited_at_its_first_boundary(self, feeds, write):
        write('align = "1d"', top='max_window = "6h"')
        feeds.run(12)
        feeds.run(25)
        feeds.assert_loaded(a=1, b=25)


def test_a_snapshot_that_catches_up_gets_a_warning(feeds):
    feeds.write(fact("a"), step("b", "INSERT INTO b SELECT count(*), :window_end FROM a"),
                top=ISOLATE + 'max_window = "1h"')
    feeds.fail("b")
    feeds.run(3, expect=1)
    feeds.fail()
    assert "from all that `a` holds now" in feeds.run(3).stderr
    assert "warning" not in feeds.run(5).stderr


@pytest.mark.parametrize("fetch, load", [
    ("""command = '''sqlite3 {} "DELETE FROM a; INSERT INTO a SELECT * FROM arrivals WHERE
        ts >= datetime('$WINDLASS_WINDOW_BEGIN') AND ts < datetime('$WINDLASS_WINDOW_END')"'''
        targets = ["a"]""", 'sql = "INSERT INTO b SELECT * FROM a"'),
    ("""command = '''sqlite3 -csv -header {} > today.csv "SELECT * FROM arrivals WHERE
        ts >= datetime('$WINDLASS_WINDOW_BEGIN') AND ts < datetime('$WINDLASS_WINDOW_END')"'''
        targets = []""", 'csv = "today.csv"\ninto = "b"\nkey = ["id"]\nafter = ["fetch"]')],
    ids=["table", "file"])
def test_a_command_waits_for_the_step_that_loads_what_it_fetches(feeds, fetch, load):
    feeds.warehouse.execute("CREATE UNIQUE INDEX b_id ON b (id)")
    feeds.write('[[fact]]\nname = "fetch"\n' + fetch.format(feeds.warehouse.path),
                f'[[fact]]\nname = "b"\n{load}\nchecks = "SELECT * FROM broken"')
    fall_behind(feeds, "fails", "b", [])
    feeds.assert_loaded(b=8)


def test_a_history_that_catches_up_gets_a_warning(feeds):
    feeds.project.write("models/past.sql", "SELECT id, a.ts FROM a LEFT JOIN b USING (id)")
    feeds.write(fact("a"), fact("b"), '[[model]]\nfile = "models/past.sql"\nkey = ["id"]\n'
                'materialize = "history"', top=ISOLATE + 'max_window = "1h"')
    assert "warning" not in feeds.run(1).stderr
    feeds.run(4, "--select", "a")
    assert "`model/past` dates what `a` holds now from 2020-01-01T02" in feeds.run(4).stderr
    assert "warning" not in feeds.run(6).stderr


@pytest.mark.parametrize("verb, warned", [("INSERT", True), ("REPLACE", False)])
def test_a_reader_of_rows_that_have_been_replaced_gets_a_warning(feeds, verb, warned):
    feeds.warehouse.execute("CREATE UNIQUE INDEX one ON a (id)" +
                            ("" if warned else "; CREATE UNIQUE INDEX two ON b (id)"))
    feeds.write(step("a", f"REPLACE INTO a SELECT 1, ts FROM arrivals WHERE {IN_WINDOW}"),
                step("b", f"{verb} INTO b SELECT * FROM a WHERE {IN_WINDOW}"),
                top=ISOLATE + 'max_window = "1h"')
    feeds.run(3, "--select", "a")
    assert ("misses their earlier versions" in feeds.run(3).stderr) == warned
    assert "warning" not in feeds.run(5).stderr
