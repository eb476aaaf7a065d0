import os
from typing import Any

from django.conf import settings
from django.core import checks


def check_environment(**kwargs: Any) -> list[checks.CheckMessage]:
    """The settings load with nothing set, so this is where a missing address is reported."""
    messages: list[checks.CheckMessage] = []
    if not settings.DATABASES["default"].get("NAME"):
        hint = "Set it to a postgresql:// address, or try `./run demo`, which needs none."
        messages.append(checks.Warning("DATABASE_URL is not set.", hint=hint, id="orders.W001"))
    if settings.CELERY_BROKER_URL == "memory://":
        hint = "Set it to a redis:// address. Until then no message reaches a worker."
        messages.append(checks.Warning("REDIS_URL is not set.", hint=hint, id="orders.W002"))
    return messages


def check_secret_key(**kwargs: Any) -> list[checks.CheckMessage]:
    if os.environ.get("SECRET_KEY"):
        return []
    hint = "Set it to 50 random characters. Until then a login lasts only as long as its process."
    return [checks.Warning("SECRET_KEY is not set.", hint=hint, id="orders.W003")]
