"""Chargebacks. A card's issuer opens and decides them, so only the controls can."""

from payment.gateway.books import Books
from payment.gateway.objects import Dispute, Intent, Table, new_id
from payment.gateway.refunds import Refunds
from payment.gateway.replies import ApiError


class Disputes:
    def __init__(self, books: Books, refunds: Refunds) -> None:
        self._books = books
        self._refunds = refunds
        self.all: Table[Dispute] = Table("dispute")

    def open(self, order: str, pence: int | None, reason: str) -> str:
        intent = self._card_payment(order)
        if intent.charged_back or not self._refunds.unrefunded(intent):
            raise ApiError(400, f"The order {order!r} has been charged back or fully refunded.")
        intent.charged_back = True
        self._refunds.fail_pending(intent)
        dispute = Dispute(
            created=self._books.now(),
            payment_intent=intent.id,
            amount=pence or self._refunds.unrefunded(intent),
            reason=reason,
        )
        self.all.add(dispute)
        self._announce("created", dispute)
        self._books.move("dispute", intent, dispute.amount)
        self._adjust(dispute, -dispute.amount)
        self._announce("funds_withdrawn", dispute)
        return dispute.id

    def review(self, id: str) -> None:
        dispute = self._still_open(id)
        dispute.status = "under_review"
        self._announce("updated", dispute)

    def close(self, id: str, *, won: bool) -> None:
        dispute = self._still_open(id)
        dispute.status, dispute.is_charge_refundable = "won" if won else "lost", won
        self._announce("closed", dispute)
        if won:
            intent = self._books.intents.get(dispute.payment_intent)
            intent.charged_back = False
            self._books.move("dispute_reversed", intent, dispute.amount)
            self._adjust(dispute, dispute.amount)
            self._announce("funds_reinstated", dispute)

    def _card_payment(self, order: str) -> Intent:
        for intent in reversed(self._books.intents.items):
            if intent.metadata.get("order") == order and intent.amount_received:
                if intent.customer:
                    raise ApiError(400, "A bank transfer cannot be disputed.")
                return intent
        raise ApiError(400, f"No card has been charged for the order {order!r}.")

    def _still_open(self, id: str) -> Dispute:
        dispute = self.all.get(id, param="dispute")
        if dispute.status in ("won", "lost"):
            raise ApiError(400, f"The dispute {id} has been {dispute.status}.")
        return dispute

    def _adjust(self, dispute: Dispute, pence: int) -> None:
        dispute.balance_transactions.append(
            {"id": new_id("txn"), "object": "balance_transaction", "amount": pence}
        )

    def _announce(self, what: str, dispute: Dispute) -> None:
        self._books.announce(f"charge.dispute.{what}", dispute.render())
