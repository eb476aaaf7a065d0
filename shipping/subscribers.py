"""Shipping's part in a choreographed checkout."""

from orchestrator import Failure, Subscriber, on, publish
from shipping import shipments
from shipping.models import Shipment
from shop_events import (
    InventoryCommitted,
    OrderCleared,
    OrderMadeGood,
    PaymentAuthorized,
    PaymentCancelled,
    ShipmentCancelled,
    ShipmentCreated,
    ShipmentDispatched,
    ShipmentPacked,
    ShipmentRefused,
)


class Shipping(Subscriber):
    name = "shop.shipping"
    db = "shipping"
    queue = "shipping"

    @on
    def book(self, event: PaymentAuthorized) -> None:
        shipments.book(event.number, event.country, event.units)
        publish(ShipmentCreated(event.number))

    @book.refused
    def refuse(self, event: PaymentAuthorized, failure: Failure) -> None:
        publish(ShipmentRefused(event.number, failure.code, failure.message))

    # This comes from the same database as PaymentAuthorized, so no booking can follow it.
    @on
    def cancel(self, event: PaymentCancelled) -> None:
        if shipment := Shipment.objects.filter(order_number=event.number).first():
            shipments.cancel(shipment.pk)
        publish(ShipmentCancelled(event.number))

    @on
    def pack(self, event: InventoryCommitted | OrderMadeGood) -> None:
        publish(ShipmentPacked(event.number, Shipment.objects.get(order_number=event.number).pk))

    @on
    def dispatch(self, event: OrderCleared) -> None:
        shipments.dispatch(event.shipment_id)
        publish(ShipmentDispatched(event.number))
