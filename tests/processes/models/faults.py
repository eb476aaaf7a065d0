from django.db import models

from tests.processes.models.base import Row


class Fault(Row):
    """In a database that no step uses, so that a step's rollback does not give a strike back."""

    database = "shipping"

    point = models.TextField()
    error = models.TextField()
    strikes_left = models.IntegerField()


class Call(Row):
    database = "shipping"

    point = models.TextField()
    key = models.TextField()
