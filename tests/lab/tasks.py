"""A project's own Celery task, which has nothing to do with sagas."""

from celery import shared_task
from django.db import connections

from tests.lab.models import Effect


def backend_pid(alias):
    with connections[alias].cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]


@shared_task
def note_connection(key):
    Effect.objects.using("inventory").create(key=key, name=backend_pid("inventory"))
