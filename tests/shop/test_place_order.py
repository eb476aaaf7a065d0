"""The saga, on a real worker and the stand-in gateway."""

import pytest
from django.core.management import call_command
from django.db import transaction

from inventory import stock
from inventory.models import Reservation, StockItem
from orchestrator import Status
from sagas_project.orders.audit import audit
from sagas_project.orders.models import Order
from sagas_project.orders.placing import checkout, import_carts, place_order
from sagas_project.orders.sagas import PlaceOrder
from shipping.models import Shipment
from tests.shop.helpers import cart
from tests.support import wait_until

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("shop_worker")]

PAID = [("hold", 1000), ("capture", 1000)]
VOIDED = [("hold", 1000), ("release", 1000)]


@pytest.fixture(autouse=True)
def books_agree_afterwards(transactional_db, gateway):
    yield
    assert audit().violations == []


def settled(number="1"):
    PlaceOrder.get(key=f"order:{number}").wait(timeout=60)
    return Order.objects.get(number=number)


def shelf():
    return StockItem.objects.values_list("on_hand", "reserved").get(code="A")


def test_a_good_order_is_paid_shipped_and_confirmed(gateway):
    import_carts([cart()])

    assert settled().status == "confirmed"
    assert gateway.state().movements() == PAID
    assert shelf() == (0, 0)
    assert Shipment.objects.values_list("status", "units").get() == ("dispatched", 2)


@pytest.mark.parametrize("price", ["0", "0.001"])
def test_a_total_of_no_pence_never_reaches_the_gateway(gateway, price):
    import_carts([cart("1", ("A", 2, price))])

    assert settled().status == "confirmed"
    assert not gateway.state().calls


def test_an_order_of_fees_alone_needs_no_stock(gateway):
    place_order(cart("1", ("BANK CHARGES", 1, "10")))

    assert settled().status == "confirmed"
    assert gateway.state().movements() == PAID


@pytest.mark.parametrize(
    ("order", "code", "movements"),
    [
        (cart("1", ("A", 3, "1")), "out_of_stock", []),
        (cart("1", ("A", 1, "1000.01")), "card_declined", []),
        (cart("1", ("A", 1, "0.29")), "amount_too_small", []),
        (cart("1", country="Unspecified"), "no_destination", VOIDED),
    ],
)
def test_a_refused_order_is_undone_and_says_why(gateway, order, code, movements):
    stock.receive({"note": {"A": 2}})
    place_order(order)

    rejected = settled()

    assert (rejected.status, rejected.rejection_code) == ("rejected", code)
    assert rejected.rejection_message == PlaceOrder.get(key="order:1").failure.message != ""
    assert gateway.state().movements() == movements
    assert shelf() == (2, 0)


def test_too_little_stock_for_concurrent_orders_oversells_nothing(gateway):
    stock.receive({"note": {"A": 15, "B": 100}})
    lines = [("A", 2, "2.50"), ("B", 1, "5")]
    for number in range(30):
        place_order(cart(str(number), *(lines if number % 2 else lines[::-1])))

    outcomes = [settled(str(number)).rejection_code for number in range(30)]

    assert (outcomes.count(""), outcomes.count("out_of_stock")) == (7, 23)
    assert shelf() == (1, 0)
    assert gateway.state().captured_pence == 7000


@pytest.mark.parametrize("operation", ["create", "confirm", "capture"])
def test_a_lost_reply_and_a_resubmitted_order_give_one_saga_and_one_charge(gateway, operation):
    gateway.inject("lost_reply", on=operation)
    import_carts([cart()])
    wait_until(lambda: gateway.state().faults["lost_reply"])

    assert not place_order(cart())

    assert settled().status == "confirmed"
    assert len(list(PlaceOrder.runs())) == 1
    assert gateway.state().replays == 1
    assert gateway.state().movements() == PAID


def test_a_gateway_that_fails_in_passing_changes_no_outcome(gateway):
    for operation in ("create", "confirm", "capture", "cancel"):
        for kind in ("lost_request", "rate_limit", "error_after", "lost_reply"):
            gateway.inject(kind, on=operation)

    import_carts([cart(str(n), country="France" if n % 2 else "Unspecified") for n in range(12)])

    assert [settled(str(n)).status for n in range(12)] == ["rejected", "confirmed"] * 6
    assert gateway.state().faults.total() == 16
    assert (gateway.state().captured_pence, gateway.state().held_pence) == (6000, 0)


def test_a_capture_that_never_happened_is_settled_by_its_check_and_undone(gateway):
    gateway.inject("delay_before", on="capture", seconds=60)
    gateway.inject("error_before", on="capture")
    import_carts([cart()])
    wait_until(lambda: gateway.state().delayed)

    PlaceOrder.get(key="order:1").cancel(reason="customer asked")
    gateway.release()

    assert settled().status == "rejected"
    assert gateway.state().movements() == VOIDED
    assert Shipment.objects.get().status == "cancelled"


def test_a_second_saga_for_the_same_order_waits_fails_and_leaves_the_payment(gateway):
    gateway.inject("delay_after", on="capture", seconds=60)
    import_carts([cart()])
    wait_until(lambda: gateway.state().delayed)

    second = PlaceOrder.start(checkout(cart()), key="webhook:1")
    wait_until(lambda: second.refresh().status == Status.WAITING)
    gateway.release()

    second = second.wait(timeout=60)
    assert (second.status, second.failure.code) == ("compensated", "not_open")
    assert settled().status == "confirmed"
    assert gateway.state().movements() == PAID


def test_a_second_saga_for_the_same_goods_undoes_only_its_own_hold(gateway):
    import_carts([cart("1"), cart("2", country="Unspecified")])

    assert (settled("1").status, settled("2").status) == ("confirmed", "rejected")
    assert gateway.state().movements("1") == PAID
    assert gateway.state().movements("2") == VOIDED
    assert shelf() == (2, 0)


def test_an_order_cancelled_before_its_first_step_is_rejected_too(gateway):
    with transaction.atomic():
        place_order(cart())
        PlaceOrder.get(key="order:1").cancel(reason="customer asked")

    settled()
    call_command("saga_reconcile")
    wait_until(Order.objects.filter(status="rejected").exists)

    assert settled().rejection_code == PlaceOrder.get(key="order:1").failure.code
    assert gateway.state().movements() == []


def test_stock_held_for_a_saga_that_has_ended_is_released():
    import_carts([cart()])
    saga_id = settled().saga_id
    stock.receive({"note": {"A": 1}})

    stock.reserve("1", {"A": 1}, saga_id=saga_id)
    call_command("saga_reconcile")

    wait_until(lambda: not Reservation.objects.filter(status="held").exists())
    assert shelf() == (1, 0)
