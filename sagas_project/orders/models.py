from django.db import models
from django.db.models import F, Q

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
        CANCELLED = "cancelled"  # after it was paid, and with nothing left to send

    number = models.CharField(max_length=32, unique=True)
    customer = models.CharField(max_length=32, blank=True)
    country = models.CharField(max_length=64)
    total_pence = models.PositiveBigIntegerField()
    credited_pence = models.PositiveBigIntegerField(default=0)
    by_transfer = models.BooleanField(default=False)
    choreographed = models.BooleanField(default=False)
    dispatch_at = models.DateTimeField(null=True, blank=True)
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
            ),
            models.CheckConstraint(
                condition=Q(credited_pence__lte=F("total_pence")), name="never_overcredited"
            ),
        ]

    def __str__(self) -> str:
        return f"Order {self.number}"

    @property
    def price_pence(self) -> int:
        """What it costs now, after cancellations, returns and shortages."""
        return self.total_pence - self.credited_pence


class OrderLine(models.Model):
    order = models.ForeignKey(Order, models.CASCADE, related_name="lines")
    code = models.CharField(max_length=32)
    description = models.CharField(max_length=200, blank=True)
    quantity = models.PositiveIntegerField()
    unit_price = models.DecimalField(max_digits=11, decimal_places=PRICE_PLACES)
    is_fee = models.BooleanField()
    substitute_for = models.CharField(max_length=32, blank=True)

    def __str__(self) -> str:
        return f"{self.quantity} x {self.code}"


class Adjustment(models.Model):
    """Lines taken off an order after it was placed. `credit_pence` is what its price fell by."""

    class Kind(models.TextChoices):
        CANCELLATION = "cancellation"
        RETURN = "return"
        SHORTAGE = "shortage"

    class Status(models.TextChoices):
        REQUESTED = "requested"
        ACCEPTED = "accepted"
        CREDITED = "credited"
        REFUSED = "refused"

    order = models.ForeignKey(Order, models.CASCADE, related_name="adjustments")
    kind = models.CharField(max_length=16, choices=Kind)
    reference = models.CharField(max_length=100)
    asked = models.JSONField(help_text="Pairs of line number and units. Empty or null means all.")
    status = models.CharField(max_length=16, choices=Status, default=Status.REQUESTED)
    credit_pence = models.PositiveBigIntegerField(default=0)
    refusal_code = models.TextField(blank=True)
    refusal_message = models.TextField(blank=True)
    requested_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["order", "kind", "reference"], name="requested_once")
        ]

    def __str__(self) -> str:
        return f"{self.kind.capitalize()} {self.reference}"


class AdjustmentLine(models.Model):
    adjustment = models.ForeignKey(Adjustment, models.CASCADE, related_name="lines")
    line = models.ForeignKey(OrderLine, models.CASCADE, related_name="adjustments")
    units = models.PositiveIntegerField()
    damaged = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.units} x {self.line.code}"


class Shortage(models.Model):
    """Goods that were paid for and then not found. Both maps are keyed by the missing code."""

    class Status(models.TextChoices):
        OPEN = "open"
        DECIDED = "decided"
        SETTLED = "settled"

    order = models.OneToOneField(Order, models.CASCADE, related_name="shortage")
    missing = models.JSONField()
    substitutes = models.JSONField(default=dict, blank=True)
    status = models.CharField(max_length=16, choices=Status, default=Status.OPEN)
    note = models.TextField(blank=True)
    saga_key = models.CharField(max_length=255)
    found_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        permissions = [("decide_shortage", "Can choose between substitutes and a refund")]

    def __str__(self) -> str:
        return f"Shortage in order {self.order.number}"


class Voucher(models.Model):
    order = models.OneToOneField(Order, models.CASCADE, related_name="voucher")
    code = models.CharField(max_length=32, unique=True)
    pence = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return self.code


class Chargeback(models.Model):
    class Status(models.TextChoices):
        OPEN = "open"
        WON = "won"
        LOST = "lost"

    order = models.ForeignKey(Order, models.CASCADE, related_name="chargebacks")
    dispute_id = models.CharField(max_length=255, unique=True)
    status = models.CharField(max_length=16, choices=Status, default=Status.OPEN)
    lost_pence = models.PositiveBigIntegerField(default=0)
    opened_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.dispute_id


class ManualRefund(models.Model):
    """Money that the gateway cannot give back, so a person must."""

    class Reason(models.TextChoices):
        CHARGED_BACK = "charged_back"
        REFUND_FAILED = "refund_failed"
        TRANSFER_BOUNCED = "transfer_bounced"

    order = models.ForeignKey(Order, models.CASCADE, related_name="manual_refunds")
    pence = models.PositiveBigIntegerField()
    reason = models.CharField(max_length=16, choices=Reason)
    paid_by = models.CharField(max_length=150, blank=True)
    paid_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.pence}p for order {self.order.number}"
