"""What the tests of copies and files share, and the choice of a test's warehouses."""

import pytest

from ledger import day, entry

KINDS = ["sqlite", "postgres", "mariadb", "mysql", "duckdb"]


def on(*kinds):
    """Runs a test with each of these kinds of database as its `warehouse`."""
    return pytest.mark.parametrize("warehouse", kinds, indirect=True)


on_all_warehouses = on(*KINDS)
# ODBC shares the code that writes rows with `mysql://`.
on_each_driver = on("sqlite", "postgres", "mysql", "duckdb")


def write(project, name, content):
    """Unlike `project.write`, it leaves the white space of a text as it is."""
    return project.write(name, content.encode() if isinstance(content, str) else content)


def is_mysql(database):
    """Whether its server is MySQL itself, rather than MariaDB or any other."""
    return database.kind == "mariadb" and database.server.product == "mysql"


def series(database, count):
    """A table expression `s` whose column `n` counts from 1."""
    if is_mysql(database):
        digits = ", ".join(f"ROW({n})" for n in range(10))
        places = range(len(str(count - 1)))
        tables = ", ".join(f"(VALUES {digits}) AS d{i}(n)" for i in places)
        number = "1" + "".join(f" + {10 ** i} * d{i}.n" for i in places)
        return f"(SELECT {number} AS n FROM {tables} WHERE {number} <= {count} ORDER BY 1) AS s"
    return {"sqlite": "(WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r "
                      f"WHERE n < {count}) SELECT n FROM r) AS s",
            "postgres": f"generate_series(1, {count}) AS s(n)",
            "duckdb": f"generate_series(1, {count}) AS s(n)",
            "mariadb": f"(SELECT seq AS n FROM seq_1_to_{count}) AS s"}[database.kind]


def load(project, warehouse, until=1, expect=0, source=None, source_options="", options="", **keys):
    """Runs a plan of one step, `fact/t`, into the table `t`. Returns what windlass logged."""
    sources = f'[sources.s]\nurl = "{source.url}"\n{source_options}' if source else ""
    step = entry("fact",
                 **{"name": "t", "into": "t", **({"source": "s"} if source else {}), **keys})
    project.plan(warehouse, sources, step, options=options)
    return project.run("run", "--until", day(until), expect=expect).stderr


def assert_says(log, *parts):
    for part in parts:
        assert part in log, f"`{part}` is not in:\n{log}"
