"""What the commands, the page, /healthz, metrics and alerts say of steps that are behind."""

from datetime import datetime, timedelta, timezone

import pytest

from harness import wait_for
from harness.service import Service
from ledger import day, entry
from serving import BEARER, EAGER, WITH_TOKEN, schedule

ISOLATE = 'on_failure = "isolate"\n'


def fill(name, origin=None, **keys):
    """Fails while `faults` has its name."""
    return entry("fact", name=name, sql=f"INSERT INTO {name} SELECT count(*) FROM {origin or 'x'}",
                 checks=[f"SELECT 1 FROM faults WHERE step = '{name}'"], **keys)


class Feeds:
    """`report` reads `feed`; `sales` and `stock` stand alone."""

    def __init__(self, project, warehouse):
        self.project, self.warehouse = project, warehouse
        warehouse.execute("CREATE TABLE faults (step);" + "".join(
            f"CREATE TABLE {name} (n);" for name in ("x", "feed", "report", "sales", "stock")))

    def write(self, *tables, top=ISOLATE, start=day(0), **feed):
        self.project.plan(self.warehouse, fill("feed", **feed), fill("report", "feed"),
                          fill("sales"), fill("stock"), *tables, top=EAGER + top, start=start)

    def fail(self, *names):
        rows = "".join(f"INSERT INTO faults VALUES ('{name}');" for name in names)
        self.warehouse.execute(f"BEGIN IMMEDIATE; DELETE FROM faults; {rows} COMMIT")

    def run(self, until, *arguments, expect=0):
        return self.project.run("run", "--until", day(until), *arguments, expect=expect)

    def why(self):
        return {name: (step["why"], step["waits_for"])
                for name, step in self.project.steps().items() if step["behind"]}


@pytest.fixture
def feeds(project, sqlite_warehouse):
    return Feeds(project, sqlite_warehouse)


def test_every_view_says_which_steps_are_behind_since_when_and_why(feeds, browser):
    project = feeds.project
    feeds.write()
    feeds.run(1)
    feeds.fail("feed")
    feeds.run(2, expect=1)
    since = project.steps()["fact/feed"]["behind_since"]
    feeds.run(3, expect=1)
    feeds.run(4, "--select", "sales", "--select", "stock")

    assert feeds.why() == {"fact/feed": ("failed", None), "fact/report": ("held_back", "fact/feed")}
    steps = project.steps()
    assert steps["fact/feed"]["behind_since"] == steps["fact/report"]["behind_since"] == since
    assert "check" in steps["fact/feed"]["error"]
    line = ("`fact/report` waits for `fact/feed`, which has failed; behind since "
            + since[:19].replace("T", " "))
    assert line in project.run("status").stdout
    assert line.split(" ", 1)[1] in project.run("coverage").stdout
    assert [(span["step"], span["begin"][:10], span["end"][:10])
            for span in project.json("coverage", "--status", "behind")] == [
        ("fact/feed", "2020-01-02", "2020-01-05"), ("fact/report", "2020-01-02", "2020-01-05")]

    service = Service(project)
    health = service.get("/healthz")
    assert health.status == 503 and health.text.startswith("failure\n") and line in health.text
    metrics = service.metrics()
    assert [metrics[f'step_behind{{step="fact/{name}"}}'] for name in ("report", "sales")] == [1, 0]
    assert metrics['step_behind_since_timestamp_seconds{cause="fact/feed",step="fact/report",'
                   'why="held_back"}'] == pytest.approx(datetime.fromisoformat(since).timestamp())
    browser.get(service.url)
    assert browser.texts(".verdict.bad h1") == ["fact/feed is failing"]
    assert "2 failed attempts" in browser.facts(".problem")["Failing since"]
    assert browser.texts("#behind tbody th") == ["fact/feed", "fact/report"]
    browser.get(service.url + "/coverage")
    assert len(browser.texts(".bar.behind")) == 2

    feeds.fail()
    feeds.run(4)
    assert feeds.why() == {} and service.get("/healthz").text == "ok\n"


def test_strangers_learn_no_step_from_healthz(feeds):
    feeds.write(WITH_TOKEN)
    feeds.fail("feed")
    feeds.run(1, expect=1)
    service = Service(feeds.project, host="0.0.0.0")
    assert service.get("/healthz").text == "failure\n"
    assert "fact/feed" in service.get("/healthz", BEARER).text


def test_steps_that_were_not_selected_are_behind(feeds):
    feeds.write(top="")
    feeds.run(1)
    feeds.run(2, "--select", "feed+", "--select", "sales")
    assert feeds.why() == {"fact/stock": ("not_selected", None)}
    assert feeds.project.json("status")["verdict"] == {
        "health": "ok", "tone": "warn", "headline": "fact/stock is behind"}


def test_a_daily_step_is_stale_only_once_its_day_is_overdue(feeds, browser):
    """In a zone where it is about noon."""
    now = datetime.now(timezone.utc)
    offset = 12 - now.hour
    midnight = now.replace(minute=0, second=0, microsecond=0) - timedelta(hours=12)

    def write(stale_after):
        feeds.write(f'[schedule]\nstale_after = "{stale_after}"', align="1d",
                    top=f'timezone = "Etc/GMT{-offset:+}"',
                    start=(midnight - timedelta(days=2)).isoformat())

    write("1h")
    feeds.project.run("run", "--until", (midnight - timedelta(hours=1)).isoformat())
    feeds.project.run("run", "--select", "sales", "--select", "stock")
    assert feeds.project.json("status")["verdict"]["health"] == "stale"
    write("14h")
    assert feeds.project.json("status")["verdict"]["health"] == "ok"

    write("1h")
    feeds.project.run("run")
    steps = feeds.project.steps()
    assert datetime.fromisoformat(steps["fact/report"]["watermark"]) == midnight
    assert (steps["fact/report"]["why"], feeds.why()) == ("boundary", {})
    service = Service(feeds.project)
    assert service.get("/healthz").text == "ok\n"
    assert service.metrics()['step_stale{step="fact/report"}'] == 0
    browser.get(service.url)
    assert browser.texts(".verdict.good h1") == ["The data is fresh"]
    browser.get(service.url + "/tables")
    assert set(browser.texts("#tables .state")) == {"completed"}


def test_a_long_failure_alerts_once_and_once_more_when_mended(feeds, hook):
    """The failed steps grow stale, and catch up in several loads."""
    feeds.write(schedule("50ms", 'stale_after = "4s"'), entry("alerts", webhook=hook.url),
                top=ISOLATE + 'max_window = "1s"', start=datetime.now(timezone.utc).isoformat())
    feeds.fail("feed")
    service = Service(feeds.project)
    service.wait_for_metric('step_stale{step="fact/report"}')
    failures = 'step_failures_total{step="fact/feed"}'
    service.wait_for_metric(failures, service.metrics()[failures] + 3)
    feeds.fail()
    wait_for(lambda: "recovery" in hook.events, "the recovery")
    assert hook.events == ["failure", "recovery"]
    assert hook.alerts[0]["steps"] == ["fact/feed"]
    assert "`fact/report` waits for `fact/feed`" in hook.alerts[0]["message"]


def test_each_isolated_failure_begins_and_ends_by_itself(feeds, hook):
    feeds.write(entry("alerts", webhook=hook.url))

    def told_after(until, *arguments, expect=1):
        hook.alerts.clear()
        feeds.run(until, *arguments, expect=expect)
        return [(alert["event"], *alert["steps"]) for alert in hook.alerts]

    feeds.fail("feed")
    assert told_after(1) == [("failure", "fact/feed")]
    assert told_after(2, "--select", "sales", expect=0) == []
    feeds.fail("feed", "sales")
    assert told_after(3) == [("failure", "fact/feed", "fact/sales")]
    assert hook.alerts[0]["message"].startswith("now failing too: fact/sales\n")
    feeds.fail("feed")
    assert told_after(4) == [("recovery", "fact/sales")]
    assert "still failing: fact/feed" in hook.alerts[0]["message"]

    whole = feeds.warehouse.path.read_bytes()
    feeds.warehouse.path.write_bytes(b"not a database" * 100)
    assert told_after(5) == [("failure", "fact/feed")] and "warehouse" in hook.alerts[0]["message"]
    feeds.warehouse.path.write_bytes(whole)
    assert told_after(5) == [("recovery",)] and "in part" in hook.alerts[0]["message"]
    feeds.fail()
    assert told_after(6, expect=0) == [("recovery",)]


@pytest.mark.parametrize("has_loaded", [False, True])
@pytest.mark.parametrize("requeued", [False, True])
def test_a_failed_step_that_is_renamed_has_not_recovered(feeds, hook, has_loaded, requeued):
    feeds.write(entry("alerts", webhook=hook.url))
    if has_loaded:
        feeds.run(1)
    feeds.fail("feed")
    feeds.run(2, expect=1)
    plan = feeds.project.folder / "windlass.toml"
    plan.write_text(plan.read_text().replace('name = "feed"', 'name = "vendor"\nwas = "feed"'))
    if requeued:
        feeds.project.run("requeue")
    feeds.run(3, expect=1)
    assert [alert["event"] for alert in hook.alerts] == ["failure"]


@pytest.mark.parametrize("top", ["", ISOLATE])
def test_a_failed_step_that_a_run_leaves_out_has_not_recovered(feeds, hook, top):
    feeds.write(entry("alerts", webhook=hook.url), top=top)
    feeds.fail("feed")
    feeds.run(1, expect=1)
    feeds.run(2, "--select", "sales")
    assert feeds.project.json("status")["verdict"] == {
        "health": "failure", "tone": "bad", "headline": "fact/feed is failing"}
    feeds.run(3, expect=1)
    assert [alert["event"] for alert in hook.alerts] == ["failure"]
    feeds.fail()
    feeds.run(4)
    assert [alert["event"] for alert in hook.alerts] == ["failure", "recovery"]


def test_an_isolated_step_keeps_its_form_while_loads_go_on(feeds, browser):
    feeds.write(WITH_TOKEN)
    feeds.fail("feed")
    feeds.run(1, expect=1)
    service = Service(feeds.project)
    browser.sign_in(service)
    browser.press("Complete by hand…")
    browser.type("form[action=complete] [name=reason]", "sent by")
    old = browser.execute_script(
        "return Object.fromEntries(new FormData(document.querySelector('[action=complete]')))")
    feeds.run(2, expect=1)
    browser.wait_for(".problem", "2 failed attempts")
    browser.switch_to.active_element.send_keys(" mail\n")
    browser.wait_for("#notice", "fact/feed")
    span, = feeds.project.json("coverage", "--status", "unverified")
    assert (span["end"][:10], span["reason"]) == ("2020-01-02", "sent by mail")
    wait_for(lambda: feeds.project.states()["fact/feed"] == "failed", "the next window to fail")
    assert service.post("/complete", BEARER, **old).status == 409
