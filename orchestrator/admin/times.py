"""Times as the admin shows them."""

from datetime import datetime, timedelta

from django.utils import timezone


def moment(at: datetime) -> str:
    local = timezone.localtime(at) if timezone.is_aware(at) else at
    return f"{local:%Y-%m-%d %H:%M:%S}"


def span(start: datetime | None, end: datetime | None) -> str:
    if start is None or end is None:
        return ""
    seconds = max((end - start).total_seconds(), 0.0)
    return f"{seconds:.3f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
