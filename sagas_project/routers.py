"""Each service keeps its tables in the database that bears its name."""

from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model

SERVICES = ("inventory", "payment", "shipping")


class ServiceRouter:
    def db_for_read(self, model: type[Model], **hints: Any) -> str | None:
        label = model._meta.app_label
        return label if label in SERVICES else None

    db_for_write = db_for_read

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool:
        return db == (app_label if app_label in SERVICES else DEFAULT_DB_ALIAS)
