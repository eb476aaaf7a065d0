"""Sagas that have ended, but are not at rest: they keep watch, or are listed for a person.

Their `ended_at` stays empty meanwhile, and then says when they came to rest.
"""

from django.db.models import Case, Expression, F, OuterRef, Subquery, When
from django.db.models.functions import Least

from orchestrator.core.state import ENDED, Status
from orchestrator.models import HistoryEntry


def time_of_ending() -> Expression:
    """When a saga took its final status. None while it has another."""
    changes = HistoryEntry.objects.filter(
        saga_id=OuterRef("id"), events__contains='"kind":"status_changed"'
    )
    latest = Subquery(changes.order_by("-revision").values("at")[:1])
    return Case(
        # The usual case needs no look at the history: a completed saga keeps no watch.
        When(status=Status.COMPLETED, ended_at__isnull=False, then=F("ended_at")),
        When(status__in=sorted(ENDED), then=Least(latest, "ended_at")),
    )
