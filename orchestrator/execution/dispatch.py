"""Turns committed changes into messages."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

from orchestrator.authoring.definition import Definition
from orchestrator.core.values import Op
from orchestrator.execution.change import Change
from orchestrator.transport import sender

# Each message carries the rest of its chain, so a chain's total size grows with its square.
_LONGEST_CHAIN = 8

Route = tuple[str, ...]


def dispatch(changes: Iterable[Change], *, next_queue: str | None = None) -> list[str]:
    """Start chains for the jobs that became ready, but return the sagas due on `next_queue`."""
    batches: dict[Route, list[str]] = {}
    passed_on: list[str] = []
    for change in changes:
        queues = set()
        for job in change.newly_ready():
            if job.ready_at > change.now:
                sender.ring_later(job.queue, job.ready_at - change.saga.now())
            elif job.queue not in queues:
                queues.add(job.queue)
                if job.queue == next_queue:
                    passed_on.append(change.saga.id)
                else:
                    route = _route(change.definition, job.queue, job.ref.step, job.ref.op)
                    batches.setdefault(route, []).append(change.saga.id)
    for route, saga_ids in batches.items():
        sender.send(route, saga_ids)
    return passed_on


@lru_cache(maxsize=4096)
def _route(definition: Definition, queue: str, step: str, op: Op) -> Route:
    """The queues that the plan predicts from this job on."""
    plan = definition.plan
    if op is Op.UNDO:
        earlier = plan.ancestors[step]
        ahead = [s.undo.queue for s in reversed(plan.steps) if s.undo and s.name in earlier]
    else:
        ahead = [s.policy.queue for s in plan.steps if step in plan.ancestors[s.name]]
    return tuple(name for name, _ in groupby([queue, *ahead]))[:_LONGEST_CHAIN]
