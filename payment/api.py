"""The payment service's steps. An order saga wires them like this, all on the "payment" queue:

    @step(external=True, no_undo=True, when=has_total)
    def create_intent(self) -> Intent:
        return api.create_intent(number, pence, key=self.idempotency_key, within=time_left)

    @step(db="payment", when=has_total)
    def record_intent(self) -> None:
        api.record_intent(self.result(Cls.create_intent))

    @record_intent.undo
    def record_cancellation(self, _: None) -> None:
        api.record_cancellation(self.result(Cls.create_intent), reason=self.failure.code)

    @step(external=True, when=has_total)
    def authorize(self) -> Hold:
        return api.authorize(self.result(Cls.create_intent), key=..., within=...)

    @authorize.undo
    def void(self, hold: Hold | None) -> bool:
        return api.void(self.result(Cls.create_intent), key=..., within=...)

    @pivot(external=True, when=has_total)
    def capture(self) -> Charge:
        return api.capture(self.result(Cls.authorize), key=..., within=...)

    @capture.check
    def captured(self) -> Charge | None:
        return api.settle_capture(self.result(Cls.authorize), key=..., within=...)

    @retriable(db="payment", when=has_total)
    def record_capture(self) -> None:
        api.record_capture(self.result(Cls.capture))

`key` is always `self.idempotency_key`, and `within` is `self.context.time_left`: the calls then
end before the step's timeout. A total of zero must skip every step, as the gateway refuses it.

A call raises `Rejected` for a refusal, `TryAgain` when the gateway did not start on it, and
`InDoubt` when it may have taken effect. Only a cancel is ever repeated under a new key.
"""

import secrets
from collections.abc import Callable
from datetime import timedelta

import stripe

from orchestrator import Rejected
from payment.client import Gateway, Inconclusive, InDoubt, Stuck, decline
from payment.ledger import gateway_ledger, refunds_of
from payment.records import (
    payment_records,
    record_cancellation,
    record_capture,
    record_intent,
    record_refund,
)
from payment.values import Charge, Hold, Intent, LedgerEntry, PaymentRecord, Refund

__all__ = [
    "TEST_CARD",
    "Charge",
    "Hold",
    "InDoubt",
    "Intent",
    "LedgerEntry",
    "PaymentRecord",
    "Refund",
    "authorize",
    "capture",
    "create_intent",
    "gateway_ledger",
    "payment_records",
    "record_cancellation",
    "record_capture",
    "record_intent",
    "record_refund",
    "refund",
    "settle_capture",
    "void",
]

TEST_CARD = "pm_card_visa"


def create_intent(order: str, pence: int, *, key: str, within: timedelta | None = None) -> Intent:
    """An external step with no undo: an unconfirmed intent holds no money, even if it is lost.

    Raises `Rejected("amount_too_small")` under the gateway's minimum of 30p.
    """
    _require_pence(pence)
    gateway = Gateway(within)
    try:
        created = gateway.write(
            lambda client: client.v1.payment_intents.create(
                {
                    "amount": pence,
                    "currency": "gbp",
                    "capture_method": "manual",
                    "allowed_payment_method_types": ["card"],
                    "metadata": {"order": order, "key": key},
                },
                _options(key),
            )
        )
    except Inconclusive as error:
        # Search lags behind writes and a list cannot filter by metadata. One page is enough to
        # try: missing the intent costs the order, never money.
        recent = gateway.read(lambda client: client.v1.payment_intents.list({"limit": 100}))
        if not (found := [each for each in recent.data if _made_with(each, key)]):
            raise Stuck(str(error)) if gateway.replayed else error from None
        created = found[0]
    return Intent(id=created.id, order=order, pence=pence)


def authorize(
    intent: Intent, *, key: str, payment_method: str = TEST_CARD, within: timedelta | None = None
) -> Hold:
    """An external step that places the hold. Its undo is `void`.

    Raises `Rejected("card_declined")`, also for a card that needs its owner to authenticate.
    """
    gateway = Gateway(within)
    state = _change(
        gateway,
        intent.id,
        lambda client: client.v1.payment_intents.confirm(
            intent.id,
            {"payment_method": payment_method, "error_on_requires_action": True},
            _options(key),
        ),
    )
    if state.status == "requires_capture":
        return Hold(intent_id=state.id, pence=state.amount_capturable)
    if state.status == "canceled":
        raise Rejected("payment_cancelled", f"{state.id} was cancelled.")
    if state.status == "requires_payment_method" and state.last_payment_error:
        raise decline(state.last_payment_error)
    raise _unsettled("authorization", state, gateway)


def void(intent: Intent, *, key: str, within: timedelta | None = None) -> bool:
    """The undo of `authorize`. Returns whether there had been a hold to release.

    It needs only the intent, so it works when the authorization is in doubt. It cancels an intent
    with no hold too, so that an authorization still on its way can never place one. If somebody
    has captured the hold, it is refunded.
    """
    gateway = Gateway(within)
    state = _cancel(gateway, intent.id, key)
    if state.status == "succeeded":
        if state.amount_received > sum(each.amount for each in refunds_of(gateway, intent.id)):
            _refund(gateway, intent.id, None, f"{key}:refund")
        return True
    return isinstance(state.latest_charge, stripe.Charge) and state.latest_charge.paid


def capture(
    hold: Hold, *, key: str, pence: int | None = None, within: timedelta | None = None
) -> Charge:
    """The pivot: takes the held money, or `pence` of it and releases the rest.

    Raises `Rejected("hold_released")` if the hold has expired or was cancelled.
    """
    amount = hold.pence if pence is None else pence
    _require_pence(amount)
    gateway = Gateway(within)
    state = _change(
        gateway,
        hold.intent_id,
        lambda client: client.v1.payment_intents.capture(
            hold.intent_id, {"amount_to_capture": amount}, _options(key)
        ),
    )
    if state.status == "succeeded":
        return Charge(intent_id=state.id, pence=state.amount_received)
    if state.status == "canceled":
        raise Rejected("hold_released", f"{state.id} was cancelled ({state.cancellation_reason}).")
    raise _unsettled("capture", state, gateway)


def settle_capture(hold: Hold, *, key: str, within: timedelta | None = None) -> Charge | None:
    """The check of `capture`: the charge if it happened, or None once it never can.

    Reading "not captured" proves nothing while a capture may still be on its way. So this cancels
    the hold, and the gateway lets exactly one of the two win.
    """
    state = _cancel(Gateway(within), hold.intent_id, f"{key}:settle")
    if state.status == "succeeded":
        return Charge(intent_id=state.id, pence=state.amount_received)
    return None


def refund(
    charge: Charge, *, key: str, pence: int | None = None, within: timedelta | None = None
) -> Refund:
    """An external step that gives back `pence`, or all that is left. Then call `record_refund`.

    Nothing reverses a refund, so it is a pivot or a retriable step. Raises `Rejected` for more
    than is left, or if the refund failed.
    """
    if pence is not None:
        _require_pence(pence)
    return _refund(Gateway(within), charge.intent_id, pence, key)


def _refund(gateway: Gateway, intent_id: str, pence: int | None, key: str) -> Refund:
    def earlier() -> stripe.Refund | None:
        refunds = refunds_of(gateway, intent_id, failed_too=True)
        return next((each for each in refunds if _made_with(each, key)), None)

    params: stripe.params.RefundCreateParams = {
        "payment_intent": intent_id,
        "metadata": {"key": key},
    }
    if pence is not None:
        params["amount"] = pence
    # Look first: after 24 hours the gateway forgets the key, and would pay a part out twice.
    if (made := earlier()) is None:
        try:
            made = gateway.write(lambda client: client.v1.refunds.create(params, _options(key)))
        except Inconclusive:
            if (made := earlier()) is None:
                raise
    if made.status in ("failed", "canceled"):
        raise Rejected("refund_failed", f"{made.id} has the status {made.status}.")
    pending = made.status != "succeeded"
    return Refund(id=made.id, intent_id=intent_id, pence=made.amount, pending=pending)


def _cancel(gateway: Gateway, intent_id: str, key: str) -> stripe.PaymentIntent:
    def cancel(key: str) -> stripe.PaymentIntent:
        return _change(
            gateway,
            intent_id,
            lambda client: client.v1.payment_intents.cancel(
                intent_id, {"expand": ["latest_charge"]}, _options(key)
            ),
        )

    state = cancel(key)
    if state.status not in ("canceled", "succeeded", "processing") and gateway.replayed:
        # That key will only ever give the same error. A cancel moves no money, so it may change.
        state = cancel(f"{key}:{secrets.token_hex(8)}")
    if state.status not in ("canceled", "succeeded"):
        raise InDoubt(f"The gateway did not cancel {state.id}: it is {state.status}.")
    return state


def _change(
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


def _unsettled(action: str, state: stripe.PaymentIntent, gateway: Gateway) -> InDoubt:
    message = f"The gateway did not confirm the {action} of {state.id}: it is {state.status}."
    return Stuck(message) if gateway.replayed and state.status != "processing" else InDoubt(message)


def _made_with(item: stripe.PaymentIntent | stripe.Refund, key: str) -> bool:
    return getattr(item.metadata, "key", None) == key


def _options(key: str) -> stripe.RequestOptions:
    # Given an empty key, the library would make up a new one for each attempt.
    if not key:
        raise ValueError("The idempotency key is empty. Pass the step's self.idempotency_key.")
    return {"idempotency_key": key}


def _require_pence(pence: int) -> None:
    if type(pence) is not int or pence <= 0:
        raise Rejected("invalid_amount", f"Expected a positive int of pence, not {pence!r}.")
