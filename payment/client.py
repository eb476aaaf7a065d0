"""Calls through the `stripe` library, and what each way of failing means to a saga."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

import stripe
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from orchestrator import GiveUp, Rejected, TryAgain
from payment.gateway import API_KEY as STAND_IN_KEY
from payment.transport import NeverConnected, Transport

T = TypeVar("T")

CALL_TIMEOUT = timedelta(seconds=10)
KEY_REFUSED_PAUSE = timedelta(minutes=1)

logger = logging.getLogger("payment")

# The library has only a global switch for this.
stripe.enable_telemetry = False
# At DEBUG the library logs whole replies, `client_secret` included.
logging.getLogger("stripe").addFilter(lambda record: record.levelno > logging.DEBUG)


class NotAccepted(TryAgain):
    """This attempt changed nothing at the gateway."""

    def __init__(self, reason: str, after: timedelta | None = None) -> None:
        super().__init__(after)
        self.reason = reason

    def __str__(self) -> str:
        return self.reason


class InDoubt(Exception):
    """The request may or may not have taken effect."""


class Inconclusive(InDoubt):
    """The gateway's answer will not change under this key, so only the object can tell."""


class Stuck(InDoubt, GiveUp):
    """The object shows no effect yet, and this key will only ever replay the same error."""

    def __init__(self, message: str) -> None:
        super().__init__("gateway_error", message)


class Gateway:
    """The calls of one attempt at one step. They share its time, and one thread."""

    def __init__(self, within: timedelta | None = None) -> None:
        # The last fifth is left for the step to report in.
        self._deadline = None if within is None else time.monotonic() + within.total_seconds() * 0.8
        self._wrote = False
        #: Whether the gateway has answered a call with an error that it had saved under the key.
        self.replayed = False
        if key := getattr(settings, "STRIPE_API_KEY", None):
            self._key, self._address = key, stripe.DEFAULT_API_BASE
        elif url := getattr(settings, "GATEWAY_URL", None):
            self._key, self._address = STAND_IN_KEY, url.rstrip("/")
        else:
            raise ImproperlyConfigured(
                "Set GATEWAY_URL to the address of `python -m payment.gateway`, "
                "or STRIPE_API_KEY to use Stripe."
            )

    def write(self, request: Callable[[stripe.StripeClient], T]) -> T:
        return self._call(request, writes=True)

    def read(self, request: Callable[[stripe.StripeClient], T]) -> T:
        return self._call(request, writes=False)

    def _call(self, request: Callable[[stripe.StripeClient], T], *, writes: bool) -> T:
        failure: Exception = NotAccepted("The step has no time left to call the gateway.")
        wrote_before = self._wrote
        self._wrote |= writes
        if (timeout := self._timeout()) > 0:
            try:
                return request(self._client(timeout))
            except stripe.StripeError as error:
                failure = _translate(error)
                self.replayed |= (error.headers or {}).get("Idempotent-Replayed") == "true"
        # Only an attempt that has not written may claim that it did nothing.
        if wrote_before and isinstance(failure, NotAccepted):
            failure = InDoubt(f"The outcome of a request could not be read. {failure}")
        elif not self._wrote and isinstance(failure, InDoubt):
            failure = NotAccepted(str(failure))
        # Raised out here so that Stripe's error, which holds the whole reply, is not chained.
        raise failure

    def _timeout(self) -> float:
        limit = CALL_TIMEOUT.total_seconds()
        return limit if self._deadline is None else min(limit, self._deadline - time.monotonic())

    def _client(self, timeout: float) -> stripe.StripeClient:
        # A proxy cannot reach the stand-in, which is on this machine's loopback.
        transport = Transport(self._address, timeout, direct=self._key == STAND_IN_KEY)
        return stripe.StripeClient(
            self._key,
            base_addresses={"api": self._address},
            max_network_retries=0,
            http_client=transport,
        )


def decline(error: stripe.ErrorObject | stripe.PaymentIntent.LastPaymentError) -> Rejected:
    reason = getattr(error, "decline_code", None) or getattr(error, "code", None)
    return Rejected("card_declined", f"{getattr(error, 'message', 'Declined.')} ({reason})")


_REFUSALS = {"amount_too_small", "amount_too_large", "charge_already_refunded", "charge_disputed"}
_STATE_ERRORS = {"payment_intent_unexpected_state", "charge_expired_for_capture"}


def _translate(error: stripe.StripeError) -> Exception:
    # Only the text of a refusal is passed on: other messages can quote the key or a whole reply.
    status = error.http_status
    if isinstance(error, NeverConnected):
        return NotAccepted("The gateway could not be reached.")
    if isinstance(error, stripe.APIConnectionError):
        return InDoubt(f"The gateway did not reply ({type(error.__cause__).__name__}).")
    if isinstance(error, stripe.RateLimitError):
        return NotAccepted("The gateway is limiting requests.")
    if isinstance(error, stripe.AuthenticationError | stripe.PermissionError):
        reason = f"The gateway refused the API key (HTTP {status}). Check STRIPE_API_KEY."
        logger.error(reason)
        return NotAccepted(reason, after=KEY_REFUSED_PAUSE)
    if isinstance(error, stripe.CardError) and error.error is not None:
        return decline(error.error)
    if isinstance(error, stripe.IdempotencyError):
        return InDoubt("This idempotency key was first used for a different request.")

    code = getattr(error.error, "code", None)
    answer = f"The gateway answered HTTP {status} (code {code}, request {error.request_id})."
    if code in _STATE_ERRORS or (status or 0) >= 500:
        return Inconclusive(answer)
    if isinstance(error, stripe.InvalidRequestError):
        if code == "refund_disputed_payment":
            code = "charge_disputed"
        if code in _REFUSALS:
            return Rejected(str(code), error.user_message or "")
        if error.param == "payment_method":
            return Rejected("invalid_payment_method", error.user_message or "")
        if error.param in ("amount", "amount_to_capture"):
            return Rejected("invalid_amount", error.user_message or "")
    return InDoubt(answer)
