"""Running a saga's steps in the process that starts it."""

import logging
import time
from concurrent.futures import wait

from django.db import transaction

from orchestrator.conf import options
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


def carry_out(changes: list[Change], *, saga_id: str, seconds: float) -> Change:
    """Run one saga's jobs, whatever their queues, and return its latest change.

    An attempt that outlasts `seconds` goes on in the background. All else is left to the workers.
    """
    latest = {change.saga.id: change for change in changes}

    def may_claim(change: Change) -> list[Job]:
        jobs = change.state.jobs.values() if change.saga.id == saga_id else ()
        return [job for job in jobs if job.ready and job.ready_at <= change.now]

    def note(written: list[Change]) -> None:
        latest.update((change.saga.id, change) for change in written)
        dispatch(written)

    def run() -> None:
        first = latest[saga_id]
        dispatch(change for change in changes if change is not first)
        try:
            taken = shift.take_over([first])
            for change in taken:
                if change.saga.id == saga_id:
                    change.earlier = first.earlier + first.events + change.earlier
            note(taken)
            while shift.crew.unrecorded():
                note(shift.work())
        except Exception as error:
            logger.warning("Saga %s is left to the workers: %r", saga_id, error)

    shift = Shift(may_claim)
    shift.claims_end_at = time.monotonic() + seconds
    wait([supervisors.submit(run)], timeout=seconds)
    return latest[saga_id]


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
