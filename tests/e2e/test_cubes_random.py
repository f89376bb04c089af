"""Random facts, definitions, modes and crashes: every cube and roll-up equals GROUP BY.

`--seed N` repeats the choices, though not the instant at which a kill lands.
"""

import shutil
import threading
import time
from contextlib import closing
from datetime import date, timedelta

import pytest

from cubes import BY_COLUMNS, FACTS, MEASURES, Cube, assert_tables_right, random_fact
from ledger import entry


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def warehouse(request, new_database):
    return new_database(request.param)


def random_cube(rng, name):
    keys = rng.choice([
        {}, {"partition_key": "id", "partition_size": rng.randrange(20, 90)},
        {"partition_key": "day", "partition_size": f"{rng.randrange(4, 12)}d"},
        {"partition_key": "units", "partition_size": rng.randrange(12, 40)},
        {"partition_key": "shop", "auto_partition": False, "partitions": [[0, 1], [1, 4]]}])
    keys |= {"processing_key": rng.choice(["id", "id", "id", "day", "units", None]),
             "optimization": rng.choice([None, 15, 60]), "pass": rng.randrange(2),
             "incremental": rng.random() > 0.1}
    measures = {name: MEASURES[name] for name in rng.sample(list(MEASURES), rng.randint(1, 8))}
    return Cube(name, rng.choice(["facts", "facts", "seen"]),
                rng.sample(BY_COLUMNS, rng.randint(0, 3)), measures, keys)


class Story:
    def __init__(self, project, warehouse, rng):
        self.project, self.warehouse, self.rng = project, warehouse, rng
        warehouse.execute(f"{FACTS}; {FACTS.replace('facts', 'edits')};"
                          "CREATE VIEW seen AS SELECT * FROM facts WHERE id <> 5")
        self.cubes = [random_cube(rng, name) for name in ("one", "two")]
        self.skipped = []
        self.top = 0
        self.day = date(2020, 1, 1)
        self.seconds = 0.1
        self.edit = rng.choice([
            {"query": "SELECT * FROM edits", "into": "facts", "key": ["id"]},
            {"clear": "DELETE FROM facts WHERE id IN (SELECT id FROM edits)",
             "sql": "INSERT INTO facts SELECT * FROM edits"}])

    def change_facts(self):
        rng, warehouse = self.rng, self.warehouse
        present = warehouse.column("SELECT id FROM facts ORDER BY id")
        edited = rng.sample(present, min(len(present), rng.choice([0, 0, 2])))
        warehouse.execute("DELETE FROM edits")
        warehouse.insert("edits", [random_fact(rng, number) for number in edited])
        # Not both: where keys repeat, a late fact in place of a deleted one is an UPDATE.
        if self.skipped and rng.random() < 0.3:
            warehouse.insert("facts", [random_fact(rng, self.skipped.pop())])
        elif present and rng.random() < 0.3:
            warehouse.execute(f"DELETE FROM facts WHERE id % 7 = {rng.randrange(7)}")
            return
        numbers = range(self.top, self.top + rng.choice([0, 3, 40]))
        self.top = numbers.stop
        self.skipped += [number for number in numbers if rng.random() < 0.1]
        warehouse.insert("facts", [random_fact(rng, n) for n in numbers if n not in self.skipped])

    def write_plan(self, disabled=None):
        self.project.plan(self.warehouse, entry("fact", name="edit", **self.edit),
                          *(cube.toml(enabled=cube is not disabled) for cube in self.cubes),
                          top=f"jobs = {self.rng.choice([1, 3])}")

    def perhaps_redefine(self):
        if self.rng.random() < 0.25:
            place = self.rng.randrange(2)
            self.cubes[place] = random_cube(self.rng, self.cubes[place].name)

    def run(self, kill=False):
        self.day += timedelta(1)
        mode = self.rng.choice(["incremental"] * 5 + ["refresh", "full"])
        began = time.monotonic()
        process = self.project.start("run", "--until", self.day, "--mode", mode)
        if kill:
            time.sleep(self.rng.random() * self.seconds)
            process.kill()
        else:
            process.wait()
            self.seconds = time.monotonic() - began

    def round(self):
        rng = self.rng
        self.change_facts()
        self.perhaps_redefine()
        if rng.random() < 0.2:
            self.write_plan(disabled=rng.choice(self.cubes))
            self.run()
            self.warehouse.execute("DELETE FROM edits")
        for _ in range(rng.choice([0, 1, 2])):
            self.write_plan()
            self.run(kill=True)
            self.perhaps_redefine()
            if rng.random() < 0.2:
                self.project.run("discard", "--yes", expect=None)
            elif rng.random() < 0.15:
                shutil.rmtree(self.project.state, ignore_errors=True)
        self.write_plan()
        self.run()
        for cube in self.cubes:
            cube.assert_right(self.warehouse)
            assert_tables_right(self.warehouse, cube)
            cube.assert_answers(self.project, self.warehouse,
                                rng.sample(cube.by, rng.randint(0, len(cube.by))))


def test_cubes_equal_group_by_on_duckdb(project, new_database, rng, long):
    told = Story(project, new_database("duckdb"), rng)
    for _ in range(150 if long else 5):
        told.round()


@pytest.mark.parametrize("story", range(2))
def test_cubes_equal_group_by_after_every_load(project, warehouse, rng, long, story):
    told = Story(project, warehouse, rng)
    for _ in range(150 if long else 10):
        told.round()


def test_a_reader_sees_each_partition_old_or_new(project, warehouse, rng, long):
    """Each shop is a partition, and gains 20 facts a round; in full mode, all at once."""
    shops, each = 6, 20
    warehouse.execute(FACTS)
    sightings, failures = [], []
    done = threading.Event()

    def read():
        try:
            with closing(warehouse.connect()) as connection:
                cursor = connection.cursor()
                while not done.wait(0.001):
                    cursor.execute("SELECT shop, sum(n) FROM sales GROUP BY shop")
                    sightings.append(dict(cursor.fetchall()))
        except Exception as failure:
            failures.append(failure)

    for number in range(40 if long else 8):
        warehouse.insert("facts", [
            [(number * each + i) * shops + shop, shop, *random_fact(rng, 0)[2:]]
            for i in range(each) for shop in range(shops)])
        redefined = number % 4 == 3
        if number == 0 or redefined:
            cube = Cube(by=["shop", ["item", "day"][(number + 1) // 4 % 2]],
                        keys={"partition_key": "shop", "partition_size": 1, "optimization": 30})
            project.plan(warehouse, cube.toml(), top="jobs = 2")
        if number == 0:
            project.run("prepare")
            continue
        mode = "incremental" if redefined else ["incremental", "refresh", "full"][number % 4]
        sightings.clear()
        done.clear()
        reader = threading.Thread(target=read)
        reader.start()
        try:
            project.run("prepare", "--mode", mode)
        finally:
            done.set()
            reader.join()
        assert not failures and sightings
        for counts in sightings:
            assert len(counts) == shops
            assert set(counts.values()) <= {number * each, (number + 1) * each}
            assert len(set(counts.values())) == 1 or not (redefined or mode == "full")
        cube.assert_right(warehouse)
