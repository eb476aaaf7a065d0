import pytest

from orchestrator import Rejected
from shipping import shipments
from shipping.models import Shipment

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.parametrize("country", ["Unspecified", " UNSPECIFIED", ""])
def test_a_shipment_needs_a_destination(country):
    with pytest.raises(Rejected, match="no_destination"):
        shipments.book("1", country, 1)

    assert not Shipment.objects.exists()


def test_a_shipment_is_dispatched_once_and_then_cannot_be_cancelled():
    booking = shipments.book("1", "France", 3)
    shipments.dispatch(booking.shipment_id)
    left_at = Shipment.objects.get().dispatched_at

    shipments.dispatch(booking.shipment_id)
    with pytest.raises(Rejected, match="already_dispatched"):
        shipments.cancel(booking.shipment_id)

    assert Shipment.objects.values_list("status", "dispatched_at").get() == ("dispatched", left_at)


def test_a_cancellation_stops_its_own_booking_and_no_other():
    kept, cancelled = shipments.book("1", "France", 3), shipments.book("1", "France", 3)

    shipments.cancel(cancelled.shipment_id)

    with pytest.raises(Rejected, match="shipment_cancelled"):
        shipments.dispatch(cancelled.shipment_id)
    assert Shipment.objects.get(pk=kept.shipment_id).status == "booked"
