"""The sagas' pages in Django's admin. Importing a page's module adds it to every site's."""

from django.contrib import admin

from orchestrator.admin import pages
from orchestrator.admin.locks import LockAdmin
from orchestrator.admin.sagas import SagaAdmin
from orchestrator.conf import options
from orchestrator.models import SagaRun, SemanticLock

pages.tab("Sagas", "sagarun_changelist", place=20)


def register(site: admin.AdminSite) -> None:
    """Put the pages on an admin site. The default site has them already."""
    site.register(SagaRun, SagaAdmin)
    site.register(SemanticLock, LockAdmin)


if options().coordinates:
    register(admin.site)
