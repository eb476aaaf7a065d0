"""Each test runs one good and one rejected order, then plants a mismatch."""

import json
from io import StringIO
from uuid import uuid4

import pytest
from django.core.management import CommandError, call_command
from django.db import transaction
from django.db.models import F

from inventory import stock
from inventory.models import DeliveryLine, Reservation, StockItem
from payment import api as payment
from payment.models import Payment
from sagas_project.orders.audit import Violation, audit
from sagas_project.orders.models import Order, OrderLine
from sagas_project.orders.placing import import_carts
from sagas_project.orders.sagas import PlaceOrder
from shipping import shipments
from shipping.models import Shipment
from tests.shop.helpers import cart
from tests.support import wait_until

pytestmark = pytest.mark.django_db(transaction=True)

GOOD, REJECTED = "1", "2"


@pytest.fixture(autouse=True)
def settled_shop(transactional_db, shop_worker, gateway):
    import_carts([cart(GOOD), cart(REJECTED, country="Unspecified")])
    for run in PlaceOrder.runs():
        run.wait(timeout=60)


def hold(order):
    return payment.authorize(payment.create_intent(order, 1000, key="intent"), key="hold")


def refund_behind_the_shops_back():
    charge = PlaceOrder.get(key=f"order:{GOOD}").result(PlaceOrder.capture)
    payment.refund(charge, pence=1, key="refund")


def change(model, where=None, **values):
    return lambda: model.objects.filter(**where or {}).update(**values)


MISMATCHES = {
    "stock miscounted": (change(StockItem, on_hand=F("on_hand") + 1), {"stock_count"}),
    "stock reserved for nobody": (change(StockItem, reserved=1), {"stock_reserved"}),
    "more sold than came in": (change(DeliveryLine, quantity=0), {"oversold"}),
    "stock still held": (lambda: stock.reserve(REJECTED, {"A": 1}), {"reservation_left"}),
    "goods sold to a rejected order": (
        lambda: stock.commit(stock.reserve(REJECTED, {"A": 1}).reservation_id),
        {"goods_sold"},
    ),
    "other goods than ordered": (change(OrderLine, {"code": "A"}, code="B"), {"goods_sold"}),
    "shipment still booked": (lambda: shipments.book(REJECTED, "France", 2), {"booking_left"}),
    "shipped twice": (
        lambda: shipments.dispatch(shipments.book(GOOD, "France", 2).shipment_id),
        {"goods_shipped"},
    ),
    "never shipped": (lambda: Shipment.objects.all().delete(), {"goods_shipped"}),
    "shipped elsewhere": (change(Shipment, country="Spain"), {"goods_shipped"}),
    "hold left": (lambda: hold(REJECTED), {"hold_left"}),
    "charged twice": (
        lambda: payment.capture(hold(GOOD), key="capture"),
        {"amount_charged", "payment_record"},
    ),
    "rejected but charged": (
        lambda: payment.capture(hold(REJECTED), key="capture"),
        {"amount_charged", "payment_record"},
    ),
    "refunded": (refund_behind_the_shops_back, {"amount_refunded", "payment_record"}),
    "payment misrecorded": (
        change(Payment, {"order": GOOD}, captured_pence=999),
        {"payment_record"},
    ),
    "payment unknown to the gateway": (
        change(Payment, {"order": REJECTED}, intent_id="pi_other"),
        {"payment_record"},
    ),
    "payment open": (change(Payment, {"order": REJECTED}, status="open"), {"payment_unfinished"}),
    "total off by a penny": (
        change(Order, {"number": REJECTED}, total_pence=999),
        {"order_total"},
    ),
    "order unfinished": (
        change(Order, {"number": REJECTED}, status="processing"),
        {"order_unfinished", "saga_outcome"},
    ),
    "confirmed although undone": (
        change(Order, {"number": REJECTED}, status="confirmed"),
        {"saga_outcome", "goods_sold", "goods_shipped", "amount_charged"},
    ),
    "order gone": (
        lambda: Order.objects.filter(number=GOOD).delete(),
        {"saga_outcome", "goods_sold", "goods_shipped", "amount_charged"},
    ),
}


@pytest.mark.parametrize("mismatch", MISMATCHES)
def test_a_planted_mismatch_is_caught(mismatch):
    plant, kinds = MISMATCHES[mismatch]

    plant()

    assert {violation.kind for violation in audit().violations} == kinds


@pytest.mark.parametrize("model", [Order, Reservation])
def test_a_mark_left_behind_is_caught(model):
    # Uncommitted, the mark cannot be swept away before the audit sees it.
    with transaction.atomic(using=model.objects.db):
        model.objects.update(pending_for=uuid4())

        assert {violation.kind for violation in audit().violations} == {"mark_left"}


def test_an_order_in_flight_is_caught(gateway):
    gateway.inject("delay_before", on="capture", seconds=60)
    import_carts([cart("3")])
    wait_until(lambda: gateway.state().delayed)

    kinds = {violation.kind for violation in audit().violations}

    assert kinds >= {"saga_unfinished", "order_unfinished", "hold_left", "reservation_left"}
    gateway.release()
    PlaceOrder.get(key="order:3").wait(timeout=60)
    assert audit().violations == []


def test_the_command_reports_and_fails_on_a_mismatch():
    clean, broken = StringIO(), StringIO()

    call_command("shop_audit", "--json", stdout=clean)
    StockItem.objects.update(on_hand=9)
    with pytest.raises(CommandError) as error:
        call_command("shop_audit", stdout=broken)

    assert json.loads(clean.getvalue()) == {
        "orders": 2,
        "confirmed": 1,
        "rejected": 1,
        "cancelled": 0,
        "captured_pence": 1000,
        "refunded_pence": 0,
        "sent_back_pence": 0,
        "charged_back_pence": 0,
        "violations": [],
    }
    assert error.value.returncode == 1
    assert "stock_count: stock A: 9 on hand, but 4 came in and 2 were sold" in broken.getvalue()


def test_a_ledger_that_cannot_be_read_is_not_a_clean_audit(gateway):
    gateway.inject("unavailable", on="list", times=None)

    with pytest.raises(CommandError, match="ledger cannot be read") as error:
        call_command("shop_audit")

    assert error.value.returncode == 2


def test_control_codes_do_not_reach_the_terminal():
    assert str(Violation("hold_left", "order \x1b[2J", "")) == r"hold_left: order \x1b[2J: "
