"""Singer taps: a table for each stream, and a state that commits with the rows."""

import json
import shutil
import time
from decimal import Decimal

import pytest

from ledger import day, entry
from loading import assert_says, on, on_all_warehouses


def schema(stream="users", key=("id",), **properties):
    properties = {"id": "integer", "name": "string", **properties}
    return {"type": "SCHEMA", "stream": stream, "key_properties": list(key),
            "schema": {"properties": {name: {"type": ["null", kind]} if isinstance(kind, str)
                                      else kind for name, kind in properties.items()}}}


def record(number, name=None, stream="users", version=None, **more):
    return {"type": "RECORD", "stream": stream, **({"version": version} if version else {}),
            "record": {"id": number, **({"name": name} if name else {}), **more}}


def state(**value):
    return {"type": "STATE", "value": value}


def activate(version, stream="users"):
    return {"type": "ACTIVATE_VERSION", "stream": stream, "version": version}


class Tap:
    """A step whose tap prints what the test has laid out, and notes the state that it got."""

    def __init__(self, project, warehouse):
        self.project = project
        self.warehouse = warehouse
        self.day = 0
        # On MariaDB a schema is a database of the server that all tests share.
        self.into = f"{warehouse.name}_tap" if warehouse.kind == "mariadb" else "tap"
        project.write("tap.sh", """
            rm -f got; [ "$1" != --state ] || cp "$2" got
            cat messages; exit $(cat code)""")
        self.plan()

    def plan(self, *others, **keys):
        keys = {"name": "tap", "program": ["sh", "tap.sh"], "into": self.into, **keys}
        self.project.plan(self.warehouse, entry("fact", format="singer", **keys), *others)

    def run(self, *messages, code=0, expect=0):
        lines = (line if isinstance(line, str) else json.dumps(line) for line in messages)
        self.project.write("messages", "".join(f"{line}\n" for line in lines).encode())
        self.project.write("code", str(code))
        log = self.project.run("run", "--until", day(self.day + 1), expect=expect).stderr
        self.day += expect == 0
        return log

    @property
    def got(self):
        path = self.project.folder / "got"
        return json.loads(path.read_text()) if path.exists() else None

    def table(self, stream="users"):
        return f"{self.into}{'_' if self.warehouse.kind == 'sqlite' else '.'}{stream}"

    def rows(self, columns="id, name", stream="users"):
        return self.warehouse.rows(f"SELECT {columns} FROM {self.table(stream)} ORDER BY 1")


@pytest.fixture
def tap(project, warehouse):
    return Tap(project, warehouse)


@pytest.fixture
def sqlite_tap(project, sqlite_warehouse):
    return Tap(project, sqlite_warehouse)


@on_all_warehouses
def test_streams_become_tables_and_the_state_comes_back(tap):
    tap.run(schema(), record(1, "a"), schema("clicks", key=()), record(1, stream="clicks"),
            state(at=1), record(2, "b"), {"type": "METRIC"}, "", record(1, "c"), schema("quiet"),
            {"type": "state", "value": {"at": 2}})
    assert tap.got is None
    assert tap.rows() == [(1, "c"), (2, "b")] and tap.rows(stream="quiet") == []
    assert tap.warehouse.value("SELECT position FROM windlass_receipts "
                               "WHERE step = 'fact/tap'") == '{"at":2}'

    tap.run(schema(age="integer"), record(2, age=7), record(3, "d", extra="x"),
            schema("clicks", key=()), record(1, stream="clicks"))
    assert tap.got == {"at": 2}
    assert tap.rows("id, name, age, extra") == [(1, "c", None, None), (2, None, 7, None),
                                                (3, "d", None, "x")]
    assert tap.rows("id", "clicks") == [(1,), (1,)]

    tap.run(schema(), record(4), state(at=3), code=1, expect=1)
    shutil.rmtree(tap.project.state)
    tap.run()
    assert tap.got == {"at": 2} and len(tap.rows()) == 3


@on_all_warehouses
@pytest.mark.parametrize("key", [("id",), ()], ids=["keyed", "keyless"])
def test_activate_version_deletes_older_rows(tap, key):
    tap.run(schema(key=key), record(0, "before versions"))
    tap.run(schema(key=key), activate(10), record(1, "a", version=10), record(2, "b", version=10),
            activate(10))
    assert tap.rows() == [(1, "a"), (2, "b")]
    tap.run(schema(key=key), record(3, "half a copy", version=11))
    assert len(tap.rows()) == 3
    tap.run(schema(key=key), record(1, "c", version=11), activate(11))
    assert tap.rows() == [(1, "c"), (3, "half a copy")]

    # Records without a version are of the active one.
    tap.run(schema(key=key), record(4, "d"), activate(12))
    tap.run(schema(key=key), record(5, "e"))
    tap.run(schema(key=key), activate(12))
    assert tap.rows() == [(4, "d"), (5, "e")]
    tap.run(activate(13), activate(1, "unknown"))
    assert tap.rows() == []


@on_all_warehouses
def test_values_are_exact(tap):
    when = {"type": "string", "format": "date-time"}
    tap.run(schema(n="number", long="number", huge="integer", yes="boolean", at=when, fine=when,
                   day={"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
                   money={"type": "string", "format": "singer.decimal"}, doc="object", any={}),
            r'{"type": "RECORD", "stream": "users", "record": {"id": 9223372036854775807, '
            r'"name": "007 \u00e9\n", "n": 0.1, "long": 0.12345678901234567890123, '
            '"huge": 99999999999999999999, "yes": true, "at": "2020-01-01T02:00:00.5+02:00", '
            '"fine": "2020-01-01T00:00:00.123456789Z", "day": "2020-02-29", "money": "1.10", '
            '"doc": {"a": [99999999999999]}, "any": [1]}}')
    (number, name, n, long, huge, yes, at, fine, date, money, doc, anything), = tap.rows("*")
    assert (number, name, yes) == (2 ** 63 - 1, "007 é\n", True)
    assert [Decimal(str(value)) for value in (n, long, huge, money)] == [
        Decimal("0.1"), Decimal("0.12345678901234567890123"), 10 ** 20 - 1, Decimal("1.10")]
    assert not isinstance(n, str)
    assert str(at).startswith("2020-01-01 00:00:00.5")
    assert (fine, str(date)) == ("2020-01-01T00:00:00.123456789Z", "2020-02-29")
    assert [json.loads(value) if isinstance(value, str) else value
            for value in (doc, anything)] == [{"a": [99999999999999]}, [1]]


def test_a_number_that_turns_into_a_code_is_refused(sqlite_tap):
    sqlite_tap.run(schema(n="integer", yes="boolean"), record(1, n=1))
    for values in {"n": "007"}, {"n": "1,234.00"}, {"yes": "y"}:
        log = sqlite_tap.run(schema(n="string", yes="string"), record(2, **values), expect=1)
        assert_says(log, "line 2", "its column would not keep")
    sqlite_tap.run(schema(n="string"), record(2, n="7"))
    assert sqlite_tap.rows("n") == [(1,), (7,)]


def test_a_stream_that_may_be_doubled_gets_a_warning(sqlite_tap):
    plain = schema(key=())
    for messages, words in [
            ([plain, state(at=0), record(1)], "no STATE follows"),
            ([{**plain, "bookmark_properties": ["id"]}, record(2), state(at=2)], "their bookmark"),
            ([plain, record(3), state(at=3)], None),
            ([plain, record(4, version=1), activate(1)], None),
            ([schema("keyed"), record(1, stream="keyed")], None)]:
        log = sqlite_tap.run(*messages)
        assert words in log if words else "has no key" not in log


def test_a_null_state_and_a_comment_do_not_lose_the_state(sqlite_tap):
    sqlite_tap.plan(program="sh 'tap.sh'; # it's the tap\n")
    sqlite_tap.run(state(at=1))
    sqlite_tap.run({"type": "STATE", "value": None})
    sqlite_tap.run()
    assert sqlite_tap.got == {"at": 1}


def test_a_stream_needs_no_schema(tap):
    tap.run(record(1, "a", later=None), record(2, price=1.5))
    tap.run(record(3, later=True))
    assert tap.rows("id, name, price, later") == [(1, "a", None, None), (2, None, 1.5, None),
                                                  (3, None, None, True)]


@pytest.mark.parametrize("line, words", [
    ("INFO starting", "line 3"),
    ('{"type": "RECORD", "stream": "users", "record": {"id": 3', "line 3"),
    ({"stream": "users"}, "line 3: the message has no `type`"),
    ({"type": "RECORD", "record": {}}, "line 3: the message names no `stream`"),
    ({"type": "RECORD", "stream": "users", "record": [1]}, "line 3: the `record` is not an object"),
    ({"type": "BATCH", "stream": "users"}, "line 3: windlass does not read BATCH"),
    ({"type": "STATE"}, "line 3: the STATE has no `value`"),
    ({"type": "SCHEMA", "stream": "users"}, "line 3: the schema cannot be read"),
    (activate("x"), "line 3: the message's `version` is not a whole number"),
    (record("three"), "line 3: stream `users`: "),
    (record(None), "line 3: stream `users`: column `id` is NULL"),
    ('{"type": "RECORD", "stream": "users", "record": {"id": 3, "id": 4}}', "has `id` twice"),
    (schema(key=["missing"]), "`missing`"),
    (record(3, stream="Users"), "is that of the stream `users`"),
])
def test_a_bad_message_loads_nothing(sqlite_tap, line, words):
    sqlite_tap.run(schema(), record(1, "a"), state(at=1))
    log = sqlite_tap.run(schema(), record(2, "b"), line, state(at=2), expect=1)
    assert_says(log, words)
    sqlite_tap.run()
    assert sqlite_tap.rows() == [(1, "a")] and sqlite_tap.got == {"at": 1}


def test_a_changed_key_is_named(sqlite_tap):
    sqlite_tap.run(schema(), record(1, "a"))
    log = sqlite_tap.run(schema(key=["id", "name"]), record(1, "b"), expect=1)
    assert_says(log, "key is (id), and the stream's now (id, name)")


def test_names_stay_names(tap):
    odd = 'a-b"; DROP TABLE x; :c'
    tap.run(schema(odd, **{odd: "string"}), record(1, stream=odd, **{odd: "x"}), activate(1, odd))
    quoted = odd.replace('"', '""')
    table = f'"tap_{quoted}"' if tap.warehouse.kind == "sqlite" else f'tap."{quoted}"'
    assert tap.warehouse.column(f'SELECT "{quoted}" FROM {table}') == ["x"]


def test_it_takes_no_table_with_other_rows(sqlite_tap):
    sqlite_tap.warehouse.execute("CREATE TABLE tap_users (id text); INSERT INTO tap_users "
                                 "VALUES ('mine')")
    assert_says(sqlite_tap.run(schema(), activate(1), expect=1), "holds rows that this step has")
    assert sqlite_tap.rows("*") == [("mine",)]
    sqlite_tap.warehouse.execute("DELETE FROM tap_users")
    sqlite_tap.run(schema(), record(1, "a"))
    assert sqlite_tap.rows() == [("1", "a")]


@on_all_warehouses
def test_reset_begins_afresh_and_restate_is_refused(tap):
    tap.warehouse.execute("CREATE TABLE copied (id integer)")
    tap.plan(entry("fact", name="copy", query=f"SELECT id FROM {tap.table()}", into="copied"))
    tap.run(schema(), record(1, version=5), activate(5), state(at=1))
    assert {"table": tap.table(), "written_by": ["fact/tap"], "read_by": ["fact/copy"],
            "last_load": 1} in tap.project.json("lineage")
    assert_says(tap.project.run("restate", "fact/tap", "--from", day(0), expect=2).stderr,
                "cannot be restated", "windlass reset fact/tap")
    assert tap.table() in tap.project.run("reset", "fact/tap", "--yes").stdout
    tap.run(schema(), record(2, version=1), activate(1))
    assert tap.got is None and tap.rows("id") == [(2,)]
    assert tap.warehouse.column("SELECT id FROM copied") == [2]


def test_a_gap_is_filled_by_running_the_tap(sqlite_tap):
    sqlite_tap.run(schema(), record(1), state(at=1))
    sqlite_tap.run(schema(), record(2), state(at=2), code=1, expect=1)
    sqlite_tap.project.run("discard", "--yes")
    sqlite_tap.project.write("code", "0")
    sqlite_tap.project.run("restate", "fact/tap", "--from", day(1))
    assert sqlite_tap.got == {"at": 1} and sqlite_tap.rows("id") == [(1,), (2,)]


def test_edits_of_the_plan(tap):
    tap.run(schema(), record(1), state(at=1, refresh_token="abcdef"))
    tap.plan(name="new", was="tap", program="sh tap.sh\n")
    tap.run(schema(), record(2))
    assert tap.got["at"] == 1 and tap.rows("id") == [(1,), (2,)]

    tap.into = "other"
    tap.plan(name="new")
    assert_says(tap.run(schema(), record(3), expect=1), "would not send those rows again")
    tap.project.run("reset", "fact/new", "--yes")
    tap.run(schema(), record(3))
    assert tap.got is None and tap.rows("id") == [(3,)]


def test_a_table_that_has_gone_stops_the_run(tap):
    tap.run(schema(), record(1), state(at=1))
    tap.warehouse.execute(f"DROP TABLE {tap.table()}")
    assert_says(tap.run(schema(), record(2), expect=3), "is missing", "reset fact/tap")


@on_all_warehouses
@pytest.mark.parametrize("value", [{"auth": {"refresh_token": "hush-1"}},
                                   {"next": "https://host/?t=hush-2"},
                                   {"seen": "hush" * 50000}], ids=["named", "known", "large"])
def test_a_state_with_a_secret_stays_out_of_the_journal(tap, value):
    tap.project.env["API_TOKEN"] = "hush-2"
    log = tap.run(state(**value)) + tap.run() + tap.run(state(at=1))
    assert tap.got == value
    assert "hush" not in log + tap.project.run("events").stdout
    assert not list(tap.project.state.glob("program*"))
    tap.run()
    assert tap.got == {"at": 1}


@on("sqlite", "postgres", "duckdb")
def test_kills_lose_and_double_nothing(project, warehouse, rng, long):
    """Each call of the tap goes on counting from its state, into a stream without a key."""
    project.write("tap.sh", r"""
        at=0; [ "$1" != --state ] || at=$(tr -dc 0-9 < "$2")
        echo '{"type": "SCHEMA", "stream": "n", "key_properties": [], "schema": {}}'
        seq -f '{"type": "RECORD", "stream": "n", "record": {"id": %.0f}}' $((at + 1)) $((at + 200))
        echo '{"type": "STATE", "value": {"at": '$((at + 200))'}}'""")
    project.plan(warehouse,
                 entry("fact", name="tap", program=["sh", "tap.sh"], format="singer", into="tap"),
                 top='max_window = "1d"')
    table = "tap_n" if warehouse.kind == "sqlite" else "tap.n"
    for _ in range(170 if long else 5):
        process = project.start("run", "--until", day(2000), "--log-level", "debug")
        process.wait_for_log("a Singer stream")
        time.sleep(rng.uniform(0, 0.04))
        assert process.kill().returncode == -9
        if rng.random() < 0.1:
            shutil.rmtree(project.state)
    windows = warehouse.value(f"SELECT count(*) FROM {table}") // 200 + 3
    project.run("run", "--until", day(windows))
    count = 200 * windows
    assert warehouse.rows(f"SELECT count(*), count(DISTINCT id), max(id) FROM {table}") == [
        (count, count, count)]
