"""Breakers and limits, in the saga database or, in a project with none, in a subscriber's."""

from django.db import models
from django.db.models import Q


class Gate(models.Model):
    name = models.TextField(primary_key=True, db_collation="C")
    state = models.TextField()
    wake_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        db_table = "orchestrator_gate"
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class GateTicket(models.Model):
    """A handler's place in a gate's queue, or inside its gates. A step's is its own row."""

    name = models.TextField(primary_key=True, db_collation="C")
    subscriber = models.TextField(db_collation="C")
    queue = models.TextField(db_default="")
    status = models.TextField()  # held, called or running
    gate = models.TextField(db_default="", db_collation="C")  # the one that holds it
    entered = models.TextField(db_default="[]")  # those that it runs in
    due_at = models.DateTimeField()  # when it was first held, was called, or its lease ends

    class Meta:
        db_table = "orchestrator_gate_ticket"
        default_permissions = ()
        indexes = [
            models.Index(fields=["gate", "due_at"], name="ticket_held", condition=Q(status="held")),
            models.Index(
                fields=["status", "subscriber"], name="ticket_active", condition=~Q(status="held")
            ),
        ]

    def __str__(self) -> str:
        return self.name
