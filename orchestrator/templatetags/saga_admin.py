"""Links, statuses, times and figures as the admin's pages show them.

Django imports this with any template, so it must not import the admin, which may not be installed.
"""

import json
from datetime import datetime
from typing import Any

from django import template
from django.urls import NoReverseMatch, reverse
from django.utils import timezone
from django.utils.formats import number_format
from django.utils.html import format_html

from orchestrator.api.operations import figures
from orchestrator.authoring.subscribers import Handler
from orchestrator.core.values import Op, Ref
from orchestrator.observability import wording
from orchestrator.transport.chains import broker_queue

_LONGEST_VALUE = 20_000
_LABELS = {"ready": "queued", "parked": "needs a person"}

register = template.Library()
for words in ("percentage", "rule", "gate", "paused", "medium", "backoff", "waiting"):
    register.filter(words, getattr(figures, words))
register.filter("queue_name", broker_queue)
register.filter("in_words", wording.status)
register.filter("duration", wording.duration)


@register.simple_tag(takes_context=True)
def page_url(context: Any, page: str, /, *arguments: object, **query: object) -> str:
    """Leaves out parameters with no value. It is empty if this site lacks the page."""
    try:
        return reverse(
            f"admin:orchestrator_{page if '_' in page else f'{page}_changelist'}",
            args=arguments,
            query={name: str(value) for name, value in query.items() if value},
            current_app=context.request.current_app,
        )
    except NoReverseMatch:
        return ""


@register.simple_tag(takes_context=True)
def figure(context: Any, count: int, page: str, /, **query: object) -> str:
    """A count, as a link to the list of what it counts."""
    url, text = page_url(context, page, **query), number(count)
    classes = "saga-figure" if count else "saga-figure saga-zero"
    return format_html('<a class="{}" href="{}">{}</a>', classes, url, text) if url else text


@register.simple_tag(takes_context=True)
def saga_link(context: Any, saga: Any, otherwise: object = "") -> str:
    if saga is None:
        return str(otherwise)
    url = page_url(context, "sagarun_change", saga.id)
    if not (url and context.request.user.has_perm("orchestrator.view_sagarun")):
        return str(saga.label)
    return format_html('<a href="{}">{}</a>', url, saga.label)


@register.simple_tag
def badge(status: str, label: str = "") -> str:
    text = label or _LABELS.get(status) or wording.status(status)
    return format_html('<span class="saga-badge saga-{}">{}</span>', status, text)


@register.filter
def number(count: int) -> str:
    return number_format(count, force_grouping=True)


@register.filter
def moment(at: datetime) -> str:
    local = timezone.localtime(at) if timezone.is_aware(at) else at
    return f"{local:%Y-%m-%d %H:%M:%S}"


@register.filter
def since(end: datetime, start: datetime) -> str:
    return wording.duration(end.timestamp() - start.timestamp())


@register.filter
def ago(at: datetime) -> str:
    return since(timezone.now(), at)


@register.filter
def from_now(at: datetime) -> str:
    return since(at, timezone.now())


@register.filter
def job_name(job: Any) -> str:
    """Of anything with a `step`, an `op` and perhaps an `item`."""
    if job.op not in list(Op):
        return f"{job.step} ({job.op})"
    return wording.subject(Ref(job.step, Op(job.op), getattr(job, "item", 0)))


@register.filter
def as_json(data: object) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False)


@register.filter
def abridged(text: str) -> str:
    rest = len(text) - _LONGEST_VALUE
    return f"{text[:_LONGEST_VALUE]}\n… and {rest:,} more characters" if rest > 0 else text


@register.filter
def method_name(handler: Handler) -> str:
    return handler.method.__name__
