"""A saga and its parts, in the saga database."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from orchestrator.core.values import Status


class SagaRun(models.Model):
    """Pruning empties the row but keeps it, so that `key_hash` still stops a second start."""

    id = models.UUIDField(primary_key=True)
    key_hash = models.UUIDField(unique=True)
    key = models.TextField()
    name = models.TextField()
    version = models.IntegerField()
    shape = models.BigIntegerField()
    priority = models.SmallIntegerField(db_default=0)
    status = models.TextField(choices=[(s.value, s.value.replace("_", " ")) for s in Status])
    failure_code = models.TextField(db_default="")
    failure_step = models.TextField(db_default="")
    paused = models.BooleanField(db_default=False)
    overdue = models.BooleanField(db_default=False)
    revision = models.IntegerField()
    parent_id = models.UUIDField(null=True)
    root_id = models.UUIDField(null=True)
    correlation_id = models.TextField(db_default="")  # empty if it is the saga's own id
    late_signals = models.IntegerField(db_default=0)  # not yet handled or dismissed
    lock_count = models.IntegerField(db_default=0)
    input = models.TextField()
    state = models.TextField()
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    wake_at = models.DateTimeField(null=True)
    turned_at = models.DateTimeField(null=True)  # while it is compensating
    ended_at = models.DateTimeField(null=True)
    pruned = models.BooleanField(db_default=False)

    class Meta:
        db_table = "orchestrator_saga"
        verbose_name = "saga"
        default_permissions = ["view"]
        permissions = [
            ("view_payloads", "Can view the inputs, results and messages of sagas"),
            ("retry_saga", "Can retry a saga"),
            ("cancel_saga", "Can cancel a saga"),
            ("pause_saga", "Can pause sagas, saga types and queues"),
            ("resume_saga", "Can resume sagas, saga types and queues"),
            ("signal_saga", "Can signal a saga"),
            ("extend_saga", "Can extend a saga's deadline"),
            ("settle_step", "Can settle a step as done or not done"),
            ("mark_undone", "Can mark an undo as done by hand"),
            ("dismiss_signal", "Can dismiss a late signal"),
            ("replay_dead_letter", "Can replay a dead letter"),
            ("discard_dead_letter", "Can discard a dead letter"),
        ]
        indexes = [
            models.Index(
                fields=["status", "name", "version", "id"],
                name="saga_status",
                condition=Q(pruned=False),
            ),
            models.Index(fields=["wake_at"], name="saga_wake", condition=Q(wake_at__isnull=False)),
            models.Index(fields=["id"], name="saga_holding_locks", condition=Q(lock_count__gt=0)),
            models.Index(fields=["id"], name="saga_late_signals", condition=Q(late_signals__gt=0)),
            models.Index(fields=["id"], name="saga_paused", condition=Q(paused=True)),
            models.Index(fields=["id"], name="saga_overdue", condition=Q(overdue=True)),
            models.Index(
                fields=["failure_code", "failure_step", "id"],
                include=["status", "name", "version"],
                name="saga_failure",
                condition=~Q(failure_code="") & Q(pruned=False),
            ),
            models.Index(fields=["root_id"], name="saga_root", condition=Q(root_id__isnull=False)),
            models.Index(
                fields=["correlation_id"], name="saga_correlation", condition=~Q(correlation_id="")
            ),
            models.Index(
                fields=["ended_at"],
                name="saga_ended",
                condition=Q(ended_at__isnull=False, pruned=False),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.name} {self.key}"


class StepRun(models.Model):
    """One job: an action, undo or preparation. Ready rows are the outbox for commands."""

    pk = models.CompositePrimaryKey("saga_id", "job")
    saga_id = models.UUIDField()
    job = models.TextField(db_collation="C")
    step = models.TextField()
    op = models.TextField()
    item = models.IntegerField()
    queue = models.TextField(db_collation="C")
    shape = models.BigIntegerField()
    rank = models.IntegerField()  # the lowest is served first
    status = models.TextField()
    attempts = models.IntegerField()
    # The claim that runs it, the gate that holds it, or "unconfirmed" if it is parked as that.
    holder = models.TextField(db_default="")
    error = models.TextField(db_default="")
    queued_at = models.DateTimeField()
    since = models.DateTimeField(db_default=Now())  # when it last stopped waiting on purpose
    due_at = models.DateTimeField(null=True)  # when it may start or, while running, its lease ends
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "orchestrator_step"
        default_permissions = ()
        indexes = [
            models.Index(
                fields=["queue", "rank", "due_at"], name="step_ready", condition=Q(status="ready")
            ),
            models.Index(
                fields=["status", "step"],
                name="step_waiting",
                condition=Q(status__in=["sent", "waiting", "parked"]),
            ),
            models.Index(fields=["due_at"], name="step_running", condition=Q(status="running")),
            models.Index(
                fields=["holder", "rank", "due_at"], name="step_held", condition=Q(status="held")
            ),
        ]

    def __str__(self) -> str:
        return self.job


class HistoryEntry(models.Model):
    """The events of one transition. `revision` is the number of the last of them."""

    pk = models.CompositePrimaryKey("saga_id", "revision")
    saga_id = models.UUIDField()
    revision = models.IntegerField()
    at = models.DateTimeField()
    events = models.TextField()

    class Meta:
        db_table = "orchestrator_history"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.saga_id} #{self.revision}"


class Payload(models.Model):
    """A result or an item. Text rather than jsonb, which reorders keys and rewrites numbers."""

    pk = models.CompositePrimaryKey("saga_id", "name")
    saga_id = models.UUIDField()
    name = models.TextField(db_collation="C")
    value = models.TextField()

    class Meta:
        db_table = "orchestrator_payload"
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class Notice(models.Model):
    """A trigger that waits for its saga's next transition."""

    id = models.BigAutoField(primary_key=True)
    saga_id = models.UUIDField(db_index=True)
    trigger = models.TextField()
    created_at = models.DateTimeField()

    class Meta:
        db_table = "orchestrator_notice"
        default_permissions = ()

    def __str__(self) -> str:
        return f"notice to {self.saga_id}"


class Sweep(models.Model):
    name = models.TextField(primary_key=True)
    ran_at = models.DateTimeField()
    steady_since = models.DateTimeField()

    class Meta:
        db_table = "orchestrator_sweep"
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
