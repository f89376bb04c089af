"""A cube's definition, and the plain GROUP BY that it must equal."""

import math
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal

from ledger import entry

FACTS = """
CREATE TABLE facts (id bigint PRIMARY KEY, shop integer, item text, day date, units integer,
                    price numeric(12, 2))
"""
MEASURES = {"n": "count(*)", "priced": "count(price)", "total": "sum(price)", "sold": "sum(units)",
            "mean": "avg(price)", "mean_units": "avg(units)", "least": "min(price)",
            "latest": "max(day)"}
BY_COLUMNS = ["shop", "item", "day"]
MERGED = {"count": "sum", "sum": "sum", "min": "min", "max": "max"}
BY_ID = {"partition_key": "id", "partition_size": 10}
SHOPS = entry("dimension", name="shops", query="SELECT * FROM shop", key=["id"])


def fact(number, **values):
    row = {"id": number, "shop": [1, 2, None][number % 3], "item": ["a", None][number % 2],
           "day": f"2020-01-{1 + number % 28:02}", "units": number,
           "price": None if number % 5 == 0 else f"{number}.10"}
    return list((row | values).values())


def random_fact(rng, number):
    def sometimes_null(value):
        return None if rng.random() < 0.15 else value

    return [number, *map(sometimes_null, [
        rng.randrange(4), rng.choice("abc"), str(date(2020, 1, 1) + timedelta(rng.randrange(20))),
        rng.randrange(-5, 50), f"{rng.randrange(-10**6, 10**8) / 100:.2f}"])]


def add(warehouse, numbers, into="facts", **values):
    warehouse.insert(into, [fact(number, **values) for number in numbers])


def add_facts_and_shops(warehouse):
    """The warehouse, with the facts 1 to 25 but for 7, and two shops."""
    warehouse.execute(f"""{FACTS};
        CREATE TABLE shop (id integer, town text);
        INSERT INTO shop VALUES (1, 'Ayr'), (2, 'Ely')""")
    add(warehouse, set(range(1, 26)) - {7})
    return warehouse


def same_value(a, b):
    """Floating point depends on the order of adding; everything else is exact."""
    if a is not None and b is not None and float in (type(a), type(b)):
        return math.isclose(float(a), float(b), rel_tol=1e-9, abs_tol=1e-6)
    return a == b


def assert_same_rows(found, expected, width):
    """The first `width` columns tell the rows apart."""
    def by_group(rows):
        groups = {tuple(row[:width]): row[width:] for row in rows}
        assert len(groups) == len(rows), "a group has two rows"
        return groups

    found, expected = by_group(found), by_group(expected)
    assert found.keys() == expected.keys()
    for group, values in expected.items():
        assert len(found[group]) == len(values)
        assert all(map(same_value, found[group], values)), (group, found[group], values)


def plain(value):
    """A value as JSON or the database gives it, in a form that compares across the two."""
    if isinstance(value, str):
        try:
            return Decimal(value)
        except ArithmeticError:
            return value
    return value.isoformat() if hasattr(value, "isoformat") else value


@dataclass
class Cube:
    name: str = "sales"
    fact: str = "facts"
    by: list = field(default_factory=lambda: ["shop", "item"])
    measures: dict = field(default_factory=lambda: dict(MEASURES))
    keys: dict = field(default_factory=dict)

    def toml(self, **keys):
        return entry("cube", **{"name": self.name, "fact": self.fact, "by": self.by,
                                "measures": self.measures, "processing_key": "id",
                                **self.keys, **keys})

    def group_by(self, by=None, where="1 = 1"):
        by = self.by if by is None else by
        columns = ", ".join([*by, *self.measures.values()])
        grouping = f" GROUP BY {', '.join(by)}" if by else ""
        return f"SELECT {columns} FROM {self.fact} WHERE {where}{grouping}"

    def select(self):
        return f"SELECT {', '.join([*self.by, *self.measures])} FROM {self.name}"

    def assert_right(self, warehouse):
        assert_same_rows(warehouse.rows(self.select()), warehouse.rows(self.group_by()),
                         len(self.by))

    def assert_answers(self, project, warehouse, by, *arguments, where="1 = 1"):
        """`windlass query` gives what GROUP BY does."""
        answer = project.json("query", self.name, *(["--by", ",".join(by)] if by else []),
                              *arguments)
        assert_same_rows(
            [[plain(row[name]) for name in [*by, *self.measures]] for row in answer],
            [[plain(value) for value in row] for row in warehouse.rows(self.group_by(by, where))],
            len(by))


def partitions(project, name="sales"):
    """The rows of `status --table partitions`, by number."""
    rows = project.json("status", "--table", "partitions")
    return {row["partition"]: row for row in rows if row["name"] == name}


def work(project, name="sales"):
    """What each partition did last, by number: "merged", "refreshed" or "unchanged"."""
    return {number: row["last_description"].split()[0]
            for number, row in partitions(project, name).items()}


def own_tables(warehouse, name="sales"):
    return [found for found in warehouse.tables() if found.startswith(f"windlass_{name}_")]


def assert_tables_right(warehouse, cube):
    """Reads every stored table as docs/cubes.md describes it, without the view or `query`."""
    def answer(number, measure):
        column, function = f"windlass_m{number}", measure.split("(")[0]
        if function == "avg":
            return f"sum({column}) / sum({column}_n)"
        merged = f"{MERGED[function]}({column})"
        return f"coalesce({merged}, 0)" if function == "count" else merged

    answers = [answer(*pair) for pair in enumerate(cube.measures.values(), 1)]
    for stored in own_tables(warehouse, cube.name):
        with closing(warehouse.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(f"SELECT * FROM {stored} LIMIT 0")
            by = [column[0] for column in cursor.description if column[0] in BY_COLUMNS]
        grouping = f" GROUP BY {', '.join(by)}" if by else ""
        found = warehouse.rows(f"SELECT {', '.join(by + answers)} FROM {stored}{grouping}")
        assert_same_rows(found, warehouse.rows(cube.group_by(by)), len(by))
