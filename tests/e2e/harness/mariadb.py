"""Private MariaDB servers, each on a socket in a folder of its own.

With $WINDLASS_TEST_MYSQLD, which names a `mysqld`, they are MySQL servers instead.
"""

import atexit
import functools
import getpass
import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, Sequence

import pymysql
from pymysql.constants import CLIENT

from harness.databases import Database
from harness.system import free_port, wait_for

MYSQLD = os.environ.get("WINDLASS_TEST_MYSQLD")


def _options(folder: Path) -> list[str]:
    own = (["--innodb-redo-log-capacity=32M", "--mysqlx=OFF", "--sync-binlog=0"] if MYSQLD
           else ["--innodb-log-file-size=16M"])
    return ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}",
            f"--tmpdir={folder}", "--innodb-flush-log-at-trx-commit=2", *own]


@functools.cache
def _empty_data() -> Path:
    """Made once for each process, since a copy is much quicker."""
    folder = Path(tempfile.mkdtemp(prefix="windlass-", dir="/tmp"))
    atexit.register(shutil.rmtree, folder)
    subprocess.run([MYSQLD, *_options(folder), "--initialize-insecure"] if MYSQLD else
                   ["mariadb-install-db", *_options(folder), "--skip-test-db",
                    "--auth-root-authentication-method=normal"], check=True, capture_output=True)
    return folder / "data"


class MariaDb:
    """A running server that lets `root` in without a password. `close` stops and removes it.

    `options` go on the server's command line. With `tcp` it also listens on 127.0.0.1.
    """

    product = "mysql" if MYSQLD else "mariadb"

    def __init__(self, options: Sequence[str] = (), *, tcp: bool = False) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="windlass-", dir="/tmp"))
        self.socket = self.folder / "socket"
        self.port = free_port() if tcp else 0
        self.admin = MariaDbDatabase(self, "mysql")
        self._numbers = itertools.count(1)
        network = [f"--port={self.port}", "--bind-address=127.0.0.1"]
        self._argv = [MYSQLD or "/usr/sbin/mariadbd", *_options(self.folder),
                      *(network if tcp else ["--skip-networking"]), f"--socket={self.socket}",
                      "--character-set-server=utf8mb4", *options]
        subprocess.run(["cp", "-a", _empty_data(), self.folder / "data"], check=True)
        self.start()

    def start(self) -> None:
        with open(self.folder / "log", "a") as log:
            self._process = subprocess.Popen(self._argv, stdout=log, stderr=log)
        self.pid = self._process.pid
        wait_for(self._answers, f"{self.product} to start")

    def crash(self) -> None:
        self._process.kill()
        self._process.wait()

    def url(self, database: str, user: str = "root") -> str:
        """Through ODBC."""
        return (f"odbc:DRIVER={{MariaDB Unicode}};SOCKET={self.socket};"
                f"UID={user};DATABASE={database}")

    def native_url(self, database: str, user: str = "root") -> str:
        return f"mysql://{user}@localhost/{database}?socket={self.socket}"

    def create_database(self, native: bool = False) -> "MariaDbDatabase":
        name = f"db{next(self._numbers)}"
        self.admin.execute(f"CREATE DATABASE {name}")
        return MariaDbDatabase(self, name, native)

    def close(self) -> None:
        self.crash()
        shutil.rmtree(self.folder)

    def __enter__(self) -> "MariaDb":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _answers(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError((self.folder / "log").read_text())
        try:
            self.admin.connect().close()
        except pymysql.OperationalError:
            return False
        return True


class MariaDbDatabase(Database):
    """A test's own SQL may quote names in the standard way, so that it suits all three kinds."""

    kind = "mariadb"
    placeholder = "%s"

    def __init__(self, server: MariaDb, name: str, native: bool = False) -> None:
        self.server = server
        self.name = name
        self.native = native
        self.url = server.native_url(name) if native else server.url(name)

    def connect(self) -> Any:
        return pymysql.connect(
            unix_socket=str(self.server.socket), user="root", database=self.name, autocommit=True,
            charset="utf8mb4", client_flag=CLIENT.MULTI_STATEMENTS,
            init_command="SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES', time_zone = '+00:00'")

    def execute(self, script: str) -> None:
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(script)
            while cursor.nextset():
                pass

    def tables(self) -> list[str]:
        return sorted(self.column("SHOW TABLES"))

    def copy(self) -> "MariaDbDatabase":
        backup = self.server.create_database(self.native)
        backup.restore(self)
        return backup

    def restore(self, backup: "MariaDbDatabase") -> None:
        self.drop()
        self.server.admin.execute(f"CREATE DATABASE {self.name}")
        for table in backup.tables():
            self.execute(f'CREATE TABLE "{table}" LIKE {backup.name}."{table}"; '
                         f'INSERT INTO "{table}" SELECT * FROM {backup.name}."{table}"')

    def drop(self) -> None:
        self.server.admin.execute(f"DROP DATABASE {self.name}")
