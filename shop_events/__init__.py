"""The events of a choreographed checkout: all that the shop's services know of one another.

All of an order's events have its key. An event carries whatever the services further on need.
"""

from dataclasses import dataclass

from orchestrator import event

_KEY_PREFIX = "order:"


def order_key(number: str) -> str:
    return _KEY_PREFIX + number


def order_number(key: str) -> str:
    return key.removeprefix(_KEY_PREFIX)


@dataclass(frozen=True)
class OrderEvent:
    number: str


@dataclass(frozen=True)
class Setback(OrderEvent):
    code: str
    message: str


# The way forward.


@event("shop.order.created")
@dataclass(frozen=True)
class OrderCreated(OrderEvent):
    country: str
    goods: dict[str, int]
    total_pence: int


@event("shop.inventory.reserved")
@dataclass(frozen=True)
class InventoryReserved(OrderEvent):
    country: str
    units: int
    total_pence: int


@event("shop.payment.authorized")
@dataclass(frozen=True)
class PaymentAuthorized(OrderEvent):
    country: str
    units: int


@event("shop.shipment.created")
@dataclass(frozen=True)
class ShipmentCreated(OrderEvent):
    pass


@event("shop.payment.captured")
@dataclass(frozen=True)
class PaymentCaptured(OrderEvent):
    """The point of no return. No order gets both this and `PaymentCancelled`."""


@event("shop.inventory.committed")
@dataclass(frozen=True)
class InventoryCommitted(OrderEvent):
    pass


@event("shop.shipment.packed")
@dataclass(frozen=True)
class ShipmentPacked(OrderEvent):
    shipment_id: int


@event("shop.order.cleared")
@dataclass(frozen=True)
class OrderCleared(OrderEvent):
    """Nothing holds its parcel back."""

    shipment_id: int


@event("shop.shipment.dispatched")
@dataclass(frozen=True)
class ShipmentDispatched(OrderEvent):
    pass


@event("shop.order.confirmed")
@dataclass(frozen=True)
class OrderConfirmed(OrderEvent):
    pass


# Goods that were paid for and then not found.


@event("shop.inventory.missing")
@dataclass(frozen=True)
class InventoryMissing(OrderEvent):
    reservation_id: int


@event("shop.order.made_good")
@dataclass(frozen=True)
class OrderMadeGood(OrderEvent):
    pass


@event("shop.order.emptied")
@dataclass(frozen=True)
class OrderEmptied(OrderEvent):
    """All of its goods were missing, and it has been refunded."""


# Reasons to stop. Only the payment service acts on them, since only it knows if it is too late.


@event("shop.payment.failed")
@dataclass(frozen=True)
class PaymentFailed(Setback):
    pass


@event("shop.shipment.refused")
@dataclass(frozen=True)
class ShipmentRefused(Setback):
    pass


@event("shop.order.withdrawn")
@dataclass(frozen=True)
class OrderWithdrawn(Setback):
    pass


@event("shop.order.timed_out")
@dataclass(frozen=True)
class OrderTimedOut:
    """The flow publishes it, also for a cancel, with nothing but the key and the cause."""

    code: str = "timeout"
    message: str = "An operator stopped the checkout."


# The way back.


@event("shop.inventory.refused")
@dataclass(frozen=True)
class InventoryRefused(Setback):
    """The first service said no, so there is nothing to undo."""


@event("shop.payment.cancelled")
@dataclass(frozen=True)
class PaymentCancelled(Setback):
    """No money is held for the order, and none can be taken any more."""


@event("shop.shipment.cancelled")
@dataclass(frozen=True)
class ShipmentCancelled(OrderEvent):
    """Also if none had been booked."""


@event("shop.inventory.released")
@dataclass(frozen=True)
class InventoryReleased(OrderEvent):
    """Also if nothing had been reserved."""


@event("shop.order.rejected")
@dataclass(frozen=True)
class OrderRejected(OrderEvent):
    pass
