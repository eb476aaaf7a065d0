"""A project with every setting that the engine has to live with, all at once."""

from celery import Celery

app = Celery("odd")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
