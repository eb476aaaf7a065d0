"""The example's settings, with less waiting."""

from datetime import timedelta

from warehouse import settings as example
from warehouse.settings import *  # noqa: F403

SAGAS = example.SAGAS | {
    "RESEND_AFTER": timedelta(seconds=0.25),
    "SWEEP_INTERVAL": timedelta(seconds=0.2),
    "LOCK_TTL": timedelta(seconds=2),  # subscribers announce themselves four times within it
}
