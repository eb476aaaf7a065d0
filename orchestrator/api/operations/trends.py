"""Throughput, durations and the compensation rate over time, from the statistics."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from orchestrator.api.operations import overview
from orchestrator.core.tally import Measure
from orchestrator.core.values import ENDED
from orchestrator.store.statistics import BOUNDS, HOUR, MINUTE, Row

#: The length of a period in seconds, and how many there are.
WINDOWS = {"hour": (MINUTE, 60), "day": (HOUR, 24), "month": (24 * HOUR, 30)}


@dataclass
class Figures:
    """Durations are those of the sagas that ended, from start to end."""

    counts: Counter[str] = field(default_factory=Counter)
    buckets: Counter[int] = field(default_factory=Counter)

    def add(self, row: Row) -> None:
        self.counts[row.measure] += row.total
        if row.measure in ENDED:
            self.buckets[row.bucket] += row.total

    @property
    def ended(self) -> int:
        return self.buckets.total()

    @property
    def compensation_rate(self) -> float | None:
        return self.counts[Measure.COMPENSATED] / self.ended if self.ended else None

    def quantile(self, share: float) -> float | None:
        """In seconds, interpolated within its bucket. It is never beyond the last bound."""
        rank = share * self.ended
        for bucket, count in sorted(self.buckets.items()):
            if rank <= count:
                low, high = (0.0, *BOUNDS)[bucket], (*BOUNDS, BOUNDS[-1])[bucket]
                return low + (high - low) * rank / count
            rank -= count
        return None


@dataclass(frozen=True)
class Trend:
    """`by_name` has every type. `periods`, by Unix time, and `whole` have those asked for."""

    span: int
    seconds: float  # since the first period began
    periods: dict[float, Figures]
    whole: Figures
    by_name: dict[str, Figures]


def trend(window: str, *, name: str = "") -> Trend:
    (span, count), now = WINDOWS[window], time.time()
    first = overview.first_period(span, count, now)
    periods = {first + place * span: Figures() for place in range(count)}
    whole, by_name = Figures(), defaultdict[str, Figures](Figures)
    for row in overview.series(span, count, now=now):
        by_name[row.name].add(row)
        if name in ("", row.name):
            whole.add(row)
            # The database's clock may be a little ahead of this one.
            periods[min(row.period, first + (count - 1) * span)].add(row)
    return Trend(span, now - first, periods, whole, dict(by_name))
