"""What operators set and see, in the saga database."""

from django.db import models
from django.db.models import Q


class Pause(models.Model):
    """A pause of a saga type or queue. The row stays afterwards, as the record of who did what."""

    id = models.BigAutoField(primary_key=True)
    gate = models.TextField()
    paused_at = models.DateTimeField()
    paused_by = models.TextField()
    pause_reason = models.TextField()
    resumed_at = models.DateTimeField(null=True)
    resumed_by = models.TextField(db_default="")
    resume_reason = models.TextField(db_default="")

    class Meta:
        db_table = "orchestrator_pause"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["gate"], name="pause_one_open", condition=Q(resumed_at__isnull=True)
            )
        ]

    def __str__(self) -> str:
        return self.gate


class Incident(models.Model):
    """Something that deserves an alert. The row goes when it is over."""

    pk = models.CompositePrimaryKey("kind", "subject")
    kind = models.TextField()
    subject = models.TextField(db_collation="C")  # a saga's id, or a dead letter's
    saga_id = models.UUIDField(null=True, db_index=True)
    name = models.TextField()
    step = models.TextField()
    code = models.TextField()
    since = models.DateTimeField()
    signalled = models.BooleanField(db_default=False)
    mailed = models.BooleanField(db_default=False)

    class Meta:
        db_table = "orchestrator_incident"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}"


class Tally(models.Model):
    """One statement's additions to the statistics. Appending makes no transition wait."""

    id = models.BigAutoField(primary_key=True)
    at = models.DateTimeField()
    entries = models.TextField()

    class Meta:
        db_table = "orchestrator_tally"
        default_permissions = ()

    def __str__(self) -> str:
        return f"tally {self.id}"


class Statistic(models.Model):
    """Tallies, summed over a minute, an hour or, with a `span` of 0, all time."""

    pk = models.CompositePrimaryKey("span", "period", "measure", "name", "step", "bucket")
    span = models.IntegerField()
    period = models.DateTimeField()
    measure = models.TextField(db_collation="C")
    name = models.TextField(db_collation="C")
    step = models.TextField(db_collation="C")
    bucket = models.SmallIntegerField()
    count = models.BigIntegerField()
    seconds = models.FloatField()

    class Meta:
        db_table = "orchestrator_statistic"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.measure} of {self.name}"
