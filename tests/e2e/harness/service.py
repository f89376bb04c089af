"""A running `windlass serve`, and a webhook for it to call."""

import http.client
import http.server
import json
import re
import ssl
import subprocess
import threading
import urllib.parse
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from harness.project import Project
from harness.system import PATIENCE


@dataclass(frozen=True)
class Answer:
    status: int
    text: str
    headers: http.client.HTTPMessage


class Service:
    """Listens on a free port, and is reached through loopback. The project ends it."""

    def __init__(self, project: Project, *arguments: str, host: str = "127.0.0.1",
                 under: Sequence[str] = ()) -> None:
        self.process = project.start("serve", "--listen", f"{host}:0", *arguments, under=under)
        self.process.wait_for_log("Serving")
        self.port = int(re.findall(r"http://[\d.]+:(\d+)", self.process.stderr)[0])
        self.url = f"http://127.0.0.1:{self.port}"

    def ask(self, method: str, path: str, body: str | None = None,
            headers: Mapping[str, str] | None = None) -> Answer:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, path, body, dict(headers or {}))
            response = connection.getresponse()
            return Answer(response.status, response.read().decode(), response.headers)
        finally:
            connection.close()

    def get(self, path: str, headers: Mapping[str, str] | None = None) -> Answer:
        return self.ask("GET", path, None, headers)

    def page(self, path: str = "/") -> str:
        answer = self.get(path)
        assert answer.status == 200, answer.text
        return answer.text

    def post(self, path: str, headers: Mapping[str, str] | None = None, **fields: object) -> Answer:
        return self.ask("POST", path, urllib.parse.urlencode(fields),
                        {"Content-Type": "application/x-www-form-urlencoded", **(headers or {})})

    def metrics(self) -> dict[str, float]:
        """By name and labels, as they are written, less the prefix."""
        lines = (line.rsplit(" ", 1) for line in self.page("/metrics").splitlines()
                 if not line.startswith("#"))
        return {name.removeprefix("windlass_"): float(value) for name, value in lines}

    def wait_for_metric(self, name: str, at_least: float = 1) -> None:
        self.process.wait_until(lambda: self.metrics().get(name, 0) >= at_least, name)

    def wait_for_health(self, word: str) -> None:
        self.process.wait_until(lambda: self.get("/healthz").text.split()[0] == word, word)


def self_signed(folder: Path) -> ssl.SSLContext:
    """For a server named `localhost`. Its certificate is the file `cert` in the folder."""
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                   "-keyout key -out cert -subj /CN=localhost "
                   "-addext subjectAltName=DNS:localhost".split(),
                   cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert", folder / "key")
    return context


class Webhook(http.server.ThreadingHTTPServer):
    """Answers with `status` once `answering` is set, and keeps the alerts that it took."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.status = 200
        self.interim = b""  # sent before the answer
        self.answering = threading.Event()
        self.answering.set()
        self.calls: list[tuple[str, Any]] = []  # each one's path and headers
        self.alerts: list[Any] = []
        hook = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = hook.status
                hook.calls.append((self.path, self.headers))
                hook.answering.wait()
                if status == 200:
                    hook.alerts.append(alert)
                self.wfile.write(hook.interim)
                self.send_response(status)
                self.end_headers()

            def log_message(self, format: str, *arguments: Any) -> None:
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def events(self) -> list[str]:
        return [alert["event"] for alert in self.alerts]

    def __exit__(self, *arguments: object) -> None:
        self.answering.set()
        self.shutdown()
        self.server_close()
