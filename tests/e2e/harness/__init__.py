"""Servers, databases and project folders for the tests and the benchmarks. No pytest in here."""

from harness.databases import Database, PostgresDatabase, SqliteDatabase
from harness.duckdb import DuckDbDatabase
from harness.mariadb import MariaDb
from harness.pgbouncer import Pgbouncer
from harness.postgres import Postgres
from harness.project import BINARY, ROOT, Process, Project, Result
from harness.proxy import Proxy
from harness.system import free_port, is_alive, wait_for

__all__ = [
    "BINARY", "ROOT", "Database", "DuckDbDatabase", "MariaDb", "Pgbouncer", "Postgres",
    "PostgresDatabase", "Process", "Project", "Proxy", "Result", "SqliteDatabase", "free_port",
    "is_alive", "wait_for",
]
