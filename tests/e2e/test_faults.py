"""Real faults: signals, a server that crashes, a failover, and full disks."""

import os
import shutil
import signal
import time
from contextlib import closing

import pytest

from harness import PostgresDatabase, SqliteDatabase
from ledger import Ledger, create_tables, day, entry, over
from loading import on

KILLS_PER_STORM = 20
SALES = [(number, day(number / 8)[:-1].replace("T", " "), number % 2 + 1, number * 7 % 100)
         for number in range(8 * 400)]


def storm_plan(ledger, shop, jobs):
    """Every kind of step that commits with its receipt. No table of facts has a key."""
    window = "at >= :window_begin AND at < :window_end"
    ledger.plan(
        f'[sources.shop]\nurl = "{shop.url}"',
        *(entry("projects", name=name, source="shop", vars={"store": store})
          for store, name in enumerate("AB", start=1)),
        entry("setup", name="tables", sql="""
              CREATE TABLE staged (id integer, cents integer);
              CREATE TABLE sale (id integer, store integer, cents integer);
              CREATE TABLE total (cents integer); INSERT INTO total VALUES (0)"""),
        ledger.step("m", phase="metadata"),
        entry("fact", name="sales", each_project=True, into="sale", after=[],
              query=f"SELECT id, store, cents FROM sale WHERE store = :store AND {window}"),
        entry("fact", name="staged", source="shop", into="staged", write="replace", after=[],
              query=f"SELECT id, cents FROM sale WHERE {window}"),
        *ledger.steps("ab", after=[]),
        entry("procedure", name="total", sql="""
              UPDATE total SET cents = cents + (SELECT coalesce(sum(cents), 0) FROM staged)"""),
        top=f'max_window = "6h"\njobs = {jobs}')


def storm(ledger, rng):
    """Kills runs that have years to load. The delay seeks the time at which loading begins, so
    that kills fall on the start, the recovery and the loads alike. Returns how many left rows."""
    longest, entries, fruitful = 0.03, 0, 0
    for _ in range(KILLS_PER_STORM):
        process = ledger.start(2000)
        time.sleep(rng.uniform(0, longest))
        assert process.kill().returncode == -signal.SIGKILL, process.stderr
        before, entries = entries, ledger.warehouse.value("SELECT count(*) FROM ledger")
        fruitful += entries > before
        longest *= 0.85 if entries > before else 1.5
    return fruitful


@pytest.mark.parametrize("jobs", [1, 4])
@pytest.mark.parametrize("kind", ["sqlite", "postgres", "duckdb"])
def test_kill_storm(new_database, new_project, rng, long, kind, jobs):
    """With --long, each case makes 500 kills."""
    shop = new_database("sqlite")
    shop.execute("""CREATE TABLE sale (id integer, at text, store integer, cents integer);
                    CREATE INDEX sale_at ON sale (at)""")
    shop.insert("sale", SALES)
    storms, fruitful, loads = 25 if long else 1, 0, 0
    for number in range(storms):
        ledger = Ledger(new_project(f"storm{number}"), new_database(kind))
        create_tables(ledger.warehouse)
        storm_plan(ledger, shop, jobs)
        fruitful += storm(ledger, rng)
        until = int(max((end for _, _, end in ledger.entries()), default=0)) + 2
        ledger.run(until)

        ledger.assert_exactly_once(["A/m", "B/m", "a", "b"], until)
        sold = [(sale, store, cents) for sale, _, store, cents in SALES[:8 * until]]
        assert ledger.warehouse.rows("SELECT * FROM sale ORDER BY id") == sold
        assert ledger.warehouse.value("SELECT * FROM total") == sum(cents for *_, cents in sold)
        assert [load[1:] for load in ledger.loads()] == [
            ("completed", quarter / 4, (quarter + 1) / 4) for quarter in range(4 * until)]
        loads += 4 * until
    assert fruitful > 0
    print(f"{storms * KILLS_PER_STORM} kills, {fruitful} of them after new commits; {loads} loads")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_cancels_the_statement_and_rolls_back(ledger, number):
    ledger.plan(*ledger.steps("abc"))
    with ledger.held("b", until=1) as process:
        process.signal(number)
        process.wait(expect=1)
        assert not ledger.is_being_written()
    assert ledger.entries() == over("a", 0, 1)
    assert ledger.project.states()["fact/b"] in ("failed", "interrupted")
    assert ledger.project.steps()["fact/b"]["error"]
    ledger.run(2)
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2)


def test_a_signal_ends_the_wait_for_a_retry(ledger):
    ledger.plan(ledger.step("a", retry={"interval": "1d", "errors": ["23", "SQLITE_CONSTRAINT"]}))
    ledger.fail("a")
    process = ledger.start(1)
    process.wait_for_log("sprung")
    process.signal(signal.SIGTERM)
    process.wait(expect=1)
    assert ledger.entries() == []


@pytest.fixture
def fragile(project, new_postgres):
    """A ledger on a server of its own."""
    warehouse = new_postgres().create_database()
    create_tables(warehouse)
    return Ledger(project, warehouse)


def completed_attempts(project, load):
    return [attempt["step"] for attempt in project.json("show", load)["attempts"]
            if attempt["state"] == "completed"]


@pytest.mark.parametrize("retries", [0, 100], ids=["next run", "same run"])
@pytest.mark.parametrize("options, survivors", [("", ""), ("async_commit = false", "ab")],
                         ids=["asynchronous", "synchronous"])
def test_the_server_crashes_in_mid_load(fragile, retries, options, survivors):
    server = fragile.warehouse.server
    fragile.plan(*fragile.steps("abcd"), f'[retry]\nretries = {retries}\ninterval = "1s"',
                 options=options)
    fragile.run(1)
    server.freeze_wal_writer()
    with fragile.held("c", until=2) as process:
        assert fragile.entries() == over("abcd", 0, 1) + over("ab", 1, 2)
        process.signal(signal.SIGSTOP)
        server.crash()
    server.start()
    assert fragile.entries() == over("abcd", 0, 1) + over(survivors, 1, 2)
    process.signal(signal.SIGCONT)
    process.wait(expect=0 if retries else 1)
    if not retries:
        fragile.run(2)
    assert fragile.entries() == over("abcd", 0, 1) + over("abcd", 1, 2)
    assert completed_attempts(fragile.project, 2) == [f"fact/{name}" for name in "abcd"]
    fragile.project.run("verify")


def test_a_warehouse_that_is_down_for_a_while_is_ridden_out(fragile):
    fragile.plan(*fragile.steps("abc"), '[retry]\nretries = 100\ninterval = "1s"')
    with fragile.held("b", until=1) as process:
        fragile.warehouse.server.stop()
    process.wait_for_log("No such file")
    fragile.warehouse.server.start()
    process.wait()
    assert fragile.entries() == over("abc", 0, 1)


@pytest.mark.parametrize("failing", [(), ("c",)], ids=["completed", "failed"])
def test_all_is_durable_when_a_run_exits(fragile, failing):
    fragile.plan(*fragile.steps("abc"))
    fragile.fail(*failing)
    fragile.warehouse.server.freeze_wal_writer()
    fragile.run(1, expect=len(failing))
    fragile.warehouse.server.crash()
    fragile.warehouse.server.start()
    assert fragile.entries() == over("ab" if failing else "abc", 0, 1)


def test_all_is_durable_before_a_command_starts(fragile):
    fragile.plan(*fragile.steps("ab"), entry("fact", name="c", command="touch began; sleep 1"))
    fragile.warehouse.server.freeze_wal_writer()
    process = fragile.start(1)
    process.wait_until((fragile.project.folder / "began").exists)
    process.kill()
    fragile.warehouse.server.crash()
    fragile.warehouse.server.start()
    assert fragile.entries() == over("ab", 0, 1)


@pytest.mark.parametrize("failing", [(), ("b",)], ids=["a finished load", "the unfinished load"])
def test_failover_to_a_standby_that_is_behind(fragile, new_postgres, failing):
    primary = fragile.warehouse.server
    standby = new_postgres(primary=primary)
    fragile.plan(*fragile.steps("ab"))
    fragile.run(1)
    standby.wait_for_replay(primary)
    standby.stop()
    fragile.fail(*failing)
    fragile.run(2, expect=len(failing))
    primary.crash()
    standby.start()

    promoted = Ledger(fragile.project, PostgresDatabase(standby, fragile.warehouse.name))
    promoted.plan(*promoted.steps("ab"))
    assert promoted.run(3, expect=None).returncode in (1, 3), "a standby cannot be loaded"
    standby.promote()
    assert promoted.entries() == over("ab", 0, 1)
    if not failing:
        assert "reconcile" in promoted.run(3, expect=3).stderr
        promoted.project.run("reconcile", "--yes")
    promoted.run(3)
    promoted.assert_exactly_once("ab", 3)


def run_with_file_limit(ledger, until, folder, kilobytes):
    """No file may grow past the limit; the write fails as it does on a full disk."""
    return ledger.run(until, "--log-level", "error", expect=None, under=[
        "env", "--ignore-signal=XFSZ", "prlimit", f"--fsize={kilobytes * 1024}"])


def run_on_small_disk(ledger, until, folder, kilobytes):
    """`folder` is a small file system for this one run. Needs user namespaces."""
    script = """folder=$1 size=$2; shift 2
        cp -a "$folder" "$folder.before" && mount -t tmpfs -o "size=${size}k" none "$folder" &&
        cp -a "$folder.before/." "$folder" || exit 99
        "$@"; code=$?
        cp -a "$folder" "$folder.after"; exit $code"""
    # In a user namespace, root could no longer enter the folder of the server's socket.
    user = ["--map-root-user"] if os.geteuid() else []
    result = ledger.run(until, "--log-level", "error", expect=None, under=[
        "unshare", *user, "--mount", "sh", "-c", script, "sh", str(folder), str(kilobytes)])
    assert folder.with_name(f"{folder.name}.after").exists(), result
    shutil.rmtree(folder)
    shutil.rmtree(f"{folder}.before")
    shutil.move(f"{folder}.after", folder)
    return result


@pytest.mark.parametrize("warehouse, run_short_of_space", [
    ("postgres", run_with_file_limit),
    pytest.param("postgres", run_on_small_disk, marks=pytest.mark.long),
    pytest.param("sqlite", run_on_small_disk, marks=pytest.mark.long),
], indirect=["warehouse"])
def test_a_full_disk_under_the_journal_stops_the_run(ledger, run_short_of_space):
    ledger.plan(*ledger.steps("abc"), top='max_window = "1d"')
    ledger.run(1)
    for kilobytes in (160, 192):
        result = run_short_of_space(ledger, 2000, ledger.project.state, kilobytes)
        assert result.returncode == 1 and "journal" in result.stderr, result
    until = max(end for _, _, end in ledger.entries()) + 2
    assert 3 < until < 2000
    ledger.run(until)
    ledger.assert_exactly_once("abc", until)


@pytest.mark.parametrize("run_short_of_space", [
    run_with_file_limit, pytest.param(run_on_small_disk, marks=pytest.mark.long)])
def test_a_full_disk_under_sqlite_fails_the_step(project, run_short_of_space):
    disk = project.folder / "disk"
    disk.mkdir()
    ledger = Ledger(project, SqliteDatabase(disk / "warehouse.db"))
    create_tables(ledger.warehouse)
    ledger.warehouse.execute("CREATE TABLE big (content blob)")
    big = f"{ledger.sequences('b')[0]}; INSERT INTO big VALUES (zeroblob(1500000))"
    ledger.plan(ledger.step("a"), ledger.step("b", sql=big), ledger.step("c"))
    result = run_short_of_space(ledger, 1, disk, 1024)
    assert result.returncode == 1 and "fact/b" in result.stderr and "disk" in result.stderr, result
    assert ledger.entries() == over("a", 0, 1)
    ledger.run(1)
    assert ledger.entries() == over("abc", 0, 1)
    assert ledger.warehouse.value("SELECT count(*) FROM big") == 1
    project.run("verify")


@on("postgres")
def test_a_signal_ends_a_run_that_is_stuck_at_the_end_of_its_load(ledger):
    ledger.plan(ledger.step("a"))
    ledger.run(1)
    with closing(ledger.warehouse.connect()) as other:
        with ledger.held("a", 2) as process:
            other.cursor().execute("BEGIN; LOCK windlass_heads IN SHARE MODE")
        process.wait_until(lambda: ledger.windows("a") == [(0, 1), (1, 2)])
        process.signal(signal.SIGTERM)
        process.wait(expect=1)
    ledger.run(3)
    ledger.assert_exactly_once("a", 3)


@on("postgres")
def test_a_power_cut_that_takes_attempts_starts_leaves_the_load_whole(ledger, tmp_path):
    ledger.plan(*ledger.steps("abc"))
    ledger.fail("c")
    with ledger.held("a", 1) as process:
        shutil.copytree(ledger.project.state, tmp_path / "on disk")
    process.wait(expect=1)
    ledger.lose_journal()
    shutil.copytree(tmp_path / "on disk", ledger.project.state)
    ledger.fix()
    assert "adopting" not in ledger.run(2).stderr
    assert ledger.entries() == over("abc", 0, 1) + over("abc", 1, 2)
    assert [(attempt["step"], attempt["state"])
            for attempt in ledger.project.json("show", 1)["attempts"]] == [
                (f"fact/{name}", "completed") for name in "abc"]
