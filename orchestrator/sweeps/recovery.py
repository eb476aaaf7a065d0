"""Gets stuck sagas moving: lost messages, dead workers, missed deadlines, unread notices."""

from collections import Counter

from orchestrator.authoring import registry
from orchestrator.conf import options
from orchestrator.core.outcomes import Lost
from orchestrator.core.triggers import Report
from orchestrator.execution import relay, transitions
from orchestrator.execution.change import Change
from orchestrator.execution.dispatch import dispatch
from orchestrator.store import notices, sagas, steps
from orchestrator.sweeps.passes import LIMIT, each_service_database, in_batches
from orchestrator.transport import sender


def recover(*, dry_run: bool = False) -> Counter[str]:
    shapes = registry.runnable()
    expired = steps.expired(shapes, limit=LIMIT)
    overdue = sagas.due(shapes, limit=LIMIT)
    addressed = notices.addressees(shapes, limit=LIMIT)
    queues = steps.queues_with_due_work()
    found = Counter(
        expired_leases=len(expired),
        due_timers=len(overdue),
        unread_notices=len(addressed),
        queues_with_due_work=len(queues),
    )
    if not dry_run:
        for queue in queues:
            sender.ring(queue)
        take_over(expired)
        for batch in in_batches({*overdue, *addressed}, options().batch_size):
            dispatch(transitions.transact(batch))
    return found + each_service_database(
        lambda using: Counter(
            outbox_messages=relay.relay_pending(using, limit=LIMIT, dry_run=dry_run)
        )
    )


def take_over(leases: list[tuple[str, str, str]]) -> None:
    # Each report names the holder that was read, so it is void if the job has moved on since.
    holders = {(saga_id, job_id): holder for saga_id, job_id, holder in leases}

    def steer(batch: list[Change]) -> None:
        for change in batch:
            for job_id, job in change.state.jobs.items():
                if holder := holders.get((change.saga.id, job_id)):
                    change.apply(Report(job.ref, holder, Lost()))

    for batch in in_batches({saga_id for saga_id, _ in holders}, options().batch_size):
        dispatch(transitions.transact(batch, steer))
