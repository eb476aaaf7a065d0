"""How a publisher learns of subscribers in other code bases: they tell it, again and again."""

from orchestrator.authoring import subscribers
from orchestrator.store import db, outbox, subscriptions
from orchestrator.transport import sender, wire
from orchestrator.transport.chains import broker_queue


def announce() -> None:
    for found in subscribers.known().values():
        message = wire.Subscribe(
            found.name, broker_queue(found.queue), sorted(found.routes), broker_queue("")
        )
        for source in filter(sender.has_room, found.sources):
            sender.post(wire.UPKEEP_TASK, source, db.as_json(message))


def note(message: wire.Subscribe, *, using: str) -> None:
    if outbox.exists(using=using):
        subscriptions.renew(message.address, message.queue, message.types, using=using)
