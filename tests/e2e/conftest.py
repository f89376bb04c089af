"""Options and fixtures of the tests that run the built binary: $WINDLASS, or build/windlass."""

import contextlib
import itertools
import random

import pytest

from harness import (BINARY, DuckDbDatabase, MariaDb, Pgbouncer, Postgres, Project, Proxy,
                     SqliteDatabase)
from harness.service import Webhook

pytest.register_assert_rewrite("catalogs", "cubes", "feeds", "ledger", "mirroring", "shop")

from feeds import Feeds  # noqa: E402
from ledger import Ledger, create_tables  # noqa: E402
from models import Models  # noqa: E402
from serving import Served  # noqa: E402
from shop import Shop  # noqa: E402

# For each server: its fixtures, and the kinds of database on it.
SERVERS = {"postgres": {"postgres", "new_postgres", "postgres_warehouse"},
           "mysql": {"mariadb", "mysql"}}


def uses(item, server):
    """Whether one of the test's fixtures or parameters, or its file, is named after the server."""
    parameters = item.callspec.id.split("-") if hasattr(item, "callspec") else []
    return SERVERS[server] & {*item.fixturenames, *parameters, *item.path.stem.split("_")}


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the sweeps at their full length")
    parser.addoption("--seed", type=int, default=0, help="seed of the randomised tests")
    parser.addoption("--citus", action="store_true", help="also run the tests that need Citus")
    parser.addoption("--server", choices=SERVERS, help="run only the tests that use this server")


def pytest_report_header(config):
    return f"binary: {BINARY}, seed: {config.getoption('seed')}"


def pytest_collection_modifyitems(config, items):
    """Leaves out the tests marked `long` or `citus`, unless that option asks for them."""
    unwanted = {mark for mark in ("long", "citus") if not config.getoption(mark)}
    server = config.getoption("server")
    left_out = [item for item in items if unwanted & {mark.name for mark in item.iter_markers()}
                or server and not uses(item, server)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def long(request):
    return request.config.getoption("long")


@pytest.fixture(scope="session")
def seed(request):
    return request.config.getoption("seed")


@pytest.fixture
def rng(request, seed):
    """A generator that depends on `--seed` and on the test's name alone."""
    return random.Random(f"{seed} {request.node.name}")


@pytest.fixture
def cleanup():
    """An ExitStack that ends with the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def postgres():
    """The server that one worker's tests share. To stop or crash one, use `new_postgres`."""
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with MariaDb() as server:
        yield server


@pytest.fixture
def new_postgres(cleanup):
    """Starts a server for this test alone; takes the arguments of `Postgres`."""
    return lambda *arguments, **keywords: cleanup.enter_context(Postgres(*arguments, **keywords))


@pytest.fixture
def new_database(request, tmp_path, cleanup):
    """Makes an empty database of the kind "sqlite", "duckdb", "postgres", "mariadb" (through ODBC)
    or "mysql" (the same server, through `mysql://`)."""
    numbers = itertools.count(1)

    def make(kind):
        if kind == "sqlite":
            return SqliteDatabase(tmp_path / f"db{next(numbers)}.sqlite")
        if kind == "duckdb":
            return DuckDbDatabase(tmp_path / f"db{next(numbers)}.duckdb")
        if kind == "postgres":
            database = request.getfixturevalue(kind).create_database()
        else:
            assert kind in ("mariadb", "mysql")
            database = request.getfixturevalue("mariadb").create_database(native=kind == "mysql")
        cleanup.callback(database.drop)
        return database

    return make


@pytest.fixture(params=["sqlite", "postgres"])
def warehouse(request, new_database):
    """An empty database; the test runs once for each kind."""
    return new_database(request.param)


@pytest.fixture
def sqlite_warehouse(new_database):
    return new_database("sqlite")


@pytest.fixture
def postgres_warehouse(new_database):
    return new_database("postgres")


@pytest.fixture
def new_project(tmp_path, cleanup):
    """Makes an empty project folder of the given name: another host, say."""
    return lambda name: cleanup.enter_context(contextlib.closing(Project(tmp_path / name)))


@pytest.fixture
def project(new_project):
    return new_project("project")


@pytest.fixture
def pgbouncer(postgres):
    with Pgbouncer(postgres) as pooler:
        yield pooler


@pytest.fixture
def proxy(postgres):
    with Proxy(postgres) as link:
        yield link


@pytest.fixture
def hook():
    with Webhook() as webhook:
        yield webhook


@pytest.fixture
def ledger(project, warehouse):
    create_tables(warehouse)
    return Ledger(project, warehouse)


@pytest.fixture
def other_host(ledger, new_project):
    """A second host, with a journal of its own, on the warehouse of `ledger`."""
    return Ledger(new_project("other"), ledger.warehouse)


@pytest.fixture
def shop(ledger):
    return Shop(ledger)


@pytest.fixture
def served(project, sqlite_warehouse):
    return Served(project, sqlite_warehouse)


@pytest.fixture
def feeds(project, sqlite_warehouse):
    return Feeds(project, sqlite_warehouse)


@pytest.fixture(params=["sqlite", "postgres", "mysql",
                        pytest.param("duckdb", marks=pytest.mark.long)])
def models(request, project, new_database):
    made = Models(project, new_database(request.param))
    made.arrive((1, 0, 10), (2, 0, 20), (3, 1, 30), (4, 2, 40))
    return made


@pytest.fixture(scope="session")
def chromium():
    from browser import Browser  # Selenium is slow to import

    with Browser() as browser:
        yield browser


@pytest.fixture
def browser(chromium, project):
    """The one browser of this worker. A script's error, or a broken policy, fails the test."""
    chromium.resize(1200)
    chromium.get_log("browser")
    yield chromium
    complaints = chromium.get_log("browser")
    chromium.get("about:blank")
    assert [c for c in complaints if c["source"] != "network"] == []
