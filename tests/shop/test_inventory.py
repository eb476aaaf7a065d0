import random
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from django.db import IntegrityError, connections
from django.test.utils import CaptureQueriesContext

from inventory import stock
from inventory.models import Reservation, StockItem
from orchestrator import Rejected

pytestmark = pytest.mark.django_db(transaction=True)


def shelves():
    return {item.code: (item.on_hand, item.reserved) for item in StockItem.objects.all()}


def side_by_side(function, arguments):
    def call(argument):
        try:
            return function(argument)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(call, arguments))


def test_a_delivery_counts_once_even_when_repeated_at_the_same_time():
    new = side_by_side(stock.receive, [{"note 1": {"a": 2, "A": 3, "B": 1}}] * 8)

    assert sum(new) == 1
    assert shelves() == {"A": (5, 0), "B": (1, 0)}


def test_reserved_goods_are_sold_once():
    stock.receive({"note": {"A": 5}})
    saga_id = uuid4()
    reserved = stock.reserve("1", {"a": 2}, saga_id=saga_id)
    assert shelves() == {"A": (5, 2)}
    assert Reservation.objects.get().pending_for == saga_id

    stock.commit(reserved.reservation_id)
    stock.commit(reserved.reservation_id)
    stock.release(reserved.reservation_id)

    assert shelves() == {"A": (3, 0)}
    assert Reservation.objects.get().pending_for is None


def test_a_release_frees_only_its_own_reservation_and_only_once():
    stock.receive({"note": {"A": 5}})
    stock.reserve("1", {"A": 2})
    second = stock.reserve("1", {"A": 1})

    stock.release(second.reservation_id)
    stock.release(second.reservation_id)

    assert shelves() == {"A": (5, 2)}
    with pytest.raises(Rejected, match="reservation_released"):
        stock.commit(second.reservation_id)


def test_one_short_line_reserves_nothing_and_is_named():
    stock.receive({"note": {"A": 5, "B": 1}})

    with pytest.raises(Rejected) as refusal:
        stock.reserve("1", {"A": 1, "B": 2, "C": 1})

    assert refusal.value.code == "out_of_stock"
    assert "B (2 wanted, 1 available), C (1 wanted, 0 available)" in refusal.value.message
    assert shelves() == {"A": (5, 0), "B": (1, 0)}


def test_a_negative_quantity_cannot_make_stock():
    with pytest.raises(Rejected, match="invalid_quantity"):
        stock.reserve("1", {"A": -1})


def test_the_database_itself_refuses_overselling():
    with pytest.raises(IntegrityError, match="never_oversold"):
        StockItem.objects.create(code="A", on_hand=1, reserved=2)


def test_the_number_of_queries_does_not_grow_with_the_lines():
    def queries(lines):
        goods = {f"C{n}": 1 for n in range(lines)}
        with CaptureQueriesContext(connections["inventory"]) as captured:
            stock.receive({f"note {lines}": goods})
            stock.release(stock.reserve("1", goods).reservation_id)
            stock.commit(stock.reserve("1", goods).reservation_id)
        return len(captured)

    assert queries(1) == queries(1000)


def test_the_number_of_queries_does_not_grow_with_the_orders():
    stock.receive({"note": {"A": 100}})

    def queries(orders):
        requests = [stock.Request(str(number), {"A": 1}) for number in range(orders)]
        with CaptureQueriesContext(connections["inventory"]) as captured:
            stock.release(*(each.reservation_id for each in stock.reserve_each(requests)))
            stock.commit_each([each.reservation_id for each in stock.reserve_each(requests)])
        return len(captured)

    assert queries(1) == queries(50)


def test_orders_reserved_together_are_served_in_turn_and_refused_alone():
    stock.receive({"note": {"A": 3, "B": 5}})
    goods = [{"A": 2}, {"B": 1, "A": 2}, {"B": 0}, {"a": 1, "B": 2}, {}]

    first, short, invalid, last, empty = stock.reserve_each(
        [stock.Request(str(number), each) for number, each in enumerate(goods)]
    )

    assert (first.units, last.units, empty.units) == (2, 3, 0)
    assert (short.code, invalid.code) == ("out_of_stock", "invalid_quantity")
    assert "A (2 wanted, 1 available)" in short.message
    assert shelves() == {"A": (3, 3), "B": (5, 2)}
    assert dict(Reservation.objects.values_list("order_number", "pk")) == {
        "0": first.reservation_id,
        "3": last.reservation_id,
        "4": empty.reservation_id,
    }


def test_a_commit_that_is_refused_among_others_writes_nothing():
    stock.receive({"note": {"A": 3, "B": 3}})
    whole, short, released = (stock.reserve(n, {"A": 1, "B": 1}).reservation_id for n in "123")
    stock.release(released)
    stock.write_off("count", {"A": 2})

    answers = stock.commit_each([short, whole, released, whole])

    codes = [refusal and refusal.code for refusal in answers]
    assert codes == ["stock_missing", None, "reservation_released", None]
    assert shelves() == {"A": (0, 0), "B": (2, 1)}
    assert Reservation.objects.get(pk=short).status == "held"


def test_concurrent_orders_with_shuffled_lines_neither_deadlock_nor_oversell():
    codes = [f"C{n}" for n in range(30)]
    stock.receive({"note": dict.fromkeys(codes, 25)})

    def buy(number):
        goods = dict.fromkeys(random.Random(number).sample(codes, len(codes)), 1)
        try:
            stock.commit(stock.reserve(str(number), goods).reservation_id)
        except Rejected:
            return False
        return True

    assert sum(side_by_side(buy, range(40))) == 25
    assert set(shelves().values()) == {(0, 0)}


def test_a_write_off_takes_free_stock_first_and_then_the_newest_reservation():
    stock.receive({"note": {"A": 5}})
    older, newer = (stock.reserve(number, {"A": 2}).reservation_id for number in "12")

    for _ in range(2):
        stock.write_off("count", {"a": 2})

    stock.commit(older)
    with pytest.raises(Rejected, match="Not on the shelf: 1 of A"):
        stock.commit(newer)
    assert shelves() == {"A": (1, 1)}
    assert stock.commit_found(newer) == {"A": 1}
    with pytest.raises(Rejected, match="do not have 1 of A"):
        stock.write_off("recount", {"A": 1})
    assert shelves() == {"A": (0, 0)}


def test_write_offs_beside_sales_lose_no_unit():
    stock.receive({"note": {"A": 16}})
    held = [stock.reserve(str(number), {"A": 1}).reservation_id for number in range(16)]

    def sell_or_lose(number):
        if number % 2:
            return sum(stock.commit_found(held[number]).values())
        return stock.write_off(str(number), {"A": 1}) or 0

    missing = sum(side_by_side(sell_or_lose, range(16)))
    missing += sum(sum(stock.commit_found(each).values()) for each in held[::2])

    assert (missing, shelves()) == (8, {"A": (0, 0)})
