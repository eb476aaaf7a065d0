import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Fence",
            fields=[
                ("resource", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("token", models.BigIntegerField()),
                ("saga_id", models.UUIDField(db_index=True)),
            ],
            options={
                "db_table": "orchestrator_fence",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Gate",
            fields=[
                ("name", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("state", models.TextField()),
                ("wake_at", models.DateTimeField(db_index=True, null=True)),
            ],
            options={
                "db_table": "orchestrator_gate",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="HistoryEntry",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "saga_id",
                        "revision",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("saga_id", models.UUIDField()),
                ("revision", models.IntegerField()),
                ("at", models.DateTimeField()),
                ("events", models.TextField()),
            ],
            options={
                "db_table": "orchestrator_history",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "kind",
                        "subject",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("kind", models.TextField()),
                ("subject", models.TextField(db_collation="C")),
                ("saga_id", models.UUIDField(db_index=True, null=True)),
                ("name", models.TextField()),
                ("step", models.TextField()),
                ("code", models.TextField()),
                ("since", models.DateTimeField()),
                ("signalled", models.BooleanField(db_default=False)),
                ("mailed", models.BooleanField(db_default=False)),
            ],
            options={
                "db_table": "orchestrator_incident",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("saga_id", models.UUIDField(db_index=True)),
                ("trigger", models.TextField()),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "db_table": "orchestrator_notice",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Payload",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "saga_id",
                        "name",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("saga_id", models.UUIDField()),
                ("name", models.TextField(db_collation="C")),
                ("value", models.TextField()),
            ],
            options={
                "db_table": "orchestrator_payload",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Statistic",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "span",
                        "period",
                        "measure",
                        "name",
                        "step",
                        "bucket",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("span", models.IntegerField()),
                ("period", models.DateTimeField()),
                ("measure", models.TextField(db_collation="C")),
                ("name", models.TextField(db_collation="C")),
                ("step", models.TextField(db_collation="C")),
                ("bucket", models.SmallIntegerField()),
                ("count", models.BigIntegerField()),
                ("seconds", models.FloatField()),
            ],
            options={
                "db_table": "orchestrator_statistic",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Stream",
            fields=[
                ("key", models.TextField(db_collation="C", primary_key=True, serialize=False)),
            ],
            options={
                "db_table": "orchestrator_stream",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Subscription",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "type",
                        "subscriber",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("type", models.TextField()),
                ("queue", models.TextField()),
                ("subscriber", models.TextField()),
                ("seen_at", models.DateTimeField()),
            ],
            options={
                "db_table": "orchestrator_subscription",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Sweep",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("ran_at", models.DateTimeField()),
                ("steady_since", models.DateTimeField()),
            ],
            options={
                "db_table": "orchestrator_sweep",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("entries", models.TextField()),
            ],
            options={
                "db_table": "orchestrator_tally",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("queue", models.TextField(db_collation="C")),
                ("subscriber", models.TextField(db_collation="C")),
                ("key", models.TextField(db_collation="C")),
                ("message_id", models.TextField()),
                ("body", models.TextField()),
                ("sends", models.IntegerField(db_default=0)),
                ("created_at", models.DateTimeField()),
                ("due_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "orchestrator_delivery",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["key", "subscriber", "id"], name="delivery_line"),
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["queue", "due_at"],
                        name="delivery_due",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="IdempotencyRecord",
            fields=[
                ("key", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("outcome", models.TextField()),
                ("value", models.TextField()),
                ("origin", models.TextField(db_default="")),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "db_table": "orchestrator_idempotency_record",
                "default_permissions": ["view"],
                "indexes": [
                    models.Index(
                        condition=models.Q(("key__gt", "event:"), ("key__lt", "event;")),
                        fields=["created_at"],
                        name="record_of_event",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="InboxMessage",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("record", models.TextField(db_collation="C", unique=True)),
                ("subscriber", models.TextField(db_collation="C")),
                ("key", models.TextField(db_collation="C")),
                ("type", models.TextField()),
                ("body", models.TextField()),
                ("status", models.TextField()),
                ("holder", models.TextField(db_default="")),
                ("tries", models.TextField(db_default="{}")),
                ("received_at", models.DateTimeField()),
                ("due_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "orchestrator_inbox",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["subscriber", "key", "id"], name="inbox_line"),
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["subscriber", "due_at"],
                        name="inbox_due",
                    ),
                    models.Index(
                        condition=models.Q(("status", "dead")), fields=["id"], name="inbox_dead"
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("status", "behind"), _negated=True),
                        fields=("subscriber", "key"),
                        name="inbox_one_head",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="LockRequest",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("ticket", models.BigIntegerField(db_index=True)),
                ("resource", models.TextField(db_collation="C")),
                ("saga_id", models.UUIDField()),
                ("owner_id", models.UUIDField(db_index=True)),
                ("step", models.TextField()),
                ("generation", models.IntegerField()),
                ("holding", models.BooleanField()),
                ("rank", models.IntegerField()),
                ("saga_started_at", models.DateTimeField()),
                (
                    "asked_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "db_table": "orchestrator_lock_request",
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        fields=["resource", "-holding", "rank", "ticket"], name="lock_queue"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="OutboxMessage",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("key", models.TextField(db_collation="C")),
                ("body", models.TextField()),
                ("error", models.TextField(db_default="")),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "db_table": "orchestrator_outbox",
                "default_permissions": (),
                "indexes": [models.Index(fields=["key", "id"], name="outbox_line")],
            },
        ),
        migrations.CreateModel(
            name="Pause",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("gate", models.TextField()),
                ("paused_at", models.DateTimeField()),
                ("paused_by", models.TextField()),
                ("pause_reason", models.TextField()),
                ("resumed_at", models.DateTimeField(null=True)),
                ("resumed_by", models.TextField(db_default="")),
                ("resume_reason", models.TextField(db_default="")),
            ],
            options={
                "db_table": "orchestrator_pause",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("resumed_at__isnull", True)),
                        fields=("gate",),
                        name="pause_one_open",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Breaker",
            fields=[],
            options={
                "verbose_name_plural": "breakers and limits",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("orchestrator.pause",),
        ),
        migrations.CreateModel(
            name="Dashboard",
            fields=[],
            options={
                "verbose_name_plural": "dashboard",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("orchestrator.pause",),
        ),
        migrations.CreateModel(
            name="DeadLetter",
            fields=[],
            options={
                "proxy": True,
                "default_permissions": ["view"],
                "indexes": [],
                "constraints": [],
            },
            bases=("orchestrator.pause",),
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[],
            options={
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("orchestrator.pause",),
        ),
        migrations.CreateModel(
            name="Definition",
            fields=[],
            options={
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("orchestrator.pause",),
        ),
        migrations.CreateModel(
            name="Subscriber",
            fields=[],
            options={
                "proxy": True,
                "default_permissions": ["view"],
                "indexes": [],
                "constraints": [],
            },
            bases=("orchestrator.pause",),
        ),
        migrations.CreateModel(
            name="SagaRun",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("key_hash", models.UUIDField(unique=True)),
                ("key", models.TextField()),
                ("name", models.TextField()),
                ("version", models.IntegerField()),
                ("shape", models.BigIntegerField()),
                ("priority", models.SmallIntegerField(db_default=0)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "pending"),
                            ("running", "running"),
                            ("waiting", "waiting"),
                            ("compensating", "compensating"),
                            ("completed", "completed"),
                            ("compensated", "compensated"),
                            ("failed", "failed"),
                            ("compensation_failed", "compensation failed"),
                        ]
                    ),
                ),
                ("failure_code", models.TextField(db_default="")),
                ("failure_step", models.TextField(db_default="")),
                ("paused", models.BooleanField(db_default=False)),
                ("overdue", models.BooleanField(db_default=False)),
                ("revision", models.IntegerField()),
                ("parent_id", models.UUIDField(null=True)),
                ("root_id", models.UUIDField(null=True)),
                ("correlation_id", models.TextField(db_default="")),
                ("late_signals", models.IntegerField(db_default=0)),
                ("lock_count", models.IntegerField(db_default=0)),
                ("input", models.TextField()),
                ("state", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("wake_at", models.DateTimeField(null=True)),
                ("turned_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("pruned", models.BooleanField(db_default=False)),
            ],
            options={
                "verbose_name": "saga",
                "db_table": "orchestrator_saga",
                "permissions": [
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
                ],
                "default_permissions": ["view"],
                "indexes": [
                    models.Index(
                        condition=models.Q(("pruned", False)),
                        fields=["status", "name", "version", "id"],
                        name="saga_status",
                    ),
                    models.Index(
                        condition=models.Q(("wake_at__isnull", False)),
                        fields=["wake_at"],
                        name="saga_wake",
                    ),
                    models.Index(
                        condition=models.Q(("lock_count__gt", 0)),
                        fields=["id"],
                        name="saga_holding_locks",
                    ),
                    models.Index(
                        condition=models.Q(("late_signals__gt", 0)),
                        fields=["id"],
                        name="saga_late_signals",
                    ),
                    models.Index(
                        condition=models.Q(("paused", True)), fields=["id"], name="saga_paused"
                    ),
                    models.Index(
                        condition=models.Q(("overdue", True)), fields=["id"], name="saga_overdue"
                    ),
                    models.Index(
                        condition=models.Q(
                            models.Q(("failure_code", ""), _negated=True), ("pruned", False)
                        ),
                        fields=["failure_code", "failure_step", "id"],
                        include=("status", "name", "version"),
                        name="saga_failure",
                    ),
                    models.Index(
                        condition=models.Q(("root_id__isnull", False)),
                        fields=["root_id"],
                        name="saga_root",
                    ),
                    models.Index(
                        condition=models.Q(("correlation_id", ""), _negated=True),
                        fields=["correlation_id"],
                        name="saga_correlation",
                    ),
                    models.Index(
                        condition=models.Q(("ended_at__isnull", False), ("pruned", False)),
                        fields=["ended_at"],
                        name="saga_ended",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="SemanticLock",
            fields=[
                ("token", models.BigAutoField(primary_key=True, serialize=False)),
                ("resource", models.TextField(db_collation="C")),
                ("saga_id", models.UUIDField(db_index=True)),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "verbose_name": "lock",
                "db_table": "orchestrator_lock",
                "default_permissions": ["view"],
                "constraints": [
                    models.UniqueConstraint(fields=("resource",), name="lock_one_holder")
                ],
            },
        ),
        migrations.CreateModel(
            name="StepRun",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "saga_id",
                        "job",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("saga_id", models.UUIDField()),
                ("job", models.TextField(db_collation="C")),
                ("step", models.TextField()),
                ("op", models.TextField()),
                ("item", models.IntegerField()),
                ("queue", models.TextField(db_collation="C")),
                ("shape", models.BigIntegerField()),
                ("rank", models.IntegerField()),
                ("status", models.TextField()),
                ("attempts", models.IntegerField()),
                ("holder", models.TextField(db_default="")),
                ("error", models.TextField(db_default="")),
                ("queued_at", models.DateTimeField()),
                (
                    "since",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("due_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "orchestrator_step",
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "ready")),
                        fields=["queue", "rank", "due_at"],
                        name="step_ready",
                    ),
                    models.Index(
                        condition=models.Q(("status__in", ["sent", "waiting", "parked"])),
                        fields=["status", "step"],
                        name="step_waiting",
                    ),
                    models.Index(
                        condition=models.Q(("status", "running")),
                        fields=["due_at"],
                        name="step_running",
                    ),
                    models.Index(
                        condition=models.Q(("status", "held")),
                        fields=["holder", "rank", "due_at"],
                        name="step_held",
                    ),
                ],
            },
        ),
        # These tables are queues: their dead rows must go long before they are a fifth of the table.
        migrations.RunSQL(
            sql=[
                "ALTER TABLE orchestrator_step SET (autovacuum_vacuum_scale_factor = 0.002, autovacuum_vacuum_threshold = 5000)",
                "ALTER TABLE orchestrator_saga SET (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.01)",
            ],
            reverse_sql=migrations.RunSQL.noop,
            hints={"model_name": "sagarun"},
        ),
        migrations.RunSQL(
            sql=[
                "ALTER TABLE orchestrator_delivery SET (autovacuum_vacuum_scale_factor = 0.002, autovacuum_vacuum_threshold = 5000)",
                "ALTER TABLE orchestrator_inbox SET (autovacuum_vacuum_scale_factor = 0.002, autovacuum_vacuum_threshold = 5000)",
            ],
            reverse_sql=migrations.RunSQL.noop,
            hints={"model_name": "delivery"},
        ),
    ]
