from django.db import migrations, models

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


class Migration(migrations.Migration):
    dependencies = [("orchestrator", "0001_initial")]

    operations = [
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
    ]
