"""Running a saga's first step in the caller's own transaction, so that it can use the result."""

from django.db import transaction

from orchestrator.conf import options
from orchestrator.core.triggers import Claim, Report
from orchestrator.errors import DefinitionError
from orchestrator.execution import starts, transitions
from orchestrator.execution.change import Change
from orchestrator.execution.dispatch import dispatch
from orchestrator.execution.executor import Execution
from orchestrator.execution.results import Values
from orchestrator.store import db
from orchestrator.store.sagas import Saga
from orchestrator.store.transactions import Series

_HOLDER = "caller"


def start_with_first_step(draft: Change, *, using: str) -> tuple[Saga | None, Change]:
    """Returns the saga that already had the key, if any, and the new saga's latest change."""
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
            return first, draft
        attempt = Execution(draft, draft.state.jobs[job.ref.id], Values(draft.saga.id))
        attempt.begin()
        report = Report(job.ref, _HOLDER, attempt.run(Series()), attempt.took)
        if attempt.exit is not None:
            raise attempt.exit  # a worker outlives its steps, but this process is the caller's
        changes = transitions.proceed(
            [draft], transitions.applying(draft.saga.id, report), also=set()
        )
        db.after_commit(lambda: dispatch(changes), using=home)
    return None, next(change for change in changes if change.saga.id == draft.saga.id)
