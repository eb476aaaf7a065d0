"""Stock counts against their movements, and goods sold and shipped against the orders."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from django.db.models import Q, QuerySet, Sum

from inventory.models import (
    DeliveryLine,
    Reservation,
    ReservationLine,
    Restock,
    StockItem,
    WriteOff,
)
from sagas_project.orders.audit.adjustments import Taken
from sagas_project.orders.audit.orders import Goods, Orders, goods_in, standing, was_sold
from sagas_project.orders.audit.report import Violation
from sagas_project.orders.models import Order
from shipping.models import ReturnLabel, Shipment

HELD, COMMITTED = Reservation.Status.HELD, Reservation.Status.COMMITTED


def check_stock() -> Iterator[Violation]:
    received = _units(DeliveryLine.objects.all())
    sold = _units(ReservationLine.objects.filter(reservation__status=COMMITTED))
    held = _units(ReservationLine.objects.filter(reservation__status=HELD))
    back, lost = _units(Restock.objects.all()), _units(WriteOff.objects.all())
    for item in StockItem.objects.order_by("code"):
        code, subject = item.code, f"stock {item.code}"
        movements = f"{received[code]} came in and {sold[code]} were sold"
        if back[code] or lost[code]:
            movements += f", {back[code]} were restocked and {lost[code]} written off"
        due = received[code] - sold[code] + back[code] - lost[code]
        if due < 0:
            yield Violation("oversold", subject, movements)
        elif item.on_hand != due:
            yield Violation("stock_count", subject, f"{item.on_hand} on hand, but {movements}")
        if item.reserved != held[code]:
            detail = f"{item.reserved} reserved, but reservations hold {held[code]}"
            yield Violation("stock_reserved", subject, detail)


def check_reservations(orders: Orders, ordered: Goods, taken: Taken) -> Iterator[Violation]:
    for reservation in Reservation.objects.filter(Q(status=HELD) | Q(pending_for__isnull=False)):
        kind = "reservation_left" if reservation.status == HELD else "mark_left"
        detail = f"reservation {reservation.pk} is {reservation.status}"
        if reservation.pending_for:
            detail += f" and pending for saga {reservation.pending_for}"
        yield Violation(kind, f"order {reservation.order_number}", detail)

    lines = ReservationLine.objects.filter(reservation__status=COMMITTED)
    sold = goods_in(lines.values_list("reservation__order_number", "item", "quantity"))

    def due(number: str) -> Counter[str]:
        return ordered[number] - taken.short[number] if was_sold(orders, number) else Counter()

    yield from _compare("goods_sold", "sold to it", orders, due, sold)


def check_restocks(orders: Orders, taken: Taken) -> Iterator[Violation]:
    restocked = goods_in(Restock.objects.values_list("order_number", "item", "quantity"))

    def due(number: str) -> Counter[str]:
        return taken.cancelled[number] + taken.returned[number] - taken.damaged[number]

    yield from _compare("goods_restocked", "restocked from it", orders, due, restocked)


def check_shipments(orders: Orders, ordered: Goods, taken: Taken) -> Iterator[Violation]:
    sent = defaultdict(list)
    for shipment in Shipment.objects.exclude(status=Shipment.Status.CANCELLED).order_by("pk"):
        if shipment.status == Shipment.Status.DISPATCHED:
            sent[shipment.order_number].append((shipment.units, shipment.country))
        else:
            detail = f"shipment {shipment.pk} is still {shipment.status}"
            yield Violation("booking_left", f"order {shipment.order_number}", detail)
    for number in sorted({*orders, *sent}):
        due = []
        if standing(orders, number) == Order.Status.CONFIRMED:
            goods = ordered[number] - taken.short[number] - taken.cancelled[number]
            due.append((goods.total(), orders[number].country))
        if sent[number] != due:
            detail = (
                f"it is {standing(orders, number)} and due {_parcels(due)}, "
                f"but was sent {_parcels(sent[number])}"
            )
            yield Violation("goods_shipped", f"order {number}", detail)


def check_labels(taken: Taken) -> Iterator[Violation]:
    came: Counter[str] = Counter()
    for label in ReturnLabel.objects.select_related("shipment"):
        number = label.shipment.order_number
        came[number] += label.units
        if label.status == ReturnLabel.Status.ISSUED:
            yield Violation("label_left", f"order {number}", f"label {label.pk} is still open")
    for number in sorted({*came, *taken.returned}):
        if came[number] != (credited := taken.returned[number].total()):
            detail = f"{credited} returned units were credited, but {came[number]} came back"
            yield Violation("goods_returned", f"order {number}", detail)


def _compare(
    kind: str, verb: str, orders: Orders, due: Callable[[str], Counter[str]], moved: Goods
) -> Iterator[Violation]:
    for number in sorted({*orders, *moved}):
        wanted, found = due(number), moved[number]
        if wrong := sorted(code for code in {*wanted, *found} if wanted[code] != found[code]):
            code = wrong[0]
            detail = (
                f"it is {standing(orders, number)}, and {found[code]} of {code} were {verb} "
                f"instead of {wanted[code]} (codes that differ: {len(wrong)})"
            )
            yield Violation(kind, f"order {number}", detail)


def _units(lines: QuerySet[Any]) -> Counter[str]:
    return Counter(dict(lines.values_list("item").annotate(Sum("quantity"))))


def _parcels(parcels: list[tuple[int, str]]) -> str:
    return " and ".join(f"{units} units to {country}" for units, country in parcels) or "nothing"
