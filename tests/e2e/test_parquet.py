"""Parquet files: every value arrives exactly, or the file is refused by name."""

import gzip
import json
import os
import struct
import zlib
from decimal import Decimal

import pytest

from ledger import day, entry
from loading import assert_says, load, on, on_all_warehouses


@pytest.fixture
def duck(new_database):
    return new_database("duckdb")


@pytest.fixture
def write(project, duck):
    """Writes a query's rows to a file in the project, with libduckdb itself."""
    def parquet(query, name="in.parquet", options=""):
        duck.execute(f"COPY ({query}) TO '{project.folder / 'new'}' (FORMAT parquet{options})")
        return (project.folder / "new").rename(project.folder / name)
    return parquet


def retype(path, old, new):
    """Changes the file's footer, to get types that libduckdb does not write."""
    content = path.read_bytes()
    size, = struct.unpack("<I", content[-8:-4])
    body, footer = content[:-8 - size], content[-8 - size:-8]
    assert bytes.fromhex(old) in footer
    footer = footer.replace(bytes.fromhex(old), bytes.fromhex(new))
    path.write_bytes(body + footer + struct.pack("<I", len(footer)) + b"PAR1")


def texts(warehouse, columns):
    kind = "char" if warehouse.kind == "mariadb" else "text"
    return warehouse.rows("SELECT " + ", ".join(f"CAST({c} AS {kind})" for c in columns.split())
                          + " FROM t")[0]


TYPED = r"""
    SELECT (-9223372036854775808)::bigint AS big, 18446744073709551615::ubigint AS huge,
           '-1234567890123456789012345678.0123456789'::decimal(38,10) AS exact,
           0.1::double AS f, true AS yes, 'é "q" 😀' AS x, '\x00\xFF'::blob AS bytes,
           date '0001-01-01' AS d, time '23:59:59.999999' AS clock,
           timestamp '2020-03-29 02:30:00.000001' AS here,
           timestamptz '2020-10-25 02:30:00.5+02' AS instant,
           'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid AS u, NULL::integer AS absent,
           {'n': [12345678901234567890.12::decimal(30,2), NULL], 'm': MAP {'k"': date '2020-01-01'}}
             AS nested"""


@on_all_warehouses
def test_values_arrive_exactly(project, warehouse, write):
    write(TYPED)
    load(project, warehouse, parquet="in.parquet", create=True)
    assert texts(warehouse, "big huge exact x d clock here u absent") == (
        "-9223372036854775808", "18446744073709551615", "-1234567890123456789012345678.0123456789",
        'é "q" 😀', "0001-01-01", "23:59:59.999999", "2020-03-29 02:30:00.000001",
        "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", None)
    (f, yes, content), = warehouse.rows("SELECT f, yes, bytes FROM t")
    assert (f, yes, bytes(content)) == (0.1, True, b"\0\xff")
    assert texts(warehouse, "instant")[0].startswith("2020-10-25 00:30:00.5")
    if warehouse.kind != "duckdb":
        assert json.loads(texts(warehouse, "nested")[0], parse_float=Decimal) == {
            "n": [Decimal("12345678901234567890.12"), None], "m": {'k"': "2020-01-01"}}


@pytest.mark.parametrize("keys", [{}, {"key": "big"}, {"file_column": "_file"}], ids=str)
def test_duckdb_keeps_every_type_in_and_out(project, duck, write, keys):
    query = f"{TYPED}, timestamp_ns '2020-01-01 00:00:00.123456789' AS fine, [[1], []] AS lists"
    write(query)
    project.plan(duck, entry("fact", name="t", parquet="in.parquet", into="t", create=True, **keys),
                 entry("fact", name="out", query="SELECT COLUMNS('^[a-z]') FROM t",
                       export="{window_end:%d}.parquet"))
    project.run("run", "--until", day(1))
    shown = "SELECT typeof(r), r::text FROM (SELECT COLUMNS('^[a-z]') FROM {}) AS r"
    for table in ("t", f"'{project.folder}/02.parquet'"):
        assert duck.rows(shown.format(table)) == duck.rows(shown.format(f"({query})"))


def test_what_parquet_lacks_is_written_exactly(project, duck):
    project.plan(duck, entry("fact", name="out", export="{window_end:%d}.parquet", query="""
        SELECT sum(9223372036854775807) AS total, interval '1 microsecond' AS span,
               timetz '10:00:00+02' AS clock, [sum(9223372036854775807)] AS totals
        FROM range(3)"""))
    project.run("run", "--until", day(1))
    assert duck.rows("SELECT typeof(total), COLUMNS(*)::text "
                     f"FROM '{project.folder}/02.parquet'") == [
        ("DECIMAL(38,0)", "27670116110564327421", "00:00:00.000001", "10:00:00+02",
         "[27670116110564327421]")]


def test_open_decimals_get_one_type_where_they_can(project, postgres_warehouse, duck):
    project.plan(postgres_warehouse, entry("fact", name="out", export="{window_end:%d}.parquet",
                 query="SELECT 1.5 AS a, 1e-30 AS b, 1e30 AS c, 1e40 AS d, 'NaN'::numeric AS e"))
    assert_says(project.run("run", "--until", day(1)).stderr, "column `d` is written as text")
    assert duck.rows(f"SELECT typeof(COLUMNS(*)) FROM '{project.folder}/02.parquet'") == [
        ("DECIMAL(38,18)", "DECIMAL(38,30)", "DECIMAL(38,7)", "VARCHAR", "VARCHAR")]


@on_all_warehouses
def test_every_warehouse_exports_and_reads_back(project, warehouse):
    columns = "(n bigint, price decimal(9,2), f double precision, x text, d date, local_at {})"
    columns = columns.format("datetime(6)" if warehouse.kind == "mariadb" else "timestamp")
    warehouse.execute(f"CREATE TABLE s {columns}; CREATE TABLE t {columns}; INSERT INTO s VALUES "
                      "(1, 2.5, 0.1, '007', '2020-01-01', '2020-03-29 02:30:00.5'), "
                      "(2, 3, 1e300, '', NULL, NULL)")
    zone = "UTC" if warehouse.kind == "mariadb" else "Europe/Paris"  # its server has no others
    project.plan(warehouse,
                 entry("fact", name="out", query="SELECT * FROM s", export="{window_end}.parquet"),
                 entry("fact", name="none", query="SELECT * FROM s WHERE n < 0",
                       export="none{window_end}.parquet"),
                 entry("fact", name="t", parquet="*.parquet", into="t"),
                 options=f'timezone = "{zone}"')
    project.run("run", "--until", day(1))
    assert warehouse.rows("SELECT * FROM t ORDER BY n") == warehouse.rows("SELECT * FROM s "
                                                                          "ORDER BY n")


@on("sqlite", "duckdb")
def test_each_file_loads_once_whatever_its_name(project, warehouse, write):
    (project.folder / "n=9").mkdir()
    for number, name in enumerate(["a", "[a]", "*", "it's"]):
        os.utime(write(f"SELECT {number} AS n", f"n=9/{name}.parquet"), (1, 1))
    project.write("n=9/empty.parquet", "")
    for until in (1, 2):
        load(project, warehouse, until, parquet="n=9/*.parquet", create=True)
    assert warehouse.column("SELECT n FROM t ORDER BY n") == [0, 1, 2, 3]


@on("postgres", "duckdb")
@pytest.mark.parametrize("value, kind, words", [
    ("n / 2", "bigint", "row 2: "), ("n * 3000000000", "integer", "is out of range"),
    ("(n * 0.001)::decimal(9,3)", "decimal(9,2)", "would be rounded"),
    ("make_timestamp_ns(n)", "timestamp", "would be cut"),
])
def test_a_misfit_names_its_row(project, warehouse, write, value, kind, words):
    write(f"SELECT {value} AS v FROM range(3) AS r(n)")
    warehouse.execute(f"CREATE TABLE t (v {kind})")
    assert_says(load(project, warehouse, expect=1, parquet="*.parquet"), "in.parquet, row 2", words)
    assert warehouse.rows("SELECT * FROM t") == []


@pytest.mark.parametrize("value", ["{}", "[{}]"], ids=["plain", "nested"])
def test_nanoseconds_in_utc_are_never_cut(project, sqlite_warehouse, write, value):
    for until, digits in ((1, "123456000"), (2, "123456789")):
        time = value.format(f"timestamp_ns '2020-01-01 00:00:00.{digits}'")
        retype(write(f"SELECT 1 AS n, {time} AS v", f"{until}.parquet"), "8c121c3c", "8c111c3c")
        log = load(project, sqlite_warehouse, until, expect=until - 1, parquet="*.parquet",
                   create=True)
    assert_says(log, "2.parquet: column `v` cannot be read exactly: it has nanoseconds")
    assert "2020-01-01 00:00:00.123456" in sqlite_warehouse.value("SELECT v FROM t")
    sqlite_warehouse.execute("ALTER TABLE t DROP v")
    load(project, sqlite_warehouse, 2, parquet="*.parquet", new_columns="ignore")
    assert sqlite_warehouse.column("SELECT n FROM t") == [1, 1]


@pytest.mark.parametrize("nanos", [0, 1])
def test_an_int96_is_never_cut(project, sqlite_warehouse, write, nanos):
    """An interval has twelve bytes too: here the nanoseconds of a day, and its Julian number."""
    path = write(f"SELECT to_months({5000 + nanos}) + to_milliseconds(2458850) AS v")
    retype(path, "150e151815021801762" "52a", "150625021801" "76")
    log = load(project, sqlite_warehouse, expect=nanos, parquet="in.parquet", create=True)
    if nanos:
        assert_says(log, "it has nanoseconds")
    else:
        assert sqlite_warehouse.value("SELECT v FROM t") == "2020-01-01 00:00:00.000005"


def test_a_decimal_is_never_read_as_a_double(project, sqlite_warehouse, write):
    retype(write("SELECT 1.5::decimal(38,1) AS v"), "1502154c", "1502154e")
    log = load(project, sqlite_warehouse, expect=1, parquet="in.parquet", create=True)
    assert_says(log, "in.parquet: column `v`", "more than 38 digits")


DAMAGE = {
    "cut short": lambda content: content[:len(content) // 2],
    "only a mark": lambda content: content[:4],
    "not Parquet": lambda content: b"n\n1\n2\n3\n4\n5\n6\n7\n",
    "two files": lambda content: content * 2,
    "gzip": gzip.compress,
    "a hole": lambda content: content[:len(content) // 2] + content[len(content) * 3 // 4:],
    "zeros": lambda content: (content[:len(content) // 2].ljust(len(content) * 3 // 4, b"\0")
                              + content[len(content) * 3 // 4:]),
}


@on("sqlite", "duckdb")
def test_a_damaged_file_fails_by_name_and_loads_nothing(project, warehouse, write):
    warehouse.execute("CREATE TABLE t (n bigint)")
    write("SELECT -1::bigint AS n", "1.parquet")
    path = write("SELECT n FROM range(20000) AS r(n)", "2.parquet", ", ROW_GROUP_SIZE 2048")
    whole = path.read_bytes()
    for name, damage in DAMAGE.items():
        path.write_bytes(damage(whole))
        log = load(project, warehouse, expect=1, parquet="*.parquet")
        assert "cause: 2.parquet: " in log and "/proc/" not in log, name
        assert warehouse.rows("SELECT * FROM t") == [], name
    path.write_bytes(whole)
    load(project, warehouse, parquet="*.parquet")
    assert warehouse.value("SELECT count(DISTINCT n) FROM t") == 20001


def thrift(*fields):
    """A struct in the compact encoding. A field is its number, and an integer, a text, a struct,
    or a list of one of them. A tuple holds an integer of 64 bits."""
    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    def encode(value):
        if isinstance(value, tuple):
            return 6, varint(value[0] << 1)
        if isinstance(value, int):
            return 5, varint(value << 1 ^ value >> 31)
        if isinstance(value, str):
            return 8, varint(len(value)) + value.encode()
        if isinstance(value, list):
            kinds, items = zip(*map(encode, value))
            return 9, bytes([len(value) << 4 | kinds[0]]) + b"".join(items)
        return 12, value

    content, before = b"", 0
    for number, value in fields:
        kind, encoded = encode(value)
        content += bytes([number - before << 4 | kind]) + encoded
        before = number
    return content + b"\0"


def by_hand(pages, kind=2, converted=(), writer="test"):
    """A file whose pages have checksums, which libduckdb does not write. Each of `pages` is a list
    of the packed values of the column `v`."""
    body = b""
    for page in pages:
        data = b"".join(page)
        crc, = struct.unpack("i", struct.pack("I", zlib.crc32(data)))
        body += thrift((1, 0), (2, len(data)), (3, len(data)), (4, crc),
                       (5, thrift((1, len(page)), (2, 0), (3, 3), (4, 3)))) + data
    rows, size = (sum(map(len, pages)),), (len(body),)
    chunk = thrift((1, kind), (2, [0]), (3, ["v"]), (4, 0), (5, rows), (6, size), (7, size),
                   (9, (4,)))
    footer = thrift(
        (1, 1), (2, [thrift((4, "root"), (5, 1)), thrift((1, kind), (3, 0), (4, "v"), *converted)]),
        (3, rows), (4, [thrift((1, [thrift((2, (4,)), (3, chunk))]), (2, size), (3, rows))]),
        (6, writer))
    return b"PAR1" + body + footer + struct.pack("<I", len(footer)) + b"PAR1"


@on("sqlite", "duckdb")
def test_a_page_must_match_its_checksum(project, warehouse):
    warehouse.execute("CREATE TABLE t (v bigint)")
    pages = [[struct.pack("<q", n) for n in numbers]
             for numbers in (range(1000, 1010), range(2000, 12000), range(20000, 20003))]
    whole = by_hand(pages)
    for page in pages:
        project.write("a.parquet", whole.replace(page[-1], struct.pack("<q", 7)))
        assert_says(load(project, warehouse, expect=1, parquet="a.parquet"),
                    "a.parquet: the page of column `v` at byte", "does not match its checksum")
    assert warehouse.rows("SELECT * FROM t") == []
    project.write("a.parquet", whole)
    load(project, warehouse, parquet="a.parquet")
    assert warehouse.rows("SELECT count(*), min(v), max(v) FROM t") == [(10013, 1000, 20002)]


@on("postgres", "duckdb")
def test_instants_of_older_writers_stay_in_utc(project, warehouse):
    noon = struct.pack("<qi", 12 * 3600 * 10 ** 9, 2458850)
    project.write("1.parquet", by_hand([[noon]], 3, writer="parquet-mr version 1.13.1"))
    project.write("2.parquet", by_hand([[struct.pack("<q", 1577880000000)]], converted=[(6, 9)]))
    project.write("3.parquet", by_hand([[noon]], 3, writer="impala version 4"))
    warehouse.execute("CREATE TABLE t (v timestamptz)")
    load(project, warehouse, parquet="*.parquet", options='timezone = "Asia/Tokyo"')
    assert warehouse.column("SELECT extract(hour FROM v AT TIME ZONE 'UTC') FROM t ORDER BY 1") == [
        3, 12, 12]


@on("sqlite", "duckdb")
def test_the_names_of_folders_are_columns(project, warehouse, duck):
    rows = [(1, "it's/x=%"), (1, "y"), (2, None)]
    (project.folder / "env=prod").mkdir()
    duck.execute("CREATE TABLE s (n integer, k text)")
    duck.insert("s", rows)
    duck.execute(f"COPY s TO '{project.folder}/env=prod' (FORMAT parquet, PARTITION_BY (k))")
    for until in 1, 2:
        load(project, warehouse, until, parquet="env=prod/**/*.parquet", create=True)
        assert warehouse.rows("SELECT * FROM t ORDER BY n, k") == rows


def test_numbers_of_sqlite_come_back_as_numbers(project, sqlite_warehouse):
    sqlite_warehouse.execute("""CREATE TABLE s (a numeric, b decimal(9,2));
                                INSERT INTO s VALUES (0.74, 0.74), (5, 5), (1e-30, NULL)""")
    project.plan(sqlite_warehouse,
                 entry("fact", name="out", query="SELECT * FROM s", export="{window_end}.parquet"),
                 entry("fact", name="t", parquet="*.parquet", into="t", create=True))
    project.run("run", "--until", day(1))
    assert sqlite_warehouse.rows("SELECT * FROM t") == [(0.74, 0.74), (5, 5), (1e-30, None)]
