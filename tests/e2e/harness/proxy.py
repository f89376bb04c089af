"""A loopback proxy that puts a bad network between windlass and a private PostgreSQL."""

import contextlib
import queue
import re
import socket
import threading
import time
from typing import Callable

from harness.postgres import Postgres

_COMMIT = re.compile(rb"(^|;)\s*COMMIT\s*(;|\0)", re.IGNORECASE)


class Proxy:
    """Listens on 127.0.0.1. `delay` is in seconds each way, and does not limit throughput.

    A fault strikes once, at the first COMMIT of a connection that has since sent the text `after`
    (in a statement or a parameter), and sets `struck`.
    """

    def __init__(self, server: Postgres, delay: float = 0) -> None:
        self.delay = delay
        self.silent = False  # while true, connections stay open and all bytes vanish
        self.struck = threading.Event()
        self._server = server
        self._fault: tuple[str, bytes] | None = None
        self._lock = threading.Lock()
        self._links: list[_Link] = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def url(self, database: str, user: str = "postgres") -> str:
        return (f"postgresql://{user}@127.0.0.1:{self.port}/{database}"
                "?sslmode=disable&gssencmode=disable")

    def drop_commit(self, after: str = "") -> None:
        """Cuts the connection before the server sees the COMMIT."""
        self._arm("commit", after)

    def drop_commit_reply(self, after: str = "") -> None:
        """Cuts the connection once the server has committed, before the client hears of it."""
        self._arm("reply", after)

    def silence_commit_reply(self, after: str = "") -> None:
        """Lets the server commit, and leaves that one connection open and silent for good."""
        self._arm("silence", after)

    def cut(self) -> None:
        """Cuts every open connection."""
        for link in list(self._links):
            link.cut()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        for link in self._links:
            link.close()

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _arm(self, fault: str, after: str) -> None:
        self.struck.clear()
        self._fault = (fault, after.encode())

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # `close` ends it so
            while True:
                client, _ = self._listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                server = socket.socket(socket.AF_UNIX)
                if server.connect_ex(str(self._server.socket)) == 0:
                    self._links.append(_Link(self, client, server))
                else:
                    client.close()
                    server.close()


class _Link:
    """One connection. It follows the wire protocol just far enough to know each COMMIT."""

    def __init__(self, proxy: Proxy, client: socket.socket, server: socket.socket) -> None:
        self._proxy = proxy
        self._sockets = (client, server)
        self._prepared: dict[bytes, bytes] = {}
        self._marked: tuple[str, bytes] | None = None
        self._unanswered = 1  # ReadyForQuery messages owed; the first is for the start-up
        self._doomed: tuple[str, int] | None = None  # the fault, and how many are owed before it
        self._silent = False
        for arguments in ((client, server, self._pass_request, 0),
                          (server, client, self._pass_reply, 1)):
            threading.Thread(target=self._read, args=arguments, daemon=True).start()

    def cut(self) -> None:
        for end in self._sockets:
            with contextlib.suppress(OSError):  # already cut
                end.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.cut()
        for end in self._sockets:
            end.close()

    def _pass_request(self, message: bytes) -> bool:
        kind, fields = message[:1], message[5:].split(b"\0", 2)
        sql = b""
        if kind == b"P":
            self._prepared[fields[0]] = fields[1]
        elif kind == b"B":
            sql = self._prepared.get(fields[1], b"")
        elif kind == b"Q":
            sql = fields[0]
        fault = self._proxy._fault
        if fault and (fault[1] in message or fault[1] in sql):
            self._marked = fault
        if fault and self._marked is fault and _COMMIT.search(sql + b"\0"):
            self._proxy._fault = None
            if fault[0] == "commit":
                self._proxy.struck.set()
                return False
            self._doomed = (fault[0], self._unanswered)
        self._unanswered += kind in (b"Q", b"S")
        return True

    def _pass_reply(self, message: bytes) -> bool:
        if message[:1] == b"Z":
            self._unanswered -= 1
            if self._doomed:
                self._doomed = (self._doomed[0], self._doomed[1] - 1)
        elif self._doomed and self._doomed[1] <= 0 and message == b"C\0\0\0\x0bCOMMIT\0":
            self._proxy.struck.set()
            self._silent = self._doomed[0] == "silence"
            return self._silent
        return True

    def _read(self, source: socket.socket, target: socket.socket,
              passes: Callable[[bytes], bool], head: int) -> None:
        """`head` is the size of the first message's type, which a client's start-up lacks."""
        outbox: queue.SimpleQueue[tuple[float, bytes] | None] = queue.SimpleQueue()
        threading.Thread(target=self._write, args=(outbox, target), daemon=True).start()
        pending, whole = b"", True
        with contextlib.suppress(OSError):  # either side may go away
            while whole and (received := source.recv(1 << 16)):
                due = time.monotonic() + self._proxy.delay
                pending += received
                end = 0
                while len(pending) >= end + head + 4:
                    size = head + int.from_bytes(pending[end + head:end + head + 4], "big")
                    if len(pending) < end + size:
                        break
                    with self._proxy._lock:
                        whole = passes(pending[end:end + size])
                    if not whole:
                        break
                    end, head = end + size, 1
                if not (self._silent or self._proxy.silent):
                    outbox.put((due, pending[:end]))
                pending = pending[end:]
        outbox.put(None)

    def _write(self, outbox: "queue.SimpleQueue[tuple[float, bytes] | None]",
               target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while item := outbox.get():
                if (wait := item[0] - time.monotonic()) > 0:
                    time.sleep(wait)
                target.sendall(item[1])
        self.cut()
