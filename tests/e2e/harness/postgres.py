"""Private PostgreSQL servers, each on a socket in a folder of its own.

Their programs are the system's, or those in the folder $WINDLASS_TEST_POSTGRES_BIN.
"""

import atexit
import functools
import itertools
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Mapping

from harness.databases import PostgresDatabase
from harness.system import SERVER_ACCOUNT, free_port, server_folder, wait_for


@functools.cache
def _programs() -> Path:
    return Path(os.environ.get("WINDLASS_TEST_POSTGRES_BIN")
                or subprocess.check_output(["pg_config", "--bindir"], text=True).strip())


def _run(*argv: str | Path) -> None:
    done = subprocess.run(argv, cwd="/", capture_output=True, text=True, **SERVER_ACCOUNT)
    if done.returncode != 0:
        raise RuntimeError(f"{argv[0]} exited {done.returncode}:\n{done.stdout}{done.stderr}")


@functools.cache
def _empty_cluster() -> Path:
    """Made once for each process, since a copy is much quicker than `initdb`."""
    folder = server_folder()
    atexit.register(shutil.rmtree, folder)
    _run(_programs() / "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8",
         "--locale=C", "--no-sync", folder / "data")
    return folder / "data"


class Postgres:
    """A running server that trusts the superuser `postgres`. `close` stops and removes it.

    `settings` go into postgresql.conf. `fsync` is off unless they say otherwise: a crash of the
    server loses the same commits either way. With `tcp` it also listens on 127.0.0.1. With
    `primary` it is that server's streaming standby.
    """

    def __init__(self, settings: Mapping[str, object] | None = None, *, tcp: bool = False,
                 primary: "Postgres | None" = None) -> None:
        self.folder = server_folder()
        self.data = self.folder / "data"
        self.log = self.folder / "log"
        self.port = free_port() if tcp else 5432
        self.socket = self.folder / f".s.PGSQL.{self.port}"
        self.admin = PostgresDatabase(self, "postgres")
        self.running = False
        self._frozen = 0
        self._numbers = itertools.count(1)
        if primary:
            _run(_programs() / "pg_basebackup", "--dbname", primary.url(), "--pgdata", self.data,
                 "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
        else:
            _run("cp", "-a", _empty_cluster(), self.data)
        configuration = {
            "listen_addresses": "127.0.0.1" if tcp else "", "port": self.port,
            "unix_socket_directories": self.folder, "fsync": "off", "timezone": "UTC",
            "autovacuum": "off", "jit": "off", **(settings or {})}
        with open(self.data / "postgresql.conf", "a") as file:
            file.writelines(f"{key} = '{value}'\n" for key, value in configuration.items())
        self.start()

    def url(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"postgresql://{user}@/{database}?host={self.folder}&port={self.port}"

    def create_database(self, template: str = "template0") -> PostgresDatabase:
        name = f"db{next(self._numbers)}"
        self.admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        return PostgresDatabase(self, name)

    @staticmethod
    def program(name: str) -> Path:
        """One of the programs that come with the server, such as pgbench."""
        return _programs() / name

    def start(self) -> None:
        try:
            self._control("start", "--log", self.log)
        except RuntimeError as error:
            raise RuntimeError(f"{error}\n{self.log.read_text()}") from None
        self.running = True

    def stop(self, mode: str = "fast") -> None:
        self._control("stop", "--mode", mode)
        self.running = False

    def crash(self) -> None:
        """Stops at once: commits that are still in the server's memory are lost."""
        if not self._frozen:
            self.stop("immediate")
            return
        self._control("stop", "--mode", "immediate", "--no-wait")
        os.kill(self._frozen, signal.SIGKILL)
        wait_for(lambda: not (self.data / "postmaster.pid").exists(), "PostgreSQL to stop")
        self._frozen, self.running = 0, False

    def freeze_wal_writer(self) -> None:
        """Makes sure that `crash` loses the asynchronous commits after the last synchronous one."""
        self._frozen, = wait_for(lambda: self.admin.column(
            "SELECT pid FROM pg_stat_activity WHERE wait_event = 'WalWriterMain'"))
        os.kill(self._frozen, signal.SIGSTOP)

    def wait_for_replay(self, primary: "Postgres") -> None:
        position = primary.admin.value("SELECT pg_current_wal_flush_lsn()")
        wait_for(lambda: self.admin.rows(f"SELECT WHERE pg_last_wal_replay_lsn() >= '{position}'"),
                 "the standby to draw level")

    def promote(self) -> None:
        self._control("promote")

    def close(self) -> None:
        if self.running:
            self.crash()
        shutil.rmtree(self.folder)

    def __enter__(self) -> "Postgres":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _control(self, *arguments: str | Path) -> None:
        _run(_programs() / "pg_ctl", "--pgdata", self.data, "--timeout=120", *arguments)
