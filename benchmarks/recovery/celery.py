import os

from celery import Celery

app = Celery("recovery", broker=os.environ["BROKER_URL"])
app.conf.beat_scheduler = "django_celery_beat.schedulers:DatabaseScheduler"
