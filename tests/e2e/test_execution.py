"""The graph of steps, retries, time-outs, checks, commands, and late rows."""

import signal

import pytest

from harness import is_alive, wait_for
from ledger import day, entry, over
from loading import on

CONSTRAINTS = ["23", "SQLITE_CONSTRAINT"]
# Notes each start, and then waits for as long as the file `gate` exists.
GATED = 'echo "$WINDLASS_KEY" >> starts; while [ -e gate ]; do sleep 0.02; done; echo end >> ends'


def lines(project, name):
    path = project.folder / name
    return path.read_text().splitlines() if path.exists() else []


@pytest.fixture
def gate(project):
    path = project.write("gate", "")
    yield path
    path.unlink(missing_ok=True)


def start_gated(ledger, until=1):
    process = ledger.start(until)
    process.wait_until(lambda: lines(ledger.project, "starts"), "the command to start")
    return process


@pytest.mark.parametrize("jobs", [1, 4])
def test_a_failure_stops_only_its_dependants(ledger, jobs):
    ledger.plan(ledger.step("a"), ledger.step("b", after=["a"]), ledger.step("c", after=["b"]),
                ledger.step("d", after=[]), ledger.step("e", after=["d"]), ledger.step("f"),
                ledger.step("p", phase="procedure", after=[]), top=f"jobs = {jobs}")
    ledger.fail("a")
    ledger.run(1, expect=1)
    assert ledger.project.states() == {
        "fact/a": "failed", "fact/b": "stopped", "fact/c": "stopped", "fact/d": "completed",
        "fact/e": "completed", "fact/f": "stopped", "procedure/p": "stopped"}
    assert ledger.entries() == over("de", 0, 1)
    ledger.fix()
    ledger.run(1)
    assert ledger.entries() == over("deabcfp", 0, 1)


def test_the_load_runs_on_until_the_independent_steps_finish(ledger, gate):
    ledger.plan(ledger.step("a"), ledger.step("b"),
                entry("fact", name="slow", command=GATED, after=[]), top="jobs = 2")
    ledger.fail("a")
    process = start_gated(ledger)
    expected = {"fact/a": "failed", "fact/b": "stopped", "fact/slow": "running"}
    process.wait_until(lambda: ledger.project.states() == expected)
    assert ledger.loads() == [("regular", "running", 0, 1)]
    gate.unlink()
    process.wait(expect=1)
    assert ledger.project.states()["fact/slow"] == "completed"
    assert ledger.loads() == [("regular", "failed", 0, 1)]


def test_jobs_is_how_many_run_at_once(ledger, gate):
    ledger.plan(*(entry("fact", name=name, command=GATED, after=[]) for name in "abcde"),
                top="jobs = 3")
    process = ledger.start(1)
    process.wait_until(lambda: len(lines(ledger.project, "starts")) >= 3)
    assert list(ledger.project.states().values()) == ["running"] * 3 + ["queued"] * 2
    gate.unlink()
    process.wait()
    assert len(set(lines(ledger.project, "starts"))) == len(lines(ledger.project, "ends")) == 5


def test_after_may_name_a_later_step_and_stays_within_a_project(ledger):
    ledger.plan(entry("projects", name="A"), entry("projects", name="B"),
                ledger.step("m", phase="metadata", after=["n"]),
                ledger.step("n", phase="metadata", after=[]))
    ledger.fail("A/n")
    ledger.run(1, expect=1)
    assert ledger.entries() == over(["B/n", "B/m"], 0, 1)


def test_a_step_after_a_disabled_one_is_disabled(ledger):
    ledger.plan(ledger.step("a", enabled=False), ledger.step("b", after=["a"]), ledger.step("c"))
    ledger.run(1)
    assert ledger.project.states() == {
        "fact/a": "disabled", "fact/b": "disabled", "fact/c": "completed"}


@pytest.mark.parametrize("after, named", [("load", ["stage", "load", "cycle"]), ("lod", ["lod"])])
def test_a_cycle_or_an_unknown_name_is_a_plan_error(ledger, after, named):
    ledger.plan(ledger.step("stage", after=[after]), ledger.step("load", after=["stage"]))
    error = ledger.run(1, expect=2).stderr
    assert all(part in error for part in named)
    assert ledger.entries() == []


@pytest.mark.parametrize("flag, head, arrow", [
    ("--graph", "digraph", "->"), ("--graph=dot", "digraph", "->"),
    ("--graph=mermaid", "flowchart", "-->")])
def test_check_prints_the_graph(ledger, flag, head, arrow):
    ledger.plan(ledger.step("a"), ledger.step("b", after=["a"]), ledger.step("c", after=["a"]))
    graph = ledger.project.run("check", flag).stdout
    assert graph.startswith(head) and graph.count(arrow) == 2
    assert all(f"fact/{name}" in graph for name in "abc")
    assert not ledger.project.state.exists()
    assert "windlass_receipts" not in ledger.warehouse.tables()


@pytest.mark.parametrize("plan_retry, step_retry, attempts", [
    ("", {}, 1),
    ("", {"errors": CONSTRAINTS}, 4),
    ("retries = 1", {"errors": CONSTRAINTS}, 2),
    ('errors = ["23514", "SQLITE_CONSTRAINT_CHECK"]', {"retries": 2}, 3),
    ('errors = ["23505", "SQLITE_CONSTRAINT_UNIQUE"]', {}, 1),
    ('errors = ["23", "SQLITE_CONSTRAINT"]', {"errors": ["40001"]}, 1),
])
def test_only_listed_errors_are_retried(ledger, plan_retry, step_retry, attempts):
    ledger.plan(f'[retry]\ninterval = "0s"\n{plan_retry}', ledger.step("a", retry=step_retry))
    ledger.fail("a")
    ledger.run(1, expect=1)
    assert ledger.project.steps()["fact/a"]["attempts"] == attempts
    assert ledger.entries() == []


@on("postgres")
@pytest.mark.parametrize("sqlstate", ["40001", "40P01", "55P03"])
def test_conflicts_are_retried_by_default(ledger, sqlstate):
    ledger.warehouse.execute("CREATE SEQUENCE tries")
    ledger.plan('[retry]\ninterval = "0s"', ledger.step("a", sql=f"""{ledger.sequences("a")[0]};
        DO $$ BEGIN IF nextval('tries') < 3 THEN RAISE SQLSTATE '{sqlstate}'; END IF; END $$"""))
    ledger.run(1)
    assert ledger.project.steps()["fact/a"]["attempts"] == 3
    assert ledger.entries() == over("a", 0, 1)


def test_a_timeout_cancels_the_statement_on_the_server(ledger):
    forever = ("SELECT pg_sleep(3600)" if ledger.warehouse.kind == "postgres" else
               "WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT 1 FROM r) SELECT count(*) FROM r")
    ledger.plan(ledger.step("a", sql=f"{ledger.sequences('a')[0]}; {forever}", timeout="1s",
                            retry={"retries": 1, "interval": "0s", "errors": ["timeout"]}))
    assert "timeout" in ledger.run(1, expect=1).stderr
    assert not ledger.is_being_written()
    step = ledger.project.steps()["fact/a"]
    assert (step["state"], step["attempts"]) == ("failed", 2)
    assert ledger.entries() == []


def test_a_check_shows_its_rows_and_keeps_nothing(ledger):
    check = "SELECT 'offend' || 'ing', step FROM ledger WHERE step IN (SELECT step FROM suspects)"
    ledger.warehouse.execute("CREATE TABLE suspects (step text); INSERT INTO suspects VALUES ('a')")
    ledger.plan(ledger.step("a", checks=["SELECT 1 FROM ledger WHERE till > :window_end", check]))
    assert "offending" in ledger.run(1, expect=1).stderr
    assert ledger.entries() == []
    ledger.warehouse.execute("DELETE FROM suspects")
    ledger.run(1)
    assert ledger.entries() == over("a", 0, 1)


def test_a_command_gets_its_window_and_one_key_for_all_attempts(ledger):
    script = """echo "$WINDLASS_STEP $WINDLASS_PROJECT $WINDLASS_WINDOW_BEGIN $WINDLASS_WINDOW_END \
$WINDLASS_KEY" >> calls; [ "$(wc -l < calls)" -gt 2 ] || exit 75"""
    retry = {"retries": 1, "interval": "0s", "errors": ["exit:75"]}
    ledger.plan(entry("projects", name="A"),
                entry("metadata", name="x", command=script, retry=retry))
    ledger.run(1, expect=1)
    ledger.run(2)
    calls = [line.split() for line in lines(ledger.project, "calls")]
    assert [call[:4] for call in calls] == (
        [["metadata/A/x", "A", day(0), day(1)]] * 3 + [["metadata/A/x", "A", day(1), day(2)]])
    assert calls[0][4] == calls[1][4] == calls[2][4] != calls[3][4]


def test_a_command_that_exits_non_zero_has_simply_failed(ledger):
    ledger.plan(entry("fact", name="x", command=["sh", "-c", "seq 1001 1500; echo $0 >&2; exit 7",
                                                 "last-words"]))
    for _ in range(2):
        ledger.run(1, expect=1)
    step = ledger.project.steps()["fact/x"]
    assert (step["state"], step["attempts"]) == ("failed", 2)
    assert "1500" in step["error"] and "last-words" in step["error"]
    assert "1250" in (ledger.project.state / "windlass.log").read_text()


def test_a_commands_timeout_ends_its_whole_process_group(ledger):
    ledger.plan(entry("fact", name="x", command="sleep 600 & echo $! > child; wait", timeout="1s"))
    ledger.run(1, expect=3)
    assert ledger.project.states() == {"fact/x": "in_doubt"}
    wait_for(lambda: not is_alive(*lines(ledger.project, "child")), "the command's child to end")


@pytest.mark.parametrize("decision, starts", [
    (["requeue"], 2), (["complete", "fact/x", "--reason", "it had finished"], 1)],
    ids=["requeue", "complete"])
@pytest.mark.parametrize("cut", ["SIGKILL", "SIGTERM", "SIGKILL and a lost journal"])
def test_a_command_cut_short_is_in_doubt(ledger, gate, cut, decision, starts):
    ledger.plan(entry("fact", name="x", command=GATED), ledger.step("b"))
    process = start_gated(ledger)
    if cut == "SIGTERM":
        process.signal(signal.SIGTERM)
        assert process.wait(expect=None).returncode in (1, 3)
    else:
        process.kill()
    gate.unlink()
    if "lost" in cut:
        ledger.lose_journal()
    for _ in range(2):
        error = ledger.run(1, expect=3).stderr
        assert "fact/x" in error and "requeue" in error and "complete" in error
    assert ledger.project.states()["fact/x"] == "in_doubt"
    assert ledger.entries() == []
    ledger.project.run(*decision)
    ledger.run(1)
    keys = lines(ledger.project, "starts")
    assert keys == keys[:1] * starts
    ledger.assert_exactly_once("b", 1)


def test_requeue_of_all_does_not_answer_a_doubt_that_nobody_has_seen(ledger, gate):
    ledger.plan(entry("fact", name="x", command=GATED))
    start_gated(ledger).kill()
    gate.unlink()
    ledger.lose_journal()
    assert "fact/x" in ledger.project.run("requeue", expect=3).stderr
    assert ledger.project.states() == {"fact/x": "in_doubt"}
    ledger.project.run("requeue")
    ledger.run(1)
    assert len(lines(ledger.project, "starts")) == 2


def test_an_idempotent_command_runs_again_but_never_beside_its_survivor(ledger, gate):
    script = f"exec 9> busy; flock --nonblock 9 || echo overlap >> overlaps; {GATED}"
    ledger.plan(entry("fact", name="x", command=script, idempotent=True))
    start_gated(ledger).kill()
    retry = ledger.start(1)
    retry.wait_for_log("fact/x")
    try:  # The survivor is either ended, and the retry starts, or it is waited for.
        wait_for(lambda: len(lines(ledger.project, "starts")) == 2, timeout=1)
    except TimeoutError:
        pass
    gate.unlink()
    retry.wait()
    assert len(lines(ledger.project, "starts")) == 2
    assert lines(ledger.project, "overlaps") == []


def test_sql_outside_a_transaction(ledger):
    index = "CONCURRENTLY" if ledger.warehouse.kind == "postgres" else ""
    ledger.plan(ledger.step("a"), entry("procedure", name="tidy", transaction=False, sql=f"""
        CREATE INDEX {index} IF NOT EXISTS by_step ON ledger (step); VACUUM"""))
    ledger.run(1)
    assert ledger.watermarks() == {"fact/a": 1, "procedure/tidy": 1}
    ledger.warehouse.execute("DROP INDEX by_step")


@pytest.mark.parametrize("failing, keys, code, state", [
    ("first", {}, 1, "failed"), ("second", {}, 3, "in_doubt"),
    ("second", {"idempotent": True}, 1, "failed")])
def test_an_error_outside_a_transaction(ledger, failing, keys, code, state):
    record, _, trap = ledger.sequences("a")
    sql = [trap, record] if failing == "first" else [record, trap]
    ledger.plan(ledger.step("a", sql=";".join(sql), transaction=False, **keys))
    ledger.fail("a")
    ledger.run(1, expect=code)
    assert ledger.project.states() == {"fact/a": state}
    assert len(ledger.entries()) == (failing == "second")
    ledger.fix()
    ledger.run(1, expect=3 if state == "in_doubt" else 0)


@pytest.mark.parametrize("action", [
    {"sql": "INSERT INTO loaded {rows}", "clear": "DELETE FROM loaded WHERE {window}"},
    {"query": "{rows}", "into": "loaded", "key": ["id"]}], ids=["clear", "key"])
def test_lookback_picks_up_late_rows(ledger, action):
    warehouse = ledger.warehouse
    warehouse.execute("""CREATE TABLE sale (id integer, at timestamp);
                         CREATE TABLE loaded (id integer PRIMARY KEY, at timestamp)""")
    window = "at >= :window_begin AND at < :window_end"
    parts = {"window": window, "rows": f"SELECT id, at FROM sale WHERE {window}"}
    keys = {key: value.format(**parts) if isinstance(value, str) else value
            for key, value in action.items()}
    ledger.plan(entry("fact", name="sales", lookback="1d", **keys))
    warehouse.insert("sale", [(1, "2020-01-01 12:00:00"), (2, "2020-01-03 12:00:00")])
    ledger.run(3)
    too_late, late, on_time = "2020-01-02 23:59:59", "2020-01-03 00:00:00", "2020-01-04 12:00:00"
    warehouse.insert("sale", [(3, too_late), (4, late), (5, on_time)])
    ledger.run(4)
    assert warehouse.column("SELECT id FROM loaded ORDER BY id") == [1, 2, 4, 5]
    assert ledger.loads()[-1] == ("regular", "completed", 3, 4)


def test_lookback_needs_a_way_to_replace_rows(ledger):
    ledger.plan(ledger.step("a", lookback="1d"))
    assert "clear" in ledger.run(1, expect=2).stderr


def test_clear_rolls_back_with_its_step(ledger):
    ledger.plan(ledger.step("a", clear="DELETE FROM ledger"))
    ledger.run(1)
    ledger.fail("a")
    ledger.run(2, expect=1)
    assert ledger.windows("a") == [(0, 1)]
    ledger.fix()
    ledger.run(2)
    assert ledger.windows("a") == [(1, 2)]


@on("postgres")
def test_a_procedure_that_fails_after_its_own_commit_is_in_doubt(ledger):
    sql = "DO $$ BEGIN INSERT INTO holds VALUES ('x'); COMMIT; RAISE 'late'; END $$"
    ledger.plan(entry("fact", name="p", sql=sql, transaction=False))
    for _ in range(2):
        ledger.run(1, expect=3)
    assert ledger.warehouse.value("SELECT count(*) FROM holds") == 1
