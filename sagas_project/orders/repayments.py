"""What the shop owes a customer, once chargebacks and earlier refunds are counted."""

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from payment.api import PaymentRecord
from sagas_project.orders.models import Chargeback, ManualRefund, Order

Reason = ManualRefund.Reason


@transaction.atomic
def due_by_gateway(payment: PaymentRecord) -> int:
    """What to refund now. What the gateway could not pay is set down for a person instead."""
    order = Order.objects.select_for_update(no_key=True).get(number=payment.order)
    chargebacks = list(order.chargebacks.all())
    if any(each.status == Chargeback.Status.OPEN for each in chargebacks):
        return 0
    lost = sum(each.lost_pence for each in chargebacks)
    manual = list(_against_the_charge(order).select_for_update())
    paid = sum(each.pence for each in manual if each.paid_at)
    held = payment.captured_pence - payment.refunded_pence - lost - paid
    due = max(held - order.price_pence, 0)
    if not lost and not payment.failed_refund_pence:
        return due
    if [each.pence for each in manual if not each.paid_at] != [due]:
        _withdraw_unpaid(order)
        if due:
            reason = Reason.CHARGED_BACK if lost else Reason.REFUND_FAILED
            order.manual_refunds.create(pence=due, reason=reason)
    return 0


def owe_bounced_transfer(number: str, pence: int) -> None:
    order = Order.objects.get(number=number)
    order.manual_refunds.create(pence=pence, reason=Reason.TRANSFER_BOUNCED)


def mark_paid(refunds: QuerySet[ManualRefund], *, by: str) -> int:
    return refunds.filter(paid_at=None).update(paid_at=Now(), paid_by=by)


@transaction.atomic
def open_chargeback(number: str, dispute_id: str) -> None:
    """Nothing is paid back until it closes, by the gateway or by hand."""
    order = Order.objects.select_for_update(no_key=True).get(number=number)
    order.chargebacks.create(dispute_id=dispute_id)
    _withdraw_unpaid(order)


def close_chargeback(dispute_id: str, lost_pence: int) -> None:
    status = Chargeback.Status.LOST if lost_pence else Chargeback.Status.WON
    Chargeback.objects.filter(dispute_id=dispute_id).update(status=status, lost_pence=lost_pence)


def _withdraw_unpaid(order: Order) -> None:
    _against_the_charge(order).filter(paid_at=None).delete()


def _against_the_charge(order: Order) -> QuerySet[ManualRefund]:
    return order.manual_refunds.exclude(reason=Reason.TRANSFER_BOUNCED)
