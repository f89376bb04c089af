"""Vendors' files: odd layouts, types, bad rows, corrections, and the order they came in."""

import bz2
import gzip
import shutil
import time
from datetime import date, datetime
from decimal import Decimal

import pytest

from ledger import day, entry
from loading import assert_says, load, on, on_each_driver, write

PEOPLE = [("1", "Ann", "Oslo"), ("2", "Bob", "Rome")]
CLEAN = "id,name,city\n1,Ann,Oslo\n2,Bob,Rome\n"
LAYOUTS = {
    "sep": ("sep=;\r\n" + CLEAN.replace(",", ";"), {}),
    "title": ("People, by city\n\n" + CLEAN.replace(",", "\t"), {}),
    "padded title": ("People,,\nMade,2020-01-01,\n,,\n" + CLEAN, {}),
    "comment": ("# people\n" + CLEAN, {}),
    "counted title": ("a,b,c\n" + CLEAN, {"skip_header": 1}),
    "header ends in a comma": (CLEAN.replace("city", "city,"), {}),
    "rows end in a comma": ("id,name,city\n1,Ann,Oslo,\n2,Bob,Rome,\n", {}),
    "comma and space": (CLEAN.replace(",", ", ").replace("Bob", '"Bob"'), {}),
    "footer": (CLEAN + '\nTotal: "2\n\n', {"skip_footer": 2}),
    "no header": ("1|Ann|Oslo\n2|Bob|Rome", {"columns": ["id", "name", "city"]}),
    "another quote": (CLEAN.replace("Ann", "'Ann'"), {"quote": "'"}),
    "joined files": (CLEAN.replace("2,", "id,name,city\n2,") + "\x1a", {}),
    "padded gzip": (gzip.compress(CLEAN.encode()) + bytes(512), {}),
    "UTF-8 that says so": ("\ufeff" + CLEAN, {"encoding": "WINDOWS-1252"}),
    "a decoder that waits": (CLEAN[:-1], {"encoding": "WINDOWS-1258"}),
}


@pytest.mark.parametrize("create", [False, True])
@pytest.mark.parametrize("way", LAYOUTS)
def test_layouts_give_the_same_table_made_or_not(project, sqlite_warehouse, way, create):
    content, keys = LAYOUTS[way]
    if not create:
        sqlite_warehouse.execute("CREATE TABLE t (id text, name text, city text)")
    write(project, "a.csv", content)
    load(project, sqlite_warehouse, csv="a.csv", create=create, **keys)
    assert sqlite_warehouse.rows("SELECT id, name, city FROM t") == PEOPLE


def test_a_total_that_fits_the_table_gets_a_warning(project, sqlite_warehouse):
    write(project, "a.csv", "city,n\nOslo,1\nTotal,1\n")
    assert_says(load(project, sqlite_warehouse, csv="a.csv", create=True), "line 3", "skip_footer")


@pytest.mark.parametrize("form, content, warns", [
    ("csv", "a,b\n1,2\n,\n3,4\n", True), ("csv", "a\n1\n\n3\n", True),
    ("csv", "a,b\n1,2\n\n3,4\n,\n,\n", False), ("json", '{"a": 1}\n{}\n{"a": 3}', True)])
def test_a_row_without_values_gets_a_warning(project, sqlite_warehouse, form, content, warns):
    write(project, "a", content)
    log = load(project, sqlite_warehouse, create=True, types="infer", **{form: "a"})
    assert ("which are not loaded: 1 of them" in log) == warns and ("not loaded" in log) == warns
    assert sqlite_warehouse.column("SELECT a FROM t") == [1, 3]


def test_a_date_format_passes_over_nothing(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (at timestamp)")
    write(project, "a.csv", "at\n2020-03-04 10:00 PST\n")
    keys = {"csv": "a.csv", "options": 'timezone = "Asia/Tokyo"'}
    for form, code, words in [("%d/%m", 2, "no year"), ("%F %H:%M %p", 2, "%I"),
                              ("%F %H:%M %Z", 1, "is not a date of the form")]:
        assert_says(load(project, sqlite_warehouse, expect=code, date_format=form, **keys), words)
    write(project, "a.csv", "at\n2020-03-04 10:00 UTC\n")
    load(project, sqlite_warehouse, date_format="%F %H:%M %Z", **keys)
    assert sqlite_warehouse.column("SELECT at FROM t") == ["2020-03-04 19:00:00"]


@pytest.mark.parametrize("form, content", [("csv", "id\n{}\n"), ("json", '{{"id": {}}}')])
def test_a_later_code_is_not_taken_for_a_number(project, sqlite_warehouse, form, content):
    keys = {form: "in/*", "create": True, "types": "infer"}
    write(project, "in/1", content.format(1))
    load(project, sqlite_warehouse, **keys)
    for code in "007", "+47", "12E3":
        write(project, "in/2", content.format(f'"{code}"'))
        assert_says(load(project, sqlite_warehouse, 2, expect=1, **keys), code, "could be a code")
    load(project, sqlite_warehouse, 2, **{form: "in/*"})
    assert sqlite_warehouse.column("SELECT id FROM t") == [1, 12000]


@on_each_driver
def test_clear_waits_for_the_table_that_create_makes(project, warehouse):
    warehouse.execute("CREATE TABLE other (n integer); INSERT INTO other VALUES (1)")
    actions = {"a": {"csv": "*.csv"}, "b": {"query": "SELECT '1' AS id"},
               "c": {"program": "cat 1.csv", "format": "csv"}}
    project.plan(warehouse, *(
        entry("fact", name=name, into=name, create=True, **keys,
              clear=[f"DELETE FROM {name}", *["DELETE FROM other"] * (name == "a")])
        for name, keys in actions.items()))
    for until in 1, 2:
        write(project, f"{until}.csv", "id\n1" + "\n" * until)
        project.run("run", "--until", day(until))
        assert [warehouse.column(f"SELECT * FROM {table}") for table in [*actions, "other"]] == [
            ["1"], ["1"], ["1"], []]


def test_without_quoting_a_quote_is_text(project, sqlite_warehouse):
    write(project, "a.csv", 'id\tsize\n1\t"5\n2\t3" disk\n')
    load(project, sqlite_warehouse, csv="a.csv", create=True, quote="")
    assert sqlite_warehouse.column("SELECT size FROM t") == ['"5', '3" disk']


def test_what_could_be_read_two_ways_or_is_damaged_is_refused(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (name text, type text, amount numeric)")
    packed = gzip.compress(b"name\na\n")
    for content, keys, part in [
            ("name,Colour,Size\na,red,1\ntype,amount,2\n", {"new_columns": "ignore"},
             "`skip_header = 0` or `skip_header = 2`"),
            ("name;amount\na;-1.200\n", {}, "could be -1.200 or -1200"),
            ("name,type\na,b\nc,d\ne,f,\n", {}, "one too many"),
            ("name,type\na,b\nc", {"bad_rows": "r"}, "a.csv:3"),
            (packed + b"\0" + packed[1:], {}, "gzip data is damaged at byte"),
            (packed + b"more", {}, "gzip data is damaged"),
            ("name,type\na,b\ntype,name\nc,d\n", {"bad_rows": "r"}, "in another order"),
            ("name,type\na,b\nSum,1\n" * 2, {"skip_footer": 1}, "a footer may stand above it"),
            (bz2.compress(b"name\na\n"), {}, "not with gzip"),
            (b"PK\3\4...", {}, "workbook"),
            ("tags\na|b\nc|d\n", {"into": "u", "create": True}, "skip_header"),
            (",".join(f"c{n}" for n in range(40000)), {"into": "u", "create": True}, "32767"),
            (",".join(f"c{n}" for n in range(5000)), {"into": "u", "create": True}, "4096")]:
        write(project, "a.csv", content)
        assert_says(load(project, sqlite_warehouse, expect=1, csv="a.csv", **keys), "a.csv", part)
    assert sqlite_warehouse.rows("SELECT * FROM t") == []
    write(project, "a.csv", "name;amount\na;-1.200\nb;0.5\n")
    load(project, sqlite_warehouse, csv="a.csv")
    assert sqlite_warehouse.column("SELECT amount FROM t") == [-1.2, 0.5]


@on_each_driver
def test_inferred_types_hold_every_value_of_every_file(project, warehouse):
    header = "id,zip,code,price,big,ok,day,at,nothing\n"
    big = "1" * 25
    write(project, "1.csv", header + f"1,123,12E3,5,{big},TRUE,2020-03-25,2020-03-25,\n")
    write(project, "2.csv", header + "2,007,1,-0.25,1,false,NA,2020-03-25T09:30:00,\n")
    load(project, warehouse, csv="*.csv", create=True, types="infer", null="NA")
    first, second = warehouse.rows("SELECT * FROM t ORDER BY id")
    assert first[:4] + first[5:6] == (1, "123", "12E3", 5, True)
    assert Decimal(first[4]) == Decimal(big)
    assert second[:4] + second[5:7] == (2, "007", "1", -0.25, False, None)
    times = (date(2020, 3, 25), datetime(2020, 3, 25, 9, 30))
    as_text = tuple(map(str, times))
    assert (first[6], second[7]) == (as_text if warehouse.kind == "sqlite" else times)


@on("sqlite", "postgres", "mariadb", "mysql")
def test_bad_rows_go_to_their_table_up_to_the_limit(project, warehouse):
    warehouse.execute("CREATE TABLE t (id integer PRIMARY KEY, v varchar(9) NOT NULL)")
    good = "".join(f"{n},a\n" for n in range(1, 3001))
    write(project, "a.csv",
          f'id,v\n{good}x,"b\nc"\n7,twice\n0\n0,\n0,a"b\n'.encode() + b"0,\xe9\n0,z")
    keys = {"csv": "a.csv", "bad_rows": "rejects"}
    assert_says(load(project, warehouse, expect=1, max_bad_rows=5, **keys), "`max_bad_rows`")
    assert warehouse.value("SELECT count(*) FROM t") == 0
    assert_says(load(project, warehouse, max_bad_rows=6, **keys), "6 rows did not fit")
    for _ in range(2):
        assert warehouse.rows("SELECT count(*), max(v) FROM t") == [(3001, "z")]
        assert warehouse.rows("SELECT file, line, text FROM rejects ORDER BY line") == [
            ("a.csv", line, text) for line, text in [
                (3002, 'x,"b\nc"'), (3004, "7,twice"), (3005, "0"), (3006, "0,"), (3007, '0,a"b'),
                (3008, "0,\\xe9")]]
        project.run("reset", "--yes")
        project.run("run", "--until", day(1))
    assert "not a number" in warehouse.value("SELECT cause FROM rejects WHERE line = 3002")
    warehouse.execute("DROP TABLE rejects")
    load(project, warehouse, 2, **keys)
    assert warehouse.rows("SELECT * FROM rejects") == []


@on_each_driver
def test_new_content_replaces_its_files_rows(project, warehouse):
    def loaded(until):
        load(project, warehouse, until, csv="*.csv", create=True, file_column="_file")
        return warehouse.rows("SELECT id, _file FROM t ORDER BY id")

    now = write(project, "now.csv", "id\n1\n2\n")
    write(project, "other.csv", "id\n9\n")
    assert loaded(1) == [("1", "now.csv"), ("2", "now.csv"), ("9", "other.csv")]
    write(project, "now.csv", "id\n3\n")
    shutil.rmtree(project.state)
    assert loaded(2) == [("3", "now.csv"), ("9", "other.csv")]
    now.rename(now.with_name("old.csv"))
    write(project, "now.csv", "id\n1\n2\n")
    write(project, "other.csv", "id\n")
    rows = [("1", "now.csv"), ("2", "now.csv"), ("3", "old.csv")]
    assert loaded(3) == rows
    warehouse.execute("DELETE FROM t WHERE id = '1'")
    project.run("restate", "t", "--from", day(0))
    assert loaded(4) == rows


@pytest.mark.parametrize("keys", [{}, {"file_column": "f"}, {"key": "id"}, {"write": "replace"}])
def test_a_file_whose_record_is_lost_does_not_load_again(project, sqlite_warehouse, keys):
    def run(until, **more):
        return load(project, sqlite_warehouse, until, csv="*.csv", create=True, **keys, **more)

    first = write(project, "1.csv", "id,v\n1,old\n")
    run(1)
    write(project, "2.csv", "id,v\n1,new\n")
    run(2)
    rows = sqlite_warehouse.rows("SELECT * FROM t")
    sqlite_warehouse.execute("DELETE FROM windlass_files WHERE name = '1.csv'")
    shutil.rmtree(project.state)
    assert_says(run(3, expect=1), "could load 1.csv into `t` again")
    first.unlink()
    assert_says(run(3), "has lost 1 of this step's rows")
    assert sqlite_warehouse.rows("SELECT * FROM t") == rows
    write(project, "3.csv", "id,v\n3,third\n")
    assert "lost" not in run(4)
    assert "third" in sqlite_warehouse.column("SELECT v FROM t")


@pytest.mark.parametrize("form, header, row, pack", [
    ("csv", "People\nid\n", "{}\n", bytes), ("json", "", '{{"id": {}}}\n', gzip.compress)])
def test_a_file_that_grows_and_is_renamed_does_not_load_twice(project, sqlite_warehouse, form,
                                                              header, row, pack):
    def content(*ids):
        return (header + "".join(map(row.format, ids))).encode()

    def run(until, **more):
        return load(project, sqlite_warehouse, until, **{form: "in/*"}, **more)

    sqlite_warehouse.execute("CREATE TABLE t (id integer)")
    # Every file begins like one without rows.
    without_rows = write(project, "in/none", content())
    run(1)
    without_rows.unlink()
    many = range(30000)
    write(project, "in/log", content(*many))
    run(2)
    write(project, "in/log", "")
    write(project, "in/log.1", pack(content(*many, -1)))
    assert_says(run(3, expect=1), "in/log.1 begins with all that in/log had")
    write(project, "in/log.1", content(-1))
    assert "begins with" not in run(3)
    assert sqlite_warehouse.column("SELECT id FROM t") == [*many, -1]

    copy = write(project, "in/copy", content(-1, -2))
    assert_says(run(4), "in/copy begins with all that in/log.1 had")
    copy.unlink()
    write(project, "in/news", b"\n" + content(-1, -2, -3))
    write(project, "in/same", content(-1, -2) + b"\n")
    assert "begins with" not in run(5)
    assert sqlite_warehouse.column("SELECT id FROM t WHERE id < 0") == [
        -1, -1, -2, -1, -2, -3, -1, -2]


def test_an_empty_line_before_the_first_row_says_that_all_are_new(project, sqlite_warehouse):
    keys = {"csv": "*.csv", "create": True, "skip_header": 1, "columns": ["code"]}
    old = write(project, "a.csv", "Order code\nA\n")
    load(project, sqlite_warehouse, **keys)
    old.unlink()
    write(project, "b.csv", "Order code\nA\nB\n")
    assert_says(load(project, sqlite_warehouse, 2, expect=1, **keys), "before its first row")
    write(project, "b.csv", "Order code\n\nA\nB\n")
    load(project, sqlite_warehouse, 2, **keys)
    assert sqlite_warehouse.column("SELECT code FROM t") == ["A", "A", "B"]


def test_a_grown_file_loads_into_a_table_that_was_emptied(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (id integer)")
    project.plan(sqlite_warehouse, entry("fact", name="wipe", sql="DELETE FROM t"),
                 entry("fact", name="t", csv="*.csv", into="t"))
    old = write(project, "a.csv", "id\n1\n")
    project.run("run", "--until", day(1))
    old.unlink()
    write(project, "b.csv", "id\n1\n2\n")
    project.run("run", "--until", day(2))
    assert sqlite_warehouse.column("SELECT id FROM t") == [1, 2]


def test_a_grown_file_replaces_its_rows_under_its_old_name(project, sqlite_warehouse):
    keys = {"csv": "*.csv", "create": True, "file_column": "f"}
    old = write(project, "a.csv", "id\n1\n")
    load(project, sqlite_warehouse, **keys)
    new = write(project, "a.csv", "id\n1\n2\n").rename(old.with_name("b.csv"))
    assert_says(load(project, sqlite_warehouse, 2, expect=1, **keys), "its old name")
    new.rename(old)
    load(project, sqlite_warehouse, 2, **keys)
    old.rename(new)
    load(project, sqlite_warehouse, 3, **keys)
    assert sqlite_warehouse.column("SELECT id FROM t") == ["1", "2"]


def test_a_file_keeps_its_name_when_the_glob_is_spelt_anew(project, sqlite_warehouse):
    for until, pattern in enumerate(["in/*", "./in/*", f"{project.folder}/in/*"], 1):
        write(project, "in/x.csv", f"id\n{until}\n")
        load(project, sqlite_warehouse, until, csv=pattern, create=True, file_column="f")
        assert sqlite_warehouse.rows("SELECT * FROM t") == [(str(until), "in/x.csv")]


def test_rows_from_before_file_column_are_not_doubled(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (id integer, f text)")
    write(project, "a.csv", "id\n1\n")
    load(project, sqlite_warehouse, csv="a.csv")
    write(project, "a.csv", "id\n1\n2\n")
    assert_says(load(project, sqlite_warehouse, 2, expect=1, csv="a.csv", file_column="f"), "reset")
    assert sqlite_warehouse.column("SELECT id FROM t") == [1]

    log = load(project, sqlite_warehouse, 2, expect=1, csv="a.csv", file_column="new")
    sqlite_warehouse.execute(log.split("run `")[1].split("`")[0])
    project.run("reset", "fact/t", "--yes")
    load(project, sqlite_warehouse, 2, csv="a.csv", file_column="new")
    assert sqlite_warehouse.rows("SELECT id, new FROM t") == [(1, "a.csv"), (2, "a.csv")]


@on_each_driver
@pytest.mark.parametrize("index", ["PRIMARY KEY", ""])
def test_no_row_replaces_a_newer_one(project, warehouse, rng, index):
    warehouse.execute(f"CREATE TABLE t (id integer {index}, seen integer, n integer)")
    newest = {}
    keys = {"key": ["id"], "newest_by": "seen"}
    for until, count in enumerate([20, 600, 600], 1):
        rows = [(rng.randrange(300), rng.choice([None, 9, 10, 11]), until * 1000 + n)
                for n in range(count)]
        for row in rows:
            if row[0] not in newest or (row[1] or 0) >= (newest[row[0]][1] or 0):
                newest[row[0]] = row
        if until < 3:
            write(project, "a.csv",
                  "id,seen,n\n" + "".join(f"{i},{at or ''},{n}\n" for i, at, n in rows))
            load(project, warehouse, until, csv="a.csv", **keys)
        else:
            values = ", ".join(f"({i}, {at or 'NULL'}, {n})" for i, at, n in rows)
            warehouse.execute("CREATE TABLE s (id integer, seen integer, n integer)")
            warehouse.execute(f"INSERT INTO s VALUES {values}")
            load(project, warehouse, until, query="SELECT * FROM s ORDER BY n", **keys)
        assert warehouse.rows("SELECT * FROM t ORDER BY id") == sorted(newest.values())


def test_text_tells_what_is_newer_only_if_it_sorts_so(project, sqlite_warehouse):
    keys = {"csv": "*.csv", "create": True, "key": ["id"], "newest_by": "at"}
    write(project, "1.csv", "id,at\n1,2020-01-02T10:00:00Z\n1,2020-01-01T10:00:00Z\n")
    load(project, sqlite_warehouse, **keys)
    for at in "2020-01-02T11:00:00+05:00", "2020-01-02 11:00:00Z", "3/1/2020", "9":
        write(project, "2.csv", f"id,at\n1,{at}\n")
        assert_says(load(project, sqlite_warehouse, 2, expect=1, **keys), "2.csv:2", "`newest_by`")
    assert sqlite_warehouse.column("SELECT at FROM t") == ["2020-01-02T10:00:00Z"]


def test_restate_takes_files_in_the_order_they_came(project, sqlite_warehouse):
    for until, name in enumerate(["day9", "day10"], 1):
        last = write(project, f"{name}.csv", f"id,v\n1,{name}\n")
        load(project, sqlite_warehouse, until, csv="*.csv", key=["id"], create=True)
    sqlite_warehouse.execute("UPDATE t SET v = NULL")
    shutil.rmtree(project.state)
    project.run("restate", "t", "--from", day(0))
    assert sqlite_warehouse.column("SELECT v FROM t") == ["day10"]
    last.unlink()
    assert_says(project.run("restate", "t", "--from", day(0), expect=1).stderr, "day10.csv is gone")
    assert sqlite_warehouse.column("SELECT v FROM t") == ["day10"]


def test_clear_waits_for_a_new_file(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (id integer)")
    for until, (name, content, ids) in enumerate(
            [("a", "id\n1\n", [1]), ("b", "\n", [1]), ("b", "id\n2\n", [2])], 1):
        write(project, f"{name}.csv", content)
        load(project, sqlite_warehouse, until, csv="*.csv", clear="DELETE FROM t")
        assert sqlite_warehouse.column("SELECT id FROM t") == ids


@pytest.mark.parametrize("keys", [{"clear": "DELETE FROM t"}, {"write": "replace"}])
def test_staged_files_are_passed_on_once(project, sqlite_warehouse, keys):
    sqlite_warehouse.execute("CREATE TABLE t (id integer); CREATE TABLE sales (id integer)")
    project.plan(sqlite_warehouse, entry("fact", name="t", csv="*.csv", into="t", **keys),
                 entry("fact", name="sales", sql="INSERT INTO sales SELECT * FROM t"))
    for until, number in enumerate([1, 1, 2], 1):
        write(project, f"{number}.csv", f"id\n{number}\n")
        project.run("run", "--until", day(until))
    assert sqlite_warehouse.column("SELECT id FROM sales") == [1, 2]


def test_a_lost_column_and_two_snapshots_get_a_warning(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (id integer, name text, city text, own text)")
    write(project, "1.csv", CLEAN)
    assert "lacks" not in load(project, sqlite_warehouse, csv="*.csv", write="replace")
    write(project, "2.csv", "id,name\n3,Cy\n")
    write(project, "3.csv", "id,name\n4,Di\n")
    shutil.rmtree(project.state)
    assert_says(load(project, sqlite_warehouse, 2, csv="*.csv", write="replace"),
                "2.csv lacks `city`,", "2 new files together replace")


def test_values_reach_postgres_as_it_would_read_their_text(project, postgres_warehouse, rng):
    columns = ("n numeric, m numeric(12,3), r real, i smallint, d date, at timestamp(6), "
               "z timestamptz, j jsonb, b bytea, c char(3), ok boolean")
    rows = []
    for _ in range(300):
        digits = [str(rng.randrange(10 ** rng.randrange(1, 9))) for _ in range(2)]
        when = f"{rng.randrange(1, 9999):04}-02-28 23:59:{rng.randrange(60):02}.{digits[0][:6]}"
        rows.append([f"{rng.choice(['', '-', '000'])}{digits[0]}.{digits[1]}0",
                     f"-.{digits[0][:3]}", "0.1", str(rng.randrange(-32768, 32767)), when[:10],
                     when, when + "-03:30", "[1]", "\\x00ff", "a", "t"])
    rows[200][4] = "infinity"
    values = ", ".join("('" + "', '".join(row) + "')" for row in rows)
    postgres_warehouse.execute(f"CREATE TABLE t ({columns}); CREATE TABLE u ({columns}); "
                               f"INSERT INTO u VALUES {values}")
    write(project, "a.csv", "\n".join(map(",".join, rows)))
    load(project, postgres_warehouse, csv="a.csv",
         columns=[column.split()[0] for column in columns.split(", ")])
    ours, theirs = (postgres_warehouse.column(f"SELECT {t}::text FROM {t}") for t in "tu")
    assert sorted(ours) == sorted(theirs)


@pytest.mark.parametrize("kind, short, full", [("sqlite", 6, 250), ("postgres", 6, 150),
                                               ("duckdb", 3, 100)])
def test_kills_lose_and_double_no_row(project, new_database, rng, long, kind, short, full):
    """Each version of a file has 2,500 rows and a bad one, and replaces the version before it."""
    warehouse = new_database(kind)
    warehouse.execute("CREATE TABLE t (id integer, version integer, f text)")
    project.plan(warehouse, entry("fact", name="t", json="*.json", into="t", file_column="f",
                                  bad_rows="rejects"), top='align = "1ms"')
    handed = {}

    def hand_over(version):
        name = f"{rng.randrange(4)}.json"
        lines = "".join(f'{{"id": {n}, "version": {version}}}\n' for n in [*range(2500), '"x"'])
        write(project, "part", lines).rename(project.folder / name)
        handed[name] = version

    def whole_files():
        rows = warehouse.rows("SELECT f, version, count(*), count(DISTINCT id), "
                              "(SELECT count(*) FROM rejects WHERE file = f) FROM t GROUP BY 1, 2")
        assert {row[2:] for row in rows} == {(2500, 2500, 1)}
        assert len({row[0] for row in rows}) == len(rows)
        return dict(row[:2] for row in rows)

    def run_to_the_end():
        began = time.monotonic()
        project.run("run")
        took = time.monotonic() - began
        project.run("run")  # a load that was recovered may have had its files already
        assert whole_files() == handed
        return took

    hand_over(0)
    usual, kills, version = run_to_the_end(), 0, 0
    while kills < (full if long else short):
        hand_over(version := version + 1)
        run = project.start("run")
        time.sleep(usual * rng.uniform(0.1, 1))
        kills += run.kill().returncode < 0
        whole_files()
        if rng.random() < 0.1:
            usual = (usual + run_to_the_end()) / 2
    run_to_the_end()
    project.run("verify")
