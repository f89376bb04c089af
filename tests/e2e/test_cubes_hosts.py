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
