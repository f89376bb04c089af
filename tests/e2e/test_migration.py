"""Warehouses and journals with version 1 of the `windlass_*` tables open, migrate and carry on.

docs/format.md says what the fixtures hold. They are never written anew.
"""

import itertools
import shutil
import signal

import pytest

from harness import ROOT
from ledger import day, days
from loading import assert_says, is_mysql

FIXTURE = ROOT / "tests" / "fixtures" / "tables-1"
OLD_COLUMNS = 17

pytestmark = pytest.mark.parametrize("kind", ["sqlite", "postgres", "mariadb", "mysql"])


def old_warehouse(new_database, kind):
    warehouse = new_database(kind)
    dump = (FIXTURE / warehouse.kind / "warehouse.sql").read_text()
    if is_mysql(warehouse):
        dump = dump.replace("utf8mb4_nopad_bin", "utf8mb4_0900_bin")
    warehouse.execute(dump)
    if kind == "sqlite":
        warehouse.execute("PRAGMA journal_mode = WAL")
    return warehouse


def old_host(project, warehouse):
    shutil.copytree(FIXTURE / warehouse.kind, project.folder, dirs_exist_ok=True)
    for name in "1.csv", "2.csv":
        shutil.copy(FIXTURE / name, project.folder)
    project.write("3.csv", "id,store,amount\n5,1,100\n")
    project.env["WAREHOUSE"] = warehouse.url
    return project


def shape(warehouse):
    """How far the migration has come."""
    own = warehouse.rows("SELECT * FROM windlass_warehouse")[0]
    return (own[2:], len(warehouse.rows("SELECT * FROM windlass_receipts")[0]),
            [name for name in warehouse.tables() if name.startswith("windlass_")])


def assert_carried_on(project, warehouse):
    def windows(name):
        return [(days(since), days(till)) for since, till in warehouse.rows(
            f"SELECT since, till FROM ledger WHERE step = '{name}' ORDER BY since")]

    assert windows("a") == [(0, 1), (1, 2), (2, 3), (3, 4)]
    assert windows("b") == [(0, 1), (2, 3), (3, 4)]
    assert warehouse.column("SELECT id FROM sales ORDER BY id") == [1, 2, 3, 4, 5]
    if warehouse.kind != "mariadb":
        assert warehouse.rows("SELECT store, total FROM revenue ORDER BY 1") == [(1, 150), (2, 100)]
    version, columns, tables = shape(warehouse)
    assert version[0] >= 2 and columns > OLD_COLUMNS and "windlass_effects" in tables
    project.run("verify")


@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_an_old_warehouse_carries_on(project, new_database, kind, journal):
    warehouse = old_warehouse(new_database, kind)
    old_host(project, warehouse)
    if journal == "lost":
        shutil.rmtree(project.folder / "state")
    project.run("run", "--until", day(4))
    assert_carried_on(project, warehouse)
    assert warehouse.value("SELECT gaps FROM windlass_receipts WHERE step = 'fact/b'") == (
        f"{day(1)}/{day(2)}")


def test_commands_that_change_nothing_do_not_migrate(project, new_database, kind):
    warehouse = old_warehouse(new_database, kind)
    old_host(project, warehouse)
    before = shape(warehouse), warehouse.rows("SELECT * FROM windlass_receipts ORDER BY step")
    assert before[0][:2] == ((), OLD_COLUMNS)
    assert project.states()["fact/b"] == "failed"
    assert "agree with the journal" in project.run("verify").stdout
    assert "fact/b" in project.run("run", "--until", day(4), "--dry-run").stdout
    project.run("check")
    for preview in "discard", "reset":
        assert "--yes" in project.run(preview).stdout
    assert before == (shape(warehouse),
                      warehouse.rows("SELECT * FROM windlass_receipts ORDER BY step"))


def test_a_newer_version_is_refused(project, new_database, kind):
    warehouse = old_warehouse(new_database, kind)
    old_host(project, warehouse).run("run", "--until", day(4))
    warehouse.execute("UPDATE windlass_warehouse SET version = 999")
    for command in ["run", "--until", day(5)], ["verify"], ["reconcile", "--yes"]:
        assert_says(project.run(*command, expect=3).stderr, "version 999", "upgrade windlass")
    assert warehouse.value("SELECT count(*) FROM ledger") == 7
    assert warehouse.value("SELECT version FROM windlass_warehouse") == 999


def test_receipts_restored_from_before_the_migration_are_migrated_again(
        project, new_database, kind):
    warehouse = old_warehouse(new_database, kind)
    old_host(project, warehouse).run("run", "--until", day(3))
    warehouse.execute('ALTER TABLE windlass_receipts DROP COLUMN "position"')
    project.run("run", "--until", day(4))
    assert_carried_on(project, warehouse)


def test_a_kill_at_every_point_of_the_migration(new_project, new_database, kind):
    """strace kills windlass at its first write to the warehouse, then at its second, and so on.

    The warehouse is made anew only after a kill that left it changed.
    """
    calls = "pwrite64" if kind == "sqlite" else "sendto"
    warehouse = None
    seen = []
    for number in itertools.count(1):
        warehouse = warehouse or old_warehouse(new_database, kind)
        before = shape(warehouse)
        host = old_host(new_project(f"host{number}"), warehouse)
        only = ["-P", f"{warehouse.path}-wal"] if kind == "sqlite" else []
        host.run("run", "--until", day(4), expect=-signal.SIGKILL, under=[
            "strace", "-o", "/dev/null", *only, "-e", f"trace={calls}",
            "-e", f"inject={calls}:signal=KILL:when={number}"])
        after = shape(warehouse)
        if after == before:
            continue
        seen.append(after)
        host.run("run", "--until", day(4))
        assert_carried_on(host, warehouse)
        warehouse = None
        if after[0] not in ((), (None,)):
            break
    assert number > 5
    # Only where DDL commits can a kill leave a part of the migration.
    assert len(seen) == 1 if kind in ("sqlite", "postgres") else len(seen) >= 3


def test_two_hosts_migrate_at_once(new_project, new_database, kind, long):
    for round_ in range(20 if long else 2):
        warehouse = old_warehouse(new_database, kind)
        hosts = [old_host(new_project(f"{name}{round_}"), warehouse) for name in "ab"]
        shutil.rmtree(hosts[1].folder / "state")
        for process in [host.start("run", "--until", day(4)) for host in hosts]:
            result = process.wait(expect=None)
            assert result.returncode in (0, 1, 4) and "cannot be used" not in result.stderr, result
        hosts[0].run("run", "--until", day(4))
        assert_carried_on(hosts[0], warehouse)
