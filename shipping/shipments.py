"""Booking, changing, cancelling and dispatching shipments."""

from dataclasses import dataclass

from django.db.models import F, QuerySet
from django.db.models.functions import Now

from orchestrator import Rejected
from shipping.models import Shipment

UNSERVED_COUNTRIES = frozenset({"", "unspecified"})


@dataclass(frozen=True)
class Booking:
    shipment_id: int


def book(order_number: str, country: str, units: int) -> Booking:
    if country.strip().casefold() in UNSERVED_COUNTRIES:
        raise Rejected("no_destination", f"No carrier delivers to {country!r}.")
    shipment = Shipment.objects.create(order_number=order_number, country=country, units=units)
    return Booking(shipment.pk)


def cancel(shipment_id: int) -> None:
    shipment = Shipment.objects.filter(pk=shipment_id)
    shipment.filter(status=Shipment.Status.BOOKED).update(status=Shipment.Status.CANCELLED)
    if shipment.get().status != Shipment.Status.CANCELLED:
        raise Rejected("already_dispatched", f"Shipment {shipment_id} has left the warehouse.")


def dispatch(shipment_id: int) -> None:
    dispatch_unless_cancelled(shipment_id)
    if Shipment.objects.get(pk=shipment_id).status != Shipment.Status.DISPATCHED:
        raise Rejected("shipment_cancelled", f"Shipment {shipment_id} was cancelled.")


def dispatch_unless_cancelled(*shipment_ids: int) -> None:
    booked = Shipment.objects.filter(pk__in=shipment_ids, status=Shipment.Status.BOOKED)
    booked.update(status=Shipment.Status.DISPATCHED, dispatched_at=Now())


def take_out(order_number: str, units: int, *, cancel: bool) -> None:
    """Take units out of an order's parcel before it leaves, and perhaps call the shipment off."""
    status = Shipment.Status.CANCELLED if cancel else Shipment.Status.BOOKED
    if not _booked_for(order_number).update(units=F("units") - units, status=status):
        raise Rejected("already_dispatched", f"Order {order_number} has left the warehouse.")


def is_waiting(order_number: str) -> bool:
    return _booked_for(order_number).exists()


def _booked_for(order_number: str) -> QuerySet[Shipment]:
    return Shipment.objects.filter(order_number=order_number, status=Shipment.Status.BOOKED)
