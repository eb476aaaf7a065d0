"""How an order's status moves: placed, processing, then confirmed or rejected.

A choreographed order belongs to no saga, so its `saga_id` is None.
"""

from collections.abc import Collection
from uuid import UUID

from django.db.models import Q, QuerySet

from orchestrator import Rejected
from sagas_project.orders.models import Adjustment, Chargeback, Order


def take_up(number: str, saga_id: UUID | None) -> None:
    """Give the order to one saga. Any other saga for it is refused before it has done anything."""
    placed = Order.objects.filter(number=number, status=Order.Status.PLACED)
    if not placed.update(status=Order.Status.PROCESSING, saga_id=saga_id, pending_for=saga_id):
        raise Rejected("not_open", f"Order {number} is unknown or has been dealt with.")


def confirm(number: str, saga_id: UUID | None) -> None:
    """An order whose goods all went missing has been cancelled by now, and stays so."""
    order = _owned_by(saga_id, number)
    processing = order.filter(status=Order.Status.PROCESSING)
    confirmed = processing.update(status=Order.Status.CONFIRMED, pending_for=None)
    if not confirmed and not order.filter(status=Order.Status.CANCELLED).exists():
        raise Rejected("not_open", f"Order {number} is no longer being processed by this saga.")


def reject(number: str, saga_id: UUID | None, code: str, message: str) -> bool:
    """False if the order had been settled before."""
    unsettled = [Order.Status.PLACED, Order.Status.PROCESSING]
    order = _owned_by(saga_id, number).filter(status__in=unsettled)
    rejected = order.update(
        status=Order.Status.REJECTED,
        rejection_code=code,
        rejection_message=message,
        pending_for=None,
    )
    return bool(rejected)


def is_waiting_to_start(number: str) -> bool:
    return Order.objects.filter(number=number, status=Order.Status.PLACED).exists()


def is_in_choreography(number: str) -> bool:
    choreographed = Order.objects.filter(number=number, choreographed=True)
    return choreographed.filter(status=Order.Status.PROCESSING).exists()


def in_question(numbers: Collection[str]) -> set[str]:
    """Those with a cancellation or a chargeback open, whose parcels must not leave."""
    open_cancellation = Q(
        adjustments__kind=Adjustment.Kind.CANCELLATION,
        adjustments__status__in=[Adjustment.Status.REQUESTED, Adjustment.Status.ACCEPTED],
    )
    open_chargeback = Q(chargebacks__status=Chargeback.Status.OPEN)
    orders = Order.objects.filter(open_cancellation | open_chargeback, number__in=numbers)
    return set(orders.values_list("number", flat=True))


def _owned_by(saga_id: UUID | None, number: str) -> QuerySet[Order]:
    return Order.objects.filter(number=number, saga_id=saga_id)
