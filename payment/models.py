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
    account_id = models.CharField(max_length=255, blank=True, db_index=True)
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


class Checkout(models.Model):
    """How far a choreographed order's payment has got. An orchestrated order's saga knows that."""

    class Stage(models.TextChoices):
        OPEN = "open"
        AUTHORIZED = "authorized"
        CAPTURING = "capturing"
        SETTLED = "settled"

    order = models.TextField(primary_key=True)
    stage = models.CharField(max_length=16, choices=Stage, default=Stage.OPEN)
    intent_id = models.CharField(max_length=255, blank=True)
    pence = models.PositiveBigIntegerField(default=0)
    stop_code = models.TextField(blank=True)
    stop_message = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Checkout of order {self.order}"


class PaymentRefund(models.Model):
    """Part of a charge given back or, with `sent_back`, a transfer that was never collected."""

    class Status(models.TextChoices):
        """In the order that a refund can pass through them: one that succeeded may yet fail."""

        PENDING = "pending"
        SUCCEEDED = "succeeded"
        FAILED = "failed"

    refund_id = models.CharField(max_length=255, unique=True)
    payment = models.ForeignKey(Payment, on_delete=models.PROTECT, related_name="refunds")
    pence = models.PositiveBigIntegerField()
    sent_back = models.BooleanField(default=False)
    status = models.CharField(max_length=16, choices=Status, default=Status.SUCCEEDED)
    failure_reason = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "refund"

    def __str__(self) -> str:
        return self.refund_id


class BankTransfer(models.Model):
    transfer_id = models.CharField(max_length=255, unique=True)
    payment = models.ForeignKey(Payment, on_delete=models.PROTECT, related_name="transfers")
    pence = models.PositiveBigIntegerField()
    reference = models.TextField(blank=True)
    received_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.transfer_id


class PaymentDispute(models.Model):
    """The latest that is known of a dispute. `as_of` is the time of the event that told it."""

    dispute_id = models.CharField(max_length=255, unique=True)
    payment = models.ForeignKey(Payment, on_delete=models.PROTECT, related_name="disputes")
    pence = models.PositiveBigIntegerField()
    reason = models.TextField()
    status = models.TextField()
    withdrawn_pence = models.PositiveBigIntegerField(default=0)
    reinstated_pence = models.PositiveBigIntegerField(default=0)
    as_of = models.DateTimeField()

    class Meta:
        verbose_name = "dispute"

    def __str__(self) -> str:
        return self.dispute_id


class WebhookEvent(models.Model):
    """An event that has been dealt with. Its body is not kept, as it can hold a `client_secret`."""

    event_id = models.CharField(max_length=255, unique=True)
    type = models.CharField(max_length=255)
    object_id = models.CharField(max_length=255, blank=True)
    payment = models.ForeignKey(Payment, models.PROTECT, null=True, related_name="events")
    happened_at = models.DateTimeField()
    received_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.event_id
