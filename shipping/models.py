from django.db import models
from django.db.models import Q


class Shipment(models.Model):
    class Status(models.TextChoices):
        BOOKED = "booked"
        DISPATCHED = "dispatched"
        CANCELLED = "cancelled"

    order_number = models.CharField(max_length=32, db_index=True)
    country = models.CharField(max_length=64)
    units = models.PositiveBigIntegerField()
    status = models.CharField(max_length=16, choices=Status, default=Status.BOOKED)
    booked_at = models.DateTimeField(auto_now_add=True)
    dispatched_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(status="dispatched", dispatched_at__isnull=False)
                | (~Q(status="dispatched") & Q(dispatched_at__isnull=True)),
                name="dispatch_is_dated",
            )
        ]

    def __str__(self) -> str:
        return f"Shipment {self.pk} for order {self.order_number}"


class ReturnLabel(models.Model):
    """The way back for goods of a dispatched shipment. `units` is how many came."""

    class Status(models.TextChoices):
        ISSUED = "issued"
        RECEIVED = "received"
        CANCELLED = "cancelled"

    shipment = models.ForeignKey(Shipment, models.PROTECT, related_name="return_labels")
    status = models.CharField(max_length=16, choices=Status, default=Status.ISSUED)
    units = models.PositiveBigIntegerField(default=0)
    issued_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Return label {self.pk}"
