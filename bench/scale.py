"""Time, memory and journal bytes as a plan gets wider and its history longer, on SQLite.

A usual plan has 100 steps and 1,000 loads. Each of the two is grown tenfold twice, with the other
kept small so that the run ends in minutes, and each size is set beside the one before it.
"""

import functools

from bench.frame import Bench, Sample
from bench.inserts import Inserts, new_warehouse


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _series(bench: Bench, sizes: list[tuple[int, int]], repeats: int | None = None) -> None:
    journal_bytes: dict[tuple[int, int], int] = {}

    def trial(steps: int, loads: int) -> Sample:
        inserts = Inserts(bench, new_warehouse(bench, "SQLite"), steps)
        sample = inserts.run(loads)
        journal_bytes[steps, loads] = inserts.journal_bytes()
        return sample

    samples = bench.interleave(*(functools.partial(trial, *size) for size in sizes),
                               repeats=repeats)
    previous: tuple[str, list[float]] | None = None
    for (steps, loads), sample in zip(sizes, samples):
        name = f"{_count(steps, 'step')} × {_count(loads, 'load')}"
        figures = [sample.seconds / (steps * loads), sample.peak_mb,
                   journal_bytes[steps, loads] / (steps * loads)]
        # Ten times the work may take ten times the memory, but no more of anything for each step.
        for index, (what, unit, must) in enumerate(
                [("time a step", "s", 1.5), ("memory", "MB", 10), ("journal a step", "B", 1.5)]):
            if previous:
                bench.compare(f"{name}: {what}", figures[index], previous[0], previous[1][index],
                              unit=unit, must=must)
            else:
                bench.figure(f"{name}: {what}", figures[index], unit)
        previous = name, figures


def run(bench: Bench) -> None:
    _series(bench, [(100, bench.size(1000, quick=200))], repeats=1)
    _series(bench, [(steps, bench.size(10, quick=3)) for steps in (100, 1000, 10_000)])
    loads = bench.size(1000, quick=100)
    _series(bench, [(1, loads * factor) for factor in (1, 10, 100)], repeats=1)
