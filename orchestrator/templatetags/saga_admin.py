"""Statuses, times and data as the admin's pages show them."""

import json
from datetime import datetime

from django import template
from django.utils import timezone
from django.utils.html import format_html

from orchestrator.observability import wording

register = template.Library()

_LABELS = {"ready": "queued", "parked": "needs a person"}


@register.simple_tag
def badge(status: str, label: str = "") -> str:
    text = label or _LABELS.get(status) or wording.status(status)
    return format_html('<span class="saga-badge saga-{}">{}</span>', status, text)


@register.filter
def moment(at: datetime) -> str:
    local = timezone.localtime(at) if timezone.is_aware(at) else at
    return f"{local:%Y-%m-%d %H:%M:%S}"


@register.filter
def duration(seconds: float) -> str:
    return wording.duration(seconds)


@register.filter
def since(end: datetime | None, start: datetime) -> str:
    """With no `end`, until now."""
    return wording.duration(((end or timezone.now()) - start).total_seconds())


@register.filter
def as_json(data: object) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False)
