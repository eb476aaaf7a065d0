"""The shop's side. It shares names with the examples, and no class."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from orchestrator import Command, Retry, Saga, event, pivot, step, wait_for

ONCE = Retry(attempts=1)
HURRIED = timedelta(seconds=1)
# No worker serves this queue. A test carries its messages on, in any order or not at all.
BY_HAND = "by_hand"


@dataclass
class Line:
    code: str
    quantity: int


@dataclass
class Order:
    lines: list[Line]
    country: str = "GB"
    on_account: bool = False
    parcel: int | None = None  # dispatch this one instead of the order's own


@dataclass
class Reservation:
    parcel: int


@dataclass
class Booking:
    booking: int


@event("shop.goods.returned")
@dataclass
class GoodsReturned:
    lines: list[Line]
    reason: str = "unwanted"


class Fulfil(Saga[Order]):
    """With one attempt for each step, it completes only if no mishap has used one."""

    name = "remote_fulfil"

    @step(remote="warehouse", retry=ONCE)
    def reserve(self) -> Command[Reservation]:
        return Command("reserve", self.input.lines)

    @reserve.undo
    def release(self) -> Command[None]:
        return Command("release")

    @step(remote="courier", retry=ONCE)
    def book(self) -> Command[Booking]:
        return Command("book", {"country": self.input.country})

    @book.undo
    def unbook(self) -> Command[None]:
        return Command("cancel")

    paid = wait_for("paid", when=lambda self: self.input.on_account)

    @pivot(remote="warehouse", retry=ONCE)
    def dispatch(self) -> Command[None]:
        return Command("dispatch", self.input.parcel or self.result(Fulfil.reserve).parcel)


@dataclass
class Errand:
    action: str
    undo: str
    data: Any


class Patient(Saga[Errand]):
    name = "remote_patient"

    @step(remote=BY_HAND, retry=ONCE)
    def act(self) -> Command[dict[str, Any]]:
        return Command(self.input.action, self.input.data)

    @act.undo
    def reverse(self) -> Command[None]:
        return Command(self.input.undo)


class Hurried(Saga[Errand]):
    name = "remote_hurried"

    @step(remote=BY_HAND, retry=ONCE, timeout=HURRIED)
    def act(self) -> Command[dict[str, Any]]:
        return Command(self.input.action, self.input.data)

    @act.undo(timeout=timedelta(seconds=30))
    def reverse(self) -> Command[None]:
        return Command(self.input.undo)


class HurriedPivot(Saga[Errand]):
    name = "remote_hurried_pivot"

    @pivot(remote=BY_HAND, retry=ONCE, timeout=HURRIED)
    def act(self) -> Command[dict[str, Any]]:
        return Command(self.input.action, self.input.data)
