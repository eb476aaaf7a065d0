from django.db import models

from tests.processes.models.base import Row


class Booking(Row):
    """A provider's own record."""

    request_id = models.TextField(unique=True)
    kind = models.TextField()
    traveller = models.TextField()
    cancelled = models.BooleanField(default=False)
