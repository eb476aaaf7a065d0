"""All that the warehouse shares with the shop is the broker."""

import os

import dj_database_url

INSTALLED_APPS = ["orchestrator", "warehouse"]

SAGAS = {"DATABASE": None, "DEFAULT_QUEUE": "warehouse"}
DATABASES = {"default": dj_database_url.parse(os.environ["WAREHOUSE_DATABASE_URL"])}
DATABASE_ROUTERS = ["orchestrator.routers.SagaRouter"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"

CELERY_BROKER_URL = os.environ["REDIS_URL"]
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_DEFAULT_QUEUE = "warehouse"
