"""Stand-ins for the car, hotel and flight providers, which know a booking by its request id."""

from tests.processes import faults
from tests.processes.models.trip import Booking


def book(kind, traveller, *, request_id):
    faults.reach(f"book {kind}", request_id)
    booking, _ = Booking.objects.get_or_create(
        request_id=request_id, kind=kind, traveller=traveller
    )
    faults.reach(f"reply {kind}")
    return booking.pk


def cancel(kind, *, request_id):
    """Returns whether there was such a booking."""
    faults.reach(f"cancel {kind}", request_id)
    return bool(Booking.objects.filter(request_id=request_id).update(cancelled=True))
