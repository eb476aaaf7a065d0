"""Medians, and ratios against the targets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks.check import Figures, Result
from benchmarks.targets import RATE, WORKLOADS, Target


@dataclass(frozen=True, kw_only=True)
class Summary:
    figures: Figures
    """Medians of the runs, but the highest of a peak, and percentiles of all their latencies."""
    runs: list[Figures]


@dataclass(frozen=True, kw_only=True)
class Verdict:
    contender: str
    figure: str
    against: str | None
    value: float
    at_least: float | None
    at_most: float | None
    met: bool | None


@dataclass(frozen=True, kw_only=True)
class Report:
    machine: dict[str, str]
    sizes: dict[str, int]
    left_out: dict[str, str]
    systems: dict[str, Summary]
    workloads: dict[str, list[Verdict]]


def summarize(runs: Sequence[Result]) -> Summary:
    figures = {
        name: (max if name.startswith("peak_") else median)([run.figures[name] for run in runs])
        for name in runs[0].figures
    }
    figures |= _percentiles([ms for run in runs for ms in run.latencies_ms])
    return Summary(
        figures=_rounded(figures),
        runs=[_rounded(run.figures | _percentiles(run.latencies_ms)) for run in runs],
    )


def judge(workload: str, systems: Mapping[str, Summary]) -> list[Verdict]:
    """A target is passed over unless both of its sides were measured."""
    verdicts = (_verdict(target, systems) for target in WORKLOADS[workload].targets)
    return [verdict for verdict in verdicts if verdict]


def _verdict(target: Target, systems: Mapping[str, Summary]) -> Verdict | None:
    values = {n: s.figures[target.figure] for n, s in systems.items() if target.figure in s.figures}
    rivals = [name for name in target.against if name in values]
    if target.contender not in values or (target.against and not rivals):
        return None
    best = (max if target.figure == RATE else min)(rivals, key=values.__getitem__, default=None)
    value = values[target.contender] / (values[best] if best else 1)
    met = None
    if target.at_least is not None:
        met = value >= target.at_least
    elif target.at_most is not None:
        met = value <= target.at_most
    return Verdict(
        contender=target.contender,
        figure=target.figure,
        against=best,
        value=round(value, 3),
        at_least=target.at_least,
        at_most=target.at_most,
        met=met,
    )


def _percentiles(latencies: Sequence[float]) -> Figures:
    if not (ordered := sorted(latencies)):
        return {}
    p50, p99 = median(ordered), ordered[math.ceil(0.99 * len(ordered)) - 1]
    return {
        "p50_ms": p50,
        "p99_ms": p99,
        "max_ms": ordered[-1],
        "p99_over_p50": p99 / p50,
        "samples": len(ordered),
    }


def _rounded(figures: Figures) -> Figures:
    return {name: round(value, 4) for name, value in figures.items()}
