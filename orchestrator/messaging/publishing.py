"""Putting events into a database's outbox."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import msgspec

from orchestrator import scope
from orchestrator.authoring import subscribers
from orchestrator.core.outcomes import Outgoing
from orchestrator.core.values import Lineage
from orchestrator.messaging import relay
from orchestrator.store import db, deliveries, ids
from orchestrator.transport import wire
from orchestrator.transport.chains import broker_queue


def headers(lineage: Lineage, *, key: str, attempt: int, at: float) -> dict[str, Any]:
    """The attributes that events and commands both carry."""
    return {
        "specversion": "1.0",
        "subject": key,
        "time": datetime.fromtimestamp(at, UTC),
        "datacontenttype": "application/json",
        "correlationid": lineage.correlation,
        "causationid": lineage.causation or None,
        "attempt": attempt or None,
        "traceparent": lineage.trace or None,
    }


def draft(
    type: str,
    data: str,
    *,
    key: str,
    source: str,
    lineage: Lineage,
    work: scope.Scope | None = None,
) -> Outgoing:
    event_id, attempt = str(ids.new_id()), work.number if work else 0
    if work is not None and work.policy.external:
        # Its next attempt publishes this again, and subscribers drop the repeat by its id.
        name = db.as_json([source, work.identity, type, key, data])
        work.drafted += (same := str(uuid5(NAMESPACE_URL, name)),)
        event_id = str(uuid5(NAMESPACE_URL, f"{same} {work.drafted.count(same)}"))
    if not lineage.correlation:
        lineage = msgspec.structs.replace(lineage, correlation=event_id)
    envelope = wire.Envelope(
        id=event_id,
        source=source,
        type=type,
        depth=lineage.depth + 1,
        data=msgspec.Raw(data),
        **headers(lineage, key=key, attempt=attempt, at=time.time()),
    )
    return Outgoing(type, key, event_id, db.as_json(envelope))


def enqueue(events: Iterable[Outgoing], *, using: str, take_turn: bool = True) -> None:
    """Part of whatever transaction is open on that database."""
    known, rows = subscribers.known().values(), 0
    for event in events:
        rows += deliveries.add_event(
            type=event.type,
            key=event.key,
            message_id=event.id,
            body=event.envelope,
            subscribers=[(broker_queue(s.queue), s.name) for s in known if event.type in s.routes],
            take_turn=take_turn,
            using=using,
        )
    if rows:
        relay.after_commit(using)


def hold(work: scope.Scope, event: Outgoing) -> None:
    """Keep an event until the attempt's outcome is recorded."""
    work.outgoing += (event,)
    if work.policy.db is not None:
        # Django drops a hook with the savepoint that it was added in, and the event goes with it.
        db.after_commit(lambda: None, using=work.policy.db, labels=[event.id])


@contextmanager
def holding(work: scope.Scope) -> Iterator[None]:
    work.holds_events = True
    try:
        yield
    finally:
        work.holds_events = False


def held(work: scope.Scope) -> tuple[Outgoing, ...]:
    if work.policy.db is None or not work.outgoing:
        return work.outgoing
    return tuple(event for event in work.outgoing if db.awaits_commit(event.id))
