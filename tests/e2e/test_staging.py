"""A staging table holds one window, and the operator's commands must not read it for another."""

import pytest

from ledger import day, entry
from shop import noon

WINDOW = "at >= :window_begin AND at < :window_end"
STAGES = {
    "copy": {"query": f"SELECT id FROM sale WHERE {WINDOW}", "into": "staged", "write": "replace"},
    "clear": {"sql": f"INSERT INTO staged SELECT id FROM sale WHERE {WINDOW}",
              "clear": "DELETE FROM Staged", "targets": ["staged"]},
}


@pytest.fixture
def plan(ledger):
    """Sale N is on day N. The step `read` moves it from `staged` to `fact`, unless it fails."""
    ledger.warehouse.execute("""CREATE TABLE sale (id integer, at timestamptz);
                                CREATE TABLE staged (id integer); CREATE TABLE fact (id integer)""")
    ledger.warehouse.insert("sale", [(n, noon(n)) for n in range(3)])

    def write(stage="copy", **keys):
        sql = ["INSERT INTO fact SELECT id FROM staged", ledger.sequences("read")[-1]]
        ledger.plan(entry("fact", name="stage", **STAGES[stage]),
                    entry("fact", name="read", sql=sql, **keys))

    return write


def facts(ledger):
    return ledger.warehouse.column("SELECT id FROM fact ORDER BY id")


@pytest.mark.parametrize("stage", STAGES)
def test_a_reader_is_restated_together_with_its_staging_step(ledger, plan, stage):
    plan(stage)
    ledger.run(1)
    ledger.fail("read")
    ledger.run(2, expect=1)
    ledger.project.run("discard", "--yes")
    ledger.fix()
    ledger.run(3)
    gap = ["--from", day(1), "--to", day(2)]
    refusal = ledger.project.run("restate", "read", *gap, expect=2).stderr
    assert "windlass restate fact/stage fact/read" in refusal
    ledger.project.run("restate", "stage", "read", *gap)
    assert facts(ledger) == [0, 1, 2]


@pytest.mark.parametrize("keys, words", [({}, "name no `targets`"),
                                         ({"targets": ["fcat"]}, "misspelt")])
def test_reset_must_know_the_readers_target(ledger, plan, keys, words):
    plan(**keys)
    ledger.run(2)
    assert ("fcat" in ledger.project.run("check").stderr) == bool(keys)
    assert words in ledger.project.run("reset", "--yes", expect=2).stderr
    plan(targets=["fact"])
    ledger.project.run("reset", "--yes")
    ledger.run(3)
    assert facts(ledger) == [0, 1, 2]


def test_reconcile_looks_into_the_tables_of_a_step_without_targets(ledger, plan):
    plan()
    ledger.run(2)
    ledger.warehouse.execute("DELETE FROM windlass_receipts; DELETE FROM staged")
    assert "`fact`, which holds rows" in ledger.project.run("reconcile", "--yes", expect=3).stderr
    ledger.warehouse.execute("DELETE FROM fact")
    ledger.project.run("reconcile", "--yes")
    ledger.run(3)
    assert facts(ledger) == [0, 1, 2]


def test_the_rows_of_a_forgotten_step_do_not_pass_for_anothers(ledger, plan):
    own = [entry("fact", name="stage", **STAGES["copy"]),
           entry("fact", name="read", sql="INSERT INTO fact SELECT id FROM staged",
                 targets=["fact"])]
    other = entry("fact", name="other", **{**STAGES["copy"], "query": "SELECT 99 AS id"})
    ledger.plan(*own, other)
    ledger.run(1)
    ledger.plan(*own)
    ledger.project.run("forget", "other")
    ledger.project.run("reset", "read", "--yes")
    ledger.run(1)
    assert facts(ledger) == [0]


def test_shares_go_on_once_the_step_that_emptied_their_table_is_forgotten(ledger, plan):
    shares = [entry("projects", name=f"p{rest}", vars={"rest": rest}) for rest in (0, 1)]
    shares += [entry("metadata", name="stage", sql=[
                   "DELETE FROM staged WHERE id % 2 = :rest",
                   f"INSERT INTO staged SELECT id FROM sale WHERE id % 2 = :rest AND {WINDOW}"]),
               entry("fact", name="read", sql="INSERT INTO fact SELECT id FROM staged")]
    ledger.plan(entry("configuration", name="wipe", sql="DELETE FROM staged"), *shares)
    ledger.run(1)
    ledger.plan(*shares)
    ledger.project.run("forget", "wipe")
    ledger.run(3)
    assert facts(ledger) == [0, 1, 2]


def test_a_reader_that_has_missed_staged_windows_is_warned_of(ledger, plan):
    plan()
    ledger.run(1)
    plan(enabled=False)
    ledger.run(2)
    plan()
    assert "staging table" not in ledger.run(2, "--dry-run").stderr
    plan(enabled=False)
    ledger.run(3)
    plan()
    assert f"restate fact/stage fact/read --from {day(1)}" in ledger.run(3, "--dry-run").stderr


def test_check_warns_when_projects_replace_each_others_rows(ledger, plan):
    steps = [entry("projects", name="A"), entry("projects", name="B"),
             entry("metadata", name="stage", **STAGES["copy"])]
    ledger.plan(*steps)
    assert "the project before it" in ledger.project.run("check").stderr
    ledger.plan(*steps, entry("metadata", name="read", sql="INSERT INTO fact SELECT * FROM staged"))
    assert "the project before it" not in ledger.project.run("check").stderr
