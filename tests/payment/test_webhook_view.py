"""The view, given events that the stand-in would not send."""

import json
import time
from threading import Barrier

import pytest
from django.db import connections
from django.test import Client
from django.urls import reverse
from stripe import WebhookSignature

from payment import api
from payment.gateway.webhooks import Endpoint
from payment.models import BankTransfer, PaymentDispute, WebhookEvent
from payment.views import MAX_BODY_BYTES
from tests.payment.fixtures import running_gateway, serving_site
from tests.payment.helpers import awaiting_transfer

SECRET = "whsec_for_these_tests"


@pytest.fixture(autouse=True)
def payment(transactional_db, settings):
    settings.STRIPE_WEBHOOK_SECRET = SECRET
    api.record_intent(api.Intent(id="pi_1", account_id="cus_1", order="1", pence=1000))


def event(id, type, content, created=1):
    return json.dumps({"id": id, "type": type, "created": created, "data": {"object": content}})


def transfer(id="evt_1", reference="1", **changes):
    content = {"id": "t_1", "type": "funded", "created": 1, "customer": "cus_1", "currency": "gbp"}
    content |= {"net_amount": 500, "funded": {"bank_transfer": {"reference": reference}}}
    return event(id, "customer_cash_balance_transaction.created", content | changes)


def dispute(status, created):
    content = {"id": "du_1", "amount": 1000, "reason": "general", "payment_intent": "pi_1"}
    content |= {"status": status, "balance_transactions": []}
    return event(f"evt_{status}", "charge.dispute.updated", content, created)


def sign(body, secret=SECRET, age=0):
    return WebhookSignature.generate_signature_header(body, secret, int(time.time()) - age)


def post(body, signature=None):
    signature = sign(body) if signature is None else signature
    headers = {"Stripe-Signature": signature} if signature else {}
    client = Client(enforce_csrf_checks=True)
    return client.post(reverse("payment:webhook"), body, "application/json", headers=headers)


def test_a_signature_that_is_missing_wrong_or_old_is_refused():
    body = transfer()
    wrong = [sign(body, "whsec_other"), sign(transfer(net_amount=501)), sign(body, age=301)]
    for signature in ["", "v1=", "t=1,v1=é", *wrong]:
        assert post(body, signature).status_code == 400, signature
    assert post(b"\xff", sign(body)).status_code == 400
    assert not WebhookEvent.objects.exists()
    assert post(body, sign(body, age=280)).status_code == 200


def test_with_no_secret_everything_is_refused(settings):
    settings.STRIPE_WEBHOOK_SECRET = ""
    assert post(transfer(), sign(transfer(), "")).status_code == 503
    assert not WebhookEvent.objects.exists()


def test_the_body_has_a_limit():
    assert post(transfer().ljust(MAX_BODY_BYTES + 1)).status_code == 413
    assert post(transfer().ljust(MAX_BODY_BYTES)).status_code == 200


def test_a_signed_event_that_cannot_be_read_is_refused_and_not_stored():
    for body, field in [
        ("[" * 5000, "Event"),
        ("{}", "Event.id"),
        (event("evt_1", "x", {}, created=10**30), "Event.created"),
        (transfer(net_amount="500"), "BalanceChange.net_amount"),
    ]:
        reply = post(body)
        assert (reply.status_code, reply.json()["error"].split(":")[0]) == (400, field)
    assert not WebhookEvent.objects.exists()


def test_events_about_other_things_are_stored_and_change_nothing(news):
    for body in [
        event("evt_1", "invoice.paid", {}),
        transfer("evt_2", customer="cus_other"),
        transfer("evt_3", currency="eur"),
        transfer("evt_4", type="return_canceled"),
        event("evt_5", "refund.failed", {"id": "re_1", "amount": 1, "status": "failed"}),
    ]:
        assert post(body).status_code == 200
    assert (WebhookEvent.objects.filter(payment=None).count(), news) == (5, [])


def test_copies_that_race_tell_of_a_transfer_once(news, threads):
    together = Barrier(6)

    def deliver(id):
        together.wait()
        try:
            return post(transfer(id, reference="a\0b")).json()["duplicate"]
        finally:
            connections.close_all()

    assert sum(threads.map(deliver, ["evt_1", "evt_2"] * 3)) == 4
    assert len(news) == 1
    assert BankTransfer.objects.get().reference == "a\N{REPLACEMENT CHARACTER}b"


def test_the_latest_event_decides_a_disputes_status():
    for status, created, expected in [
        ("lost", 2, "lost"),
        ("needs_response", 1, "lost"),
        ("under_review", 2, "lost"),
        ("appeal_under_review", 3, "appeal_under_review"),
        ("won", 4, "won"),
    ]:
        post(dispute(status, created))
        assert PaymentDispute.objects.get().status == expected


def test_the_stand_in_can_be_started_with_an_address(tmp_path, settings, monkeypatch):
    monkeypatch.setenv("STRIPE_WEBHOOK_SECRET", SECRET)
    with serving_site() as site:
        option = f"--webhook-url={site}{reverse('payment:webhook')}"
        with running_gateway(tmp_path, option) as gateway:
            settings.GATEWAY_URL = gateway.url
            awaiting_transfer("2")
            gateway.transfer("2", 700)
            gateway.wait_for_webhooks()
    assert api.payment_for("2").received_pence == 700


def test_the_stand_in_takes_only_a_loopback_address():
    for url in ["http://example.test:80/", "http://127.0.0.1:80@example.test/", "http://127.0.0.1"]:
        with pytest.raises(ValueError, match="webhooks go only to"):
            Endpoint(url=url, secret=SECRET)
