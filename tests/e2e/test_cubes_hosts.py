"""Two hosts that load one plan at the same time leave its cube right."""

import pytest

from cubes import BY_ID, FACTS, Cube, fact
from ledger import day, entry

COLUMNS = "id, shop, item, day, units, price"
WINDOW = "FROM arrivals WHERE at >= :window_begin AND at < :window_end"
STEPS = [entry("fact", name="correct", targets=["facts"],
               sql=f"UPDATE facts SET units = units + 100 WHERE id IN (SELECT id / 3 {WINDOW})"),
         entry("fact", name="add", targets=["facts"],
               sql=f"INSERT INTO facts SELECT {COLUMNS} {WINDOW}")]


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_two_hosts_keep_one_cube(new_project, new_database, kind, rng, long):
    warehouse = new_database(kind)
    warehouse.execute(f"{FACTS}; {FACTS.replace('facts', 'arrivals')};"
                      "ALTER TABLE arrivals ADD at timestamp NULL")
    if kind == "postgres":
        name = warehouse.value("SELECT current_database()")
        warehouse.execute(f"ALTER DATABASE {name} SET deadlock_timeout = '20ms'")
    cube = Cube(keys=BY_ID)
    hosts = [new_project(name) for name in "ab"]
    for today in range(1, 120 if long else 10):
        warehouse.insert("arrivals", [[*fact(3 * today + n), day(today - 1)[:10]]
                                      for n in range(3)])
        for host in hosts:
            host.plan(warehouse, *STEPS, cube.toml(),
                      top=f'jobs = {rng.choice([1, 3])}\nretry = {{ interval = "10ms" }}')
        runs = [host.start("run", "--until", day(today), "--mode",
                           rng.choice(["incremental", "incremental", "refresh", "full"]))
                for host in hosts]
        codes = [run.wait(expect=None).returncode for run in runs]
        assert set(codes) <= {0, 1, 4}
        for host, code in zip(hosts, codes):
            if code != 0:
                host.run("run", "--until", day(today))
        assert warehouse.value("SELECT count(*) FROM facts") == 3 * today
        cube.assert_right(warehouse)


def test_reports_follow_a_step_that_the_other_host_has_loaded_and_forgotten(new_project,
                                                                            sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (at text); CREATE TABLE u (at text)")
    steps = [entry("fact", name=name, sql=f"INSERT INTO {name} VALUES (:window_end)")
             for name in "tu"]
    days = entry("dimension", name="days", key=["at"], query="SELECT at FROM t")
    one, other = hosts = [new_project(name) for name in "ab"]
    for host in hosts:
        host.plan(sqlite_warehouse, *steps, days)
    one.run("run", "--until", day(1))
    other.run("run", "--until", day(2), "--select", "t")
    for host in hosts:
        host.plan(sqlite_warehouse, steps[1], days)
    other.run("forget", "t")
    one.run("run", "--until", day(1))
    assert sqlite_warehouse.value("SELECT count(*) FROM days") == 2
