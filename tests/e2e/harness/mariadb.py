"""Private MariaDB servers, each on a socket in a folder of its own, reached through ODBC."""

import getpass
import itertools
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import CLIENT

from harness.databases import Database
from harness.system import wait_for


class MariaDb:
    """A running server that lets `root` in without a password. `close` stops and removes it."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="windlass-", dir="/tmp"))
        self.socket = self.folder / "socket"
        self.admin = MariaDbDatabase(self, "mysql")
        self._numbers = itertools.count(1)
        self._options = ["--no-defaults", f"--datadir={self.folder}/data", "--skip-networking",
                         f"--user={getpass.getuser()}", f"--tmpdir={self.folder}",
                         "--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=2"]
        subprocess.run(["mariadb-install-db", *self._options, "--skip-test-db",
                        "--auth-root-authentication-method=normal"],
                       check=True, capture_output=True)
        self.start()

    def start(self) -> None:
        with open(self.folder / "log", "a") as log:
            self._process = subprocess.Popen(
                ["/usr/sbin/mariadbd", *self._options, f"--socket={self.socket}",
                 "--character-set-server=utf8mb4"], stdout=log, stderr=log)
        wait_for(self._answers, "MariaDB to start")

    def crash(self) -> None:
        self._process.kill()
        self._process.wait()

    def url(self, database: str, user: str = "root") -> str:
        return (f"odbc:DRIVER={{MariaDB Unicode}};SOCKET={self.socket};"
                f"UID={user};DATABASE={database}")

    def create_database(self) -> "MariaDbDatabase":
        name = f"db{next(self._numbers)}"
        self.admin.execute(f"CREATE DATABASE {name}")
        return MariaDbDatabase(self, name)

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

    def __init__(self, server: MariaDb, name: str) -> None:
        self.server = server
        self.name = name
        self.url = server.url(name)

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
        backup = self.server.create_database()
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
