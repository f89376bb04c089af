"""The page never says that all is well when it is not, and hides no failure."""

import re
from contextlib import closing

from harness.service import Service
from ledger import entry
from serving import schedule

CUBE = {"fact": "ledger", "by": ["step"], "measures": {"rows": "count(*)"}}


def headline(project, *options):
    """That of the report, which `status` must share."""
    report = project.run("report", "--out", "-", *options).stdout
    tone, words = re.search(r'card verdict (\w+)".*?<h1>(.*?)</h1>', report, re.DOTALL).groups()
    verdict = project.json("status", *options)["verdict"]
    assert (verdict["tone"], verdict["headline"]) == (tone, words)
    return tone, words


def test_a_failure_stays_while_its_step_is_tried_again(served, browser):
    served.write(schedule("1h"))
    served.fail("b")
    served.run(1, expect=1)
    served.warehouse.insert("holds", [("b",)])
    service = Service(served.project)
    browser.get(service.url)
    browser.wait_for(".problem", "attempt 2 has been running")
    assert browser.texts(".verdict.bad h1") == ["Load 1 is failing at fact/b"]
    assert "sprung" in browser.facts(".problem")["Cause"]
    assert service.get("/healthz").text == "failure\n"
    assert headline(served.project) == ("bad", "Load 1 is failing at fact/b")


def test_a_locked_source_shows_its_error_and_its_retries(served, new_database, browser):
    source = new_database("sqlite")
    source.execute("CREATE TABLE t (n)")
    served.write(schedule("1h", 'stale_after = "1000d"'),
                 f'[sources.app]\nurl = "{source.url}"\nlock_timeout = "10ms"\nhold_back = false',
                 entry("fact", name="t", source="app", query="SELECT n FROM t", into="t",
                       create=True, retry={"retries": 3, "interval": "1h"}), names="")
    with closing(source.connect()) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        browser.get(Service(served.project).url)
        browser.wait_for(".verdict.warn h1", "fact/t: retry 1 of 3")
    facts = browser.facts(".problem")
    assert "locked" in facts["Cause"] and facts["Now"].startswith("retry 1 of 3 starts in")


def test_without_stale_after_only_young_data_and_a_sound_plan_are_green(served, browser):
    served.write()
    served.run(1)
    service = Service(served.project)
    browser.get(service.url)
    assert re.fullmatch(r"The data is [\d,]+d old", browser.texts(".verdict.idle h1")[0])
    served.project.run("run")
    browser.wait_for(".verdict.good")
    served.write(top="jbos = 2")
    browser.wait_for(".verdict.warn h1", "The plan is broken")
    assert headline(served.project) == ("warn", "The plan is broken")
    served.write(schedule("1h"))
    served.warehouse.insert("holds", [("b",)])
    served.project.start("run")
    browser.wait_for(".verdict.busy", "fact/b has been running")


def test_a_backup_without_its_plan_gives_the_same_verdict(served):
    project = served.project
    served.write('[schedule]\nstale_after = "1h"')
    served.run(1)
    project.run("backup", "copy")
    with_plan = headline(project, "--state", "copy")
    (project.folder / "windlass.toml").unlink()
    assert headline(project, "--state", "copy") == with_plan == ("warn", "The data is stale")
    assert project.json("status", "--state", "copy")["verdict"]["health"] == "stale"


def test_cubes_shows_a_virtual_cube_that_failed(served, browser):
    served.write(entry("cube", name="one", **CUBE),
                 entry("cube", name="two", **CUBE | {"measures": {"total": "sum(n)"}}),
                 entry("cube", name="both", virtual=["one", "two"], by=["step"]))
    served.warehouse.execute("CREATE TABLE both (n)")
    served.run(1, expect=1)
    browser.get(Service(served.project).url + "/cubes")
    failed, = (row for row in browser.texts("#cubes tbody tr") if "failed" in row)
    assert failed.startswith("cube/both")


def test_a_partition_that_was_never_built_does_not_claim_all_keys(served, browser):
    hang = ("WITH RECURSIVE forever AS (SELECT 1 UNION ALL SELECT 1 FROM forever) "
            "SELECT count(*) FROM forever")
    served.write(entry("cube", name="counts", processing_key="n", partition_key="n",
                       partition_size=2, checks=[hang], **CUBE))
    process = served.start(1)
    process.wait_until(lambda: served.project.states().get("cube/counts/2") == "running")
    process.kill()
    browser.get(Service(served.project).url + "/cubes")
    assert browser.texts("#partitions .keys") == ["0 → 2", "not built yet"]
    assert browser.texts("#cubes .state") == ["interrupted"]


def test_a_night_of_failures_shows_since_when_and_the_first_error(served, browser):
    script = "echo trouble $(wc -l < tries) >&2; echo >> tries; exit 7"
    served.project.write("tries", "")
    served.write(entry("fact", name="x", command=script,
                       retry={"retries": 12, "interval": "1ms", "errors": ["exit:7"]}), names="")
    served.run(1, expect=1)
    first = served.project.json("show")["attempts"][0]
    step = served.project.steps()["fact/x"]
    assert (step["failing_since"], step["first_error"]) == (first["ended"], first["error"])
    service = Service(served.project)
    for path, place in ("/", ".problem"), ("/step?id=fact/x", "#step"):
        browser.get(service.url + path)
        facts = browser.facts(place)
        assert facts["Failing since"].startswith(first["ended"][:19].replace("T", " "))
        assert "13 failed attempts" in facts["Failing since"]
        assert "trouble 0" in facts["First error"] and "trouble 12" in facts["Cause"]
        assert "SQL" not in facts and "exit 7" in facts["Command"]
    browser.get(service.url + "/load?n=1")
    assert "trouble 0" in browser.texts(".attempt")[0] and len(browser.texts(".attempt")) == 11


def test_data_has_no_age_before_it_is_loaded(served, browser):
    served.write()
    url = Service(served.project).url
    browser.get(url)
    assert browser.texts("td.age") == ["no data"] * 3 and "Data age" not in browser.texts("dt")
    served.fail("b")
    served.run(1, expect=1)
    browser.get(url)
    assert [age == "no data" for age in browser.texts("td.age")] == [False, True, True]
    assert browser.texts("#tiles .figure")[0] == "no data"
    browser.get(f"{url}/step?id=fact/b")
    assert browser.facts("#step")["Watermark"].startswith("none yet")
