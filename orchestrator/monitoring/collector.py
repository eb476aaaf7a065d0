"""The metrics. They are read from Postgres, so every process reports those of the whole system."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from orchestrator.api.operations import health, overview
from orchestrator.api.pauses import pausable
from orchestrator.authoring import registry
from orchestrator.conf import in_database, options
from orchestrator.core.values import ENDED, Status
from orchestrator.monitoring.totals import totals
from orchestrator.store import lateness, pauses

_BREAKER_STATES = ("closed", "open", "half_open")


class SagaCollector(Collector):
    def describe(self) -> Iterable[Metric]:
        return []  # so that registering it reads no database

    def collect(self) -> Iterator[Metric]:
        mailboxes = list(overview.mailboxes())
        yield from _messages(mailboxes)
        families: dict[str, Metric] = {}
        for alias in health.saga_databases_in_reach(mailboxes):
            label = {"database": alias} if len(options().databases) > 1 else {}
            with in_database(alias):
                found = list(_in_saga_database())
            for family in found:
                samples = [each._replace(labels=each.labels | label) for each in family.samples]
                family.samples = []
                families.setdefault(family.name, family).samples += samples
        yield from families.values()


def _in_saga_database() -> Iterator[Metric]:
    plans = [found.plan for found in registry.definitions()]
    yield from totals(plans)
    yield from _sagas({plan.name for plan in plans})
    yield from _work()
    yield from _protection()


def _gauge(name: str, about: str, labels: str, values: Mapping[Any, float]) -> Metric:
    """With several labels, the keys are tuples."""
    family = GaugeMetricFamily(f"saga_{name}", about, labels=labels.split())
    for key, value in sorted(values.items()):
        family.add_metric(key if isinstance(key, tuple) else [key], value)
    return family


def _sagas(known: set[str]) -> Iterator[Metric]:
    unfinished, troubles = overview.unfinished(), overview.troubles()
    names = known | {name for name, _ in unfinished}
    statuses = [status for status in Status if status not in ENDED]
    counts = {(n, s.value): unfinished.get((n, s), 0) for n in names for s in statuses}
    none = dict.fromkeys(names, 0)
    stuck = [trouble for trouble in troubles if trouble.kind == "stuck"]
    slow = {t.name: t.count for t in troubles if t.kind == "compensating_too_long"}
    yield _gauge("unfinished", "Sagas that have not ended.", "saga status", counts)
    yield _gauge(
        "needs_person",
        "Sagas that have stopped, or have an unconfirmed action or an unhandled late signal.",
        "saga",
        none | lateness.needing_a_person(),
    )
    yield _gauge(
        "stuck",
        "Sagas that have been on one step for longer than STUCK_AFTER.",
        "saga",
        none | {trouble.name: trouble.count for trouble in stuck},
    )
    yield _gauge(
        "stuck_oldest_seconds",
        "For how long the oldest stuck saga has been on its step.",
        "saga",
        none | {trouble.name: trouble.oldest for trouble in stuck},
    )
    yield _gauge(
        "compensating_too_long",
        "Sagas that have been undoing for longer than COMPENSATING_TOO_LONG.",
        "saga",
        none | slow,
    )


def _work() -> Iterator[Metric]:
    in_force, queues, sweeps = pauses.in_force(), overview.queues(), overview.sweep_ages()
    paused = {tuple(g.split(":", 2)[1:]): g in in_force for g in {*pausable(), *in_force}}
    idle = {name: 0 for scope, name in paused if scope == "queue"}
    yield _gauge("paused", "1 while a saga type or a queue is paused.", "scope name", paused)
    yield _gauge(
        "queue_due",
        "Steps that are due and wait for a worker.",
        "queue",
        idle | {queue.queue: queue.due for queue in queues},
    )
    yield _gauge(
        "queue_lag_seconds",
        "For how long the oldest step that waits for a worker has been due.",
        "queue",
        idle | {queue.queue: queue.lag for queue in queues},
    )
    yield _gauge(
        "timer_lag_seconds",
        "How long ago the oldest timer, deadline or lease ran out that nothing has acted on.",
        "",
        {(): lateness.timers()[1]},
    )
    yield _gauge(
        "sweep_age_seconds",
        "How long ago the sweep last began, or +Inf if it never has.",
        "sweep",
        {sweep.name: math.inf if sweep.ago is None else sweep.ago for sweep in sweeps},
    )
    yield _gauge(
        "sweep_interval_seconds",
        "How often the sweep should run.",
        "sweep",
        {sweep.name: sweep.interval for sweep in sweeps},
    )


def _protection() -> Iterator[Metric]:
    breakers, locks = overview.breakers(), overview.lock_waits()
    yield _gauge(
        "breaker_state",
        "1 for the state that the breaker is in.",
        "breaker state",
        {(b.name, state): b.state == state for b in breakers for state in _BREAKER_STATES},
    )
    held = {breaker.name: breaker.held + breaker.events_held for breaker in breakers}
    yield _gauge("breaker_held", "Steps and events that the breaker holds back.", "breaker", held)
    yield _gauge("locks_held", "Locks that sagas hold.", "", {(): locks.held})
    yield _gauge("lock_waiters", "Steps that wait for locks.", "", {(): locks.waiting})
    yield _gauge("lock_wait_seconds", "The longest wait for a lock now.", "", {(): locks.longest})


def _messages(mailboxes: list[overview.Mailbox]) -> Iterator[Metric]:
    up = {box.database: box.reachable for box in mailboxes}
    yield _gauge("database_up", "1 if the database could be read.", "database", up)
    for name, field, about in (
        ("outbox_messages", "undelivered", "Events, commands and starts not yet delivered."),
        ("outbox_lag_seconds", "outbox_lag", "The age of the oldest undelivered message."),
        ("inbox_messages", "unhandled", "Events that have arrived and are not yet handled."),
        ("inbox_lag_seconds", "inbox_lag", "For how long the most overdue event has been due."),
        ("dead_letters", "dead_letters", "Messages that are parked."),
    ):
        # A zero for a database that is down would end its alerts as if all were well.
        values = {box.database: getattr(box, field) for box in mailboxes if box.reachable}
        yield _gauge(name, about, "database", values)
