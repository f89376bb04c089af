"""JSON files: the same rows however they are laid out, with exact values and the files' types."""

import gzip
import json
from decimal import Decimal

import pytest

from loading import assert_says, load, on_each_driver, write

ITEMS = [{"id": 1, "name": 'é "a"\n🎉', "tags": ["x", {"y": None}]}, {"name": "}]", "id": 2}]
ROWS = [(1, 'é "a"\n🎉', ["x", {"y": None}]), (2, "}]", None)]
LINES = "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in ITEMS)
PAGE = {"meta": {"items": [1], "next": "a]"}, "data": {"n": [[{}]], "items": ITEMS}, "end": -1.5}

SAVED = {
    "lines": (LINES, {}),
    "escaped, with no last newline": ("\n".join(map(json.dumps, ITEMS)), {}),
    "Windows": ("\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"), {}),
    "UTF-16": (LINES.encode("utf-16"), {"encoding": "UTF-16"}),
    "gzip": (gzip.compress(LINES.encode()), {}),
    "indented objects": ("\n".join(json.dumps(item, indent=0) for item in ITEMS), {}),
    "joined objects": ("".join(map(json.dumps, ITEMS)), {}),
    "array": (json.dumps(ITEMS), {}),
    "indented array": (json.dumps([*ITEMS, {}], indent=2), {}),
    "an array a page": ("".join(json.dumps([item]) + "\n" for item in ITEMS) + "[]", {}),
    "inside an object": (json.dumps(PAGE, indent=1), {"rows": "data.items"}),
    "an object a page": ("".join(json.dumps({"a.b": [item]}) for item in ITEMS), {"rows": "a.b"}),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_layout_gives_the_same_table(project, sqlite_warehouse, way):
    content, keys = SAVED[way]
    write(project, "a.json", content)
    load(project, sqlite_warehouse, json="a.json", create=True, **keys)
    assert [(number, name, tags and json.loads(tags)) for number, name, tags
            in sqlite_warehouse.rows("SELECT * FROM t")] == ROWS


@on_each_driver
def test_made_columns_hold_the_values_of_all_the_files_exactly(project, warehouse):
    big, fine = "123456789012345678901234567890", "0.12345678901234567890123"
    write(project, "1.json", f'{{"id": 9007199254740993, "big": {big}, "fine": {fine}, "n": 1, '
                             f'"ok": true, "zip": "007", "deep": {{"n": [{big}, {fine}]}}}}')
    write(project, "2.json", '{"id": -1, "n": 2.25, "ok": false, "late": 5}')
    load(project, warehouse, json="*.json", create=True)
    first, second = warehouse.rows("SELECT id, big, fine, n, ok, zip, late FROM t ORDER BY id DESC")
    assert (first[0], Decimal(first[1]), Decimal(first[2]), *first[3:]) == (
        9007199254740993, Decimal(big), Decimal(fine), 1, True, "007", None)
    assert second == (-1, None, None, 2.25, False, None, 5)
    deep = "deep::text" if warehouse.kind == "postgres" else "deep"
    assert warehouse.value(f"SELECT {deep} FROM t WHERE id > 0").replace(" ", "") == (
        f'{{"n":[{big},{fine}]}}')


def test_a_field_that_a_row_leaves_out_is_null_whatever_else_its_file_has(project, warehouse):
    warehouse.execute("CREATE TABLE t (id integer, closed text, own integer DEFAULT 7)")
    write(project, "1.json", '{"id": 1, "closed": "yes"}\n{"ID": 2, "closed": "yes"}\n')
    load(project, warehouse, json="*.json", key=["id"])
    write(project, "2.json", '{"id": 1}\n')
    load(project, warehouse, 2, json="*.json", key=["id"])
    assert warehouse.rows("SELECT * FROM t ORDER BY id") == [(1, None, 7), (2, "yes", 7)]


def test_a_field_that_comes_late_follows_new_columns(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (id integer)")
    write(project, "a.json", '{"id": 1}\n' * 3000 + '{"id": 2, "more": 1.5}\n')
    assert_says(load(project, sqlite_warehouse, expect=1, json="a.json"), "a.json:3001", "`more`")
    load(project, sqlite_warehouse, json="a.json", new_columns="add")
    assert sqlite_warehouse.rows("SELECT count(*), sum(more) FROM t") == [(3001, 1.5)]


def test_an_empty_array_is_a_snapshot_without_rows(project, sqlite_warehouse):
    for until, content in enumerate(["[]", '[{"id": 1}]', "[ ]"], 1):
        write(project, "a.json", content)
        load(project, sqlite_warehouse, until, json="a.json", write="replace", create=True)
    assert sqlite_warehouse.rows("SELECT * FROM t") == []


BROKEN = [
    ('{"id": 1}\n{"id": 2, "v": "a', "a.json:2"),
    ('[{"id": 1},\n{"id": 2}', "cut short"),
    ('[{"id": 1},]', "in place of a value"),
    ('[{"id": 1} {"id": 2}]', "a comma"),
    ('[{"id": 1}] x', "in place of an array"),
    ('[{"id": 1}, {"id": "x"}]', "line 1 (row 2)"),
    ('[{"id": 1}, 2]', "not an object"),
    ('{"id": 1}\n{"id": 2}}\n', "not valid JSON"),
    ('{"id": 1, "id": 2}', "twice"),
    ('{"id": 01}', "not valid JSON"),
    ('{"id": NaN}', "not valid JSON"),
    ('{"v": [1: 2]}', "not valid JSON"),
    ('{"v": {"a": [tru]}}', "not valid JSON"),
    ('{"v": "\\ud800"}', "backslash"),
    (b'{"v": "\xe9"}', "`encoding`"),
    ("id,v\n1,2\n", "not valid JSON"),
    ('{"v": ' + "[" * 500 + "]" * 500 + "}", "more than 500 deep"),
    ('{"v": "' + "x" * 2**25, "longer than 16 MB"),
]


def test_a_damaged_file_fails_with_its_place_and_loads_nothing(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (id integer, v text)")
    for content, part in BROKEN:
        write(project, "a.json", content)
        assert_says(load(project, sqlite_warehouse, expect=1, json="a.json"), "a.json", part)
    for content, part in [('{"error": "denied"}', "no array at `data`"),
                          ('{"data": [{"id": 1}], "next": nul}', "not valid JSON"),
                          ('{"data": [{"id": 1}], "next": [', "cut short")]:
        write(project, "a.json", content)
        assert_says(load(project, sqlite_warehouse, expect=1, json="a.json", rows="data"), part)
    assert sqlite_warehouse.rows("SELECT * FROM t") == []


@on_each_driver
def test_a_broken_line_is_a_bad_row_unless_the_file_ends_in_it(project, warehouse):
    warehouse.execute("CREATE TABLE t (id integer)")
    content = '{"id": 0\n{"id": 1}\n{"id": "x"}\n[2]\n{"id": 3}\n{"id": 4'
    write(project, "a.json", content)
    keys = {"json": "a.json", "bad_rows": "rejects"}
    assert_says(load(project, warehouse, expect=1, **keys), "a.json:6")
    write(project, "a.json", content + "}")
    load(project, warehouse, **keys)
    assert warehouse.column("SELECT id FROM t") == [1, 3, 4]
    assert warehouse.rows("SELECT line, text FROM rejects") == [
        (1, '{"id": 0'), (3, '{"id": "x"}'), (4, "[2]")]


@pytest.mark.parametrize("layout", ["lines", "array"])
def test_rows_may_straddle_any_boundary(project, sqlite_warehouse, rng, layout):
    rows = [(n, rng.choice('🎉"\\}') * (700_000 if n == 3000 else rng.randrange(60)))
            for n in range(5000)]
    items = [{"id": n, "v": v} for n, v in rows]
    write(project, "a.json", json.dumps(items, ensure_ascii=False) if layout == "array"
          else "\n".join(map(json.dumps, items)))
    load(project, sqlite_warehouse, json="a.json", create=True)
    assert sqlite_warehouse.rows("SELECT * FROM t") == rows


def test_an_answer_with_none_of_the_columns_replaces_nothing(project, sqlite_warehouse):
    keys = {"json": "a.json", "create": True, "write": "replace", "new_columns": "ignore",
            "file_column": "f"}
    project.write("a.json", '{"id": 1}')
    load(project, sqlite_warehouse, **keys)
    project.write("a.json", '{"error": "rate limit"}')
    assert_says(load(project, sqlite_warehouse, 2, expect=1, **keys), "no column of the table")
    assert sqlite_warehouse.column("SELECT id FROM t") == [1]
