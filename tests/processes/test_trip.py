import pytest

from tests.processes import faults
from tests.processes.models.trip import Booking
from tests.processes.sagas.trip import BookTrip, BookTripNow, book_now
from tests.processes.tools import eventually, finish, trace

KINDS = ("car", "hotel", "flight")
FLIGHT_FAILS = ["reserve_car", "book_hotel", "book_flight FAILS"]


def standing():
    return {booking.kind for booking in Booking.objects.filter(cancelled=False)}


def assert_each_was_cancelled_by_its_request_id():
    assert len({faults.calls(f"book {kind}")[0] for kind in KINDS}) == 3
    for kind in KINDS:
        assert set(faults.calls(f"cancel {kind}")) == set(faults.calls(f"book {kind}"))
    assert standing() == set()


@pytest.mark.parametrize("saga", [BookTrip, BookTripNow])
def test_a_trip_is_booked(saga):
    run = finish(saga.start("Ada", key="trip"))

    assert trace(run) == ["reserve_car", "book_hotel", "book_flight"]
    assert run.result(saga.book_flight) == Booking.objects.get(kind="flight").pk
    assert standing() == set(KINDS)


def test_a_refused_flight_cancels_all_three():
    faults.inject("book flight", "refused")

    run = finish(BookTrip.start("Ada", key="trip"))

    assert trace(run)[:3] == FLIGHT_FAILS
    assert sorted(trace(run)[3:]) == ["cancel_car", "cancel_flight", "cancel_hotel"]
    assert (run.status, run.failure.message) == ("compensated", "book flight was refused")
    assert_each_was_cancelled_by_its_request_id()


def test_undos_do_not_wait_for_one_another_and_a_cancel_does_not_stop_them():
    faults.inject("reply flight", "down")
    faults.inject("cancel flight", "down")
    run = BookTrip.start("Ada", key="trip")
    eventually(run, lambda: run.failure and standing() == {"flight"})

    run.cancel("changed my mind")
    eventually(run, lambda: len(faults.calls("cancel flight")) > 1)
    faults.clear("cancel flight")

    assert (finish(run).status, run.failure.message) == ("compensated", "reply flight is down")
    assert_each_was_cancelled_by_its_request_id()


def test_a_waiting_traveller_hears_of_the_failure_before_the_undos_have_ended():
    faults.inject("book flight", "refused")
    faults.inject("cancel flight", "slow")

    run = book_now("Ada", key="trip")

    assert (run.status, run.failure.message) == ("compensating", "book flight was refused")
    assert standing() == {"car", "hotel"}

    faults.clear("cancel flight")

    undos = ["cancel_flight", "cancel_hotel", "cancel_car"]
    assert trace(finish(run)) == FLIGHT_FAILS + undos
    assert_each_was_cancelled_by_its_request_id()


def test_a_booking_gets_three_attempts_and_a_cancellation_one():
    faults.inject("reply flight", "down")
    faults.inject("cancel hotel", "down")

    run = finish(BookTripNow.start("Ada", key="trip"))

    assert run.status == "compensation_failed"
    assert len(faults.calls("book flight")) == 3
    assert len(faults.calls("cancel hotel")) == 1
    assert run.failure.message == "reply flight is down"
    assert run.undo_failure.message == "cancel hotel is down"

    faults.clear("cancel hotel")
    run.retry()

    assert finish(run).status == "compensated"
    assert_each_was_cancelled_by_its_request_id()
