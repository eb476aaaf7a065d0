"""What the admin reads besides its lists. Each query goes by an index and returns few rows."""

from uuid import UUID

from django.db.models import Case, Count, Min, OuterRef, Q, QuerySet, Subquery, When, Window
from django.db.models.functions import RowNumber

from orchestrator.conf import options
from orchestrator.models import LockRequest, SemanticLock, StepRun


def step_rows(saga_id: UUID, *, per_step: int) -> list[StepRun]:
    """Of each action and undo, the items that most need a look, with `total` for all its items."""
    group = ["step", "op"]
    urgent = [Q(status="parked"), Q(status="failed"), ~Q(error=""), Q(status="running")]
    first: list[Case | str] = [*(Case(When(q, then=0), default=1) for q in urgent), "item"]
    return list(
        StepRun.objects.using(options().database)
        .filter(saga_id=saga_id)
        .exclude(op="prepare", status="succeeded", error="")
        .annotate(
            place=Window(RowNumber(), partition_by=group, order_by=first),
            total=Window(Count("job"), partition_by=group),
            began=Window(Min("queued_at"), partition_by=group),
        )
        .filter(place__lte=per_step)
        .order_by("began", "step", "op", "item", "job")
    )


def locks_held(saga_id: UUID) -> QuerySet[SemanticLock]:
    rows = SemanticLock.objects.using(options().database)
    return rows.filter(saga_id=saga_id).order_by("resource")


def locks_awaited(saga_id: UUID) -> QuerySet[LockRequest]:
    """Each with the id of its `holder`, if it has one."""
    holders = SemanticLock.objects.filter(resource=OuterRef("resource")).values("saga_id")
    rows = LockRequest.objects.using(options().database).filter(owner_id=saga_id)
    return rows.annotate(holder=Subquery(holders)).order_by("resource")
