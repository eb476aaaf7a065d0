from django.db import models


class Submission(models.Model):
    """The first request under an idempotency key. The order's number is made from that key."""

    number = models.CharField(max_length=32, primary_key=True)
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.number
