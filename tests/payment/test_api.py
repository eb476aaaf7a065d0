"""Each step's own behaviour, and its races."""

import logging
import socket
import traceback
from datetime import timedelta

import pytest
import stripe
from django.core.exceptions import ImproperlyConfigured

from orchestrator import Rejected, TryAgain
from payment import api, ledger
from payment.gateway import API_KEY
from tests.payment.helpers import rejected
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("gateway")


def intend(order="1", pence=1000):
    return api.create_intent(order, pence, key=f"{order}:create")


def hold(order="1", pence=1000, card=api.TEST_CARD):
    return api.authorize(intend(order, pence), key=f"{order}:authorize", payment_method=card)


def pay(order="1", pence=1000, card=api.TEST_CARD):
    return api.capture(hold(order, pence, card), key=f"{order}:capture")


def test_a_payment_takes_three_calls(gateway):
    assert pay(pence=12_345).pence == 12_345
    assert gateway.state().movements("1") == [("hold", 12_345), ("capture", 12_345)]
    assert gateway.state().calls == {"create": 1, "confirm": 1, "capture": 1}


@pytest.mark.parametrize(
    ("pence", "card", "code"),
    [
        (100_001, api.TEST_CARD, "card_declined"),
        (1000, "pm_card_chargeDeclinedExpiredCard", "card_declined"),
        (1000, "pm_card_authenticationRequired", "card_declined"),
        (1000, "pm_unknown", "invalid_payment_method"),
        (29, api.TEST_CARD, "amount_too_small"),
        (100_000_000, api.TEST_CARD, "amount_too_large"),
        (0, api.TEST_CARD, "invalid_amount"),
        (100.0, api.TEST_CARD, "invalid_amount"),
    ],
)
def test_a_refusal_moves_no_money(gateway, pence, card, code):
    with rejected(code):
        hold(pence=pence, card=card)
    assert gateway.state().ledger == []


def test_a_decline_hidden_by_a_500_is_still_a_decline(gateway):
    gateway.inject("error_after", on="confirm")
    with pytest.raises(Rejected, match="insufficient_funds"):
        hold(pence=100_001)
    assert api.void(intend(pence=100_001), key="void") is False


def test_an_intent_hidden_by_a_500_is_told_from_another_for_the_same_order(gateway):
    gateway.inject("error_after", on="create")
    first = intend()
    other = api.create_intent("1", 1000, key="another saga")
    assert intend() == first != other


def test_an_authorization_that_is_processing_is_read_until_it_settles(gateway):
    gateway.inject("processing", seconds=60)
    with pytest.raises(api.InDoubt, match="processing"):
        hold()
    with pytest.raises(api.InDoubt, match="processing"):
        api.void(intend(), key="void")
    gateway.advance(timedelta(seconds=60))
    assert hold().pence == 1000


def test_void_releases_a_hold_whose_reply_was_lost(gateway):
    gateway.inject("lost_reply", on="confirm")
    with pytest.raises(api.InDoubt):
        hold()
    assert api.void(intend(), key="void") is True
    assert api.void(intend(), key="void again") is True
    assert gateway.state().movements() == [("hold", 1000), ("release", 1000)]


def test_void_stops_an_authorization_that_is_still_on_its_way(gateway, threads):
    intent = intend()
    gateway.inject("delay_before", on="confirm", seconds=30)
    late = threads.submit(hold)
    wait_until(lambda: gateway.state().delayed)
    assert api.void(intent, key="void") is False
    gateway.release()
    with rejected("payment_cancelled"):
        late.result()
    assert gateway.state().ledger == []


def test_void_refunds_what_somebody_captured(gateway):
    api.refund(pay(), key="part", pence=100)
    assert api.void(intend(), key="void") is True
    assert api.void(intend(), key="void again") is True
    assert gateway.state().movements()[2:] == [("refund", 100), ("refund", 900)]


def test_a_capture_may_be_partial_but_not_too_large(gateway):
    with rejected("amount_too_large"):
        api.capture(hold(), key="too much", pence=1001)
    assert api.capture(hold(), key="part", pence=700).pence == 700
    assert (gateway.state().held_pence, gateway.state().captured_pence) == (0, 700)


def test_an_expired_hold_cannot_be_captured(gateway):
    held = hold()
    gateway.advance(timedelta(days=7))
    with rejected("hold_released"):
        api.capture(held, key="capture")
    assert gateway.state().captured_pence == 0


def test_settling_finds_a_capture_whose_reply_was_lost_even_under_the_same_key(gateway):
    gateway.inject("lost_reply", on="capture")
    with pytest.raises(api.InDoubt):
        pay()
    assert api.settle_capture(hold(), key="1:capture").pence == 1000
    assert gateway.state().movements() == [("hold", 1000), ("capture", 1000)]


def test_once_settling_says_no_a_capture_on_its_way_cannot_land(gateway, threads):
    gateway.inject("delay_before", on="capture", seconds=30)
    late = threads.submit(pay)
    wait_until(lambda: gateway.state().delayed)
    assert api.settle_capture(hold(), key="check") is None
    gateway.release()
    with rejected("hold_released"):
        late.result()
    assert gateway.state().movements() == [("hold", 1000), ("release", 1000)]


def test_refunds_stop_at_what_was_paid():
    charge = pay()
    assert api.refund(charge, key="a", pence=250).pence == 250
    with rejected("invalid_amount"):
        api.refund(charge, key="b", pence=751)
    assert api.refund(charge, key="c").pence == 750
    with rejected("charge_already_refunded"):
        api.refund(charge, key="d")


def test_a_refund_says_when_it_is_pending_and_is_refused_once_it_has_failed(gateway):
    slow, doomed = pay("1", card="pm_card_pendingRefund"), pay("2", card="pm_card_refundFail")
    assert api.refund(slow, key="slow").pending
    api.refund(doomed, key="doomed")
    gateway.advance(timedelta(hours=1))
    assert not api.refund(slow, key="slow").pending
    with rejected("refund_failed"):
        api.refund(doomed, key="doomed")
    assert [entry.refunded_pence for entry in api.gateway_ledger()] == [1000, 0]


def test_nothing_is_repeated_after_the_gateway_forgets_the_keys(gateway):
    intent, held, charge = intend(), hold(), pay()
    refund = api.refund(charge, key="refund", pence=100)
    open_intent, open_hold = intend("2"), hold("2")
    before = gateway.state().ledger
    gateway.advance(timedelta(hours=25))

    assert api.authorize(open_intent, key="2:authorize") == open_hold
    assert api.capture(held, key="1:capture") == charge
    assert api.refund(charge, key="refund", pence=100) == refund
    assert (gateway.state().ledger, charge.intent_id) == (before, intent.id)


def test_a_key_reused_for_another_amount_is_not_a_refusal():
    intend(pence=1000)
    with pytest.raises(api.InDoubt, match="different request"):
        intend(pence=2000)


def test_an_empty_key_is_never_sent(gateway):
    with pytest.raises(ValueError, match="idempotency key"):
        api.create_intent("1", 1000, key="")
    assert not gateway.state().calls


def test_threads_do_not_get_each_others_replies(gateway, threads):
    amounts = range(100, 140)
    charges = threads.map(lambda pence: pay(str(pence), pence), amounts)
    assert [charge.pence for charge in charges] == list(amounts)
    assert (gateway.state().held_pence, gateway.state().captured_pence) == (0, sum(amounts))


def test_the_ledger_is_read_across_pages(gateway, monkeypatch):
    monkeypatch.setattr(ledger, "PAGE_SIZE", 2)
    intend("new"), hold("held"), hold("void")
    api.void(intend("void"), key="void")
    pay("paid")
    for key in "abc":
        api.refund(pay("refunded"), key=key, pence=100)

    assert [
        (each.order, each.status, each.held_pence, each.captured_pence, each.refunded_pence)
        for each in api.gateway_ledger()
    ] == [
        ("new", "requires_payment_method", 0, 0, 0),
        ("held", "requires_capture", 1000, 0, 0),
        ("void", "canceled", 0, 0, 0),
        ("paid", "succeeded", 0, 1000, 0),
        ("refunded", "succeeded", 0, 1000, 300),
    ]
    assert gateway.state().calls["list"] == 3


def test_a_ledger_that_cannot_be_read_is_not_taken_for_empty(gateway):
    gateway.inject("error_before", on="list")
    with pytest.raises(TryAgain, match="HTTP 500"):
        api.gateway_ledger()


def test_no_secret_reaches_a_log_a_result_or_an_error(gateway, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "stripe")
    results = [intend(), hold(), pay(), api.gateway_ledger()]
    with pytest.raises(Rejected) as declined:
        hold("2", pence=100_001)
    gateway.inject("unauthorized")
    with pytest.raises(TryAgain) as refused:
        intend("3")

    errors = [declined.value, refused.value]
    text = f"{caplog.text}{results}{[traceback.format_exception(each) for each in errors]}"
    assert "Request to Stripe api" in text
    assert "pi_secret" not in text
    assert API_KEY not in text
    assert [each.__context__ for each in errors] == [None, None]
    assert not stripe.enable_telemetry


def test_an_api_key_sends_calls_to_the_librarys_own_address(gateway, settings, monkeypatch):
    monkeypatch.setattr(stripe, "DEFAULT_API_BASE", gateway.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    settings.GATEWAY_URL = ""
    settings.STRIPE_API_KEY = "sk_test_wrong"
    with pytest.raises(TryAgain, match="refused the API key"):
        intend()
    settings.STRIPE_API_KEY = API_KEY
    assert pay().pence == 1000


def test_calls_with_an_api_key_go_through_the_environments_proxy(gateway, settings, monkeypatch):
    settings.STRIPE_API_KEY = "sk_test_wrong"
    monkeypatch.setenv("http_proxy", gateway.url)
    monkeypatch.setenv("no_proxy", "")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(stripe, "DEFAULT_API_BASE", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(TryAgain, match="refused the API key"):
            intend()


def test_a_missing_address_names_the_settings(settings):
    settings.GATEWAY_URL = ""
    with pytest.raises(ImproperlyConfigured, match="GATEWAY_URL"):
        intend()
