"""Breakers and limits, in the saga database."""

from django.db import models


class Gate(models.Model):
    name = models.TextField(primary_key=True, db_collation="C")
    state = models.TextField()
    wake_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        db_table = "orchestrator_gate"
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
