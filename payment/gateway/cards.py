"""Stripe's test payment methods, and what each does."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Decline:
    code: str
    decline_code: str
    message: str


@dataclass(frozen=True)
class Card:
    decline: Decline | None = None
    needs_authentication: bool = False
    refund_starts: str = "succeeded"
    refund_ends: str = "succeeded"


LIMIT_PENCE = 100_000
OVER_LIMIT = Decline("card_declined", "insufficient_funds", "Your card has insufficient funds.")
UNAUTHENTICATED = Decline(
    "authentication_required", "authentication_required", "Your card requires authentication."
)


def _declined(reason: str) -> Card:
    return Card(Decline("card_declined", reason, "Your card was declined."))


def _faulty(code: str, message: str) -> Card:
    return Card(Decline(code, code, message))


CARDS = {
    "pm_card_visa": Card(),
    "pm_card_mastercard": Card(),
    "pm_card_chargeDeclined": _declined("generic_decline"),
    "pm_card_visa_chargeDeclined": _declined("generic_decline"),
    "pm_card_chargeDeclinedInsufficientFunds": Card(OVER_LIMIT),
    "pm_card_visa_chargeDeclinedInsufficientFunds": Card(OVER_LIMIT),
    "pm_card_visa_chargeDeclinedLostCard": _declined("lost_card"),
    "pm_card_visa_chargeDeclinedStolenCard": _declined("stolen_card"),
    "pm_card_chargeDeclinedExpiredCard": _faulty("expired_card", "Your card has expired."),
    "pm_card_chargeDeclinedIncorrectCvc": _faulty("incorrect_cvc", "Your card's CVC is incorrect."),
    "pm_card_authenticationRequired": Card(needs_authentication=True),
    "pm_card_pendingRefund": Card(refund_starts="pending"),
    "pm_card_refundFail": Card(refund_ends="failed"),
}
