"""A private pgbouncer in front of a private PostgreSQL."""

import shutil
import subprocess
from typing import Mapping

from harness.postgres import Postgres
from harness.system import SERVER_ACCOUNT, server_folder, wait_for


class Pgbouncer:
    """Pools in transaction mode unless `settings` say otherwise. `close` stops and removes it.

    `database` has the options of its entry in `[databases]`.
    """

    def __init__(self, server: Postgres, settings: Mapping[str, object] | None = None, *,
                 database: str = "user=postgres") -> None:
        self.folder = server_folder()
        self.log = self.folder / "log"
        configuration = {
            "unix_socket_dir": self.folder, "listen_port": 6432, "auth_type": "any",
            "pool_mode": "transaction", "logfile": self.log, **(settings or {})}
        path = self.folder / "pgbouncer.ini"
        path.write_text(
            f"[databases]\n* = host={server.folder} port={server.port} {database}\n"
            "[pgbouncer]\n" + "".join(f"{key} = {value}\n" for key, value in configuration.items()))
        path.chmod(0o644)
        self._process = subprocess.Popen(
            ["/usr/sbin/pgbouncer", "--quiet", str(path)], cwd="/", **SERVER_ACCOUNT)
        wait_for(self._is_up, "pgbouncer to start")

    def url(self, database: str) -> str:
        return f"postgresql://postgres@/{database}?host={self.folder}&port=6432"

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)

    def __enter__(self) -> "Pgbouncer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _is_up(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError(f"pgbouncer exited {self._process.returncode}")
        return self.log.exists() and "process up" in self.log.read_text()
