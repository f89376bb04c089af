"""CSV files: each loads once, however it was saved, and nothing is guessed."""

import gzip
import hashlib
import shutil
import threading

import pytest

from ledger import day, entry
from loading import assert_says, load, on_all_warehouses, write

TABLE = "CREATE TABLE t (id integer, code varchar(9), amount numeric(8,2), day date, note text)"
CLEAN = 'id,code,amount,day,note\n1,007,1234.5,2020-03-25,"é, ""b""\nc"\n2,"",,2020-12-31, x \n'
ROWS = [(1, "007", 1234.5, "2020-03-25", 'é, "b"\nc'), (2, "", None, "2020-12-31", " x ")]


def contents(warehouse):
    return [(number, code, amount and float(amount), str(date), note)
            for number, code, amount, date, note in warehouse.rows("SELECT * FROM t ORDER BY id")]


def separated(separator):
    return CLEAN.replace(",", separator).replace(f"é{separator}", "é,")


def ended(end):
    return CLEAN.replace("\n", end).replace(f"{end}c", "\nc")


SAVED = {
    "clean": (CLEAN, {}),
    "byte-order mark": ("\ufeff" + CLEAN, {}),
    "CRLF": (ended("\r\n"), {}),
    "CR": (ended("\r"), {}),
    "semicolons": ("sep=;\n" + separated(";"), {}),
    "tabs": (separated("\t"), {}),
    "another separator": (separated("~"), {"delimiter": "~"}),
    "no last newline": (CLEAN[:-1], {}),
    "title": ('Day\nThe "best" id, of 2020,,,\n\n' + CLEAN, {}),
    "empty rows": (CLEAN.replace("\n2,", '\n\n,,,,\n  \n"","","","",""\n2,') + ",,,,\n\n", {}),
    "header": (CLEAN.replace("id,code,amount", ' ID ,"Code",AMOUNT'), {}),
    "reordered": ('note,day,id,code,amount,\n"é, ""b""\nc",2020-03-25,1,007,1234.5,\n'
                  ' x ,2020-12-31,2,"",,\n', {}),
    "dates": (CLEAN.replace("2020-03-25", "25 Mar 2020").replace("2020-12-31", "12/31/2020"), {}),
    "more dates": (CLEAN.replace("2020-03-25", "2020/3/25 12:00 AM")
                   .replace("2020-12-31", '"December 31, 2020"'), {}),
    "date format": (CLEAN.replace("2020-03-25", "25.03.20"), {"date_format": "%d.%m.%y"}),
    "numbers": (CLEAN.replace("1234.5", '" 1,234.50"').replace("\n2,", "\n+2.0,"), {}),
    "decimal comma": (separated(";").replace("1234.5", "1.234,5"), {"decimal": ","}),
    "null": (CLEAN.replace('"",,', '"",NA,'), {"null": "NA"}),
    "gzip": (gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()), {}),
    "Windows-1252": (CLEAN.encode("cp1252"), {"encoding": "WINDOWS-1252"}),
    "UTF-16": (CLEAN.encode("utf-16"), {"encoding": "UTF-16"}),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them_give_the_same_table(project, sqlite_warehouse, way):
    content, keys = SAVED[way]
    sqlite_warehouse.execute(TABLE)
    write(project, "a.csv", content)
    load(project, sqlite_warehouse, csv="a.csv", **keys)
    assert contents(sqlite_warehouse) == ROWS


REFUSED = {
    "3,a,1,03/04/2020,x": ["`day`", "03/04/2020", "date_format"],
    "3,a,1,25/03/20,x": ["`day`", "date_format"],
    "3,a,1,2021-02-29,x": ["`day`", "not a date"],
    '3,a,"1,5",,x': ["`amount`", 'decimal = ","'],
    '3,a,"1,234",,x': ["`amount`", "could be 1234 or 1.234"],
    "1.000,a,1,,x": ["`id`", "could be"],
    "3,a,1,5,,x": ["6 fields", "decimal"],
    "3,a,NA,,x": ["`amount`", "not a number", "`null`"],
    "3,a,1": ["`day` is missing"],
    '3,"a,1,,x': ["`code`", "quote is still open"],
    '3,a"b,1,,x': ["`code`", "quote"],
    "3,a,1,,\udce9": ["UTF-8", "`encoding`"],
    "3,a,1,,\0": ["NUL"],
}


def test_what_is_ambiguous_or_broken_is_refused_with_its_place(project, sqlite_warehouse):
    sqlite_warehouse.execute(TABLE)
    for row, parts in REFUSED.items():
        write(project, "a.csv", f"{CLEAN}{row}\n".encode(errors="surrogateescape"))
        assert_says(load(project, sqlite_warehouse, expect=1, csv="a.csv"), "a.csv:5", *parts)
    for content, part in [("1,2\n3,4\n", "no header"), ("id,ID\n1,2\n", "twice"),
                          ("id,more\n1,2\n", "ALTER TABLE"),
                          ("id,A Mount\n1,2\n", "the table's `amount`"),
                          ("id,\n1,2\n", "no name"),
                          (gzip.compress(CLEAN.encode())[:-4], "cut short"),
                          ('id\n"' + ("x" * 999 + "\n") * 17000, "after 16 MB"),
                          ("id\n" + "1" * 2**25, "longer than")]:
        write(project, "a.csv", content)
        assert_says(load(project, sqlite_warehouse, expect=1, csv="a.csv"), "a.csv", part)
    assert contents(sqlite_warehouse) == []


@on_all_warehouses
def test_a_row_that_the_warehouse_refuses_is_found_in_the_file(project, warehouse):
    warehouse.execute("CREATE TABLE t (id integer PRIMARY KEY, note text)")
    write(project, "a.csv",
          "title\nid,note\n" + "".join(f'{n % 2500},"a\nb"\n' for n in range(3000)))
    # DuckDB names the key, and no row.
    parts = ["a.csv: ", 'key "0"'] if warehouse.kind == "duckdb" else [f"a.csv:{3 + 2 * 2500}"]
    assert_says(load(project, warehouse, expect=1, csv="a.csv"), *parts)
    assert warehouse.rows("SELECT * FROM t") == []


@on_all_warehouses
def test_each_file_is_loaded_once(project, warehouse):
    warehouse.execute(TABLE)
    first = write(project, "in/a.csv", CLEAN)
    write(project, "in/empty.csv", "")
    load(project, warehouse, 1, csv="in/*")
    assert_says(project.run("show", 1).stdout, "in/a.csv",
                hashlib.sha256(CLEAN.encode()).hexdigest())

    first.rename(first.with_name("b.csv"))
    write(project, "in/c.csv.gz", gzip.compress(CLEAN.encode()))
    shutil.rmtree(project.state)
    load(project, warehouse, 2, csv="in/*")
    load(project, warehouse, 3, csv="in/*", name="renamed", was="t")
    assert contents(warehouse) == ROWS

    write(project, "in/b.csv", CLEAN + "3,,,,\n")
    assert_says(load(project, warehouse, 4, expect=1, csv="in/*", name="renamed"), "in/b.csv",
                "`key`")
    load(project, warehouse, 4, csv="in/*", name="renamed", key=["id"])
    assert warehouse.column("SELECT id FROM t ORDER BY id") == [1, 2, 3]

    project.run("reset", "--yes")
    project.run("run", "--until", day(5))
    assert warehouse.column("SELECT id FROM t ORDER BY id") == [1, 2, 3]


@on_all_warehouses
def test_files_load_in_name_order_and_all_or_none(project, warehouse):
    for name in "b", "C", "a":
        write(project, f"{name}.csv", f"id,v\n1,{name}\n")
    bad = write(project, "d.csv", "id,v\n,d\n")
    keys = {"csv": "*.csv", "key": ["id"], "create": True}
    assert_says(load(project, warehouse, expect=1, **keys), "d.csv:2", "`id` is NULL")
    bad.unlink()
    load(project, warehouse, **keys)
    assert warehouse.rows("SELECT * FROM t") == [("1", "b")]


def test_a_missing_file_is_an_error_and_an_empty_folder_is_not(project, sqlite_warehouse):
    sqlite_warehouse.execute(TABLE)
    assert_says(load(project, sqlite_warehouse, expect=1, csv="a.csv"), "no file matches a.csv")
    load(project, sqlite_warehouse, csv="*.csv")
    assert_says(load(project, sqlite_warehouse, expect=2, csv="*.csv", encoding="nope"), "iconv -l")


def test_a_file_that_changes_while_it_is_read_fails_the_step(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (id integer)")
    path = write(project, "a.csv", "id\n" + "1\n" * 100000)
    done = threading.Event()

    def grow():
        with open(path, "ab", buffering=0) as file:
            while not done.wait(0.001):
                file.write(b"2\n")

    writer = threading.Thread(target=grow)
    writer.start()
    try:
        log = load(project, sqlite_warehouse, expect=1, csv="a.csv")
    finally:
        done.set()
        writer.join()
    assert_says(log, "a.csv changed while it was read")
    assert sqlite_warehouse.rows("SELECT * FROM t") == []


def test_characters_and_line_ends_may_straddle_any_boundary(project, sqlite_warehouse, rng):
    sqlite_warehouse.execute("CREATE TABLE t (id integer, note text)")
    rows = [(n, "🎉" * rng.randrange(1, 4)) for n in range(30000)]
    text = "id,note\r\n" + "".join(f"{n},{note}\r\n" for n, note in rows)
    for until, encoding in enumerate(["UTF-8", "UTF-16"], 1):
        write(project, "a.csv", (text + "x,y").encode(encoding))
        assert_says(load(project, sqlite_warehouse, until, expect=1, csv="a.csv", write="replace",
                         encoding=encoding),
                    "a.csv:30002")
        write(project, "a.csv", text.encode(encoding))
        load(project, sqlite_warehouse, until, csv="a.csv", write="replace", encoding=encoding)
        assert sqlite_warehouse.rows("SELECT * FROM t") == rows


def test_a_file_that_replaces_the_table_may_go_back_to_earlier_content(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (id integer)")
    for until, number in enumerate([1, 2, 1], start=1):
        project.write("a.csv", f"id\n{number}\n")
        load(project, sqlite_warehouse, until, csv="a.csv", write="replace")
        assert sqlite_warehouse.column("SELECT id FROM t") == [number]


def test_a_keyed_file_that_goes_back_to_earlier_content_is_not_passed_over_in_silence(
        project, warehouse):
    warehouse.execute("CREATE TABLE t (id integer, n integer)")
    for until, (row, kept, warns) in enumerate(
            [("1,1", 1, False), ("1,2", 2, False), ("1,2", 2, False), ("1,1", 2, True),
             ("1,1\n", 1, False)], start=1):
        project.write("a.csv", f"id,n\n{row}\n")
        assert ("gone back" in load(project, warehouse, until, csv="a.csv", key=["id"])) == warns
        assert warehouse.column("SELECT n FROM t") == [kept]


def test_one_changed_file_does_not_replace_the_rows_of_the_others(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (id integer)")
    project.write("a.csv", "id\n1\n")
    project.write("b.csv", "id\n2\n")
    load(project, sqlite_warehouse, csv="*.csv", write="replace")
    project.write("a.csv", "id\n3\n")
    log = load(project, sqlite_warehouse, 2, expect=1, csv="*.csv", write="replace")
    assert_says(log, "a.csv", "the rows of the other files")
    assert sqlite_warehouse.column("SELECT id FROM t") == [1, 2]


def test_files_are_not_appended_once_for_each_project(project, sqlite_warehouse):
    project.plan(sqlite_warehouse, entry("projects", name="A"), entry("projects", name="B"),
                 entry("metadata", name="t", csv="a.csv", into="t"))
    assert_says(project.run("run", expect=2).stderr, "once for each project")


def test_a_discarded_windows_files_fill_its_gap(project, sqlite_warehouse):
    sqlite_warehouse.execute("CREATE TABLE t (id integer)")
    project.write("a.csv", "id\n1\n")
    load(project, sqlite_warehouse, csv="*.csv")
    project.write("b.csv", "id\ntwo\n")
    load(project, sqlite_warehouse, 2, expect=1, csv="*.csv")
    project.run("discard", "--yes")
    project.write("b.csv", "id\n2\n")
    project.run("restate", "t", "--from", day(1))
    assert sqlite_warehouse.column("SELECT id FROM t") == [1, 2]


def test_a_new_file_that_reads_like_an_old_one_gets_a_warning(new_project, new_database):
    for way, keys in enumerate([{}, {"key": "id"}, {"write": "replace"}, {"file_column": "f"}]):
        project, warehouse = new_project(f"way{way}"), new_database("sqlite")
        for until, (name, state, warns) in enumerate(
                [("1.csv", "on", False), ("2.csv", "off", False), ("1.csv.gz", "on", False),
                 ("3.csv", "on", True), ("3.csv", "on", False)], 1):
            content = f"id,state\n1,{state}\n".encode()
            write(project, name, gzip.compress(content) if name.endswith("gz") else content)
            log = load(project, warehouse, until, csv="*.csv*", create=True, **keys)
            assert ("3.csv is not loaded, since 1.csv had the same content" in log) == warns
            assert warns or "is not loaded" not in log


def test_files_without_rows_may_all_read_the_same(project, sqlite_warehouse):
    for name in "12":
        project.write(f"{name}.csv", "id,state\n")
    assert "warning" not in load(project, sqlite_warehouse, csv="*.csv", create=True)


def test_two_stars_stand_for_any_folders(project, sqlite_warehouse):
    names = ["in/0.csv", "in/a/1.csv", "in/a/[b]/c/2.csv", "away/3.csv", "in/.hidden/4.csv"]
    for number, name in enumerate(names):
        project.write(name, f"id\n{number}\n")
    (project.folder / "in/link").symlink_to("../away")
    (project.folder / "away/loop").symlink_to("../in")
    for number, pattern in enumerate(["in/**/*.csv", "in/**", "**/a/**/*.csv"], 1):
        load(project, sqlite_warehouse, number, csv=pattern, create=True, name=f"t{number}",
             into=f"t{number}")
        assert sqlite_warehouse.column(f"SELECT id FROM t{number} ORDER BY 1") == list(
            "12" if number == 3 else "0123")
        project.plan(sqlite_warehouse)
        project.run("forget", f"fact/t{number}", "--yes")


def test_reset_warns_of_files_that_are_gone(project, sqlite_warehouse):
    first, _ = (project.write(f"{n}.csv", f"id\n{n}\n") for n in (1, 2))
    load(project, sqlite_warehouse, csv="*.csv", create=True)
    first = first.rename(project.folder / "3.csv")
    load(project, sqlite_warehouse, 2, csv="*.csv", create=True)
    assert "are gone" not in project.run("reset").stderr
    first.unlink()
    assert_says(project.run("reset").stderr, "`fact/t` loses the rows", "back: 1.csv")


def test_reset_warns_if_keyed_files_came_in_another_order(project, sqlite_warehouse):
    for until, name in enumerate("bca", 1):
        project.write(f"{name}.csv", f"id,v\n1,{name}\n")
        load(project, sqlite_warehouse, until, csv="*.csv", create=True, key="id")
        assert ("older rows may win" in project.run("reset").stderr) == (name == "a")
