"""Each type of each database, to each warehouse: a value arrives exactly, or is refused."""

import functools
import itertools
import re

import pytest

from catalogs import Type, meanings, read_columns, types_of
from ledger import day, entry
from loading import on

DRIVERS = ["sqlite", "postgres", "mariadb", "mysql"]
ROWS = 530  # drivers fetch 256 at a time

WITH_DUCKDB = [("duckdb", "duckdb"), *(
    pytest.param(*pair, marks=[] if other == "postgres" else [pytest.mark.long])
    for other in DRIVERS for pair in itertools.permutations(["duckdb", other]))]

everywhere = pytest.mark.parametrize(
    "source_kind, warehouse", [*itertools.product(DRIVERS, DRIVERS), *WITH_DUCKDB],
    indirect=["warehouse"])


def same(sent, source, from_type, got, warehouse, to_family):
    if "text" == from_type.family == to_family:
        return str(sent) == str(got)
    return bool(cached_meanings(sent, from_type.family, source.kind)
                & cached_meanings(got, to_family, warehouse.kind))


cached_meanings = functools.lru_cache(None, typed=True)(meanings)


def fill(database, table, types, rows):
    """Column `cN` goes round the values of the Nth type and a NULL or two, so that no two fetches
    have their NULLs in the same places."""
    columns = ", ".join(f"c{i} {one.sql}" for i, one in enumerate(types))
    cycles = [[*one.values, *["NULL"] * (1 if len(one.values) % 2 == 0 else 2)] for one in types]
    names = ", ".join(f"c{i}" for i in range(len(types)))
    turn = 3 * 5 * 7 * 3  # every cycle's length divides it
    values = ", ".join(f"({n}, {', '.join(cycle[n % len(cycle)] for cycle in cycles)})"
                       for n in range(min(rows, turn)))
    database.execute(f"CREATE TABLE {table} (id integer, {columns}); "
                     f"INSERT INTO {table} VALUES {values}")
    for done in range(turn, rows, turn):
        database.execute(f"INSERT INTO {table} SELECT id + {done}, {names} FROM {table} "
                         f"WHERE id < {min(turn, rows - done)}")


def run(project, source, warehouse, steps, expect=0, plan="test"):
    """`steps` has the keys of each copy, by the name of its table."""
    project.plan(warehouse, f'[sources.s]\nurl = "{source.url}"', *(
        entry("fact", name=name, source="s", into=name, **keys) for name, keys in steps.items()),
        name=plan)
    return project.run("run", "--until", day(1), expect=expect)


def family_made(database, one):
    """The family of the column that `create` makes for a type, where reading it depends on that."""
    if one.family in ("bool", "real", "money") and database.kind == "postgres":
        return one.family
    if one.family == "bool" and database.kind == "duckdb":
        return one.family
    return "text" if one.family == "text" else "other"


@everywhere
def test_a_made_table_holds_every_type(project, new_database, source_kind, warehouse, long):
    source = new_database(source_kind)
    types = types_of(source)
    # A row of MariaDB has room for only so many long columns.
    groups = [types[at:at + 100] for at in range(0, len(types), 100)]
    steps, copied = {}, {}
    for g, group in enumerate(groups):
        fill(source, f"s{g}", group, 10500 if long else ROWS)
        names = [f"c{i}" for i in range(len(group))]
        # How a driver fetches a column may depend on the columns beside it.
        long_text = "repeat('é', 600)" if source.kind != "sqlite" else "printf('%.600c', 'é')"
        steps[f"all{g}"] = {"query": f"SELECT *, {long_text} AS more FROM s{g}"}
        steps[f"keyed{g}"] = {"query": f"SELECT * FROM s{g}", "key": ["id"]}
        copied |= {f"all{g}": (g, names), f"keyed{g}": (g, names)}
        for name in names if long or source_kind == "mariadb" else []:
            steps[f"alone{g}{name}"] = {"query": f"SELECT id, {name} FROM s{g}"}
            copied[f"alone{g}{name}"] = (g, [name])
    run(project, source, warehouse,
        {name: {**keys, "create": True} for name, keys in steps.items()})

    sent = [read_columns(source, f"s{g}") for g in range(len(groups))]
    wrong = set()
    for table, (g, names) in copied.items():
        got = read_columns(warehouse, table)
        for name in names:
            one = groups[g][int(name[1:])]
            family = family_made(warehouse, one)
            if one.family == "bits" and source.kind == warehouse.kind != "sqlite":
                family = "bits"
            if one.family == "bits" and warehouse.kind == "postgres" and set(got[name]) & {"t"}:
                family = "bool"
            if one.family == "bits" and warehouse.kind == "duckdb" and "true" in got[name]:
                family = "bool"
            if one.family == "real" and source.kind != "postgres":
                family = "other"
            if source.kind == "sqlite" and one.sql == "BOOLEAN" and (
                    warehouse.kind in ("postgres", "duckdb")):
                family = "bool"
            wrong |= {(table, one.sql, a, b)
                      for a, b in set(zip(sent[g][name], got[name], strict=True))
                      if not same(a, source, one, b, warehouse, family)}
    assert not wrong, sorted(wrong, key=str)[:40]


@pytest.mark.parametrize("keys", [{}, {"key": ["id"]}], ids=["append", "upsert"])
@on(*DRIVERS, "duckdb")
def test_every_type_takes_its_own_values_and_their_text(project, new_database, warehouse, keys):
    source = new_database("mysql" if getattr(warehouse, "native", False) else warehouse.kind)
    types = types_of(source)
    types_of(warehouse)
    fill(source, "s", types, 20)
    steps = {"own": {"query": "SELECT * FROM s", **keys}}
    if source.kind == "postgres":
        texts = ", ".join(f"c{i}" if one.family == "bytes" else
                          f"CASE WHEN num_nulls(c{i}) = 0 THEN format('%s', c{i}) END AS c{i}"
                          for i, one in enumerate(types))
        steps["texts"] = {"query": f"SELECT id, {texts} FROM s", **keys}
    if source.kind == "duckdb":
        texts = ", ".join(f"c{i}" if one.family == "bytes" else
                          f"c{i}::JSON::VARCHAR AS c{i}" if one.family == "other"
                          and not one.sql.isalpha() else f"c{i}::VARCHAR AS c{i}"
                          for i, one in enumerate(types))
        steps["texts"] = {"query": f"SELECT id, {texts} FROM s", **keys}
    for table in steps:
        fill(warehouse, table, types, 1)
        warehouse.execute(f"DELETE FROM {table}")
    run(project, source, warehouse, steps)
    sent = read_columns(source, "s")
    for table in steps:
        got = read_columns(warehouse, table)
        assert not [(table, one.sql, sent[f"c{i}"], got[f"c{i}"]) for i, one in enumerate(types)
                    if sent[f"c{i}"] != got[f"c{i}"]]


NUMBERS = {"number", "float", "real", "money", "bool", "bits"}


def related(a, b):
    """Whether a value of one type could well be accepted by the other."""
    if a.sql.endswith("[]") or b.sql.endswith("[]"):
        return a.base == b.base
    return a.family == b.family or "text" in (a.family, b.family) or (
        {a.family, b.family} <= NUMBERS or {a.family, b.family} <= {"time", "span"})


@everywhere
def test_a_value_arrives_in_another_type_exactly_or_is_refused(new_project, new_database,
                                                               source_kind, warehouse, rng, long):
    source = new_database(source_kind)
    targets = types_of(warehouse)
    # The other types each have a spelling of their own, and an interval gives a bare number a unit.
    # test_type_limits.py has those.
    pairs = [(Type(a.sql, a.family, (value,)), b) for a in types_of(source) for value in a.values
             for b in targets if related(a, b) and b.family != "other"
             and not (b.base == "interval" and re.fullmatch(r"'?[\d.]+'?", value))]
    if not long:
        pairs = rng.sample(pairs, 14)
    outcomes = {"arrived": 0, "refused": 0}
    wrong = []
    for at in range(0, len(pairs), 25):
        batch = pairs[at:at + 25]
        fill(source, f"s{at}", [a for a, _ in batch], 2)
        warehouse.execute("; ".join(f"CREATE TABLE t{at}_{i} (id integer, c{i} {b.sql})"
                                    for i, (_, b) in enumerate(batch)))
        sent = read_columns(source, f"s{at}")
        left = {f"t{at}_{i}": i for i in range(len(batch))}
        while left:
            # A refusal ends the run, so the next has the steps after it.
            name = next(iter(left))
            steps = {table: {"query": f"SELECT id, c{i} FROM s{at}"} for table, i in left.items()}
            result = run(new_project(name), source, warehouse, steps, None, name)
            for table, i in list(left.items()):
                del left[table]
                (a, b), got = batch[i], read_columns(warehouse, table)[f"c{i}"]
                if not got:
                    assert result.returncode == 1 and f"c{i}" in result.stderr, (a, b, str(result))
                    outcomes["refused"] += 1
                    break
                outcomes["arrived"] += 1
                padded = b.base in ("bpchar", "char")
                if not all(same(x, source, a, y, warehouse, b.family)
                           or padded and same(x, source, a, y.rstrip(" "), warehouse, b.family)
                           or padded and str(x).rstrip(" ") == y.rstrip(" ")
                           for x, y in zip(sent[f"c{i}"], got, strict=True)):
                    wrong.append((a.sql, sent[f"c{i}"][0], b.sql, got[0]))
        warehouse.execute("; ".join(f"DROP TABLE t{at}_{i}" for i in range(len(batch))))
    assert not wrong, wrong[:40]
    assert outcomes["arrived"] > 0, outcomes
