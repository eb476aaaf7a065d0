"""The list of locks that are held."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from orchestrator.admin.base import ReadOnlyAdmin
from orchestrator.admin.times import moment
from orchestrator.models import LockRequest, SagaRun, SemanticLock


class LockAdmin(ReadOnlyAdmin):
    list_display = ["name", "holder", "waiting", "expires"]
    list_display_links = None
    ordering = ["resource"]
    search_fields = ["resource"]
    search_help_text = "The beginning of a resource's name, such as order: or order:42."

    def get_queryset(self, request: HttpRequest) -> QuerySet[SemanticLock]:
        holder = SagaRun.objects.filter(id=OuterRef("saga_id"))
        queue = LockRequest.objects.filter(resource=OuterRef("resource")).values("resource")
        locks: QuerySet[SemanticLock] = super().get_queryset(request)
        return locks.annotate(
            saga_name=Subquery(holder.values("name")),
            saga_key=Subquery(holder.values("key")),
            waiters=Subquery(queue.annotate(count=Count("id")).values("count")),
        )

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[SemanticLock], search_term: str
    ) -> tuple[QuerySet[SemanticLock], bool]:
        return queryset.filter(resource__startswith=search_term.strip()), False

    @admin.display(description="resource")
    def name(self, lock: SemanticLock) -> str:
        return lock.resource

    @admin.display(description="held by")
    def holder(self, lock: Any) -> str:
        if not lock.saga_key:
            return str(lock.saga_id)
        url = reverse(
            "admin:orchestrator_sagarun_change",
            args=[lock.saga_id],
            current_app=self.admin_site.name,
        )
        return format_html('<a href="{}">{}</a> ({})', url, lock.saga_key, lock.saga_name)

    @admin.display(description="sagas waiting")
    def waiting(self, lock: Any) -> int:
        return lock.waiters or 0

    @admin.display(description="expires unless renewed")
    def expires(self, lock: SemanticLock) -> str:
        return moment(lock.expires_at)
