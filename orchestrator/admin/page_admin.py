"""The base of the pages that are not a model's list. Being a ModelAdmin puts one in the index."""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.paginator import Page, Paginator
from django.db import connections
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, re_path

from orchestrator.admin import pages
from orchestrator.admin.base import ReadOnlyAdmin
from orchestrator.admin.databases import in_chosen_database

PER_PAGE = 50

View = Callable[..., HttpResponse]


class PageAdmin(ReadOnlyAdmin):
    #: What it takes to see the page.
    permission = pages.VIEW

    def content(self, request: HttpRequest) -> dict[str, Any]:
        """The context of the template that has the model's name."""
        raise NotImplementedError

    def more_views(self) -> list[tuple[str, str, View]]:
        """Each as its route, the end of its URL's name, and its view."""
        return []

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm(self.permission)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def get_urls(self) -> list[URLPattern]:
        # None of Django's own views is kept: its read-only form would show every column.
        views = [("", "changelist", self._front_page), *self.more_views()]
        return [
            *(path(route, self._guarded(view), name=self._name(end)) for route, end, view in views),
            re_path(r"^(?:add|.+/(?:change|delete))/$", self._guarded(_refuse)),
        ]

    def url(self, end: str = "changelist") -> str:
        return pages.url(self.admin_site, f"{self.opts.model_name}_{end}")

    def render(self, request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
        shared = {
            "title": str(self.opts.verbose_name_plural).capitalize(),
            "may_see_payloads": request.user.has_perm(pages.VIEW_PAYLOADS),
        }
        return pages.render(self.admin_site, request, f"pages/{template}.html", shared | context)

    def _front_page(self, request: HttpRequest) -> HttpResponse:
        return self.render(request, str(self.opts.model_name), self.content(request))

    def _name(self, end: str) -> str:
        return f"orchestrator_{self.opts.model_name}_{end}"

    def _guarded(self, view: View) -> View:
        def permitted(request: HttpRequest, **arguments: str) -> HttpResponse:
            if not self.has_view_permission(request):
                raise PermissionDenied
            return view(request, **arguments)

        guarded: Any = self.admin_site.admin_view(in_chosen_database(permitted))
        # With ATOMIC_REQUESTS, Django would wait for a frozen service's database before the view.
        guarded._non_atomic_requests = set(connections)
        return guarded  # type: ignore[no-any-return]


def _refuse(request: HttpRequest) -> HttpResponse:
    raise PermissionDenied


def page_of(request: HttpRequest, rows: Any) -> "Page[Any]":
    return Paginator(rows, PER_PAGE).get_page(request.GET.get("page"))


def given(request: HttpRequest, *names: str) -> dict[str, str]:
    """Those of the query's parameters that have a value."""
    return {name: value for name in names if (value := request.GET.get(name, ""))}
