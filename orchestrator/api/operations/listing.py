"""A page of the sagas that a filter matches."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Case, Exists, F, OuterRef, QuerySet, Subquery, When

from orchestrator.api.operations import endings, finding
from orchestrator.core import ledger
from orchestrator.core.state import Phase, State
from orchestrator.core.values import ENDED, Op
from orchestrator.models import SagaRun
from orchestrator.store.sagas import decode_state

COUNTED = 10_000


@dataclass(frozen=True)
class Page:
    ids: list[UUID]
    count: int  # of all that match, up to COUNTED
    capped: bool
    older: UUID | None  # the `before` of the next page


def page(found: QuerySet[SagaRun], *, size: int, before: UUID | None = None) -> Page:
    """Newest first."""
    some = found.order_by().values("id")[: COUNTED + 1]
    count = some.count()
    # To find a few rows in order, Postgres may walk the whole table by id. Behind a LIMIT the
    # filter goes by its own index, and only those rows are sorted.
    rest = found if count > COUNTED else SagaRun.objects.using(found.db).filter(id__in=some)
    rest = rest.filter(id__lt=before) if before else rest
    ids = list(rest.order_by("-id").values_list("id", flat=True)[: size + 1]) if count else []
    older = ids[size - 1] if len(ids) > size else None
    return Page(ids[:size], min(count, COUNTED), count > COUNTED, older)


def annotated(sagas: QuerySet[SagaRun]) -> QuerySet[Any]:
    """Each has the time of its `ending`, and whether it has an `unconfirmed` action."""
    unconfirmed = Exists(finding.unconfirmed().filter(saga_id=OuterRef("id")))
    return sagas.annotate(ending=endings.time_of_ending(), unconfirmed=unconfirmed)


def rows(ids: list[UUID], *, using: str) -> list[Any]:
    """Each saga has its root's key as `root_key`, and the steps that it is `at`."""
    root = SagaRun.objects.filter(id=OuterRef("root_id")).values("key")
    found: list[Any] = list(
        annotated(SagaRun.objects.using(using))
        .filter(id__in=ids)
        .defer("input", "state")
        .annotate(
            root_key=Subquery(root),
            open_state=Case(When(status__in=ENDED, then=None), default=F("state")),
        )
        .order_by("-id")
    )
    for saga in found:
        saga.at = _at(decode_state(saga.open_state, saga.shape)) if saga.open_state else []
    return found


def _at(state: State) -> list[str]:
    refs = [job.ref for job in state.jobs.values() if not ledger.is_watch(state, job.ref)]
    refs += [hold.job for hold in state.holds if hold.blocks]
    working = (f"undo of {ref.step}" if ref.op is Op.UNDO else ref.step for ref in refs)
    locking = (name for name, step in state.steps.items() if step.phase is Phase.LOCKING)
    return list(dict.fromkeys([*working, *(() if state.failure else locking), *state.seen[-1:]]))
