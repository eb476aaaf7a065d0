"""The starting process: it places orders, and later cancels or returns some of them.

Whatever it is unsure of, after an error or its own death, it sends again.
"""

import logging
import math
import time
from datetime import UTC, datetime
from pathlib import Path

from django.db import InterfaceError, OperationalError, connections, transaction

from chaos.journal import Journal, Request
from chaos.load import Load, Story, is_choreographed, number_of
from chaos.rig.files import CLOSING, JOURNAL, SERVED
from orchestrator.conf import options
from sagas_project.orders import aftersales, placing
from sagas_project.orders.models import Adjustment, Order

logger = logging.getLogger("chaos")

ORDERS_A_TRANSACTION = 25
PAUSE = 0.25
# How long a parcel waits for a cancellation that is to come after the payment.
DISPATCH_DELAY = 2 * options().lease
REFERENCE = "chaos"
IN_FLIGHT = (Order.Status.PLACED, Order.Status.PROCESSING)
FOLLOWED = (Story.CANCELLED_AT_ONCE, Story.CANCELLED_WHEN_PAID, Story.RETURNED)


class Starter:
    def __init__(self, directory: Path, *, seed: int, backlog: int, rate: float | None) -> None:
        self._directory = directory
        self._journal = Journal(directory / JOURNAL)
        self._load = Load(seed)
        self._backlog = backlog
        self._rate = rate or math.inf
        self._next_order_at = time.monotonic()
        self._in_flight: set[str] | None = None
        self._followed: set[int] = set()
        self._follow(range(self._journal.accepted))

    def run(self) -> None:
        while True:
            closing = (self._directory / CLOSING).exists()
            try:
                self._place_offered()
                self._follow_up(self._look())
                if not closing:
                    self._place_more()
                elif not self._followed:
                    (self._directory / SERVED).touch()
            except (OperationalError, InterfaceError) as error:
                logger.warning("Unsure of the last request: %s", error)
                connections.close_all()
            time.sleep(PAUSE)

    def _look(self) -> set[str]:
        """The numbers of the orders whose checkout has not ended."""
        orders = Order.objects.filter(status__in=IN_FLIGHT)
        if self._in_flight is not None:
            orders = orders.filter(number__in=self._in_flight)
        self._in_flight = set(orders.values_list("number", flat=True))
        return self._in_flight

    def _place_more(self) -> None:
        room = self._backlog - len(self._in_flight or ())
        if self._rate < math.inf:
            now = time.monotonic()
            self._next_order_at = max(self._next_order_at, now - 1)
            room = min(room, math.ceil((now - self._next_order_at) * self._rate))
            self._next_order_at += max(room, 0) / self._rate
        for placed in range(0, room, ORDERS_A_TRANSACTION):
            self._journal.offer(min(room - placed, ORDERS_A_TRANSACTION), at=time.time())
            self._place_offered()

    def _place_offered(self) -> None:
        if not (indexes := range(self._journal.accepted, self._journal.offered)):
            return
        later = datetime.fromtimestamp(self._journal.offered_at, UTC) + DISPATCH_DELAY
        ordinary = []
        with transaction.atomic():
            for index in indexes:
                cart, choreographed = self._load.cart(index), is_choreographed(index)
                if self._load.story(index) is Story.CANCELLED_WHEN_PAID:
                    placing.place_order(cart, dispatch_at=later, choreographed=choreographed)
                elif choreographed:
                    placing.place_order(cart, choreographed=True)
                else:
                    ordinary.append(cart)
            placing.import_carts(ordinary, stocked_percent=0)
        self._journal.accept()
        self._follow(indexes)
        if self._in_flight is not None:
            self._in_flight.update(map(number_of, indexes))

    def _follow(self, indexes: range) -> None:
        self._followed.update(
            index
            for index in indexes
            if self._load.story(index) in FOLLOWED
            and self._journal.requests.get(index) in (None, "return")
        )

    def _follow_up(self, in_flight: set[str]) -> None:
        announced = [number_of(i) for i in self._followed if i in self._journal.requests]
        returns = Adjustment.objects.filter(order__number__in=announced)
        statuses = dict(returns.values_list("order__number", "status"))
        for index in sorted(self._followed):
            number, story = number_of(index), self._load.story(index)
            if index in self._journal.requests:
                request = _send_parcel(number, statuses.get(number))
            elif story is Story.CANCELLED_AT_ONCE or number not in in_flight:
                request = _ask(number, story)
            else:
                continue
            if request:
                self._journal.note(index, request)
            if request not in (None, "return"):
                self._followed.remove(index)


def _ask(number: str, story: Story) -> Request:
    if story is not Story.RETURNED:
        aftersales.cancel(number, reference=REFERENCE)
        return "cancellation"
    if Order.objects.get(number=number).status == Order.Status.REJECTED:
        return "nothing"
    # One unit only: the gateway would itself refuse a second refund of the whole charge.
    aftersales.start_return(number, {1: 1}, reference=REFERENCE)
    return "return"


def _send_parcel(number: str, status: str | None) -> Request | None:
    if status == Adjustment.Status.REFUSED:
        return "nothing"
    if status in (Adjustment.Status.ACCEPTED, Adjustment.Status.CREDITED):
        aftersales.receive_return(number, reference=REFERENCE)
        return "parcel"
    return None
