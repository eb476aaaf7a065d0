import os

from celery import Celery
from celery.signals import beat_init, worker_ready

from benchmarks.harness.processes import announce

app = Celery("engine", broker=os.environ["REDIS_URL"])
app.conf.beat_scheduler = "django_celery_beat.schedulers:DatabaseScheduler"
app.autodiscover_tasks()

worker_ready.connect(announce)
beat_init.connect(announce)
