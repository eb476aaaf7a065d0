"""How the whole system is doing: for the dashboard, the metrics and the health check.

No query here reads the sagas that have ended.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from orchestrator.api.operations import limits
from orchestrator.conf import options
from orchestrator.core.values import Status
from orchestrator.store import (
    db,
    deliveries,
    gates,
    inboxes,
    outbox,
    overview,
    reach,
    statistics,
    sweeps,
    tickets,
)
from orchestrator.sweeps import schedule
from orchestrator.sweeps.passes import LIMIT
from orchestrator.transport.chains import broker_queue


@dataclass(frozen=True)
class Pile:
    """The open jobs of one step. Ages are in seconds, here and below."""

    name: str
    step: str
    op: str
    status: str
    count: int
    oldest: float


@dataclass(frozen=True)
class QueueLag:
    queue: str
    due: int
    lag: float


@dataclass(frozen=True)
class Trouble:
    """The open incidents of one kind and saga type."""

    kind: str
    name: str
    count: int
    oldest: float


@dataclass(frozen=True)
class BreakerState:
    name: str
    state: Literal["closed", "open", "half_open"]
    failures: int
    reopens_in: float
    held: int
    events_held: int = 0


@dataclass(frozen=True)
class SweepAge:
    name: str
    ago: float | None  # None if it has never run
    interval: float

    @property
    def silent(self) -> bool:
        return self.ago is None or self.ago > 2 * self.interval + 30


@dataclass(frozen=True)
class Mailbox:
    """One database's messages. The rest is zero if it is not `reachable`."""

    database: str
    reachable: bool = True
    undelivered: int = 0
    outbox_lag: float = 0.0
    unhandled: int = 0
    inbox_lag: float = 0.0
    dead_letters: int = 0


@dataclass(frozen=True)
class LockWaits:
    held: int
    waiting: int
    longest: float


def unfinished() -> dict[tuple[str, Status], int]:
    return {(name, Status(status)): count for name, status, count in overview.unfinished()}


def piles() -> list[Pile]:
    """The largest first."""
    return [Pile(*row) for row in overview.piles()]


def queues() -> list[QueueLag]:
    found: dict[str, QueueLag] = {}
    for queue, due, lag in overview.queues():
        name = broker_queue(queue)
        same = found.get(name, QueueLag(name, 0, 0.0))
        found[name] = QueueLag(name, same.due + due, max(same.lag, lag))
    return sorted(found.values(), key=lambda each: -each.lag)


def troubles() -> list[Trouble]:
    """As the alert sweep last found them."""
    return [Trouble(*row) for row in overview.troubles()]


def breakers() -> list[BreakerState]:
    defined = limits.names("breaker:")
    stored, now = gates.read(prefix="breaker:")
    events, found = tickets.held_by_gate() if stored else {}, []
    for name in sorted(defined | stored.keys()):
        gate = stored.get(name)
        until = gate.open_until if gate else None
        found.append(
            BreakerState(
                name.removeprefix("breaker:"),
                "closed" if until is None else "open" if until > now else "half_open",
                gate.failures if gate else 0,
                max((until or now) - now, 0.0),
                overview.held_at(name) if gate and options().coordinates else 0,
                events.get(name, 0),
            )
        )
    return found


def sweep_ages() -> list[SweepAge]:
    ages = [(row.partition(":")[0], age.total_seconds()) for row, age in sweeps.ages().items()]
    return [
        SweepAge(
            name,
            min((age for row, age in ages if row == name), default=None),
            interval.total_seconds(),
        )
        for name, interval in schedule.intervals().items()
    ]


def lock_waits() -> LockWaits:
    return LockWaits(*overview.lock_waits())


def mailboxes() -> Iterator[Mailbox]:
    """A database that is down, or silent for two seconds, is not `reachable`."""
    answers = reach.ask_each(_mailbox)
    found = answers.found | {a: Mailbox(a, reachable=False) for a in answers.unreachable}
    return (found[alias] for alias in db.aliases() if alias in found)


def _mailbox(alias: str) -> Mailbox:
    going = [row[2:] for row in deliveries.backlogs(using=alias)] + [outbox.backlog(using=alias)]
    coming = inboxes.backlogs(using=alias)
    return Mailbox(
        alias,
        undelivered=sum(count for count, _ in going),
        outbox_lag=max(age for _, age in going),
        unhandled=sum(count for _, count, _ in coming),
        inbox_lag=max((overdue for _, _, overdue in coming), default=0.0),
        dead_letters=outbox.count_dead(using=alias) + inboxes.count_dead(using=alias),
    )


def totals() -> list[statistics.Row]:
    """Of all time, and exact across processes and crashes."""
    statistics.fold(limit=LIMIT)
    return statistics.totals()


def series(span: int, periods: int, *, now: float | None = None) -> list[statistics.Row]:
    """Of the last so many minutes, hours or days, the current one included."""
    statistics.fold(limit=LIMIT)
    return overview.series(span, since=first_period(span, periods, now or time.time()))


def first_period(span: int, periods: int, now: float) -> float:
    return (now // span - periods + 1) * span
