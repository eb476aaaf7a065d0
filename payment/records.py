"""The service's own rows. Each `record_` function is the body of a `db="payment"` step or undo."""

from django.db.models import Sum

from payment.models import DATABASE, Payment, PaymentRefund
from payment.values import Charge, Intent, PaymentRecord, Refund


def record_intent(intent: Intent) -> None:
    """Goes between `create_intent` and `authorize`, so that no hold is ever without a row."""
    Payment.objects.using(DATABASE).create(
        intent_id=intent.id, order=intent.order, pence=intent.pence
    )


def record_cancellation(intent: Intent, *, reason: str = "") -> None:
    """The undo of `record_intent`. Undos run in reverse, so the hold has been released by now."""
    _close(intent.id, status=Payment.Status.CANCELLED, cancellation_reason=reason)


def record_capture(charge: Charge) -> None:
    """A retriable step after `capture`."""
    _close(charge.intent_id, status=Payment.Status.CAPTURED, captured_pence=charge.pence)


def record_refund(refund: Refund) -> None:
    """A retriable step after `refund`."""
    payment = Payment.objects.using(DATABASE).get(
        intent_id=refund.intent_id, status=Payment.Status.CAPTURED
    )
    PaymentRefund.objects.using(DATABASE).create(
        refund_id=refund.id, payment=payment, pence=refund.pence
    )


def payment_records() -> list[PaymentRecord]:
    """For the audit: every row, oldest first. A row is "open" only while its saga is unfinished."""
    rows = (
        Payment.objects.using(DATABASE)
        .values("intent_id", "order", "status", "pence", "captured_pence")
        .annotate(refunded_pence=Sum("refunds__pence", default=0))
        .order_by("id")
    )
    return [PaymentRecord(**row) for row in rows]


def _close(intent_id: str, **changes: str | int) -> None:
    still_open = Payment.objects.using(DATABASE).filter(
        intent_id=intent_id, status=Payment.Status.OPEN
    )
    if not still_open.update(**changes):
        raise Payment.DoesNotExist(f"There is no open payment for {intent_id}.")
