import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Shipment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("order_number", models.CharField(db_index=True, max_length=32)),
                ("country", models.CharField(max_length=64)),
                ("units", models.PositiveBigIntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("booked", "Booked"),
                            ("dispatched", "Dispatched"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="booked",
                        max_length=16,
                    ),
                ),
                ("booked_at", models.DateTimeField(auto_now_add=True)),
                ("dispatched_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("dispatched_at__isnull", False), ("status", "dispatched")),
                            models.Q(
                                models.Q(("status", "dispatched"), _negated=True),
                                ("dispatched_at__isnull", True),
                            ),
                            _connector="OR",
                        ),
                        name="dispatch_is_dated",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="ReturnLabel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("issued", "Issued"),
                            ("received", "Received"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="issued",
                        max_length=16,
                    ),
                ),
                ("units", models.PositiveBigIntegerField(default=0)),
                ("issued_at", models.DateTimeField(auto_now_add=True)),
                (
                    "shipment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="return_labels",
                        to="shipping.shipment",
                    ),
                ),
            ],
        ),
    ]
