"""Semantic locks and their queues, in the saga database."""

from django.db import models
from django.db.models.functions import Now


class SemanticLock(models.Model):
    token = models.BigAutoField(primary_key=True)  # rises with each grant, which fences old holders
    resource = models.TextField(db_collation="C")
    saga_id = models.UUIDField(db_index=True)
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "orchestrator_lock"
        verbose_name = "lock"
        default_permissions = ["view"]
        constraints = [models.UniqueConstraint(fields=["resource"], name="lock_one_holder")]

    def __str__(self) -> str:
        return self.resource


class LockRequest(models.Model):
    """A place in one resource's queue. The rows of one ticket are granted together."""

    id = models.BigAutoField(primary_key=True)
    ticket = models.BigIntegerField(db_index=True)
    resource = models.TextField(db_collation="C")
    saga_id = models.UUIDField()
    owner_id = models.UUIDField(db_index=True)
    step = models.TextField()
    generation = models.IntegerField()
    holding = models.BooleanField()
    rank = models.IntegerField()
    saga_started_at = models.DateTimeField()
    asked_at = models.DateTimeField(db_default=Now())

    class Meta:
        db_table = "orchestrator_lock_request"
        default_permissions = ()
        indexes = [
            models.Index(fields=["resource", "-holding", "rank", "ticket"], name="lock_queue")
        ]

    def __str__(self) -> str:
        return f"{self.saga_id} waits for {self.resource}"
