"""The dashboard, and the list of the open steps behind its figures."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse

from orchestrator.admin import charts
from orchestrator.admin.page_admin import PageAdmin, View, given, page_of
from orchestrator.api.operations import backlog, decisions, finding, health, overview, trends
from orchestrator.authoring import registry
from orchestrator.core.values import ENDED, NEEDS_PERSON, Status

CASES_SHOWN = 5
PILES_SHOWN = 10

_UNFINISHED = [status for status in Status if status not in ENDED]
_COUNTED = [Status.COMPLETED, Status.COMPENSATED]


class DashboardAdmin(PageAdmin):
    tab = "Dashboard"

    def more_views(self) -> list[tuple[str, str, View]]:
        return [("steps/", "steps", self.steps)]

    def content(self, request: HttpRequest) -> dict[str, Any]:
        window = request.GET.get("window", "")
        window, name = window if window in trends.WINDOWS else "hour", request.GET.get("name", "")
        trend, unfinished = trends.trend(window, name=name), overview.unfinished()
        mailboxes, sweeps = list(overview.mailboxes()), overview.sweep_ages()
        queues = overview.queues()
        piles, types = overview.piles(), _types(unfinished, trend)
        pending = backlog.pending(name, within=timedelta(seconds=trend.seconds))
        return {
            "attention": _attention(unfinished, queues, mailboxes, sweeps),
            "window": window,
            "windows": list(trends.WINDOWS),
            "per": {"hour": "a minute", "day": "an hour", "month": "a day"}[window],
            "name": name,
            "names": sorted({name, *types, *(d.plan.name for d in registry.definitions())} - {""}),
            "within": round(trend.seconds) + 1,
            "figures": trend.whole,
            "started": trend.whole.counts["started"] + pending,
            "p50": trend.whole.quantile(0.5),
            "p95": trend.whole.quantile(0.95),
            "throughput": charts.throughput(trend),
            "durations": charts.durations(trend),
            "compensation": charts.compensation(trend),
            "statuses": _UNFINISHED,
            "types": types,
            "piles": piles[:PILES_SHOWN],
            "more_piles": len(piles) > PILES_SHOWN,
            "queues": queues,
            "mailboxes": mailboxes,
            "sweeps": sweeps,
            "locks": overview.lock_waits(),
        }

    def steps(self, request: HttpRequest) -> HttpResponse:
        filters = given(request, "name", "step", "op", "status", "queue", "gate")
        page = page_of(request, backlog.open_steps(**filters))
        sagas = backlog.sagas_by_id(row.saga_id for row in page)
        rows = [(row, sagas.get(row.saga_id)) for row in page]
        context = {"title": "Open steps", "filters": filters, "page": page, "rows": rows}
        return self.render(request, "pages/steps.html", context)


def _attention(
    unfinished: dict[tuple[str, Status], int],
    queues: list[overview.QueueLag],
    mailboxes: list[overview.Mailbox],
    sweeps: list[overview.SweepAge],
) -> dict[str, Any]:
    """Only what there is."""
    stopped = sum(count for (_, status), count in unfinished.items() if status in NEEDS_PERSON)
    stuck, oldest = backlog.stuck(CASES_SHOWN)
    found = {
        "stopped": stopped,
        "longest_stopped": stopped and backlog.needing_a_person(CASES_SHOWN),
        "stuck": stuck,
        "longest_stuck": oldest,
        "breakers": [breaker for breaker in overview.breakers() if breaker.state != "closed"],
        "dead_letters": sum(box.dead_letters for box in mailboxes),
        "unreachable": [box.database for box in mailboxes if not box.reachable],
        "late_work": health.late_work(queues, mailboxes),
        "silent": [sweep for sweep in sweeps if sweep.silent],
        "pauses": list(backlog.pauses_in_force()),
        "paused": finding.matching(status="paused").count(),
        "late_signals": finding.matching(status="late_signal").count(),
        "unconfirmed": finding.matching(status="unconfirmed").count(),
        "decisions": decisions.waiting().count(),
    }
    return {what: value for what, value in found.items() if value}


def _types(
    unfinished: dict[tuple[str, Status], int], trend: trends.Trend
) -> dict[str, dict[str, Any]]:
    """A row for each type with anything to show and, under the name "", one for them all."""
    names = sorted({name for name, _ in unfinished} | trend.by_name.keys())
    now = {name: Counter({s: unfinished.get((name, s), 0) for s in _UNFINISHED}) for name in names}
    ended = {name: trend.by_name.get(name, trends.Figures()).counts for name in names}
    if len(names) > 1:
        now[""], ended[""] = sum(now.values(), Counter()), sum(ended.values(), Counter())
    return {
        name: {
            "now": [(status.value, now[name][status]) for status in _UNFINISHED],
            "ended": [(status.value, ended[name][status]) for status in _COUNTED],
        }
        for name in now
    }
