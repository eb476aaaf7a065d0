"""The orders service's part in a choreographed checkout, and the flow that follows it all."""

import shop_events as events
from orchestrator import Flow, Subscriber, on, publish
from sagas_project.orders import lifecycle
from sagas_project.orders.models import Order
from sagas_project.orders.sagas.dispatch import Parcel, hold_back, not_ready
from sagas_project.orders.sagas.policies import CHECKOUT_TIME
from sagas_project.orders.sagas.shortage import Picking, RescueOrder


class Orders(Subscriber):
    name = "shop.orders"
    db = "default"
    queue = "orders"

    @on
    def clear(self, event: events.ShipmentPacked) -> None:
        order = Order.objects.get(number=event.number)
        parcel = Parcel(order.number, event.shipment_id, order.dispatch_at)
        if not_ready([parcel]):
            hold_back(parcel, using=self.db)
            _confirm(order.number)
        else:
            publish(events.OrderCleared(order.number, event.shipment_id))

    @on
    def confirm(self, event: events.ShipmentDispatched) -> None:
        _confirm(event.number)

    @on
    def rescue(self, event: events.InventoryMissing) -> None:
        picking = Picking(event.number, event.reservation_id)
        RescueOrder.start(picking, key=self.context.key, first_step_now=True)

    # An order that times out while inventory refuses it gets both.
    @on
    def reject(self, event: events.InventoryRefused | events.PaymentCancelled) -> None:
        if lifecycle.reject(event.number, None, event.code, event.message):
            publish(events.OrderRejected(event.number))


def _confirm(number: str) -> None:
    lifecycle.confirm(number, None)
    publish(events.OrderConfirmed(number))


class OrderFlow(Flow):
    name = "order_flow"
    queue = "orders"
    progress = [
        events.OrderCreated,
        events.InventoryReserved,
        events.PaymentAuthorized,
        events.ShipmentCreated,
        events.InventoryCommitted,
        events.InventoryMissing,
        events.OrderMadeGood,
        events.ShipmentPacked,
        events.OrderCleared,
        events.ShipmentDispatched,
        events.OrderWithdrawn,
    ]
    pivot = [events.PaymentCaptured]
    failures = [
        events.InventoryRefused,
        events.PaymentFailed,
        events.ShipmentRefused,
        events.PaymentCancelled,
    ]
    completed = [events.OrderConfirmed, events.OrderEmptied]
    compensated = [
        (events.InventoryRefused, events.OrderRejected),
        (
            events.PaymentCancelled,
            events.ShipmentCancelled,
            events.InventoryReleased,
            events.OrderRejected,
        ),
    ]
    quiet_after = CHECKOUT_TIME
    timeout_event = events.OrderTimedOut
