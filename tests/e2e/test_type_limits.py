"""Values at the limits of types that databases change without an error, and the advice on them."""

import csv
import io
import re

import pytest

from catalogs import meanings, read_columns, types_of
from ledger import day
from loading import assert_says, is_mysql, load, on

REFUSED = None
on_all_drivers = on("sqlite", "postgres", "mariadb", "mysql")

# A type, then texts and what each is in it.
LIMITS = {
    "postgres": {
        "numeric(5,2)[]": {"{1.239}": REFUSED, '{{1},{"1.2\\39"}}': REFUSED,
                           '[0:1]={ 1.230 , null}': "[0:1]={1.23,NULL}"},
        "cents[]": {"{1.239}": REFUSED, "{1e1}": "{10.00}"},
        "varchar(3)[]": {'{"abc "}': REFUSED, '{abc ,"a\\"b"}': '{abc,"a\\"b"}'},
        "real[]": {"{0.123456789}": REFUSED, "{0.1,NaN}": "{0.1,NaN}"},
        "date[]": {'{"2024-01-01 10:00"}': REFUSED, "{today}": REFUSED,
                   '{"2024-01-01 00:00",infinity}': "{2024-01-01,infinity}"},
        "timestamp[]": {'{"2024-01-01 10:00+02"}': '{"2024-01-01 08:00:00"}'},
        "timestamp(0)[]": {'{"2024-01-01 10:00:00.7"}': REFUSED},
        "daterange": {'["2024-01-01 10:00",)': REFUSED,
                      "[2024-01-01,2024-01-02]": "[2024-01-01,2024-01-03)"},
        "tsmultirange": {'{empty,(,"2024-01-01 10:00:00.0000007")}': REFUSED},
        "pair": {"(1.239,,)": REFUSED, '(1,,"12345 ")': REFUSED,
                 '(1,,"a,"")")': '(1.00,,"a,"")")'},
        "pair[]": {'{"(,\\"2024-01-01 10:00\\",)"}': REFUSED,
                   '{"(,\\"2024-01-01 00:00\\",)"}': '{"(,2024-01-01,)"}'},
        "interval": {"0.0000001 s": REFUSED, "1.1 years": REFUSED, "1.5 years": "1 year 6 mons",
                     "PT1.5M": "00:01:30", "@ 1.5 days ago": "-1 days -12:00:00",
                     "1.5": "00:00:01.5"},
        "interval day": {"1 day 23:00:00": REFUSED, "24 hours": REFUSED, "1.5": REFUSED,
                         "P1DT1M": REFUSED, "2 weeks": "14 days", "P1M": "1 mon", "3": "3 days"},
        "interval year": {"1-6": REFUSED, "1 day": REFUSED, "24 months": "2 years"},
        "interval day to minute": {"1 2:03:04": REFUSED, "1 2:03": "1 day 02:03:00"},
        "interval(0)": {"00:00:01.7": REFUSED, "1500 ms": REFUSED, "1:30.0": "00:01:30"},
        "money": {"$1.239": REFUSED, "1.239": REFUSED, "1,5": REFUSED,
                  "($1,234.50)": "-$1,234.50", "1e3": "$1,000.00"},
        "timetz(0)": {"10:00:00.7+00": REFUSED, "2024-01-01 10:00+00": REFUSED,
                      "10:00:00.0Z": "10:00:00+00"},
        "name": {"n" * 63 + "!": REFUSED},
        '"char"': {"ab": REFUSED, "é": REFUSED},
        "oid": {"-1": REFUSED, "007": "7"},
        "point": {"(0.12345678901234567891,1)": REFUSED, "1.50, 1e2": "(1.5,100)"},
        "box[]": {"{(0,0),(1,1);(0,0),(1,9007199254740993)}": REFUSED},
        "tsvector": {"a:20000": REFUSED, "b a": "'a' 'b'"},
        "hstore": {"a=>1,a=>2": REFUSED, "b=>1,a=>2": '"a"=>"2", "b"=>"1"'},
        "date": {"0044-03-15 10:00:00 BC": REFUSED, "0044-03-15 BC": "0044-03-15 BC"},
        "timestamp(0)": {"12024-01-01 10:00:00.7": REFUSED, "12024-01-01 10:00:00+02": REFUSED},
        "float8": {"1.2345e-323": REFUSED},
        "jsonb": {'{"a":1,"b":{},"a":2}': REFUSED, '[1e999,{"a/":1,"\\u0061\\/":2}]': REFUSED,
                  '{"b":{"a":"a"},"a":"\\"a\\":}"}': '{"a": "\\"a\\":}", "b": {"a": "a"}}'},
        "jsonb[]": {'{"{\\"a\\":1,\\"a\\":2}"}': REFUSED},
        "json": {'{"a":1,"a":2}': '{"a":1,"a":2}'},
    },
    "mariadb": {
        "bit(8)": {"5": "5", "256": REFUSED, "a": REFUSED},
        "bit(64)": {"18446744073709551615": "18446744073709551615"},
        "year": {"24": REFUSED, "2024.5": REFUSED, "0": "0000"},
        "enum('a','b','🎉')": {"2": REFUSED, "A": REFUSED, "a ": REFUSED, "🎉": "🎉"},
        "set('a','b')": {"3": REFUSED, "b,a": "a,b"},
        "binary(3)": {"ab": REFUSED},
        "float(7,2)": {"1.239": REFUSED, "1.25": "1.25"},
        "tinytext": {"é" * 127 + "  ": REFUSED},
        "point": {"POINT(1 2)": REFUSED},
    },
    "sqlite": {
        "ANY": {"007": REFUSED, "7": 7},
        "VARBINARY(10)": {"12e456789": b"12e456789"},
        "STRING": {"12e456789": REFUSED, " 7": REFUSED, "0.00001": REFUSED, "7 up": "7 up"},
        "UUID": {"0e462097431906509019562988736854": REFUSED},
        "POINT": {"(1,2)": "(1,2)"},
        "ENUM": {"a": "a"},
        "JSON": {"1.50": REFUSED},
    },
}


def literal(text):
    return "E'" + text.encode("unicode_escape").decode().replace("\\x", "\\u00") + "'"


@on_all_drivers
def test_what_a_type_would_change_is_refused(new_project, new_database, warehouse):
    source = new_database("postgres")
    types_of(warehouse)
    limits = LIMITS[warehouse.kind]
    if is_mysql(warehouse):
        limits = limits | {"json": {"[0.12345678901234567891]": REFUSED, "[0.10]": "[0.1]",
                                    '{"a":1,"a":2}': REFUSED}}
    kept = [(kind, text, right) for kind, texts in limits.items()
            for text, right in texts.items() if right is not REFUSED]
    columns = ", ".join(f"c{i} {kind}" for i, (kind, _, _) in enumerate(kept))
    warehouse.execute(f"CREATE TABLE t (id integer, {columns})")
    project = new_project("project")
    load(project, warehouse, source=source, query="SELECT 1 AS id, " + ", ".join(
        f"{literal(text)} AS c{i}" for i, (_, text, _) in enumerate(kept)))
    got = read_columns(warehouse, "t")
    assert [(kind, text, got[f"c{i}"][0]) for i, (kind, text, _) in enumerate(kept)] == kept

    for kind, texts in limits.items():
        warehouse.execute(f"DROP TABLE t; CREATE TABLE t (n integer, gauge {kind})")
        for text in (text for text, right in texts.items() if right is REFUSED):
            log = load(project, warehouse, until=2, expect=1, source=source,
                       query=f"SELECT 1 AS n, NULL AS gauge UNION ALL SELECT 2, {literal(text)}")
            assert_says(log, "row 2 of the query", "gauge")


def test_a_file_meets_the_same_limits(project, postgres_warehouse):
    postgres_warehouse.execute("CREATE TABLE t (a numeric(5,2)[], b money, c point)")
    for row, why in [(["{1.239}", "", ""], "rounded"), (["", "$1.239", ""], "rounded"),
                     (["", "", "(9007199254740993,1)"], "would become")]:
        text = io.StringIO()
        csv.writer(text).writerows([["a", "b", "c"], ["{1}", "1", "(1,1)"], row])
        project.write("in.csv", text.getvalue().encode())
        assert_says(load(project, postgres_warehouse, expect=1, csv="in.csv"), "line 3", why)


@pytest.mark.parametrize("source_kind, value, warehouse, column, right", [
    ("postgres", "1234.56::money", "sqlite", "numeric(12,2)", 1234.56),
    ("postgres", "(-0.05)::money", "mariadb", "decimal(5,2)", "-0.05"),
    ("postgres", "1234.5::money", "postgres", "text", "$1,234.50"),
    ("postgres", "12.50", "sqlite", "money", 12.5),
    ("postgres", "B'0101'", "postgres", "integer", "5"),
    ("postgres", "B'0101'", "mariadb", "bit(8)", "5"),
    ("postgres", "5", "mariadb", "bit(8)", "5"),
    ("postgres", "101", "postgres", "bit(3)", REFUSED),
    ("postgres", "1234567890123456.5::float8", "postgres", "numeric(20,0)", REFUSED),
    ("mariadb", "flags", "postgres", "bit(12)", "000000000101"),
    ("mariadb", "flags", "sqlite", "integer", 5),
    ("mysql", "flags", "postgres", "bit(12)", "000000000101"),
    ("postgres", "true", "mysql", "bit", "1"),
    ("sqlite", "'007'", "sqlite", "varbinary(10)", REFUSED),
    ("sqlite", "'007'", "sqlite", "ANY", REFUSED),
    ("sqlite", "'007'", "sqlite", "ANY) STRICT --", "007"),
], indirect=["warehouse"])
def test_a_value_keeps_its_meaning_in_another_type(project, new_database, source_kind, value,
                                                   warehouse, column, right):
    source = new_database(source_kind)
    source.execute("CREATE TABLE s (flags bit(12)); INSERT INTO s VALUES "
                   + ("(5)" if source.kind == "mariadb" else "(NULL)"))
    warehouse.execute(f"CREATE TABLE t (id integer, gauge {column})")
    log = load(project, warehouse, expect=int(right is REFUSED), source=source,
               query=f"SELECT 1 AS id, {value} AS gauge FROM s")
    assert read_columns(warehouse, "t")["gauge"] == ([] if right is REFUSED else [right])
    assert right is not REFUSED or "gauge" in log


@on("mysql")
def test_a_vector_is_copied_as_bytes(project, new_database, warehouse):
    source = new_database("mysql")
    vectors = warehouse.server.product == "mysql" and warehouse.value("SELECT version()") > "9"
    for database in source, warehouse:
        database.execute(f"CREATE TABLE t (id integer, v {'vector(2)' if vectors else 'blob'})")
    source.execute("INSERT INTO t VALUES (1, x'0000c03fcdcccc3d')")
    if vectors:
        for query, why in [("SELECT * FROM t", "CAST(name AS BINARY)"),
                           ("SELECT '[1, 2.5]' AS v", "is not bytes")]:
            assert why in load(project, warehouse, expect=1, source=source, query=query)
    load(project, warehouse, source=source, query="SELECT id, CAST(v AS BINARY) AS v FROM t")
    assert read_columns(warehouse, "t") == read_columns(source, "t")


def test_times_inside_an_array_change_zone_as_others_do(project, new_database, postgres_warehouse):
    postgres_warehouse.execute("CREATE TABLE t (a timestamp[])")
    load(project, postgres_warehouse, source=new_database("postgres"),
         source_options='timezone = "Asia/Tokyo"',
         query="SELECT ARRAY[timestamp '2024-01-01 10:00', NULL] AS a")
    assert postgres_warehouse.value("SELECT a::text FROM t") == '{"2024-01-01 01:00:00",NULL}'


@on("postgres", "mariadb", "mysql")
def test_a_made_table_holds_what_sqlite_keeps_against_its_types(project, sqlite_warehouse,
                                                                warehouse):
    columns = {"integer": ("1", "1.5"), "bigint": ("9007199254740993", "0.5"),
               "int": ("1", "none"), "boolean": ("1", "5"), "real": ("0.25", "n/a"),
               "date": ("2024-01-01 00:00:00", "2024-01-01 10:00:00"),
               "datetime": ("2024-01-01 10:00:00", ""), "numeric": ("1.5", "2"),
               "decimal": ("1e-40", "2")}
    sqlite_warehouse.execute("CREATE TABLE s (id integer, {})".format(
        ", ".join(f"c_{kind} {kind}" for kind in columns)))
    sqlite_warehouse.insert("s", zip((1, 2), *columns.values()))
    log = load(project, warehouse, source=sqlite_warehouse, query="SELECT * FROM s", create=True)
    assert log.count("not of its type") == len(columns) - (2 if warehouse.kind == "postgres" else 1)
    got = read_columns(warehouse, "t")
    for kind, values in columns.items():
        for sent, kept in zip(values, got[f"c_{kind}"], strict=True):
            assert meanings(sent, "other", "sqlite") & meanings(kept, "other", warehouse.kind), kind


# A column, a value that it holds, and one from PostgreSQL that it does not, with its text.
NARROW = {
    "postgres": [
        ("smallint", "7", "100000", "100000"),
        ("bigint", "7", "1.25", "1.25"),
        ("numeric(5,2)", "1.25", "12345.678", "12345.678"),
        ('varchar(3) COLLATE "POSIX" NOT NULL', "abc", "'abcd'::varchar(8)", "abcd"),
        ("varchar(3)", "abc", "'abcd'", "abcd"),
        ("real", "0.1", "0.123456789", "0.123456789"),
        ("date", "2024-01-01", "timestamp '2024-01-01 10:00'", "2024-01-01 10:00:00"),
        ("time(0)", "10:00:00", "time '10:00:00.5'", "10:00:00.5"),
        ("numeric(5,2)[]", "{1.25}", "ARRAY[1.239]", "{1.239}"),
        ("interval day", "1 day", "interval '1 hour'", "01:00:00"),
    ],
    "mariadb": [
        ("int unsigned NOT NULL DEFAULT 7 COMMENT 'it''s, kept'", "7", "-1", "-1"),
        ("decimal(5,2)", "1.25", "12345.678", "12345.678"),
        ("varchar(3) CHARACTER SET latin1 UNIQUE", "abc", "'abcd'", "abcd"),
        ("varchar(3)", "abc", "'abcd'", "abcd"),
        ("datetime", "2024-01-01 00:00:00", "timestamp '2024-01-01 10:00:00.5'",
         "2024-01-01 10:00:00.500000"),
    ],
    "sqlite": [
        ("numeric", "0.30000000000000004", "12345678901234567890.5", "12345678901234567890.5"),
        ("string", "a", "'007'", "007"),
    ],
}


def advice_in(log):
    return re.search(r"run `(ALTER TABLE .*;)`", log)[1]


def attributes(database):
    if database.kind == "sqlite":
        return None
    return database.rows(
        "SELECT is_nullable, column_default, collation_name{} FROM information_schema.columns "
        "WHERE table_name = 't' AND column_name = 'a b' AND table_schema = {}".format(
            *(("", "'public'") if database.kind == "postgres" else
              (", column_comment", "database()"))))


@on_all_drivers
def test_the_advice_on_a_misfit_makes_room_for_it(project, new_database, warehouse):
    source = new_database("postgres")
    for n, (column, old, value, text) in enumerate(NARROW[warehouse.kind]):
        warehouse.execute(f'DROP TABLE IF EXISTS t; CREATE TABLE t (id integer, "a b" {column}); '
                          f"INSERT INTO t VALUES (1, '{old}')")
        before = attributes(warehouse)
        keys = {"until": n + 1, "source": source, "query": f'SELECT 2 AS id, {value} AS "a b"'}
        warehouse.execute(advice_in(load(project, warehouse, expect=1, **keys)))
        load(project, warehouse, **keys)
        assert attributes(warehouse) == before
        assert warehouse.column(f"""SELECT id FROM t WHERE "a b" = '{old}'""") == [1] or (
            float(warehouse.value('SELECT "a b" FROM t WHERE id = 1')) == float(old))
        assert warehouse.column(f"""SELECT id FROM t WHERE "a b" = '{text}'""") == [2]


def test_the_advice_on_a_files_misfit_makes_room_for_it(project, postgres_warehouse):
    postgres_warehouse.execute("CREATE TABLE t (amount numeric(5,2))")
    project.write("in.csv", "amount\n12345.678\n")
    advice = advice_in(load(project, postgres_warehouse, expect=1, csv="in.csv"))
    assert advice == 'ALTER TABLE "t" ALTER "amount" TYPE numeric(8,3);'
    postgres_warehouse.execute(advice)
    load(project, postgres_warehouse, csv="in.csv")


def test_no_wider_type_is_offered_for_a_word_in_a_number(project, warehouse):
    warehouse.execute("CREATE TABLE t (n integer)")
    project.write("in.csv", "n\nabc\n")
    assert "ALTER" not in load(project, warehouse, expect=1, csv="in.csv")


@pytest.mark.parametrize("source_kind", ["mariadb", "mysql"])
def test_the_advice_on_a_zero_date_makes_it_null(project, new_database, warehouse, source_kind):
    source = new_database(source_kind)
    source.execute("CREATE TABLE s (seen datetime); "
                   "INSERT INTO s VALUES ('0000-00-00'), ('2024-01-01 10:00')")
    log = load(project, warehouse, expect=1, source=source, query="SELECT * FROM s", create=True)
    column = re.search("`(NULLIF.*)` in the query", log)[1]
    load(project, warehouse, source=source, query=f"SELECT {column} FROM s", create=True)
    assert sorted(map(str, warehouse.column("SELECT seen FROM t"))) == [
        "2024-01-01 10:00:00", "None"]


@pytest.mark.parametrize("source_kind", ["postgres", "mariadb", "mysql"])
@on("postgres", "mariadb", "mysql")
def test_check_notices_a_wider_source_column(project, new_database, source_kind, warehouse):
    source = new_database(source_kind)
    grown = {"a": ("smallint", "integer"), "b": ("decimal(5,2)", "decimal(9,3)"),
             "c": ("varchar(3)", "varchar(8)"), "d": ("time(0)", "time(3)"),
             "e": ("varchar(3)", "text"), "f": ("date", "timestamp(0)")}

    def create(database, table, which):
        columns = ", ".join(f"{name} {types[which]}" for name, types in grown.items())
        database.execute(f"DROP TABLE IF EXISTS {table}; "
                         f"CREATE TABLE {table} (same text, n integer, {columns})")

    def advice():
        result = project.run("check")
        return re.findall(r"run `(ALTER TABLE .*;)`", result.stdout + result.stderr)

    create(source, "s", 0)
    create(warehouse, "t", 0)
    load(project, warehouse, source=source, query="SELECT * FROM s")
    assert advice() == []
    create(source, "s", 1)
    statements = advice()
    assert len(statements) == len(grown), statements
    warehouse.execute(" ".join(statements))
    assert advice() == []
    source.execute("INSERT INTO s VALUES ('', 1, 100000, 123456.789, '12345678', '10:00:00.125', "
                   "repeat('e', 5000), '2024-01-01 10:00')")
    project.run("run", "--until", day(2))
    assert warehouse.value("SELECT length(e) FROM t") == 5000
