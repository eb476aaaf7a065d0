"""Semantic locks and their queues, in the saga database."""

from uuid import UUID

from django.db import models
from django.db.models.functions import Now


class SemanticLock(models.Model):
    token = models.BigAutoField(primary_key=True)  # rises with each family, to fence old holders
    resource = models.TextField(db_collation="C")
    saga_id = models.UUIDField(db_index=True)  # the root of the holder's family
    child_id = models.UUIDField(null=True)  # the holder, unless that is the root
    root_asked = models.BooleanField(db_default=True)  # and so counts it in its `lock_count`
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "orchestrator_lock"
        verbose_name = "lock"
        default_permissions = ["view"]
        constraints = [models.UniqueConstraint(fields=["resource"], name="lock_one_holder")]

    def __str__(self) -> str:
        return self.resource

    @property
    def holder_id(self) -> UUID:
        return self.child_id or self.saga_id


class ChildLock(models.Model):
    """A lock that a child took, under that child or its heir. It restores a missing lock."""

    pk = models.CompositePrimaryKey("saga_id", "resource")
    saga_id = models.UUIDField()
    resource = models.TextField(db_collation="C")
    root_id = models.UUIDField()
    token = models.BigIntegerField()

    class Meta:
        db_table = "orchestrator_child_lock"
        default_permissions = ()
        indexes = [models.Index(fields=["root_id"], name="child_lock_root")]

    def __str__(self) -> str:
        return f"{self.saga_id} has {self.resource}"


class LockRequest(models.Model):
    """A place in one resource's queue. The rows of one ticket are granted together."""

    id = models.BigAutoField(primary_key=True)
    ticket = models.BigIntegerField(db_index=True)
    resource = models.TextField(db_collation="C")
    saga_id = models.UUIDField()
    owner_id = models.UUIDField(db_index=True)  # the root of its family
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


class LockWait(models.Model):
    """A waiting request, filed under its saga and each ancestor, so that a subtree has a queue."""

    pk = models.CompositePrimaryKey("saga_id", "resource", "ticket")
    saga_id = models.UUIDField()
    resource = models.TextField(db_collation="C")
    ticket = models.BigIntegerField()

    class Meta:
        db_table = "orchestrator_lock_wait"
        default_permissions = ()
        indexes = [models.Index(fields=["ticket"], name="lock_wait_ticket")]

    def __str__(self) -> str:
        return f"{self.resource} is awaited under {self.saga_id}"
