"""Inventory's part in a choreographed checkout."""

from django.db.models import QuerySet

from inventory import stock
from inventory.models import Reservation
from orchestrator import Failure, Subscriber, on, publish
from shop_events import (
    InventoryCommitted,
    InventoryMissing,
    InventoryRefused,
    InventoryReleased,
    InventoryReserved,
    OrderCreated,
    PaymentCancelled,
    PaymentCaptured,
)


class Inventory(Subscriber):
    name = "shop.inventory"
    db = stock.DATABASE
    queue = "inventory"

    @on
    def reserve(self, event: OrderCreated) -> None:
        if not _reservations(event.number).exists():
            units = stock.reserve(event.number, event.goods).units
            publish(InventoryReserved(event.number, event.country, units, event.total_pence))

    @reserve.refused
    def refuse(self, event: OrderCreated, failure: Failure) -> None:
        publish(InventoryRefused(event.number, failure.code, failure.message))

    @on
    def release(self, event: PaymentCancelled) -> None:
        # This comes from another database than OrderCreated, and may overtake it. An empty
        # reservation then keeps the order from taking stock that nothing would release.
        reservation, _ = Reservation.objects.get_or_create(order_number=event.number)
        stock.release(reservation.pk)
        publish(InventoryReleased(event.number))

    @on
    def commit(self, event: PaymentCaptured) -> None:
        stock.commit(_reservations(event.number).get().pk)
        publish(InventoryCommitted(event.number))

    @commit.refused
    def report_missing(self, event: PaymentCaptured, failure: Failure) -> None:
        publish(InventoryMissing(event.number, _reservations(event.number).get().pk))


def _reservations(number: str) -> QuerySet[Reservation]:
    return Reservation.objects.filter(order_number=number)
