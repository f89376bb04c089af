"""What an auditor reads off the page and `show`, and how quickly it is found."""

import time
from datetime import datetime, timezone

import pytest

from harness import wait_for
from harness.service import Service
from ledger import day, entry

KINDS = ["rows", "rows_read", "rows_inserted", "rows_updated", "rows_written", "rows_deleted"]
CLEAR = "DELETE FROM ledger WHERE step = 'b' AND since >= :window_begin AND since < :window_end"


def counts(project):
    return {step["id"]: {kind.removeprefix("rows_"): step[kind] for kind in KINDS
                         if step[kind] is not None} for step in project.json("show")["steps"]}


def test_rows_are_counted_apart(project, warehouse):
    warehouse.execute("""
        CREATE TABLE origin (id integer, v integer); INSERT INTO origin VALUES (1, 1), (2, 2);
        CREATE TABLE whole (id integer, v integer); CREATE TABLE loose (id integer, v integer);
        CREATE TABLE keyed (id integer PRIMARY KEY, v integer);
        CREATE TABLE plain (id integer PRIMARY KEY, v integer)""")
    query = "SELECT * FROM origin"
    project.plan(
        warehouse, entry("fact", name="whole", query=query, into="whole", write="replace"),
        *(entry("fact", name=name, query=query, into=name, key=["id"])
          for name in ("keyed", "loose")),
        entry("fact", name="sql", sql="""
            DELETE FROM plain; WITH o AS (SELECT * FROM origin) INSERT INTO plain SELECT * FROM o;
            /* INSERT */ UPDATE plain SET v = 0 WHERE id = 1"""),
        entry("fact", name="upsert", sql="""
            INSERT INTO plain VALUES (1, 5) ON CONFLICT (id) DO UPDATE SET v = 5"""),
        entry("fact", name="tidy", sql="DELETE FROM plain WHERE id = 2"),
        entry("fact", name="none", sql="UPDATE plain SET v = 0 WHERE id < 0"),
        entry("fact", name="command", command="true"), entry("fact", name="look", sql="SELECT 1"))
    project.run("run", "--until", day(1))
    warehouse.execute("INSERT INTO origin VALUES (3, 3)")
    log = project.run("run", "--until", day(2)).stderr
    upserted = {"rows": 3, "read": 3, "inserted": 1, "updated": 2}
    assert counts(project) == {
        "fact/whole": {"rows": 3, "read": 3, "inserted": 3, "deleted": 2},
        "fact/keyed": upserted, "fact/loose": upserted,
        "fact/sql": {"rows": 4, "inserted": 3, "updated": 1, "deleted": 1},
        "fact/upsert": {"rows": 1, "written": 1}, "fact/tidy": {"rows": 1, "deleted": 1},
        "fact/none": {"rows": 0, "updated": 0}, "fact/command": {"rows": 0},
        "fact/look": {"rows": 0}}
    for text in log, project.run("show", "--step", "whole").stdout:
        assert "3 rows (3 read, 3 inserted, 2 deleted)" in text
    assert "fact/command: done in" in log
    assert " row " not in (shown := project.run("show", "--step", "command").stdout)
    assert "0 rows" not in shown


def test_an_attempt_shows_what_it_was_given_at_the_time(served, new_database, browser):
    source = new_database("sqlite")
    source.execute("CREATE TABLE t (at, region); INSERT INTO t VALUES ('2020-01-01', 'north')")
    for until, region in (1, "south"), (2, "north"), (3, "west"):
        served.write(
            f'[vars]\nregion = "{region}"\n[sources.app]\nurl = "{source.url}"',
            entry("fact", name="t", source="app", into="copied", create=True, key=["at"],
                  lookback="1d", query="SELECT * FROM t WHERE at >= :window_begin "
                  "AND at < :window_end AND region = :region"),
            entry("fact", name="ping", command="true"), names="")
        served.run(until)
    attempt = served.project.json("show", 2)["attempts"][0]
    assert (attempt["window_begin"], attempt["source"], attempt["into"]) == (
        day(1), "app", "copied")
    assert attempt["bound"] == {"window_begin": day(0), "window_end": day(2), "project": None,
                                "first_window": False, "mode": "incremental", "region": "north"}
    bound = f":window_begin = {day(0)}, :window_end = {day(2)}, :region = north"
    assert bound in served.project.run("show", 2).stdout
    browser.get(Service(served.project).url + "/load?n=2")
    facts = browser.facts(".attempt:first-of-type")
    assert (facts["Bound"], facts["Source"], facts["Into"]) == (bound, "app", "copied")
    copy, ping = browser.texts(".lanes > .soft")
    assert copy.endswith("1 row") and "row" not in ping


def test_a_restated_load_says_so_and_the_restate_says_who_and_why(served, browser):
    served.write(served.step("b", clear=CLEAR), names="a", top='max_window = "1d"')
    served.run(3)
    served.project.run("restate", "b", "--from", day(1), "--reason", "late invoices")
    assert served.project.json("show", 1)["restated_by"] == []
    assert [(r["load"], r["steps"], r["reason"])
            for r in served.project.json("show", 3)["restated_by"]] == [
                (5, "fact/b", "late invoices")]
    user = served.project.json("history", "--actions")[0]["user"]
    browser.get(Service(served.project).url + "/load?n=3")
    assert "late invoices" in browser.facts("#load")["Restated"]
    browser.press("by load 5")
    browser.wait_for("h1", "Load 5")
    operator = browser.facts("#load")["Operator"]
    assert f"by {user} on" in operator and operator.endswith("late invoices")


def test_a_step_counts_its_failed_attempts_and_a_load_leaves_out_its_wait(served, browser):
    served.write(entry("fact", name="x", command="test -e mended || { sleep 0.2; false; }"),
                 names="")
    served.run(1, expect=1)
    time.sleep(1)
    served.project.write("mended", "")
    served.run(1)
    shown = served.project.json("show", 1)
    spent = sum(attempt["duration"] for attempt in shown["attempts"])
    assert shown["steps"][0]["duration"] == pytest.approx(spent) and spent > 0.2
    began, ended = (datetime.fromisoformat(shown["load"][end]) for end in ("started", "ended"))
    assert spent <= shown["worked"] <= (ended - began).total_seconds() - 1
    service = Service(served.project)
    browser.get(service.url + "/load?n=1")
    facts = browser.facts("#load")
    assert f"after {facts['Took']} of work" in served.project.run("show", 1).stdout
    assert "Waited" in facts
    browser.press("Loads")
    browser.wait_for("#loads tbody", facts["Took"])


def test_unverified_has_one_name_and_its_filter_finds_it(served, browser):
    served.write()
    served.fail("b")
    served.run(1, expect=1)
    served.project.run("complete", "b", "--reason", "from a dump")
    served.run(1)
    service = Service(served.project)
    for path in "/coverage?", "/load?n=1&":
        browser.get(f"{service.url}{path}q=unverified")
        assert browser.texts(".lanes .name") == ["fact/b"]
        assert "unverified" in browser.texts("main")[0] and "by hand" not in browser.page_source


def test_goes_to_a_date_filters_by_state_and_says_where_history_was_pruned(served, browser):
    def listed(query):
        browser.get(f"{service.url}/loads?{query}")
        return [int(number) for number in browser.texts("#loads tbody th")]

    served.write(names="a", top='max_window = "1d"')
    served.run(10)
    cut = datetime.now(timezone.utc).isoformat()
    served.fail("a")
    served.run(11, expect=1)
    served.fix()
    served.run(70)
    # A new step loads the same days again.
    served.write(names="ab", top='max_window = "1d"')
    served.run(5)
    served.fail("b")
    served.run(6, expect=1)
    service = Service(served.project)
    browser.get(service.url + "/loads")
    browser.type("[name=date]", "2020-01-15\n")
    wait_for(lambda: browser.texts("#loads tbody th")[:1] == ["15"], "the load of that day")
    assert listed("date=2020-01-03 12:00") == [3, 2, 1]
    assert listed("date=2019-01-01") == [] and "No load matches" in browser.texts("#loads")[0]
    assert listed(f"by=start&date={cut.replace('+00:00', 'Z')}")[0] == 10
    assert (listed("state=failed"), listed("state=recovered")) == ([76], [11])
    assert listed("state=completed")[:2] == [75, 74] and listed("state=discarded") == []
    assert service.get("/loads?state=fine").status == 400

    served.project.run("prune", "--before", cut)
    assert listed("before=13") == [12, 11]
    served.project.write("windlass.toml", "name = = 1")
    for text in (browser.texts("#loads")[0], served.project.run("history").stderr,
                 served.project.run("report", "--out", "-").stdout):
        assert "was pruned, up to and including load 10" in text


def test_the_views_find_the_state_folder_of_a_plan_with_a_syntax_error(served):
    served.write(top='state = "elsewhere"')
    served.run(1)
    plan = served.project.folder / "windlass.toml"
    plan.write_text(plan.read_text() + "[[fact\n")
    assert len(served.project.json("history")) == 1
    plan.write_text('state = "elsewhere\n')
    assert "not valid TOML" in served.project.run("history", expect=2).stderr


def test_sorts_by_time_marks_what_became_slower_and_charts_across_a_rename(served, browser):
    def write(name, **keys):
        served.write(served.step("a"),
                     entry("fact", name=name, command="! test -e slow || sleep 1", **keys),
                     names="", top='max_window = "1d"')

    write("old")
    served.run(5)
    write("new", was="old")
    served.run(110)
    served.project.write("slow", "")
    served.run(112)
    service = Service(served.project)
    browser.get(service.url + "/load?n=112")
    assert browser.texts(".lanes .name") == ["fact/a", "fact/new"]
    assert "since load 111" in browser.texts(".trend")[-1]
    browser.press("Sort by time")
    wait_for(lambda: browser.texts(".lanes .name") == ["fact/new", "fact/a"], "the new order")
    browser.press("fact/new")
    browser.wait_for("#step", "since load 111")
    assert browser.texts(".axis span") == ["load 63", "load 112"]
    browser.press("Chart its whole history")
    browser.wait_for("#scope", "one load in 2")
    assert browser.texts(".axis span") == ["load 1", "load 112"]
    assert browser.texts(".chart a[href='load?n=1&q=fact/old']")


def test_show_takes_a_step_of_many_statements(served):
    served.project.write("many.sql", "".join(f"SELECT {n};\n" for n in range(3000)))
    served.write(entry("fact", name="many", file=str(served.project.folder / "many.sql")), names="")
    served.run(1)
    shown = served.project.run("show").stdout
    assert shown.count("SELECT") == 3000 and "as it was then" not in shown
