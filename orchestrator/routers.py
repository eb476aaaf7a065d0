"""A database router that puts each of the engine's tables where the engine looks for it."""

from typing import Any

from django.db.models import Model

from orchestrator.conf import options

# These commit together with a service's own writes, or guard its handlers in a project that stores
# no sagas. So every database has them.
SERVICE_MODELS = frozenset(
    {
        "idempotencyrecord",
        "fence",
        "outboxmessage",
        "delivery",
        "stream",
        "subscription",
        "inboxmessage",
        "latesuccess",
        "gate",
        "gateticket",
    }
)


class SagaRouter:
    """List it first in DATABASE_ROUTERS. It has no opinion on other apps."""

    def db_for_read(self, model: type[Model], **hints: Any) -> str | None:
        meta = model._meta
        if meta.app_label == "orchestrator" and meta.model_name not in SERVICE_MODELS:
            return options().database if options().coordinates else None
        return None

    db_for_write = db_for_read

    def allow_migrate(
        self, db: str, app_label: str, model_name: str | None = None, **hints: Any
    ) -> bool | None:
        if app_label != "orchestrator":
            return None
        return model_name in SERVICE_MODELS or db in options().databases
