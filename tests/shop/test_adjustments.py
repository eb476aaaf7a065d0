"""The arithmetic and the checks of taking lines off an order. No worker runs."""

import random
from datetime import datetime
from decimal import Decimal

import pytest
from django.utils import timezone

from orchestrator import Rejected
from sagas_project.orders import adjustments, aftersales
from sagas_project.orders.adjustments import InvalidRequest
from sagas_project.orders.cart import InvalidCart
from sagas_project.orders.models import Adjustment, Order
from sagas_project.orders.placing import OrderConflict, place_order
from tests.shop.helpers import cart

pytestmark = pytest.mark.django_db


def confirmed(number, *lines):
    place_order(cart(number, *lines))
    Order.objects.filter(number=number).update(status="confirmed")
    return Order.objects.get(number=number)


def take_off(order, lines, kind=Adjustment.Kind.CANCELLATION):
    request = adjustments.request(order, kind, str(order.adjustments.count()), lines)
    adjustments.accept(request)
    return adjustments.credit(request)


@pytest.mark.parametrize("seed", range(5))
def test_any_sequence_of_credits_adds_up_to_the_total(seed):
    dice = random.Random(seed)
    prices = [Decimal(dice.randint(1, 30_000)).scaleb(-4) for _ in range(5)]
    order = confirmed("1", *((f"BEAD{n}", 2, price) for n, price in enumerate(prices)))
    units = dice.sample([1, 2, 3, 4, 5] * 2, 10)

    credits = [take_off(order, {line: 1}) for line in units]

    assert sum(credits) == order.total_pence
    assert all(abs(c - prices[line - 1] * 100) < 1 for c, line in zip(credits, units, strict=True))


def test_a_discount_is_never_paid_out_or_charged_back():
    order = confirmed("1", ("A", 2, "3"), ("D", 1, "-4"))

    credits = [take_off(order, lines) for lines in ({2: 1}, {1: 1}, {1: 1})]

    assert credits == [0, 200, 0]


@pytest.mark.parametrize(("kind", "pence"), [("cancellation", 1000), ("return", 500)])
def test_postage_goes_with_the_last_goods_only_if_no_parcel_left(kind, pence):
    assert take_off(confirmed("1"), {1: None}, kind) == pence


def test_an_order_that_is_still_being_processed_cannot_be_cancelled():
    order = confirmed("1")
    Order.objects.update(status="processing")

    with pytest.raises(Rejected, match="not_confirmed"):
        take_off(order, None)


@pytest.mark.parametrize(
    ("number", "lines", "reference", "message"),
    [
        ("2", None, "B", "there is no order '2'"),
        ("1", [], "B", "no line is named"),
        ("1", [3], "B", "has lines 1 to 2, not 3"),
        ("1", ["1"], "B", "has lines 1 to 2, not '1'"),
        ("1", {1: 0}, "B", "not 1 or more"),
        ("1", {1: 1.5}, "B", "not 1 or more"),
        ("1", None, " ", "reference is empty"),
        ("1", None, "\0", "control character"),
        ("1", [2], "A", "already been made with other lines"),
    ],
)
def test_a_bad_request_changes_nothing(number, lines, reference, message):
    confirmed("1")
    aftersales.cancel("1", [1], reference="A")

    with pytest.raises(InvalidRequest, match=message):
        aftersales.cancel(number, lines, reference=reference)

    assert Adjustment.objects.count() == 1


def test_an_orders_terms_are_checked_and_cannot_change():
    place_order(cart())

    with pytest.raises(InvalidCart, match="no time zone"):
        place_order(cart("2"), dispatch_at=datetime.fromisoformat("2030-01-01"))
    for terms in ({"by_transfer": True}, {"dispatch_at": timezone.now()}):
        with pytest.raises(OrderConflict):
            place_order(cart(), **terms)
