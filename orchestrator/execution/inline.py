"""Running a saga's steps in the process that starts it."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import Context

from django.db import transaction

from orchestrator.conf import in_database, options
from orchestrator.core.events import Event
from orchestrator.core.jobs import claimable
from orchestrator.core.state import Job
from orchestrator.core.triggers import Claim, Report
from orchestrator.errors import DefinitionError
from orchestrator.execution import starts, transitions
from orchestrator.execution.change import Change
from orchestrator.execution.dispatch import dispatch
from orchestrator.execution.executor import Execution
from orchestrator.execution.results import Values
from orchestrator.execution.shift import Shift
from orchestrator.running.crew import supervisors
from orchestrator.store import db
from orchestrator.store.sagas import Saga
from orchestrator.store.transactions import Series

logger = logging.getLogger("orchestrator")

_HOLDER = "caller"
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.1
# In an outage every start fails, and each must not leave a thread behind to wait for its end.
_handing_back = threading.Semaphore(32)

# An exit in mid-call would leave a step in doubt. Python shuts its thread pools down, which async
# steps need, before it runs `atexit` or joins threads; only this hook of theirs comes earlier.
_outlasting: set[Future[None]] = set()
threading._register_atexit(lambda: wait(_outlasting.copy()))  # type: ignore[attr-defined]
os.register_at_fork(after_in_child=_outlasting.clear)


class Caller:
    """Runs one new saga's jobs, whatever their queues. All else is left to the workers."""

    def __init__(self, draft: Change, seconds: float) -> None:
        self._latest = draft
        self._saga_id = draft.saga.id
        self._seconds = seconds
        self._shift = Shift(self._may_claim)

    @contextmanager
    def claiming_ahead(self) -> Iterator[None]:
        """Save a commit, if the draft is about to be stored by a statement that commits itself.

        In a transaction the lease could run out, or a cancel arrive, before the commit.
        """
        if self._latest.definition.plan.guarded or not db.commits_at_once(options().database):
            yield
            return
        self._shift.claim_ahead(self._latest)
        try:
            yield
        except db.OUTAGES:
            # If only the reply was lost, the claim would expire as an attempt that may have run.
            if _handing_back.acquire(blocking=False):
                supervisors.submit(self._hand_back)
            raise

    def carry_out(self, committed: list[Change]) -> Change:
        """Returns the saga's latest change. An attempt may outlast the call."""
        self._latest = first = next(c for c in committed if c.saga.id == self._saga_id)
        self._shift.claims_end_at = time.monotonic() + self._seconds
        dispatch(change for change in committed if change is not first)
        # Like a worker's, the steps must not see the caller's time zone, language or the like.
        running = Context().run(self._begin, options().database)
        if wait([running], timeout=self._seconds).not_done:
            _outlasting.add(running)
            running.add_done_callback(_outlasting.discard)
            # The hook has run already if this thread has outlived the main one.
            threading.Thread(target=wait, args=([running],), daemon=False).start()
        return self._latest

    def _begin(self, home: str) -> Future[None]:
        with in_database(home):
            return supervisors.submit(self._run)

    def _hand_back(self) -> None:
        try:
            dispatch(self._shift.hand_back(self._latest))
        except Exception as error:
            logger.warning("Saga %s is left to the workers: %r", self._saga_id, error)
        finally:
            _handing_back.release()

    def _run(self) -> None:
        try:
            first, pause = self._latest, _SHORTEST_PAUSE
            self._work_off(undispatched=first.earlier + first.events)
            while self._is_under_way() and time.monotonic() + pause < self._shift.claims_end_at:
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
                self._work_off(undispatched=[])
        except Exception as error:
            logger.warning("Saga %s is left to the workers: %r", self._saga_id, error)

    def _work_off(self, *, undispatched: list[Event]) -> None:
        taken = self._shift.take_over([self._latest])
        for change in taken:
            if change.saga.id == self._saga_id:
                change.earlier = undispatched + change.earlier
        self._note(taken)
        while self._shift.crew.unrecorded():
            self._note(self._shift.work())

    def _is_under_way(self) -> bool:
        """A busy worker may have taken a job first, and the caller wants the outcome anyway."""
        running = (job.holder and not job.sent for job in self._latest.state.jobs.values())
        return any(running) or bool(self._may_claim(self._latest))

    def _note(self, written: list[Change]) -> None:
        self._latest = next((c for c in written if c.saga.id == self._saga_id), self._latest)
        dispatch(written)

    def _may_claim(self, change: Change) -> list[Job]:
        return claimable(change.state, change.now) if change.saga.id == self._saga_id else []


def start_with_first_step(draft: Change, *, using: str, then: starts.Then) -> Saga | Change:
    """Run the first step in the caller's own transaction, so that it can use the result.

    Returns the saga that already had the key, or else the new saga's latest change.
    """
    home, plan = options().database, draft.definition.plan
    job = next(iter(draft.state.jobs.values()), None)
    policy = plan.policy(job.ref) if job else None
    if job is None or policy is None or policy.db != home or policy.guards or using != home:
        raise DefinitionError(
            f"{plan}: first_step_now=True needs a start in {home!r} and a first step with "
            f"db={home!r} that has no locks, when, for_each, breaker or limits."
        )
    draft.apply(Claim(job.ref, _HOLDER))
    # Nobody else can see the saga's row before this commits, so nobody can wait for the step.
    with transaction.atomic(using=home):
        if first := starts.create(draft):
            return first
        attempt = Execution(draft, draft.state.jobs[job.ref.id], Values(draft.saga.id))
        attempt.begin()
        report = Report(job.ref, _HOLDER, attempt.run(Series()), attempt.took)
        if attempt.exit is not None:
            raise attempt.exit  # a worker outlives its steps, but this process is the caller's
        changes = transitions.proceed(
            [draft], transitions.applying(draft.saga.id, report), also=set()
        )
        db.after_commit(lambda: then(changes), using=home)
    return next(change for change in changes if change.saga.id == draft.saga.id)
