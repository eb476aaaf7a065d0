"""The list of sagas, and the way to each one's page."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.html import format_html

from orchestrator.admin import pages, saga_page
from orchestrator.admin.base import ReadOnlyAdmin
from orchestrator.admin.times import moment, span
from orchestrator.authoring import registry
from orchestrator.core.state import NEEDS_PERSON, Status
from orchestrator.models import SagaRun
from orchestrator.store import ids, sagas


class FixedFilter(admin.SimpleListFilter):
    """Its choices come from the code, and never from a scan of the table."""

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (value := self.value()) is None:
            return queryset
        known = value in dict(self.lookup_choices)
        return queryset.filter(self.matching(value)) if known else queryset.none()

    def matching(self, value: str) -> Q:
        return Q((str(self.parameter_name), value))


class StatusFilter(FixedFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        statuses = [(status.value, status.replace("_", " ").capitalize()) for status in Status]
        return [("needs_person", "Needs a person"), ("late_signal", "Has a late signal"), *statuses]

    def matching(self, value: str) -> Q:
        if value == "late_signal":
            return Q(late_signals__gt=0)
        return Q(status__in=sorted(NEEDS_PERSON) if value == "needs_person" else [value])


class NameFilter(FixedFilter):
    title, parameter_name = "saga", "name"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return sorted({(found.plan.name, found.plan.name) for found in registry.definitions()})


class SagaAdmin(ReadOnlyAdmin):
    list_display = ["business_key", "saga", "badge", "cause", "started", "took"]
    list_filter = [StatusFilter, NameFilter]
    ordering = ["-id"]  # ids rise with time
    search_fields = ["key"]
    search_help_text = "A whole business key, exactly as it was given, or a saga's id."

    def get_urls(self) -> list[Any]:
        return [*pages.urls(self.admin_site), *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[SagaRun]:
        return super().get_queryset(request).filter(pruned=False).defer("input", "state")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[SagaRun], search_term: str
    ) -> tuple[QuerySet[SagaRun], bool]:
        if not search_term:
            return queryset, False
        keys = {search_term, search_term.strip()}
        hashes = [ids.key_hash(name, key) for name in sagas.names() for key in keys]
        matching = Q(key_hash__in=hashes)
        with suppress(ValueError):
            matching |= Q(id=UUID(search_term.strip()))
        return queryset.filter(matching), False

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if request.method not in ("GET", "HEAD") or not self.has_view_permission(request):
            raise PermissionDenied
        if (saga := self.get_object(request, object_id)) is None:
            raise Http404("There is no such saga, or it has been pruned.")
        context = {
            **self.admin_site.each_context(request),
            **saga_page.context(saga, history_page=request.GET.get("history")),
            "opts": self.opts,
            "media": self.media,
            "title": saga.key,
            **(extra_context or {}),
        }
        request.current_app = self.admin_site.name
        return TemplateResponse(request, "admin/orchestrator/saga.html", context)

    @admin.display(description="key")
    def business_key(self, saga: SagaRun) -> str:
        return saga.key

    def saga(self, saga: SagaRun) -> str:
        return f"{saga.name} v{saga.version}"

    @admin.display(description="status")
    def badge(self, saga: SagaRun) -> str:
        badge = '<span class="saga-badge saga-{}">{}</span>'
        return format_html(badge, saga.status, saga.get_status_display())

    @admin.display(description="failure")
    def cause(self, saga: SagaRun) -> str:
        return saga.failure_code

    def started(self, saga: SagaRun) -> str:
        return moment(saga.created_at)

    def took(self, saga: SagaRun) -> str:
        return span(saga.created_at, saga.ended_at)
