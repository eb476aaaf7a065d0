"""What is timed. Each case gives its output, and says what must be in it."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client
from django.urls import reverse

from benchmarks.check import TrialFailed
from orchestrator.api.operations import finding, trends
from orchestrator.conf import options
from orchestrator.core.values import Status
from orchestrator.models import SagaRun

DAY = 86400
FILTERS: list[dict[str, Any]] = [
    {},
    *({"status": status} for status in (*Status, *finding.CONDITIONS)),
    *({"name": name} for name in ("place_order", "refund", "unknown")),
    *({"version": version} for version in (1, 2, 9)),
    *({"step": step} for step in ("authorize", "capture", "paid", "ship", "confirm")),
    *({"error_code": code} for code in ("card_declined", "hold_expired", "bad_address", "unknown")),
    *({"older_than": age} for age in (DAY, 365 * DAY)),
    *({"newer_than": age} for age in (3600, 7 * DAY)),
    *({"ended_within": age} for age in (3600, DAY, 7 * DAY)),
    {"name": "place_order", "version": 1},
    {"name": "refund", "version": 2},
    {"name": "refund", "status": "compensated"},
    {"name": "refund", "error_code": "card_declined"},
    {"status": "completed", "error_code": "card_declined"},
    {"status": "completed", "step": "authorize"},
    {"status": "compensated", "ended_within": DAY},
    {"status": "unfinished", "older_than": DAY},
    {"version": 2, "older_than": 25 * DAY},
]


class Case(NamedTuple):
    name: str
    run: Callable[[], str]
    expected: str


def cases() -> Iterator[Case]:
    client = Client()
    client.force_login(
        User.objects.get_or_create(username="on_call", is_staff=True, is_superuser=True)[0]
    )

    def page(path: str, query: dict[str, Any] | None = None) -> Callable[[], str]:
        return lambda: _get(client, path, query or {})

    listing = reverse("admin:orchestrator_sagarun_changelist")
    for query in FILTERS:
        newest = _newest(query)
        words = " ".join(f"{name}={value}" for name, value in query.items())
        name = f"list {words}".strip() + ("" if newest else " (no match)")
        yield Case(name, page(listing, query), str(newest.id) if newest else "No saga matches")

    saga = finding.matching(status="compensation_failed").last()
    assert saga is not None
    for kind, text in {
        "id": str(saga.id),
        "key": saga.key,
        "order number": saga.key.partition(":")[2],
        "correlation id": saga.correlation_id,
    }.items():
        yield Case(f"search by {kind}", page(listing, {"q": text}), str(saga.id))
    yield Case("search (no match)", page(listing, {"q": "unknown"}), "No saga matches")

    own_page = reverse("admin:orchestrator_sagarun_change", args=[saga.id])
    yield Case("a saga's page", page(own_page), saga.key)
    dashboard = reverse("admin:orchestrator_dashboard_changelist")
    for window in trends.WINDOWS:
        yield Case(f"dashboard, one {window}", page(dashboard, {"window": window}), "refund")
    yield Case("metrics scrape", page(reverse("sagas:metrics")), 'status="waiting"')

    for line, expected in (
        ("saga_list --limit 100", "order:"),
        ("saga_list --status failed --json", "bad_address"),
        ("saga_show KEY", str(saga.id)),
        ("saga_graph KEY", "flowchart"),
        ("saga_retry KEY --dry-run", "Would retry 1 saga."),
        ("saga_verify --limit 100", "0 damaged"),
        ("saga_health", "needs_person"),
    ):
        yield Case(line, _command(line.replace("KEY", saga.key)), expected)


def _newest(query: dict[str, Any]) -> SagaRun | None:
    ages = ("older_than", "newer_than", "ended_within")
    filters: dict[str, Any] = {
        name: timedelta(seconds=int(value)) if name in ages else value
        for name, value in query.items()
    }
    return finding.matching(**filters).first()


def _get(client: Client, path: str, query: dict[str, Any]) -> str:
    headers = {"Authorization": f"Bearer {options().metrics_token}"}
    response = client.get(path, query, headers=headers, follow=True)
    # The admin answers a filter that it does not know by dropping it and adding "e=1".
    if response.status_code != 200 or any("e=1" in url for url, _ in response.redirect_chain):
        raise TrialFailed(f"{path} with {query} was refused ({response.status_code}).")
    return response.content.decode()


def _command(line: str) -> Callable[[], str]:
    def run() -> str:
        printed = io.StringIO()
        with suppress(CommandError):  # saga_health rightly fails, and the output is checked
            call_command(*line.split(), stdout=printed)
        return printed.getvalue()

    return run
