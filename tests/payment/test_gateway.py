"""The stand-in, as the official library sees it."""

from datetime import timedelta

import pytest
import requests
import stripe

from payment.gateway import API_KEY
from payment.gateway.cards import CARDS
from tests.payment.fixtures import running_gateway
from tests.support.waiting import wait_until

HOLD = {
    "amount": 1000,
    "currency": "gbp",
    "capture_method": "manual",
    "payment_method": "pm_card_visa",
    "confirm": True,
}
KEY = {"idempotency_key": "one"}


def connect(gateway, key=API_KEY):
    session = requests.Session()
    session.trust_env = False
    http = stripe.RequestsClient(timeout=10, session=session)
    return stripe.StripeClient(
        key, base_addresses={"api": gateway.url}, max_network_retries=0, http_client=http
    ).v1


@pytest.fixture
def intents(gateway):
    return connect(gateway).payment_intents


@pytest.fixture
def refunds(gateway):
    return connect(gateway).refunds


def refusal(call, *args, error=stripe.InvalidRequestError):
    with pytest.raises(error) as caught:
        call(*args)
    return caught.value


def test_an_intent_holds_nothing_until_confirmed_and_takes_nothing_until_captured(gateway, intents):
    intent = intents.create(HOLD | {"confirm": False, "metadata": {"order": "Zoë & co [1]"}})
    assert (intent.status, gateway.state().ledger) == ("requires_confirmation", [])

    assert intents.confirm(intent.id).status == "requires_capture"
    assert (gateway.state().held_pence, gateway.state().captured_pence) == (1000, 0)

    assert intents.capture(intent.id).amount_received == 1000
    assert intents.retrieve(intent.id).status == "succeeded"
    assert gateway.state().movements("Zoë & co [1]") == [("hold", 1000), ("capture", 1000)]
    assert gateway.state().calls == {"create": 1, "confirm": 1, "capture": 1, "retrieve": 1}


def test_a_partial_capture_releases_the_rest(gateway, intents):
    id = intents.create(HOLD).id
    assert refusal(intents.capture, id, {"amount_to_capture": 1001}).code == "amount_too_large"
    intents.capture(id, {"amount_to_capture": 600})
    assert gateway.state().movements() == [("hold", 1000), ("capture", 600), ("release", 400)]


@pytest.mark.parametrize("then", ["confirm", "capture", "cancel"])
@pytest.mark.parametrize("first", ["capture", "cancel"])
def test_a_finished_intent_refuses_everything(gateway, intents, first, then):
    id = intents.create(HOLD).id
    getattr(intents, first)(id)
    assert refusal(getattr(intents, then), id).code == "payment_intent_unexpected_state"
    assert len(gateway.state().ledger) == 2


def test_a_hold_expires_after_seven_days(gateway, intents):
    intent = intents.create(HOLD | {"expand": ["latest_charge"]})
    expiry = intent.latest_charge.payment_method_details.card.capture_before
    assert expiry - intent.created == pytest.approx(7 * 86400, abs=2)
    gateway.advance(timedelta(days=6, hours=23))
    assert gateway.state().held_pence == 1000
    gateway.advance(timedelta(hours=1))
    assert (intents.retrieve(intent.id).status, gateway.state().held_pence) == ("canceled", 0)


def test_a_total_above_a_thousand_pounds_is_declined(gateway, intents):
    intents.create(HOLD | {"amount": 100_000})
    error = refusal(intents.create, HOLD | {"amount": 100_001}, error=stripe.CardError)
    assert error.code == "card_declined"
    assert error.error.payment_intent.status == "requires_payment_method"
    assert gateway.state().movements() == [("hold", 100_000)]


@pytest.mark.parametrize("card", [name for name in CARDS if "Declined" in name])
def test_a_declined_intent_can_be_paid_with_another_card(gateway, intents, card):
    error = refusal(intents.create, HOLD | {"payment_method": card}, error=stripe.CardError)
    assert gateway.state().ledger == []
    paid = intents.confirm(error.error.payment_intent.id, {"payment_method": "pm_card_visa"})
    assert (paid.status, paid.last_payment_error) == ("requires_capture", None)


def test_a_card_may_need_its_owner(intents):
    card = HOLD | {"payment_method": "pm_card_authenticationRequired"}
    assert intents.create(card).status == "requires_action"
    strict = card | {"error_on_requires_action": True}
    assert refusal(intents.create, strict, error=stripe.CardError).code == "authentication_required"


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"amount": 29}, "amount_too_small"),
        ({"amount": 100_000_000}, "amount_too_large"),
        ({"amount": None}, "parameter_missing"),
        ({"amount": 0}, None),
        ({"amount": 30.5}, None),
        ({"currency": "usd"}, None),
        ({"metadata": {"order": "x" * 501}}, None),
        ({"colour": "red"}, "parameter_unknown"),
        ({"payment_method": "pm_other"}, "resource_missing"),
    ],
)
def test_invalid_parameters_are_named_and_leave_the_key_unused(intents, change, code):
    error = refusal(intents.create, HOLD | change, KEY)
    assert (error.param, error.code) == (*change, code)
    assert intents.create(HOLD | {"amount": 30}, KEY).amount == 30


def test_an_unknown_object_is_a_404(intents, refunds):
    assert refusal(intents.retrieve, "pi_none").http_status == 404
    assert refusal(refunds.retrieve, "re_none").http_status == 404


def test_refunds_repeat_up_to_what_was_captured(gateway, intents, refunds):
    id = intents.create(HOLD).id
    of = {"payment_intent": id}
    assert refusal(refunds.create, of).code == "payment_intent_unexpected_state"
    intents.capture(id, {"amount_to_capture": 900})
    refunds.create(of | {"amount": 300})
    assert refusal(refunds.create, of | {"amount": 601}).param == "amount"
    assert refunds.create(of).amount == 600
    assert refusal(refunds.create, of).code == "charge_already_refunded"
    assert [each.amount for each in refunds.list(of)] == [600, 300]
    assert gateway.state().refunded_pence == 900


@pytest.mark.parametrize(
    ("card", "first", "last", "refunded"),
    [
        ("pm_card_pendingRefund", "pending", "succeeded", 1000),
        ("pm_card_refundFail", "succeeded", "failed", 0),
    ],
)
def test_a_refund_can_change_later(gateway, intents, refunds, card, first, last, refunded):
    paid = intents.create(HOLD | {"payment_method": card, "capture_method": "automatic"})
    refund = refunds.create({"payment_intent": paid.id})
    gateway.advance(timedelta(hours=1))
    assert (refund.status, refunds.retrieve(refund.id).status) == (first, last)
    assert gateway.state().refunded_pence == refunded


def test_lists_come_in_pages_newest_first(gateway, intents):
    ids = [intents.create(HOLD).id for _ in range(6)]
    assert [each.id for each in intents.list({"limit": 2}).auto_paging_iter()] == ids[::-1]
    assert gateway.state().calls["list"] == 3
    assert refusal(intents.list, {"limit": 101}).param == "limit"


def test_a_key_replays_the_first_reply_even_when_it_is_stale(gateway, intents):
    first = intents.create(HOLD, KEY)
    intents.cancel(first.id)
    again = intents.create(dict(reversed(HOLD.items())), KEY)
    assert again.to_dict() == first.to_dict()
    assert "Idempotent-Replayed" not in first.last_response.headers
    assert again.last_response.headers["Idempotent-Replayed"] == "true"
    assert gateway.state().movements() == [("hold", 1000), ("release", 1000)]


def test_without_a_key_of_its_own_a_repeat_holds_twice(gateway, intents):
    intents.create(HOLD)
    intents.create(HOLD)
    assert gateway.state().held_pence == 2000


@pytest.mark.parametrize(("fault", "held"), [("error_before", 0), ("error_after", 1000)])
def test_a_500_is_replayed(gateway, intents, fault, held):
    gateway.inject(fault)
    refusal(intents.create, HOLD, KEY, error=stripe.APIError)
    again = refusal(intents.create, HOLD, KEY, error=stripe.APIError)
    assert (again.http_status, again.headers["Idempotent-Replayed"]) == (500, "true")
    assert gateway.state().held_pence == held


def test_a_key_belongs_to_one_request(intents):
    id = intents.create(HOLD, KEY).id
    refusal(intents.create, HOLD | {"amount": 999}, KEY, error=stripe.IdempotencyError)
    refusal(intents.cancel, id, {}, KEY, error=stripe.IdempotencyError)
    assert intents.retrieve(id).status == "requires_capture"


def test_a_key_in_use_is_a_409_that_is_not_saved(gateway, intents, threads):
    gateway.inject("delay_before", seconds=30)
    first = threads.submit(connect(gateway).payment_intents.create, HOLD, KEY)
    wait_until(lambda: gateway.state().delayed)
    error = refusal(intents.create, HOLD, KEY, error=stripe.APIError)
    assert (error.http_status, error.error.code) == (409, "idempotency_key_in_use")
    gateway.release()
    assert first.result().id == intents.create(HOLD, KEY).id


def test_a_key_has_at_most_255_characters(gateway, intents):
    intents.create(HOLD, {"idempotency_key": "k" * 255})
    refusal(intents.create, HOLD, {"idempotency_key": "k" * 256})
    assert gateway.state().held_pence == 1000


def test_a_key_is_forgotten_after_24_hours(gateway, intents):
    id = intents.create(HOLD, KEY).id
    gateway.advance(timedelta(hours=23, minutes=59))
    assert intents.create(HOLD, KEY).id == id
    gateway.advance(timedelta(minutes=1))
    assert intents.create(HOLD, KEY).id != id


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("rate_limit", stripe.RateLimitError),
        ("unauthorized", stripe.AuthenticationError),
        ("forbidden", stripe.PermissionError),
        ("unavailable", stripe.APIError),
        ("lost_request", stripe.APIConnectionError),
        ("down", stripe.APIConnectionError),
    ],
)
def test_a_request_that_is_turned_away_leaves_its_key_unused(gateway, intents, fault, error):
    gateway.inject(fault, seconds=0.2)
    refusal(intents.create, HOLD, KEY, error=error)
    gateway.wait_until_ready()
    intents.create(HOLD | {"amount": 50}, KEY)
    assert gateway.state().movements() == [("hold", 50)]


def test_a_wrong_api_key_is_refused(gateway):
    stranger = connect(gateway, "sk_test_wrong").payment_intents
    error = refusal(stranger.create, HOLD, error=stripe.AuthenticationError)
    assert "sk_test_wrong" not in str(error)
    assert gateway.state().ledger == []


def test_a_fault_strikes_only_its_operation_and_order(gateway, intents):
    gateway.inject("rate_limit", on="capture", order="b", times=2)
    a, b = (intents.create(HOLD | {"metadata": {"order": order}}).id for order in "ab")
    intents.capture(a)
    for _ in range(2):
        refusal(intents.capture, b, error=stripe.RateLimitError)
    intents.capture(b)
    assert gateway.state().faults == {"rate_limit": 2}


def test_a_seed_decides_which_writes_are_struck(tmp_path):
    def struck(seed):
        with running_gateway(tmp_path, "--fault=rate_limit=0.5", f"--seed={seed}") as gateway:
            intents, places = connect(gateway).payment_intents, []
            for place in range(20):
                intents.list()
                try:
                    intents.create(HOLD)
                except stripe.RateLimitError:
                    places.append(place)
            return places

    assert struck(1) == struck(1) != struck(2)
