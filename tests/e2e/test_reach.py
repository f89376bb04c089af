"""The service as others reach it: from another address, through TLS, slowly, and signed in."""

import base64
import contextlib
import hmac
import select
import socket
import socketserver
import subprocess
import sys
import threading
import time

import pytest

from harness.service import Service, self_signed
from harness.system import PATIENCE
from serving import TOKEN, WITH_TOKEN

# It exists only inside the test's own network namespace.
ADDRESS = "192.0.2.1"
CLIENT = """
import http.client, sys
connection = http.client.HTTPConnection(sys.argv[1], int(sys.argv[2]))
connection.request(*sys.argv[3:5], headers={"Authorization": f"Bearer {sys.argv[5]}"})
print(connection.getresponse().status)
"""


@pytest.fixture
def served(served):
    """Load 1 has failed at `b`, and nothing is scheduled."""
    served.write(WITH_TOKEN)
    served.fail("b")
    served.run(1, expect=1)
    return served


class TlsProxy(socketserver.ThreadingTCPServer):
    """Ends TLS, and passes each connection on to the service."""

    daemon_threads = True

    def __init__(self, service, folder):
        context = self_signed(folder)

        class Relay(socketserver.BaseRequestHandler):
            def handle(self):
                with contextlib.suppress(OSError), context.wrap_socket(self.request, True) as near:
                    with socket.create_connection(("127.0.0.1", service.port)) as far:
                        relay(near, far)

        super().__init__(("127.0.0.1", 0), Relay)
        self.url = f"https://localhost:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def relay(one, other):
    while True:
        for ready in select.select([one, other], [], [])[0]:
            if not (data := ready.recv(1 << 16)):
                return
            (other if ready is one else one).sendall(data)


def test_a_listener_that_is_not_on_loopback(served):
    script = f'ip link set lo up && ip address add {ADDRESS}/32 dev lo && exec "$@"'
    namespace = ["unshare", "--map-root-user", "--net", "sh", "-c", script, "sh"]
    service = Service(served.project, host=ADDRESS, under=namespace)

    def status(method, path, token=""):
        return int(subprocess.check_output(
            ["nsenter", f"--target={service.process.pid}", "--user", "--net",
             "--preserve-credentials", sys.executable, "-c", CLIENT, ADDRESS, str(service.port),
             method, path, token]))

    assert [status("GET", path) for path in ("/healthz", "/", "/metrics")] == [503, 401, 401]
    assert status("POST", "/requeue", "wrong") == 401
    assert status("GET", "/", TOKEN) == status("POST", "/requeue", TOKEN) == 200
    assert served.project.json("history", "--actions")[0]["host"] == ADDRESS
    served.write()
    refused = served.project.run("serve", "--listen", f"{ADDRESS}:0", under=namespace, expect=2)
    assert "needs a token" in refused.stderr


def test_the_buttons_work_through_a_tls_proxy(served, browser, tmp_path):
    service = Service(served.project)
    with TlsProxy(service, tmp_path) as proxy:
        browser.sign_in(service, proxy.url)
        assert browser.get_cookie(f"windlass_{service.port}")["secure"]
        served.fix()
        browser.press("Requeue")
        browser.wait_for(".verdict.good")
        assert browser.current_url == proxy.url + "/"


def test_signing_out_voids_the_cookie_even_across_a_restart(served, browser):
    service = Service(served.project)
    name = f"windlass_{service.port}"
    browser.sign_in(service)
    copy = {"Cookie": f"{name}={browser.get_cookie(name)['value']}", "Origin": service.url}
    other = service.post("/sign-in", name="ada", token=TOKEN).headers["Set-Cookie"].split(";")[0]
    assert service.post("/discard", copy).status == 200
    browser.press("Sign out")
    browser.wait_for("header", "Sign in")
    assert service.post("/discard", copy).status == 401
    service.process.kill()
    served.project.start("serve", "--listen", f"127.0.0.1:{service.port}").wait_for_log("Serving")
    assert service.post("/discard", copy).status == 401
    assert service.post("/discard", copy | {"Cookie": other}).status == 200


def test_a_sign_in_ends_at_its_time(served, browser):
    def cookie(seconds_left):
        user = base64.urlsafe_b64encode(b"ada (web)").decode()
        claim = f"{int((time.time() + seconds_left) * 1e6)}.{user}"
        signature = hmac.new(TOKEN.encode(), claim.encode(), "sha256").hexdigest()
        return {"name": f"windlass_{service.port}", "value": f"{claim}.{signature}"}

    service = Service(served.project)
    browser.get(service.url)
    browser.add_cookie(cookie(3600))
    browser.wait_for("button", "Requeue")
    browser.add_cookie(expired := cookie(-1))
    browser.wait_for("header", "Sign in")
    assert browser.texts("main form[method=post]") == []
    headers = {"Cookie": "{name}={value}".format(**expired), "Origin": service.url}
    assert service.post("/requeue", headers).status == 401


@pytest.mark.parametrize("clients", [40, 300])
def test_slow_clients_keep_nobody_waiting(served, cleanup, clients):
    service = Service(served.project)
    slow = []
    for _ in range(clients):
        slow.append(cleanup.enter_context(
            socket.create_connection(("127.0.0.1", service.port), PATIENCE)))
        slow[-1].sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n")
    assert service.get("/healthz").text == "failure\n" and "fact/b" in service.page()
    # Those answers did not wait for a client to be cut off.
    for link in slow[0 if clients < 256 else -1], slow[-2]:
        link.sendall(b"\r\n")
        assert link.recv(12) == b"HTTP/1.1 200"
