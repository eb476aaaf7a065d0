"""Taking orders, with no worker running."""

import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import transaction

from inventory.models import StockItem
from sagas_project.orders import placing
from sagas_project.orders.cart import InvalidCart
from sagas_project.orders.models import Order, OrderLine
from sagas_project.orders.placing import OrderConflict, import_carts, place_order
from sagas_project.orders.sagas import PlaceOrder
from tests.shop.helpers import cart, order_file, row

pytestmark = pytest.mark.django_db(transaction=True)


def import_orders(path, *options):
    out = StringIO()
    call_command("import_orders", path, "--json", *options, stdout=out)
    return json.loads(out.getvalue())


def books():
    return {
        "orders": sorted(Order.objects.values_list("number", flat=True)),
        "sagas": sorted(run.key for run in PlaceOrder.runs()),
        "stock": dict(StockItem.objects.values_list("code", "on_hand")),
    }


NOTHING = {"orders": [], "sagas": [], "stock": {}}


def test_an_order_is_marked_for_the_saga_that_starts_with_it():
    assert place_order(cart("1"))

    order = Order.objects.get()
    assert order.pending_for == order.saga_id == PlaceOrder.get(key="order:1").id
    assert (order.status, order.total_pence, order.lines.count()) == ("placed", 1000, 2)


def test_a_rollback_takes_the_order_and_its_saga():
    with transaction.atomic():
        place_order(cart("1"))
        transaction.set_rollback(True)

    assert books() == NOTHING


def test_a_number_cannot_be_reused_for_other_goods():
    place_order(cart("1"))

    assert not place_order(cart("1"))
    with pytest.raises(OrderConflict):
        place_order(cart("1", ("B", 1, "10")))
    assert OrderLine.objects.count() == 2


def test_an_import_goes_in_lots_and_places_a_repeated_cart_once(monkeypatch):
    monkeypatch.setattr(placing, "CARTS_AT_ONCE", 2)

    assert import_carts([cart(number) for number in "122333"]) == 3

    assert books()["stock"] == {"A": 6}
    assert OrderLine.objects.count() == 6
    assert dict(Order.objects.values_list("number", "saga_id")) == {
        number: PlaceOrder.get(key=f"order:{number}").id for number in "123"
    }


def test_a_credit_is_no_order_and_takes_the_whole_import_with_it():
    with pytest.raises(InvalidCart, match="a credit"):
        import_carts([cart("1"), cart("2", ("B", 1, "-1"))], stocked_percent=0)

    assert books() == NOTHING


def test_importing_again_adds_only_what_is_new(tmp_path):
    rows = [row("1"), row("2", code="a"), row("2", code="POST"), row("C3", quantity="-1")]
    first = order_file(tmp_path, *rows)
    overlapping = order_file(tmp_path, row("4"), *rows[::-1], name="more.csv")

    assert import_orders(first) == {"placed": 2, "already_placed": 0, "skipped": 1}
    assert import_orders(first) == {"placed": 0, "already_placed": 2, "skipped": 1}
    assert import_orders(overlapping) == {"placed": 1, "already_placed": 2, "skipped": 1}
    assert books() == {
        "orders": ["1", "2", "4"],
        "sagas": ["order:1", "order:2", "order:4"],
        "stock": {"A": 6},
    }


def test_a_bad_row_imports_nothing(tmp_path):
    with pytest.raises(CommandError, match=r"line 3: Quantity .*\nNothing was imported"):
        import_orders(order_file(tmp_path, row("1"), row("2", quantity="x")))

    assert books() == NOTHING


def test_a_changed_order_imports_nothing(tmp_path):
    import_orders(order_file(tmp_path, row("2")))
    before = books()

    with pytest.raises(CommandError, match="order 2 has already been placed with other lines"):
        import_orders(order_file(tmp_path, row("1"), row("2", quantity="3")))

    assert books() == before


def test_orders_can_be_imported_without_stock(tmp_path):
    import_orders(order_file(tmp_path, row("1")), "--stock=0")

    assert books() == {"orders": ["1"], "sagas": ["order:1"], "stock": {}}
