"""The rows behind the overview's figures.

Each query begins at an index that leaves out what has ended.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.functions import Cast, Coalesce, Now

from orchestrator.api import pauses
from orchestrator.api.operations import finding
from orchestrator.authoring.names import storable
from orchestrator.conf import options
from orchestrator.core.records import HoldKind
from orchestrator.core.values import ENDED, NEEDS_PERSON
from orchestrator.models import (
    Incident,
    LockRequest,
    LockWait,
    Pause,
    SagaRun,
    SemanticLock,
    StepRun,
)
from orchestrator.store import ancestry


@dataclass(frozen=True)
class Case:
    """A saga that deserves a look."""

    saga: SagaRun
    step: str
    code: str
    since: datetime


def sagas_by_id(saga_ids: Iterable[UUID]) -> dict[UUID, SagaRun]:
    return {saga.id: saga for saga in _labelled().filter(id__in=set(saga_ids)).order_by()}


def _labelled() -> QuerySet[SagaRun]:
    """Each has a `label`: its key or, since a child's is made up by the engine, its root's."""
    root = SagaRun.objects.filter(id=OuterRef("root_id"), pruned=False).values("key")
    sagas = finding.matching().defer("input", "state")
    return sagas.annotate(label=Coalesce(Subquery(root), "key"))


def open_steps(
    *,
    name: str = "",
    step: str = "",
    op: str = "",
    status: str = "",
    queue: str = "",
    gate: str = "",
) -> QuerySet[StepRun]:
    """The oldest first. With a `queue`, only those that are due on it.

    The later looks of sagas that have ended show only at a `gate` or on a `queue`.
    """
    statuses = [each for each in finding.OPEN_STEPS if status in ("", each)]
    rows = StepRun.objects.using(options().database).order_by("since", "saga_id", "job")
    conditions = [
        Q(*(Q(status=each) for each in statuses), _connector=Q.OR) or Q(status__in=[]),
        step and Q(step=storable(step)),
        op and Q(op=storable(op)),
        gate and Q(status="held", holder=storable(gate)),
        queue
        and Q(status="ready", due_at__lte=Now(), queue__in=pauses.stored_queues(storable(queue))),
    ]
    rows = rows.filter(*filter(None, conditions))
    if not (gate or queue):
        ended = SagaRun.objects.filter(id=OuterRef("saga_id"), status__in=sorted(ENDED))
        rows = rows.filter(~Q(op__in=["undo", "check"]) | Q(status="parked") | ~Exists(ended))
    return rows.filter(shape__in=_shapes_named(name, rows)) if name else rows


def _shapes_named(name: str, rows: QuerySet[StepRun]) -> list[int]:
    """A shape has one name, so one saga of each is looked up, and not that of every row."""
    samples = rows.order_by().values("shape").annotate(one=Min(Cast("saga_id", TextField())))
    sagas = sagas_by_id(UUID(sample["one"]) for sample in samples)
    return [saga.shape for saga in sagas.values() if saga.name == name]


def pending(name: str, *, within: timedelta) -> int:
    """The statistics count a start only once its saga has left `pending`. These are the rest."""
    sagas = finding.matching(name=name, status="pending")
    return sagas.filter(created_at__gte=Now() - within).count()


def needing_a_person(limit: int) -> list[Case]:
    """Those that have waited longest."""
    stopped = _labelled().filter(status__in=sorted(NEEDS_PERSON))
    sagas = list(stopped.order_by("updated_at")[:limit])
    rows = open_steps(status="parked").filter(saga_id__in=[saga.id for saga in sagas])
    parked = {
        row.saga_id: row for row in rows.exclude(op="late").exclude(holder=HoldKind.UNCONFIRMED)
    }
    return [
        Case(saga, row.step, row.error.partition(":")[0], saga.updated_at)
        if (row := parked.get(saga.id))
        else Case(saga, saga.failure_step, saga.failure_code, saga.updated_at)
        for saga in sagas
    ]


def stuck(limit: int) -> tuple[int, list[Case]]:
    """How many there are, and the oldest, as the alert sweep last found them."""
    incidents = Incident.objects.using(options().database).filter(kind__in=finding.STUCK)
    oldest: dict[Any, Incident] = {}
    for incident in incidents.order_by("since")[: 2 * limit]:  # a saga may have one of each kind
        oldest.setdefault(incident.saga_id, incident)
    sagas = sagas_by_id(oldest)
    cases = [Case(sagas[id], i.step, i.code, i.since) for id, i in oldest.items() if id in sagas]
    return incidents.values("saga_id").distinct().count(), cases[:limit]


def locks(prefix: str = "") -> QuerySet[SemanticLock]:
    rows = SemanticLock.objects.using(options().database).order_by("resource")
    return rows.filter(resource__startswith=storable(prefix))


def lock_queue(
    held: Sequence[SemanticLock], *, first: int
) -> dict[str, tuple[int, list[LockRequest]]]:
    """For each lock with a queue, its length and its first places."""
    requests = LockRequest.objects.using(options().database)
    paths = ancestry.paths({str(lock.holder_id): str(lock.saga_id) for lock in held})
    holders = {lock.resource: paths[str(lock.holder_id)] for lock in held}
    lengths = requests.filter(resource__in=list(holders)).values_list("resource")

    def in_turn(resource: str) -> QuerySet[LockRequest]:
        # The lock goes up through its holder's ancestors, and serves each one's descendants.
        waits = LockWait.objects.filter(resource=resource, ticket=OuterRef("ticket"))
        nearest = [Exists(waits.filter(saga_id=saga)).desc() for saga in holders[resource][::-1]]
        return requests.filter(resource=resource).order_by(*nearest, "-holding", "rank", "ticket")

    return {
        resource: (length, list(in_turn(resource)[:first]))
        for resource, length in lengths.annotate(Count("id"))
    }


def lock_waiters(prefix: str = "") -> QuerySet[Any, Any]:
    """The longest wait first. Each has the `first` of the `locks` that it asked for together."""
    rows = LockRequest.objects.using(options().database)
    return (
        rows.filter(resource__startswith=storable(prefix))
        .values("ticket", "saga_id", "step")
        .annotate(first=Min("resource"), locks=Count("id"), since=Min("asked_at"))
        .order_by("ticket")
    )


def pauses_in_force() -> QuerySet[Pause]:
    return Pause.objects.using(options().database).filter(resumed_at=None).order_by("id")


def past_pauses() -> QuerySet[Pause]:
    return Pause.objects.using(options().database).exclude(resumed_at=None).order_by("-id")
