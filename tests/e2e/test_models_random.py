"""Random graphs of models, under changes of the source, edits, kills and `restate`."""

import re
import shutil
import time

import pytest

from ledger import IN_WINDOW
from models import Models, day

KINDS = {"view": "", "table": "", "incremental": 'time_column = "ts"', "history": 'key = ["id"]'}


class Graph:
    """Every model has the columns id, ts and v, in any order, and one row for an id at most."""

    def __init__(self, models, rng):
        self.models = models
        self.rng = rng
        self.order = [f"m{n}" for n in rng.sample(range(10, 100), 7)]
        self.kinds = {}
        self.sql = {}
        self.ids = 0
        self.histories = {}
        for name in self.order:
            self.edit(name, rng.choice(list(KINDS)))

    def edit(self, name, kind):
        rng = self.rng
        inputs = ["events", *(other for other in self.order[:self.order.index(name)]
                              if self.kinds[other] != "history")]
        a, b = rng.choice(inputs[-2:]), rng.choice(inputs)
        columns = ["a.id", "a.ts", f"a.v + {rng.randrange(5)} AS v", f"{rng.randrange(3)} AS extra"]
        columns = rng.sample(columns, 4) if rng.random() < 0.5 else columns[:3]
        sql = f"SELECT {', '.join(columns)} FROM " + rng.choice([
            f"{a} AS a WHERE a.id % 7 <> {rng.randrange(7)}",
            f"{a} AS a JOIN {b} AS b ON a.id = b.id WHERE b.v >= 0",
            f"(WITH {name} AS (SELECT id, ts, v FROM {a}) SELECT * FROM {name}) AS a WHERE 1 = 1"])
        keys = KINDS[kind]
        if kind == "incremental":
            sql += " AND " + IN_WINDOW.replace("ts", "a.ts")
            keys = rng.choice([keys, KINDS["history"]]) + rng.choice(
                ["", '\non_change = "rebuild"']) + rng.choice(["", '\nlookback = "1d"'])
        self.kinds[name], self.sql[name] = kind, sql
        self.models.put(name, sql, kind, keys)

    def change(self):
        models, rng = self.models, self.rng
        name = rng.choice(self.order)
        what = rng.choice(["sql", "sql", "kind", "restate", "reset", "journal", "nothing"])
        if what == "sql" or what == "kind" and self.kinds[name] == "history":
            self.edit(name, self.kinds[name])
        elif what == "kind":
            self.edit(name, rng.choice(["view", "table", "incremental"]))
        elif what == "restate":
            since = rng.randrange(models.today)
            models.warehouse.execute(f"UPDATE arrivals SET v = v + 1 WHERE ts >= '{day(since)}'")
            models.command("restate", "fact/events", "--from", day(since), "--downstream")
        elif what == "reset" and self.kinds[name] != "history":
            models.command("reset", f"model/{name}", "--yes")
        elif what == "journal":
            shutil.rmtree(models.project.state)
        return what

    def run(self, days):
        models, rng = self.models, self.rng
        for _ in range(days * rng.randrange(4)):
            self.ids += 1
            models.arrive((self.ids, models.today + rng.randrange(days), rng.randrange(100)))
        models.today += days
        models.write_plan()
        for _ in range(rng.randrange(3)):
            process = models.project.start("run", "--until", day(models.today))
            attempts = rng.randrange(8)
            process.wait_until(lambda: not process.running or process.stderr.count("\n") > attempts)
            time.sleep(rng.random() * 0.005)
            process.kill()
        self.compare(models.run(0).stderr, days > 0)

    def compare(self, log, new_time):
        models = self.models
        warned = re.findall(r"old rows of `model/(\w+)` came from other SQL", log)
        for name in self.order:
            afresh = (self.sql[name].replace(":window_begin", f"'{day(0)}'")
                      .replace(":window_end", f"'{day(models.today)}'"))
            if self.kinds[name] == "history":
                self.compare_history(name, afresh, new_time)
            elif name not in warned:
                assert models.rows(name) == models.rows(f"({afresh}) AS m"), name

    def compare_history(self, name, afresh, new_time):
        models = self.models
        versions = models.history(name, "id, v")
        for id in {version[0] for version in versions}:
            spans = sorted(version[2:] for version in versions if version[0] == id)
            assert all(end is None or begin < end for begin, end in spans), name
            assert all(a[1] is not None and a[1] <= b[0] for a, b in zip(spans, spans[1:])), name
        # At the end of each run, the versions of that moment are the rows that the SELECT gave.
        moments = self.histories.setdefault(name, {})
        if new_time:
            moments[models.today] = models.rows(f"({afresh}) AS m", "id, v")
        for moment, rows in moments.items():
            assert sorted((version[:2] for version in versions
                           if version[2] <= moment < (version[3] or moment + 1)), key=repr) == rows


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mysql", "duckdb"])
def test_every_model_equals_its_select(kind, new_project, new_database, rng, long):
    for number in range(12 if long else 1):
        models = Models(new_project(f"graph{number}"), new_database(kind))
        models.top = f"jobs = {rng.choice([1, 3])}\nretry.interval = 0\n" + rng.choice(
            ["", 'max_window = "1d"'])
        graph = Graph(models, rng)
        graph.run(2)
        for _ in range(20 if long else 10):
            print(graph.change(), graph.kinds)
            graph.run(rng.choice([0, 1, 2]))
        models.command("verify")
