"""One attempt of a subscriber at one event."""

from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from orchestrator.authoring.evaluating import limit_keys
from orchestrator.authoring.subscribers import Route, Subscription
from orchestrator.conf import options
from orchestrator.core import outcomes as o
from orchestrator.core import tries as rules
from orchestrator.core.plan import Policy
from orchestrator.core.values import Failure
from orchestrator.errors import Rejected
from orchestrator.messaging import lateness, publishing
from orchestrator.messaging.context import MessageContext, MessageWork
from orchestrator.running import failures
from orchestrator.running.barrier import Barrier
from orchestrator.running.crew import RECORDING_PATIENCE
from orchestrator.store import db, inboxes
from orchestrator.store.transactions import Series
from orchestrator.transport import wire

ENVELOPE = msgspec.json.Decoder(wire.Envelope, strict=False)  # CloudEvents allows "1" for 1
UNREADABLE = (msgspec.MsgspecError, ValueError, TypeError, ArithmeticError, RecursionError)
_GIVEN_UP = o.Done('"given up"')  # the record of a `@refused` or `@failed` method


def prepares(route: Route, tries: inboxes.HandlerTries) -> bool:
    """Whether the next attempt only works out the keys of the handler's limits."""
    return bool(route.limits) and tries.spent is None and route.lacks_keys(tries.limit_keys)


def _policy(route: Route, tries: inboxes.HandlerTries) -> Policy:
    return (
        replace(route.policy, db=None, external=False) if prepares(route, tries) else route.policy
    )


class Handling(MessageWork):
    kind = "subscriber"

    def __init__(self, subscription: Subscription, route: Route, row: inboxes.Row) -> None:
        self.subscription = subscription
        self.route = route
        self.row = row
        self.envelope = ENVELOPE.decode(row.body)
        self.policy = _policy(route, row.tries)
        self.owner = subscription.name
        self.method = route.handler.method.__name__
        self.take(self.envelope)
        self.number = row.tries.attempts
        self.idempotency_key = row.record
        self._ran = False

    def execute(self, series: Series) -> o.Outcome:
        depth, limit = self.envelope.lineage.depth, options().max_event_depth
        # A person's replay lets it through. If it is a cycle, the next event stops again.
        if depth > limit and self.row.tries.executions == 1:
            why = f"{depth} events led here, each caused by the last, and the limit is {limit}"
            return o.Refused(Failure("event_cycle", why))
        try:
            event = self.event()
        except UNREADABLE as error:
            return o.Refused(failures.failure("invalid_event", error))
        if prepares(self.route, self.row.tries):
            return o.Planned(limit_keys=limit_keys(self.route.limits, self.subscription.cls(self)))
        barrier = Barrier(self, series, key=self.row.record, using=self.subscription.db)
        return barrier.through_outages(partial(self._handle, barrier, event))

    def health(self, outcome: o.Outcome) -> bool | None:
        """What it tells a breaker. One that never got to the handler had no answer."""
        healthy = rules.shows_health(outcome)
        return None if healthy and not self._ran else healthy

    def event(self) -> object:
        return self.route.codec.load(bytes(self.envelope.data).decode())

    def _handle(self, barrier: Barrier, event: object) -> o.Outcome:
        tries, handler, using = self.row.tries, self.route.handler, self.subscription.db
        if tries.executions > 1 and barrier.recorded():
            return o.Done()
        if tries.spent is not None and self.route.on_refusal is not None:
            return self._give_up(barrier, event, tries.spent)
        if tries.may_act and rules.key_expired(tries, self.policy, db.now(using)):
            return o.Expired()
        self._ran = True
        try:
            if self.policy.external:
                barrier.began = True
                with publishing.holding(self):
                    self.invoke(handler.method, self.subscription.cls(self), event)
                # Past its timeout, no retry may be left to find this success again.
                patience = 0 if self.time_left else RECORDING_PATIENCE
                db.patiently(partial(self._record_call, barrier), seconds=patience)
            else:
                barrier.commit(partial(self._call, handler.method, event))
        except Rejected as refusal:
            if self.route.on_refusal is None:
                raise
            return self._give_up(barrier, self.event(), failures.refusal(refusal))
        return o.Done()

    def _call(self, method: Any, *arguments: object) -> o.Done:
        self.invoke(method, self.subscription.cls(self), *arguments)
        return o.Done()

    def _give_up(self, barrier: Barrier, event: object, failure: Failure) -> o.Done:
        def handle_failure() -> o.Done:
            self._call(self.route.on_refusal, event, failure)
            return _GIVEN_UP

        if barrier.commit(handle_failure) == o.Done() and self.policy.external:
            lateness.of_handler(self.row, lateness.DURING_FAILURE, using=self.subscription.db)
        return o.Done()

    def _record_call(self, barrier: Barrier) -> None:
        if (recorded := barrier.commit(self._publish_held)) != o.Done():
            advice = lateness.AFTER_FAILURE if recorded == _GIVEN_UP else lateness.AFTER_DISCARD
            lateness.of_handler(self.row, advice, using=self.subscription.db)

    def _publish_held(self) -> o.Done:
        publishing.enqueue(self.outgoing, using=self.subscription.db)
        return o.Done()


class EventContext(MessageContext):
    _work: Handling

    @property
    def event(self) -> Any:
        """The event itself, for a limit's `key`."""
        return self._work.event()
