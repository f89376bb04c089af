"""Alerts: once for each change, not lost, and never in a load's way."""

import base64
import json
import signal

from harness import free_port, wait_for
from harness.service import Service, Webhook, self_signed
from ledger import entry
from serving import COMPLETED, FAILED, schedule


def alert(hook, **keys):
    return entry("alerts", webhook=hook.url, **keys)


def test_each_change_is_sent_once(served, hook):
    served.write(schedule("20ms"), alert(hook))
    served.fail("b")
    service = Service(served.project)
    service.wait_for_metric(FAILED, 4)
    served.fail("c")
    service.wait_for_metric('step_failures_total{step="fact/c"}', 4)
    served.fix()
    service.wait_for_metric(COMPLETED, 4)
    wait_for(lambda: "recovery" in hook.events, "the recovery")
    assert [(a["event"], a["steps"]) for a in hook.alerts] == [
        ("failure", ["fact/b"]), ("failure", ["fact/c"]), ("recovery", [])]
    first = hook.alerts[0]
    assert (first["plan"], first["load"]) == ("test", 1)
    assert "sprung" in first["message"] and "sprung" in first["text"]
    assert hook.calls[0][1]["Content-Type"] == "application/json"


def test_runs_started_by_cron_alert_too(served, hook):
    served.write(alert(hook), top='resume = "manual"')
    served.run(1)
    served.fail("b")
    served.run(2, expect=1)
    served.run(2, expect=3)
    served.run(2, expect=3)
    served.fix()
    served.project.run("requeue")
    served.run(2)
    served.run(3)
    assert hook.events == ["failure", "operator", "recovery"]
    assert "requeue" in hook.alerts[1]["message"]


def test_a_check_that_only_warns_is_alerted(served, hook):
    served.write(alert(hook), entry("fact", name="x", sql="SELECT 1", on_check="warn",
                                    checks=["SELECT step FROM faults WHERE step = 'x'"]))
    served.run(1)
    assert hook.events == []
    served.fail("x")
    served.run(2)
    assert [(a["event"], a["steps"]) for a in hook.alerts] == [("warning", ["fact/x"])]
    assert "step=x" in hook.alerts[0]["message"]


def test_a_check_that_fails_again_beside_another_is_alerted_again(served, hook):
    served.write(alert(hook), *(
        entry("fact", name=name, sql="SELECT 1", on_check="warn",
              checks=[f"SELECT step FROM faults WHERE step = '{name}'"]) for name in "xy"))
    for until, failing in enumerate(["xy", "x", "x", "xy"], 1):
        served.fail(*failing)
        served.run(until)
    assert [(a["event"], a["steps"]) for a in hook.alerts] == [
        ("warning", ["fact/x", "fact/y"])] * 2


def test_an_unreachable_warehouse_is_a_failure(project, hook):
    project.plan(f"postgresql://me:hunter22@127.0.0.1:{free_port()}/db", alert(hook),
                 entry("fact", name="a", sql="SELECT 1"), top="retry = { retries = 0 }")
    project.run("run", expect=1)
    project.run("run", expect=1)
    assert hook.events == ["failure"]
    assert "hunter22" not in json.dumps(hook.alerts)


def test_a_state_folder_that_cannot_be_written_is_reported_all_the_same(served, hook):
    served.write(alert(hook))
    served.run(1)
    served.run(2, expect=1, under=["prlimit", "--fsize=64"])
    assert hook.events == ["failure"]


def test_a_restart_in_mid_load_is_no_news(served, hook):
    served.write(schedule("1h"), alert(hook))
    served.warehouse.insert("holds", [("b",)])
    service = Service(served.project)
    service.wait_for_metric('step_state{state="running",step="fact/b"}')
    service.process.signal(signal.SIGTERM)
    service.process.wait()
    served.warehouse.execute("DELETE FROM holds")
    served.project.run("run")
    assert hook.calls == []


def test_stale_data_is_reported_but_not_a_first_catch_up(served, hook):
    served.write('[schedule]\nstale_after = "1h"', alert(hook))
    served.run(1)
    served.run(2)
    served.project.run("run")
    assert hook.events == ["stale", "recovery"]
    served.write(schedule("1h", 'stale_after = "1h"'), alert(hook), names="abcd")
    service = Service(served.project)
    service.wait_for_metric('step_state{state="completed",step="fact/d"}')
    service.wait_for_health("ok")
    assert len(hook.alerts) == 2
    served.write(schedule("1h", 'stale_after = "1ms"'), alert(hook), names="abcd")
    wait_for(lambda: hook.events[2:] == ["stale"], "the alert")


def test_dying_twice_in_one_load_is_a_failure(served, hook):
    served.write(alert(hook))
    served.kill_in("b", 1)
    served.run(1)
    assert hook.events == []
    served.kill_in("b", 2)
    served.kill_in("c", 2)
    served.run(2)
    assert hook.events == ["failure", "recovery"]


def test_a_broken_edit_calls_an_operator(served, hook):
    served.write(schedule("1h"), alert(hook))
    service = Service(served.project)
    service.wait_for_metric(COMPLETED)
    served.write(top="jbos = 2")
    wait_for(lambda: hook.events == ["operator"], "the alert")
    served.write(schedule("1h"), alert(hook))
    wait_for(lambda: hook.events == ["operator", "recovery"], "the recovery")


def test_a_hanging_webhook_stalls_no_load_and_a_crash_loses_no_alert(served, hook):
    served.write(schedule("20ms"), alert(hook, timeout="1h"))
    hook.answering.clear()
    hook.status = 500
    served.fail("b")
    service = Service(served.project)
    wait_for(lambda: hook.calls, "the call")
    served.fix()
    service.wait_for_metric(COMPLETED, 3)
    service.wait_for_metric("alerts_waiting", 2)
    service.process.kill()

    service = Service(served.project)
    wait_for(lambda: len(hook.calls) == 2, "the second call")
    service.process.signal(signal.SIGTERM)
    service.process.wait()

    hook.answering.set()
    service = Service(served.project)
    service.process.wait_for_log("HTTP 500")
    hook.status = 200
    wait_for(lambda: len(hook.alerts) == 2, "the alerts")
    assert hook.events == ["failure", "recovery"]


def test_a_run_lets_go_of_the_lock_first_and_leaves_what_fails_for_the_next(served, hook):
    served.write(alert(hook, timeout="1h"))
    hook.answering.clear()
    hook.status = 503
    served.fail("b")
    process = served.start(1)
    wait_for(lambda: hook.calls, "the call")
    served.fix()
    served.run(1)
    hook.answering.set()
    assert "HTTP 503" in process.wait(expect=1).stderr
    hook.status = 200
    served.run(2)
    assert hook.events == ["failure", "recovery"]


def test_dead_targets_do_not_keep_a_live_one_waiting(served, hook):
    with Webhook() as silent:
        silent.answering.clear()
        served.write(entry("alerts", webhook=f"http://127.0.0.1:{free_port()}/private-path"),
                     alert(silent, timeout="200ms"),
                     entry("alerts", command="sleep 600", timeout="200ms"),
                     entry("alerts", command="echo no route >&2; exit 5"),
                     entry("alerts", command=["no-such-program"]), alert(hook))
        served.fail("b")
        log = served.run(1, expect=1).stderr
    assert hook.events == ["failure"]
    for words in ["cannot connect", "exited 5: no route", "No such file"]:
        assert words in log
    assert log.count("no answer within 200ms") == 2
    assert "private-path" not in log + (served.project.state / "alerts.json").read_text()


def test_a_command_may_leave_its_delivery_to_a_child(served):
    served.write(entry("alerts", command="(until [ -e go ]; do sleep 0.05; done; touch sent) &"))
    served.fail("b")
    served.run(1, expect=1)
    served.project.write("go", "")
    wait_for((served.project.folder / "sent").exists, "the child")


def test_a_command_gets_the_alert_as_data_and_only_what_it_asks_for(served):
    script = 'cat >> "$0"; echo >> "$0"; printf %s "$WINDLASS_ALERT_MESSAGE" >> "$0.messages"'
    words = "$(touch ran) <!channel>"
    failing = entry("fact", name="x", sql="SELECT 1",
                    checks=[f"SELECT '{words}' FROM faults WHERE step = 'x'"])
    served.write(failing, *(entry("alerts", command=["sh", "-c", script, on], on=[on])
                            for on in ("failure", "stale", "recovery")))
    served.fail("x")
    served.run(1, expect=1)
    served.fix()
    served.run(1)
    folder = served.project.folder
    for on in ("failure", "recovery"):
        assert json.loads((folder / on).read_text())["event"] == on
    assert words in (folder / "failure.messages").read_text()
    assert "<!channel>" not in json.loads((folder / "failure").read_text())["text"]
    assert not (folder / "stale").exists() and not (folder / "ran").exists()


def test_a_webhooks_url_is_used_as_written_and_a_damaged_file_starts_afresh(served, hook):
    served.project.env["HOOK"] = hook.url.replace("//", "//me:p%40ss@") + "/a%20b?k=1+2,3"
    served.write(entry("alerts", webhook="${HOOK}"))
    served.fail("b")
    served.run(1, expect=1)
    path, headers = hook.calls[0]
    assert path == "/a%20b?k=1+2,3"
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"me:p@ss").decode()
    (served.project.state / "alerts.json").write_text('{"half')
    assert "damaged" in served.run(1, expect=1).stderr
    assert hook.events == ["failure", "failure"]


def test_a_webhook_checks_the_certificate_in_any_letter_case_and_waits_past_a_103(served, tmp_path):
    with Webhook(self_signed(tmp_path)) as hook:
        hook.interim = b"HTTP/1.1 103 Early Hints\r\n\r\n"
        served.write(entry("alerts", webhook=f"https://LocalHost:{hook.server_port}/"))
        served.fail("b")
        assert "certificate is not trusted" in served.run(1, expect=1).stderr
        served.project.env["SSL_CERT_FILE"] = str(tmp_path / "cert")
        served.run(1, expect=1)
        served.run(1, expect=1)
    assert hook.events == ["failure"]
