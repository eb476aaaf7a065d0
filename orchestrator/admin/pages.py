"""What makes a view one of the sagas' pages: its address, its permission and its tab."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from django.contrib.admin import AdminSite
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import NoReverseMatch, URLPattern, path, reverse

from orchestrator.conf import options

VIEW = "orchestrator.view_sagarun"
VIEW_PAYLOADS = "orchestrator.view_payloads"

#: Takes the admin site, the request, and the route's parameters.
View = TypeVar("View", bound=Callable[..., HttpResponse])


@dataclass(frozen=True, order=True)
class _Tab:
    place: int
    title: str
    name: str
    permission: str


_tabs: list[_Tab] = []
_routes: list[tuple[str, str, str, Callable[..., HttpResponse]]] = []


def page(route: str, name: str, *, permission: str = VIEW) -> Callable[[View], View]:
    """Serve a view below the list of sagas, as `admin:orchestrator_<name>`, on any admin site."""

    def add(view: View) -> View:
        _routes.append((route, name, permission, view))
        return view

    return add


def tab(title: str, name: str, *, place: int, permission: str = VIEW) -> None:
    """Put `admin:orchestrator_<name>` in the navigation bar."""
    _tabs.append(_Tab(place, title, name, permission))


def urls(site: AdminSite) -> list[URLPattern]:
    def guarded(view: Callable[..., HttpResponse], permission: str) -> Any:
        def serve(request: HttpRequest, **parameters: Any) -> HttpResponse:
            require(request, permission)
            return view(site, request, **parameters)

        return site.admin_view(serve)

    return [
        path(route, guarded(view, permission), name=f"orchestrator_{name}")
        for route, name, permission, view in _routes
    ]


def url(site: AdminSite, name: str, *args: object, query: Any = None) -> str:
    return reverse(f"admin:orchestrator_{name}", args=args, query=query, current_app=site.name)


def require(request: HttpRequest, permission: str) -> None:
    if not request.user.has_perm(permission):
        raise PermissionDenied


def render(
    site: AdminSite, request: HttpRequest, template: str, context: dict[str, Any], status: int = 200
) -> TemplateResponse:
    request.current_app = site.name
    shared = {**site.each_context(request), "subtitle": None, **navigation(site, request)}
    name = f"admin/orchestrator/{template}"
    return TemplateResponse(request, name, shared | context, status=status)


def navigation(site: AdminSite, request: HttpRequest) -> dict[str, Any]:
    tabs = []
    for each in sorted(_tabs):
        # A site may have only some of the models.
        with suppress(NoReverseMatch):
            if request.user.has_perm(each.permission):
                tabs.append({"title": each.title, "url": url(site, each.name)})
    around = (each for each in tabs if request.path.startswith(each["url"]))
    current = max(around, key=lambda each: len(each["url"]), default=None)
    several = len(options().databases) > 1
    return {
        "saga_tabs": tabs,
        "saga_tab": current,
        "saga_databases": options().databases if several else (),
        "saga_database": options().database if several else "",
    }
