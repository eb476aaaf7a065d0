"""Cancellations, returns and shortages against the lines and the price of their orders."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

from django.db.models import Case, DecimalField, F, OuterRef, Q, QuerySet, Subquery, Sum, When
from django.db.models.functions import Coalesce, Round

from sagas_project.orders.audit.orders import Goods, Orders, check_run
from sagas_project.orders.audit.report import Violation
from sagas_project.orders.models import Adjustment, AdjustmentLine, Order, OrderLine
from sagas_project.orders.sagas import AFTER_SALES

Kind, Status = Adjustment.Kind, Adjustment.Status

CREDITED = Q(adjustment__status=Status.CREDITED)


@dataclass(frozen=True)
class Taken:
    """The goods that were credited. The damaged ones are among the returned."""

    short: Goods
    cancelled: Goods
    returned: Goods
    damaged: Goods


def taken_goods() -> Taken:
    by_kind: dict[str, Goods] = {kind: Goods() for kind in Kind}
    damaged = Goods()
    lines = AdjustmentLine.objects.filter(CREDITED, line__is_fee=False)
    for each in lines.select_related("line", "adjustment__order"):
        number = each.adjustment.order.number
        by_kind[each.adjustment.kind].add(number, each.line.code, each.units)
        damaged.add(number, each.line.code, each.damaged)
    return Taken(by_kind[Kind.SHORTAGE], by_kind[Kind.CANCELLATION], by_kind[Kind.RETURN], damaged)


def check_credits(orders: Orders) -> Iterator[Violation]:
    adjusted = Adjustment.objects.filter(status=Status.CREDITED)
    credits = dict(adjusted.values_list("order__number").annotate(Sum("credit_pence")))
    prices = (yield from _price_the_rest(adjusted)) if credits else {}
    for number, order in orders.items():
        due = order.total_pence - max(prices.get(number, order.total_pence), 0)
        if not order.credited_pence == credits.get(number, 0) == due:
            detail = (
                f"it was credited {order.credited_pence}p; its adjustments give "
                f"{credits.get(number, 0)}p and its lines {due}p"
            )
            yield Violation("order_credit", f"order {number}", detail)


def _price_the_rest(
    adjusted: QuerySet[Adjustment],
) -> Generator[Violation, None, dict[str, int]]:
    taken = AdjustmentLine.objects.filter(CREDITED, line=OuterRef("pk")).values("line")
    units = Coalesce(Subquery(taken.annotate(units=Sum("units")).values("units")), 0)
    lines = OrderLine.objects.filter(order__in=adjusted.values("order"))
    left = lines.annotate(left=F("quantity") - units)
    for number, code in left.filter(left__lt=0).values_list("order__number", "code"):
        yield Violation("order_credit", f"order {number}", f"more {code} was credited than sold")

    # Postgres does the sum, so that a fault in the shop's own arithmetic shows.
    priced = Case(When(unit_price__lt=0, then="quantity"), default=F("quantity") - units)
    pence = Round(Sum(priced * F("unit_price") * 100, output_field=DecimalField()))
    return dict(lines.values_list("order__number").annotate(pence=pence))


def check_after_sales() -> Iterator[Violation]:
    for saga in AFTER_SALES:
        for run in saga.runs():
            yield from check_run(run)
    unfinished = Adjustment.objects.filter(status__in=[Status.REQUESTED, Status.ACCEPTED])
    for each in unfinished.select_related("order"):
        detail = f"the {each.kind} {each.reference!r} is still {each.status}"
        yield Violation("adjustment_unfinished", f"order {each.order.number}", detail)

    numbers = Order.objects.values_list("number", flat=True)
    due = set(numbers.filter(adjustments__kind=Kind.SHORTAGE))
    for number in sorted(due ^ set(numbers.filter(voucher__isnull=False))):
        detail = "a refunded shortage has none" if number in due else "no shortage was refunded"
        yield Violation("voucher", f"order {number}", detail)
