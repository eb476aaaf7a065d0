"""Booking a car, a hotel and a flight, after the two trip-booking sagas in Temporal's samples.

An undo cancels by request id, not by booking id, so it also runs for the booking that failed.
"""

from datetime import timedelta

from orchestrator import Retry, Saga, step
from tests.processes import providers

CALL = {"external": True, "timeout": timedelta(seconds=10), "retry": Retry(attempts=1)}
AT_ONCE = {"after": [], "on_refusal": True}


class BookTrip(Saga[str]):
    """Books in turn, and cancels side by side."""

    name = "temporal.book_trip"

    @step(**CALL)
    def reserve_car(self) -> int:
        return providers.book("car", self.input, request_id=self.idempotency_key)

    @reserve_car.undo(**AT_ONCE)
    def cancel_car(self) -> bool:
        return providers.cancel("car", request_id=self.action_key)

    @step(**CALL)
    def book_hotel(self) -> int:
        return providers.book("hotel", self.input, request_id=self.idempotency_key)

    @book_hotel.undo(**AT_ONCE)
    def cancel_hotel(self) -> bool:
        return providers.cancel("hotel", request_id=self.action_key)

    @step(**CALL)
    def book_flight(self) -> int:
        return providers.book("flight", self.input, request_id=self.idempotency_key)

    @book_flight.undo(**AT_ONCE)
    def cancel_flight(self) -> bool:
        return providers.cancel("flight", request_id=self.action_key)


HASTY = {
    "external": True,
    "timeout": timedelta(seconds=1),
    "retry": Retry(attempts=3, backoff=timedelta(seconds=0.05)),
}
PATIENT = {"timeout": timedelta(hours=1), "retry": Retry(attempts=1), "on_refusal": True}


class BookTripNow(Saga[str]):
    """For a traveller who is waiting: bookings give up soon, and cancellations take their time."""

    name = "temporal.book_trip_now"

    @step(**HASTY)
    def reserve_car(self) -> int:
        return providers.book("car", self.input, request_id=self.idempotency_key)

    @reserve_car.undo(**PATIENT)
    def cancel_car(self) -> bool:
        return providers.cancel("car", request_id=self.action_key)

    @step(**HASTY)
    def book_hotel(self) -> int:
        return providers.book("hotel", self.input, request_id=self.idempotency_key)

    @book_hotel.undo(**PATIENT)
    def cancel_hotel(self) -> bool:
        return providers.cancel("hotel", request_id=self.action_key)

    @step(**HASTY)
    def book_flight(self) -> int:
        return providers.book("flight", self.input, request_id=self.idempotency_key)

    @book_flight.undo(**PATIENT)
    def cancel_flight(self) -> bool:
        return providers.cancel("flight", request_id=self.action_key)


def book_now(traveller, *, key):
    """Returns as soon as the outcome is known, which for a failure is before the undos end."""
    return BookTripNow.start(traveller, key=key).wait(15, until=lambda run: run.failure)
