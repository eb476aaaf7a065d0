"""A subscriber's side: store a batch, acknowledge it, and work through what is due."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from hashlib import sha256

from msgspec.structs import replace

from orchestrator.authoring import subscribers
from orchestrator.authoring.names import storable
from orchestrator.authoring.subscribers import Subscription
from orchestrator.conf import options
from orchestrator.core import outcomes as o
from orchestrator.core import tries as rules
from orchestrator.core.values import Failure
from orchestrator.messaging import admission, lateness, relay
from orchestrator.messaging.handling import ENVELOPE, UNREADABLE, Handling, prepares
from orchestrator.running import barrier, failures
from orchestrator.running.crew import CLAIMING_SECONDS, RECORDING_PATIENCE, Crew
from orchestrator.running.leases import Renewal, new_holder
from orchestrator.store import db, inboxes, records
from orchestrator.transport import sender, wire
from orchestrator.transport.chains import broker_queue

logger = logging.getLogger("orchestrator")

# During a deploy, another worker may have the handler that this one lacks.
_UNKNOWN_TYPE_PATIENCE = timedelta(minutes=10)
_GATES_OUT_OF_REACH = 1.0  # seconds until it tries them again
_MALFORMED = ""  # the type of what is no CloudEvent

Finished = list[tuple[Handling, o.Outcome]]


def receive(batch: wire.Batch) -> None:
    if (subscription := store(batch)) is not None:
        Consumer(subscription).run()


def store(batch: wire.Batch) -> Subscription | None:
    if (subscription := subscribers.known().get(batch.subscriber)) is None:
        logger.warning("Events wait for the subscriber %r, which is not here.", batch.subscriber)
        return None
    name, using = subscription.name, subscription.db
    rows = [_row(name, bytes(event).decode()) for event in batch.events]

    def commit() -> None:
        with db.transaction(using):
            inboxes.serialize(name, using=using)
            inboxes.add(name, rows, using=using)
            inboxes.advance(name, {key for _, key, _, _ in rows}, using=using)

    db.patiently(commit, seconds=0)
    if batch.receipt is not None:
        # Unacknowledged, it is sent again and dropped as a repeat.
        with suppress(sender.Unreachable):
            relay.acknowledge(batch.receipt)
    return subscription


def _row(subscriber: str, text: str) -> tuple[str, str, str, str]:
    try:
        event = ENVELOPE.decode(text)
    except UNREADABLE:
        record = _record(subscriber, text)
        return record, record, _MALFORMED, storable(text)
    return _record(subscriber, f"{event.source}\x00{event.id}"), event.key, event.type, text


def _record(subscriber: str, identity: str) -> str:
    return f"{records.EVENT_PREFIX}{subscriber}:{sha256(identity.encode()).hexdigest()[:32]}"


def ring(subscription: Subscription) -> None:
    queue = broker_queue(subscription.queue)
    if sender.has_room(queue):
        sender.post(wire.UPKEEP_TASK, queue, db.as_json(wire.Consume(subscription.name)))


class Consumer:
    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self._using = subscription.db
        self._crew = Crew[Handling](on_late=self._finish_late)
        self._claims_end_at = time.monotonic() + CLAIMING_SECONDS

    def run(self, *, called: bool = False) -> None:
        if called:
            # Even with no guards: a deploy may have removed those that held its events.
            with _despite_outage():
                admission.wake_gates(admission.home_of(self._subscription))
                admission.answer_calls(self._subscription)
        self._turn([], patience=0)
        renewal = Renewal()
        while self._crew.unrecorded():
            db.return_pooled_connections()
            finished = self._crew.collect(until=renewal.at)
            if renewal.comes_round() or finished:
                self._turn(finished, patience=RECORDING_PATIENCE)

    def _turn(self, finished: Finished, *, patience: float) -> None:
        running = self._crew.unrecorded()
        handed_back = any(isinstance(outcome, o.Unreached) for _, outcome in finished)
        claiming = not (running or handed_back) and time.monotonic() < self._claims_end_at
        self.tend_gates(finished, running)
        claimed, more = db.patiently(
            lambda: self.commit_turn(finished, running, claiming=claiming), seconds=patience
        )
        self._crew.start(claimed)
        if more:
            with suppress(sender.Unreachable):  # the sweep rings too
                ring(self._subscription)

    def tend_gates(self, finished: Finished, running: list[Handling]) -> None:
        """Places that an outage keeps it from giving up are freed when their leases end."""
        if (subscription := self._subscription).guarded and (finished or running):
            with _despite_outage():
                admission.leave(subscription, [(w.row, w.health(end)) for w, end in finished])
                admission.renew(subscription, [work.row for work in running])
                admission.answer_calls(subscription)

    def commit_turn(
        self, finished: Finished, running: list[Handling], *, claiming: bool
    ) -> tuple[list[Handling], bool]:
        """Record outcomes, renew the leases of what is still running, and claim more."""
        name, lease = self._subscription.name, options().lease.total_seconds()
        with db.transaction(self._using):
            inboxes.serialize(name, using=self._using)
            self._remove([work.row for work, outcome in finished if isinstance(outcome, o.Done)])
            updates = [_leased(work.row, work.row.holder, lease) for work in running]
            for work, outcome in finished:
                if not isinstance(outcome, o.Done):
                    updates += self._concluded(work.row, outcome)
            inboxes.update(updates, using=self._using)
            if claiming:
                return self._claim(lease)
            return [], bool(finished and inboxes.subscribers_due([name], using=self._using))

    def _claim(self, lease: float) -> tuple[list[Handling], bool]:
        """Also returns whether it left some for other workers."""
        subscription, limit = self._subscription, relay.LINES_AT_ONCE
        due = inboxes.due(
            subscription.name,
            [*subscription.routes, _MALFORMED],
            patience=_UNKNOWN_TYPE_PATIENCE,
            limit=limit,
            using=self._using,
        )
        updates, ready = [], []
        for row in due:
            if row.type not in subscription.routes:
                updates.append(self._parked(row, _why_unhandled(row)))
            elif row.status == "running":
                updates += self._concluded(row, o.Lost())
            else:
                ready.append(row)
        chosen, holder, probes = self._choose(ready), new_holder(), set[int]()
        waiting: list[inboxes.Update] = []
        if subscription.guarded:
            chosen, probes, waiting = self._admit(ready, chosen, holder)
        more = len(due) >= limit or len(chosen) + len(waiting) < len(due)
        calls = any(subscription.routes[row.type].policy.external for row in chosen)
        now, claimed = db.now(self._using) if calls else 0.0, []
        for row in chosen:
            tries = rules.begin(row.tries, now=now, shared=len(chosen) > 1, probe=row.id in probes)
            tries = replace(tries, held_since=0.0)
            updates.append(_leased(replace(row, tries=tries), holder, lease))
            row = replace(row, tries=tries, holder=holder)
            claimed.append(Handling(subscription, subscription.routes[row.type], row))
        inboxes.update(updates + waiting, using=self._using)
        return claimed, more

    def _admit(
        self, ready: list[inboxes.Row], chosen: list[inboxes.Row], holder: str
    ) -> tuple[list[inboxes.Row], set[int], list[inboxes.Update]]:
        """The chosen that may run, the ids of the probes among them, and those that must wait."""
        guarded = [row for row in ready if admission.rules_for(self._subscription, row)]
        if not guarded:
            return chosen, set(), []
        try:
            found = admission.admit(self._subscription, guarded, {r.id for r in chosen}, holder)
            waiting = [inboxes.Update(row.id, row.holder, "held", row.tries) for row in found.held]
        except db.OUTAGES:
            if admission.home_of(self._subscription) == self._using:
                raise
            db.drop_broken_connections()
            found, pause = admission.Admission(), _GATES_OUT_OF_REACH
            waiting = [inboxes.Update(r.id, r.holder, "ready", r.tries, pause) for r in guarded]
        barred = {update.id for update in waiting}
        return [row for row in chosen if row.id not in barred], found.probes, waiting

    def _choose(self, ready: list[inboxes.Row]) -> list[inboxes.Row]:
        """One that was lost in a batch runs by itself, so that a crash is surely its fault."""
        if alone := next((row for row in ready if row.tries.alone), None):
            return [alone]
        routes = self._subscription.routes
        calls = [row for row in ready if routes[row.type].policy.external]
        local = [row for row in ready if not routes[row.type].policy.external]
        return local + calls[: min(options().concurrent_calls, options().connected_calls)]

    def _concluded(self, row: inboxes.Row, outcome: o.Outcome) -> list[inboxes.Update]:
        route = self._subscription.routes[row.type]
        if isinstance(outcome, o.Unreached | o.Planned):
            tries = rules.hand_back(row.tries)
            if isinstance(outcome, o.Planned):
                tries = replace(tries, limit_keys=outcome.limit_keys)
            return [inboxes.Update(row.id, row.holder, "ready", tries)]  # it keeps its place
        handled = row.tries.spent is None  # or else its @failed method ran, with its own budget
        calls = route.policy.external and handled and not prepares(route, row.tries)
        setback = rules.judge(row.tries, outcome, route.policy.retry, calls=calls, seed=row.record)
        tries = rules.after(row.tries, setback)
        if setback.pause is not None:
            return [inboxes.Update(row.id, row.holder, "ready", tries, setback.pause)]
        if records.read(row.record, using=self._using):
            self._remove([row])  # its last attempt committed unheard
            return []
        if route.handler.takes_any_failure and handled and not isinstance(outcome, o.Refused):
            tries = replace(tries, attempts=0, spent=setback.error)
            return [inboxes.Update(row.id, row.holder, "ready", tries, 0.0)]
        return [self._parked(replace(row, tries=tries), setback.error)]

    def _parked(self, row: inboxes.Row, error: Failure) -> inboxes.Update:
        logger.error(
            "The event %r with the key %r is a dead letter of %s (%r).",
            *(row.type, row.key, row.subscriber, error.code),
        )
        return inboxes.Update(row.id, row.holder, "dead", replace(row.tries, error=error))

    def _remove(self, rows: list[inboxes.Row]) -> None:
        removed = inboxes.remove([row.id for row in rows], using=self._using)
        for row in rows:
            if (tries := removed.get(row.id)) and self._overtook_failure(row, tries):
                lateness.of_handler(row, lateness.DURING_FAILURE, using=self._using)
        inboxes.advance(self._subscription.name, {row.key for row in rows}, using=self._using)

    def _overtook_failure(self, row: inboxes.Row, tries: inboxes.HandlerTries) -> bool:
        """Whether a call's success was recorded after its @failed method had begun."""
        begun = tries.doubt and tries.spent is not None and tries.attempts > 0
        return begun and records.read(row.record, using=self._using) == barrier.stored(o.Done())

    def _finish_late(self, work: Handling, outcome: o.Outcome) -> None:
        """An attempt that was given up as timed out has committed after all."""
        if isinstance(outcome, o.Done):
            with suppress(*db.OUTAGES), db.transaction(self._using):
                inboxes.serialize(work.owner, using=self._using)
                self._remove([work.row])


@contextmanager
def _despite_outage() -> Iterator[None]:
    """The gates' database must not hold up an inbox in another."""
    try:
        yield
    except db.OUTAGES as error:
        db.drop_broken_connections()
        logger.warning("The database of the breakers and limits is out of reach: %s", error)


def _leased(row: inboxes.Row, holder: str, lease: float) -> inboxes.Update:
    return inboxes.Update(row.id, row.holder, "running", row.tries, lease, holder)


def _why_unhandled(row: inboxes.Row) -> Failure:
    try:
        ENVELOPE.decode(row.body)
    except UNREADABLE as error:
        return failures.failure("invalid_event", f"it is no CloudEvent: {error}")
    return Failure("no_handler", f"no worker has a handler for {row.type!r}")
