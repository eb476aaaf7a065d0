"""A saga's side of a remote step: its commands out, and their replies in."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from typing import get_args
from uuid import UUID

import msgspec
from msgspec.structs import replace

from orchestrator.authoring.codec import Json
from orchestrator.authoring.definition import Definition
from orchestrator.conf import options
from orchestrator.core.effects import SendCommand, StopCommand
from orchestrator.core.triggers import Answer, Reply
from orchestrator.core.values import Op, Ref, Value, bounded
from orchestrator.execution.change import Change
from orchestrator.messaging import publishing, relay
from orchestrator.messaging.handling import UNREADABLE
from orchestrator.running import failures
from orchestrator.store import db, deliveries
from orchestrator.transport import wire
from orchestrator.transport.chains import broker_queue

_ANSWERS: dict[str, Answer] = {
    wire.REPLY_PREFIX + answer: answer for answer in get_args(Answer) if answer != "unstorable"
}
_FOUND = {"true": True, "false": False}


class Address(Value, frozen=True):
    """What a reply token holds."""

    saga: UUID
    job: Ref
    holder: str
    seals: int = 0


def send(commands: Sequence[tuple[Change, SendCommand]]) -> None:
    if commands:
        envelopes = [_envelope(change, command) for change, command in commands]
        deliveries.add_commands([(e.participant, e.replytoken, db.as_json(e)) for e in envelopes])
        relay.after_commit(options().database)


def stop(commands: Sequence[tuple[Change, StopCommand]]) -> None:
    if commands:
        deliveries.remove_commands([_token(change, stop) for change, stop in commands])


def _token(change: Change, command: SendCommand | StopCommand) -> str:
    job = command.job
    address = Address(UUID(change.saga.id), job.ref, job.holder or "", job.seals)
    return urlsafe_b64encode(msgspec.json.encode(address)).decode()


def _envelope(change: Change, command: SendCommand) -> wire.Command:
    job, state, saga = command.job, change.state, change.saga
    policy, key, lineage = (
        change.plan.policy(job.ref),
        state.record_key(job),
        state.origin,
    )
    assert policy.remote is not None
    undoes = _undoes_there(change.definition, job.ref)
    return wire.Command(
        id=f"{key}/{job.executions}",
        source=f"/sagas/{saga.name}",
        type=command.name,
        depth=lineage.depth or None,
        keyage=max(int(change.now - job.key_used_at), 0) or None,
        data=msgspec.Raw(command.data),
        operation="check" if job.ref.op is Op.CHECK else "undo" if undoes else "do",
        participant=policy.remote,
        idempotencykey=key,
        actionkey=state.key(job.ref.action) if undoes else key,
        replyto=broker_queue(policy.queue),
        replytoken=_token(change, command),
        **publishing.headers(
            replace(lineage, causation=saga.id),
            key=change.business_key,
            attempt=job.attempts,
            at=saga.started + change.now,
        ),
    )


def _undoes_there(definition: Definition, ref: Ref) -> bool:
    """To any participant but its action's, an undo is a command like another."""
    return ref.op is Op.UNDO and definition.plan.by_name[ref.step].undoes_remotely


def address_of(token: str) -> Address:
    return msgspec.json.decode(urlsafe_b64decode(token), type=Address)


def notice_of(reply: wire.Reply, address: Address, definition: Definition) -> Reply:
    """A reply that cannot be understood leaves its job in doubt, and says why."""
    notice = Reply(address.job, "error", address.holder, address.seals)
    text = bytes(reply.data).decode()
    if (answer := _ANSWERS.get(reply.type)) is None:
        why = f"{reply.type!r} is none of {', '.join(_ANSWERS)}"
        return replace(notice, error=failures.failure("invalid_reply", why))
    if answer == "done" and address.job.op is Op.UNDO:
        says = _undoes_there(definition, address.job)
        return replace(notice, answer="done", found=_FOUND.get(text) if says else None)
    try:
        if answer == "done":
            codec = definition.code[address.job.step].result
            value = (
                None
                if codec.annotation is type(None)
                else codec.dump(Json(text, tolerant=True), what="The reply")
            )
            return replace(notice, answer="done", value=value)
        problem = msgspec.json.decode(text, type=wire.Problem | None) or wire.Problem()
    except UNREADABLE as error:
        answer = "unstorable" if answer == "done" else "error"
        return replace(notice, answer=answer, error=failures.failure("invalid_reply", error))
    failure = replace(
        failures.failure(problem.code or answer, problem.message), restart=problem.restart
    )
    after = None if problem.after is None else bounded(problem.after)
    return replace(notice, answer=answer, error=failure, after=after)
