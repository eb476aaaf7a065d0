"""Receiving, reserving, selling, restocking and writing off stock.

Each function takes the same number of queries for one line or a thousand. Those named `_each` do
so for any number of orders, and return a refusal in the place of an order that they left untouched.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar
from uuid import UUID

from django.db import transaction

from inventory.locking import Holdings, lock_items, save_items
from inventory.models import (
    Delivery,
    DeliveryLine,
    Reservation,
    ReservationLine,
    Restock,
    StockItem,
    WriteOff,
)
from orchestrator import Rejected

T = TypeVar("T")

DATABASE = "inventory"
SHORTAGES_NAMED = 5

Quantities = Mapping[str, int]
"""Units by stock code. Codes are compared without case."""


@dataclass(frozen=True)
class Request:
    order_number: str
    quantities: Quantities
    saga_id: UUID | None = None


@dataclass(frozen=True)
class Reserved:
    reservation_id: int
    units: int


@transaction.atomic(using=DATABASE)
def receive(deliveries: Mapping[str, Quantities]) -> int:
    """Put deliveries, given by reference, on the shelves. Returns how many were new."""
    goods = {reference: _by_code(quantities) for reference, quantities in deliveries.items()}
    codes = sorted({code for quantities in goods.values() for code in quantities})
    StockItem.objects.bulk_create((StockItem(code=code) for code in codes), ignore_conflicts=True)
    # Locked before looking, so that the second of two equal deliveries sees the first.
    items = lock_items(codes)
    known = set(Delivery.objects.filter(reference__in=goods).values_list("reference", flat=True))
    new = Delivery.objects.bulk_create(
        Delivery(reference=reference)
        for reference, quantities in goods.items()
        if quantities and reference not in known
    )
    lines = DeliveryLine.objects.bulk_create(
        DeliveryLine(delivery_id=delivery.pk, item_id=code, quantity=quantity)
        for delivery in new
        for code, quantity in goods[delivery.reference].items()
    )
    for line in lines:
        items[line.item_id].on_hand += line.quantity
    save_items(items.values())
    return len(new)


@transaction.atomic(using=DATABASE, savepoint=False)
def reserve_each(requests: Sequence[Request]) -> list[Reserved | Rejected]:
    """Hold all of the goods for each order, or none. Earlier orders are served first."""
    items = lock_items({code.upper() for request in requests for code in request.quantities})
    answers: list[Reservation | Rejected] = []
    granted: list[tuple[Reservation, Counter[str]]] = []
    for request in requests:
        try:
            wanted = _by_code(request.quantities)
            _refuse_shortages(wanted, items)
        except Rejected as refusal:
            answers.append(refusal)
            continue
        for code, quantity in wanted.items():
            items[code].reserved += quantity
        reservation = Reservation(order_number=request.order_number, pending_for=request.saga_id)
        answers.append(reservation)
        granted.append((reservation, wanted))
    save_items(items[code] for code in {code for _, wanted in granted for code in wanted})
    Reservation.objects.bulk_create(reservation for reservation, _ in granted)
    ReservationLine.objects.bulk_create(
        ReservationLine(reservation_id=reservation.pk, item_id=code, quantity=quantity)
        for reservation, wanted in granted
        for code, quantity in wanted.items()
    )
    return [
        answer if isinstance(answer, Rejected) else Reserved(answer.pk, sum(r.quantities.values()))
        for answer, r in zip(answers, requests, strict=True)
    ]


def reserve(order_number: str, quantities: Quantities, *, saga_id: UUID | None = None) -> Reserved:
    return _only(reserve_each([Request(order_number, quantities, saga_id)]))


@transaction.atomic(using=DATABASE, savepoint=False)
def release(*reservation_ids: int) -> None:
    """Make held goods available again. Reservations that are no longer held stay as they are."""
    Holdings(reservation_ids).close(reservation_ids, Reservation.Status.RELEASED)


@transaction.atomic(using=DATABASE, savepoint=False)
def commit_each(reservation_ids: Sequence[int]) -> list[Rejected | None]:
    """Take each reservation's goods off the shelves for good: all, or none if any are missing."""
    holdings = Holdings(reservation_ids)
    refusals = [
        holdings.refusal_if_released(each) or _refusal_if_any(holdings.missing(each))
        for each in reservation_ids
    ]
    complete = (each for each, no in zip(reservation_ids, refusals, strict=True) if no is None)
    holdings.close(complete, Reservation.Status.COMMITTED)
    return refusals


def commit(reservation_id: int) -> None:
    _only(commit_each([reservation_id]))


@transaction.atomic(using=DATABASE)
def commit_found(reservation_id: int) -> dict[str, int]:
    """Take what there is of the held goods. Returns the units that are missing."""
    holdings = Holdings([reservation_id])
    if refusal := holdings.refusal_if_released(reservation_id):
        raise refusal
    holdings.close([reservation_id], Reservation.Status.COMMITTED)
    return holdings.missing(reservation_id)


@transaction.atomic(using=DATABASE)
def sell(order_number: str, quantities: Quantities) -> None:
    """Take goods that were not held beforehand: all of them, or none."""
    commit(reserve(order_number, quantities).reservation_id)


def require_available(quantities: Quantities) -> None:
    """Refuse as `reserve` would at this moment, but hold nothing."""
    wanted = _by_code(quantities)
    _refuse_shortages(wanted, StockItem.objects.in_bulk(list(wanted)))


@transaction.atomic(using=DATABASE)
def restock(order_number: str, quantities: Quantities) -> None:
    """Put goods that were sold to an order back on the shelves."""
    goods = _by_code(quantities)
    items = lock_items(goods)
    for code, quantity in goods.items():
        items[code].on_hand += quantity
    save_items(items.values())
    Restock.objects.bulk_create(
        Restock(order_number=order_number, item_id=code, quantity=quantity)
        for code, quantity in goods.items()
    )


@transaction.atomic(using=DATABASE)
def write_off(reference: str, quantities: Quantities) -> None:
    """Record that goods are not on the shelf. A repeat of the reference does nothing.

    Free stock bears the loss first, and then the newest reservations.
    """
    lost = _by_code(quantities)
    items = lock_items(lost)
    if WriteOff.objects.filter(reference=reference).exists():
        return
    for code, quantity in lost.items():
        if code not in items or quantity > items[code].on_hand:
            raise Rejected("invalid_quantity", f"The books do not have {quantity} of {code}.")
        items[code].on_hand -= quantity
    overdrawn = [code for code, item in items.items() if item.available < 0]
    held = ReservationLine.objects.filter(
        item__in=overdrawn, reservation__status=Reservation.Status.HELD
    )
    lines = list(held.order_by("-reservation"))
    for line in lines:
        item = items[line.item_id]
        short = min(line.quantity, -item.available)
        line.quantity -= short
        line.missing += short
        item.reserved -= short
    ReservationLine.objects.bulk_update(lines, ["quantity", "missing"])
    save_items(items.values())
    WriteOff.objects.bulk_create(
        WriteOff(reference=reference, item_id=code, quantity=quantity)
        for code, quantity in lost.items()
    )


def _only(answers: Sequence[T | Rejected]) -> T:
    if isinstance(answer := answers[0], Rejected):
        raise answer
    return answer


def _refusal_if_any(missing: Quantities) -> Rejected | None:
    named = _listed([f"{units} of {code}" for code, units in missing.items()])
    return Rejected("stock_missing", f"Not on the shelf: {named}.") if missing else None


def _by_code(quantities: Quantities) -> Counter[str]:
    merged: Counter[str] = Counter()
    for code, quantity in quantities.items():
        if quantity <= 0:
            raise Rejected("invalid_quantity", f"{quantity} of {code}: it must be at least 1.")
        merged[code.upper()] += quantity
    return merged


def _refuse_shortages(wanted: Quantities, items: Mapping[str, StockItem]) -> None:
    available = Counter({code: item.available for code, item in items.items()})
    short = [
        f"{code} ({quantity} wanted, {available[code]} available)"
        for code, quantity in sorted(wanted.items())
        if quantity > available[code]
    ]
    if short:
        raise Rejected("out_of_stock", f"Not enough of {_listed(short)}.")


def _listed(shortages: list[str]) -> str:
    rest = len(shortages) - SHORTAGES_NAMED
    return ", ".join(shortages[:SHORTAGES_NAMED]) + (f" and {rest} more" if rest > 0 else "")
