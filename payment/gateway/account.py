"""What each operation does to the money. The caller holds the gateway's lock."""

from collections import defaultdict
from datetime import timedelta

from payment.gateway import params
from payment.gateway.cards import CARDS, LIMIT_PENCE, OVER_LIMIT, UNAUTHENTICATED, Decline
from payment.gateway.clock import Clock
from payment.gateway.objects import Intent, Movement, MovementKind, Refund, Table, new_id
from payment.gateway.replies import ApiError, Json

HOLD_SECONDS = timedelta(days=7).total_seconds()
REFUND_SECONDS = timedelta(hours=1).total_seconds()

_CONFIRMABLE = ("requires_payment_method", "requires_confirmation", "requires_action")


class Account:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.ledger: list[Movement] = []
        self.intents: Table[Intent] = Table("payment_intent")
        self.refunds: Table[Refund] = Table("refund")
        self._refunds_of: dict[str, Table[Refund]] = defaultdict(lambda: Table("refund"))

    def create(self, given: params.Create) -> Json:
        intent = Intent(
            created=int(self._clock.now()),
            amount=given.amount,
            capture_method=given.capture_method,
            status="requires_confirmation" if given.payment_method else "requires_payment_method",
            payment_method=given.payment_method,
            metadata=given.metadata,
        )
        self.intents.add(intent)
        return self.confirm(intent.id, given) if given.confirm else intent.render(given)

    def confirm(self, id: str, given: params.Confirm, processing: float | None = None) -> Json:
        intent = self._in_status(id, "confirm", *_CONFIRMABLE)
        if (method := given.payment_method or intent.payment_method) is None:
            raise _unexpected(intent, "You cannot confirm this PaymentIntent: it has no method.")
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

    def refund(self, given: params.CreateRefund) -> Json:
        intent = self.intents.get(given.payment_intent, param="payment_intent")
        if intent.status != "succeeded" or intent.payment_method is None:
            raise _unexpected(intent, "This PaymentIntent has no successful charge to refund.")
        earlier = self._refunds_of[intent.id]
        left = intent.amount_received - sum(r.amount for r in earlier.items if r.status != "failed")
        if not left:
            raise ApiError(400, "The charge has been refunded.", code="charge_already_refunded")
        if (amount := given.amount or left) > left:
            message = f"Refund amount ({amount}) is greater than the unrefunded amount ({left})."
            raise ApiError(400, message, param="amount")

        card = CARDS[intent.payment_method]
        refund = Refund(
            created=int(self._clock.now()),
            payment_intent=intent.id,
            amount=amount,
            status=card.refund_starts,
            metadata=given.metadata,
        )
        self.refunds.add(refund)
        earlier.add(refund)
        self._move("refund", intent, amount)
        self._clock.after(REFUND_SECONDS, lambda: self._end(refund, intent, card.refund_ends))
        return refund.render()

    def list_refunds(self, given: params.RefundPage) -> Json:
        if given.payment_intent is None:
            return self.refunds.page(given)
        intent = self.intents.get(given.payment_intent, param="payment_intent")
        return self._refunds_of[intent.id].page(given)

    def _in_status(self, id: str, verb: str, *allowed: str) -> Intent:
        intent = self.intents.get(id)
        if intent.status not in allowed:
            raise _unexpected(intent, f"You cannot {verb} a PaymentIntent that is {intent.status}.")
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

    def _end(self, refund: Refund, intent: Intent, status: str) -> None:
        refund.status = status
        if status == "failed":
            self._move("refund_failed", intent, refund.amount)

    def _move(
        self,
        kind: MovementKind,
        intent: Intent,
        pence: int,
    ) -> None:
        self.ledger.append(Movement(kind, intent.id, intent.metadata.get("order", ""), pence))


def _unexpected(intent: Intent, message: str) -> ApiError:
    code = "payment_intent_unexpected_state"
    return ApiError(400, message, code=code, payment_intent=intent.render())
