"""The reference project's settings, plus the test apps and overrides from the environment.

TEST_SAGAS is JSON for `SAGAS`, with durations in seconds. TEST_BROKER_OPTIONS is JSON that is
merged into the broker's transport options. TEST_NAIVE_TIMES turns USE_TZ off, and TEST_POOL gives
each database a pool of two connections.
"""

import json
import os
from datetime import timedelta

from sagas_project import settings as project
from sagas_project.settings import *  # noqa: F403

_DURATIONS = {
    "LEASE",
    "SETTLE",
    "SWEEP_INTERVAL",
    "LOCK_TTL",
    "RESEND_AFTER",
    "RECORD_RETENTION",
    "STUCK_AFTER",
    "COMPENSATING_TOO_LONG",
}


class LabRouter:
    """Gives every database the lab's tables, so that a test's steps can write to any alias."""

    def allow_migrate(self, db, app_label, **hints):
        return True if app_label == "lab" else None


class ProcessesRouter:
    """Puts a model of the example processes in the database that it names."""

    def db_for_read(self, model, **hints):
        if model._meta.app_label != "processes":
            return None
        return getattr(model, "database", "default")

    db_for_write = db_for_read

    def allow_migrate(self, db, app_label, model=None, **hints):
        return db == self.db_for_write(model) if model and app_label == "processes" else None


INSTALLED_APPS = [*project.INSTALLED_APPS, "tests.lab", "tests.processes"]
DATABASE_ROUTERS = [
    project.DATABASE_ROUTERS[0],
    "tests.settings.LabRouter",
    "tests.settings.ProcessesRouter",
    *project.DATABASE_ROUTERS[1:],
]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

SAGAS = getattr(project, "SAGAS", {}) | {
    name: timedelta(seconds=value) if name in _DURATIONS else value
    for name, value in json.loads(os.environ.get("TEST_SAGAS") or "{}").items()
}
USE_TZ = not os.environ.get("TEST_NAIVE_TIMES")
if os.environ.get("TEST_POOL"):
    DATABASES = {
        alias: {**database, "OPTIONS": {"pool": {"min_size": 2}}}
        for alias, database in project.DATABASES.items()
    }
CELERY_BROKER_TRANSPORT_OPTIONS = project.CELERY_BROKER_TRANSPORT_OPTIONS | json.loads(
    os.environ.get("TEST_BROKER_OPTIONS") or "{}"
)
