"""What commits together with a service's own writes, and so lives in every database."""

from django.db import models
from django.db.models import Q


class IdempotencyRecord(models.Model):
    """A database job's final outcome. The first writer wins.

    A step's key begins with its saga's time-ordered id, so pruning needs no other index.
    """

    key = models.TextField(primary_key=True, db_collation="C")
    outcome = models.TextField()
    value = models.TextField()
    origin = models.TextField(db_default="")  # for a command: the queue of the saga that sent it
    created_at = models.DateTimeField()

    class Meta:
        db_table = "orchestrator_idempotency_record"
        default_permissions = ["view"]
        indexes = [
            models.Index(
                fields=["created_at"],
                name="record_of_event",
                condition=Q(key__gt="event:", key__lt="event;"),
            )
        ]

    def __str__(self) -> str:
        return self.key


class Fence(models.Model):
    """The newest holder of a lock that has run a step in this database."""

    resource = models.TextField(primary_key=True, db_collation="C")
    token = models.BigIntegerField()
    saga_id = models.UUIDField(db_index=True)

    class Meta:
        db_table = "orchestrator_fence"
        default_permissions = ()

    def __str__(self) -> str:
        return self.resource


class OutboxMessage(models.Model):
    """A start or notice on its way to the saga database. With an `error` it is a dead letter."""

    id = models.BigAutoField(primary_key=True)
    key = models.TextField(db_collation="C")
    body = models.TextField()
    error = models.TextField(db_default="")
    created_at = models.DateTimeField()

    class Meta:
        db_table = "orchestrator_outbox"
        default_permissions = ()
        indexes = [models.Index(fields=["key", "id"], name="outbox_line")]

    def __str__(self) -> str:
        return f"outbox message {self.id}"
