"""The examples on the reference shop's pages, run against the shop and its stand-in gateway."""

from datetime import timedelta

import pytest
from django.utils import timezone

from payment import api as payment
from payment.values import Transfer
from sagas_project.orders.audit import audit
from sagas_project.orders.placing import checkout_run, deliver_goods, place_order
from sagas_project.orders.sagas import PayByTransfer
from tests.shop.helpers import cart

pytestmark = pytest.mark.usefixtures("waiting")


def stocked(*contents):
    deliver_goods([order := cart(*contents)])
    return order


def test_after_sales(page, sagas, gateway):
    order = stocked("536365", *((code, 6, "1") for code in "ABCDEFG"))
    with page("after-sales.md", in_shop=True) as it:
        it.play("place_order(", cart=order, tomorrow=timezone.now() + timedelta(days=1))
        sagas.advance(days=1, minutes=1)
        it.play("start_return(")
        sagas.run()
        it.play("receive_return(")
        sagas.run()

    refunds = [pence for kind, pence in gateway.state().movements() if kind == "refund"]
    assert (refunds, audit().violations) == ([1800, 300], [])


def test_gateway(page, sagas, gateway, settings):
    with page("gateway.md", in_shop=True) as it:
        given = {"settings": settings, "place_order": place_order, "checkout_run": checkout_run}
        it.play("Control(", cart=stocked("536365", ("A", 1, "139.12")), **given)

        place_order(stocked("2"), by_transfer=True)
        sagas.run()
        it.play("@receiver", payment=payment, PayByTransfer=PayByTransfer)
        assert payment.transfer_received.disconnect(it.tell_the_saga)
        gateway.transfer("2", 1000)
        details = {"account_id": "account", "reference": "", "received_at": timezone.now()}
        it.tell_the_saga(None, Transfer(id="t", order="2", pence=1000, **details))

        assert checkout_run("2").wait().status == "completed"
