"""What customers and staff can do once an order has been placed.

Lines are numbered from 1, as in the cart. A request's `reference` makes it safe to repeat.
"""

from collections.abc import Iterable, Mapping

from django.contrib.auth.models import AnonymousUser, User
from django.db import transaction

from inventory import stock
from orchestrator import Rejected, Run
from sagas_project.orders import adjustments, placing, shortages
from sagas_project.orders.adjustments import Inspection, InvalidRequest, Request
from sagas_project.orders.cart import InvalidCart, check_text
from sagas_project.orders.models import Adjustment, Order, Shortage
from sagas_project.orders.sagas import CancelOrder, MakeGood, ReturnGoods

Lines = Iterable[int] | Mapping[int, int] | None
"""All that is left of these lines, or so many units of each, or with None the whole order."""


@transaction.atomic
def cancel(number: str, lines: Lines = None, *, reference: str) -> Run:
    """Take lines off an order whose parcel has not left, and refund them."""
    order = _order(number)
    request = _request(order, Adjustment.Kind.CANCELLATION, reference, lines)
    if lines is None and order.status in (Order.Status.PLACED, Order.Status.PROCESSING):
        # If the checkout has yet to take the money, that is the cheaper way out.
        placing.stop_checkout(order, "the customer cancelled the order")
    return CancelOrder.start(request, key=request.key)


@transaction.atomic
def start_return(number: str, lines: Lines = None, *, reference: str) -> Run:
    """Announce that goods are coming back. They are refunded once `receive_return` has them."""
    request = _request(_order(number), Adjustment.Kind.RETURN, reference, lines)
    return ReturnGoods.start(request, key=request.key)


def receive_return(
    number: str,
    *,
    reference: str,
    missing: Mapping[int, int] | None = None,
    damaged: Mapping[int, int] | None = None,
) -> None:
    """The parcel is here. Damaged units are refunded but not restocked; missing ones neither."""
    order = _order(number)
    inspection = Inspection(dict(missing or {}), dict(damaged or {}))
    _check_lines(order, inspection.missing)
    _check_lines(order, inspection.damaged)
    returns = order.adjustments.filter(kind=Adjustment.Kind.RETURN)
    adjustment = returns.filter(reference=_checked("reference", reference)).first()
    if adjustment and adjustment.status == Adjustment.Status.CREDITED:
        return
    if adjustment is None or adjustment.status != Adjustment.Status.ACCEPTED:
        raise InvalidRequest(f"order {number} has no return {reference!r} that awaits its parcel")
    adjustments.inspected(adjustment, inspection)
    ReturnGoods.get(Request(number, adjustment.pk).key).signal("parcel", inspection, id="parcel")


@transaction.atomic
def decide_shortage(
    number: str, substitutes: Mapping[str, str], *, user: User | AnonymousUser
) -> None:
    """Name a substitute for each missing code. One that has none is refunded, with a voucher."""
    undecided = Shortage.objects.filter(order=_order(number), status=Shortage.Status.OPEN)
    # Locked, so that of two people who decide at once, the second is told.
    if (shortage := undecided.select_for_update().first()) is None:
        raise InvalidRequest(f"order {number} has no shortage that awaits a decision")
    choice = "substitute" if substitutes else "refund"
    MakeGood.get(shortage.saga_key).decide("shortage", choice, user=user)
    shortage.substitutes = checked_substitutes(shortage, substitutes)
    shortage.status = Shortage.Status.DECIDED
    shortage.save(update_fields=["substitutes", "status"])


def checked_substitutes(shortage: Shortage, substitutes: Mapping[str, str]) -> dict[str, str]:
    chosen = {old.upper(): _checked("substitute", new).upper() for old, new in substitutes.items()}
    if unknown := sorted(chosen.keys() - shortage.missing.keys()):
        raise InvalidRequest(f"{unknown[0]!r} is not missing from order {shortage.order.number}")
    try:
        stock.require_available(shortages.goods_in_place(shortage.missing, chosen))
    except Rejected as refusal:
        raise InvalidRequest(refusal.message) from None
    return chosen


def _request(order: Order, kind: Adjustment.Kind, reference: str, lines: Lines) -> Request:
    asked: Mapping[int, int | None] | None = None
    if lines is not None:
        asked = lines if isinstance(lines, Mapping) else dict.fromkeys(lines)
        if not asked:
            raise InvalidRequest("no line is named; for the whole order, leave the lines out")
        _check_lines(order, asked, may_say_all=True)
    return adjustments.request(order, kind, _checked("reference", reference), asked)


def _check_lines(
    order: Order, lines: Mapping[int, int | None], *, may_say_all: bool = False
) -> None:
    count = order.lines.count()
    for number, units in lines.items():
        if type(number) is not int or not 1 <= number <= count:
            raise InvalidRequest(f"order {order.number} has lines 1 to {count}, not {number!r}")
        if not (may_say_all if units is None else type(units) is int and units >= 1):
            raise InvalidRequest(f"the units of line {number} are {units!r}, not 1 or more")


def _order(number: str) -> Order:
    if (order := Order.objects.filter(number=_checked("order number", number)).first()) is None:
        raise InvalidRequest(f"there is no order {number!r}")
    return order


def _checked(name: str, text: str) -> str:
    try:
        check_text(name, text, longest=100, required=True)
    except InvalidCart as error:
        raise InvalidRequest(str(error)) from None
    return text
