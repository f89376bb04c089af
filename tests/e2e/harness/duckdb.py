"""DuckDB files, through the library that windlass loads. Debian has no Python module for it.

A connection holds its file, so windlass waits until it is closed.
"""

import ctypes
import datetime
import functools
import os
import shutil
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any, Callable, Sequence

from harness.databases import FileDatabase
from harness.project import BINARY
from harness.system import PATIENCE

Handle = ctypes.c_void_p
Count = ctypes.c_uint64

# By the number of a type: how to read its text. Values of other types stay text.
READERS: dict[int, Callable[[str], Any]] = {
    1: lambda text: text == "true", **dict.fromkeys([*range(2, 10), 16, 32, 35], int),
    10: float, 11: float, 19: Decimal, 13: datetime.date.fromisoformat,
    **dict.fromkeys([12, 20, 21, 31], datetime.datetime.fromisoformat),
    18: lambda text: text.encode().decode("unicode_escape").encode("latin-1"),
}
SELECT = 1


class DuckDbError(Exception):
    pass


class _Result(ctypes.Structure):
    _fields_ = [(f"word{i}", Handle) for i in range(6)]


class _String(ctypes.Structure):
    _fields_ = [("data", Handle), ("size", Count)]


def library_path() -> Path:
    return Path(os.environ.get("WINDLASS_DUCKDB") or BINARY.parent / "libduckdb.so")


@functools.cache
def _api() -> Any:
    api = ctypes.CDLL(str(library_path()))
    api.duckdb_result_error.restype = api.duckdb_column_name.restype = ctypes.c_char_p
    api.duckdb_value_string.restype = _String
    api.duckdb_prepared_statement_column_name.restype = ctypes.c_char_p
    return api


def _literal(value: Any) -> str:
    if isinstance(value, bytes):
        return f"unhex('{value.hex()}')"
    if value is None or isinstance(value, int):
        return "NULL" if value is None else str(value)
    return "'" + str(value).replace("'", "''") + "'"


class DuckDbConnection:
    """As much of DB-API as the tests use. It is its own cursor."""

    def __init__(self, path: Path) -> None:
        api = _api()
        self._database, self._session, message = Handle(), Handle(), ctypes.c_char_p()
        end = time.monotonic() + PATIENCE
        while api.duckdb_open_ext(bytes(path), ctypes.byref(self._database), None,
                                  ctypes.byref(message)):
            if b"set lock" not in (message.value or b"") or time.monotonic() > end:
                raise DuckDbError(message.value)
            time.sleep(0.01)
        api.duckdb_connect(self._database, ctypes.byref(self._session))
        self.description: list[tuple[str]] = []
        self._rows: list[tuple[Any, ...]] = []
        self.run("SET TimeZone = 'UTC'; SET autoinstall_known_extensions = false")

    def cursor(self) -> "DuckDbConnection":
        return self

    def run(self, script: str, readers: Sequence[Callable[[str], Any]] = ()) -> None:
        """Runs any number of statements. With `readers`, the last gives text for each."""
        api, result = _api(), _Result()
        at = ctypes.byref(result)

        def value(column: int, row: int) -> Any:
            if api.duckdb_value_is_null(at, Count(column), Count(row)) & 1:
                return None
            text = api.duckdb_value_string(at, Count(column), Count(row))
            try:
                return readers[column](ctypes.string_at(text.data, text.size).decode())
            finally:
                api.duckdb_free(Handle(text.data))

        try:
            if api.duckdb_query(self._session, script.encode(), at):
                raise DuckDbError(api.duckdb_result_error(at).decode())
            self._rows = [tuple(value(column, row) for column in range(len(readers)))
                          for row in range(api.duckdb_row_count(at) if readers else 0)]
        finally:
            api.duckdb_destroy_result(at)

    def execute(self, sql: str, values: Sequence[Any] = ()) -> None:
        if values:
            sql %= tuple(map(_literal, values))
        api, statement = _api(), Handle()
        failed = api.duckdb_prepare(self._session, sql.encode(), ctypes.byref(statement))
        query = not failed and api.duckdb_prepared_statement_type(statement) == SELECT
        places = [Count(i) for i in range(
            api.duckdb_prepared_statement_column_count(statement) if query else 0)]
        self.description = [(api.duckdb_prepared_statement_column_name(statement, i).decode(),)
                            for i in places]
        readers = [READERS.get(api.duckdb_prepared_statement_column_type(statement, i), str)
                   for i in places]
        api.duckdb_destroy_prepare(ctypes.byref(statement))
        self.run(f"SELECT COLUMNS(*)::VARCHAR FROM ({sql}\n)" if query else sql, readers)

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self._rows

    def close(self) -> None:
        _api().duckdb_disconnect(ctypes.byref(self._session))
        _api().duckdb_close(ctypes.byref(self._database))


class DuckDbDatabase(FileDatabase):
    kind = "duckdb"
    placeholder = "%s"

    def connect(self) -> DuckDbConnection:
        return DuckDbConnection(self.path)

    def execute(self, script: str) -> None:
        with closing(self.connect()) as connection:
            connection.run(script)

    def tables(self) -> list[str]:
        return sorted(self.column(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = 'main'"))

    def restore(self, backup: "DuckDbDatabase") -> None:
        backup.execute("CHECKPOINT")
        Path(f"{self.path}.wal").unlink(missing_ok=True)
        shutil.copyfile(backup.path, self.path)
