"""Citus as the warehouse: a coordinator and two workers. Needs --citus, and the extension."""

import signal
import time
from contextlib import closing, contextmanager

import pytest

from cubes import FACTS, Cube, work
from harness import PostgresDatabase, wait_for
from ledger import IN_WINDOW, Ledger, day, entry
from loading import assert_says, load
from mirroring import LOGICAL, Mirror
from models import BY_TIME, Models

pytestmark = pytest.mark.citus

SETTINGS = {
    "shared_preload_libraries": "citus", "max_prepared_transactions": 50, "citus.shard_count": 4,
    "citus.node_conninfo": "sslmode=disable", "citus.local_hostname": "127.0.0.1",
    # Neither Citus's own recovery nor the server's own setting may be what saves a test.
    "citus.recover_2pc_interval": -1, "synchronous_commit": "off", "client_min_messages": "error"}
PATIENT = '[retry]\nretries = 1000\ninterval = "100ms"'
CRASHES = 50
SALES = [(number, day(number / 8)[:-1].replace("T", " "), number % 3, number * 7 % 100)
         for number in range(8 * 3000)]
WINDOW = "at >= :window_begin AND at < :window_end"


class Cluster:
    def __init__(self, new_postgres):
        self.servers = [new_postgres({**SETTINGS, "synchronous_commit": commit}, tcp=True)
                        for commit in ("off", "on", "on")]
        self.nodes = [PostgresDatabase(server, "postgres") for server in self.servers]
        self.warehouse, *self.workers = self.nodes
        for node in self.nodes:
            node.execute("CREATE EXTENSION citus")
        self.execute(f"SELECT citus_set_coordinator_host('127.0.0.1', {self.servers[0].port})")
        for worker in self.servers[1:]:
            self.execute(f"SELECT citus_add_node('127.0.0.1', {worker.port})")

    def execute(self, script):
        self.warehouse.execute(f"SET synchronous_commit = on; {script}")

    def distribute(self, table, columns):
        self.execute(f"CREATE TABLE {table} ({columns})")
        self.spread(table, columns.split()[0])

    def spread(self, table, column=None):
        """Distributes a table that exists. Without a column, each node gets all its rows."""
        self.execute(f"SELECT create_distributed_table('{table}', '{column}')" if column else
                     f"SELECT create_reference_table('{table}')")

    def is_spread(self, table):
        return bool(self.warehouse.rows(
            f"SELECT FROM pg_dist_partition WHERE logicalrelid = '{table}'::regclass"))

    def key_on(self, worker, table):
        return self.warehouse.value(f"""
            SELECT min(n) FROM generate_series(1, 100) n JOIN pg_dist_shard_placement
            ON shardid = get_shard_id_for_distribution_column('{table}', n)
            WHERE nodeport = {worker.server.port}""")


@pytest.fixture
def cluster(new_postgres):
    return Cluster(new_postgres)


@pytest.fixture
def shop(sqlite_warehouse):
    sqlite_warehouse.execute("""
        CREATE TABLE sale (id integer, at text, store integer, cents integer);
        CREATE INDEX sale_at ON sale (at)""")
    sqlite_warehouse.insert("sale", SALES)
    return sqlite_warehouse


def test_every_action_fills_distributed_tables(project, cluster, shop):
    tables = {"sale": "id int PRIMARY KEY, at timestamp, store int, cents int",
              "latest": "store int PRIMARY KEY, cents int", "keyless": "store int, cents int",
              "staged": "id int", "daily": "store int, cents bigint", "price": "id int, cents int"}
    setup = [f"CREATE TABLE {name} ({columns}); "
             f"SELECT create_distributed_table('{name}', '{columns.split()[0]}')"
             for name, columns in tables.items()]

    def copy(into, columns, **keys):
        return entry("fact", name=into, source="shop", into=into, **keys,
                     query=f"SELECT {columns} FROM sale WHERE {WINDOW} ORDER BY id")

    project.write("prices.csv", "id,cents\n1,10\n2,20\n")
    project.plan(
        cluster.warehouse, f'[sources.shop]\nurl = "{shop.url}"',
        entry("setup", name="tables", sql=setup), copy("sale", "*"),
        copy("latest", "store, cents", key=["store"]),
        copy("keyless", "store, cents", key=["store"]),
        copy("staged", "id", write="replace"),
        entry("fact", name="prices", csv="prices.csv", into="price"),
        entry("fact", name="daily", targets=["daily"],
              checks=["SELECT id FROM sale WHERE cents < 0"],
              sql=f"""INSERT INTO daily
                      SELECT store, sum(cents) FROM sale WHERE {WINDOW} GROUP BY 1"""),
        entry("dimension", name="stores", query="SELECT store, cents AS last FROM latest",
              key=["store"]),
        entry("cube", name="revenue", fact="sale", by=["store"], dimensions={"stores": "store"},
              measures={"total": "sum(cents)"}, processing_key="id", partition_key="id",
              partition_size=10),
        top='max_window = "1d"')
    rows = cluster.warehouse.rows
    for until in (2, 4, "again"):
        if until == "again":
            until = 4
            project.run("reset", "--yes")
        project.run("run", "--until", day(until))
        sold = SALES[:8 * until]
        totals = [(store, sum(row[3] for row in sold if row[2] == store)) for store in range(3)]
        latest = sorted({store: cents for _, _, store, cents in sold}.items())
        assert rows("SELECT id, at::text, store, cents FROM sale ORDER BY id") == sold
        assert rows("SELECT * FROM latest ORDER BY 1") == latest
        assert rows("SELECT * FROM keyless ORDER BY 1") == latest
        assert rows("SELECT * FROM staged ORDER BY 1") == [row[:1] for row in sold[-8:]]
        assert rows("SELECT * FROM price ORDER BY 1") == [(1, 10), (2, 20)]
        assert rows("SELECT store, sum(cents) FROM daily GROUP BY 1 ORDER BY 1") == totals
        assert rows("SELECT store, total FROM revenue ORDER BY 1") == totals
    project.run("check")
    project.run("verify")


@pytest.mark.parametrize("constraint", ["PRIMARY KEY", ""])
def test_bulk_copies_and_upserts_reach_the_shards(project, cluster, postgres_warehouse, constraint):
    source, warehouse = postgres_warehouse, cluster.warehouse
    source.execute("CREATE TABLE t AS SELECT n AS id, 'old' AS v FROM generate_series(1, 5000) n")
    for name in ("appended", "upserted", "within", "filed"):
        cluster.distribute(name, f"id int {constraint}, v text")
    cluster.execute(f"CREATE TABLE everywhere (id int {constraint}, v text)")
    cluster.spread("everywhere")
    whole = {"source": "s", "query": "SELECT * FROM t"}
    project.plan(
        warehouse, f'[sources.s]\nurl = "{source.url}"',
        entry("fact", name="a", into="appended", write="replace", **whole),
        entry("fact", name="u", into="upserted", key=["id"], **whole),
        entry("fact", name="e", into="everywhere", key=["id"], **whole),
        entry("fact", name="w", into="within", key=["id"], query="SELECT * FROM upserted"),
        entry("fact", name="f", into="filed", key=["id"], csv="*.csv"),
        entry("procedure", name="p", sql="VACUUM ANALYZE filed", transaction=False))
    for until in (1, 2):
        expected = source.rows("SELECT * FROM t ORDER BY id")
        project.write(f"{until}.csv", "id,v\n" + "".join(f"{n},{v}\n" for n, v in expected))
        project.run("run", "--until", day(until))
        for name in ("appended", "upserted", "everywhere", "within", "filed"):
            assert warehouse.rows(f"SELECT * FROM {name} ORDER BY id") == expected, name
        source.execute("UPDATE t SET v = 'new' WHERE id % 2 = 0; "
                       "INSERT INTO t SELECT id + 5000, v FROM t")


@pytest.mark.parametrize("columns", ["id int, shop int, n int", "shop int, n int, id int"])
def test_an_upsert_leaves_no_row_in_the_wrong_shard(project, cluster, columns):
    warehouse = cluster.warehouse
    cluster.execute(f"CREATE TABLE t ({columns})")
    cluster.spread("t", "shop")

    def upsert(until, shop, count, expect=0):
        return load(project, warehouse, until, expect, key=["id"], query=f"""
            SELECT i AS id, {shop} AS shop, {until} AS n FROM generate_series(1, {count}) i""")

    upsert(1, "i", 5)
    upsert(2, "i", 500)
    for count in 5, 500:
        assert_says(upsert(3, "i + i / 5", count, expect=1), 'distribution column "shop"')
    assert warehouse.rows("SELECT id, n FROM t WHERE shop = 5") == [(5, 2)]
    assert warehouse.rows("SELECT count(*), min(n), max(n) FROM t") == [(500, 2, 2)]


def test_cubes_of_a_distributed_table_equal_group_by(project, cluster):
    warehouse = cluster.warehouse
    cluster.execute(f"{FACTS}; SELECT create_distributed_table('facts', 'id')")

    def add(numbers):
        cluster.execute(f"""
            INSERT INTO facts SELECT n, nullif(n % 4, 0), 'i' || n % 7, date '2020-01-01' + n / 50,
                                     n % 5, nullif(n % 90, 0) / 4.0
            FROM generate_series({numbers}) n""")

    cubes = [Cube(keys={"partition_key": "id", "partition_size": 400, "optimization": 40,
                        "dimensions": {"shops": "shop"}}),
             Cube("daily", by=["shop", "day"], measures={"rows": "count(*)"},
                  keys={"partition_key": "day", "partition_size": "10d"}),
             Cube("whole", by=[])]
    plan = [entry("dimension", name="shops", key=["shop"],
                  query="SELECT shop, max(item) AS best FROM facts WHERE shop > 0 GROUP BY shop"),
            *(cube.toml() for cube in cubes),
            entry("cube", name="side", virtual=["sales", "daily"], by=["shop"])]
    project.plan(warehouse, *plan, top="jobs = 2")

    def prepare(*arguments):
        project.run(*(arguments or ["prepare"]))
        for cube in cubes:
            cube.assert_right(warehouse)
        cubes[0].assert_answers(project, warehouse, ["item"])
        assert (warehouse.value("SELECT sum(n) FROM side")
                == warehouse.value("SELECT count(*) FROM facts"))

    add("2, 1000, 2")
    prepare()
    add("1001, 1100")
    prepare()
    assert work(project) == {1: "unchanged", 2: "unchanged", 3: "merged"}
    add("401, 401")
    cluster.execute("DELETE FROM facts WHERE id = 2")
    prepare()
    assert work(project) == {1: "refreshed", 2: "refreshed", 3: "unchanged"}
    project.plan(warehouse, *plan, entry("fact", name="reprice", into="facts", key=["id"],
                                         query="SELECT 4::bigint AS id, 99 AS price"))
    prepare("run", "--until", day(1))
    assert warehouse.value("SELECT price FROM facts WHERE id = 4") == 99
    prepare("prepare", "--mode", "refresh")
    prepare("prepare", "--mode", "full")
    project.run("check")


@contextmanager
def held_by_rival(project, worker, key):
    """Yields a run that waits, on `worker`, for a rival's row with the same key: in its
    commit, if the constraint is deferred."""
    with closing(worker.connect()) as rival:
        rival.cursor().execute(f"BEGIN; INSERT INTO t VALUES ({key})")
        process = project.start("run", "--until", day(1))
        process.wait_until(lambda: worker.rows(
            "SELECT FROM pg_stat_activity WHERE wait_event = 'transactionid'"))
        yield process


def test_a_write_to_one_shard_does_not_commit_without_its_receipt(project, cluster):
    cluster.distribute("t", "id int UNIQUE INITIALLY DEFERRED")
    worker = cluster.workers[0]
    key = cluster.key_on(worker, "t")
    project.plan(cluster.warehouse, entry("fact", name="f", sql=f"INSERT INTO t VALUES ({key})"))
    with held_by_rival(project, worker, key) as process:
        process.signal(signal.SIGSTOP)
        cluster.warehouse.server.crash()
        process.kill()
    wait_for(lambda: not worker.rows("SELECT FROM pg_stat_activity WHERE query ~ '^(COMMIT|PREP)'"))
    cluster.warehouse.server.start()
    assert cluster.warehouse.column("SELECT id FROM t") == []
    project.run("run", "--until", day(1))
    assert cluster.warehouse.column("SELECT id FROM t") == [key]


def test_a_worker_that_missed_the_commit_catches_up_before_the_next_step(project, cluster):
    cluster.distribute("t", "id int UNIQUE INITIALLY DEFERRED")
    quick, slow = cluster.workers
    keys = [cluster.key_on(worker, "t") for worker in cluster.workers]
    project.plan(cluster.warehouse, PATIENT,
                 entry("fact", name="write", sql=f"INSERT INTO t VALUES ({keys[0]}), ({keys[1]})"),
                 entry("fact", name="read", sql="CREATE TABLE seen AS SELECT id FROM t"))
    with held_by_rival(project, slow, keys[1]) as process:
        process.wait_until(lambda: quick.rows("SELECT FROM pg_prepared_xacts"))
        quick.server.crash()
        quick.server.start()
    process.wait()
    assert sorted(cluster.warehouse.column("SELECT id FROM seen")) == sorted(keys)


WRITES = {"insert": {"sql": "INSERT INTO t VALUES (:key)"},
          "select": {"sql": "INSERT INTO t SELECT generate_series(:key, :key)"},
          "copy": {"query": "SELECT :key AS id", "into": "t"}}


@pytest.mark.parametrize("mode", ["immediate", "fast"])
def test_a_worker_that_stops_is_retried_like_a_lost_connection(new_project, cluster, mode):
    cluster.distribute("t", "id int UNIQUE")
    worker = cluster.workers[0]
    key = cluster.key_on(worker, "t")
    for name, write in WRITES.items():
        project = new_project(name)
        project.plan(cluster.warehouse, PATIENT, entry("fact", name="f", **write),
                     name=name, top=f"vars = {{ key = {key} }}")
        with held_by_rival(project, worker, key) as process:
            worker.server.stop(mode)
        process.wait_for_log("worker is not answering")
        worker.server.start()
        process.wait()
        assert cluster.warehouse.column("DELETE FROM t RETURNING id") == [key], name


def test_a_worker_lost_outside_a_transaction_leaves_the_step_in_doubt(project, cluster):
    cluster.distribute("t", "id int UNIQUE")
    worker = cluster.workers[0]
    key = cluster.key_on(worker, "t")
    project.plan(cluster.warehouse, PATIENT,
                 entry("fact", name="f", sql=f"INSERT INTO t VALUES ({key})", transaction=False))
    with held_by_rival(project, worker, key) as process:
        worker.server.crash()
    worker.server.start()
    process.wait(expect=3)
    assert project.states() == {"fact/f": "in_doubt"}


def test_a_row_that_a_worker_refuses_is_not_retried(project, cluster):
    cluster.distribute("t", "id int CHECK (id > 0)")
    for write in WRITES.values():
        project.plan(cluster.warehouse, entry("fact", name="f", **write), top="vars = { key = 0 }")
        error = project.run("run", expect=1).stderr
        assert "violates check constraint" in error and "08006" not in error


def test_a_role_that_may_not_recover_is_told_what_to_grant(project, cluster):
    cluster.execute("CREATE ROLE loader LOGIN; GRANT CREATE ON SCHEMA public TO loader")
    project.plan(cluster.warehouse.server.url(user="loader"), entry("setup", name="s", sql="""
        CREATE TABLE t (id int); SELECT create_distributed_table('t', 'id')"""),
                 entry("fact", name="f", sql="INSERT INTO t VALUES (1)"))
    assert "GRANT EXECUTE" in project.run("run", expect=1).stderr
    cluster.execute("GRANT EXECUTE ON FUNCTION recover_prepared_transactions() TO loader")
    project.run("run")
    assert cluster.warehouse.column("SELECT id FROM t") == [1]


def test_crashes_lose_nothing_double_nothing_and_show_nothing_late(project, cluster, shop, rng):
    cluster.distribute("ledger", "step text, n bigint, since timestamptz, till timestamptz")
    cluster.distribute("sale", "id int, at timestamp, store int, cents int")
    cluster.distribute("spread", "id int, at timestamptz")
    cluster.distribute("latest", "store int PRIMARY KEY, cents int")
    cluster.distribute("filed", "id int")
    cluster.execute("CREATE TABLE seen (ones bigint, sales bigint, spread bigint)")
    cube = Cube("revenue", "sale", ["store"], {"n": "count(*)", "total": "sum(cents)"},
                keys={"partition_key": "id", "partition_size": 400})
    project.plan(
        cluster.warehouse, f'[sources.shop]\nurl = "{shop.url}"', PATIENT,
        entry("fact", name="one", sql="""
              INSERT INTO ledger VALUES ('one', 0, :window_begin, :window_end)"""),
        entry("fact", name="sales", source="shop", into="sale",
              query=f"SELECT * FROM sale WHERE {WINDOW}"),
        entry("fact", name="latest", into="latest", key=["store"],
              query=f"SELECT store, cents FROM sale WHERE {WINDOW} ORDER BY id"),
        entry("fact", name="files", csv="*.csv", into="filed"),
        entry("fact", name="spread", sql="""
              INSERT INTO spread SELECT n, :window_begin FROM generate_series(1, 20) n"""),
        entry("fact", name="read", sql=f"""INSERT INTO seen SELECT
              (SELECT count(*) FROM ledger WHERE since = :window_begin),
              (SELECT count(*) FROM sale WHERE {WINDOW}),
              (SELECT count(*) FROM spread WHERE {WINDOW})"""),
        cube.toml(), top='max_window = "1d"')
    warehouse = cluster.warehouse

    def loads():
        return warehouse.value("SELECT count(*) FROM seen")

    process = project.start("run", "--until", day(2100))
    for crash in range(CRASHES):
        before = loads()
        process.wait_until(lambda: loads() > before, "the run to go on")
        rows = "".join(f"{10 * crash + n}\n" for n in range(10))
        project.write("partial", f"id\n{rows}").rename(project.folder / f"{crash}.csv")
        time.sleep(rng.uniform(0, 0.4))
        server = rng.choice([cluster.servers[0], *cluster.servers])
        server.crash()
        server.start()
    assert process.running, process.stderr[-3000:]
    process.kill()
    until = loads() + 3
    project.run("run", "--until", day(until))

    Ledger(project, warehouse).assert_exactly_once(["one"], until)
    sales = warehouse.rows("SELECT id, at::text, store, cents FROM sale ORDER BY id")
    assert sales == SALES[:8 * until]
    assert dict(warehouse.rows("SELECT * FROM latest")) == {row[2]: row[3] for row in sales}
    assert warehouse.column("SELECT id FROM filed ORDER BY id") == list(range(10 * CRASHES))
    cube.assert_right(warehouse)
    assert warehouse.column("SELECT count(*) FROM spread GROUP BY at") == [20] * until
    assert warehouse.rows("SELECT * FROM seen") == [(1, 8, 20)] * until
    assert not any(node.rows("SELECT FROM pg_prepared_xacts") for node in cluster.nodes)
    print(f"{CRASHES} crashes in {until} loads")


@pytest.fixture(params=["log", "compare"])
def new_mirror(request, project, cluster, new_postgres):
    """Takes the source's SQL and the mirror's keys, and makes the first copy."""
    def make(script, keys=""):
        source = new_postgres(LOGICAL).create_database()
        source.execute(script)
        mirror = Mirror(project, source, cluster.warehouse, request.param)
        mirror.plan(keys)
        mirror.run()
        return mirror
    return make


ITEMS = """CREATE TABLE item (id integer PRIMARY KEY, n integer, body text);
           INSERT INTO item SELECT i, 0 FROM generate_series(1, 2000) i;"""


def test_a_mirror_follows_its_source_into_distributed_tables(cluster, new_mirror):
    mirror = new_mirror(ITEMS + """
        CREATE TABLE tag (name text, item integer, n integer, PRIMARY KEY (name, item));
        CREATE TABLE country (id integer PRIMARY KEY, n integer);
        INSERT INTO tag SELECT 't' || id % 7, id, 0 FROM item;
        INSERT INTO country SELECT id, 0 FROM item""")
    tables = {"item": "id", "tag": "item", "country": None}
    for table, column in tables.items():
        cluster.spread(table, column)

    def change(script):
        return mirror.sync(";".join(script.format(table, column or "id")
                                    for table, column in tables.items()), *tables)

    assert "warning" not in change("UPDATE {} SET n = 1 WHERE {} < 4")
    assert [mirror.counts(table) for table in tables] == [(0, 3, 0)] * 3
    change("DELETE FROM {0} WHERE {1} % 5 = 0; UPDATE {0} SET {1} = -{1} WHERE {1} % 2 = 0")
    mirror.sync("UPDATE item SET body = (SELECT string_agg(md5(i::text), '') "
                "FROM generate_series(1, 400) i) WHERE id < 10 AND id > 0", "item")
    change("UPDATE {} SET n = n + 1")
    change("ALTER TABLE {} ADD added integer DEFAULT 7")
    change("ALTER TABLE {} ALTER n TYPE bigint USING n * 2")
    change("ALTER TABLE {} ALTER n TYPE text USING 'n' || n")
    change("ALTER TABLE {} ALTER n TYPE integer USING length(n)")

    cluster.execute("UPDATE item SET n = -1 WHERE id = 1; DELETE FROM tag WHERE item = 1")
    mirror.project.run("diff", expect=3)
    mirror.run("--mode", "refresh")
    mirror.assert_equal(*tables)
    mirror.project.run("reset", "mirror/app", "--yes")
    change("DELETE FROM {} WHERE {} = 3")
    change("TRUNCATE {}")
    assert all(map(cluster.is_spread, tables))
    mirror.project.run("verify")


@pytest.mark.parametrize("column", ["item", None], ids=["distributed", "reference"])
def test_a_mirror_deletes_no_row_from_shards_without_a_key(cluster, new_mirror, column):
    """Each shard has a row at the same `ctid`."""
    mirror = new_mirror("""
        CREATE TABLE visit AS SELECT i / 2 AS item FROM generate_series(2, 81) i;
        ALTER TABLE visit REPLICA IDENTITY FULL""")
    cluster.spread("visit", column)
    mirror.sync("INSERT INTO visit VALUES (1), (50)", "visit")
    mirror.source.execute("DELETE FROM visit WHERE item = 1")
    assert "primary key" in mirror.run(expect=1).stderr
    assert cluster.warehouse.value("SELECT count(*) FROM visit") == 82
    mirror.project.run("reset", "mirror/app", "--yes")
    mirror.sync("SELECT 1", "visit")
    assert cluster.is_spread("visit")
    cluster.execute("SELECT undistribute_table('visit')")
    mirror.sync("DELETE FROM visit WHERE item = 2", "visit")


def test_a_mirror_stamps_and_marks_the_rows_of_a_distributed_table(cluster, new_mirror):
    mirror = new_mirror(ITEMS, 'changed_column = "_at"\ndeleted_column = "_gone"')
    cluster.spread("item", "id")
    mirror.sync("UPDATE item SET n = 1 WHERE id = 1; DELETE FROM item WHERE id = 2")
    newest = "SELECT id, n, _gone FROM item WHERE _at = (SELECT max(_at) FROM item) ORDER BY id"
    assert cluster.warehouse.rows(newest) == [(1, 1, False), (2, 0, True)]
    mirror.sync("TRUNCATE item")
    assert cluster.warehouse.rows("SELECT _gone, count(*) FROM item GROUP BY 1") == [(True, 2000)]


def test_a_mirror_loses_and_doubles_nothing_in_kills_and_crashes(cluster, new_mirror, rng):
    mirror = new_mirror(ITEMS)
    cluster.spread("item", "id")
    began = time.monotonic()
    mirror.sync("UPDATE item SET n = 1", "item")
    usual = time.monotonic() - began
    for turn in range(1, 13):
        mirror.source.execute(f"""
            UPDATE item SET n = n + 1 WHERE id % 3 = {turn % 3};
            DELETE FROM item WHERE id % 100 = {turn};
            INSERT INTO item SELECT {2000 * turn} + i, 0 FROM generate_series(1, 20) i""")
        run = mirror.project.start("run")
        time.sleep(rng.uniform(0, usual / 2))
        server = rng.choice([None, *cluster.servers])
        if server:
            server.crash()
        run.kill()
        if server:
            server.start()
        if turn % 3 == 0:
            mirror.sync("SELECT 1", "item")
    assert not any(node.rows("SELECT FROM pg_prepared_xacts") for node in cluster.nodes)
    mirror.project.run("verify")


KEY = 'key = ["id"]\n'
LOOKBACK = 'lookback = "1d"\n'
ALL, RECENT = "SELECT {} FROM events", f"SELECT {{}} FROM events WHERE {IN_WINDOW}"
MODELS = {"view": (ALL, "view", ""),
          "table": (ALL, "table", 'unique = ["id"]'),
          "by time": (RECENT, "incremental", LOOKBACK + BY_TIME),
          "rebuilt": (RECENT, "incremental", f'{LOOKBACK}{BY_TIME}\non_change = "rebuild"'),
          "by key": (RECENT, "incremental", LOOKBACK + KEY),
          "history": (ALL, "history", KEY + 'track = ["v"]')}
SEQUENTIAL = "-c citus.multi_shard_modify_mode=sequential"


class EventModel(Models):
    """The model `m` of the distributed table `events`, and the view `above` of that. Each day has
    ten events, whose values change once, on the day after."""

    def __init__(self, project, cluster, sql, materialize, keys):
        super().__init__(project, cluster.warehouse)
        self.sql = sql
        self.top = 'max_window = "1d"'
        self.steps[0] += LOOKBACK
        for table in "arrivals", "events":
            cluster.spread(table, "id")
        self.arrive(*((n, n // 10, n) for n in range(90)))
        self.put("m", "", materialize, keys)
        self.put("above", "SELECT id FROM m")
        self.current = "(SELECT * FROM m WHERE valid_to IS NULL) m" if (
            materialize == "history") else "m"

    def next_day(self, columns="id, ts, v", expect=0):
        self.put("m", self.sql.format(columns))
        self.warehouse.execute(f"UPDATE arrivals SET v = v + 1 WHERE id / 10 = {self.today - 1}")
        log = self.run(expect=expect).stderr
        if expect == 0:
            self.assert_right()
        return log

    def assert_right(self):
        assert len(self.rows("events")) == 10 * self.today
        assert self.rows(self.current, "id, ts, v") == self.rows("events")
        assert self.rows("above") == self.rows("m", "id")


@pytest.mark.parametrize("kind", MODELS)
def test_a_model_of_distributed_tables_equals_its_query(project, cluster, kind):
    model = EventModel(project, cluster, *MODELS[kind])
    for columns in ["id, ts, v"] * 2 + ["id, ts, v, 1 AS added"] + ["v::bigint, id, ts"] * 2:
        model.next_day(columns)
    if kind == "history":
        assert len(model.rows("m")) == 50 + 40
    model.command("reset", "model/m", "--yes")
    model.next_day("v::bigint, id, ts")
    model.command("check")
    model.command("verify")


@pytest.mark.parametrize("kind, column", [
    ("table", "id"), ("table", None), ("by time", "id"), ("rebuilt", "id"), ("history", "id")])
def test_a_model_that_is_distributed_keeps_its_rows(project, cluster, kind, column):
    model = EventModel(project, cluster, *MODELS[kind])
    model.next_day()
    cluster.spread("m", column)
    model.next_day()
    model.next_day("id, ts, v, 1 AS added")
    assert cluster.is_spread("m")

    # A changed type makes the table anew, and Citus drops the view only in its sequential mode.
    before = model.rows("m")
    assert f"PGOPTIONS='{SEQUENTIAL}'" in model.next_day("v::bigint, id, ts", expect=1)
    assert model.rows("m") == before
    project.env["PGOPTIONS"] = SEQUENTIAL
    assert "`m` is made anew, and is then no longer distributed" in model.run(0).stderr
    del project.env["PGOPTIONS"]
    model.assert_right()
    cluster.spread("m", column)
    model.next_day("v::bigint, id, ts")
    if kind == "history":
        assert len(model.rows("m")) == 50 + 40
    model.command("verify")


def test_a_history_leaves_no_version_in_the_wrong_shard(project, cluster):
    model = EventModel(project, cluster, ALL, "history", KEY + 'track = ["ts"]')
    model.next_day()
    cluster.spread("m", "v")
    assert_says(model.next_day(expect=1), "`v` has changed", "add it to `track`")
    model.put("m", ALL.format("*"), "history", KEY)
    model.run(0)
    model.assert_right()
    assert [model.rows(f"m WHERE v = {n + 1} AND valid_to IS NULL", "id") for n in range(9)] == [
        [(n,)] for n in range(9)]


@pytest.mark.parametrize("kind, column", [("by key", "id"), ("by key", "v"), ("by key", None),
                                          ("history", None)])
def test_a_merge_that_citus_cannot_do_changes_nothing(project, cluster, kind, column):
    model = EventModel(project, cluster, *MODELS[kind])
    model.next_day()
    cluster.spread("m", column)
    before = model.rows("m")
    model.next_day(expect=1)
    assert model.rows("m") == before
    cluster.execute("SELECT undistribute_table('m')")
    model.run(0)
    model.assert_right()


def test_a_keyed_rebuild_of_several_windows_is_left_to_reset(project, cluster):
    model = EventModel(project, cluster, RECENT, "incremental",
                       f'{LOOKBACK}{KEY}on_change = "rebuild"')
    model.next_day()
    before = model.rows("m")
    model.next_day("id, ts, v + 0 AS v", expect=1)
    assert model.rows("m") == before
    model.command("reset", "model/m", "--yes")
    model.run(0)
    model.assert_right()
