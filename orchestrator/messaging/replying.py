"""A participant's replies."""

import logging

from msgspec import Raw

from orchestrator.core import outcomes as o
from orchestrator.messaging import relay
from orchestrator.store import db, deliveries, ids
from orchestrator.transport import sender, wire

logger = logging.getLogger("orchestrator")


def reply(command: wire.Command, outcome: o.Outcome) -> None:
    try:
        if (message := _reply_to(command, outcome)) is not None:
            sender.post(wire.REPLY_TASK, command.replyto, db.as_json(message))
    except sender.Unreachable as error:
        logger.warning("The reply to %s waits for its next copy: %s", command.id, error)


def reply_until_heard(command: wire.Command, done: o.Done, *, using: str) -> None:
    """Through the outbox, for a success that its saga may not ask about again."""
    message = _reply_to(command, done)
    assert message is not None
    deliveries.add_reply(command.replyto, message.id, db.as_json(message), using=using)
    relay.after_commit(using)


def _reply_to(command: wire.Command, outcome: o.Outcome) -> wire.Reply | None:
    data: object
    match outcome:
        case o.Done(value):
            answer, data = "done", Raw(value or "null")
        case o.Absent():
            answer, data = "absent", None
        case o.Refused(error):
            answer, data = "refused", wire.Problem(error.code, error.message, None, error.restart)
        case o.NotYet(error, after):
            answer, data = "try_again", wire.Problem(error.code, error.message, after)
        case o.GaveUp(error) | o.Unstorable(error):
            answer, data = "gave_up", wire.Problem(error.code, error.message)
        case o.Errored(error):
            answer, data = "error", wire.Problem(error.code, error.message)
        case _:
            return None  # an outage, or a copy's turn: the saga repeats its command
    return wire.Reply(
        specversion="1.0",
        id=str(ids.new_id()),
        source=f"/queues/{command.participant}",
        type=wire.REPLY_PREFIX + answer,
        replytoken=command.replytoken,
        data=Raw(db.as_json(data)),
    )
