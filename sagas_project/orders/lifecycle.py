"""How an order's status moves: placed, processing, then confirmed or rejected."""

from uuid import UUID

from django.db.models import QuerySet

from orchestrator import Rejected
from sagas_project.orders.models import Order


def take_up(number: str, saga_id: UUID) -> None:
    """Give the order to one saga. Any other saga for it is refused before it has done anything."""
    placed = Order.objects.filter(number=number, status=Order.Status.PLACED)
    if not placed.update(status=Order.Status.PROCESSING, saga_id=saga_id, pending_for=saga_id):
        raise Rejected("not_open", f"Order {number} is unknown or has been dealt with.")


def confirm(number: str, saga_id: UUID) -> None:
    processing = _owned_by(saga_id, number).filter(status=Order.Status.PROCESSING)
    if not processing.update(status=Order.Status.CONFIRMED, pending_for=None):
        raise Rejected("not_open", f"Order {number} is no longer being processed by this saga.")


def reject(number: str, saga_id: UUID, code: str, message: str) -> None:
    unsettled = [Order.Status.PLACED, Order.Status.PROCESSING]
    _owned_by(saga_id, number).filter(status__in=unsettled).update(
        status=Order.Status.REJECTED,
        rejection_code=code,
        rejection_message=message,
        pending_for=None,
    )


def _owned_by(saga_id: UUID, number: str) -> QuerySet[Order]:
    return Order.objects.filter(number=number, saga_id=saga_id)
