"""Shorthand for the tests of an order's life after checkout. The order is number "1"."""

from datetime import timedelta

from django.utils import timezone

from inventory import stock
from inventory.models import StockItem
from orchestrator import Status
from sagas_project.orders import aftersales
from sagas_project.orders.models import Order
from sagas_project.orders.placing import checkout_run, deliver_goods, place_order
from sagas_project.orders.sagas import (
    AFTER_SALES,
    CHECKOUTS,
    DispatchLater,
    HandleChargeback,
    MakeGood,
    ReturnGoods,
)
from shipping.models import Shipment
from tests.shop.helpers import cart
from tests.support import wait_until


def place(*lines, number="1", held=False, **terms):
    order = cart(number, *lines)
    deliver_goods([order])
    place_order(order, dispatch_at=timezone.now() + timedelta(days=1) if held else None, **terms)
    return checkout_run(number)


def buy(*lines, **terms):
    assert place(*lines, **terms).wait().status == Status.COMPLETED


def reach(run, wait):
    wait_until(lambda: wait.name in [each.step for each in run.refresh().waiting_for()])
    return run


def cut_short(run, wait):
    reach(run, wait).extend(wait, until=timezone.now())


def dispatch_day_comes(number="1"):
    cut_short(run := DispatchLater.get(f"order:{number}"), DispatchLater.dispatch_day)
    return run


def send_back(lines=None, *, number="1", reference="R", **inspection):
    run = reach(aftersales.start_return(number, lines, reference=reference), ReturnGoods.parcel)
    aftersales.receive_return(number, reference=reference, **inspection)
    assert run.wait().status == Status.COMPLETED


def dispute(gateway, number="1", **options):
    id = gateway.open_dispute(number, **options)
    gateway.wait_for_webhooks()
    reach(HandleChargeback.get(id), HandleChargeback.verdict)
    return id


def verdict(gateway, id, *, won):
    gateway.close_dispute(id, won=won)
    gateway.wait_for_webhooks()
    assert HandleChargeback.get(id).wait().status == Status.COMPLETED


def lose_after_capture(gateway, lost, *lines, number="1"):
    """Returns the checkout, and its remedy once that awaits a decision."""
    gateway.inject("delay_after", on="capture", seconds=60)
    checkout = place(*lines, number=number)
    wait_until(lambda: gateway.state().delayed)
    stock.write_off(f"count {number}", lost)
    gateway.release()
    return checkout, reach(*wait_until(checkout.children), MakeGood.decision)


def come_to_rest(gateway):
    gateway.wait_for_webhooks()
    wait_until(lambda: all(run.ended for saga in CHECKOUTS + AFTER_SALES for run in saga.runs()))


def moved(gateway, kind="refund"):
    return [pence for each, pence in gateway.state().movements() if each == kind]


def order(number="1"):
    return Order.objects.get(number=number)


def parcel():
    return Shipment.objects.values_list("status", "units").get()


def shelf(code="A"):
    return StockItem.objects.get(code=code).available
