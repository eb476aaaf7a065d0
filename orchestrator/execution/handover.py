"""Starts and notices that commit in a service's database and are carried over afterwards."""

import logging
from collections.abc import Container, Sequence
from contextlib import nullcontext

import msgspec

from orchestrator.authoring import registry
from orchestrator.authoring.names import storable
from orchestrator.conf import in_database, options
from orchestrator.core.events.base import Tagged
from orchestrator.core.triggers import Notice
from orchestrator.core.values import Lineage
from orchestrator.errors import KeyConflict, RunNotFound
from orchestrator.execution import inbox, starts
from orchestrator.execution.change import Change
from orchestrator.store import db, homes, ids, outbox, sagas

logger = logging.getLogger("orchestrator")

_PAGE = 200


class StartSaga(Tagged, frozen=True):
    id: str
    shape: int
    key: str
    input: str
    priority: int = 0
    deadline: float | None = None
    lineage: Lineage | None = None


class NotifySaga(Tagged, frozen=True):
    name: str
    key: str
    notice: Notice


Message = StartSaga | NotifySaga
_MESSAGE: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


def send(messages: Sequence[Message], *, using: str, labels: Container[object] = ()) -> None:
    """A notice, or starts of one type."""
    added = outbox.add([(message.key, db.as_json(message)) for message in messages], using=using)
    lot = dict(zip(added, messages, strict=True))
    # If this fails or the process dies first, the sweep delivers them.
    db.after_commit(lambda: _deliver(lot, using), using=using, labels=labels)


def describe(body: str) -> str:
    message = _MESSAGE.decode(body)
    return "start" if isinstance(message, StartSaga) else f"{message.notice.kind} of {message.name}"


def deliver_pending(using: str, *, limit: int, dry_run: bool = False) -> int:
    """Deliver what was left behind, passing over starts of sagas that this process lacks."""
    delivered = after = 0
    while delivered < limit and (rows := outbox.pending(after=after, limit=_PAGE, using=using)):
        for after, body in rows:
            try:
                message = _MESSAGE.decode(body)
            except msgspec.DecodeError as error:
                # A newer release may have written it. It must not hold up the messages behind it.
                logger.warning("Cannot read outbox message %s in %r: %s", after, using, error)
                continue
            delivered += dry_run or _deliver({after: message}, using)
    return delivered


def _deliver(lot: dict[int, Message], using: str) -> int:
    first = next(iter(lot.values()))
    if isinstance(first, NotifySaga):
        found = homes.by_key(first.name, first.key) if options().database_for else None
        home = found.database if found else options().database_of(first.name)
    elif definition := registry.runnable().get(first.shape):
        home = options().database_of(definition.plan.name)
    else:
        return 0
    with in_database(home):
        if db.in_transaction(home):
            return 0  # delivering now would tie it to a transaction that may yet roll back
        moved = _move(lot, using)
        if len(lot) > 1:
            # A conflict holds up its whole lot, and a repeated key waits for its first.
            for message_id in sorted(lot.keys() - moved):
                moved += _move({message_id: lot[message_id]}, using)
    return len(moved)


def _move(lot: dict[int, Message], using: str) -> list[int]:
    with db.transaction(using):
        if not (locked := outbox.lock_if_next(lot, using=using)):
            return []
        try:
            _carry_over([lot[message_id] for message_id in locked])
        except (KeyConflict, RunNotFound) as error:
            if len(locked) > 1:
                return []
            logger.error("Outbox message %s in %r is a dead letter: %s", locked[0], using, error)
            outbox.bury(locked[0], storable(str(error)), using=using)
        else:
            outbox.delete(locked, using=using)
    return locked


def _carry_over(messages: list[Message]) -> None:
    first = messages[0]
    if isinstance(first, StartSaga):
        # If one conflicts, none is stored: nobody would tell the workers of the others.
        with db.transaction() if len(messages) > 1 else nullcontext():
            starts.create_all([_draft(m) for m in messages if isinstance(m, StartSaga)])
    elif saga := sagas.by_key_hash(ids.key_hash(first.name, first.key)):
        inbox.post(saga, first.notice)
    else:
        raise RunNotFound(f"No {first.name} saga has the key {first.key!r}.")


def _draft(start: StartSaga) -> Change:
    return starts.draft(
        registry.runnable()[start.shape],
        start.key,
        start.input,
        priority=start.priority,
        deadline=start.deadline,
        saga_id=start.id,
        lineage=start.lineage,
    )
