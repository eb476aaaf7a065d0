"""When a saga ended, as people mean it.

Its `ended_at` is for pruning. It stays empty while the saga keeps watch or is listed for a person,
and then says when that was over.
"""

from django.db.models import Case, Expression, F, OuterRef, Subquery, When
from django.db.models.functions import Least

from orchestrator.core.values import ENDED, Status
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
