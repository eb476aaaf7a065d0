"""Breakers and limits."""

from typing import Any

from django.http import HttpRequest

from orchestrator.admin.page_admin import PageAdmin
from orchestrator.api.operations import limits, overview
from orchestrator.conf import in_database


class BreakerAdmin(PageAdmin):
    tab = "Breakers"
    needs_sagas = False

    def content(self, request: HttpRequest) -> dict[str, Any]:
        declared, uses, breakers = limits.declared(), [], []
        for alias in limits.databases():
            with in_database(alias):
                uses += limits.limits()
                breakers += overview.breakers()
        breakers.sort(key=lambda breaker: breaker.state == "closed")
        return {
            "breakers": [(each, declared.get(f"breaker:{each.name}")) for each in breakers],
            "limits": [(use, declared.get(use.name)) for use in uses],
            "more": len(uses) >= limits.MOST_IN_USE,
        }
