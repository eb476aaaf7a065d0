"""Receiving, reserving, selling, restocking and writing off stock.

Each function takes the same number of queries for one line or a thousand.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from uuid import UUID

from django.db import transaction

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

DATABASE = "inventory"
SHORTAGES_NAMED = 5

Quantities = Mapping[str, int]
"""Units by stock code. Codes are compared without case."""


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
    items = _lock(codes)
    known = set(Delivery.objects.filter(reference__in=goods).values_list("reference", flat=True))
    new = Delivery.objects.bulk_create(
        Delivery(reference=reference)
        for reference, quantities in goods.items()
        if quantities and reference not in known
    )
    lines = DeliveryLine.objects.bulk_create(
        DeliveryLine(delivery=delivery, item_id=code, quantity=quantity)
        for delivery in new
        for code, quantity in goods[delivery.reference].items()
    )
    for line in lines:
        items[line.item_id].on_hand += line.quantity
    _save(items.values())
    return len(new)


@transaction.atomic(using=DATABASE)
def reserve(order_number: str, quantities: Quantities, *, saga_id: UUID | None = None) -> Reserved:
    """Hold all of the goods for an order, or none."""
    wanted = _by_code(quantities)
    items = _lock(wanted)
    _refuse_shortages(wanted, items)
    for code, quantity in wanted.items():
        items[code].reserved += quantity
    _save(items.values())
    reservation = Reservation.objects.create(order_number=order_number, pending_for=saga_id)
    ReservationLine.objects.bulk_create(
        ReservationLine(reservation=reservation, item_id=code, quantity=quantity)
        for code, quantity in wanted.items()
    )
    return Reserved(reservation.pk, wanted.total())


@transaction.atomic(using=DATABASE)
def release(*reservation_ids: int) -> None:
    """Make held goods available again. Reservations that are no longer held stay as they are."""
    _close(reservation_ids, Reservation.Status.RELEASED)


@transaction.atomic(using=DATABASE)
def commit(reservation_id: int) -> None:
    """Take the held goods off the shelves for good: all of them, or none if any are missing."""
    if missing := _commit(reservation_id):
        named = _listed([f"{units} of {code}" for code, units in missing.items()])
        raise Rejected("stock_missing", f"Not on the shelf: {named}.")


@transaction.atomic(using=DATABASE)
def commit_found(reservation_id: int) -> dict[str, int]:
    """Take what there is of the held goods. Returns the units that are missing."""
    return _commit(reservation_id)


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
    items = _lock(goods)
    for code, quantity in goods.items():
        items[code].on_hand += quantity
    _save(items.values())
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
    items = _lock(lost)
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
    _save(items.values())
    WriteOff.objects.bulk_create(
        WriteOff(reference=reference, item_id=code, quantity=quantity)
        for code, quantity in lost.items()
    )


def _commit(reservation_id: int) -> dict[str, int]:
    lines = _close([reservation_id], Reservation.Status.COMMITTED)
    if Reservation.objects.get(pk=reservation_id).status != Reservation.Status.COMMITTED:
        raise Rejected("reservation_released", f"Reservation {reservation_id} was released.")
    return {code: missing for code, _, missing in sorted(lines) if missing}


def _close(
    reservation_ids: Iterable[int], status: Reservation.Status
) -> list[tuple[str, int, int]]:
    held = Reservation.objects.filter(pk__in=reservation_ids, status=Reservation.Status.HELD)
    ids = list(held.select_for_update().order_by("pk").values_list("pk", flat=True))
    held_lines = ReservationLine.objects.filter(reservation__in=ids)
    # The lines are read under their items' locks, since a write-off changes them under those.
    items = _lock(held_lines.values_list("item", flat=True))
    lines = list(held_lines.values_list("item", "quantity", "missing"))
    for code, quantity, _ in lines:
        items[code].reserved -= quantity
        if status == Reservation.Status.COMMITTED:
            items[code].on_hand -= quantity
    _save(items.values())
    Reservation.objects.filter(pk__in=ids).update(status=status, pending_for=None)
    return lines


def _by_code(quantities: Quantities) -> Counter[str]:
    merged: Counter[str] = Counter()
    for code, quantity in quantities.items():
        if quantity <= 0:
            raise Rejected("invalid_quantity", f"{quantity} of {code}: it must be at least 1.")
        merged[code.upper()] += quantity
    return merged


def _lock(codes: Iterable[str]) -> dict[str, StockItem]:
    # Everyone locks in code order. In line order, two orders that share two codes deadlock.
    items = StockItem.objects.filter(code__in=codes).order_by("code")
    return {item.code: item for item in items.select_for_update(no_key=True)}


def _save(items: Iterable[StockItem]) -> None:
    # An upsert of rows that are already locked: bulk_update's CASE is quadratic in the lines.
    StockItem.objects.bulk_create(
        items, update_conflicts=True, unique_fields=["code"], update_fields=["on_hand", "reserved"]
    )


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
