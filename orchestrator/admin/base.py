"""What the admin's pages share: nothing can be changed, and no query grows with the table."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from orchestrator.admin import pages
from orchestrator.conf import options

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
    AnyPaginator = Paginator[Any]
else:
    ModelAdmin, AnyPaginator = admin.ModelAdmin, Paginator


class CappedPaginator(AnyPaginator):
    cap = 10_000

    @cached_property
    def _found(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[: self.cap + 1].count())

    @cached_property
    def count(self) -> int:
        return min(self._found, self.cap)

    @property
    def capped(self) -> bool:
        return self._found > self.cap


class ReadOnlyAdmin(ModelAdmin):
    """Columns are methods, because a field's column can be sorted by URL, index or no index."""

    actions = None
    paginator = CappedPaginator
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    change_list_template = "admin/orchestrator/list.html"

    class Media:
        css = {"all": ["orchestrator/admin.css"]}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).using(options().database)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        context = pages.navigation(self.admin_site, request) | (extra_context or {})
        return super().changelist_view(request, context)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django allows any column, and ?input__contains= would give away an input bit by bit.
        return any(lookup == getattr(each, "parameter_name", None) for each in self.list_filter)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
