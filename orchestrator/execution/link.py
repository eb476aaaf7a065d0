"""One link of a chain: claim a batch's jobs on one queue, run them, record, pass the sagas on."""

import logging
import secrets
import time
from collections.abc import Collection
from contextlib import suppress

from orchestrator.authoring import registry
from orchestrator.conf import options
from orchestrator.core import outcomes as o
from orchestrator.core.attempts import claimable
from orchestrator.core.effects import Keep
from orchestrator.core.triggers import Report
from orchestrator.execution import batching, claiming, results, transitions
from orchestrator.execution.attempt import Attempt
from orchestrator.execution.change import Change
from orchestrator.execution.dispatch import dispatch
from orchestrator.execution.executor import Execution
from orchestrator.running.crew import CLAIMING_SECONDS, RECORDING_PATIENCE, Crew, supervisors
from orchestrator.store import db, sagas, steps
from orchestrator.transport import sender

logger = logging.getLogger("orchestrator")

_CLAIMING_PATIENCE = 1.0

Finished = list[tuple[Attempt, o.Outcome]]

# By queue: how many sagas are worth reading, when the last link could not start all it read.
_appetites: dict[str, int] = {}
_backlogged: set[str] = set()


def run_link(queue: str, saga_ids: list[str], *, next_queue: str | None) -> list[str]:
    """Returns the sagas that go on to `next_queue`."""
    return supervisors.submit(lambda: Link(queue).run(saga_ids, next_queue)).result()


class Link:
    def __init__(self, queue: str) -> None:
        self._queue = queue
        self._crew = Crew[Attempt](on_timing=batching.note_timing, on_late=_report_late)
        self._claims_end_at = time.monotonic() + CLAIMING_SECONDS
        self._latest: dict[str, Change] = {}
        self._values: dict[str, results.Values] = {}
        self._holder = ""
        self._claimed_for: set[str] = set()
        self._backlog = False
        self._rang = False

    def run(self, saga_ids: list[str], next_queue: str | None) -> list[str]:
        if not saga_ids and any(d.plan.guarded for d in registry.runnable().values()):
            with suppress(*db.OUTAGES):
                dispatch(transitions.wake_gates())
        # Under a backlog, priority and age decide what runs next, whomever the message names.
        named = [] if self._queue in _backlogged else saga_ids
        changes = self._take(named, _appetites.get(self._queue, options().batch_size))
        renewal = options().lease.total_seconds() / 4
        renew_at = time.monotonic() + renewal
        while self._crew.unrecorded():
            dispatch(changes)
            db.return_pooled_connections()
            finished = self._crew.collect(until=renew_at)
            changes = self._record_all(finished) if finished else []
            if time.monotonic() >= renew_at:
                self._renew()
                renew_at = time.monotonic() + renewal
            changes += self._refill()
        return dispatch(changes, next_queue=next_queue)

    def _take(self, saga_ids: Collection[str], limit: int) -> list[Change]:
        """Claim for the named sagas, and top the batch up with others that are due here."""
        named = set(saga_ids)
        self._new_round()

        def more() -> list[sagas.Saga]:
            room = max(limit - len(named), 1)
            found = sagas.lock_ready(self._queue, registry.runnable(), besides=named, limit=room)
            self._backlog = len(found) >= room
            return found

        def commit() -> list[Change]:
            room = batching.Room(self._crew.unrecorded())
            named.update(self._claimed_for)
            return transitions.transact(named, lambda batch: self._claim(batch, room), more=more)

        try:
            changes = db.patiently(commit, seconds=_CLAIMING_PATIENCE)
        except db.OUTAGES:
            if not self._claimed_for:
                raise
            changes = db.patiently(commit, seconds=RECORDING_PATIENCE)
        started = self._start(changes)
        if started < len(changes) and self._left_behind(changes):
            _appetites[self._queue] = min(max(2 * started, 4), options().batch_size)
        elif self._backlog:
            _appetites[self._queue] = min(2 * limit, options().batch_size)
        self._backlog |= self._left_behind(changes)
        (_backlogged.add if self._backlog else _backlogged.discard)(self._queue)
        if self._backlog and any(change.events for change in changes) and not self._rang:
            self._rang = True
            sender.ring(self._queue, successor=True)
        return changes

    def _refill(self) -> list[Change]:
        """Put the threads of finished calls to work while slower calls go on."""
        in_flight = self._crew.unrecorded()
        if not (self._backlog and in_flight and time.monotonic() < self._claims_end_at):
            return []
        free = batching.Room(in_flight).free_calls
        if not 0 < free < options().concurrent_calls:
            return []
        with suppress(*db.OUTAGES):
            return self._take((), free)
        return []

    def _record_all(self, finished: Finished) -> list[Change]:
        """If one outcome cannot be recorded, that must not cost the others theirs."""
        try:
            return self._record(finished)
        except db.OUTAGES:
            raise
        except Exception:
            if len(finished) > 1:
                return [change for one in finished for change in self._record_all([one])]
            logger.exception("An outcome in saga %s cannot be recorded.", finished[0][0].saga.id)
            return []

    def _record(self, finished: Finished) -> list[Change]:
        reports: dict[str, list[Report]] = {}
        for attempt, outcome in finished:
            reports.setdefault(attempt.saga.id, []).append(_report(attempt, outcome))
        self._new_round()
        # What was handed back is for other workers, or it would only wait here again.
        handed_back = any(isinstance(outcome, o.Unreached) for _, outcome in finished)
        # Passing a gate must commit with the claim, which only the locked way can promise.
        guarded = {s for s in reports if self._latest[s].definition.plan.guarded}
        previous = [self._latest[saga_id] for saga_id in reports if saga_id not in guarded]

        def commit() -> list[Change]:
            room = batching.Room(self._crew.unrecorded())

            def steer(batch: list[Change]) -> None:
                for change in batch:
                    for report in reports.get(change.saga.id, ()):
                        change.apply(report)
                if not handed_back and time.monotonic() < self._claims_end_at:
                    self._claim(batch, room)

            return transitions.proceed(
                previous, steer, also=guarded | self._claimed_for - set(reports)
            )

        changes = db.patiently(commit, seconds=RECORDING_PATIENCE)
        self._start(changes)
        return changes

    def _claim(self, batch: list[Change], room: batching.Room) -> None:
        ready = [(c, job) for c in batch for job in claimable(c.state, self._queue, c.now)]
        self._claimed_for |= claiming.claim(batch, ready, room, self._holder)

    def _new_round(self) -> None:
        self._holder = secrets.token_urlsafe(9)
        # If a commit's reply is lost, the next try must find the claims that it may have made.
        self._claimed_for = set()

    def _start(self, changes: list[Change]) -> int:
        """Run the claims that committed."""
        attempts: list[Attempt] = []
        for change in changes:
            saga_id = change.saga.id
            self._latest[saga_id] = change
            values = self._values.get(saga_id) or self._values.setdefault(
                saga_id, results.Values(saga_id)
            )
            for effect in change.effects:
                if isinstance(effect, Keep):
                    values.known[effect.name] = effect.value
            claimed = (job for job in change.state.jobs.values() if job.holder == self._holder)
            attempts += [Execution(change, job, values) for job in claimed]
        with suppress(*db.OUTAGES):
            results.fetch((a.values, name) for a in attempts for name in a.likely_payloads())
        self._crew.start(attempts)
        return len(attempts)

    def _left_behind(self, changes: list[Change]) -> bool:
        return any(claimable(change.state, self._queue, change.now) for change in changes)

    def _renew(self) -> None:
        leases = [(a.saga.id, a.job.ref.id, a.job.holder or "") for a in self._crew.unrecorded()]
        if leases:
            with suppress(*db.OUTAGES):
                db.patiently(lambda: steps.renew(leases), seconds=0)


def _report(attempt: Attempt, outcome: o.Outcome) -> Report:
    return Report(attempt.job.ref, attempt.job.holder or "", outcome, attempt.took)


def _report_late(attempt: Attempt, outcome: o.Outcome) -> None:
    """Record the success of an attempt that was given up as timed out."""
    if not isinstance(outcome, o.Done | o.Unstorable):
        return
    steer = transitions.applying(attempt.saga.id, _report(attempt, outcome))
    try:
        dispatch(
            db.patiently(
                lambda: transitions.transact([attempt.saga.id], steer), seconds=RECORDING_PATIENCE
            )
        )
    except Exception:
        logger.critical(
            "The late success of %s could not be recorded.",
            attempt.key(attempt.job.ref),
            exc_info=True,
        )
