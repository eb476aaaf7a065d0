"""Messages between services. They commit with a service's writes, so every database has these."""

from django.db import models
from django.db.models import Q


class Delivery(models.Model):
    """An event on its way to one subscriber, or a command. It stays until it is answered."""

    id = models.BigAutoField(primary_key=True)
    queue = models.TextField(db_collation="C")
    subscriber = models.TextField(db_collation="C")  # empty for a command
    key = models.TextField(db_collation="C")  # for a command, its reply token
    message_id = models.TextField()
    body = models.TextField()
    sends = models.IntegerField(db_default=0)
    created_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True)  # none while it is far back in its key's line

    class Meta:
        db_table = "orchestrator_delivery"
        default_permissions = ()
        indexes = [
            models.Index(fields=["key", "subscriber", "id"], name="delivery_line"),
            models.Index(
                fields=["queue", "due_at"], name="delivery_due", condition=Q(due_at__isnull=False)
            ),
        ]

    def __str__(self) -> str:
        return f"{self.message_id} to {self.subscriber or self.queue}"


class Stream(models.Model):
    """Only ever locked: transactions that publish under one key take turns on its row."""

    key = models.TextField(primary_key=True, db_collation="C")

    class Meta:
        db_table = "orchestrator_stream"
        default_permissions = ()

    def __str__(self) -> str:
        return self.key


class Subscription(models.Model):
    """A subscriber in another code base has asked for a type of event."""

    pk = models.CompositePrimaryKey("type", "subscriber")
    type = models.TextField()
    queue = models.TextField()
    subscriber = models.TextField()
    seen_at = models.DateTimeField()

    class Meta:
        db_table = "orchestrator_subscription"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.subscriber} on {self.type}"


class InboxMessage(models.Model):
    """An event that has not been handled yet. Only the first in its key's line is not "behind"."""

    id = models.BigAutoField(primary_key=True)
    record = models.TextField(unique=True, db_collation="C")  # its idempotency record's key
    subscriber = models.TextField(db_collation="C")
    key = models.TextField(db_collation="C")
    type = models.TextField()
    body = models.TextField()
    status = models.TextField()  # behind, ready, held, running or dead
    holder = models.TextField(db_default="")
    tries = models.TextField(db_default="{}")
    received_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True)  # when it may start or, while running, its lease ends

    class Meta:
        db_table = "orchestrator_inbox"
        default_permissions = ()
        indexes = [
            models.Index(fields=["subscriber", "key", "id"], name="inbox_line"),
            models.Index(
                fields=["subscriber", "due_at"], name="inbox_due", condition=Q(due_at__isnull=False)
            ),
            models.Index(fields=["id"], name="inbox_dead", condition=Q(status="dead")),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["subscriber", "key"], name="inbox_one_head", condition=~Q(status="behind")
            )
        ]

    def __str__(self) -> str:
        return f"{self.type} for {self.subscriber}"


class LateSuccess(models.Model):
    """A dead letter about an external call that succeeded after it had been given up."""

    id = models.BigAutoField(primary_key=True)
    record = models.TextField(unique=True, db_collation="C")  # the call's idempotency key
    subscriber = models.TextField(db_collation="C")  # or the participant
    key = models.TextField(db_collation="C")
    type = models.TextField()
    body = models.TextField()
    advice = models.TextField()
    created_at = models.DateTimeField()

    class Meta:
        db_table = "orchestrator_late_success"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.type} for {self.subscriber}"
