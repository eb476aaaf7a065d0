from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules

from orchestrator.observability import log_context


class OrchestratorConfig(AppConfig):
    name = "orchestrator"
    verbose_name = "Sagas"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        for module in ("checks", "tasks", "worker"):
            import_module(f"orchestrator.{module}")
        post_migrate.connect(import_module("orchestrator.store.routines").install, sender=self)
        log_context.install()
        autodiscover_modules("sagas", "subscribers", "participants")
