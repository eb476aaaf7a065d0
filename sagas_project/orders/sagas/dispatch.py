"""A parcel that is paid for and packed, but may not leave yet."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from orchestrator import Retry, Saga, TryAgain, pivot, retriable, sleep
from sagas_project.orders import lifecycle
from sagas_project.orders.sagas.policies import ORDER_LOCK, PATIENT
from shipping import shipments

# A cancellation is over in a second, and a chargeback may take months.
FOR_A_YEAR = Retry(attempts=365 * 24, max_backoff=timedelta(hours=1))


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
    if not_before or lifecycle.is_in_question(number):
        parcel = Parcel(number, booking.shipment_id, not_before)
        DispatchLater.start(parcel, key=f"order:{number}", using="shipping")
    else:
        shipments.dispatch_unless_cancelled(booking.shipment_id)
