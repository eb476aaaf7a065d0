"""Paying by card: hold the money, then take it or let it go."""

from datetime import timedelta

import stripe

from orchestrator import Rejected
from payment.client import Gateway, decline
from payment.intents import (
    cancel,
    change,
    charge_of,
    create,
    keyed,
    require_pence,
    settle,
    unsettled,
)
from payment.ledger import refunds_of
from payment.refunds import refund_intent
from payment.values import Charge, Hold, Intent

TEST_CARD = "pm_card_visa"


def create_intent(order: str, pence: int, *, key: str, within: timedelta | None = None) -> Intent:
    """An external step with no undo: an unconfirmed intent holds no money, even if it is lost.

    Raises `Rejected("amount_too_small")` under the gateway's minimum of 30p.
    """
    require_pence(pence)
    params: stripe.params.PaymentIntentCreateParams = {
        "amount": pence,
        "currency": "gbp",
        "capture_method": "manual",
        "allowed_payment_method_types": ["card"],
        "metadata": {"order": order, "key": key},
    }
    return Intent(id=create(Gateway(within), params, key), order=order, pence=pence)


def authorize(
    intent: Intent, *, key: str, payment_method: str = TEST_CARD, within: timedelta | None = None
) -> Hold:
    """An external step that places the hold. Its undo is `void`.

    Raises `Rejected("card_declined")`, also for a card that needs its owner to authenticate.
    """
    gateway = Gateway(within)
    state = change(
        gateway,
        intent.id,
        lambda client: client.v1.payment_intents.confirm(
            intent.id,
            {"payment_method": payment_method, "error_on_requires_action": True},
            keyed(key),
        ),
    )
    if state.status == "requires_capture":
        return Hold(intent_id=state.id, pence=state.amount_capturable)
    if state.status == "canceled":
        raise Rejected("payment_cancelled", f"{state.id} was cancelled.")
    if state.status == "requires_payment_method" and state.last_payment_error:
        raise decline(state.last_payment_error)
    raise unsettled("authorization", state, gateway)


def void(intent: Intent, *, key: str, within: timedelta | None = None) -> bool:
    """The undo of `authorize`. Returns whether there had been a hold to release.

    It needs only the intent, so it works when the authorization is in doubt. It cancels an intent
    with no hold too, so that an authorization still on its way can never place one. If somebody
    has captured the hold, it is refunded.
    """
    gateway = Gateway(within)
    state = cancel(gateway, intent.id, key)
    if state.status == "succeeded":
        if state.amount_received > sum(each.amount for each in refunds_of(gateway, intent.id)):
            refund_intent(gateway, intent.id, None, f"{key}:refund")
        return True
    return isinstance(state.latest_charge, stripe.Charge) and state.latest_charge.paid


def capture(
    hold: Hold, *, key: str, pence: int | None = None, within: timedelta | None = None
) -> Charge:
    """The pivot: takes the held money, or `pence` of it and releases the rest.

    Raises `Rejected("hold_released")` if the hold has expired or was cancelled.
    """
    amount = hold.pence if pence is None else pence
    require_pence(amount)
    gateway = Gateway(within)
    state = change(
        gateway,
        hold.intent_id,
        lambda client: client.v1.payment_intents.capture(
            hold.intent_id, {"amount_to_capture": amount}, keyed(key)
        ),
    )
    if charge := charge_of(state):
        return charge
    if state.status == "canceled":
        raise Rejected("hold_released", f"{state.id} was cancelled ({state.cancellation_reason}).")
    raise unsettled("capture", state, gateway)


def settle_capture(hold: Hold, *, key: str, within: timedelta | None = None) -> Charge | None:
    """The check of `capture`: the charge if it happened, or else None, with the hold cancelled."""
    return settle(Gateway(within), hold.intent_id, key)
