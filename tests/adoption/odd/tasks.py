from celery import shared_task
from django.db import connection


@shared_task(name="odd.tick", ignore_result=True)
def tick():
    print("The project's own schedule ticked.")


@shared_task(name="odd.look_around", bind=True)
def look_around(task, earlier=()):
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        (backend,) = cursor.fetchone()
    queue = task.request.delivery_info["routing_key"]
    return [*earlier, {"queue": queue, "acks_late": task.acks_late, "backend": backend}]
