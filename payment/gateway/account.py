"""What each operation does to a payment intent. The caller holds the gateway's lock."""

from datetime import timedelta

from payment.gateway import params
from payment.gateway.bank import Bank
from payment.gateway.books import Books, unexpected
from payment.gateway.cards import CARDS, LIMIT_PENCE, OVER_LIMIT, UNAUTHENTICATED, Decline
from payment.gateway.disputes import Disputes
from payment.gateway.objects import Intent, new_id
from payment.gateway.refunds import Refunds
from payment.gateway.replies import ApiError, Json

HOLD_SECONDS = timedelta(days=7).total_seconds()

_CONFIRMABLE = ("requires_payment_method", "requires_confirmation", "requires_action")


class Account:
    def __init__(self, books: Books) -> None:
        self._clock, self._move = books.clock, books.move
        self.ledger, self.intents = books.ledger, books.intents
        self.bank = Bank(books)
        self.refunds = Refunds(books, self.bank)
        self.disputes = Disputes(books, self.refunds)

    def create(self, given: params.Create) -> Json:
        intent = Intent(
            created=int(self._clock.now()),
            amount=given.amount,
            capture_method=given.capture_method,
            status="requires_confirmation" if given.payment_method else "requires_payment_method",
            payment_method=given.payment_method,
            metadata=given.metadata,
            customer=given.customer,
        )
        if given.customer:
            self.bank.customers.get(given.customer, param="customer").intents.append(intent)
        self.intents.add(intent)
        return self.confirm(intent.id, given) if given.confirm else intent.render(given)

    def confirm(self, id: str, given: params.Confirm, processing: float | None = None) -> Json:
        intent = self._in_status(id, "confirm", *_CONFIRMABLE)
        if bool(intent.customer) != bool(given.payment_method_data):
            message = "This PaymentIntent does not allow that type of payment method."
            raise ApiError(400, message, param="payment_method")
        if intent.customer:
            self.bank.collect(intent)
            return intent.render(given)
        if (method := given.payment_method or intent.payment_method) is None:
            raise unexpected(intent, "You cannot confirm this PaymentIntent: it has no method.")
        card = CARDS[method]
        if card.decline or intent.amount > LIMIT_PENCE:
            raise self._decline(intent, card.decline or OVER_LIMIT)
        if card.needs_authentication and given.error_on_requires_action:
            raise self._decline(intent, UNAUTHENTICATED)

        intent.payment_method, intent.last_payment_error = method, None
        if card.needs_authentication:
            intent.status = "requires_action"
        elif processing is None:
            self._hold(intent)
        else:
            intent.status = "processing"
            self._clock.after(processing, lambda: self._hold(intent))
        return intent.render(given)

    def capture(self, id: str, given: params.Capture) -> Json:
        intent = self._in_status(id, "capture", "requires_capture")
        amount = given.amount_to_capture or intent.amount_capturable
        if amount > intent.amount_capturable:
            message = f"Only {intent.amount_capturable} can be captured."
            raise ApiError(400, message, code="amount_too_large", param="amount_to_capture")
        self._capture(intent, amount)
        return intent.render(given)

    def cancel(self, id: str, given: params.Cancel) -> Json:
        intent = self._in_status(id, "cancel", *_CONFIRMABLE, "requires_capture")
        self._cancel(intent, given.cancellation_reason)
        return intent.render(given)

    def _in_status(self, id: str, verb: str, *allowed: str) -> Intent:
        intent = self.intents.get(id)
        if intent.status not in allowed:
            raise unexpected(intent, f"You cannot {verb} a PaymentIntent that is {intent.status}.")
        return intent

    def _decline(self, intent: Intent, decline: Decline) -> ApiError:
        intent.status, intent.payment_method = "requires_payment_method", None
        intent.last_payment_error = {"type": "card_error", **vars(decline)}
        intent.latest_charge = {"id": new_id("ch"), "object": "charge", "paid": False}
        return ApiError(402, **intent.last_payment_error, payment_intent=intent.render())

    def _hold(self, intent: Intent) -> None:
        intent.status, intent.amount_capturable = "requires_capture", intent.amount
        intent.latest_charge = {
            "id": new_id("ch"),
            "object": "charge",
            "paid": True,
            "payment_method_details": {
                "card": {"capture_before": int(self._clock.now() + HOLD_SECONDS)}
            },
        }
        self._move("hold", intent, intent.amount)
        if intent.capture_method == "manual":
            self._clock.after(HOLD_SECONDS, lambda: self._expire(intent))
        else:
            self._capture(intent, intent.amount)

    def _capture(self, intent: Intent, amount: int) -> None:
        intent.status, intent.amount_received = "succeeded", amount
        intent.amount_capturable -= amount
        self._move("capture", intent, amount)
        self._release(intent)

    def _expire(self, intent: Intent) -> None:
        if intent.status == "requires_capture":
            self._cancel(intent, "automatic")

    def _cancel(self, intent: Intent, reason: str | None) -> None:
        intent.status, intent.cancellation_reason = "canceled", reason
        intent.last_payment_error = None
        self._release(intent)

    def _release(self, intent: Intent) -> None:
        if intent.amount_capturable:
            self._move("release", intent, intent.amount_capturable)
            intent.amount_capturable = 0
