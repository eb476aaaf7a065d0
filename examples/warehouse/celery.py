import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "warehouse.settings")

app = Celery("warehouse")
app.config_from_object("django.conf:settings", namespace="CELERY")
