from typing import Any

from django.db import migrations, models


def add_gates(apps: Any, schema_editor: Any) -> None:
    """A service's database that an earlier release migrated lacks this table."""
    gate = apps.get_model("orchestrator", "Gate")
    if gate._meta.db_table not in schema_editor.connection.introspection.table_names():
        schema_editor.create_model(gate)


class Migration(migrations.Migration):
    dependencies = [
        ("orchestrator", "0002_nested_locks"),
    ]

    operations = [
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
    ]
