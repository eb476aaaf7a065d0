"""Bank transfers, from the stand-in through real webhooks to the service's rows."""

from contextlib import suppress
from datetime import timedelta

import pytest

from payment import api
from tests.payment.helpers import awaiting_transfer, rejected, settled_books
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("webhooks")


def arrive(gateway, news, pence):
    gateway.transfer("1", pence)
    gateway.wait_for_webhooks()
    return news[-1]["transfer"]


def test_parts_notified_twice_count_once_and_the_excess_goes_back(gateway, news):
    intent = awaiting_transfer(pence=200_000)
    gateway.hold_webhooks()
    ids = [gateway.transfer("1", pence) for pence in (150_000, 50_300)]
    gateway.release_webhooks(reverse=True, copies=2)
    gateway.wait_for_webhooks()
    assert [each["transfer"].id for each in news] == ids[::-1]

    charge = api.collect(intent, key="collect")
    api.record_capture(charge)
    assert settled_books(gateway).unapplied_pence == 300
    api.record_refund(api.send_back(news[0]["transfer"], pence=300, key="excess"))
    api.record_refund(api.refund(charge, pence=5000, key="cancel"))

    books = settled_books(gateway)
    assert (books.kept_pence, books.unapplied_pence) == (195_000, 0)
    assert books.pending_refund_pence == 5300
    gateway.advance(timedelta(hours=1))
    assert settled_books(gateway).pending_refund_pence == 0


def test_each_order_has_an_account_of_its_own(gateway, news):
    first, second = awaiting_transfer("1"), awaiting_transfer("2")
    assert api.bank_details(first) == api.bank_details(first)
    assert api.bank_details(first).account_number != api.bank_details(second).account_number
    assert arrive(gateway, news, 1000).order == "1"
    with rejected("insufficient_funds"):
        api.collect(second, key="collect")
    with pytest.raises(ValueError, match="No bank details"):
        gateway.transfer("3", 1000)


def test_late_money_goes_back_once_even_after_the_key_has_expired(gateway, news):
    api.record_cancellation(awaiting_transfer(), reason="timeout")
    late = arrive(gateway, news, 1000)
    arrive(gateway, news, 1000)
    gateway.inject("lost_reply", on="refund")
    with pytest.raises(api.InDoubt):
        api.send_back(late, key="late")
    gateway.advance(timedelta(days=2))

    assert api.send_back(late, key="late").pence == 1000
    assert settled_books(gateway).returned_pence == 1000
    with rejected("invalid_amount"):
        api.send_back(late, pence=1001, key="more")


def test_too_little_is_refused_and_later_money_is_not_taken(gateway, news):
    intent = awaiting_transfer()
    arrive(gateway, news, 999)
    for _ in range(2):
        with rejected("insufficient_funds"):
            api.collect(intent, key="collect")
    arrive(gateway, news, 1)
    assert settled_books(gateway).unapplied_pence == 1000


def test_money_that_cannot_be_sent_back_is_reported_and_still_owed(gateway, news):
    awaiting_transfer()
    gateway.next_refund("1", pending=True, fails=True)
    sent = api.send_back(arrive(gateway, news, 400), key="back")
    gateway.advance(timedelta(hours=1))

    books = settled_books(gateway)
    assert (books.unapplied_pence, books.failed_refund_pence) == (400, 400)
    assert [each["refund"].id for each in news[1:]] == [sent.id]


@pytest.mark.parametrize("fault", ["lost_request", "lost_reply", "error_after"])
def test_every_step_takes_effect_once_through_a_fault(gateway, news, fault):
    def twice(operation, step, *args, **kwargs):
        gateway.inject(fault, on=operation, order="1")
        with suppress(api.InDoubt):
            step(*args, **kwargs)
        return step(*args, **kwargs)

    intent = twice("create_customer", api.create_transfer_intent, "1", 1000, key="create")
    api.record_intent(intent)
    twice("bank_details", api.bank_details, intent)
    transfer = arrive(gateway, news, 3000)
    api.record_capture(twice("confirm", api.collect, intent, key="collect"))
    twice("refund", api.send_back, transfer, pence=500, key="back")

    assert gateway.state().faults[fault] == 4
    assert gateway.state().movements() == [
        ("transfer", 3000),
        ("collect", 1000),
        ("send_back", 500),
    ]
    assert settled_books(gateway).unapplied_pence == 1500


def test_the_check_stops_a_collection_that_is_still_on_its_way(gateway, news, threads):
    intent = awaiting_transfer()
    arrive(gateway, news, 1000)
    gateway.inject("delay_before", on="confirm", seconds=30)
    slow = threads.submit(api.collect, intent, key="collect")
    wait_until(lambda: gateway.state().delayed)

    assert api.settle_collection(intent, key="check") is None
    gateway.release()
    with rejected("payment_cancelled"):
        slow.result()
    assert gateway.state().captured_pence == 0
