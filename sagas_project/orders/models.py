from django.db import models
from django.db.models import Q

from orchestrator.pending import PendingFor
from sagas_project.orders.cart import PRICE_PLACES


def reject_orphans(orders: "models.QuerySet[Order]") -> None:
    """A saga that is cancelled before its first step has no undo to tell the order."""
    from sagas_project.orders import placing  # It imports this module.

    for order in orders:
        placing.reject_if_compensated(order.number)


class Order(models.Model):
    class Status(models.TextChoices):
        PLACED = "placed"
        PROCESSING = "processing"
        CONFIRMED = "confirmed"
        REJECTED = "rejected"

    number = models.CharField(max_length=32, unique=True)
    customer = models.CharField(max_length=32, blank=True)
    country = models.CharField(max_length=64)
    total_pence = models.PositiveBigIntegerField()
    fingerprint = models.CharField(max_length=64)
    status = models.CharField(max_length=16, choices=Status, default=Status.PLACED)
    rejection_code = models.TextField(blank=True)
    rejection_message = models.TextField(blank=True)
    saga_id = models.UUIDField(null=True, blank=True)
    pending_for = PendingFor(on_orphan=reject_orphans)
    placed_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=~Q(status="rejected", rejection_code=""), name="rejection_has_a_reason"
            )
        ]

    def __str__(self) -> str:
        return f"Order {self.number}"


class OrderLine(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    code = models.CharField(max_length=32)
    description = models.CharField(max_length=200, blank=True)
    quantity = models.PositiveIntegerField()
    unit_price = models.DecimalField(max_digits=11, decimal_places=PRICE_PLACES)
    is_fee = models.BooleanField()

    def __str__(self) -> str:
        return f"{self.quantity} x {self.code}"
