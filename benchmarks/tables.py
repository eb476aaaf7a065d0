"""A report as text."""

from collections.abc import Mapping
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.contenders import CONTENDERS
from benchmarks.report import Report, Verdict
from benchmarks.targets import RATE, WORKLOADS

# Each table's columns: a figure, its heading and its decimals. The first says who has a row.
_TABLES = {
    "Throughput": {
        RATE: ("sagas/s", 0),
        "peak_connections": ("peak connections", 0),
        "worker_mib": ("worker MiB", 0),
        "peak_redis_mib": ("Redis MiB", 1),
    },
    "For each saga": {
        "cpu_ms": ("CPU ms", 2),
        "postgres_ms": ("Postgres", 2),
        "redis_ms": ("Redis", 2),
        "own_ms": ("own", 2),
        "statements": ("statements", 1),
        "commits": ("commits", 2),
        "messages": ("messages", 2),
        "wal_bytes": ("WAL B", 0),
        "stored_bytes": ("stored B", 0),
        "live_row_bytes": ("live rows B", 0),
    },
    "Latency": {
        "p50_ms": ("p50 ms", 1),
        "p99_ms": ("p99 ms", 1),
        "max_ms": ("max ms", 1),
        "samples": ("samples", 0),
    },
    "Stored sagas": {
        "packed_bytes": ("B each, with indexes", 0),
        "fill_seconds": ("s to store", 0),
    },
    "start() with a dead broker, ms": {
        "p50_ms_broker_frozen": ("frozen p50", 2),
        "peak_ms_broker_frozen": ("frozen max", 1),
        "p50_ms_broker_gone": ("gone p50", 2),
        "peak_ms_broker_gone": ("gone max", 1),
    },
}
_WIDTH = 140


def show(report: Report, file: TextIO) -> None:
    console = Console(file=file, width=_WIDTH, markup=False, highlight=False)
    for facts in (report.machine, report.sizes):
        console.print("; ".join(f"{name}: {value}" for name, value in facts.items()))
    for peer, reason in report.left_out.items():
        console.print(f"{peer} is left out: {reason}.")
    tables = [_figures(report, title, columns) for title, columns in _TABLES.items()]
    for table in [*tables, _targets(report)]:
        if table.row_count:
            console.print("", table)


def _figures(report: Report, title: str, columns: Mapping[str, tuple[str, int]]) -> Table:
    first = next(iter(columns))
    described = first in (RATE, "p50_ms")
    headings = [heading for heading, _ in columns.values()]
    table = _table([title, *["What runs"] * described], headings + ["range of runs"] * described)
    for name, summary in report.systems.items():
        if first not in summary.figures:
            continue
        cells = [
            f"{summary.figures[figure]:,.{decimals}f}" if figure in summary.figures else ""
            for figure, (_, decimals) in columns.items()
        ]
        if described:
            runs, decimals = [run[first] for run in summary.runs], columns[first][1]
            spread = f"{min(runs):,.{decimals}f}-{max(runs):,.{decimals}f}"
            cells = [CONTENDERS[name].description, *cells, spread]
        table.add_row(name, *cells)
    return table


def _targets(report: Report) -> Table:
    table = _table(["Workload", "System", "Figure", "Against"], ["measured", "target", "met"])
    for workload, verdicts in report.workloads.items():
        for number, verdict in enumerate(verdicts):
            table.add_row(
                "" if number else WORKLOADS[workload].title,
                verdict.contender,
                verdict.figure,
                verdict.against,
                *_outcome(verdict),
            )
    return table


def _outcome(verdict: Verdict) -> list[str]:
    unit = "x" if verdict.against else ""
    measured = f"{verdict.value:.2f}{unit}"
    if verdict.met is None:
        return [measured]
    bound = f"<= {verdict.at_most}" if verdict.at_least is None else f">= {verdict.at_least}"
    return [measured, bound + unit, "yes" if verdict.met else "NO"]


def _table(words: list[str], numbers: list[str]) -> Table:
    table = Table(
        *words, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0)
    )
    for heading in numbers:
        table.add_column(heading, justify="right", no_wrap=True)
    return table
