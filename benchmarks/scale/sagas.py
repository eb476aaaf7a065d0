import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmarks.workload import steps
from benchmarks.workload.models import Effect
from orchestrator import (
    Command,
    Limit,
    Locks,
    Participant,
    Saga,
    Subscriber,
    child,
    command,
    event,
    on,
    sleep,
    step,
    wait_for,
)


class Plain(Saga[int]):
    name = "plain"

    @step(db="default", no_undo=True)
    def reserve(self) -> None:
        steps.insert(self.input, "reserve")


class Locked(Plain):
    name = "locked"
    locks = Locks(lambda self: "hot")


class Limited(Saga[int]):
    name = "limited"

    @step(db="default", no_undo=True, limits=[Limit(at_once=10)])
    def reserve(self) -> None:
        steps.insert(self.input, "reserve")


class Waiting(Saga[int]):
    name = "waiting"

    go = wait_for("go", timeout=timedelta(days=2))


class Timed(Saga[float]):
    """Its effect's `at` is how late the timer was, counted to the next step's start."""

    name = "timed"

    alarm = sleep(lambda self: datetime.fromtimestamp(self.input, UTC))

    @step(db="default", no_undo=True)
    def ring(self) -> None:
        Effect.objects.create(saga=0, name="late", at=time.time() - self.input)


@dataclass
class Basket:
    lines: list[int]


class Wide(Saga[Basket]):
    name = "wide"

    @step(db="default", for_each=lambda self: self.input.lines, no_undo=True)
    def reserve(self, line: int) -> int:
        steps.insert(self.input.lines[line], "reserve")
        return line


class Family(Saga[Basket]):
    name = "family"

    @child(Plain, for_each=lambda self: self.input.lines)
    def reserve(self, line: int) -> int:
        return line


class Distant(Saga[int]):
    name = "distant"

    @step(remote="celery", no_undo=True)
    def reserve(self) -> Command[None]:
        return Command("reserve", self.input)


class Warehouse(Participant):
    name, db, queue = "warehouse", "default", "celery"

    @command
    def reserve(self, number: int) -> None:
        steps.insert(number, "reserve")


@event("ordered")
@dataclass
class Ordered:
    number: int


class Inventory(Subscriber):
    name, db = "inventory", "default"

    @on
    def reserve(self, event: Ordered) -> None:
        steps.insert(event.number, "reserve")
