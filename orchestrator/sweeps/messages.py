"""Keeps messages between services moving, and answers the upkeep that other services ask for."""

import logging
from collections import Counter
from contextlib import suppress
from functools import partial
from uuid import UUID

from orchestrator.authoring import subscribers
from orchestrator.conf import options
from orchestrator.execution import handover
from orchestrator.messaging import admission, announcing, consuming, relay
from orchestrator.store import (
    db,
    deliveries,
    homes,
    inboxes,
    incidents,
    late_successes,
    outbox,
    records,
    subscriptions,
)
from orchestrator.sweeps import background
from orchestrator.sweeps.passes import LIMIT
from orchestrator.transport import sender, wire
from orchestrator.transport.chains import broker_queue

logger = logging.getLogger("orchestrator")

_LATE_SECONDS = 60


def move_messages(using: str, *, dry_run: bool = False) -> Counter[str]:
    found: Counter[str] = Counter()
    if options().coordinates:
        found["outbox_messages"] = handover.deliver_pending(using, limit=LIMIT, dry_run=dry_run)
    here = {name: s for name, s in subscribers.known().items() if s.db == using}
    due = inboxes.subscribers_due(here, using=using) if here else []
    found["inboxes_with_due_events"] = len(due)
    if dry_run:
        found["queues_with_due_messages"] = len(deliveries.queues_due(using=using))
        return found
    try:
        found["messages_sent"] = relay.send_due(using)
        for name in due:
            consuming.ring(here[name])
    except sender.Unreachable:
        found["unreachable_broker"] = 1
    if any(admission.home_of(each) == using for each in subscribers.known().values()):
        found["expired_leases"] = admission.recover(using)
    return found


def report(using: str, *, dry_run: bool = False) -> Counter[str]:
    if dead := outbox.count_dead(using=using) + inboxes.count_dead(using=using):
        logger.warning("The database %r holds %s dead letters.", using, dead)
    backlogs = deliveries.backlogs(using=using)
    if options().coordinates and not dry_run:
        incidents.note_messages("dead_letter", using, _dead_letters(using) if dead else [])
        incidents.note_messages("undelivered", using, _undelivered(backlogs, using))
    if backlogs and not dry_run:
        _follow_moved_subscribers({(row[1], row[0]) for row in backlogs}, using)
    late = [row for row in backlogs if row[3] > _LATE_SECONDS]
    for queue, subscriber, count, _ in late:
        logger.warning(
            "%s messages in %r have waited over a minute for %s on the queue %r.",
            *(count, using, subscriber or "a participant", queue),
        )
    return Counter(dead_letters=dead, unanswered_queues=len(late))


def _follow_moved_subscribers(waiting: set[tuple[str, str]], using: str) -> None:
    queues = {name: queue for name, queue, _, _ in subscriptions.listed(using=using)}
    queues |= {name: broker_queue(found.queue) for name, found in subscribers.known().items()}
    for name in {name for name, queue in waiting if queues.get(name, queue) != queue}:
        deliveries.move(name, queues[name], using=using)


def _dead_letters(using: str) -> list[incidents.Message]:
    events = inboxes.dead_in_brief(limit=LIMIT, using=using)
    late = late_successes.after(0, limit=LIMIT, using=using)
    others = outbox.dead(0, limit=LIMIT, using=using)
    return [
        *((f"{using}:inbox:{row[0]}", *row[1:], 0) for row in events),
        *((f"{using}:late:{n}", x.subscriber, x.type, late_successes.CODE, 0) for n, _, x in late),
        *((f"{using}:outbox:{row[0]}", "outbox", "", "undeliverable", 0) for row in others),
    ]


def _undelivered(sent: list[tuple[str, str, int, float]], using: str) -> list[incidents.Message]:
    """A command has no subscriber, and its own saga reports it."""
    waiting = [(f"to:{queue}:{name}", name, queue, age) for queue, name, _, age in sent if name]
    waiting += [(f"in:{name}", name, "", age) for name, _, age in inboxes.backlogs(using=using)]
    waiting.append(("starts", "outbox", "", outbox.backlog(using=using)[1]))
    limit = options().stuck_after.total_seconds()
    return [(f"{using}:{at}", name, on, "", age) for at, name, on, age in waiting if age > limit]


def answer(message: wire.Upkeep) -> None:
    match message:
        case wire.Consume(name, called) if name in subscribers.known():
            consuming.Consumer(subscribers.known()[name]).run(called=called)
        case wire.Acknowledge(receipt):
            relay.take_receipt(receipt)
        case wire.Subscribe():
            for alias in db.aliases():
                note = partial(announcing.note, message, using=alias)
                background.start(f"subscription of {message.address} in {alias}", note)
        case wire.AskEnded(saga_ids, queue, database) if options().coordinates:
            ends = homes.seconds_since_end(_uuids(saga_ids))
            ended = {saga_id: ago for saga_id, ago in ends.items() if ago is not None}
            sender.post(wire.UPKEEP_TASK, queue, db.as_json(wire.Ended(ended, database)))
        case wire.Ended(seconds_ago, database) if database in db.aliases():
            keep = options().record_retention.total_seconds()
            old = _uuids([saga_id for saga_id, ago in seconds_ago.items() if ago > keep])
            records.delete_remote(old, using=database)


def _uuids(texts: list[str]) -> list[str]:
    valid = []
    for text in texts:
        with suppress(ValueError):
            valid.append(str(UUID(text)))
    return valid
