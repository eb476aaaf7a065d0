from dataclasses import replace
from decimal import Decimal

import pytest

from sagas_project.orders.cart import InvalidCart, Line
from tests.shop.helpers import cart


@pytest.mark.parametrize(
    ("lines", "pence"),
    [
        ([("A", 3, "0.10"), ("B", 1, "0.20")], 50),
        ([("A", 1, "1.005")], 101),
        ([("A", 1, "1.0049")], 100),
        ([("PADS", 1, "0.001")], 0),
        ([("A", 1, "0.004"), ("B", 1, "0.004")], 1),
        ([("A", 1, "10"), ("D", 1, "-2.50")], 750),
        ([("A", 1_000_000, "999999.9999")] * 5_000, 499_999_999_950_000_000),
    ],
)
def test_the_total_is_the_exact_sum_rounded_once(lines, pence):
    assert cart("1", *lines).total_pence == pence


def test_goods_merge_codes_without_case_and_leave_out_fees():
    fees = ["POST", "DOT", "m", "C2", "BANK CHARGES", "gift_0001_20", "PADS", "S", "B", "D", "CRUK"]
    goods = [("85123a", 1, "1"), ("85123A", 2, "3"), ("DCGS0003", 1, "1")]

    order = cart("1", *goods, *((code, 1, "1") for code in fees))

    assert order.goods == {"85123A": 3, "DCGS0003": 1}
    assert order.total_pence == 800 + 100 * len(fees)


def test_the_fingerprint_ignores_spelling_and_nothing_else():
    order = cart("1", ("a", 1, "2.5"), ("B", 2, "1"))

    assert order.fingerprint == cart("1", ("B", 2, "1.00"), ("A", 1, "2.50")).fingerprint
    assert order.fingerprint != cart("1", ("A", 1, "1"), ("B", 2, "1.75")).fingerprint
    assert order.fingerprint != replace(order, country="Spain").fingerprint
    assert order.fingerprint != replace(order, customer="7").fingerprint


@pytest.mark.parametrize("price", [0.1, Decimal("NaN"), Decimal("0.00001"), Decimal("1e30")])
def test_a_price_that_cannot_be_kept_exactly_is_refused(price):
    with pytest.raises(InvalidCart, match="unit price"):
        Line("A", 1, price)


def test_an_empty_cart_is_refused():
    with pytest.raises(InvalidCart, match="0 lines"):
        replace(cart(), lines=())
