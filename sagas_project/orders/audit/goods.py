"""Stock counts against their movements, and goods sold and shipped against the orders."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from django.db.models import Q, QuerySet, Sum

from inventory.models import DeliveryLine, Reservation, ReservationLine, StockItem
from sagas_project.orders.audit.orders import Goods, Orders, is_confirmed, standing
from sagas_project.orders.audit.report import Violation
from shipping.models import Shipment

HELD, COMMITTED = Reservation.Status.HELD, Reservation.Status.COMMITTED


def check_stock() -> Iterator[Violation]:
    received = _units(DeliveryLine.objects.all())
    sold = _units(ReservationLine.objects.filter(reservation__status=COMMITTED))
    held = _units(ReservationLine.objects.filter(reservation__status=HELD))
    for item in StockItem.objects.order_by("code"):
        code, subject = item.code, f"stock {item.code}"
        movements = f"{received[code]} came in and {sold[code]} were sold"
        if sold[code] > received[code]:
            yield Violation("oversold", subject, movements)
        elif item.on_hand != received[code] - sold[code]:
            yield Violation("stock_count", subject, f"{item.on_hand} on hand, but {movements}")
        if item.reserved != held[code]:
            detail = f"{item.reserved} reserved, but reservations hold {held[code]}"
            yield Violation("stock_reserved", subject, detail)


def check_reservations(orders: Orders, ordered: Goods) -> Iterator[Violation]:
    for reservation in Reservation.objects.filter(Q(status=HELD) | Q(pending_for__isnull=False)):
        kind = "reservation_left" if reservation.status == HELD else "mark_left"
        detail = f"reservation {reservation.pk} is {reservation.status}"
        if reservation.pending_for:
            detail += f" and pending for saga {reservation.pending_for}"
        yield Violation(kind, f"order {reservation.order_number}", detail)

    sold: Goods = defaultdict(Counter)
    lines = ReservationLine.objects.filter(reservation__status=COMMITTED)
    for number, code, units in lines.values_list("reservation__order_number", "item", "quantity"):
        sold[number][code] += units
    for number in sorted({*orders, *sold}):
        due = ordered[number] if is_confirmed(orders, number) else Counter()
        if wrong := sorted(
            code for code in {*due, *sold[number]} if due[code] != sold[number][code]
        ):
            code = wrong[0]
            detail = (
                f"it is {standing(orders, number)} and due {due[code]} of {code}, "
                f"but {sold[number][code]} were sold to it (codes that differ: {len(wrong)})"
            )
            yield Violation("goods_sold", f"order {number}", detail)


def check_shipments(orders: Orders, ordered: Goods) -> Iterator[Violation]:
    sent = defaultdict(list)
    for shipment in Shipment.objects.exclude(status=Shipment.Status.CANCELLED).order_by("pk"):
        if shipment.status == Shipment.Status.DISPATCHED:
            sent[shipment.order_number].append((shipment.units, shipment.country))
        else:
            detail = f"shipment {shipment.pk} is still {shipment.status}"
            yield Violation("booking_left", f"order {shipment.order_number}", detail)
    for number in sorted({*orders, *sent}):
        due = []
        if is_confirmed(orders, number):
            due.append((ordered[number].total(), orders[number].country))
        if sent[number] != due:
            detail = (
                f"it is {standing(orders, number)} and due {_parcels(due)}, "
                f"but was sent {_parcels(sent[number])}"
            )
            yield Violation("goods_shipped", f"order {number}", detail)


def _units(lines: QuerySet[DeliveryLine] | QuerySet[ReservationLine]) -> Counter[str]:
    return Counter(dict(lines.values_list("item").annotate(Sum("quantity"))))


def _parcels(parcels: list[tuple[int, str]]) -> str:
    return " and ".join(f"{units} units to {country}" for units, country in parcels) or "nothing"
