"""`follows`: a plan never outruns the plans whose tables it reads."""

import shutil

import pytest

from harness import BINARY

WINDOW = "WHERE ts >= :window_begin AND ts < :window_end"
DAYS = [f"2020-01-0{day} 12:00:00" for day in range(1, 8)]


def step(name, source="events", more=""):
    return (f'[[fact]]\nname = "{name}"\ntargets = ["{name}"]\n'
            f'sql = "INSERT INTO {name} SELECT * FROM {source} {WINDOW}"\n{more}')


class Pair:
    """The plan `up` fills `a` and `b`; the plan `down` copies `a` into `c`."""

    def __init__(self, new_project, warehouse):
        self.warehouse, self.up, self.down = warehouse, new_project("up"), new_project("down")
        for table in ("events", "a", "b", "c"):
            warehouse.execute(f"CREATE TABLE {table} (ts timestamp NULL)")
        warehouse.insert("events", [[day] for day in DAYS])
        self.plan_up(step("a"))
        self.down.plan(warehouse, step("c", "a"), name="down", top='follows = ["up"]')

    def plan_up(self, *steps, top=""):
        self.up.plan(self.warehouse, *steps, name="up", top=top)

    def follow(self, *arguments):
        """Runs `down`, and returns the day that it has reached, with all its rows."""
        self.down.run("run", *arguments)
        day = int(self.down.steps()["fact/c"]["watermark"][8:10])
        assert [str(at) for at in self.warehouse.column("SELECT ts FROM c ORDER BY ts")] == (
            DAYS[:day - 1])
        return day


@pytest.fixture
def pair(new_project, sqlite_warehouse):
    return Pair(new_project, sqlite_warehouse)


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mysql", "duckdb"])
def test_the_target_stays_behind_the_followed_plan(new_project, new_database, kind):
    pair = Pair(new_project, new_database(kind))
    for command in (["run", "--dry-run"], ["run"]):
        assert "warning: waiting for the plan `up`" in pair.down.run(*command).stderr
    assert pair.follow() == 1
    status = pair.down.json("status")
    assert status["follows"] == {"plan": "up", "step": None, "watermark": None}
    assert status["verdict"]["tone"] == "warn"

    pair.up.run("run", "--until", "2020-01-04")
    assert pair.follow("--until", "2020-01-02") == 2
    assert pair.down.json("status")["follows"] is None
    shutil.rmtree(pair.down.state)
    assert pair.follow() == 4
    assert pair.down.json("status")["follows"] == {
        "plan": "up", "step": "fact/a", "watermark": "2020-01-04T00:00:00Z"}
    assert "follows `up`, whose `fact/a` had loaded up to" in pair.down.run("status").stdout


def test_which_steps_count(pair):
    broken = step("b", "missing", "start = 2020-01-03\n")
    pair.plan_up(step("a"), broken)
    pair.up.run("run", "--until", "2020-01-05", expect=1)
    assert pair.follow() == 3, "a step that has never committed counts at its start"

    pair.plan_up(step("a"), broken + "enabled = false")
    pair.up.run("run", "--until", "2020-01-05")
    assert pair.follow() == 5, "a disabled step does not count"

    pair.plan_up(step("a"))
    pair.up.run("run", "--until", "2020-01-06")
    pair.up.run("reset", "--yes")
    assert pair.follow() == 5, "the tables are about to be emptied"
    pair.up.run("run", "--until", "2020-01-07")
    assert pair.follow() == 7


def test_the_limit_is_rounded_down_to_align(pair):
    pair.down.plan(pair.warehouse, step("c", "a"), name="down",
                   top='follows = ["up"]\nalign = "1d"')
    pair.up.run("run", "--until", "2020-01-03 18:00")
    assert pair.follow() == 3


def test_a_circle_is_refused(pair, new_project):
    pair.plan_up(step("a"), top='follows = ["up"]')
    assert "circle" in pair.up.run("check", expect=2).stderr
    pair.down.run("run")
    third = new_project("third")
    third.plan(pair.warehouse, step("b"), name="third", top='follows = ["down"]')
    third.run("run")
    pair.plan_up(step("a"), top='follows = ["third"]')
    for command in ("check", "run"):
        assert "circle: up -> third -> down -> up" in pair.up.run(command, expect=2).stderr
    pair.plan_up(step("a"))
    pair.up.run("run", "--until", "2020-01-03")
    assert pair.follow() == 3


def test_an_environment_follows_the_same_environment(new_project, postgres_warehouse):
    pair = Pair(new_project, postgres_warehouse)
    postgres_warehouse.execute("""CREATE SCHEMA dev; CREATE VIEW dev.events AS TABLE events;
                                  CREATE TABLE dev.a (LIKE a); CREATE TABLE dev.c (LIKE c)""")
    dev = '[env.dev]\nwarehouse.schema = "dev"'
    pair.plan_up(step("a"), dev)
    pair.down.plan(postgres_warehouse, step("c", "a"), dev, name="down", top='follows = ["up"]')
    pair.up.run("run", "--until", "2020-01-06")
    assert "waiting for the plan `up/dev`" in pair.down.run("run", "--env", "dev").stderr
    pair.up.run("run", "--env", "dev", "--until", "2020-01-03")
    pair.down.run("run", "--env", "dev")
    assert postgres_warehouse.value("SELECT count(*) FROM dev.c") == 2
    assert pair.follow() == 6


def test_a_restate_does_not_pass_the_followed_plan(pair):
    pair.down.plan(pair.warehouse, step("c", "a", f'clear = "DELETE FROM c {WINDOW}"'),
                   name="down", top='follows = ["up"]')
    pair.up.run("run", "--until", "2020-01-05")
    assert pair.follow() == 5
    pair.up.run("reset", "--yes")
    pair.up.run("run", "--until", "2020-01-03")
    restate = ("restate", "c", "--from", "2020-01-01")
    assert "would pass the plan `up`" in pair.down.run(*restate, expect=2).stderr
    pair.down.run(*restate, "--to", "2020-01-03")
    assert pair.follow() == 5


def test_a_dimension_that_has_failed_holds_back_the_plan_that_reads_it(pair):
    pair.warehouse.execute("CREATE TABLE broken (n)")
    pair.plan_up(step("a"), '[[dimension]]\nname = "days"\nkey = ["ts"]\n'
                 'query = "SELECT ts FROM a"\nchecks = "SELECT * FROM broken"',
                 top='on_failure = "isolate"')
    pair.down.plan(pair.warehouse, step("c", "days"), name="down", top='follows = ["up"]')
    pair.up.run("run", "--until", "2020-01-03")
    assert pair.follow() == 3
    pair.warehouse.execute("INSERT INTO broken VALUES (1)")
    pair.up.run("run", "--until", "2020-01-05", expect=1)
    assert pair.follow() == 3
    pair.warehouse.execute("DELETE FROM broken")
    pair.up.run("run", "--until", "2020-01-05")
    assert pair.follow() == 5


def test_a_reset_between_two_loads_stops_the_follower(pair):
    up = f"cd {pair.up.folder} && {BINARY}"
    pair.down.plan(pair.warehouse, step("c", "a"), f"""
        [[procedure]]
        name = "meanwhile"
        command = "{up} reset --yes && {BINARY} run --until 2020-01-03"
        reads = []
        targets = []
        """, name="down", top='follows = ["up"]\nmax_window = "1d"')
    pair.up.run("run", "--until", "2020-01-06")
    assert pair.follow() == 3


def test_the_reader_of_a_disabled_step_is_told(pair):
    pair.up.run("run", "--until", "2020-01-03")
    pair.plan_up(step("a", more="enabled = false"), step("b"))
    pair.up.run("run", "--until", "2020-01-05")
    assert "`fact/c` goes on without new rows of `fact/a`" in pair.down.run("run").stderr
