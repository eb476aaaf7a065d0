"""The life of a ticket order, after pretix.

An order can be cancelled until its event starts, even once it is paid, so the saga has no pivot.
Expiry, denial and cancellation are three causes of the same undos. A revival is a new run.
"""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from orchestrator import Rejected, Saga, ask, sleep, step, undo_only, wait_for
from tests.processes import faults
from tests.processes.models.pretix import Event, GiftCard, OrderPayment, TicketOrder


class OrderLife(Saga[int]):
    name = "pretix.order"

    @property
    def order(self) -> TicketOrder:
        return TicketOrder.objects.get(pk=self.input)

    @property
    def has_expired(self) -> bool:
        return self.failure.step == OrderLife.payments.name

    @step(db="default")
    def open_order(self) -> None:
        order = TicketOrder.locked(pk=self.input)
        if order.status not in ("new", "expired", "cancelled"):
            raise Rejected("already_open")
        event = Event.locked(pk=order.event_id)
        if event.orders.filter(has_seat=True).count() >= event.seats:
            raise Rejected("quota_exceeded", "the event is sold out")
        order.change(status="pending", has_seat=True, run_key=self.context.key)
        order.ledger.create(amount=order.total)
        if order.voucher:
            order.voucher.change(redeemed=True)

    @open_order.undo
    def close_order(self) -> None:
        order = TicketOrder.locked(pk=self.input)
        order.ledger.create(amount=-order.total)
        order.change(status="expired" if self.has_expired else "cancelled", has_seat=False)
        if order.voucher and not self.has_expired:
            order.voucher.change(redeemed=False)
        if fee := order.cancellation_fee:
            order.ledger.create(amount=fee)
            order.invoices.create(amount=fee)
            order.change(total=fee, cancellation_fee=0, status="paid")

    approval = ask(
        "approval",
        choices=["approve", "deny"],
        refusals=["deny"],
        permission="processes.approve_ticketorder",
        when=lambda self: self.order.needs_approval,
    )

    @step(db="default", no_undo=True, when=lambda self: self.result_or_none(OrderLife.approval))
    def start_payment_term(self) -> None:
        self.order.change(needs_approval=False, term_starts_at=timezone.now())

    @step(db="default")
    def issue_invoice(self) -> None:
        self.order.invoices.create(amount=self.order.total)

    @issue_invoice.undo
    def issue_cancellation_invoice(self) -> None:
        faults.reach("cancellation invoice")
        self.order.invoices.create(amount=-self.order.total)

    @undo_only(external=True)
    def cancel_open_payments(self) -> None:
        if self.has_expired:
            return  # a transfer that is on its way may still revive the order
        for payment in self.order.payments.filter(state="open").order_by("pk"):
            try:
                faults.reach("cancel payment")
            except ConnectionError as error:
                self.order.notes.get_or_create(text=f"{payment} is still open: {error}")
            else:
                payment.change(state="cancelled")

    def payment_deadline(self) -> datetime:
        return self.order.event.payment_deadline(self.order.term_starts_at)

    payments = wait_for(
        "payment",
        int,
        when=lambda self: not self.order.is_covered,
        until=lambda self, payments: self.order.is_covered,
        timeout=payment_deadline,
    )

    @payments.late(db="default")
    def take_late_payment(self, payment_id: int) -> None:
        order = TicketOrder.locked(pk=self.input)
        if order.status == "expired" and order.is_covered:
            revive(order, key=f"payment:{payment_id}")

    @step(db="default", no_undo=True)
    def mark_paid(self) -> None:
        self.order.change(status="paid")
        self.order.mails.create(subject="Payment received")

    @step(db="default", when=lambda self: self.order.buys_gift_card)
    def issue_gift_card(self) -> int:
        return self.order.gift_cards.create(balance=self.order.total).pk

    @issue_gift_card.undo
    def void_gift_card(self, card_id: int) -> None:
        # It may have been spent since `cancel` looked.
        card = GiftCard.locked(pk=card_id)
        if card.balance < self.order.total:
            raise Rejected("gift_card_spent", "the gift card has been used")
        card.change(balance=0)

    event_starts = sleep(lambda self: self.order.event.starts_at)


@transaction.atomic
def place(event, **details):
    order = event.orders.create(**{"term_starts_at": timezone.now(), **details})
    return _open(order, key=f"order:{order.pk}")


@transaction.atomic
def revive(order, *, key):
    order.change(term_starts_at=timezone.now())
    return _open(order, key=key)


def _open(order, *, key):
    run = OrderLife.start(order.pk, key=key, first_step_now=True)
    if run.failure:
        raise Rejected(run.failure.code, run.failure.message)
    return order.fresh()


@transaction.atomic
def cancel(order, *, fee=0):
    order = TicketOrder.locked(pk=order.pk)
    if fee and order.status != "paid":
        raise ValueError("A fee can only be kept from an order that is paid.")
    if order.gift_cards.filter(balance__lt=order.total).exists():
        raise Rejected("gift_card_spent", "the gift card has been used")
    order.change(cancellation_fee=fee)
    run_of(order).cancel("the customer asked")


@transaction.atomic
def confirm(payment):
    """The provider's webhook, which may be delivered more than once."""
    order = TicketOrder.locked(pk=payment.order_id)
    payment.change(state="confirmed")
    run_of(order).signal("payment", payment.pk, id=str(payment.pk))


def report_failure(payment):
    OrderPayment.objects.filter(pk=payment.pk, state="open").update(state="failed")


def run_of(order):
    return OrderLife.get(order.fresh().run_key)
