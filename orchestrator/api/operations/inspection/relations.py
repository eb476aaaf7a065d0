"""A saga's ties to others: its locks, its parent and its children."""

from collections import Counter
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Case, Count, Q, QuerySet, When

from orchestrator.api.operations.inspection.snapshot import Snapshot
from orchestrator.core import lock_queue
from orchestrator.core.values import ENDED, NEEDS_PERSON
from orchestrator.models import ChildLock, LockRequest, SagaRun, SemanticLock
from orchestrator.store import ancestry

SHOWN = 20


@dataclass(frozen=True)
class Relative:
    id: UUID
    name: str
    key: str
    status: str
    failure_code: str


@dataclass(frozen=True)
class Lock:
    resource: str
    state: str  # awaited, lost or held
    holder: Relative | None = None  # if it is another saga
    step: str = ""  # that awaits it
    until: Relative | None = None  # the holder, or its ancestor, that must end first


@dataclass(frozen=True)
class Locks:
    shown: list[Lock]
    more: int


@dataclass(frozen=True)
class Children:
    """Those that need a person come first, and then the unfinished."""

    shown: list[Relative]
    counts: Counter[str]  # of all of them, by status

    @property
    def by_status(self) -> list[tuple[str, int]]:
        return self.counts.most_common()

    @property
    def more(self) -> int:
        return self.counts.total() - len(self.shown)


def locks(seen: Snapshot) -> Locks:
    if not (seen.state.asked_for_locks or seen.state.locks):
        return Locks([], 0)
    asked = LockRequest.objects.using(seen.database)
    asked = asked.filter(owner_id=seen.saga.root, saga_id=seen.saga.id)
    held, lost = _held(seen), seen.state.lost_locks
    first = list(held.order_by("resource")[:SHOWN])
    others = _by_id(seen, {str(lock.holder_id) for lock in first} - {seen.saga.id})
    shown = _awaited(seen, asked)
    shown += [Lock(name, "lost") for name in lost[:SHOWN]]
    shown += [Lock(lock.resource, "held", others.get(str(lock.holder_id))) for lock in first]
    return Locks(shown, asked.count() + len(lost) + held.count() - len(shown))


def _held(seen: Snapshot) -> QuerySet[SemanticLock]:
    """All of a root's family's locks. For a child, those that it took, inherited or runs under."""
    rows = SemanticLock.objects.using(seen.database).filter(saga_id=seen.saga.root)
    rows = rows.exclude(resource__in=seen.state.lost_locks)
    if seen.saga.id == seen.saga.root:
        return rows
    if seen.state.status in ENDED:
        return rows.none()
    taken = ChildLock.objects.using(seen.database).filter(saga_id=seen.saga.id).values("resource")
    return rows.filter(Q(resource__in=taken) | Q(resource__in=list(seen.state.locks)))


def _awaited(seen: Snapshot, asked: QuerySet[LockRequest]) -> list[Lock]:
    """Those with a holder in the way come first."""
    taken = SemanticLock.objects.using(seen.database).filter(resource__in=asked.values("resource"))
    holders = {lock.resource: (str(lock.holder_id), str(lock.saga_id)) for lock in taken}
    roots = {seen.saga.id: seen.saga.root} | dict(holders.values())
    paths = ancestry.paths(roots, using=seen.database)
    in_the_way = {
        name: (holder, last[-1])
        for name, (holder, _) in holders.items()
        if (last := lock_queue.blocker(paths[seen.saga.id], paths[holder]))
    }
    blocked_first = Case(When(resource__in=list(in_the_way), then=0), default=1)
    rows = list(asked.order_by(blocked_first, "resource").values_list("resource", "step")[:SHOWN])
    known = _by_id(seen, {saga for name, _ in rows for saga in in_the_way.get(name, ())})
    shown = []
    for name, step in rows:
        holder, until = in_the_way.get(name, ("", ""))
        shown.append(Lock(name, "awaited", known.get(holder), step, known.get(until)))
    return shown


def _by_id(seen: Snapshot, saga_ids: set[str]) -> dict[str, Relative]:
    return {str(each.id): each for each in _relatives(_sagas(seen).filter(id__in=saga_ids))}


def relative(seen: Snapshot, saga_id: str) -> Relative | None:
    return next(iter(_relatives(_sagas(seen).filter(id=saga_id))), None)


def children(seen: Snapshot) -> Children:
    if seen.definition is not None and not any(step.child for step in seen.plan.steps):
        return Children([], Counter())
    rows = _sagas(seen).filter(root_id=seen.saga.root, parent_id=seen.saga.id, pruned=False)
    order = Case(When(status__in=NEEDS_PERSON, then=0), When(status__in=ENDED, then=2), default=1)
    counts = dict(rows.values_list("status").annotate(Count("id")))
    return Children(_relatives(rows.order_by(order, "id")[:SHOWN]), Counter(counts))


def _sagas(seen: Snapshot) -> QuerySet[SagaRun]:
    return SagaRun.objects.using(seen.database)


def _relatives(rows: QuerySet[Any]) -> list[Relative]:
    return [
        Relative(*row) for row in rows.values_list("id", "name", "key", "status", "failure_code")
    ]
