"""Waiting, ports, processes, and the account that servers run under."""

import os
import shutil
import socket
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, TypeVar

T = TypeVar("T")

# Long enough for a busy machine: a test that reaches it has hung.
PATIENCE = 120.0

# Arguments for `subprocess`. PostgreSQL and pgbouncer refuse to run as root.
SERVER_ACCOUNT: dict[str, Any] = (
    {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {})


def server_folder() -> Path:
    """A new private folder of the servers' account, with a path short enough for a socket."""
    folder = Path(tempfile.mkdtemp(prefix="windlass-", dir="/tmp"))
    if SERVER_ACCOUNT:
        shutil.chown(folder, SERVER_ACCOUNT["user"], SERVER_ACCOUNT["group"])
    return folder


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_alive(pid: int | str) -> bool:
    """A zombie is not."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_for(condition: Callable[[], T], what: str = "a condition", timeout: float = PATIENCE) -> T:
    """Polls until `condition` gives a true value, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
