"""The service's schedule, health and metrics, and what it does when things change or break."""

import datetime
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import ROOT, free_port, wait_for
from harness.service import Service
from harness.system import PATIENCE
from ledger import entry
from serving import BEARER, COMPLETED, FAILED, WITH_TOKEN, Served, schedule


def stop(service):
    service.process.signal(signal.SIGTERM)
    return service.process.wait()


def finish(service, served, names="abc"):
    """Stops the service, finishes the load that this may cut short, and checks the windows."""
    stop(service)
    served.project.run("run")
    served.assert_tiled(names)


def test_loads_on_a_schedule_and_recovers_from_a_failure(project, warehouse):
    served = Served(project, warehouse)
    served.write(schedule())
    service = Service(project)
    service.wait_for_metric(COMPLETED, 2)
    assert service.get("/healthz").status == 200
    served.fail("b")
    service.wait_for_health("failure")
    assert service.get("/healthz").status == 503
    served.fix()
    service.wait_for_health("ok")
    assert service.metrics()["recoveries_total"] >= 1
    finish(service, served)


def test_recovers_on_start_and_a_signal_ends_it_cleanly(served):
    served.write('[schedule]\ncron = "0 0 29 2 *"')
    served.kill_in("b", 1)
    service = Service(served.project)
    service.wait_for_metric(COMPLETED, 2)
    assert served.loads()[0] == ("regular", "completed", 0, 1)
    due = datetime.datetime.fromtimestamp(service.metrics()["next_run_timestamp_seconds"],
                                          datetime.timezone.utc)
    assert due.strftime("%m-%d %H:%M") == "02-29 00:00"
    stop(service)
    served.assert_tiled()


def test_a_signal_rolls_the_running_step_back(served):
    served.write(schedule("1h"))
    served.warehouse.insert("holds", [("b",)])
    service = Service(served.project)
    service.wait_for_metric('step_state{state="running",step="fact/b"}')
    assert service.metrics()["running"] == 1
    served.project.run("requeue", expect=4)
    stop(service)
    assert served.project.states()["fact/b"] == "interrupted"
    assert served.windows("b") == []


def test_a_cron_schedule_that_missed_no_tick_waits(served):
    served.write('[schedule]\ncron = "0 0 29 2 *"')
    served.run(1)
    service = Service(served.project)
    assert service.metrics()["next_run_timestamp_seconds"] > datetime.datetime.now().timestamp()
    stop(service)
    assert len(served.loads()) == 1


def test_without_a_schedule_it_watches_the_runs_of_others(served):
    served.write('[schedule]\nstale_after = "1h"')
    service = Service(served.project)
    service.wait_for_health("stale")
    served.fail("b")
    served.run(1, expect=1)
    assert service.get("/healthz").text == "failure\n"
    served.fix()
    served.project.run("run")
    assert service.get("/healthz").status == 200
    metrics = service.metrics()
    assert (metrics[FAILED], metrics[COMPLETED], metrics["recoveries_total"]) == (1, 2, 1)
    assert metrics['step_failures_total{step="fact/b"}'] == 1
    assert (metrics['step_rows_total{step="fact/b"}']
            == metrics['step_rows_total{step="fact/a"}'] > 0)
    assert metrics['step_duration_seconds_count{step="fact/b"}'] == 3
    assert 0 <= metrics['step_watermark_age_seconds{step="fact/c"}'] < 3600
    assert "next_run_timestamp_seconds" not in metrics


def test_promtool_accepts_the_metrics(served):
    served.write(schedule("1h"), entry("fact", name="flaky", command="exit 7", after=[],
                                       retry={"retries": 2, "interval": "1ms",
                                              "errors": ["exit:7"]}))
    service = Service(served.project)
    service.wait_for_health("failure")
    assert service.metrics()['step_retries_total{step="fact/flaky"}'] == 2
    checked = subprocess.run(["promtool", "check", "metrics"], input=service.page("/metrics"),
                             text=True, capture_output=True)
    assert checked.returncode == 0, checked.stderr
    manual = (ROOT / "docs/service.md").read_text()
    for name in re.findall(r"# TYPE windlass_(\w+)", service.page("/metrics")):
        assert f"`{name}" in manual


def test_another_holder_of_the_lock_is_waited_for_and_is_no_failure(served):
    served.write(schedule("1h"))
    with served.held("b", 1) as other:
        service = Service(served.project)
        service.process.wait_for_log("Waiting")
        assert service.get("/healthz").status == 200
        other.kill()
        served.warehouse.execute("DELETE FROM holds")
    service.wait_for_metric(COMPLETED, 2)
    finish(service, served)


def test_an_operators_command_works_beside_it(served):
    served.write(schedule("200ms"), top='resume = "manual"')
    served.fail("b")
    service = Service(served.project)
    service.wait_for_health("operator")
    served.fix()
    wait_for(lambda: served.project.run("requeue", expect=None).returncode == 0, "the lock")
    service.wait_for_health("ok")
    assert served.windows("c")


def test_backs_off_while_the_warehouse_is_down(project, new_postgres):
    server = new_postgres()
    served = Served(project, server.create_database())
    served.write(schedule("20ms"))
    service = Service(project)
    service.wait_for_metric(COMPLETED)
    server.stop()
    service.process.wait_for_log("Trying again in 320ms")
    assert re.findall(r"Trying again in (\w+)", service.process.stderr)[:5] == [
        "20ms", "40ms", "80ms", "160ms", "320ms"]
    assert service.get("/healthz").status == 503
    assert "cannot" in service.page()
    server.start()
    service.wait_for_health("ok")
    finish(service, served)


def test_takes_an_edited_plan_and_outlives_a_broken_one(served):
    served.write(schedule())
    service = Service(served.project)
    service.wait_for_metric(COMPLETED)
    for broken, words in [({"top": "jbos = 2"}, "jbos"), ({"top": 'state = "other"'}, "restart")]:
        served.write(schedule(), names="abcd", **broken)
        service.process.wait_for_log(words)
        service.wait_for_metric(COMPLETED, service.metrics()[COMPLETED] + 3)
        assert service.metrics()["plan_valid"] == 0
        assert words in service.page()
    assert service.process.stderr.count("last good plan") == 2
    assert served.windows("d") == []
    served.write(schedule(), names="abcd")
    wait_for(lambda: served.windows("d"), "the new step")
    assert service.metrics()["plan_valid"] == 1
    finish(service, served, "abcd")


def test_takes_an_edited_schedule_and_sql_file_without_waiting_for_a_tick(served):
    script = served.project.write("step.sql", "SELECT nothing")
    step = entry("fact", name="filed", file=str(script))
    served.write(schedule("1h"), step, WITH_TOKEN)
    service = Service(served.project)
    service.wait_for_health("failure")
    script.write_text("SELECT 1")
    assert service.post("/run", BEARER).status == 202
    service.wait_for_health("ok")
    served.write(schedule(), step)
    service.wait_for_metric(COMPLETED, 5)


def test_exits_when_the_journal_cannot_be_written(served):
    served.write(schedule())
    service = Service(served.project, under=["prlimit", "--fsize=500000"])
    service.wait_for_metric(COMPLETED)
    served.write(schedule(),
                 entry("fact", name="long", sql=f"SELECT '{os.urandom(400_000).hex()}'"))
    assert "the journal cannot be written" in service.process.wait(expect=1).stderr


def test_keep_prunes_old_history(served):
    served.write(schedule("20ms", 'keep = "300ms"'))
    service = Service(served.project)
    wait_for(lambda: "pruned" in service.get("/load?n=1").text, "the first load to be pruned")
    assert "Loads by steps" in service.page()
    finish(service, served)
    assert served.project.events()[0]["number"] > 1


def test_tells_systemd_and_logs_json(served, cleanup):
    served.write(schedule("1h"))
    name = f"windlass-test-{os.urandom(8).hex()}"
    systemd = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(f"\0{name}")
    systemd.settimeout(PATIENCE)
    served.project.env["NOTIFY_SOCKET"] = f"@{name}"
    service = Service(served.project, "--log-format", "json")
    assert b"READY=1" in systemd.recv(4096)
    while b"STATUS=Idle" not in systemd.recv(4096):
        pass
    log = stop(service).stderr
    while b"STOPPING=1" not in systemd.recv(4096):
        pass
    assert all("message" in json.loads(line) for line in log.splitlines())


def test_a_taken_port_and_a_bad_address_are_refused(served):
    served.write()
    service = Service(served.project)
    taken = served.project.run("serve", "--listen", f"127.0.0.1:{service.port}", expect=1)
    assert "Address already in use" in taken.stderr
    for address in ["8080", ":8080", "localhost:http", "localhost:70000", "::1:80"]:
        assert "HOST:PORT" in served.project.run("serve", "--listen", address, expect=2).stderr
    assert "token" in served.project.run("serve", "--listen", f"0.0.0.0:{free_port()}",
                                         expect=2).stderr


def footprint(service):
    """Resident kilobytes, threads and open files, at a moment when the service is idle."""
    folder = Path(f"/proc/{service.process.pid}")
    samples = []
    for _ in range(20):
        status = (folder / "status").read_text()
        samples.append([int(re.findall(rf"{name}:\s+(\d+)", status)[0])
                        for name in ("RssAnon", "Threads")] + [len(os.listdir(folder / "fd"))])
        time.sleep(0.01)
    return [min(column) for column in zip(*samples)]


@pytest.mark.parametrize("loads", [100, pytest.param(10_000, marks=pytest.mark.long)])
def test_soak(served, loads, rng):
    """Loads milliseconds apart, with failures, alerts and visitors, leave nothing behind."""
    served.warehouse.execute("PRAGMA journal_mode = WAL")
    alerts = entry("alerts", command=["true"])
    served.write(schedule("1ms"), alerts)
    service = Service(served.project)
    rounds = 10 if loads < 1000 else 100
    footprints = []
    for done in range(1, rounds + 1):
        served.fail(rng.choice("abc"))
        service.wait_for_metric(FAILED, service.metrics()[FAILED] + 1)
        served.fix()
        for path in ["/", "/loads", "/coverage", "/step?id=fact/b", "/load"]:
            service.page(path)
        service.wait_for_metric(COMPLETED, loads * done // rounds)
        if done % (rounds // 2) == 0:
            served.write(alerts)
            wait_for(lambda: "next_run_timestamp_seconds" not in (metrics := service.metrics())
                     and metrics["running"] + metrics["alerts_waiting"] == 0, "a pause")
            footprints.append(footprint(service))
            served.write(schedule("1ms"), alerts)
    metrics = service.metrics()
    print(f"\n{metrics[COMPLETED]:.0f} loads and {metrics[FAILED]:.0f} failures; kB, threads and "
          f"files at half-time and at the end: {footprints}")
    (memory, threads, files), late = footprints
    assert late[0] < memory + 16_000 and late[1] <= threads + 1 and late[2] <= files + 2
    finish(service, served)
