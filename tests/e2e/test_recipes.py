"""Follows each recipe of docs/recipes.md, with its own plan and commands."""

import os
import re
import shlex
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness import ROOT, SqliteDatabase

ORDERS = """
CREATE TABLE staging (id integer, at timestamp);
CREATE TABLE orders (id integer, at timestamp);
INSERT INTO staging VALUES (1, '2024-01-31 23:59:59'), (2, '2024-02-01 00:00:00'),
                           (3, '2024-03-01 12:00:00');
"""


def follow(project, title):
    page = (ROOT / "docs" / "recipes.md").read_text()
    section, = (part for part in page.split("\n## ") if part.startswith(title))
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL))
    if "toml" in blocks:
        project.write("windlass.toml", blocks["toml"])
    if "python" in blocks:
        project.write("pull.py", blocks["python"])
    for line in blocks["sh"].splitlines():
        project.run(*shlex.split(line)[1:])


def test_an_application_database(project, new_database, sqlite_warehouse):
    shop = new_database("postgres")
    shop.execute(ORDERS)
    project.env |= {"SHOP_URL": shop.url, "WAREHOUSE_URL": sqlite_warehouse.url}
    follow(project, "An application database")
    assert sqlite_warehouse.column("SELECT id FROM staging ORDER BY id") == [1, 2, 3]
    assert shop.url not in (project.folder / "windlass.toml").read_text()


def test_a_folder_of_files(project):
    project.write("inbox/1.csv", "id,sold_on,amount\n1,2024-01-01,5\n2,2024-01-01,6\n")
    project.write("inbox/2.csv", "id,sold_on,amount\n2,2024-01-01,7.5\n")
    project.write("inbox/3.csv.part", "id,sold_on,amount\n3,2024-")
    follow(project, "A folder")
    loaded = SqliteDatabase(project.folder / "warehouse.db")
    assert loaded.rows("SELECT id, amount FROM sales ORDER BY id") == [(1, 5), (2, 7.5)]


def test_a_paged_web_api(project, cleanup):
    asked, faults = [], []

    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Authorization"]))
            first = self.path != "/2"
            self.send_response(faults.pop() if faults and not first else 200)
            self.end_headers()
            number, after = (len(asked), f'"{url}/2"') if first else (0, "null")
            self.wfile.write(f'{{"items": [{{"id": {number}, "n": {10 ** 20 + 1}}}],\n'
                             f'"next": {after}}}'.encode())

    server = cleanup.enter_context(HTTPServer(("127.0.0.1", 0), Api))
    threading.Thread(target=server.serve_forever).start()
    cleanup.callback(server.shutdown)
    url = f"http://127.0.0.1:{server.server_port}"
    project.env |= {"HELPDESK_URL": url, "HELPDESK_TOKEN": "hush", "no_proxy": "127.0.0.1"}
    follow(project, "A paged")
    assert asked[0][0].startswith("/tickets?changed_from=2024-01-01T00%3A00%3A00Z&changed_before=")
    assert asked[1:] == [("/2", "Bearer hush")]

    # The third request's row is not loaded, since the page after it fails.
    faults.append(503)
    plan = project.folder / "windlass.toml"
    plan.write_text(plan.read_text().replace('"1m"', '"1ms"'))
    project.run("reset", "--yes")
    project.run("run")
    loaded = SqliteDatabase(project.folder / "warehouse.db")
    assert loaded.rows("SELECT * FROM tickets ORDER BY id") == [
        (number, str(10 ** 20 + 1)) for number in (0, 5)]


def test_a_daily_step(project):
    warehouse = SqliteDatabase(project.folder / "warehouse.db")
    warehouse.execute("CREATE TABLE incoming (id integer, at timestamp)")
    warehouse.insert("incoming", [(1, "2024-01-01 08:00:00"), (2, "2024-01-01 22:59:00"),
                                  (3, "2024-01-01 23:01:00")])
    follow(project, "A daily step")
    assert warehouse.column("SELECT id FROM orders") == [1, 2, 3]
    assert warehouse.column("SELECT orders FROM closings") == [2]


def test_a_program(project, sqlite_warehouse):
    """The program here only notes the arguments that dbt would get."""
    project.write("bin/dbt", '#!/bin/sh\nprintf "%s\\n" "$@" > arguments\n').chmod(0o755)
    project.env |= {"PATH": f"{project.folder / 'bin'}:{os.environ['PATH']}",
                    "WAREHOUSE_URL": sqlite_warehouse.url}
    follow(project, "dbt")
    end = project.steps()["procedure/dbt"]["watermark"]
    assert (project.folder / "arguments").read_text().splitlines() == [
        "run", "--vars", f"{{begin: '2024-01-01T00:00:00Z', end: '{end}'}}"]


def test_development_beside_production(project, postgres_warehouse):
    postgres_warehouse.execute(ORDERS)
    project.env["WAREHOUSE_URL"] = postgres_warehouse.url
    follow(project, "Development")
    assert [postgres_warehouse.value(f"SELECT sum(orders) FROM {schema}.daily")
            for schema in ("public", "dev")] == [3, 1]


def test_a_standby_host(project, postgres_warehouse):
    postgres_warehouse.execute(ORDERS)
    project.env["WAREHOUSE_URL"] = postgres_warehouse.url
    follow(project, "A standby")
    assert postgres_warehouse.column("SELECT id FROM orders ORDER BY id") == [1, 2, 3]


def test_moving_from_cron(project, warehouse):
    warehouse.execute(ORDERS + "INSERT INTO orders SELECT * FROM staging WHERE id = 1")
    project.env["WAREHOUSE_URL"] = warehouse.url
    follow(project, "Moving from")
    assert "targets" in project.run("reset", "--yes", expect=2).stderr
    assert warehouse.column("SELECT id FROM orders ORDER BY id") == [1, 2, 3]
