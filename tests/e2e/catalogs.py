"""Every type of each database, with values, and a way to read them that owes nothing to windlass.

Each list is checked against its database's own catalog, so a new type fails the tests until it has
values here.
"""

import datetime
import json
import re
import struct
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation


@dataclass(frozen=True)
class Type:
    sql: str
    family: str  # number, float, real, money, bool, bits, text, bytes, time, span, or other
    values: tuple  # as SQL

    @property
    def base(self):
        return re.match(r'[\w"]*', self.sql)[0]


def quoted(*texts):
    return tuple("'" + text.replace("'", "''") + "'" for text in texts)


TEXTS = ("", "NULL", "007", "2", "1.239", "2024-01-01 10:00:00.7", "é漢🎉 'a' \"b\"\t,{}")
TIMES = ("2024-02-29 00:00:00", "1971-01-01 23:59:59.999999", "2024-01-01 10:00:00.5")
DOUBLES = ("0.1", "-1.5", "3", "1234567890123.4568", "1.7976931348623157e308", "5e-324")
REALS = ("1.5", "0.1", "-2.5", "1234567", "16777216", "3.4e38")

# By name in pg_type: the family, the values, and the modifiers if it takes any.
POSTGRES = {
    "bool": ("bool", ("true", "false")),
    "int2": ("number", ("-32768", "1", "24")),
    "int4": ("number", ("2147483647", "-1", "0", "101")),
    "int8": ("number", ("-9223372036854775808", "9007199254740993")),
    "numeric": ("number", ("1.239", "-0.5", "1" * 40 + "." + "1" * 35)),
    "numeric(5,2)": ("number", ("-999.99", "0.1")),
    "numeric(30,10)": ("number", ("12345678901234567890.0123456789",)),
    "numeric(3,-2)": ("number", ("12300",)),
    "numeric(3,5)": ("number", ("0.00123",)),
    "float4": ("real", REALS),
    "float8": ("float", DOUBLES),
    "money": ("money", ("1234.56", "-0.05")),
    "text": ("text", TEXTS),
    "varchar": ("text", TEXTS),
    "varchar(3)": ("text", ("abc", "é ")),
    "bpchar": ("text", ("a",)),
    "bpchar(3)": ("text", ("abc",)),
    "name": ("text", ("n" * 63,)),
    '"char"': ("text", ("a",)),
    "bytea": ("bytes", ("", "\\x00ff5c", "\\x61")),
    "bit": ("bits", ("1", "0")),
    "bit(12)": ("bits", ("000000000101", "111111111111")),
    "varbit": ("bits", ("101",)),
    "varbit(70)": ("bits", ("1" * 70, "0")),
    "date": ("time", ("2024-02-29", "1000-01-01", "9999-12-31")),
    "timestamp": ("time", TIMES),
    "timestamp(0)": ("time", TIMES),
    "timestamptz": ("time", TIMES),
    "timestamptz(3)": ("time", TIMES),
    "time": ("span", ("00:00", "23:59:59.999999", "24:00")),
    "time(1)": ("span", ("10:00:00.5",)),
    "timetz": ("other", ("10:00:00.123456+05:30",)),
    "timetz(0)": ("other", ("10:00-08",)),
    "interval": ("span", ("-1 year 2 days -03:00:00.000001", "30:00:00.5", "2 days")),
    "interval(0)": ("span", ("00:00:01",)),
    "interval day": ("span", ("-3 days",)),
    "interval year to month": ("span", ("1 year 2 months",)),
    "interval hour to second(2)": ("span", ("100:00:00.25",)),
    **{name: ("other", values) for name, *values in [
        ("json", '{"a": [1.50, null], "b": "\\n"}'),
        ("jsonb", '{"a": 12345678901234567890123}', "[]"),
        ("jsonpath", "$.a[0]"),
        ("xml", "<a b='1'> c </a>"),
        ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("inet", "10.0.0.1/8", "::1"),
        ("cidr", "10.0.0.0/8"),
        ("macaddr", "08:00:2b:01:02:03"),
        ("macaddr8", "08:00:2b:01:02:03:04:05"),
        ("point", "(0.1,1e300)"),
        ("line", "{1,-1,0.30000000000000004}"),
        ("lseg", "[(0,0),(1,1)]"),
        ("box", "(0,0),(1,1)"),
        ("path", "[(0,0),(1,1)]"),
        ("polygon", "((0,0),(1,1),(1,0))"),
        ("circle", "<(0,0),1.5>"),
        ("tsvector", "a:1A 'it''s':2"),
        ("tsquery", "a & !b:*"),
        ("int4range", "[1,5]", "empty"),
        ("int8range", "(,5)"),
        ("numrange", "[1.50,2)"),
        ("daterange", "[2024-01-01,infinity)"),
        ("tsrange", '["2024-01-01 10:00:00.5",)'),
        ("tstzrange", '["2024-01-01 10:00+02","2025-01-01")'),
        ("int4multirange", "{[1,2),[5,6)}"),
        ("int8multirange", "{}"),
        ("nummultirange", "{(1.5,2]}"),
        ("datemultirange", "{[2024-01-01,2024-02-01),[2025-01-01,)}"),
        ("tsmultirange", "{[2024-01-01,2024-02-01)}"),
        ("tstzmultirange", "{[2024-01-01,2024-02-01)}"),
        ("oid", "4294967295"), ("xid", "7"), ("xid8", "7"), ("cid", "7"), ("tid", "(1,2)"),
        ("oidvector", "1 2"), ("int2vector", "1 2"), ("refcursor", "c"),
        ("pg_lsn", "16/B374D848"), ("pg_snapshot", "10:20:15"), ("txid_snapshot", "10:20:15"),
        ("aclitem", "postgres=r/postgres"),
        ("regclass", "pg_class"), ("regcollation", '"C"'), ("regconfig", "english"),
        ("regdictionary", "simple"), ("regnamespace", "public"), ("regoper", "||/"),
        ("regoperator", "+(integer,integer)"), ("regproc", "now"), ("regprocedure", "now()"),
        ("regrole", "postgres"), ("regtype", "integer"),
        # Those of POSTGRES_SETUP.
        ("mood", "so so"), ("pair", '(1.25,"2024-01-01","a ""b""")', "(,,)"),
        ("reals", "[0.1,1.5)"), ("reals_multirange", "{[0.1,1.5)}"),
        ("citext", "Ab"), ("hstore", "a=>1,b=>NULL"), ("ghstore",), ("cube", "(1,2),(3,4.5)"),
    ]},
    "cents": ("number", ("1.25",)),
    "small_cents": ("number", ("0.5",)),
}
POSTGRES_SETUP = """
    CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION cube;
    CREATE TYPE mood AS ENUM ('so so', 'ok');
    CREATE DOMAIN cents AS numeric(6,2); CREATE DOMAIN small_cents AS cents CHECK (VALUE < 9999);
    CREATE TYPE pair AS (amount cents, day date, note varchar(5));
    CREATE TYPE reals AS RANGE (subtype = real)"""
# Only the server makes values of these.
POSTGRES_INTERNAL = {"gtsvector", "pg_brin_bloom_summary", "pg_brin_minmax_multi_summary",
                     "pg_dependencies", "pg_mcv_list", "pg_ndistinct", "pg_node_tree"}

GEOMETRIES = {
    "geometry": "POINT(1 2)", "point": "POINT(0.1 2)", "linestring": "LINESTRING(0 0,1 1)",
    "polygon": "POLYGON((0 0,1 1,1 0,0 0))", "multipoint": "MULTIPOINT(0 0,1 1)",
    "multilinestring": "MULTILINESTRING((0 0,1 1))",
    "multipolygon": "MULTIPOLYGON(((0 0,1 1,1 0,0 0)))",
    "geometrycollection": "GEOMETRYCOLLECTION(POINT(1 2))"}
MYSQL = [
    *(Type(name + sign, "number", (str(low), str(low + 2**bits - 1), "1"))
      for name, bits in [("tinyint", 8), ("smallint", 16), ("mediumint", 24), ("int", 32),
                         ("bigint", 64)]
      for sign, low in [("", -2**(bits - 1)), (" unsigned", 0)]),
    Type("int(5) zerofill", "number", ("42",)),
    Type("boolean", "number", ("1", "0", "5")),
    Type("year", "number", ("1901", "2155", "0")),
    Type("decimal", "number", ("-9999999999",)),
    Type("decimal(5,2) unsigned", "number", ("999.99", "0.1")),
    Type("decimal(65,30)", "number", ("-" + "9" * 35 + "." + "9" * 30, "1.239")),
    Type("float", "real", REALS),
    Type("float(7,2)", "real", ("1.25", "0.1")),
    Type("double", "float", DOUBLES),
    Type("double(10,2)", "float", ("1.25", "0.1")),
    Type("bit", "bits", ("1", "0")),
    Type("bit(12)", "bits", ("5", "4095", "0")),
    Type("bit(64)", "bits", (str(2**64 - 1), "48")),
    Type("date", "time", quoted("2024-02-29", "1000-01-01", "9999-12-31")),
    Type("datetime", "time", quoted(TIMES[0], "9999-12-31 23:59:59")),
    Type("datetime(6)", "time", quoted(*TIMES)),
    Type("timestamp(3) NULL", "time", quoted(TIMES[0], TIMES[2])),
    Type("time", "span", quoted("838:59:59", "-00:30:00", "10:00:00")),
    Type("time(6)", "span", quoted("-838:59:58.999999", "00:00:00.000001", "30:00:00")),
    Type("char(3)", "text", quoted("é漢🎉", "")),
    Type("varchar(3)", "text", quoted("abc", "é ")),
    Type("varchar(9) CHARACTER SET latin1", "text", quoted("é€")),
    Type("varchar(9) CHARACTER SET utf16", "text", quoted("é漢🎉")),
    *(Type(name, "text", quoted(*TEXTS))
      for name in ["varchar(99)", "tinytext", "text", "mediumtext", "longtext"]),
    Type("enum('b','1','it''s','')", "text", quoted("b", "1", "it's", "")),
    Type("set('a','b','1')", "text", quoted("a,b", "1", "")),
    Type("binary(3)", "bytes", ("x'00ff00'",)),
    *(Type(name, "bytes", ("x''", "x'00ff5c'", "x'61'"))
      for name in ["varbinary(9)", "tinyblob", "blob", "mediumblob", "longblob"]),
    Type("json", "other", quoted('{"a": [1.5, null]}', "[]")),
    *(Type(name, "bytes", (f"ST_GeomFromText('{text}')",)) for name, text in GEOMETRIES.items()),
]
MARIADB = [
    Type("uuid", "other", quoted("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")),
    Type("inet4", "other", quoted("10.0.0.1")),
    Type("inet6", "other", quoted("2001:db8::1")),
]

# SQLite takes any name. These are the examples of its manual, and names that mislead its rules.
SQLITE = [Type(name, family, values) for family, values, names in [
    ("number", ("-9223372036854775808", "9007199254740993", "0"),
     "INT,INTEGER,TINYINT,SMALLINT,MEDIUMINT,BIGINT,UNSIGNED BIG INT,INT2,INT8"),
    ("text", quoted(*TEXTS),
     "CHARACTER(20),VARCHAR(2),VARYING CHARACTER(255),NCHAR(55),NATIVE CHARACTER(70),"
     "NVARCHAR(100),TEXT,CLOB"),
    ("bytes", ("x''", "x'00ff5c'"), "BLOB,BYTEA,VARBINARY(10),BINARY"),
    ("float", DOUBLES, "REAL,DOUBLE,DOUBLE PRECISION,FLOAT,FLOATING POINT"),
    ("number", ("1.239", "-7", "9007199254740993"), "NUMERIC,DECIMAL(10),NUMBER,MONEY,YEAR,BIT"),
    ("number", ("1", "0"), "BOOLEAN"),
    ("time", quoted("2024-02-29"), "DATE"),
    ("time", quoted(*TIMES), "DATETIME,TIMESTAMP,TIMESTAMP WITH TIME ZONE"),
    ("span", quoted("10:00:00.5"), "TIME"),
    ("text", (*quoted("a", "(1,2)", "1 day"), "7"),
     "STRING,POINT,INTERVAL,ENUM,CHARINT,DATERANGE,INTEGER[],TIME WITH TIME ZONE,TIMETZ"),
    ("other", quoted('{"a": [1.5, null]}'), "JSON"),
    ("other", quoted("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"), "UUID"),
    ("number", ("1", "-2"), "ANY,"),
] for name in names.split(",")]

DUCKDB = [
    *(Type(sign + name, "number", quoted(str(low), str(low + 2**bits - 1), "1"))
      for name, bits in [("tinyint", 8), ("smallint", 16), ("integer", 32), ("bigint", 64),
                         ("hugeint", 128)]
      for sign, low in [("", -2**(bits - 1)), ("u", 0)]),
    Type("bignum", "number", quoted("-" + "9" * 50, "1000000000", "0")),
    Type("decimal(4,2)", "number", quoted("-99.99", "0.1")),
    Type("decimal(9,0)", "number", quoted("999999999")),
    Type("decimal", "number", quoted("-0.001", "123456789012345.678")),
    Type("decimal(38,10)", "number", quoted("-" + "9" * 28 + "." + "9" * 10, "1.239")),
    Type("boolean", "bool", ("true", "false")),
    Type("float", "real", quoted(*REALS)),
    Type("double", "float", quoted(*DOUBLES)),
    Type("varchar", "text", quoted(*TEXTS)),
    Type("enum('b','1','it''s','')", "text", quoted("b", "1", "it's", "")),
    Type("blob", "bytes", quoted("", "\\x00\\xff\\x5c", "a")),
    Type("geometry", "bytes", quoted(GEOMETRIES["point"], GEOMETRIES["multipolygon"])),
    Type("bit", "bits", quoted("1", "000000000101", "1" * 16)),
    Type("date", "time", quoted("2024-02-29", "1000-01-01", "9999-12-31")),
    *(Type(name, "time", quoted(*TIMES))
      for name in ["timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns", "timestamptz"]),
    *(Type(name, "span", quoted("00:00", "23:59:59.999999", "24:00"))
      for name in ["time", "time_ns"]),
    Type("interval", "span", quoted("-1 year 2 days -03:00:00.000001", "30:00:00.5", "14 months")),
    *(Type(name, "other", quoted(*values)) for name, *values in [
        ("timetz", "10:00:00.123456+05:30", "00:00:00-08"),
        ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000001"),
        ("json", '{"a": [1.5, null]}', "[]"),
        ("bigint[]", "[9007199254740993, NULL]", "[]"),
        ("varchar[2]", """['é "a", b', '']"""),
        ("struct(a date[], b struct(c double))", "{a: [2024-02-29], b: {c: 0.1}}", "{b: NULL}"),
        ("map(integer, varchar)", "{1=a, 2=NULL}"),
        ("union(n integer, s varchar)", "a"),
    ]),
]
# No table's column has the first two. windlass refuses the last: see test_duckdb.py.
DUCKDB_LEFT_OUT = {"NULL", "TYPE", "VARIANT"}


def duckdb_types(database):
    used = {re.sub(r"\(.*", "", name) for name in database.rows(
        "SELECT " + ", ".join(f"typeof(NULL::{one.sql})" for one in DUCKDB))[0]}
    assert {"BIGINT[]", "VARCHAR[2]"} <= used
    catalog = database.column("SELECT DISTINCT logical_type FROM duckdb_types()")
    assert set(catalog) <= used | {"LIST", "ARRAY"} | DUCKDB_LEFT_OUT
    return DUCKDB


def postgres_types(database):
    database.execute(POSTGRES_SETUP)
    catalog = database.rows("""
        SELECT CASE typname WHEN 'char' THEN '"char"' ELSE typname::text END,
               typmodin::oid <> 0, typarray <> 0
        FROM pg_type t
        WHERE typnamespace <> 'information_schema'::regnamespace AND typtype <> 'p'
          AND typinput <> 'array_in'::regproc
          AND NOT EXISTS (SELECT FROM pg_class WHERE oid = typrelid AND relkind <> 'c')""")
    listed = [Type(name, family, quoted(*values)) for name, (family, values) in POSTGRES.items()]
    types = []
    for name, takes_modifier, has_array in catalog:
        found = [one for one in listed if one.base == name]
        assert found or name in POSTGRES_INTERNAL, f"{name} has no values"
        assert not takes_modifier or len(found) > 1, f"{name} has no modifiers"
        for one in found:
            if not one.values:
                continue
            types.append(one)
            if has_array:
                elements = ", ".join(f"{value}::{one.sql}" for value in (*one.values, "NULL"))
                # An array of vectors would be taken for one of two dimensions.
                arrays = [] if name.endswith("2vector") or name == "oidvector" else [
                    f"ARRAY[{elements}]", f"ARRAY[ARRAY[{elements}], ARRAY[{elements}]]"]
                types.append(Type(one.sql + "[]", "other", (*arrays, "'{}'")))
    return types


def mysql_types(database):
    types = MYSQL + (MARIADB if database.server.product == "mariadb" else [])
    plugins = database.column(
        "SELECT plugin_name FROM information_schema.plugins WHERE plugin_type = 'DATA TYPE'")
    used = database.column("SELECT DISTINCT data_type FROM information_schema.columns "
                           "WHERE table_schema IN ('mysql', 'information_schema')")
    assert {*plugins, *used} <= {one.base for one in types}
    return types


def types_of(database):
    """Prepares the database for its types, and returns them."""
    if database.kind == "sqlite":
        return SQLITE
    if database.kind == "duckdb":
        return duckdb_types(database)
    return postgres_types(database) if database.kind == "postgres" else mysql_types(database)


def read_columns(database, table):
    """By column, the table's values in the order of `id`: bytes, text, or SQLite's numbers."""
    if database.kind == "sqlite":
        columns = {name: name for name in database.column(
            f"SELECT name FROM pragma_table_info('{table}')")}
    elif database.kind == "duckdb":
        columns = {name: name if kind == "BLOB" else f"st_aswkb({name})" if kind == "GEOMETRY" else
                   f"to_json({name})" if re.search(r"^(STRUCT|MAP|UNION)|\]$", kind) else
                   f"{name}::VARCHAR" for name, kind in database.rows(
                       f"SELECT name, type FROM pragma_table_info('{table}')")}
    elif database.kind == "postgres":
        columns = {name: name if binary else
                   f"CASE WHEN num_nulls({name}) = 0 THEN format('%s', {name}) END"
                   for name, binary in database.rows(
                       "SELECT attname, atttypid = 'bytea'::regtype FROM pg_attribute "
                       f"WHERE attrelid = '{table}'::regclass AND attnum > 0")}
    else:
        def expression(name, kind):
            if kind == "bit":
                return f"CAST({name} + 0 AS char)"
            if kind == "float":
                return f"CAST(CAST({name} AS double) AS char)"
            binary = re.search("blob|binary|vector|geom|point|line|poly", kind)
            return f"CAST({name} AS {'binary' if binary else 'char'})"

        columns = {name: expression(name, kind) for name, kind in database.rows(
            "SELECT column_name, data_type FROM information_schema.columns "
            f"WHERE table_schema = database() AND table_name = '{table}'")}
    rows = database.rows(f"SELECT {', '.join(columns.values())} FROM {table} ORDER BY {table}.id")
    return {name: [bytes(row[i]) if isinstance(row[i], memoryview) else row[i] for row in rows]
            for i, name in enumerate(columns)}


def _shortest_real(number):
    packed = struct.pack("f", number)
    return next(Decimal(text) for digits in range(9)
                if struct.pack("f", float(text := f"{number:.{digits}e}")) == packed)


def _number(text, family):
    number = Decimal(re.sub("[$,]", "", text) if family == "money" else text)
    return _shortest_real(float(number)) if family == "real" else number


def _span(text):
    match = re.fullmatch(r"(-?)(\d+):(\d\d):([\d.]+)", text)
    sign, hours, minutes, seconds = match.groups() if match else ("", "", "", "")
    length = int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)
    return ("span", -length if sign else length)


def _interval(text):
    match = re.fullmatch(r"(?:(\S+) years? ?)?(?:(\S+) mon(?:th)?s? ?)?(?:(\S+) days? ?)?\+?(\S*)",
                         text)
    if not match or not any(match.groups()[:3]):
        raise ValueError(text)
    years, months, days = (int(part or 0) for part in match.groups()[:3])
    return ("interval", 12 * years + months, days, _span(match[4] or "0:00:00"))


def _time(text):
    time = datetime.datetime.fromisoformat(text)
    return time.astimezone(datetime.timezone.utc).replace(tzinfo=None) if time.tzinfo else time


def meanings(value, family, kind):
    """What a value of `read_columns` may be taken for. Two are the same if they share one."""
    if value is None or isinstance(value, bytes):
        return {value}
    text = repr(value) if isinstance(value, float) else str(value)
    if family == "bits" and text:
        number = int(text, 2 if kind in ("postgres", "duckdb") else 10)
        spellings = {text, text.encode()} if kind in ("postgres", "duckdb") else {
            number.to_bytes(size) for size in range(1, 9) if number < 256**size}
        return {number, *spellings}
    found = {text, text.encode()}
    # A float's value in binary may have more digits than it is printed with.
    if isinstance(value, float) or family == "float" and kind != "sqlite":
        found.add(Decimal(float(text)))
    elif family == "real":
        found.add(Decimal(*struct.unpack("f", struct.pack("f", float(text)))))
    if family == "bool":
        return found | {int(text in ("t", "true")), "true" if text in ("t", "true") else "false"}
    for read in (lambda: _number(text, family), lambda: _span(text), lambda: _time(text),
                 lambda: _interval(text),
                 lambda: ("json", json.dumps(json.loads(text, parse_float=str), sort_keys=True))):
        try:
            found.add(read())
        except (ValueError, InvalidOperation, OverflowError):
            pass
    return found
