"""Finds the topics, runs them, and prints the table."""

import argparse
import contextlib
import importlib
import sys
import tempfile
import traceback
from pathlib import Path

from bench.frame import Bench, Row
from harness import BINARY

_HEADER = ["Work", "Beside", "windlass", "Peer", "Ratio", "Must reach", "Aim for", "Result"]


def _topics() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parent.glob("*.py")
                  if "\ndef run(bench" in path.read_text())


def _amount(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit == "s" and value < 1:
        value, unit = (value * 1e3, "ms") if value >= 1e-3 else (value * 1e6, "µs")
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{number}×" if unit == "×" else f"{number} {unit}"


def _cells(row: Row) -> list[str]:
    has_peer = row.peer_figure is not None
    target_unit = "×" if has_peer else row.unit
    if row.missed:
        result = "MISSED"
    elif row.aim is not None and row.score <= row.aim:
        result = "aim reached"
    else:
        result = "" if row.must is None else "reached"
    return [row.work, row.peer, _amount(row.figure, row.unit), _amount(row.peer_figure, row.unit),
            _amount(row.score if has_peer else None, "×"), _amount(row.must, target_unit),
            _amount(row.aim, target_unit), result]


def _print_table(rows: list[Row]) -> None:
    lines = [_HEADER, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths)), "|")


def main(description: str) -> int:
    topics = _topics()
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("topics", nargs="*", metavar="TOPIC",
                        help=f"any of {', '.join(topics)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="smaller sizes and fewer repeats")
    parser.add_argument("--repeats", type=int, help="of each measurement (default: 5; quick: 3)")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(topics):
        parser.error(f"no topic `{min(unknown)}`; there are {', '.join(topics)}")
    if not BINARY.exists():
        parser.error(f"{BINARY} is missing; run `tools/build all`")

    rows: list[Row] = []
    failed = False
    for topic in options.topics or topics:
        print(f"Measuring {topic}", file=sys.stderr)
        with contextlib.ExitStack() as cleanup:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="windlass-bench-"))
            bench = Bench(Path(folder), cleanup, options.quick,
                          options.repeats or (3 if options.quick else 5))
            try:
                importlib.import_module(f"bench.{topic}").run(bench)
            except Exception:  # the other topics' figures are still wanted
                traceback.print_exc()
                failed = True
            rows += bench.rows
    _print_table(rows)
    return int(failed or any(row.missed for row in rows))
