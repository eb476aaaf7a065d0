"""Finding stored sagas, for the admin and the commands."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.db.models.lookups import GreaterThanOrEqual

from orchestrator.api.operations import endings
from orchestrator.authoring.names import storable
from orchestrator.conf import options
from orchestrator.core.records import HoldKind
from orchestrator.core.values import ENDED, NEEDS_PERSON, Status
from orchestrator.errors import InvalidInput
from orchestrator.models import Incident, SagaRun, StepRun
from orchestrator.store import aftermath, census, groups, homes, ids

OPEN_STEPS = ("ready", "running", "held", "sent", "waiting", "parked")
#: What `status` accepts besides the statuses themselves.
CONDITIONS = ("needs_person", "late_signal", "unconfirmed", "stuck", "paused", "unfinished")

#: The kinds of incident that make a saga "stuck".
STUCK = ("stuck", "compensating_too_long")

_MOST_CAUSES = 500
_MOST_IDS = 2000
_NONE = Q(id__in=[])


def matching(
    *,
    search: str = "",
    name: str = "",
    version: int | None = None,
    status: str = "",
    step: str = "",
    error_code: str = "",
    older_than: timedelta | None = None,
    newer_than: timedelta | None = None,
    ended_within: timedelta | None = None,
) -> QuerySet[SagaRun]:
    """Newest first. `step` is one that a saga is at, or that made it fail.

    `error_code` is that of its failure, or of an action or undo that needs a person.
    """
    found = SagaRun.objects.using(options().database).filter(pruned=False).order_by("-id")
    may_have_failed = status != Status.COMPLETED  # Postgres would have to read them all to see that
    conditions = [
        search and searching(search),
        status and _status(status),
        (name or version is not None or status in ENDED) and _kind(storable(name), version, status),
        step and _at_step(storable(step), may_have_failed=may_have_failed),
        error_code and _with_code(storable(error_code), may_have_failed=may_have_failed),
        older_than is not None and Q(id__lt=_first_id(older_than)),
        newer_than is not None and Q(id__gte=_first_id(newer_than)),
        ended_within is not None and _ended_within(ended_within),
    ]
    return found.filter(*(condition for condition in conditions if isinstance(condition, Q)))


def searching(text: str) -> Q:
    """A whole id, business key or correlation id. A bare "42" also finds the key "order:42"."""
    texts = {storable(text), storable(text.strip())}
    prefixes = census.key_prefixes()
    hashes = [
        ids.key_hash(name, prefix + key)
        for name in prefixes
        for prefix in {"", *prefixes[name]}
        for key in texts
    ]
    found = Q(key_hash__in=hashes) | Q(correlation_id__in=texts - {""}) & ~Q(correlation_id="")
    with suppress(ValueError):
        found |= Q(id=UUID(text.strip()))
    return found


def unconfirmed() -> QuerySet[StepRun]:
    """The rows of the keys that have such a hold."""
    rows = StepRun.objects.using(options().database)
    return rows.filter(status="parked", holder=HoldKind.UNCONFIRMED.value)


def _ended_within(age: timedelta) -> Q:
    # The first condition follows from the second, and lets the indexes narrow the search.
    recent = Q(ended_at__gte=Now() - age) | Q(id__in=aftermath.ids())
    return recent & Q(GreaterThanOrEqual(endings.time_of_ending(), Now() - age))


def _status(status: str) -> Q:
    match status:
        case "needs_person":
            return Q(status__in=sorted(NEEDS_PERSON))
        case "unfinished":
            return Q(status__in=sorted(set(Status) - ENDED))
        case "late_signal":
            return Q(late_signals__gt=0)
        case "unconfirmed":
            return Q(id__in=unconfirmed().values("saga_id"))
        case "paused":
            return Q(paused=True)
        case "stuck":
            stuck = Incident.objects.filter(kind__in=STUCK)
            return Q(id__in=stuck.values("saga_id"))
    if status not in list(Status):
        raise InvalidInput(f"The statuses are {', '.join([*Status, *CONDITIONS])}.")
    return Q(status=status)


def _kind(name: str, version: int | None, status: str) -> Q:
    """It names a value for each of the index's columns, so that the index can serve it."""
    statuses = [status] if status in list(Status) else list(Status)
    found = [
        kind
        for kind in groups.kinds()
        if kind.status in statuses and name in ("", kind.name) and version in (None, kind.version)
    ]
    return _spanning(found) & Q(
        status__in=statuses,
        name__in={kind.name for kind in found},
        version__in={kind.version for kind in found},
    )


def _failed(*, code: str = "", step: str = "") -> Q:
    wanted = ~Q(failure_code="") & (Q(failure_code=code) if code else Q(failure_step=step))
    if (causes := groups.causes(limit=_MOST_CAUSES)) is None:
        return wanted
    found = [cause for cause in causes if code in ("", cause.code) and step in ("", cause.step)]
    return wanted & _spanning(found) & Q(failure_code__in={cause.code for cause in found})


def _spanning(found: Sequence[groups.Kind | groups.Cause]) -> Q:
    if not found:
        return _NONE
    return Q(id__range=(min(each.first for each in found), max(each.last for each in found)))


def _at_step(step: str, *, may_have_failed: bool) -> Q:
    failed = _failed(step=step) if may_have_failed else _NONE
    open_now = Q(*(Q(status=status) for status in OPEN_STEPS), _connector=Q.OR)
    return failed | _having_open(open_now & Q(step=step))


def _with_code(code: str, *, may_have_failed: bool) -> Q:
    failed = _failed(code=code) if may_have_failed else _NONE
    # A saga's own code says why it is being undone, and not why its undoing has stopped.
    erred = Q(error=code) | Q(error__startswith=f"{code}: ")
    return failed | _having_open(Q(status="parked") & erred)


def _having_open(steps: Q) -> Q:
    at = StepRun.objects.using(options().database).filter(steps)
    if len(few := list(at.values_list("saga_id", flat=True)[:_MOST_IDS])) < _MOST_IDS:
        return Q(id__in=few)
    # These conditions only let the indexes narrow the search.
    has_work = _status("unfinished") | Q(id__in=aftermath.ids())
    return has_work & Q(Exists(at.filter(saga_id=OuterRef("id"))))


def _first_id(age: timedelta) -> UUID:
    return ids.first_id_at(time.time() - age.total_seconds())


def databases_with(text: str, among: list[str]) -> list[str]:
    """The saga databases in which a search finds something."""
    found = homes.in_each(lambda: matching(search=text).exists(), among)
    return [alias for alias, there in zip(among, found, strict=True) if there]
