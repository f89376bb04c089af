"""What the tests of the service share."""

import contextlib

from ledger import Ledger, create_tables

TOKEN = "s3cret%41-of-the-service"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
WITH_TOKEN = f'[serve]\ntoken = "{TOKEN}"'
COMPLETED = 'loads_total{state="completed"}'
FAILED = 'loads_total{state="failed"}'
# Every run has a window of its own to load, and a failure is final.
EAGER = 'lag = "0s"\nalign = "1ms"\nretry = { retries = 0 }\n'


def schedule(every="100ms", more=""):
    return f'[schedule]\nevery = "{every}"\n{more}'


class Served(Ledger):
    """A ledger whose plan has the steps `a`, `b` and `c`."""

    def __init__(self, project, warehouse):
        create_tables(warehouse)
        super().__init__(project, warehouse)

    def write(self, *tables, names="abc", top=""):
        """Replaces the plan in one move, since a service may be reading it."""
        with self.drafting():
            self.plan(*self.steps(names), *tables, top=EAGER + top)

    @contextlib.contextmanager
    def drafting(self):
        folder = self.project.folder
        self.project.folder = folder / "draft"
        try:
            yield
            (self.project.folder / "windlass.toml").replace(folder / "windlass.toml")
        finally:
            self.project.folder = folder

    def assert_tiled(self, names="abc"):
        self.assert_exactly_once(names, self.windows(names[-1])[-1][1])
