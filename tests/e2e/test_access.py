"""Who may see the page and press its buttons, and how much a request may take."""

import contextlib
import socket

import pytest

from harness.service import Service
from harness.system import PATIENCE
from ledger import entry
from serving import BEARER, TOKEN, WITH_TOKEN

ACTIONS = ["/run", "/requeue", "/complete", "/discard"]


@pytest.fixture
def served(served):
    """Load 1 has failed at `b`, and nothing is scheduled."""
    served.write(WITH_TOKEN, 'hosts = ["loads.example"]')
    served.fail("b")
    served.run(1, expect=1)
    return served


def sign_in(service, name="ada"):
    answer = service.post("/sign-in", {"Origin": service.url}, name=name, token=TOKEN)
    assert answer.status == 303
    assert "HttpOnly" in answer.headers["Set-Cookie"]
    return {"Cookie": answer.headers["Set-Cookie"].split(";")[0]}


def send(service, request):
    """The status with which these bytes are answered, or None if the connection just ends."""
    with socket.create_connection(("127.0.0.1", service.port), PATIENCE) as link:
        with contextlib.suppress(ConnectionError):
            link.sendall(request)
            if line := link.makefile("rb").readline():
                return int(line.split()[1])
    return None


def test_a_foreign_host_is_refused(served):
    service = Service(served.project)
    for host in ["localhost", f"LOCALHOST:{service.port}", "[::1]:1", "loads.example:443"]:
        assert service.get("/", {"Host": host}).status == 200, host
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example",
                 "192.0.2.1", "loads.example.other.example", ""]:
        for path in ["/", "/metrics", "/healthz"]:
            answer = service.get(path, {"Host": host, **BEARER})
            assert answer.status in (400, 403) and "fact/" not in answer.text, host
    assert send(service, b"GET / HTTP/1.0\r\n\r\n") == 400


def test_without_a_token_there_are_no_buttons(served):
    served.write()
    service = Service(served.project)
    assert 'method="post"' not in service.page()
    plan = served.project.folder / "windlass.toml"
    assert f"<code>windlass run --plan {plan}</code>" in service.page()
    for path in ACTIONS + ["/sign-in"]:
        assert service.post(path, {"Authorization": "Bearer "}, token="").status == 403


def test_buttons_need_the_token_and_refuse_other_sites(served):
    service = Service(served.project)
    events = served.project.events()
    cookie = sign_in(service)
    assert "Requeue" not in service.page() and "Requeue" in service.get("/", cookie).text
    assert TOKEN not in cookie["Cookie"]
    own = {"Origin": service.url}
    altered = {"Cookie": cookie["Cookie"].replace("=1", "=2", 1)}
    for headers, status in [
            ({}, 401), ({"Authorization": "Bearer wrong"}, 401), (altered | own, 401),
            (cookie, 403), (cookie | {"Origin": "http://other.example"}, 403),
            (cookie | {"Origin": "http://127.0.0.1:1"}, 403), (cookie | {"Origin": "null"}, 403),
            (cookie | own | {"Sec-Fetch-Site": "same-site"}, 403),
            (BEARER | {"Sec-Fetch-Site": "cross-site"}, 403)]:
        for path in ACTIONS:
            answer = service.post(path, headers, step="fact/b", reason="r", yes=1)
            assert answer.status == status, (path, headers)
    for path in ACTIONS:
        assert service.get(f"{path}?yes=1", BEARER).status == 405
    assert service.post("/sign-in", own, token="wrong").status == 401
    assert served.project.events() == events

    served.write('[serve]\ntoken = "another one"')
    service.process.wait_until(lambda: "Requeue" not in service.get("/", cookie).text)


def test_another_address_needs_the_token_for_all_but_health(served):
    service = Service(served.project, host="0.0.0.0")
    for path in ["/", "/metrics", "/loads", "/load?n=1", "/step?id=fact/b", "/coverage", "/cubes"]:
        answer = service.get(path, {"Accept": "text/html"})
        assert answer.status == 401 and "fact/" not in answer.text and "test" not in answer.text
        assert service.get(path, BEARER).status == 200
    assert service.get("/", sign_in(service)).status == 200
    assert service.get("/healthz", {"Host": "192.0.2.1:80"}).text == "failure\n"
    assert service.get("/", {"Host": "other.example", **BEARER}).status == 403
    served.write()
    service.process.wait_for_log("last good plan")
    assert service.get("/").status == 401


def test_buttons_are_journaled_like_their_commands(served):
    service = Service(served.project)
    headers = sign_in(service) | {"Origin": service.url}
    assert service.post("/complete", headers, step="fact/b", reason=" ").status == 400
    assert service.post("/complete", headers, step="fact/x", reason="r").status == 400
    assert service.post("/discard", headers, reason="late", yes=1, load=7).status == 409
    assert "--yes" in service.post("/discard", headers, reason="only asking").text
    assert served.loads() == [("regular", "failed", 0, 1)]
    served.fail("c")
    assert service.post("/complete", headers, step="fact/b", reason="by hand", load=1).status == 200
    service.wait_for_metric('step_failures_total{step="fact/c"}')
    assert service.post("/discard", BEARER, reason="bad day", yes=1, name="script").status == 200
    service.wait_for_metric('step_failures_total{step="fact/c"}', 2)
    assert [(e["action"], e["user"], e["host"], e["reason"]) for e in served.project.events()
            if "action" in e] == [("complete", "ada (web)", "127.0.0.1", "by hand"),
                                  ("discard", "script (web)", "127.0.0.1", "bad day")]
    coverage = service.page("/coverage")
    for words in ["by hand", "bad day", "windlass restate fact/c --from 2020-01-01T00:00:00Z"]:
        assert words in coverage


def test_requests_are_bounded(served):
    service = Service(served.project)
    get = b"GET / HTTP/1.1\r\nHost: localhost\r\n"
    post = b"POST /run HTTP/1.1\r\nHost: localhost\r\n"
    for request, status in [
            (post + b"Content-Length: 9000\r\n\r\n" + b"x" * 9000, 413),
            (post + b"Content-Length: 99999999999\r\n\r\n", 413),
            (post + b"Transfer-Encoding: chunked\r\n\r\n", 411),
            (post + b"Content-Encoding: gzip\r\nContent-Length: 1\r\n\r\nx", 415),
            (post + b"\r\n", 401),
            (b"GET /" + b"x" * 9000 + b" HTTP/1.1\r\nHost: localhost\r\n\r\n", 414),
            (get + b"A: b\r\n" * 20_000 + b"\r\n", 400),
            (get + b"Range: bytes=" + b"0-," * 500 + b"0-\r\n\r\n", 200),
            (b"x" * 200_000, None),
            (b"DELETE / HTTP/1.1\r\nHost: localhost\r\n\r\n", 405)]:
        assert send(service, request) == status, request[:80]
    for path in ["/load?n=x", "/load?n=-1", "/?before=1e99", "/loads?before=99999999999999999999"]:
        assert service.get(path).status == 400, path
    for path in ["/load?n=5", "/step?id=none", "/../windlass.toml"]:
        assert service.get(path).status == 404, path
    assert service.get("/?from=999999&before=9223372036854775807").status == 200

    # A client that never falls silent, and never finishes, is cut off; others are served meanwhile.
    with socket.create_connection(("127.0.0.1", service.port), 0.2) as slow:
        slow.sendall(get)
        for _ in range(int(PATIENCE)):
            assert service.get("/healthz").status == 503
            with contextlib.suppress(TimeoutError):
                slow.sendall(b"A: b\r\n")
                assert b" 400 " in slow.recv(100)
                return
    pytest.fail("the request was never cut off")


def test_secrets_reach_no_page(served):
    served.project.env["KEY"] = "value-from-the-environment"
    served.write(WITH_TOKEN, '[vars]\nkey = "${KEY}"',
                 entry("fact", name="x", sql="SELECT 1", checks=["SELECT :key"], after=[]))
    service = Service(served.project)
    service.post("/run", BEARER, name=TOKEN)
    service.wait_for_metric('step_failures_total{step="fact/x"}')
    service.wait_for_metric('loads_total{state="failed"}')
    served.project.run("report", "--out", "report.html")
    texts = [service.get(path, BEARER).text for path in ["/", "/load?n=1", "/step?id=fact/x"]]
    texts += [(served.project.folder / "report.html").read_text()]
    assert all("${KEY}" in text for text in texts)
    for text in texts + [service.process.stderr, served.project.run("events").stdout]:
        assert "value-from" not in text and TOKEN not in text
