"""A shop's worth of saga types. Each input says what goes wrong, and where."""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from orchestrator import Breaker, Rejected, Retry, Saga, pivot, retriable, step, wait_for

SLOWLY = Retry(backoff=timedelta(days=1), max_backoff=timedelta(days=1))
GATEWAY = Breaker("gateway", failures=100, cooldown=timedelta(minutes=1))


@dataclass(frozen=True)
class Line:
    sku: str
    quantity: int
    price: Decimal


@dataclass(frozen=True)
class Order:
    customer: str
    lines: list[Line]
    faults: dict[str, str]  # for a step or undo, "down" or the code of its refusal


class Shop(Saga[Order]):
    def _perform(self, name: str) -> str:
        if (fault := self.input.faults.get(name)) == "down":
            raise ConnectionError(f"The service behind {name} does not answer.")
        if fault:
            raise Rejected(fault, f"{name} was turned down")
        return f"{name}_receipt"


class Reserving(Shop):
    @step(db="default")
    def reserve(self) -> str:
        return self._perform("reserve")

    @reserve.undo(retry=SLOWLY)
    def release(self) -> None:
        self._perform("release")


class PlaceOrderV1(Reserving):
    name = "place_order"

    @step(external=True, retry=SLOWLY, breaker=GATEWAY)
    def authorize(self) -> str:
        return self._perform("authorize")

    @authorize.undo
    def void(self) -> bool:
        return bool(self._perform("void"))

    @pivot(external=True)
    def capture(self) -> str:
        return self._perform("capture")


class PlaceOrder(PlaceOrderV1):
    version = 2

    @retriable(db="default", retry=SLOWLY)
    def ship(self) -> str:
        return self._perform("ship")


class PayByTransfer(Reserving):
    name = "pay_by_transfer"

    paid = wait_for("paid", timeout=timedelta(days=14))

    @pivot(db="default")
    def confirm(self) -> str:
        return self._perform("confirm")


class Refund(Shop):
    name = "refund"

    @pivot(external=True)
    def pay_back(self) -> str:
        return self._perform("pay_back")

    @retriable(db="default")
    def restock(self) -> str:
        return self._perform("restock")
