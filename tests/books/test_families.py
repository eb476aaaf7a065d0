"""A child's doubts, late successes and holds reach its parent."""

import pytest

from orchestrator import (
    Callback,
    Rejected,
    Saga,
    StartOver,
    WrongStatus,
    child,
    pivot,
    retriable,
    sleep,
    step,
    undo_only,
    wait_for,
)
from tests.books.provider import HOUR, capturing, held

pytestmark = pytest.mark.django_db(databases="__all__")


def test_a_childs_pivot_that_succeeds_late_stops_the_whole_family(sagas, provider):
    class Reserve(Saga):
        name = "reserve"

        @step(external=True)
        def reserve(self) -> None:
            provider.post("reserved", self)

        @reserve.undo
        def release(self) -> None:
            provider.post("released", self)

    class Order(Saga):
        name = "order"

        @child(Reserve)
        def stock(self) -> dict:
            return {}

        @child(capturing(provider))
        def payment(self) -> dict:
            return {}

    run = Order.start({}, key="k")
    sagas.run()
    sagas.fail(Reserve.release, times=1)
    provider.refuse()
    sagas.advance(seconds=0.1)
    provider.report()
    sagas.advance(hours=1)

    assert (held(run), run.status) == ([("child", "payment")], "failed")
    assert provider.books == ["reserved", "charge"]
    for answer in (run.retry, lambda: run.resolve("payment", done=True)):
        with pytest.raises(WrongStatus, match="Deal with it there"):
            answer()

    payment = run.children()[1]
    payment.dismiss(*payment.holds())
    sagas.run()
    assert (run.refresh().status, provider.books[-1]) == ("compensated", "released")


def paying_anyhow(provider):
    class Wire(Saga):
        name = "wire"

        @step(external=True, no_undo=True)
        def wire(self) -> Callback[str]:
            return provider.accept(self)

    class Pay(Saga):
        name = "pay"

        @pivot(db="default")
        def confirm(self) -> None: ...

        @child(Wire)
        def wire(self) -> dict:
            return {}

        @retriable(external=True, remedies=wire)
        def cheque(self) -> None:
            if self.in_doubt:
                raise Rejected("ask_the_bank")
            provider.post("cheque", self)

    return Pay


def test_a_remedy_sees_the_doubt_of_a_child_that_has_compensated(sagas, provider):
    run = sagas.finish(paying_anyhow(provider).start({}, key="k"))

    assert (run.status, run.failure.code, provider.books) == ("failed", "ask_the_bank", [])


def test_a_late_success_that_no_undo_reverses_reaches_the_parent(sagas, provider):
    run = paying_anyhow(provider).start({}, key="k")
    sagas.run()
    provider.refuse()
    assert sagas.finish(run).status == "completed"

    provider.report("wire")
    sagas.run()

    assert (held(run), provider.books) == ([("late_success", "wire")], ["cheque", "wire"])


def travelling(provider, second_try, *, depth=1, skips=False):
    """Its first try goes stale after its child has taken a signal."""

    class Booking(Saga):
        name = "booking"

        @undo_only(external=True)
        def apologise(self) -> None:
            provider.post("apology", self)

        seat = wait_for("seat", str)

    class Leg(Saga):
        name = "leg"

        @child(Booking)
        def booking(self) -> dict:
            return {}

    class Trip(Saga):
        name = "trip"

        @step(db="default", no_undo=True)
        def quote(self) -> None:
            if self.context.generation and second_try == "fails first":
                raise Rejected("sold_out")

        @child([Booking, Leg][depth - 1], when=lambda self: not (skips and self.context.generation))
        def booking(self) -> dict:
            return {}

        @pivot(db="default")
        def confirm(self) -> None:
            if not self.context.generation:
                raise StartOver
            if second_try == "fails last":
                raise Rejected("declined")

    return Trip, Booking


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(
    ("second_try", "status", "books", "late"),
    [
        ("succeeds", "completed", [], []),
        ("fails first", "compensated", ["apology"], ["12A"]),
        ("fails last", "compensated", ["apology"], []),
    ],
)
def test_a_child_ends_only_for_its_parents_try(
    sagas, provider, depth, second_try, status, books, late
):
    trip, booking = travelling(provider, second_try, depth=depth)
    run = trip.start({}, key="k")
    sagas.run()
    next(booking.runs()).signal("seat", "12A")
    sagas.advance(hours=1)

    assert (run.refresh().status, provider.books) == (status, books)
    assert [x.payload for each in booking.runs() for x in each.late_signals()] == late
    if second_try == "succeeds":
        assert list(booking.runs())[-1].result("seat") == "12A"


@pytest.mark.parametrize("depth", [1, 2])
def test_a_signal_that_no_later_child_takes_over_is_late(sagas, provider, depth):
    trip, booking = travelling(provider, "succeeds", depth=depth, skips=True)
    run = trip.start({}, key="k")
    sagas.run()
    (first,) = booking.runs()
    first.signal("seat", "12A")
    sagas.advance(hours=1)

    assert (run.refresh().status, provider.books) == ("completed", [])
    assert [late.payload for late in first.refresh().late_signals()] == ["12A"]


def test_a_childs_pivot_that_succeeds_late_holds_back_the_parents_remedy(sagas, provider):
    class Payout(Saga):
        name = "payout"

        @pivot(db="default")
        def confirm(self) -> None: ...

        @child(capturing(provider))
        def pay(self) -> dict:
            return {}

        grace = sleep(HOUR)

        @retriable(external=True, remedies=pay)
        def cheque(self) -> None:
            provider.post("cheque", self)

    run = Payout.start({}, key="k")
    sagas.run()
    provider.refuse()
    sagas.run()
    provider.report()
    sagas.run()
    (capture,) = run.children()
    capture.dismiss(*capture.holds())
    sagas.advance(hours=2)

    assert (held(run), provider.books) == ([("held_back", "cheque")], ["charge"])
