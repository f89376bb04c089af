"""The buttons do what their page showed, and the commands that it offers can be pasted."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BINARY, wait_for
from harness.service import Service
from ledger import day, entry
from serving import BEARER, EAGER, TOKEN, WITH_TOKEN

MANUAL = 'resume = "manual"'
# Its work is cut short, so it is in doubt, until the file `quick` exists.
DOUBTFUL = {"command": "echo $WINDLASS_WINDOW_END >> ran; test -e quick || sleep 600",
            "timeout": "500ms"}


def form(browser, action):
    """The fields that the page would post."""
    return browser.execute_script(
        "return Object.fromEntries(new FormData(document.querySelector(arguments[0])))",
        f"form[action={action}]")


def actions(project):
    return [(a["action"], a["reason"]) for a in project.json("history", "--actions")]


def paste(command, folder):
    """Runs a command as a person would: in a shell, in a folder that is not the plan's."""
    folder.mkdir(exist_ok=True)
    done = subprocess.run(["sh", "-c", f'windlass() {{ "$0" "$@"; }}; {command}', BINARY],
                          cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, (command, done.stderr)
    assert list(folder.iterdir()) == []


def test_an_old_form_is_refused_for_a_newer_doubt(served, browser):
    project = served.project
    served.write(entry("fact", name="x", **DOUBTFUL), WITH_TOKEN, names="")
    served.run(1, expect=3)
    service = Service(project)
    browser.sign_in(service)
    old = {action: form(browser, action) | {"reason": "r"} for action in ("complete", "requeue")}

    def assert_refused(*fields):
        before = actions(project)
        for action, values in old.items():
            kept = {name: values[name] for name in fields or values}
            assert service.post(f"/{action}", BEARER, **kept).status == 409
        assert actions(project) == before

    project.run("requeue", "x")
    served.run(1, expect=3)
    assert_refused()
    project.run("complete", "x", "--reason", "it was done")
    served.run(2, expect=3)
    assert_refused()
    assert_refused("load", "step", "reason")
    assert project.states() == {"fact/x": "in_doubt"}


def test_a_doubt_shows_its_window_and_command_and_asks_before_it_runs_again(served, browser):
    served.write(entry("fact", name="x", **DOUBTFUL), WITH_TOKEN, names="")
    process = served.start(1)
    process.wait_until((served.project.folder / "ran").exists)
    process.kill()
    service = Service(served.project)
    browser.sign_in(service)
    facts = browser.facts(".problem")
    assert facts["Window"] == "2020-01-01 → 2020-01-02" and "sleep 600" in facts["Command"]
    assert browser.texts("button.main, form[action=run]") == []
    assert service.get("/healthz").text == "operator\n"


def test_requeue_of_a_doubt_needs_a_reason(served, browser):
    served.write(entry("fact", name="x", **DOUBTFUL), WITH_TOKEN, names="")
    served.run(1, expect=3)
    served.project.write("quick", "")
    browser.sign_in(Service(served.project))
    browser.press("Run it again…")
    browser.press("Requeue")
    assert browser.texts("form[action=requeue]:invalid") and actions(served.project) == []
    browser.type("form[action=requeue] [name=reason]", "it did nothing\n")
    browser.wait_for(".verdict.good")
    assert actions(served.project) == [("requeue", "it did nothing")]


def test_a_load_that_was_killed_between_steps_can_be_requeued(served, browser, cleanup):
    served.write(WITH_TOKEN, top=MANUAL)
    # With its log stuck in a full pipe, the run stands still once it has opened the load.
    reader, writer = os.pipe2(os.O_NONBLOCK)
    cleanup.callback(os.close, reader)
    cleanup.callback(os.close, writer)
    while os.write(writer, bytes(1 << 20)) == 1 << 20:
        pass
    os.set_blocking(writer, True)
    with subprocess.Popen([BINARY, "run"], cwd=served.project.folder, stderr=writer) as run:
        try:
            wait_for(lambda: served.project.json("status")["load"], "the load")
        finally:
            run.kill()
    assert set(served.project.states().values()) == {"queued"}
    service = Service(served.project)
    browser.sign_in(service)
    assert browser.texts(".verdict.bad h1") == ["Load 1 was cut short, and waits for you"]
    assert browser.texts("form[action=run]") == [] and browser.texts("form[action=discard]")
    refused = service.post("/run", BEARER)
    assert refused.status == 409 and "No run was started" in refused.text
    browser.press("Requeue")
    browser.wait_for(".verdict.good")
    served.assert_tiled()


@pytest.mark.parametrize("name", ["daily orders", "a; touch x", "it's `touch x` $(touch x)"])
def test_the_commands_in_messages_survive_a_shell(served, name, tmp_path):
    project = served.project
    served.write(entry("fact", name=name, **DOUBTFUL | {"timeout": "50ms"}), names="")
    (project.folder / "windlass.toml").rename(project.folder / "my plan.toml")
    plan = ("--plan", "my plan.toml")
    for command in "requeue", "complete":
        said = served.run(1, *plan, expect=3).stderr
        paste(re.search(f"`(windlass {command} [^`]*)`", said)[1], tmp_path / "elsewhere")
    assert "`windlass run --plan '/" in said
    assert [a["steps"] for a in project.json("history", "--actions", *plan)] == [f"fact/{name}"] * 2


def test_the_offered_restate_survives_a_shell_and_takes_its_staging_step(served, browser, tmp_path):
    served.warehouse.execute("CREATE TABLE stage (since); CREATE TABLE kept (since)")
    served.write(
        entry("fact", name="stage it", query="SELECT :window_begin AS since", into="stage",
              write="replace"),
        entry("fact", name="a; touch x", sql="INSERT INTO kept SELECT since FROM stage; "
              "INSERT INTO trap SELECT 1 FROM faults", targets=["kept"]), names="")
    served.fail("any")
    served.run(1, expect=1)
    served.project.run("discard", "--yes")
    served.fix()
    served.run(2)
    browser.get(Service(served.project).url + "/coverage")
    paste(*browser.texts(".sequel code"), tmp_path / "elsewhere")
    assert sorted(served.warehouse.column("SELECT since FROM kept")) == ["2020-01-01", "2020-01-02"]
    browser.wait_for("#coverage", "no gaps")


def test_a_retry_that_is_running_spares_a_half_typed_reason(served, browser):
    served.write(WITH_TOKEN)
    served.fail("b")
    served.run(1, expect=1)
    service = Service(served.project)
    browser.sign_in(service)
    browser.press("Discard the load…")
    browser.type("form[action=discard] [name=reason]", "  ")
    assert browser.texts("form[action=discard]:invalid")
    assert service.post("/discard", BEARER, **form(browser, "discard")).status == 400
    browser.switch_to.active_element.send_keys("half")
    with served.held("b", 1) as process:
        browser.wait_for(".problem", "has been running")
        process.kill()
    served.run(1, expect=1)
    browser.wait_for(".problem", "attempt 3")
    browser.switch_to.active_element.send_keys(" and half")
    assert form(browser, "discard")["reason"] == "  half and half"


def test_no_button_is_offered_during_a_retry(served, browser):
    retry = {"retries": 1, "interval": "1h", "errors": ["exit:1"]}
    served.write(entry("fact", name="x", command="false", retry=retry), WITH_TOKEN, names="")
    offered = ("return [...document.querySelectorAll('.problem :is(button, summary, input)')]"
               ".filter(control => control.offsetParent).length")
    process = served.start(1)
    browser.sign_in(Service(served.project))
    browser.wait_for(".problem", "retry 1 of 1")
    assert browser.execute_script(offered) == 0
    process.kill()
    wait_for(lambda: browser.execute_script(offered) > 0, "the buttons")


def test_requeue_releases_a_load_that_was_killed_just_after_a_commit(served, browser):
    """The journal is put back to where the step was running, which leaves its receipt ahead."""
    project = served.project
    wait = entry("fact", name="x", idempotent=True,
                 command="until test -e go; do sleep 0.05; done")
    served.write(wait, WITH_TOKEN, names="a", top=MANUAL)
    process = served.start(1)
    process.wait_until(lambda: project.states().get("fact/x") == "running")
    project.run("backup", "before")
    project.write("go", "")
    process.wait()
    shutil.rmtree(project.state)
    (project.folder / "before").rename(project.state)

    browser.sign_in(Service(project))
    browser.wait_for(".problem", "fact/x")
    browser.press("Requeue")
    browser.wait_for("#notice", "Queued")
    wait_for(lambda: project.json("status")["verdict"]["health"] == "ok", "the load to go on")
    served.assert_tiled("a")


def test_a_wrong_token_keeps_the_name_and_a_button_keeps_the_focus(served, browser):
    served.write(WITH_TOKEN)
    served.fail("b")
    served.run(1, expect=1)
    browser.get(Service(served.project).url + "/sign-in")
    browser.type("[name=name]", "ada")
    browser.type("[name=token]", "wrong\n")
    browser.wait_for("[role=alert]", "not the token")
    browser.switch_to.active_element.send_keys(TOKEN + "\n")
    browser.wait_for("header", "ada (web)")
    browser.press("Run now")
    browser.wait_for(".problem", "attempt 2,")
    assert browser.switch_to.active_element.text == "Run now"
    served.fix()
    browser.press("Requeue")
    browser.wait_for(".verdict.good")
    wait_for(lambda: browser.execute_script("return document.activeElement.tagName") == "H1",
             "the focus to go to the headline")


def test_no_gap_is_promised_for_a_partition(served, browser):
    served.write(WITH_TOKEN, entry("cube", name="counts", fact="ledger", by=["step"],
                                   measures={"rows": "count(*)"}, checks=["SELECT 1"]))
    served.run(1, expect=1)
    browser.sign_in(Service(served.project))
    assert browser.texts(".problem h2") == ["cube/counts/1"]
    promises = " ".join(browser.texts(".actions p"))
    assert "No step skips any time" in promises
    assert not re.search("gap|watermark|window|→", promises)


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_the_cards_and_buttons_on_a_server(project, new_database, browser, kind):
    warehouse = new_database(kind)
    warehouse.execute("CREATE TABLE done (step text)")
    steps = [entry("fact", name=name, targets=["done"],
                   sql=f"INSERT INTO done VALUES ('{name}'); SELECT 1 FROM missing_{name}")
             for name in "abc"]
    project.plan(warehouse, *steps, WITH_TOKEN, top=EAGER + MANUAL)
    project.run("run", "--until", day(1), expect=1)
    browser.sign_in(Service(project))
    facts = browser.facts(".problem")
    assert "missing_a" in facts["Cause"] and facts["SQL"] == "SELECT 1 FROM missing_a"
    assert facts["Where"].startswith("sequence 2, windlass.toml:")

    warehouse.execute("CREATE TABLE missing_a (n integer)")
    browser.type("form[action=requeue] [name=reason]", "made it\n")
    browser.wait_for(".verdict h1", "failed at fact/b")
    browser.press("Complete by hand…")
    browser.type("form[action=complete] [name=reason]", "by hand\n")
    browser.wait_for(".verdict h1", "failed at fact/c")
    warehouse.execute("CREATE TABLE missing_b (n integer); CREATE TABLE missing_c (n integer)")
    browser.press("Discard the load…")
    browser.type("form[action=discard] [name=reason]", "too late\n")
    browser.wait_for(".verdict h1", "The data has 1 gap")
    browser.wait_for(".grid thead .completed", "2")
    assert actions(project) == [
        ("requeue", "made it"), ("complete", "by hand"), ("discard", "too late")]
    assert sorted(warehouse.column("SELECT step FROM done")) == ["a", "a", "b", "c"]
