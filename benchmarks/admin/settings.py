"""The engine's benchmark settings, with the admin and the metrics."""

import secrets

from benchmarks.engine.settings import *  # noqa: F403
from sagas_project.settings import MIDDLEWARE, STATIC_URL, TEMPLATES  # noqa: F401

INSTALLED_APPS = [
    *(f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes", "messages", "sessions")),
    "django_celery_beat",
    "orchestrator",
    "benchmarks.admin.apps.Config",
]
ROOT_URLCONF = "benchmarks.admin.urls"
ALLOWED_HOSTS = ["testserver"]
SECRET_KEY = secrets.token_urlsafe()
SAGAS = {"METRICS_TOKEN": secrets.token_urlsafe()}
