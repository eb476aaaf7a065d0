"""The engine as it comes, with no `SAGAS` setting."""

import dj_database_url

INSTALLED_APPS = ["django_celery_beat", "orchestrator", "benchmarks.recovery"]
DATABASES = {"default": dj_database_url.config()}
DATABASE_ROUTERS = ["orchestrator.routers.SagaRouter"]
TIME_ZONE = "UTC"
