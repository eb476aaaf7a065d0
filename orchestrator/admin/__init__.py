"""Read-only pages in Django's admin. They show no inputs or results."""

from django.contrib import admin

from orchestrator.admin.locks import LockAdmin
from orchestrator.admin.sagas import SagaAdmin
from orchestrator.models import SagaRun, SemanticLock

admin.site.register(SagaRun, SagaAdmin)
admin.site.register(SemanticLock, LockAdmin)
