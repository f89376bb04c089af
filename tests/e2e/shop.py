"""A shop with one order a day, and the steps that stage and read them."""

from ledger import IN_WINDOW, day, entry

ORDERS = f"SELECT id, ts FROM orders WHERE {IN_WINDOW}"
PROJECT_ORDERS = f"{ORDERS} AND id % 2 = :rest"
APPEND = f"INSERT INTO sales {ORDERS}"
CLEAR_SALES = f"DELETE FROM sales WHERE {IN_WINDOW}"


def noon(number):
    return day(number + 0.5)[:-1].replace("T", " ")


def fact(name, **keys):
    return entry("fact", name=name, **keys)


def stoppable(name):
    """`checks` that fail while the name is in the table `stop`."""
    return [f"SELECT 1 FROM stop WHERE name = {name}"]


def stage(phase="fact", query=ORDERS, **keys):
    return entry(phase, **{"name": "stage", "query": query, "into": "staged", "write": "replace",
                           "checks": stoppable("'stage'"), **keys})


def reader(phase="fact", **keys):
    """Appends all of `staged` to `sales`."""
    return entry(phase, **{"name": "reader", "sql": "INSERT INTO sales SELECT id, ts FROM staged",
                           "targets": ["sales"], "checks": stoppable("'reader'"), **keys})


def project(name, **keys):
    """`even` or `odd`, whose share of the orders is PROJECT_ORDERS."""
    return entry("projects", name=name, vars={"rest": int(name == "odd")}, **keys)


class Shop:
    """Order N is placed at noon of day N. The plan loads day by day, unless told otherwise."""

    def __init__(self, ledger):
        self.ledger, self.warehouse, self.call = ledger, ledger.warehouse, ledger.project.run
        self.run = ledger.run
        self.warehouse.execute("CREATE TABLE stop (name text);" + "".join(
            f"CREATE TABLE {name} (id integer, ts timestamp);"
            for name in ("orders", "staged", "sales", "other")))
        self.warehouse.insert("orders", [(n, noon(n)) for n in range(9)])

    def plan(self, *steps, top='max_window = "1d"'):
        self.ledger.plan(*steps, top=top)

    def fail(self, name, until):
        """Runs while the step or project of this name fails."""
        self.warehouse.insert("stop", [(name,)])
        self.run(until, expect=1)
        self.warehouse.execute("DELETE FROM stop")

    def restate(self, *arguments, begin, end=None, **keywords):
        span = ["--from", day(begin), *(["--to", day(end)] if end else [])]
        return self.call("restate", *arguments, *span, **keywords)

    def ids(self, table="sales"):
        return self.warehouse.column(f"SELECT id FROM {table} ORDER BY id")

    def assert_loaded(self, until, table="sales"):
        """One more run leaves each order up to that day in the table once."""
        self.run(until)
        assert self.ids(table) == list(range(until))
        self.call("verify")
