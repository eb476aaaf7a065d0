"""The list of sagas, and the way to all the other pages."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import connections, transaction
from django.http import HttpRequest, HttpResponse

from orchestrator.admin import acting, actions, pages, saga_page
from orchestrator.admin.base import ReadOnlyAdmin
from orchestrator.admin.databases import in_chosen_database
from orchestrator.admin.filters import FilterForm
from orchestrator.api import listing
from orchestrator.conf import options


class SagaAdmin(ReadOnlyAdmin):
    def get_urls(self) -> list[Any]:
        patterns: list[Any] = [*pages.urls(self.admin_site), *super().get_urls()]
        for pattern in patterns:
            pattern.callback = in_chosen_database(pattern.callback)
            # With ATOMIC_REQUESTS, a service's frozen database would freeze these pages too.
            for alias in connections:
                transaction.non_atomic_requests(alias)(pattern.callback)
        return patterns

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        self._require_reader(request)
        form = FilterForm(request.GET)
        context = {"title": "Sagas", "form": form, **(extra_context or {})}
        if not form.is_valid():
            return pages.render(self.admin_site, request, "sagas.html", context, status=400)
        before = form.cleaned_data["before"]
        page = listing.page(form.matching(), size=self.list_per_page, before=before)
        context |= {
            "page": page,
            "sagas": listing.rows(page.ids, using=options().database),
            "filter": form.in_use(),
            "is_first": before is None,
            "actions": actions.allowed(request.user),
            "most": acting.MOST,
        }
        return pages.render(self.admin_site, request, "sagas.html", context)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        self._require_reader(request)
        return saga_page.show(self.admin_site, request, object_id, extra_context)

    def _require_reader(self, request: HttpRequest) -> None:
        if request.method not in ("GET", "HEAD") or not self.has_view_permission(request):
            raise PermissionDenied
