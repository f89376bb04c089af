"""What a step that stays failed adds to a run of a wide plan, on SQLite."""

from datetime import timedelta

from bench.frame import Bench, Sample, measure
from bench.inserts import START, check_rows, insert, new_warehouse
from harness import BINARY

STEPS = 10_000


class _Plan:
    """With `failing`, the step in the middle fails in every run."""

    def __init__(self, bench: Bench, failing: bool) -> None:
        self._project = bench.project()
        self._warehouse = new_warehouse(bench, "SQLite")
        self._failing = failing
        self._runs = 0
        steps = [f'[[fact]]\nname = "s{n}"\nsql = "{insert(n, ":window_end")}"'
                 for n in range(STEPS)]
        if failing:
            steps[STEPS // 2] = steps[STEPS // 2].replace("facts", "missing")
        self._project.plan(self._warehouse, *steps, start=START.isoformat(),
                           top='on_failure = "isolate"')
        self.run()

    def run(self) -> Sample:
        self._runs += 1
        until = START + timedelta(hours=self._runs)
        sample = measure([BINARY, "run", "--until", until.isoformat()], cwd=self._project.folder,
                         expect=int(self._failing))
        check_rows(self._warehouse, (STEPS - self._failing) * self._runs)
        return sample


def run(bench: Bench) -> None:
    failing, healthy = bench.interleave(_Plan(bench, True).run, _Plan(bench, False).run)
    bench.compare(f"a run of {STEPS:,} steps, of which one stays failed", failing, "a healthy run",
                  healthy, must=1.2)
