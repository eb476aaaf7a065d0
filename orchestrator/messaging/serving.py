"""A participant's side: carry out a command behind the barrier, and reply.

A saga repeats its command until it hears, and a repeat is answered from the idempotency record.
So only a success that may come too late for that goes through the outbox.
"""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from orchestrator.authoring import participants
from orchestrator.authoring.participants import Service
from orchestrator.conf import options
from orchestrator.core import outcomes as o
from orchestrator.core import tries as rules
from orchestrator.core.state import Tries
from orchestrator.core.values import Failure
from orchestrator.errors import Rejected
from orchestrator.messaging import lateness, publishing
from orchestrator.messaging.context import MessageWork
from orchestrator.messaging.handling import UNREADABLE
from orchestrator.messaging.replying import reply as reply
from orchestrator.messaging.replying import reply_until_heard
from orchestrator.running import barrier, failures
from orchestrator.running.crew import RECORDING_PATIENCE, Crew
from orchestrator.running.leases import Renewal
from orchestrator.store import calls, db, records
from orchestrator.store.late_successes import LateSuccess
from orchestrator.store.transactions import Series
from orchestrator.transport import wire

_UNKNOWN = o.GaveUp(Failure("in_doubt", "an earlier attempt may have had its effect"))
_SETTLING = Failure("try_again", "the action is in doubt, and its call may yet land")
_FOUND_NOTHING, _CANNOT_SAY = o.Done("false"), o.Done("null")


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
                # The key stays open, since only another call under it can clear the doubt.
                calls.note_check(key, using=self.using)
                return self._unless_in_doubt(own.recorded() or _UNKNOWN, key)
            return self._unless_in_doubt(own.seal(o.Absent()), key)
        result = None
        if self.service.is_undo:
            action_key = self.envelope.actionkey
            action = self._barrier(series, action_key).seal(o.Absent())
            if isinstance(action, o.Done):
                result = self.service.result.load(action.value)
            elif not self._in_doubt(action_key):
                return o.Absent()
            elif not self.service.answers and (wait := self._left_to_settle(action_key)) > 0:
                return o.NotYet(_SETTLING, wait)  # it runs only once, so it must not look too soon
        if self.policy.external:
            return self._call_out(own, result)
        try:
            return own.commit_or_refuse(partial(self._act_in_transaction, result))
        except Exception:
            # The copy of a slow command may fail on the very rows that the first has committed.
            if recorded := own.recorded():
                return recorded
            raise

    def _in_doubt(self, key: str) -> bool:
        return self.policy.external and calls.doubts(key, using=self.using) > 0

    def _unless_in_doubt(self, recorded: o.Outcome, key: str) -> o.Outcome:
        return _UNKNOWN if isinstance(recorded, o.Absent) and self._in_doubt(key) else recorded

    def _left_to_settle(self, key: str) -> float:
        return options().settle.total_seconds() - calls.seconds_since(key, using=self.using)

    def _call_out(self, own: barrier.Barrier, result: object) -> o.Outcome:
        """The call is noted before it is made, since no record can commit together with it."""
        key, using = self.idempotency_key, self.using
        if self._in_doubt(key) and self._key_has_expired():
            return o.GaveUp(rules.EXPIRED)
        if not calls.begin(key, self.envelope.replyto, using=using):
            return o.Unreached()  # a copy of this command is being carried out, and will reply
        # An undo seals the record and then looks for calls, so one of the two sees the other.
        if recorded := own.recorded():
            calls.end(key, harmless=True, using=using)
            return self._unless_in_doubt(recorded, key)
        self.calling = own.began = True
        try:
            with publishing.holding(self):
                outcome = own.through_outages(partial(self._act, result))
        except BaseException as error:
            db.drop_broken_connections()
            outcome = failures.outcome_of(error)
        finally:
            self.calling = False
        if isinstance(outcome, o.Done):
            record = partial(self._record_success, own, outcome)
            return db.patiently(record, seconds=RECORDING_PATIENCE)
        return self._record_setback(own, outcome)

    def _record_success(self, own: barrier.Barrier, done: o.Done) -> o.Outcome:
        key, using, origin = self.idempotency_key, self.using, self.envelope.replyto
        found_nothing = self.service.is_undo and done == _FOUND_NOTHING
        with db.transaction(using):
            if calls.end(key, harmless=found_nothing, using=using) and found_nothing:
                done = _CANNOT_SAY  # an earlier call may have reversed it, and so left nothing
            sealed = records.overwrite(key, *barrier.stored(done), origin, using=using)
            if not found_nothing and (
                sealed or self._is_overdue() or calls.was_checked(key, using=using)
            ):
                reply_until_heard(self.envelope, done, using=using)
            if not (found_nothing and done == _FOUND_NOTHING):
                publishing.enqueue(self.outgoing, using=using)
        # A call that overlapped this one may have recorded more than that it found nothing.
        return (own.recorded() or done) if found_nothing else done

    def _record_setback(self, own: barrier.Barrier, outcome: o.Outcome) -> o.Outcome:
        key, using, command = self.idempotency_key, self.using, self.envelope
        setback = rules.judge(Tries(), outcome, self.policy.retry, calls=True, seed=key)
        with db.transaction(using):
            doubts = calls.end(key, harmless=not setback.doubt, using=using)
            if isinstance(outcome, o.Refused):
                if doubts:
                    return o.GaveUp(outcome.error)
                records.overwrite(key, *barrier.stored(outcome), command.replyto, using=using)
            elif isinstance(outcome, o.Unstorable) and (
                own.recorded() == o.Absent() or calls.was_checked(key, using=using)
            ):
                body, advice = db.as_json(command), lateness.UNREPORTABLE
                late = LateSuccess(key, self.owner, command.key, command.type, body, advice)
                lateness.report(late, using)
        return outcome

    def _key_has_expired(self) -> bool:
        now, command = db.now(self.using), self.envelope
        first_sent = (command.timestamp or now) - (command.keyage or 0)
        return rules.key_expired(Tries(doubt=True, key_used_at=first_sent), self.policy, now)

    def _is_overdue(self) -> bool:
        """Whether its saga may have stopped waiting. A clock that is ahead only costs a message."""
        waited = time.time() - (self.envelope.timestamp or time.time())
        ran = self.policy.timeout - self.time_left.total_seconds()
        return not self.time_left or max(waited, ran) > options().resend_after.total_seconds()

    def _act_in_transaction(self, result: object) -> o.Done:
        done = self._act(result)
        if self._is_overdue():
            reply_until_heard(self.envelope, done, using=self.using)
        return done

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
