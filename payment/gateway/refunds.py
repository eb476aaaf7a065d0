"""Refunds of a charge or of a customer's balance, and how each ends."""

from collections import defaultdict
from datetime import timedelta

from payment.gateway import params
from payment.gateway.bank import Bank
from payment.gateway.books import Books, unexpected
from payment.gateway.cards import CARDS
from payment.gateway.objects import Intent, Refund, Table
from payment.gateway.replies import ApiError, Json

REFUND_SECONDS = timedelta(hours=1).total_seconds()

# The status that a refund starts with, and the one that it has an hour later.
Course = tuple[str, str]
_TO_A_BANK: Course = ("pending", "succeeded")


class Refunds:
    def __init__(self, books: Books, bank: Bank) -> None:
        self._books = books
        self._bank = bank
        self.all: Table[Refund] = Table("refund")
        self._of: dict[str, Table[Refund]] = defaultdict(lambda: Table("refund"))
        self._arranged: dict[str, Course] = {}

    def create(self, given: params.CreateRefund) -> Json:
        if given.payment_intent is None:
            return self._send_back(given).render()
        intent = self._books.intents.get(given.payment_intent, param="payment_intent")
        if intent.status != "succeeded":
            raise unexpected(intent, "This PaymentIntent has no successful charge to refund.")
        if intent.charged_back:
            message = "The charge has been charged back; cannot issue a refund."
            raise ApiError(400, message, code="charge_disputed")
        if not (left := self.unrefunded(intent)):
            raise ApiError(400, "The charge has been refunded.", code="charge_already_refunded")
        amount = _at_most(left, given, "the unrefunded amount")
        card = CARDS.get(intent.payment_method or "")
        course = (card.refund_starts, card.refund_ends) if card else _TO_A_BANK
        self._books.move("refund", intent, amount)
        refund = self._start(given, amount, intent.metadata.get("order", ""), course)
        self._of[intent.id].add(refund)
        return refund.render()

    def page(self, given: params.RefundPage) -> Json:
        table = self.all
        if given.payment_intent is not None:
            intent = self._books.intents.get(given.payment_intent, param="payment_intent")
            table = self._of[intent.id]
        return table.page(given, since=given.created.get("gte", 0))

    def unrefunded(self, intent: Intent) -> int:
        standing = (each for each in self._of[intent.id].items if each.status != "failed")
        return intent.amount_received - sum(each.amount for each in standing)

    def arrange(self, order: str, *, pending: bool, fails: bool) -> None:
        starts = "pending" if pending else "succeeded"
        self._arranged[order] = (starts, "failed" if fails else "succeeded")

    def fail_pending(self, intent: Intent) -> None:
        for refund in self._of[intent.id].items:
            if refund.status == "pending":
                self._end(refund, "failed", "charge_for_pending_refund_disputed")

    def _send_back(self, given: params.CreateRefund) -> Refund:
        customer = self._bank.customers.get(str(given.customer), param="customer")
        amount = _at_most(customer.available, given, "the customer's balance")
        self._bank.change(customer, "send_back", amount)
        return self._start(given, amount, customer.order, _TO_A_BANK)

    def _start(self, given: params.CreateRefund, amount: int, order: str, usual: Course) -> Refund:
        starts, ends = self._arranged.pop(order, usual)
        refund = Refund(
            created=self._books.now(),
            payment_intent=given.payment_intent,
            customer=given.customer,
            amount=amount,
            status=starts,
            metadata=given.metadata,
        )
        self.all.add(refund)
        self._books.announce("refund.created", refund.render())
        self._books.clock.after(REFUND_SECONDS, lambda: self._end(refund, ends, "declined"))
        return refund

    def _end(self, refund: Refund, status: str, reason: str) -> None:
        if refund.status in (status, "failed"):
            return
        refund.status = status
        if status == "failed":
            refund.failure_reason = reason
            if refund.payment_intent:
                intent = self._books.intents.get(refund.payment_intent)
                self._books.move("refund_failed", intent, refund.amount)
            else:
                customer = self._bank.customers.get(str(refund.customer))
                self._bank.change(customer, "send_back_failed", refund.amount)
            self._books.announce("refund.failed", refund.render())
        self._books.announce("refund.updated", refund.render())


def _at_most(left: int, given: params.CreateRefund, what: str) -> int:
    if (amount := given.amount or left) > left:
        message = f"Refund amount ({amount}) is greater than {what} ({left})."
        raise ApiError(400, message, param="amount")
    return amount
