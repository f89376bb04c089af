"""Exports: one whole file for each window, with the query's exact values."""

import csv
import gzip
import hashlib
import json
import os
import shutil
import time
from decimal import Decimal

import pytest

from ledger import day, entry
from loading import assert_says, on, on_all_warehouses, series
from shop import noon

WINDOW = "WHERE ts >= :window_begin AND ts < :window_end"
SALES = f"SELECT id FROM sales {WINDOW} ORDER BY id"
DAILY = "out/sales_{window_begin:%F}.csv"


def fill(warehouse, *days):
    """One sale at noon of each day, whose id is the day's number."""
    warehouse.execute("CREATE TABLE sales (id integer, ts timestamp)")
    add(warehouse, *((n, n) for n in days))


def add(warehouse, *sales):
    warehouse.insert("sales", [(n, noon(when)) for n, when in sales])


def plan(project, warehouse, *others, top="", **keys):
    keys = {"name": "out", "query": SALES, "export": DAILY, **keys}
    if ".csv" in keys["export"]:
        keys.setdefault("formulas", "keep")
    project.plan(warehouse, *others, entry("fact", **keys), top=top)


def run(project, until, expect=0):
    return project.run("run", "--until", day(until), expect=expect).stderr


def files(project):
    """The ids in each file of `out`, hidden ones too, by the day of the month in its name."""
    return {path.name.removeprefix("sales_2020-01-").removesuffix(".csv"):
            [int(line) for line in path.read_text().split()[1:]]
            for path in (project.folder / "out").glob("*")}


@on_all_warehouses
def test_each_window_gets_a_file_also_without_rows(project, warehouse):
    fill(warehouse, 0, 2)
    plan(project, warehouse, top='max_window = "1d"\nalign = "1d"')
    assert "warning" not in project.run("check").stderr
    run(project, 3)
    assert files(project) == {"01": [0], "02": [], "03": [2]}
    first = project.folder / "out" / "sales_2020-01-01.csv"
    assert first.read_bytes() == b"id\n0\n"
    note = f"out/{first.name} sha256:{hashlib.sha256(first.read_bytes()).hexdigest()}"
    assert [event["rows"] for event in project.events() if event.get("note") == note] == [1]
    assert note in project.run("show", 1, "--step", "fact/out").stdout

    shutil.rmtree(project.folder / "out")
    run(project, 3)
    project.run("prepare")
    assert not (project.folder / "out").exists()


def test_a_window_of_no_length_gets_no_file(project, sqlite_warehouse):
    fill(sqlite_warehouse, 0)
    project.plan(sqlite_warehouse,
                 entry("procedure", name="out", query=SALES, export=DAILY, formulas="keep"))
    project.run("prepare")
    assert files(project) == {}
    run(project, 1)
    project.run("prepare")
    assert files(project) == {"01": [0]}


@on_all_warehouses
def test_time_that_runs_again_is_cut_as_before(project, warehouse):
    fill(warehouse, 0, 1, 2, 3)
    plan(project, warehouse)
    for until in (2, 3, 4):
        run(project, until)
    add(warehouse, (10, 0), (12, 2), (13, 3))
    project.run("restate", "fact/out", "--from", day(1), "--to", day(3))
    assert files(project) == {"01": [0, 1, 10], "03": [2, 12], "04": [3]}

    shutil.rmtree(project.state)
    project.run("reset", "--yes")
    run(project, 5)
    assert files(project) == {"01": [0, 1, 10], "03": [2, 12], "04": [3, 13], "05": []}

    shutil.rmtree(project.folder / "out")
    project.run("reset", "--yes")
    run(project, 5)
    assert files(project) == {"01": [0, 1, 2, 3, 10, 12, 13]}


def test_an_export_downstream_is_restated_and_keeps_its_files_when_renamed(project, warehouse):
    fill(warehouse, 0, 1)
    warehouse.execute("CREATE TABLE kept (id integer, ts timestamp)")
    keep = entry("fact", name="keep", sql=f"INSERT INTO kept SELECT * FROM sales {WINDOW}",
                 clear=f"DELETE FROM kept {WINDOW}")
    plan(project, warehouse, keep, query=SALES.replace("sales", "kept"))
    run(project, 1)
    run(project, 2)
    add(warehouse, (11, 1))
    plan(project, warehouse, keep, query=SALES.replace("sales", "kept"), name="new", was="out")
    run(project, 2)
    project.run("restate", "fact/keep", "--from", day(0), "--downstream")
    assert files(project) == {"01": [0], "02": [1, 11]}


def test_after_a_reset_an_old_file_waits_for_all_of_its_rows(project, sqlite_warehouse):
    fill(sqlite_warehouse, 0, 1, 2)
    keep = entry("fact", name="keep", query=f"SELECT * FROM sales {WINDOW}", into="kept",
                 create=True)
    plan(project, sqlite_warehouse, keep, query=SALES.replace("sales", "kept"))
    run(project, 3)
    add(sqlite_warehouse, (10, 0))
    project.run("reset", "--yes")
    run(project, 1)
    assert files(project) == {"01": [0, 1, 2]}
    run(project, 4)
    assert files(project) == {"01": [0, 1, 2, 10], "04": []}


def test_a_staging_table_fills_only_the_file_of_its_window(project, sqlite_warehouse):
    fill(sqlite_warehouse, 0, 1)
    stage = entry("fact", name="stage", query=SALES, into="staged", create=True, write="replace")
    plan(project, sqlite_warehouse, stage, query="SELECT id FROM staged")
    run(project, 1)
    run(project, 2)
    add(sqlite_warehouse, (11, 1))
    project.run("restate", "fact/stage", "fact/out", "--from", day(1))
    assert files(project) == {"01": [0], "02": [1, 11]}
    log = project.run("restate", "fact/stage", "fact/out", "--from", day(0), expect=1).stderr
    assert_says(log, "sales_2020-01-01.csv is the file of the window", "one file's window at a")
    assert files(project) == {"01": [0], "02": [1, 11]}


@on_all_warehouses
def test_two_windows_never_share_a_name(project, warehouse):
    fill(warehouse, 0)
    plan(project, warehouse)
    assert_says(project.run("check").stderr, "two windows of `fact/out` could both be named")
    run(project, 0.75)
    (project.folder / "out" / "sales_2020-01-01.csv").unlink()  # its reader has taken it
    shutil.rmtree(project.state)
    assert_says(run(project, 1, expect=1), "would get the same name", "%H%M%S")
    plan(project, warehouse, export="out/{window_begin}.csv")
    run(project, 1)
    assert files(project) == {"20200101T180000Z": []}


def test_a_file_of_anyone_else_stays(project, sqlite_warehouse):
    fill(sqlite_warehouse, 0)
    project.write("out/sales_2020-01-01.csv", "id\n7\n")
    plan(project, sqlite_warehouse)
    assert_says(run(project, 1, expect=1), "no record that this step wrote it")
    assert files(project) == {"01": [7]}

    shutil.rmtree(project.folder / "out")
    projects = [entry("projects", name=name) for name in "ab"]
    plan(project, sqlite_warehouse, *projects, name="each", each_project=True)
    assert_says(run(project, 1, expect=1), "is a file of `fact/a/each`")


def test_names_take_vars_projects_and_the_plans_zone(project, sqlite_warehouse):
    fill(sqlite_warehouse, 0)
    plan(project, sqlite_warehouse, '[vars]\nto = "there"', entry("projects", name="a"),
         each_project=True, export="{to}/{project}/{window_begin:%Y/%d_%H}-{window_end}.jsonl.gz",
         top='timezone = "Asia/Tokyo"')
    run(project, 1)
    path = project.folder / "there/a/2020/01_09-20200102T000000Z.jsonl.gz"
    assert gzip.decompress(path.read_bytes()) == b'{"id":0}\n'


@pytest.mark.parametrize("keys, words", [
    ({"export": "out/latest.csv"}, "would give every window the same name"),
    ({"export": "{window_end}.xlsx"}, "must end in .csv"),
    ({"export": "{window_end}.parquet.gz"}, "must end in .csv"),
    ({"export": "{window_end.csv"}, "has a brace"),
    ({"export": "{window_end}{who}.csv"}, "has {who}, which is not"),
    ({"export": "${OUT}/{window_end}.csv"}, "put that in `[vars]`"),
    ({"export": "{window_end}.jsonl", "formulas": "keep"}, "only for an export to CSV"),
    ({"into": "t"}, "`into` cannot go with `export`"),
    ({"key": "id"}, "`key` cannot go with `export`"),
    ({"newest_by": "id"}, "`newest_by`"),
    ({"bad_rows": "t"}, "`bad_rows`"),
])
def test_mistakes_in_the_plan(project, sqlite_warehouse, keys, words):
    plan(project, sqlite_warehouse, **keys)
    assert_says(run(project, 1, expect=2), words, "windlass.toml:")


def test_a_csv_export_must_choose_for_formulas(project, sqlite_warehouse):
    project.plan(sqlite_warehouse, entry("fact", name="out", query=SALES, export=DAILY))
    assert_says(run(project, 1, expect=2), 'must say `formulas = "escape"`')


@on_all_warehouses
@pytest.mark.parametrize("formulas, mark", [("escape", "'"), ("keep", "")])
def test_formulas_change_only_text(project, warehouse, formulas, mark):
    texts = ["=1+1", "+1", "-1", "@a", "\t=a", " =a", '=a,"b"\nc']
    warehouse.execute("CREATE TABLE t (n integer, d decimal(4,1), f float, x text)")
    warehouse.insert("t", [(-n - 1, -1.5, -2.5, text) for n, text in enumerate([*texts, "a;=b"])])
    plan(project, warehouse, query='SELECT n, d, f, x, 1 AS "=h" FROM t ORDER BY n DESC',
         formulas=formulas)
    run(project, 1)
    text = (project.folder / "out" / "sales_2020-01-01.csv").read_text()
    header, *rows = csv.reader(text.splitlines(keepends=True))
    assert header == ["n", "d", "f", "x", f"{mark}=h"]
    assert [row[:4] for row in rows[:-1]] == [[str(-n - 1), "-1.5", "-2.5", mark + text]
                                              for n, text in enumerate(texts)]
    assert '"a;=b"' in text


AWKWARD = r"""
    CREATE TABLE t (id integer, big bigint, exact numeric, price numeric(12,2), f float8, r real,
                    yes boolean, x text, bytes bytea, day date, clock time, local timestamp,
                    instant timestamptz, doc jsonb, u uuid, span interval, list integer[]);
    INSERT INTO t VALUES
      (1, 9223372036854775807, 12345678901234567890.123456789, -0.10, 1, 0.1, true,
       E'é "q",\\ \n\r\t\x01 😀', '\x00ff', '0001-01-01', '23:59:59.999999',
       '2020-03-29 02:30:00.000001', '2020-10-25 02:30:00.5+02',
       '{"a": [1.10, 99999999999999999999]}', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
       '1 mon -1 day 00:00:00.000001', '{1,NULL}'),
      (2, -9223372036854775808, 0, 0, 'NaN', '-Infinity', false, '', '', '9999-12-31', '00:00',
       '9999-12-31', '1970-01-01 00:00+00', '"text"', NULL, '0', '{}'),
      (3, NULL, NULL, NULL, 5e-324, NULL, NULL, ' 007 ', NULL, NULL, NULL, NULL, NULL, NULL, NULL,
       NULL, NULL),
      (4, NULL, NULL, NULL, '-0', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
       NULL, NULL);
    CREATE TABLE back (LIKE t)"""


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "jsonl", "jsonl.gz", "parquet"])
def test_values_come_back_equal(project, postgres_warehouse, ending):
    postgres_warehouse.execute(AWKWARD)
    action = ending.removesuffix(".gz").removesuffix("l")
    project.plan(postgres_warehouse,
                 entry("fact", name="out", query="SELECT * FROM t",
                       export=f"out/{{window_end}}.{ending}",
                       **({"formulas": "keep"} if action == "csv" else {})),
                 entry("fact", name="back", into="back", **{action: "out/*"}),
                 options='timezone = "Europe/Paris"')
    run(project, 1)
    # Only Parquet gives all of a column's numbers one scale.
    whole = "SELECT (to_jsonb(t) || jsonb_build_object('exact', trim_scale(exact), 'f', f::text))"
    assert (postgres_warehouse.column(f"{whole}::text FROM back t ORDER BY id")
            == postgres_warehouse.column(f"{whole}::text FROM t ORDER BY id"))


def test_json_lines_have_jsons_own_types(project, postgres_warehouse):
    postgres_warehouse.execute(AWKWARD)
    plan(project, postgres_warehouse, export="{window_end:%d}.jsonl",
         query="SELECT big, exact, f, yes, x, doc, E'[1,\\n2]'::json AS j FROM t ORDER BY id")
    run(project, 1)
    rows = [json.loads(line, parse_float=Decimal)
            for line in (project.folder / "02.jsonl").read_text().split("\n")[:-1]]
    assert rows[0] == {"big": 2 ** 63 - 1, "exact": Decimal("12345678901234567890.123456789"),
                       "f": Decimal("1.0"), "yes": True, "x": 'é "q",\\ \n\r\t\x01 😀',
                       "doc": {"a": [Decimal("1.10"), 10 ** 20 - 1]}, "j": [1, 2]}
    assert [rows[1]["f"], rows[3]["x"]] == ["NaN", None]


def test_a_source_is_exported(project, sqlite_warehouse, postgres_warehouse):
    fill(postgres_warehouse, 0, 1)
    plan(project, sqlite_warehouse, f'[sources.s]\nurl = "{postgres_warehouse.url}"', source="s",
         lookback="1d", export="out/sales_{window_end:%F}.csv")
    run(project, 1)
    run(project, 2)
    assert files(project) == {"02": [0], "03": [0, 1]}


@pytest.mark.parametrize("keys, words", [
    ({"checks": "SELECT 1 FROM sales"}, "check"),
    ({"query": "SELECT id, id FROM sales"}, "has the column `id` twice"),
    ({"query": "SELECT CAST(x'ff' AS text) AS x"}, "row 1 of the query: the value of column `x`"),
    ({"query": "SELECT abs(-9223372036854775807 - id) AS n FROM sales"}, "overflow"),
])
def test_a_failed_step_leaves_no_file(project, sqlite_warehouse, keys, words):
    fill(sqlite_warehouse, 0, 1)
    plan(project, sqlite_warehouse, **keys)
    assert_says(run(project, 2, expect=1), words)
    assert files(project) == {}
    plan(project, sqlite_warehouse)
    run(project, 2)
    assert files(project) == {"01": [0, 1]}


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
def test_a_file_that_cannot_be_written_whole_does_not_appear(project, postgres_warehouse, ending):
    plan(project, postgres_warehouse, export=f"out/{{window_end}}.{ending}",
         query=f"SELECT md5(n::text) AS x FROM {series(postgres_warehouse, 60000)}")
    log = project.run("run", "--until", day(1), expect=1,
                      under=["prlimit", "--fsize=1000000"]).stderr
    assert_says(log, "File too large")
    assert files(project) == {}


def test_the_file_is_on_disk_before_the_receipt_commits(project, postgres_warehouse):
    fill(postgres_warehouse, 0)
    plan(project, postgres_warehouse)
    project.run("run", "--until", day(1), under=[
        "strace", "-f", "-y", "-s", "200", "-o", "calls", "-e", "fsync,/^rename,sendto"])
    calls = (project.folder / "calls").read_text().splitlines()
    at, = (i for i, call in enumerate(calls) if "rename" in call and "sales_" in call)
    assert "fsync" in calls[at - 1] and "/out/.windlass-" in calls[at - 1]
    assert "fsync" in calls[at + 1] and "/out>" in calls[at + 1]
    query = max(i for i, call in enumerate(calls[:at]) if "FROM sales" in call)
    assert at < min(i for i, call in enumerate(calls) if i > query and "COMMIT" in call)


@on("sqlite", "postgres", "duckdb")
def test_kills_lose_and_double_nothing(project, warehouse, rng, long):
    rows, kills = 300, 170 if long else 5
    warehouse.execute(f"""
        CREATE TABLE sales AS SELECT n AS id FROM {series(warehouse, rows)}""")
    plan(project, warehouse, export="out/{window_begin}-{window_end}.jsonl.gz",
         query="SELECT id, :window_begin AS since FROM sales", top='max_window = "1h"')
    out = project.folder / "out"
    whole, names = set(), set()

    def read():
        for path in out.glob("[!.]*"):
            version = (path.name, path.stat().st_ino, path.stat().st_mtime_ns)
            if version not in whole:
                lines = gzip.decompress(path.read_bytes()).splitlines()
                assert [json.loads(line)["id"] for line in lines] == list(range(1, rows + 1))
                whole.add(version)
                names.add(path.name)

    for _ in range(kills):
        process = project.start("run", "--until", day(2000))
        process.wait_until(lambda: len(list(out.glob("[!.]*"))) > len(names), "a new file")
        time.sleep(rng.uniform(0, 0.03))
        assert process.kill().returncode == -9
        read()
        if rng.random() < 0.1:
            shutil.rmtree(project.state)
    end = (len(os.listdir(out)) + 2) / 24
    run(project, end + 1e-7)
    read()
    edges = [name.removesuffix(".jsonl.gz").split("-") for name in sorted(os.listdir(out))]
    begins, ends = zip(*edges)
    assert begins == ("20200101T000000Z", *ends[:-1])
    assert ends[-1] == day(end + 1e-7).replace("-", "").replace(":", "")
