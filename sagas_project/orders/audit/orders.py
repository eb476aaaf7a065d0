"""Orders against their own lines and their sagas."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from django.db import transaction
from django.db.models import DecimalField, F, QuerySet, Sum
from django.db.models.functions import Round

from orchestrator import Run, Status, dead_letters
from sagas_project.orders.audit.report import Violation
from sagas_project.orders.models import Order, OrderLine
from sagas_project.orders.sagas import CHECKOUTS
from sagas_project.orders.subscribers import OrderFlow
from shop_events import order_key

Orders = Mapping[str, Order]

SOLD = (Order.Status.CONFIRMED, Order.Status.CANCELLED)
OUTCOMES: dict[Status, tuple[str, ...]] = {
    Status.COMPLETED: SOLD,
    Status.COMPENSATED: (Order.Status.REJECTED,),
}


class Goods(dict[str, Counter[str]]):
    """Units by order number, then by stock code. Asking about an order does not add it."""

    def __missing__(self, number: str) -> Counter[str]:
        return Counter()

    def add(self, number: str, code: str, units: int) -> None:
        self[number] = goods = self[number]
        goods[code] += units


def ordered_goods() -> Goods:
    lines = OrderLine.objects.filter(is_fee=False)
    return goods_in(lines.values_list("order__number", "code", "quantity"))


def goods_in(lines: QuerySet[Any, tuple[str, str, int]]) -> Goods:
    """From rows of order number, stock code and units, which may be millions."""
    goods = Goods()
    # Outside a transaction, the cursor would not survive a connection pooler.
    with transaction.atomic(using=lines.db):
        for number, code, units in lines.iterator():
            goods.add(number, sys.intern(code), units)
    return goods


def was_sold(orders: Orders, number: str) -> bool:
    return number in orders and orders[number].status in SOLD


def standing(orders: Orders, number: str) -> str:
    return orders[number].status if number in orders else "unknown"


def check_orders(orders: Orders) -> Iterator[Violation]:
    # Postgres does the sum again, so that a fault in the cart's arithmetic shows.
    pence = Round(Sum(F("quantity") * F("unit_price") * 100, output_field=DecimalField()))
    totals = dict(OrderLine.objects.values_list("order__number").annotate(pence=pence))
    for number, order in orders.items():
        subject = f"order {number}"
        if order.status not in (*SOLD, Order.Status.REJECTED):
            yield Violation("order_unfinished", subject, f"it is still {order.status}")
        if order.pending_for:
            yield Violation("mark_left", subject, f"pending for saga {order.pending_for}")
        if totals.get(number) != order.total_pence:
            detail = f"its total is {order.total_pence}p, its lines give {totals.get(number, 0)}p"
            yield Violation("order_total", subject, detail)


def check_run(run: Run) -> Iterator[Violation]:
    if not run.ended:
        yield Violation("saga_unfinished", f"saga {run.key}", f"{run.name} is {run.status}")
    for late in run.late_signals():
        yield Violation("signal_left", f"saga {run.key}", f"a late {late.name!r} needs a person")
    for hold in run.holds():
        if hold.kind == "unconfirmed":
            detail = f"{hold.step!r} may have had an effect that nothing has undone"
            yield Violation("unconfirmed", f"saga {run.key}", detail)


def check_events() -> Iterator[Violation]:
    for letter in dead_letters():
        detail = f"{letter.subscriber} could not handle {letter.type} ({letter.failure})"
        yield Violation("dead_letter", f"key {letter.key}", detail)


def check_sagas(orders: Orders) -> Iterator[Violation]:
    """An order whose saga has been pruned has nothing to disagree with."""
    by_saga = {order.saga_id: order for order in orders.values()}
    by_key = {order_key(number): order for number, order in orders.items() if order.choreographed}
    for run, order in chain(
        ((run, by_saga.get(run.id)) for saga in CHECKOUTS for run in saga.runs()),
        ((run, by_key.get(run.key)) for run in OrderFlow.runs()),
    ):
        subject = f"saga {run.key}"
        yield from check_run(run)
        if not run.ended:
            continue
        if order is None and run.status == Status.COMPLETED:
            yield Violation("saga_outcome", subject, "it completed, but no order belongs to it")
        elif order is not None and order.status not in OUTCOMES[run.status]:
            detail = f"it is {run.status}, but order {order.number} is {order.status}"
            yield Violation("saga_outcome", subject, detail)
