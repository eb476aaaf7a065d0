"""Read-only pages in Django's admin. They show no inputs or results."""

from django.contrib import admin

from orchestrator.admin.locks import LockAdmin
from orchestrator.admin.sagas import SagaAdmin
from orchestrator.conf import options
from orchestrator.models import SagaRun, SemanticLock

if options().coordinates:
    admin.site.register(SagaRun, SagaAdmin)
    admin.site.register(SemanticLock, LockAdmin)
