"""The `SAGAS` setting."""

from datetime import timedelta
from functools import cache
from typing import Annotated, Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

Duration = Annotated[timedelta, Field(gt=timedelta(0))]
Name = Annotated[str, Field(min_length=1)]


class Options(BaseModel):
    model_config = ConfigDict(alias_generator=str.upper, extra="forbid", frozen=True, strict=True)

    database: Name = "default"
    default_queue: Name | None = None
    batch_size: PositiveInt = 64
    concurrent_calls: PositiveInt = 8
    max_queued_messages: PositiveInt = 64
    max_payload_bytes: PositiveInt = 2 * 1024 * 1024
    lease: Duration = timedelta(seconds=10)
    settle: Duration = timedelta(seconds=15)
    sweep_interval: Duration = timedelta(seconds=1)
    lock_ttl: Duration = timedelta(minutes=10)
    record_retention: Duration = timedelta(days=30)
    saga_retention: Duration | None = None


@cache
def options() -> Options:
    try:
        return Options.model_validate(getattr(settings, "SAGAS", {}))
    except ValidationError as error:
        faults = "; ".join(
            f"SAGAS{''.join(f'[{part!r}]' for part in fault['loc'])}: {fault['msg']}"
            for fault in error.errors()
        )
        known = ", ".join(name.upper() for name in Options.model_fields)
        raise ImproperlyConfigured(f"{faults}. The options are {known}.") from None


@receiver(setting_changed)
def _forget(*, setting: str, **kwargs: Any) -> None:
    if setting == "SAGAS":
        options.cache_clear()
