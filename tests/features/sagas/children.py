from dataclasses import replace
from datetime import timedelta

from orchestrator import Locks, Rejected, Saga, child, pivot, sleep, step, wait_for
from tests.features.tools import DB, REMOTE, TWICE, Order, all_calls
from tests.lab.script import perform


class Leg(Saga[Order]):
    name = "features.leg"
    locks = Locks(lambda self: self.input.later_locks)

    @step(**DB)
    def book(self) -> str:
        perform(self, f"book_{self.input.label}", db="default")
        return f"ticket {self.input.label}"

    @book.undo(retry=TWICE)
    def unbook(self) -> None:
        perform(self, f"unbook_{self.input.label}", db="default", why=self.failure.code)

    confirmation = wait_for("confirmed", when=lambda self: self.input.flag)


class Payment(Saga[Order]):
    name = "features.payment"

    @pivot(**REMOTE, queue="payment")
    def pay(self) -> None:
        perform(self, "pay")


class Opening(Saga[Order]):
    @step(**DB, locks=Locks(lambda self: self.input.locks))
    def begin(self) -> None:
        perform(self, "begin", db="default")

    @begin.undo
    def undo_begin(self) -> None:
        perform(self, "undo_begin", db="default")


class Trip(Opening):
    name = "features.trip"

    @child(Leg)
    def leg(self) -> Order:
        return replace(self.input, label="leg")

    @step(**REMOTE, no_undo=True)
    def last(self) -> None:
        perform(self, "last", saw=self.result(Trip.leg).result(Leg.book))


class PaidTrip(Opening):
    name = "features.paid_trip"

    @child(Payment)
    def payment(self) -> Order:
        return self.input

    @child(Leg)
    def leg(self) -> Order:
        return replace(self.input, label="leg")


class Tour(Saga[Order]):
    name = "features.tour"

    @child(Leg, for_each=lambda self: self.input.items, concurrency=2, partial=True)
    def legs(self, item: str) -> Order:
        return replace(self.input, label=item)

    @step(**REMOTE, no_undo=True)
    def last(self) -> None:
        perform(self, "last", saw=[leg.result(Leg.book) for leg in self.result(Tour.legs)])


class Holiday(Saga[Order]):
    name = "features.holiday"

    @child(Trip)
    def trip(self) -> Order:
        return self.input

    home = wait_for("home")


class Withdrawal(Saga[Order]):
    """Takes 100 from an account that has only 100."""

    name = "features.withdrawal"
    locks = Locks(lambda self: "account:1")

    @step(**DB, no_undo=True)
    def check(self) -> None:
        if all_calls("debit"):
            raise Rejected("funds")

    pause = sleep(timedelta(seconds=0.3))

    @step(**REMOTE, no_undo=True)
    def debit(self) -> None:
        perform(self, "debit")


class Withdrawals(Opening):
    name = "features.withdrawals"

    @child(Withdrawal, after=[Opening.begin])
    def one(self) -> Order:
        return self.input

    @child(Withdrawal, after=[Opening.begin])
    def two(self) -> Order:
        return self.input


class Crossing(Opening):
    name = "features.crossing"

    go = wait_for("go")

    @step(**DB, no_undo=True, locks=Locks(lambda self: self.input.later_locks))
    def cross(self) -> None:
        perform(self, f"cross_{self.input.label}", db="default")


class Crossings(Saga[Order]):
    """Each item is two letters: the lock that its child takes first, and the one after `go`."""

    name = "features.crossings"

    @child(Crossing, for_each=lambda self: self.input.items, concurrency=8, partial=True)
    def legs(self, item: str) -> Order:
        return replace(self.input, label=item, locks=[item[0]], later_locks=[item[1]])

    go = wait_for("go", after=[])

    @step(**DB, no_undo=True, after=[go], locks=Locks(lambda self: self.input.later_locks))
    def own(self) -> None:
        perform(self, "own", db="default")
