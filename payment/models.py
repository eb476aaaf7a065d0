from django.db import models
from django.db.models import F, Q

DATABASE = "payment"


class Payment(models.Model):
    """One payment intent, written before any money is held under it."""

    class Status(models.TextChoices):
        OPEN = "open"
        CAPTURED = "captured"
        CANCELLED = "cancelled"

    intent_id = models.CharField(max_length=255, unique=True)
    order = models.TextField(db_index=True)
    status = models.CharField(max_length=16, choices=Status, default=Status.OPEN)
    pence = models.PositiveBigIntegerField()
    captured_pence = models.PositiveBigIntegerField(default=0)
    cancellation_reason = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="payment_captured_matches_status",
                condition=Q(status="captured", captured_pence__range=(1, F("pence")))
                | Q(status__in=["open", "cancelled"], captured_pence=0),
            )
        ]

    def __str__(self) -> str:
        return f"Payment for order {self.order}"


class PaymentRefund(models.Model):
    refund_id = models.CharField(max_length=255, unique=True)
    payment = models.ForeignKey(Payment, on_delete=models.PROTECT, related_name="refunds")
    pence = models.PositiveBigIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "refund"

    def __str__(self) -> str:
        return self.refund_id
