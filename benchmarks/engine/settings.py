"""The engine as it comes: no `SAGAS` setting, and Django's and Celery's defaults."""

import dj_database_url

from benchmarks.settings import *  # noqa: F403

INSTALLED_APPS = [
    "django_celery_beat",
    "orchestrator",
    "benchmarks.workload",
    "benchmarks.engine",
]
DATABASES = {"default": dj_database_url.config()}
DATABASE_ROUTERS = ["orchestrator.routers.SagaRouter"]
