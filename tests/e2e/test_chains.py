"""Plain steps that go to PostgreSQL in one round trip: each is still a transaction of its own."""

import signal
from contextlib import closing, contextmanager

import pytest

from harness import wait_for
from ledger import day, entry

STEPS = 30  # chains double in length, so that one of them has the steps from 16 on


class Chain:
    """Step N adds the row N. Steps 20 and 22 read a gate each, and step 20 divides by `divisor`."""

    def __init__(self, project, warehouse):
        self.project, self.warehouse = project, warehouse
        self.sql = {n: f"INSERT INTO t VALUES ({n}, :window_end)" for n in range(STEPS)}
        self.sql[20] = "INSERT INTO t SELECT 20 / divisor, :window_end FROM first_gate"
        self.sql[22] = "INSERT INTO t SELECT 22, :window_end FROM second_gate"

    def make_tables(self):
        self.warehouse.execute("""
            CREATE TABLE t (n integer, at timestamptz);
            CREATE TABLE first_gate AS SELECT 1 AS divisor; CREATE TABLE second_gate AS SELECT 1""")

    def write(self, url=None, top="", retries=0, options=""):
        steps = (entry("fact", name=f"s{n}", sql=sql) for n, sql in self.sql.items())
        self.project.plan(url or self.warehouse, *steps, f"[retry]\nretries = {retries}\n"
                          'interval = "10ms"', top=top, options=options)

    def run(self, expect=0):
        return self.project.run("run", "--until", day(1), expect=expect).stderr

    def start(self):
        """Returns once the run waits at a gate."""
        process = self.project.start("run", "--until", day(1))
        process.wait_until(lambda: self.waiting("relation"))
        return process

    def rows(self):
        return self.warehouse.column("SELECT n FROM t ORDER BY n")

    def locks(self, kind, granted):
        return self.warehouse.value(
            f"SELECT count(*) FROM pg_locks WHERE locktype = '{kind}' AND granted = {granted} AND "
            "database = (SELECT oid FROM pg_database WHERE datname = current_database())")

    def waiting(self, kind):
        return self.locks(kind, False)

    @contextmanager
    def closed(self, gate):
        with closing(self.warehouse.connect()) as connection:
            connection.cursor().execute(f"BEGIN; LOCK {gate}")
            yield

    def assert_finishes(self):
        assert "warning" not in self.run()
        assert self.rows() == list(range(STEPS))
        self.project.run("verify")


@pytest.fixture
def chain(project, postgres_warehouse):
    made = Chain(project, postgres_warehouse)
    made.make_tables()
    made.write()
    return made


def test_the_journal_has_each_step_in_turn(chain):
    chain.assert_finishes()
    events = [(event["type"], event["step"]) for event in chain.project.events() if "step" in event]
    assert events == [(kind, f"fact/s{n}") for n in range(STEPS)
                      for kind in ("attempt_started", "sequence_ran", "attempt_ended")]


def test_commits_that_a_killed_run_never_heard_of_are_its_own(chain):
    with chain.closed("first_gate"):
        process = chain.start()
        process.wait_until(lambda: chain.project.states()["fact/s20"] == "running")
        process.signal(signal.SIGSTOP)
    wait_for(lambda: len(chain.rows()) == STEPS)
    process.kill()
    chain.assert_finishes()
    assert {span["cover"] for span in chain.project.json("coverage")} == {"loaded"}


@pytest.mark.parametrize("when", ["in its statement", "at its commit"])
def test_nothing_runs_behind_a_step_that_fails(chain, when):
    chain.warehouse.execute(
        "UPDATE first_gate SET divisor = 0" if when == "in its statement" else
        "ALTER TABLE t ADD UNIQUE (n) DEFERRABLE INITIALLY DEFERRED; INSERT INTO t VALUES (20)")
    said = chain.run(expect=1)
    assert "step `fact/s20` failed" in said
    assert ("at sequence 1" in said) == (when == "in its statement")
    chain.warehouse.execute("UPDATE first_gate SET divisor = 1; DELETE FROM t WHERE at IS NULL")
    assert chain.rows() == list(range(20))
    assert chain.project.steps()["fact/s21"]["attempts"] == 0
    chain.assert_finishes()


def test_under_isolate_the_rest_of_a_broken_chain_runs_and_its_lock_is_free(chain):
    chain.warehouse.execute("UPDATE first_gate SET divisor = 0")
    chain.write(top='on_failure = "isolate"')
    with chain.closed("second_gate"):
        process = chain.start()
        # Only step 22's own, which a lock of the session would outlast.
        assert chain.locks("advisory", True) == 1
    process.wait(expect=1)
    assert chain.rows() == [n for n in range(STEPS) if n != 20]
    chain.warehouse.execute("UPDATE first_gate SET divisor = 1")
    chain.assert_finishes()


@pytest.mark.parametrize("options, survivors", [("", 0), ("async_commit = false", 20)])
def test_a_crash_takes_only_asynchronous_commits(project, new_postgres, options, survivors):
    chain = Chain(project, new_postgres().create_database())
    server = chain.warehouse.server
    chain.make_tables()
    chain.write(options=options)
    server.freeze_wal_writer()
    with chain.closed("first_gate"):
        process = chain.start()
        assert chain.locks("advisory", True) == 1  # the chain's
        process.signal(signal.SIGSTOP)
        server.crash()
    process.kill()
    server.start()
    assert chain.rows() == list(range(survivors))
    chain.run()
    assert chain.rows() == list(range(STEPS))


def test_a_signal_stops_the_rest(chain):
    with chain.closed("first_gate"):
        process = chain.start()
        process.signal(signal.SIGTERM)
        process.wait(expect=1)
    wait_for(lambda: chain.locks("advisory", True) == 0)
    assert chain.rows() == list(range(20))
    chain.assert_finishes()


@pytest.mark.parametrize("fault", ["drop_commit", "drop_commit_reply"])
def test_a_connection_is_lost(chain, proxy, fault):
    chain.write(proxy.url(chain.warehouse.name), retries=1)
    getattr(proxy, fault)(after="fact/s18")
    assert "adopting" not in chain.run()
    assert proxy.struck.is_set()
    chain.assert_finishes()


def test_another_host_does_not_settle_between_two_of_its_steps(chain, new_project):
    other = Chain(new_project("other"), chain.warehouse)
    other.write()
    with chain.closed("second_gate"):
        with chain.closed("first_gate"):
            process = chain.start()
            rival = other.project.start("run", "--until", day(1))
            rival.wait_until(lambda: chain.waiting("advisory"))
        process.wait_until(lambda: len(chain.rows()) == 22 and chain.waiting("relation"))
        assert [event["type"] for event in other.project.events()] == ["run_started",
                                                                       "plan_recorded"]
    process.wait()
    rival.wait()
    assert chain.rows() == list(range(STEPS))


def test_what_a_step_leaves_in_the_session_does_not_reach_the_next(chain):
    chain.sql[18] += "; SET search_path = nowhere"
    chain.write()
    chain.assert_finishes()


def test_vars_may_have_the_names_that_windlass_binds(chain):
    chain.sql[18] = "INSERT INTO t VALUES (:step + :plan + :record, :window_end)"
    chain.write(top="vars = { step = 6, plan = 5, record = 7 }")
    chain.assert_finishes()
    assert chain.warehouse.value("SELECT count(*) FROM windlass_effects") == STEPS
