"""Starts and notices that commit in a service's database and are carried over afterwards."""

import logging

import msgspec

from orchestrator.authoring import registry
from orchestrator.authoring.names import storable
from orchestrator.conf import in_database, options
from orchestrator.core.events import Tagged
from orchestrator.core.state import Lineage
from orchestrator.core.triggers import Notice
from orchestrator.errors import KeyConflict, RunNotFound
from orchestrator.execution import inbox, starts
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


def send(message: Message, *, using: str, label: object = None) -> None:
    message_id = outbox.add(message.key, db.as_json(message), using=using)
    # If this fails or the process dies first, the sweep delivers it.
    db.after_commit(lambda: _deliver(message_id, message, using), using=using, labels=[label])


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
            delivered += dry_run or _deliver(after, message, using)
    return delivered


def _deliver(message_id: int, message: Message, using: str) -> bool:
    if isinstance(message, NotifySaga):
        found = homes.by_key(message.name, message.key) if options().database_for else None
        home = found.database if found else options().database_of(message.name)
    elif definition := registry.runnable().get(message.shape):
        home = options().database_of(definition.plan.name)
    else:
        return False
    with in_database(home):
        return _move(message_id, message, using)


def _move(message_id: int, message: Message, using: str) -> bool:
    if db.in_transaction(options().database):
        return False  # delivering now would tie it to a transaction that may yet roll back
    with db.transaction(using):
        if not outbox.lock_if_next(message_id, using=using):
            return False
        try:
            _carry_over(message)
        except (KeyConflict, RunNotFound) as error:
            logger.error("Outbox message %s in %r is a dead letter: %s", message_id, using, error)
            outbox.bury(message_id, storable(str(error)), using=using)
        else:
            outbox.delete([message_id], using=using)
    return True


def _carry_over(message: Message) -> None:
    if isinstance(message, StartSaga):
        definition = registry.runnable()[message.shape]
        starts.create(
            starts.draft(
                definition,
                message.key,
                message.input,
                priority=message.priority,
                deadline=message.deadline,
                saga_id=message.id,
                lineage=message.lineage,
            )
        )
    elif saga := sagas.by_key_hash(ids.key_hash(message.name, message.key)):
        inbox.post(saga, message.notice)
    else:
        raise RunNotFound(f"No {message.name} saga has the key {message.key!r}.")
