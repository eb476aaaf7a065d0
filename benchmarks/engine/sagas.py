"""The workloads as sagas."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypedDict

from django.db import connection

from benchmarks.check import is_refused
from benchmarks.workload import ledger, steps
from orchestrator import Rejected, Saga, pivot, step

LONG_STEPS = 100
SLOW_SECONDS = 5


@dataclass(frozen=True)
class Order:
    number: int


class _Kind(TypedDict, total=False):
    db: str
    external: bool


def _run(body: steps.Body, saga: Saga[Order], name: str) -> None:
    try:
        body(saga.input.number, name)
    except steps.Refused:
        raise Rejected("refused") from None


def _run_batch(sagas: Sequence[Saga[Order]], name: str) -> list[Rejected | None]:
    numbers = [saga.input.number for saga in sagas]
    steps.insert_many(numbers, name)
    return [Rejected("refused") if steps.refuses(number, name) else None for number in numbers]


async def _call(saga: Saga[Order], name: str) -> None:
    try:
        await steps.call_async(saga.input.number, name)
    except steps.Refused:
        raise Rejected("refused") from None


def _three_steps(
    saga_name: str, body: steps.Body, queues: tuple[str, ...] = ("celery",) * 3
) -> type[Saga[Order]]:
    kind: _Kind = {"external": True} if body is steps.call else {"db": "default"}

    class PlaceOrder(Saga[Order]):
        name = saga_name

        @step(queue=queues[0], **kind)
        def reserve(self) -> None:
            _run(body, self, "reserve")

        @reserve.undo
        def release(self, result: None) -> None:
            _run(body, self, "release")

        @step(queue=queues[1], **kind)
        def charge(self) -> None:
            _run(body, self, "charge")

        @charge.undo
        def refund(self, result: None) -> None:
            _run(body, self, "refund")

        @pivot(queue=queues[2], **kind)
        def ship(self) -> None:
            _run(body, self, "ship")

    return PlaceOrder


OnOneQueue = _three_steps("on_one_queue", steps.insert)
OnThreeQueues = _three_steps("on_three_queues", steps.insert, ("inventory", "payment", "shipping"))
Calling = _three_steps("calling", steps.call)


class Batched(Saga[Order]):
    name = "batched"

    @step(db="default", batch=True)
    @classmethod
    def reserve(cls, sagas: Sequence[Self]) -> list[Rejected | None]:
        return _run_batch(sagas, "reserve")

    @reserve.undo(batch=True)
    @classmethod
    def release(cls, sagas: Sequence[Self]) -> None:
        _run_batch(sagas, "release")

    @step(db="default", batch=True)
    @classmethod
    def charge(cls, sagas: Sequence[Self]) -> list[Rejected | None]:
        return _run_batch(sagas, "charge")

    @charge.undo(batch=True)
    @classmethod
    def refund(cls, sagas: Sequence[Self]) -> None:
        _run_batch(sagas, "refund")

    @pivot(db="default", batch=True)
    @classmethod
    def ship(cls, sagas: Sequence[Self]) -> list[Rejected | None]:
        return _run_batch(sagas, "ship")


class Awaiting(Saga[Order]):
    name = "awaiting"

    @step(external=True)
    async def reserve(self) -> None:
        await _call(self, "reserve")

    @reserve.undo
    async def release(self, result: None) -> bool:
        await _call(self, "release")
        return True

    @step(external=True)
    async def charge(self) -> None:
        await _call(self, "charge")

    @charge.undo
    async def refund(self, result: None) -> bool:
        await _call(self, "refund")
        return True

    @pivot(external=True)
    async def ship(self) -> None:
        await _call(self, "ship")


def _numbered_step(number: int) -> dict[str, object]:
    def action(self: Saga[Order]) -> None:
        _run(steps.insert, self, f"do_{number}")

    def undo(self: Saga[Order], result: None) -> None:
        _run(steps.insert, self, f"undo_{number}")

    action.__name__, undo.__name__ = f"do_{number}", f"undo_{number}"
    declared = step(db="default")(action)
    return {action.__name__: declared, undo.__name__: declared.undo(undo)}


class _Numbered(Saga[Order]):
    locals().update(item for n in range(1, LONG_STEPS) for item in _numbered_step(n).items())


class Long(_Numbered):
    name = "long"

    @pivot(db="default")
    def ship(self) -> None:
        _run(steps.insert, self, "ship")


def long_effects(saga: int) -> list[str]:
    numbers = range(1, LONG_STEPS)
    ending = [f"undo_{n}" for n in reversed(numbers)] if is_refused(saga) else ["ship"]
    return [f"do_{n}" for n in numbers] + ending


class SlowCall(Saga[Order]):
    name = "slow_call"

    @step(external=True, no_undo=True)
    def slow(self) -> None:
        time.sleep(SLOW_SECONDS)
        ledger.write(self.input.number, "slow")


class SlowQuery(Saga[Order]):
    name = "slow_query"

    @step(db="default", no_undo=True)
    def slow(self) -> None:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_sleep(%s)", [SLOW_SECONDS])
        steps.insert(self.input.number, "slow")
