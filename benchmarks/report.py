"""Medians and ratios, as data and as a table."""

import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.contenders import CONTENDERS, Family
from benchmarks.runner import Figures

PEERS: tuple[Family, ...] = ("floor", "chain", "dbos")


@dataclass(frozen=True, kw_only=True)
class Summary:
    sagas_per_second: float
    p50_ms: float
    runs: list[float]


@dataclass(frozen=True, kw_only=True)
class Report:
    sagas: int
    machine: str
    systems: dict[str, Summary]
    ratios: dict[str, dict[str, float]]
    """Each engine layout's throughput over that of each peer's fastest variant."""


def summarize(results: Mapping[str, Sequence[Figures]], *, sagas: int) -> Report:
    systems = {
        name: Summary(
            sagas_per_second=round(median(run["sagas_per_second"] for run in runs), 1),
            p50_ms=round(median(run["p50_ms"] for run in runs), 1),
            runs=[round(run["sagas_per_second"], 1) for run in runs],
        )
        for name, runs in results.items()
    }
    rate = {name: summary.sagas_per_second for name, summary in systems.items()}

    def members(family: Family) -> list[str]:
        return [name for name in systems if CONTENDERS[name].family == family]

    fastest = [max(members(peer), key=rate.__getitem__) for peer in PEERS if members(peer)]
    ratios = {
        engine: {peer: round(rate[engine] / rate[peer], 2) for peer in fastest}
        for engine in members("engine")
    }
    packages = ["django", "celery", *(["dbos"] if members("dbos") else [])]
    machine = [
        f"{os.cpu_count()} {platform.machine()} cores",
        f"Python {platform.python_version()}",
        *(f"{package} {version(package)}" for package in packages),
    ]
    return Report(sagas=sagas, machine=", ".join(machine), systems=systems, ratios=ratios)


def show(report: Report) -> None:
    table = Table("System", "What runs", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in ("sagas/s", "range", "idle p50 ms"):
        table.add_column(heading, justify="right", no_wrap=True)
    for name, summary in report.systems.items():
        table.add_row(
            name,
            CONTENDERS[name].description,
            f"{summary.sagas_per_second:.0f}",
            f"{min(summary.runs):.0f}-{max(summary.runs):.0f}",
            f"{summary.p50_ms:.1f}",
        )
    print(f"Medians of runs of {report.sagas} sagas; {report.machine}\n")
    Console().print(table)
    for engine, ratios in report.ratios.items():
        if ratios:
            print(f"\n{engine}:", ", ".join(f"{x:.2f}x {peer}" for peer, x in ratios.items()))
