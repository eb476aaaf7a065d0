import json
import time

import requests
from django.conf import settings
from stripe import WebhookSignature

from sagas_project.demo.stories.stage import Stage, lines
from sagas_project.orders import aftersales
from sagas_project.orders.models import Chargeback
from sagas_project.orders.sagas import HandleChargeback, ReturnGoods

LAMPS = lines(("LAMP", 2, "30.00"), ("POST", 1, "4.00"))


def play(stage: Stage) -> None:
    bad_signatures(stage)
    won(stage)
    lost(stage)


def bad_signatures(stage: Stage) -> None:
    stage.scene("Webhooks that are not to be believed")
    body, now = json.dumps({"id": "evt_1", "type": "charge.dispute.created"}), int(time.time())
    signings = {
        "with another secret": ("whsec_another", now),
        "with the right secret, an hour ago": (settings.STRIPE_WEBHOOK_SECRET, now - 3600),
    }
    with requests.Session() as session:
        session.trust_env = False  # A proxy cannot reach this machine's loopback.
        for how, (secret, moment) in signings.items():
            stage.say(f"News of a dispute comes, signed {how}.")
            signature = WebhookSignature.generate_signature_header(body, secret, timestamp=moment)
            headers = {"Stripe-Signature": signature}
            reply = session.post(stage.webhook_url, body, headers=headers, timeout=30)
            stage.show(f"The shop answers {reply.status_code} {reply.reason}.")


def won(stage: Stage) -> None:
    stage.scene("A chargeback that the shop wins")
    stage.finish(stage.place(number := "CHARGEBACK-1", LAMPS))
    stage.say("The customer's bank disputes the payment.")
    dispute = stage.gateway.open_dispute(number)
    stage.gateway.wait_for_webhooks()
    stage.reach(HandleChargeback.get(dispute), HandleChargeback.verdict)
    stage.show_money(number)

    stage.say("The customer also returns a lamp. The bank has the money, so the refund waits.")
    return_a_lamp(stage, number)

    stage.say("The bank finds for the shop.")
    stage.gateway.close_dispute(dispute, won=True)
    show_verdict(stage, number, dispute)


def lost(stage: Stage) -> None:
    stage.scene("A chargeback that the shop loses, and hears of backwards")
    stage.finish(stage.place(number := "CHARGEBACK-2", LAMPS))
    stage.say("A dispute is opened, reviewed and lost, while the webhooks are held up.")
    stage.gateway.hold_webhooks()
    dispute = stage.gateway.open_dispute(number)
    stage.gateway.review_dispute(dispute)
    stage.gateway.close_dispute(dispute, won=False)

    stage.say("Before the shop has heard, a lamp comes back. The gateway refuses the refund.")
    return_a_lamp(stage, number)

    stage.say("Then the webhooks arrive: the last first, and each of them twice.")
    stage.gateway.release_webhooks(reverse=True, copies=2)
    show_verdict(stage, number, dispute)


def return_a_lamp(stage: Stage, number: str) -> None:
    run = aftersales.start_return(number, {1: 1}, reference="A")
    stage.reach(run, ReturnGoods.parcel)
    aftersales.receive_return(number, reference="A")
    stage.show_outcome(run, number, "A")
    stage.show_money(number)


def show_verdict(stage: Stage, number: str, dispute: str) -> None:
    stage.gateway.wait_for_webhooks()
    stage.finish(HandleChargeback.get(dispute))
    cases = Chargeback.objects.filter(order__number=number)
    stage.show(f"Chargebacks on record: {', '.join(each.status for each in cases)}.")
    stage.show_money(number)
