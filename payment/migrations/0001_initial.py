import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Payment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("intent_id", models.CharField(max_length=255, unique=True)),
                ("account_id", models.CharField(blank=True, db_index=True, max_length=255)),
                ("order", models.TextField(db_index=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("captured", "Captured"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="open",
                        max_length=16,
                    ),
                ),
                ("pence", models.PositiveBigIntegerField()),
                ("captured_pence", models.PositiveBigIntegerField(default=0)),
                ("cancellation_reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("captured_pence__range", (1, models.F("pence"))),
                                ("status", "captured"),
                            ),
                            models.Q(("captured_pence", 0), ("status__in", ["open", "cancelled"])),
                            _connector="OR",
                        ),
                        name="payment_captured_matches_status",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Checkout",
            fields=[
                ("order", models.TextField(primary_key=True, serialize=False)),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("authorized", "Authorized"),
                            ("capturing", "Capturing"),
                            ("settled", "Settled"),
                        ],
                        default="open",
                        max_length=16,
                    ),
                ),
                ("intent_id", models.CharField(blank=True, max_length=255)),
                ("pence", models.PositiveBigIntegerField(default=0)),
                ("stop_code", models.TextField(blank=True)),
                ("stop_message", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="BankTransfer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("transfer_id", models.CharField(max_length=255, unique=True)),
                ("pence", models.PositiveBigIntegerField()),
                ("reference", models.TextField(blank=True)),
                ("received_at", models.DateTimeField()),
                (
                    "payment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="transfers",
                        to="payment.payment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PaymentDispute",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("dispute_id", models.CharField(max_length=255, unique=True)),
                ("pence", models.PositiveBigIntegerField()),
                ("reason", models.TextField()),
                ("status", models.TextField()),
                ("withdrawn_pence", models.PositiveBigIntegerField(default=0)),
                ("reinstated_pence", models.PositiveBigIntegerField(default=0)),
                ("as_of", models.DateTimeField()),
                (
                    "payment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="disputes",
                        to="payment.payment",
                    ),
                ),
            ],
            options={
                "verbose_name": "dispute",
            },
        ),
        migrations.CreateModel(
            name="PaymentRefund",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("refund_id", models.CharField(max_length=255, unique=True)),
                ("pence", models.PositiveBigIntegerField()),
                ("sent_back", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                        ],
                        default="succeeded",
                        max_length=16,
                    ),
                ),
                ("failure_reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "payment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="refunds",
                        to="payment.payment",
                    ),
                ),
            ],
            options={
                "verbose_name": "refund",
            },
        ),
        migrations.CreateModel(
            name="WebhookEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("event_id", models.CharField(max_length=255, unique=True)),
                ("type", models.CharField(max_length=255)),
                ("object_id", models.CharField(blank=True, max_length=255)),
                ("happened_at", models.DateTimeField()),
                ("received_at", models.DateTimeField(auto_now_add=True)),
                (
                    "payment",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="events",
                        to="payment.payment",
                    ),
                ),
            ],
        ),
    ]
