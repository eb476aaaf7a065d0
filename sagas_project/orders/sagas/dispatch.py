"""A parcel that is paid for and packed, but may not leave yet."""

from dataclasses import dataclass
from datetime import datetime

from orchestrator import Saga, TryAgain, pivot, retriable, sleep
from sagas_project.orders import lifecycle
from sagas_project.orders.sagas.policies import FOR_A_YEAR, ORDER_LOCK, PATIENT
from shipping import shipments


@dataclass(frozen=True)
class Parcel:
    number: str
    shipment_id: int
    not_before: datetime | None


class DispatchLater(Saga[Parcel]):
    name = "dispatch_later"

    dispatch_day = sleep(
        lambda self: self.input.not_before, when=lambda self: self.input.not_before, queue="orders"
    )

    # It has no lock yet, since the cancellation that it waits for needs that.
    @pivot(db="default", queue="orders", retry=FOR_A_YEAR)
    def get_clearance(self) -> None:
        if lifecycle.is_in_question(self.input.number):
            raise TryAgain

    @retriable(db="shipping", queue="shipping", retry=PATIENT, locks=ORDER_LOCK)
    def dispatch(self) -> None:
        shipments.dispatch_unless_cancelled(self.input.shipment_id)


def send_or_hold(number: str, booking: shipments.Booking, not_before: datetime | None) -> None:
    """The body of a checkout's step on the shipping database."""
    if not hold_back(Parcel(number, booking.shipment_id, not_before), using="shipping"):
        shipments.dispatch_unless_cancelled(booking.shipment_id)


def hold_back(parcel: Parcel, *, using: str) -> bool:
    """Leave the parcel to `DispatchLater` if it may not go yet. False if it may."""
    held = bool(parcel.not_before) or lifecycle.is_in_question(parcel.number)
    if held:
        DispatchLater.start(parcel, key=f"order:{parcel.number}", using=using)
    return held
