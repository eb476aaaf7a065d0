"""Who gets this project's events, and how far behind each is."""

from dataclasses import dataclass, field
from datetime import datetime

from orchestrator.authoring import subscribers
from orchestrator.authoring.names import checked_text
from orchestrator.errors import RunNotFound, WrongStatus
from orchestrator.store import db, deliveries, inboxes, outbox, subscriptions, tickets
from orchestrator.transport.chains import broker_queue


@dataclass(kw_only=True)
class Standing:
    """With neither `here` nor `announced_at`, a subscriber is gone but events still wait for it."""

    name: str
    queue: str = ""
    types: list[str] = field(default_factory=list)
    here: bool = False
    announced_at: datetime | None = None
    undelivered: int = 0  # in this project's outboxes
    unhandled: int = 0  # in its inbox, if that is in this project
    lag: float = 0.0  # seconds


def survey() -> list[Standing]:
    found = {
        name: Standing(name=name, queue=broker_queue(s.queue), types=sorted(s.routes), here=True)
        for name, s in subscribers.known().items()
    }

    def of(name: str) -> Standing:
        return found.setdefault(name, Standing(name=name))

    for alias in list(outbox.databases()):
        for name, queue, types, seen_at in subscriptions.listed(using=alias):
            of(name).queue, of(name).types, of(name).announced_at = queue, types, seen_at
        for queue, name, count, age in deliveries.backlogs(using=alias):
            if name:
                of(name).queue = of(name).queue or queue
                of(name).undelivered += count
                of(name).lag = max(of(name).lag, age)
        for name, count, overdue in inboxes.backlogs(using=alias):
            of(name).unhandled += count
            of(name).lag = max(of(name).lag, overdue)
    return [found[name] for name in sorted(found)]


def unsubscribe(name: str, *, dry_run: bool = False) -> int:
    """Forget a subscriber that is gone for good. Returns how many events it drops with it."""
    if checked_text(name, what="The subscriber's name") in subscribers.known():
        raise WrongStatus(f"The subscriber {name!r} is still in this project. Remove its class.")
    if (standing := next((each for each in survey() if each.name == name), None)) is None:
        raise RunNotFound(f"Nothing is stored for a subscriber named {name!r}.")
    if dry_run:
        return standing.undelivered + standing.unhandled
    dropped = 0
    for alias in list(outbox.databases()):
        with db.transaction(alias):
            subscriptions.remove(name, using=alias)
            tickets.drop_for(name, using=alias)
            dropped += deliveries.drop_for(name, using=alias) + inboxes.drop_for(name, using=alias)
    return dropped
