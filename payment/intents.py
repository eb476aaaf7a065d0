"""What paying by card and by transfer share: making an intent, changing it, ending it."""

import secrets
from collections.abc import Callable
from typing import TypeVar

import stripe

from orchestrator import Rejected
from payment.client import Gateway, Inconclusive, InDoubt, Stuck
from payment.values import Charge

Made = TypeVar("Made", stripe.PaymentIntent, stripe.Customer)


def create(gateway: Gateway, params: stripe.params.PaymentIntentCreateParams, key: str) -> str:
    """The id of a new intent. Its metadata must hold the key."""
    return create_once(
        gateway,
        key,
        lambda client: client.v1.payment_intents.create(params, keyed(key)),
        lambda client: client.v1.payment_intents.list({"limit": 100}),
    ).id


def create_once(
    gateway: Gateway,
    key: str,
    request: Callable[[stripe.StripeClient], Made],
    recent: Callable[[stripe.StripeClient], stripe.ListObject[Made]],
) -> Made:
    try:
        return gateway.write(request)
    except Inconclusive as error:
        # Search lags behind writes and a list cannot filter by metadata. One page is enough to
        # try: missing the object costs the order, never money.
        if not (found := [each for each in gateway.read(recent).data if made_with(each, key)]):
            raise Stuck(str(error)) if gateway.replayed else error from None
        return found[0]


def settle(gateway: Gateway, intent_id: str, key: str) -> Charge | None:
    """The charge if the money was taken, or None once it never can be.

    Reading "not taken" proves nothing while a request may still be on its way. So this cancels
    the intent, and the gateway lets exactly one of the two win.
    """
    return charge_of(cancel(gateway, intent_id, f"{key}:settle"))


def charge_of(state: stripe.PaymentIntent) -> Charge | None:
    if state.status != "succeeded":
        return None
    return Charge(intent_id=state.id, pence=state.amount_received)


def cancel(gateway: Gateway, intent_id: str, key: str) -> stripe.PaymentIntent:
    def attempt(key: str) -> stripe.PaymentIntent:
        return change(
            gateway,
            intent_id,
            lambda client: client.v1.payment_intents.cancel(
                intent_id, {"expand": ["latest_charge"]}, keyed(key)
            ),
        )

    state = attempt(key)
    if state.status not in ("canceled", "succeeded", "processing") and gateway.replayed:
        # That key will only ever give the same error. A cancel moves no money, so it may change.
        state = attempt(f"{key}:{secrets.token_hex(8)}")
    if state.status not in ("canceled", "succeeded"):
        raise InDoubt(f"The gateway did not cancel {state.id}: it is {state.status}.")
    return state


def change(
    gateway: Gateway,
    intent_id: str,
    request: Callable[[stripe.StripeClient], stripe.PaymentIntent],
) -> stripe.PaymentIntent:
    """The intent after `request`, read afresh when a replay of the reply would never settle it."""
    try:
        state = gateway.write(request)
        if state.status != "processing":
            return state
    except Inconclusive:
        pass
    return gateway.read(
        lambda client: client.v1.payment_intents.retrieve(intent_id, {"expand": ["latest_charge"]})
    )


def unsettled(action: str, state: stripe.PaymentIntent, gateway: Gateway) -> InDoubt:
    message = f"The gateway did not confirm the {action} of {state.id}: it is {state.status}."
    return Stuck(message) if gateway.replayed and state.status != "processing" else InDoubt(message)


def made_with(item: stripe.PaymentIntent | stripe.Customer | stripe.Refund, key: str) -> bool:
    return getattr(item.metadata, "key", None) == key


def keyed(key: str) -> stripe.RequestOptions:
    # Given an empty key, the library would make up a new one for each attempt.
    if not key:
        raise ValueError("The idempotency key is empty. Pass the step's self.idempotency_key.")
    return {"idempotency_key": key}


def require_pence(pence: int) -> None:
    if type(pence) is not int or pence <= 0:
        raise Rejected("invalid_amount", f"Expected a positive int of pence, not {pence!r}.")
