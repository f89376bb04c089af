"""Values arrive exactly between any two databases, or the step fails and says where."""

import datetime
import json
import struct
import uuid
from decimal import Decimal

import pytest

from loading import KINDS, assert_says, is_mysql, load, on, on_all_warehouses

UTC = datetime.timezone.utc
TEXTS = ["", " ", "NULL", "\\N", "\\.", "a\tb\nc\rd\\e\x08\x0b\x0c", "'; -- \"?\" :x $1", "007",
         "1e3",
         "ends in a space ", "é漢字🎉\u200f\ufeff", "long " * 3000, "é" * 128, "x" * 255, "x" * 256]


def any_float(rng):
    value, = struct.unpack("d", rng.randbytes(8))
    return value if value - value == 0 else 0.5


def any_text(rng):
    ranges = [(1, 0x7F), (0x80, 0xD7FF), (0x10000, 0x10FFFF)]
    return "".join(chr(rng.randint(*rng.choice(ranges))) for _ in range(rng.randrange(20)))


def any_time(rng):
    return datetime.datetime(1000, 1, 2) + datetime.timedelta(
        microseconds=rng.randrange(8990 * 365 * 86400 * 10**6))


def time_from(value):
    if isinstance(value, str):
        value = datetime.datetime.fromisoformat(value)
    return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value


def time_of_day_from(value):
    if isinstance(value, datetime.timedelta):
        return (datetime.datetime.min + value).time()
    return datetime.time.fromisoformat(str(value))


TIMES = [datetime.datetime(1970, 1, 1), datetime.datetime(1969, 12, 31, 23, 59, 59, 999999),
         datetime.datetime(9999, 12, 31, 23, 59, 59, 999999),
         datetime.datetime(2024, 2, 29, 0, 0, 0, 10)]

DIALECTS = ["sqlite", "postgres", "mariadb", "duckdb"]
# Name: the types on each of DIALECTS, edge cases, a generator, and a normaliser.
COLUMNS = {
    "select": (("integer", "bigint", "bigint", "bigint"), [0, -1, 2**63 - 1, -2**63, 2**53 + 1],
               lambda rng: rng.randint(-2**63, 2**63 - 1), lambda value: (type(value), value)),
    "Long Decimal": (("text", "numeric(60,25)", "decimal(60,25)", "text"),
                     [Decimal("0"), Decimal("-0.0000000000000000000000001"),
                      Decimal("9" * 35 + "." + "9" * 25)],
                     lambda rng: Decimal(f"{rng.randint(-10**59, 10**59)}e-25"), Decimal),
    "money": (("numeric(12,2)", "numeric(12,2)", "decimal(12,2)", "decimal(12,2)"),
              [Decimal("0.10"), Decimal("-9999999999.99")],
              lambda rng: Decimal(rng.randint(-10**11, 10**11)) / 100,
              lambda value: Decimal(str(value))),
    "float": (("real", "double precision", "double", "double"),
              [0.1, 0.1 + 0.2, 5e-324, 1.7976931348623157e308, -1e22, 3.0],
              any_float, repr),
    'a"b': (("text", "text", "longtext", "text"), TEXTS, any_text,
            lambda value: (type(value), value)),
    "order": (("blob", "bytea", "longblob", "blob"),
              [b"", b"\0", b"\\x00", bytes(range(256)), b"\xff" * 70000],
              lambda rng: rng.randbytes(rng.randrange(30)), bytes),
    "true": (("boolean",) * 4, [True, False], lambda rng: rng.random() < 0.5, int),
    "date": (("date",) * 4, [time.date() for time in TIMES], lambda rng: any_time(rng).date(), str),
    "time": (("time", "time", "time(6)", "time"), [time.time() for time in TIMES],
             lambda rng: any_time(rng).time(),
             time_of_day_from),
    "local": (("timestamp", "timestamp", "datetime(6)", "timestamp"), TIMES, any_time, time_from),
    "zoned": (("timestamp", "timestamptz", "datetime(6)", "timestamptz"), TIMES, any_time,
              time_from),
    "json": (("text", "jsonb", "json", "json"), ['{"a": [1, null, "\\n\\"é"]}', "[]"],
             lambda rng: json.dumps({"k": any_text(rng)}),
             lambda value: json.loads(value) if isinstance(value, str) else value),
    "uuid": (("text", "uuid", "uuid", "uuid"), [str(uuid.UUID(int=0))],
             lambda rng: str(uuid.UUID(int=rng.getrandbits(128), version=4)), str),
}
NAMES = ", ".join('"' + name.replace('"', '""') + '"' for name in COLUMNS)


def create(database, reverse=False):
    columns = ['"{}" {}'.format(name.replace('"', '""'), types[DIALECTS.index(database.kind)])
               for name, (types, *_) in COLUMNS.items()]
    if is_mysql(database):
        columns = [column.replace('" uuid', '" char(36)') for column in columns]
    database.execute(
        f"CREATE TABLE t (id integer PRIMARY KEY, {', '.join(columns[::-1 if reverse else 1])})")


def stored(database, value):
    if database.kind == "sqlite" and isinstance(value, (Decimal, datetime.date, datetime.time)):
        return format(value, "f") if isinstance(value, Decimal) else str(value)
    return repr(value) if isinstance(value, float) and database.kind != "sqlite" else value


def normalised(rows):
    return [[None if value is None else column[3](value)
             for value, column in zip(row, COLUMNS.values())]
            for row in rows]


@pytest.mark.parametrize("source_kind", KINDS)
@on_all_warehouses
def test_awkward_values_arrive_exactly(new_project, new_database, warehouse, source_kind, rng,
                                       long):
    source = new_database(source_kind)
    create(source)
    rows = [[edges[n] if n < len(edges) else None if rng.random() < 0.1 else make(rng)
             for _, edges, make, _ in COLUMNS.values()] for n in range(12000 if long else 300)]
    source.insert("t",
                  [[n, *(stored(source, value) for value in row)] for n, row in enumerate(rows)])

    ways = {"append": {}, "upsert": {"key": ["id"]}, "create": {"key": ["id"], "create": True}}
    for way, keys in ways.items():
        target = warehouse if way == "append" else new_database(warehouse.kind)
        if way != "create":
            create(target, reverse=True)
        load(new_project(way), target, source=source, query="SELECT * FROM t", **keys)
        arrived = normalised(target.rows(f"SELECT {NAMES} FROM t ORDER BY id"))
        assert len(arrived) == len(rows)
        for got, sent in zip(arrived, normalised(rows)):
            assert got == sent, way


@pytest.mark.parametrize("source_kind", KINDS)
def test_a_few_awkward_rows_are_upserted_exactly(project, new_database, postgres_warehouse,
                                                 source_kind):
    """So few rows reach PostgreSQL as one statement, and MariaDB's driver gives them in arrays."""
    source = new_database(source_kind)
    rows = [(n, text, 0.1 * n, time) for n, (text, time) in enumerate(zip(TEXTS, TIMES * 4))
            if len(text) < 300]
    source.execute("CREATE TABLE t (id integer, a varchar(300), b double precision, c {})".format(
        "datetime(6)" if source.kind == "mariadb" else "timestamp"))
    source.insert("t", [[stored(source, value) for value in row] for row in rows])
    postgres_warehouse.execute(
        "CREATE TABLE t (id integer, a text, b double precision, c timestamp)")
    load(project, postgres_warehouse, source=source, query="SELECT * FROM t", key=["id"])
    assert postgres_warehouse.rows("SELECT * FROM t ORDER BY id") == rows


# A value in PostgreSQL, a column that cannot hold it, and why.
MISFITS = {
    "postgres": [
        ("2147483648", "integer", "out of range"),
        ("1.5", "integer", "not a whole number"),
        ("1.005", "numeric(5,2)", "rounded to 2"),
        ("1000", "numeric(5,2)", "out of range"),
        ("'abc  '::text", "varchar(3)", "has 5 characters"),
        ("9007199254740993", "double precision", "more digits"),
        ("pi()", "real", "4 bytes"),
        ("timestamp '2020-01-01 10:00'", "date", "time of day"),
        ("timestamp '2020-01-01 10:00:00.5'", "timestamp(0)", "cut to 0"),
        ("'now'::text", "timestamp", "not a date"),
        ("'{'::text", "jsonb", "json"),
    ],
    "sqlite": [
        ("12345678901234567890.123", "numeric", "more digits"),
        ("9223372036854775808", "integer", "out of range"),
        ("9007199254740993", "real", "more digits"),
        ("'NaN'::float8", "real", "not a number"),
        ("'007'::text", "string", "changed to a number"),
    ],
    "duckdb": [
        ("2147483648", "integer", "out of range"),
        ("-1", "ubigint", "out of range"),
        ("1.5", "integer", "not a whole number"),
        ("1.005", "decimal(5,2)", "rounded to 2"),
        ("9007199254740993", "double", "more digits"),
        ("pi()", "float", "4 bytes"),
        ("timestamp '2020-01-01 10:00'", "date", "time of day"),
        ("timestamp '2020-01-01 10:00:00.5'", "timestamp_s", "cut to 0"),
        ("'[1.5]'::json", "integer[]", "not a whole number"),
        ("'c'::text", "enum('a', 'b')", "not in its list"),
    ],
    "mariadb": [
        ("-1", "int unsigned", "out of range"),
        ("128", "tinyint", "out of range"),
        ("1.005", "decimal(5,2)", "rounded to 2"),
        ("'Infinity'::float8", "double", "not a number"),
        ("timestamp '2020-01-01 10:00:00.5'", "datetime", "cut to 0"),
        ("timestamp 'infinity'", "datetime", "outside the years"),
        ("'abcd'::text", "varchar(3)", "has 4 characters"),
        ("'漢'::text", "varchar(9) CHARACTER SET latin1", "Incorrect string value"),
        ("'\\x010000000000000002'::bytea", "bit(64)", "has 9 bytes"),
        ("'c'::text", "enum('a', 'b')", "not in its list"),
        ("'a,c'::text", "set('a', 'b')", "not in its list"),
    ],
}


@on_all_warehouses
@pytest.mark.parametrize("keys", [{}, {"key": ["n"]}], ids=["append", "upsert"])
def test_a_value_that_does_not_fit_names_its_row_and_column(project, new_database, warehouse, keys):
    source = new_database("postgres")
    for value, column, why in MISFITS[warehouse.kind]:
        warehouse.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (n integer, misfit {column})")
        log = load(project, warehouse, expect=1, source=source, **keys,
                   query=f"SELECT n, CASE n WHEN 3 THEN {value} END AS misfit "
                         "FROM generate_series(1, 5) AS n")
        # MySQL does not say which column lacks the character.
        said = ["collation"] if "latin1" in column and is_mysql(warehouse) else ["misfit", why]
        assert_says(log, "row 3 of the query", *said)
        assert warehouse.value("SELECT count(*) FROM t") == 0


@on("mariadb", "mysql")
def test_bits_that_look_like_utf8_are_not_converted(project, new_database, warehouse):
    source = new_database("mysql")
    for database in source, warehouse:
        database.execute("CREATE TABLE t (n bigint, b bit(64))")
    # The first number makes MySQL prepare the INSERT again, with other types.
    source.execute(f"INSERT INTO t VALUES ({-2**63}, 1), (1, x'c3a9')")
    load(project, warehouse, source=source, query="SELECT * FROM t")
    assert warehouse.column("SELECT hex(b) FROM t ORDER BY n") == ["1", "C3A9"]


@pytest.mark.parametrize("options, instant, local", [
    ("", "2005-05-25 10:00:00", "2005-05-25 14:00:00.25"),
    ('time_format = "iso"\ntimezone = "Europe/Berlin"', "2005-05-25T12:00:00",
     "2005-05-25T16:00:00.25"),
    ('time_format = "unix"', 1117015200, 1117029600.25),
    ('time_format = "unix_ms"', 1117015200000, 1117029600250),
])
def test_times_go_into_sqlite_in_its_format_and_come_back(new_project, new_database, options,
                                                          instant, local):
    source, middle, back = map(new_database, ("postgres", "sqlite", "postgres"))
    middle.execute("CREATE TABLE t (instant timestamp, local timestamp)")
    load(new_project("in"), middle, options=options, source=source,
         source_options='timezone = "America/New_York"',
         query="SELECT timestamptz '2005-05-25 10:00Z' AS instant, "
               "timestamp '2005-05-25 10:00:00.25' AS local")
    assert middle.rows("SELECT * FROM t") == [(instant, local)]
    back.execute("CREATE TABLE t (instant timestamptz, local timestamp)")
    load(new_project("out"), back, source=middle, source_options=options, query="SELECT * FROM t")
    assert back.rows("SELECT * FROM t") == [(datetime.datetime(2005, 5, 25, 10, tzinfo=UTC),
                                             datetime.datetime(2005, 5, 25, 14, 0, 0, 250000))]


def test_the_noise_of_a_float_is_not_a_misfit(project, sqlite_warehouse, postgres_warehouse):
    postgres_warehouse.execute("CREATE TABLE t (total numeric(5,2))")
    sqlite_warehouse.execute("VACUUM")
    load(project, postgres_warehouse, source=sqlite_warehouse, query="SELECT 0.1 + 0.2 AS total")
    assert postgres_warehouse.value("SELECT total FROM t") == Decimal("0.30")


def test_types_of_postgres_alone_pass_between_two_of_them(project, new_database):
    source, warehouse = new_database("postgres"), new_database("postgres")
    for database in source, warehouse:
        database.execute("""
            CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN cents AS numeric(6,2);
            CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, a text[], m mood, c cents,
                            i interval, far timestamptz, n numeric, f real,
                            twice int GENERATED ALWAYS AS (id * 2) STORED)""")
    source.execute(f"""
        INSERT INTO t (a, m, c, i, far, n, f) VALUES
            ('{{"a b",NULL}}', 'ok', 1.5, '-1 day 2 hours', 'infinity', 'NaN', 0.1),
            (NULL, NULL, NULL, NULL, '0044-03-15 BC', 1.500, 1.2345678);
        ALTER DATABASE {source.name} SET extra_float_digits = -3;
        ALTER DATABASE {source.name} SET IntervalStyle = sql_standard""")
    load(project, warehouse, source=source, query="SELECT * FROM t", key=["id"])
    source.execute(f"ALTER DATABASE {source.name} RESET ALL")
    query = "SELECT t::text FROM t ORDER BY id"
    assert warehouse.rows(query) == source.rows(query)
