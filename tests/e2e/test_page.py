"""The web page and the report, in headless Chromium."""

from harness import wait_for
from harness.service import Service
from ledger import day, entry
from serving import WITH_TOKEN, schedule

MARKUP = "</pre><img src=x onerror=alert(1)>{{title}}&amp;"


def test_a_failure_appears_is_requeued_by_a_click_and_the_load_turns_green(served, browser):
    served.write(schedule("1h"), WITH_TOKEN, top='resume = "manual"')
    service = Service(served.project)
    browser.sign_in(service)
    browser.wait_for(".verdict.good")
    browser.execute_script("window.neverReloaded = true")

    served.fail("b")
    browser.press("Run now")
    browser.wait_for(".verdict.bad", "fact/b")
    browser.wait_for(".problem", "INSERT INTO trap")
    assert len(browser.texts(".grid tbody .mark.failed, .grid tbody .mark.stopped")) == 2

    served.fix()
    browser.press("Requeue")
    browser.wait_for(".verdict.good")
    assert browser.texts(".problem") == []
    assert browser.texts(".grid thead .completed[href='load?n=2']") == ["2"]
    assert len(browser.texts(".grid tbody .mark.retried")) == 1
    assert browser.execute_script("return window.neverReloaded")
    assert [(e["action"], e["user"]) for e in served.project.events() if "action" in e] == [
        ("requeue", "ada (web)")]
    served.assert_tiled()

    service.process.kill()
    browser.wait_for("#offline:not([hidden])")


def test_an_update_spares_a_half_typed_reason(served, browser):
    served.write(WITH_TOKEN)
    served.fail("b")
    served.run(1, expect=1)
    service = Service(served.project)
    browser.sign_in(service)
    browser.press("Discard the load…")
    browser.type("form[action=discard] [name=reason]", "the source ")
    served.run(1, expect=1)
    browser.wait_for(".problem", "attempt 2")
    served.fix()
    browser.switch_to.active_element.send_keys("lost it\n")
    browser.wait_for(".verdict.warn", "gap")
    browser.wait_for(".verdict.warn", "apart from 2 gaps")
    browser.press("Coverage")
    browser.wait_for("#spans", "the source lost it")
    assert len(browser.texts(".bar.gap")) == 2
    command, = browser.texts(".sequel code")
    assert command.startswith("windlass restate fact/b fact/c --from")


def test_every_view_keeps_text_as_text_and_fits_a_phone(served, browser):
    served.write(
        entry("procedure", name="x" * 60, sql=f"SELECT '{MARKUP}'",
              checks=[f"SELECT '{MARKUP}' FROM faults"]),
        entry("dimension", name="names", query="SELECT DISTINCT step FROM ledger", key=["step"]),
        entry("cube", name="counts", fact="ledger", by=["step"], measures={"rows": "count(*)"},
              processing_key="n", partition_key="n", partition_size=2))
    served.run(1)
    served.fail("any")
    served.run(2, expect=1)
    served.project.run("discard", "--yes", "--reason", MARKUP)
    served.run(3, expect=1)
    service = Service(served.project)
    served.project.run("report", "--out", "report.html")
    browser.resize(360)
    for url, words in [
            (f"{service.url}/", MARKUP), (f"{service.url}/load?n=2", MARKUP),
            (f"{service.url}/step?id=procedure/{'x' * 60}", MARKUP),
            (f"{service.url}/coverage", MARKUP), (f"{service.url}/loads", "discarded"),
            (f"{service.url}/cubes", "cube/counts/2"),
            (f"{service.url}/tables", "ledger"), (f"{service.url}/table?name=faults", MARKUP),
            (f"{service.url}/loads?date={MARKUP}", "not a date"),
            (f"{service.url}/step?id={MARKUP}", "no step"),
            (f"{service.url}/?q=\">{MARKUP}", "No step matches"),
            ((served.project.folder / "report.html").as_uri(), MARKUP)]:
        browser.get(url)
        assert words in browser.texts("main")[0], url
        assert browser.texts("img") == [], url
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360, url
        assert browser.execute_script(
            "return [...document.querySelectorAll('.stacks')].every(t => t.offsetWidth < 360)"), url
    browser.get(service.url)
    assert MARKUP not in browser.texts(".problem .words b")[0]
    assert MARKUP in browser.texts(".problem .words pre")[0]


def test_pages_through_many_loads_and_steps(served, browser):
    quick = [entry("fact", name=f"s{n}", sql="SELECT 1", start=day(59)) for n in range(120)]
    served.write(*quick, names="a", top='max_window = "1d"')
    served.run(60)
    service = Service(served.project)
    browser.get(service.url)
    assert browser.texts(".grid .label")[0] == "60" and len(browser.texts(".grid tbody tr")) == 50
    browser.press("Next steps")
    browser.wait_for(".grid tbody th", "fact/s49")
    browser.press("Older")
    browser.wait_for(".grid .label", "36")
    assert browser.texts(".grid tbody th")[0] == "fact/s49"
    browser.type("[name=q]", "S11\n")
    wait_for(lambda: len(browser.texts(".grid tbody tr")) == 11, "the filter")
    browser.press("Loads")
    browser.wait_for("#loads")
    seen = browser.texts("#loads tbody th")
    browser.press("Older")
    wait_for(lambda: "1" in browser.texts("#loads tbody th"), "the older loads")
    assert seen + browser.texts("#loads tbody th") == [str(n) for n in range(60, 0, -1)]


def test_the_report_is_one_file_with_past_failures(served, browser):
    served.write()
    served.fail("b")
    served.run(1, expect=1)
    served.fix()
    served.project.run("requeue", "--reason", "the trap is gone")
    served.run(1)
    served.run(2)
    served.project.write("windlass.toml", "name = ")
    served.project.run("report", "--out", "report.html", "--state", served.project.state)
    browser.get((served.project.folder / "report.html").as_uri())
    assert browser.texts(".verdict.warn h1") == ["The plan is broken"]
    assert "sprung" in browser.texts("#failures")[0]
    assert "the trap is gone" in browser.texts("#commands")[0]
    assert browser.texts("script, form, [src], [href]:not([href^='#'], [href^='data:'])") == []
    refused = served.project.run("report", "--out", "no/such/folder.html", "--state",
                                 served.project.state, expect=1)
    assert "no/such/folder.html" in refused.stderr
