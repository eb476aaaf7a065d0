"""A participant's side: carry out a command behind the barrier, and reply.

It keeps no outbox. A saga repeats its command until it hears, and a repeat is answered from the
idempotency record.
"""

import logging
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Raw

from orchestrator.authoring import participants
from orchestrator.authoring.participants import Service
from orchestrator.core import outcomes as o
from orchestrator.core.state import Failure
from orchestrator.core.tries import EXPIRED
from orchestrator.errors import Rejected, TryAgain
from orchestrator.messaging import publishing, relay
from orchestrator.messaging.context import MessageWork
from orchestrator.messaging.handling import UNREADABLE
from orchestrator.running import barrier, failures
from orchestrator.running.crew import Crew
from orchestrator.running.leases import Renewal
from orchestrator.store import calls, db, deliveries, ids, records
from orchestrator.store.transactions import Series
from orchestrator.transport import sender, wire

logger = logging.getLogger("orchestrator")

_UNKNOWN = o.GaveUp(Failure("in_doubt", "an earlier attempt may have had its effect"))


def serve(command: wire.Command) -> None:
    if (service := participants.known().get((command.participant, command.type))) is None:
        why = f"the participant on {command.participant!r} has no command {command.type!r}"
        reply(command, o.Errored(Failure("unknown_command", why)))
        return
    work = Serving(service, command)
    crew = Crew[Serving](on_late=lambda _, outcome: reply(command, outcome))
    crew.start([work])
    renewal = Renewal()
    while not (finished := crew.collect(until=renewal.at)):
        if renewal.comes_round() and work.calling:
            with suppress(*db.OUTAGES):
                calls.renew(work.idempotency_key, using=work.using)
            db.return_pooled_connections()
    reply(command, finished[0][1])


class Serving(MessageWork):
    kind = "participant"
    envelope: wire.Command

    def __init__(self, service: Service, command: wire.Command) -> None:
        self.service = service
        self.envelope = command
        self.policy = service.policy
        self.using: str = service.cls.db
        self.owner = service.cls.name
        self.method = command.type
        self.take(command)
        self.number = command.attempt or 0
        self.idempotency_key = command.idempotencykey
        self.saga_id = command.idempotencykey.partition(":")[0]
        self.calling = False

    @property
    def identity(self) -> str:
        return self.idempotency_key  # each attempt's command has an id of its own

    def execute(self, series: Series) -> o.Outcome:
        own = self._barrier(series, self.idempotency_key)
        return own.through_outages(partial(self._decide, series, own))

    def _barrier(self, series: Series, key: str) -> barrier.Barrier:
        origin = self.envelope.replyto
        return barrier.Barrier(self, series, key=key, using=self.using, origin=origin)

    def _decide(self, series: Series, own: barrier.Barrier) -> o.Outcome:
        key, operation = self.idempotency_key, self.envelope.operation
        if self.service.is_undo != (operation == "undo"):
            why = (
                f"{self.method!r} is an undo, so a saga can send it only to undo its command"
                if self.service.is_undo
                else f"{self.method!r} was sent as an undo, so declare it with @<command>.undo"
            )
            return o.Refused(Failure("invalid_command", why))
        if recorded := own.recorded():
            return self._unless_in_doubt(recorded, key)
        if operation == "check":
            if self._in_doubt(key):
                return _UNKNOWN
            return self._unless_in_doubt(own.seal(o.Absent()), key)
        result = None
        if self.service.is_undo:
            action_key = self.envelope.actionkey
            action = self._barrier(series, action_key).seal(o.Absent())
            if isinstance(action, o.Done):
                result = self.service.result.load(action.value)
            elif not self._in_doubt(action_key):
                return o.Absent()
        if self.policy.external:
            return self._call_out(own, result)
        try:
            return own.commit_or_refuse(partial(self._act, result))
        except Exception:
            # The copy of a slow command may fail on the very rows that the first has committed.
            if recorded := own.recorded():
                return recorded
            raise

    def _in_doubt(self, key: str) -> bool:
        return self.policy.external and calls.doubts(key, using=self.using) > 0

    def _unless_in_doubt(self, recorded: o.Outcome, key: str) -> o.Outcome:
        return _UNKNOWN if isinstance(recorded, o.Absent) and self._in_doubt(key) else recorded

    def _call_out(self, own: barrier.Barrier, result: object) -> o.Outcome:
        """The call is noted before it is made, since no record can commit together with it."""
        key, using, origin = self.idempotency_key, self.using, self.envelope.replyto
        if self._in_doubt(key) and self._key_has_expired():
            return o.GaveUp(EXPIRED)
        if not calls.begin(key, origin, using=using):
            return o.Unreached()  # a copy of this command is being carried out, and will reply
        # An undo seals the record and then looks for calls, so one of the two sees the other.
        if recorded := own.recorded():
            calls.end(key, harmless=True, using=using)
            return self._unless_in_doubt(recorded, key)
        self.calling = own.began = True
        try:
            with publishing.holding(self):
                done = self._act(result)
        except Rejected as refusal:
            refused = o.Refused(failures.refusal(refusal))
            with db.transaction(using):
                if calls.end(key, harmless=True, using=using):
                    return o.GaveUp(refused.error)
                records.overwrite(key, *barrier.stored(refused), origin, using=using)
            return refused
        except BaseException as error:
            calls.end(key, harmless=isinstance(error, TryAgain), using=using)
            raise
        finally:
            self.calling = False
        # An undo that found nothing is sent once more, and must then look again.
        looks_again = self.service.is_undo and done.value == "false"
        with db.transaction(using):
            calls.end(key, harmless=looks_again, using=using)
            if not looks_again:
                if records.overwrite(key, *barrier.stored(done), origin, using=using):
                    self._reply_until_heard(done)
                publishing.enqueue(self.outgoing, using=using)
        return done

    def _key_has_expired(self) -> bool:
        now, command = db.now(self.using), self.envelope
        return self.policy.outlived((command.timestamp or now) - (command.keyage or 0), now)

    def _reply_until_heard(self, done: o.Done) -> None:
        """Its undo has come and gone, so the saga will not ask again."""
        reply, command = _reply_to(self.envelope, done), self.envelope
        assert reply is not None
        deliveries.add_reply(command.replyto, reply.id, db.as_json(reply), using=self.using)
        relay.after_commit(self.using)

    def _act(self, result: object) -> o.Done:
        service = self.service
        arguments: list[Any] = [result] if service.takes_result else []
        if service.data is not None:
            try:
                arguments.append(service.data.load(bytes(self.envelope.data).decode()))
            except UNREADABLE as error:
                raise Rejected("invalid_command", str(error)) from None
        value = self.invoke(service.method, service.cls(self), *arguments)
        if self.envelope.operation == "undo":
            found = value if isinstance(value, bool) else None
            return o.Done(db.as_json(found if self.policy.external else True))
        try:
            return o.Done(service.result.dump(value, what=f"The result of {self.method!r}"))
        except Exception as error:
            raise failures.UnstorableResult(error) from None


def reply(command: wire.Command, outcome: o.Outcome) -> None:
    try:
        if (message := _reply_to(command, outcome)) is not None:
            sender.post(wire.REPLY_TASK, command.replyto, db.as_json(message))
    except sender.Unreachable as error:
        logger.warning("The reply to %s waits for its next copy: %s", command.id, error)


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
