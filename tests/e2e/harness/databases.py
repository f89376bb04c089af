"""A warehouse or a source, seen from outside windlass."""

import sqlite3
from abc import ABC, abstractmethod
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterable, Sequence

import psycopg2

from harness.system import PATIENCE

if TYPE_CHECKING:
    from harness.postgres import Postgres


class Database(ABC):
    """Each call has a connection of its own, so a server's restart does not disturb the next."""

    kind: str  # of its SQL: "sqlite", "duckdb", "postgres", or "mariadb" for MySQL too
    url: str  # as a plan names it
    placeholder: str

    @abstractmethod
    def connect(self) -> Any:
        """A new DB-API connection that commits each statement until it is told `BEGIN`."""

    @abstractmethod
    def execute(self, script: str) -> None:
        """Runs any number of statements."""

    @abstractmethod
    def tables(self) -> list[str]:
        """The names of all tables and views, sorted."""

    @abstractmethod
    def copy(self) -> "Database":
        """A backup of everything, as a database of its own."""

    @abstractmethod
    def restore(self, backup: Any) -> None:
        """Replaces everything by what `backup`, which came from `copy`, holds."""

    @abstractmethod
    def drop(self) -> None:
        """Removes the database."""

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(query)
            return list(cursor.fetchall())

    def column(self, query: str) -> list[Any]:
        return [value for value, in self.rows(query)]

    def value(self, query: str) -> Any:
        value, = self.column(query)
        return value

    def insert(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute("BEGIN")
            for row in rows:
                places = ", ".join([self.placeholder] * len(row))
                cursor.execute(f"INSERT INTO {table} VALUES ({places})", row)
            cursor.execute("COMMIT")


class FileDatabase(Database):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.url = f"{self.kind}:{path}"
        self._copies = 0

    def copy(self) -> "FileDatabase":
        self._copies += 1
        backup = type(self)(self.path.with_stem(f"{self.path.stem}-copy{self._copies}"))
        backup.restore(self)
        return backup

    def drop(self) -> None:
        self.path.unlink()


class SqliteDatabase(FileDatabase):
    kind = "sqlite"
    placeholder = "?"

    def connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, timeout=PATIENCE, isolation_level=None)

    def execute(self, script: str) -> None:
        with closing(self.connect()) as connection:
            connection.executescript(script)

    def tables(self) -> list[str]:
        return self.column(
            "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') ORDER BY name")

    def restore(self, backup: "SqliteDatabase") -> None:
        with closing(backup.connect()) as source, closing(self.connect()) as target:
            source.backup(target)


class PostgresDatabase(Database):
    kind = "postgres"
    placeholder = "%s"

    def __init__(self, server: "Postgres", name: str) -> None:
        self.server = server
        self.name = name
        self.url = server.url(name)

    def connect(self) -> Any:
        connection = psycopg2.connect(self.url)
        connection.autocommit = True
        return connection

    def execute(self, script: str) -> None:
        with closing(self.connect()) as connection:
            connection.cursor().execute(script)

    def tables(self) -> list[str]:
        return sorted(self.column(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'"))

    def copy(self) -> "PostgresDatabase":
        return self.server.create_database(template=self.name)

    def restore(self, backup: "PostgresDatabase") -> None:
        self.drop()
        self.server.admin.execute(f"CREATE DATABASE {self.name} TEMPLATE {backup.name}")

    def drop(self) -> None:
        self.server.admin.execute(f"DROP DATABASE {self.name} WITH (FORCE)")
