"""Format 2. No saga is rewritten here: each is converted when it is next written."""

from typing import Any

from django.db import migrations, models
from django.db.migrations.exceptions import IrreversibleError

IN_SAGA_DATABASES = {"model_name": "sagarun"}

FILE_WAITS = """
    WITH RECURSIVE waits(saga_id, resource, ticket) AS (
        SELECT saga_id, resource, ticket FROM orchestrator_lock_request
        UNION ALL
        SELECT (SELECT parent_id FROM orchestrator_saga WHERE id = saga_id), resource, ticket
        FROM waits WHERE saga_id IS NOT NULL
    )
    INSERT INTO orchestrator_lock_wait (saga_id, resource, ticket)
    SELECT saga_id, resource, ticket FROM waits WHERE saga_id IS NOT NULL
"""

# The functions through which format 1 claims and saves. The one that starts sagas stays.
OLD_FUNCTIONS = """
    SELECT proname, pg_get_function_arguments(oid), pg_get_function_result(oid) FROM pg_proc
    WHERE proname ~ '^orchestrator_(lock|read_lone|save)_[0-9a-f]{8}$'
      AND pg_function_is_visible(oid)
"""
REFUSAL = """
    BEGIN RAISE 'This database holds sagas in format 2. Stop this worker, and run the new release.';
    END
"""


def shut_out_old_workers(apps: Any, schema_editor: Any) -> None:
    """Replaced and not dropped, since the old release's `migrate` installs any that is missing."""
    for name, arguments, result in _fetch(schema_editor, OLD_FUNCTIONS):
        schema_editor.execute(
            f"CREATE OR REPLACE FUNCTION {name}({arguments}) RETURNS {result} "
            f"LANGUAGE plpgsql AS $body$ {REFUSAL} $body$"
        )


def let_in_old_workers(apps: Any, schema_editor: Any) -> None:
    for name, _, _ in _fetch(schema_editor, OLD_FUNCTIONS):
        schema_editor.execute(f"DROP FUNCTION {name}")


def refuse_once_used(apps: Any, schema_editor: Any) -> None:
    schema_editor.execute("LOCK orchestrator_saga IN SHARE MODE")
    if _fetch(schema_editor, "SELECT 1 FROM orchestrator_saga WHERE left(state, 1) = '[' LIMIT 1"):
        raise IrreversibleError(
            "This database holds sagas in format 2, which the earlier release cannot read. To go "
            "back, restore the backups that were taken before the upgrade."
        )


def _fetch(schema_editor: Any, sql: str) -> list[Any]:
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(sql)
        return list(cursor.fetchall())


def add_gates(apps: Any, schema_editor: Any) -> None:
    """A service's database that an earlier release migrated lacks this table."""
    gate = apps.get_model("orchestrator", "Gate")
    if gate._meta.db_table not in schema_editor.connection.introspection.table_names():
        schema_editor.create_model(gate)


class Migration(migrations.Migration):
    dependencies = [("orchestrator", "0001_initial")]

    operations = [
        migrations.RunPython(shut_out_old_workers, let_in_old_workers, hints=IN_SAGA_DATABASES),
        migrations.RunPython(add_gates, migrations.RunPython.noop, hints={"model_name": "gate"}),
        migrations.CreateModel(
            name="LateSuccess",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("record", models.TextField(db_collation="C", unique=True)),
                ("subscriber", models.TextField(db_collation="C")),
                ("key", models.TextField(db_collation="C")),
                ("type", models.TextField()),
                ("body", models.TextField()),
                ("advice", models.TextField()),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "db_table": "orchestrator_late_success",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="GateTicket",
            fields=[
                ("name", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("subscriber", models.TextField(db_collation="C")),
                ("queue", models.TextField(db_default="")),
                ("status", models.TextField()),
                ("gate", models.TextField(db_collation="C", db_default="")),
                ("entered", models.TextField(db_default="[]")),
                ("due_at", models.DateTimeField()),
            ],
            options={
                "db_table": "orchestrator_gate_ticket",
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "held")),
                        fields=["gate", "due_at"],
                        name="ticket_held",
                    ),
                    models.Index(
                        condition=models.Q(("status", "held"), _negated=True),
                        fields=["status", "subscriber"],
                        name="ticket_active",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="ChildLock",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "saga_id",
                        "resource",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("saga_id", models.UUIDField()),
                ("resource", models.TextField(db_collation="C")),
                ("root_id", models.UUIDField()),
                ("token", models.BigIntegerField()),
            ],
            options={"db_table": "orchestrator_child_lock", "default_permissions": ()},
        ),
        migrations.AddIndex("childlock", models.Index(fields=["root_id"], name="child_lock_root")),
        migrations.CreateModel(
            name="LockWait",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "saga_id",
                        "resource",
                        "ticket",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("saga_id", models.UUIDField()),
                ("resource", models.TextField(db_collation="C")),
                ("ticket", models.BigIntegerField()),
            ],
            options={"db_table": "orchestrator_lock_wait", "default_permissions": ()},
        ),
        migrations.AddIndex("lockwait", models.Index(fields=["ticket"], name="lock_wait_ticket")),
        migrations.RunSQL(FILE_WAITS, migrations.RunSQL.noop, hints={"model_name": "lockwait"}),
        # These lock their table until the commit, so they come last. Neither rewrites it.
        migrations.AddField("semanticlock", "child_id", models.UUIDField(null=True)),
        migrations.AddField("semanticlock", "root_asked", models.BooleanField(db_default=True)),
        migrations.RunPython(migrations.RunPython.noop, refuse_once_used, hints=IN_SAGA_DATABASES),
    ]
