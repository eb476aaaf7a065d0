"""What every story needs: a way to act, to wait, and to tell what the books then say."""

import textwrap
import time
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any, TypeVar

from django.conf import settings
from django.urls import reverse
from django.utils import timezone
from rich.console import Console

from orchestrator import Run, Step
from payment.gateway.control import Control
from sagas_project.demo.shop import Shop
from sagas_project.orders.cart import Cart, Line, pounds
from sagas_project.orders.models import Order
from sagas_project.orders.placing import checkout_run, deliver_goods, place_order
from shipping.models import Shipment

T = TypeVar("T")

POLL_SECONDS = 0.05
MOVEMENTS = {
    "hold": "held",
    "release": "released",
    "capture": "captured",
    "refund": "refunded",
    "transfer": "received",
    "collect": "collected",
    "send_back": "sent back",
    "dispute": "charged back",
    "dispute_reversed": "won back",
}


def lines(*rows: tuple[str, int, str]) -> tuple[Line, ...]:
    return tuple(Line(code, quantity, Decimal(price)) for code, quantity, price in rows)


class Stage:
    def __init__(self, shop: Shop, console: Console, *, patience: int) -> None:
        self._shop, self._console, self._patience = shop, console, patience
        self.gateway = Control(settings.GATEWAY_URL)
        self.webhook_url = shop.serve_site() + reverse("payment:webhook")

    def scene(self, title: str) -> None:
        self._console.print()
        self._console.rule(title)

    def say(self, text: str) -> None:
        self._console.print(textwrap.fill(text, self._console.width))

    def show(self, text: str) -> None:
        """For what came of an action."""
        for line in text.splitlines():
            wrapped = textwrap.fill(
                line, self._console.width, initial_indent=" " * 4, subsequent_indent=" " * 6
            )
            self._console.print(wrapped)

    def show_order(self, number: str) -> None:
        order = Order.objects.get(number=number)
        reason = f" ({order.rejection_code})" if order.rejection_code else ""
        self.show(f"Order {number}: {order.status}{reason}.")
        for parcel in Shipment.objects.filter(order_number=number):
            self.show(f"Parcel: {parcel.status}, units in it: {parcel.units}.")
        self.show_money(number)

    def show_money(self, number: str) -> None:
        movements = self.gateway.state().movements(number)
        told = (f"{MOVEMENTS.get(kind, kind)} {pounds(pence)}" for kind, pence in movements)
        self.show(f"Gateway: {', '.join(told) or 'nothing'}.")

    def show_outcome(self, run: Run, number: str, reference: str) -> None:
        """Of a cancellation or a return, once its saga has ended."""
        self.finish(run)
        done = Order.objects.get(number=number).adjustments.get(reference=reference)
        if done.refusal_code:
            self.show(f"{done}: refused as {done.refusal_code} ({done.refusal_message})")
        else:
            self.show(f"{done}: {pounds(done.credit_pence)} credited.")

    def place(
        self,
        number: str,
        goods: tuple[Line, ...],
        *,
        by_transfer: bool = False,
        dispatch_at: datetime | None = None,
    ) -> Run:
        cart = Cart(number, "United Kingdom", goods)
        deliver_goods([cart])
        place_order(cart, by_transfer=by_transfer, dispatch_at=dispatch_at)
        self.say(f"Order {number} is placed, for {pounds(cart.total_pence)}.")
        return checkout_run(number)

    def until(self, condition: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + self._patience
        while not (value := condition()):
            self._shop.check_alive()
            if time.monotonic() > deadline:
                raise TimeoutError(f"The story has not moved for {self._patience} s.")
            time.sleep(POLL_SECONDS)
        return value

    def finish(self, run: Run) -> None:
        self.until(lambda: run.refresh().ended)

    def reach(self, run: Run, wait: Step[Any]) -> datetime | None:
        """Returns when that wait would end."""
        (found,) = self.until(
            lambda: [each for each in run.refresh().waiting_for() if each.step == wait.name]
        )
        return found.until

    def cut_short(self, run: Run, wait: Step[Any]) -> None:
        due = self.reach(run, wait)
        self.say(f"(The wait would end on {due:%d %B at %H:%M}. The demo moves that to now.)")
        run.extend(wait, until=timezone.now(), reason="the demo does not wait")
