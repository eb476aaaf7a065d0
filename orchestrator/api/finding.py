"""Finding stored sagas, for the admin and the commands. Import it only once the apps are ready."""

import time
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from orchestrator.authoring.names import storable
from orchestrator.conf import options
from orchestrator.core.state import ENDED, NEEDS_PERSON, Status
from orchestrator.errors import InvalidInput
from orchestrator.models import Incident, SagaRun, StepRun
from orchestrator.store import ids, sagas

OPEN_STEPS = ("ready", "running", "held", "sent", "waiting", "parked")
#: What `status` accepts besides the statuses themselves.
CONDITIONS = ("needs_person", "late_signal", "stuck", "paused", "unfinished")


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
    """Newest first. `step` is one that a saga is at, or that made it fail."""
    found = SagaRun.objects.using(options().database).filter(pruned=False).order_by("-id")
    conditions = [
        search and searching(search),
        name and Q(name=storable(name)),
        version is not None and Q(version=version),
        status and _status(status),
        step and Q(id__in=_at_step(storable(step))),
        error_code and Q(failure_code=storable(error_code)),
        older_than is not None and Q(id__lt=_first_id(older_than)),
        newer_than is not None and Q(id__gte=_first_id(newer_than)),
        ended_within is not None and Q(ended_at__gte=Now() - ended_within),
    ]
    return found.filter(*(condition for condition in conditions if isinstance(condition, Q)))


def searching(text: str) -> Q:
    """A whole id, business key or correlation id. A bare "42" also finds the key "order:42"."""
    texts = {storable(text), storable(text.strip())}
    prefixes = sagas.key_prefixes()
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


def _status(status: str) -> Q:
    match status:
        case "needs_person":
            return Q(status__in=sorted(NEEDS_PERSON))
        case "unfinished":
            return Q(status__in=sorted(set(Status) - ENDED))
        case "late_signal":
            return Q(late_signals__gt=0)
        case "paused":
            return Q(paused=True)
        case "stuck":
            stuck = Incident.objects.filter(kind__in=["stuck", "compensating_too_long"])
            return Q(id__in=stuck.values("saga_id"))
    if status not in list(Status):
        raise InvalidInput(f"The statuses are {', '.join([*Status, *CONDITIONS])}.")
    return Q(status=status)


def _at_step(step: str) -> QuerySet[StepRun, object]:
    open_now = Q(*(Q(status=status) for status in OPEN_STEPS), _connector=Q.OR)
    at = StepRun.objects.filter(open_now, step=step).values("saga_id")
    failed = SagaRun.objects.filter(failure_step=step).exclude(failure_code="").values("id")
    return at.union(failed, all=True)


def _first_id(age: timedelta) -> UUID:
    return ids.first_id_at(time.time() - age.total_seconds())
