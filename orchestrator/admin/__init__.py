"""The sagas' pages in Django's admin."""

from django.contrib import admin

from orchestrator import models
from orchestrator.admin import pages
from orchestrator.admin.breakers import BreakerAdmin
from orchestrator.admin.dashboard import DashboardAdmin
from orchestrator.admin.dead_letters import DeadLetterAdmin
from orchestrator.admin.decisions import DecisionAdmin
from orchestrator.admin.definitions import DefinitionAdmin
from orchestrator.admin.locks import LockAdmin
from orchestrator.admin.pauses import PauseAdmin
from orchestrator.admin.records import RecordAdmin
from orchestrator.admin.sagas import SagaAdmin
from orchestrator.admin.subscribers import SubscriberAdmin
from orchestrator.conf import options

# In the order of their tabs.
_PAGES = {
    "Dashboard": (models.pages.Dashboard, DashboardAdmin),
    "Sagas": (models.SagaRun, SagaAdmin),
    "Decisions": (models.pages.Decision, DecisionAdmin),
    "Dead letters": (models.pages.DeadLetter, DeadLetterAdmin),
    "Pauses": (models.Pause, PauseAdmin),
    "Locks": (models.SemanticLock, LockAdmin),
    "Breakers": (models.pages.Breaker, BreakerAdmin),
    "Subscribers": (models.pages.Subscriber, SubscriberAdmin),
    "Records": (models.IdempotencyRecord, RecordAdmin),
    "Definitions": (models.pages.Definition, DefinitionAdmin),
}
_NEED_NO_SAGAS = (DeadLetterAdmin, SubscriberAdmin, RecordAdmin)


def register(site: admin.AdminSite) -> None:
    """Put the pages on an admin site. The default site has them already."""
    for model, page in _PAGES.values():
        if options().coordinates or page in _NEED_NO_SAGAS:
            site.register(model, page)


def _add_tabs() -> None:
    for place, (title, (model, page)) in enumerate(_PAGES.items()):
        name, permission = model._meta.model_name, getattr(page, "permission", pages.VIEW)
        pages.tab(title, f"{name}_changelist", place=place, permission=permission)


_add_tabs()
register(admin.site)
