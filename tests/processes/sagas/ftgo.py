"""Creating, cancelling and revising a meal order, after FTGO (microservices-patterns).

The kitchen and accounting each have a database and a queue. An order's pending states are its
lock: a saga that finds the order in one of them is refused.
"""

from dataclasses import dataclass
from decimal import Decimal

from django.db import transaction

from orchestrator import Rejected, Saga, pivot, retriable, step, undo_only
from tests.processes import faults
from tests.processes.models.ftgo import Authorization, Card, Consumer, MealOrder, Ticket

ORDERS = {"db": "default"}
KITCHEN = {"db": "inventory", "queue": "inventory"}
ACCOUNTING = {"db": "payment", "queue": "payment"}


@dataclass
class OrderDetails:
    order_id: int
    consumer_id: int
    quantity: int
    total: Decimal


@dataclass
class Revision:
    order_id: int
    quantity: int


def create_order(consumer, *, price, quantity):
    with transaction.atomic():
        order = MealOrder.objects.create(consumer=consumer, price=price, quantity=quantity)
        details = OrderDetails(order.pk, consumer.pk, quantity, order.total)
        return order, CreateOrder.start(details, key=f"order:{order.pk}")


class CreateOrder(Saga[OrderDetails]):
    name = "ftgo.create_order"

    @undo_only(**ORDERS)
    def reject_order(self) -> None:
        move_order(self.input.order_id, "APPROVAL_PENDING", "REJECTED")

    @step(**ORDERS, no_undo=True)
    def validate_consumer(self) -> None:
        if not Consumer.objects.get(pk=self.input.consumer_id).in_good_standing:
            raise Rejected("bad_consumer")

    @step(**KITCHEN)
    def create_ticket(self) -> int:
        return Ticket.objects.create(order_id=self.input.order_id, quantity=self.input.quantity).pk

    @create_ticket.undo
    def cancel_ticket(self) -> None:
        move_ticket(self.input.order_id, "CREATE_PENDING", "CANCELLED")

    @pivot(**ACCOUNTING)
    def authorize_card(self) -> None:
        card = Card.locked(consumer_id=self.input.consumer_id)
        authorize(card, self.input.order_id, self.input.total)

    @retriable(**KITCHEN)
    def confirm_ticket(self) -> None:
        Ticket.locked(pk=self.result(CreateOrder.create_ticket)).change(state="AWAITING_ACCEPTANCE")

    @retriable(**ORDERS)
    def approve_order(self) -> None:
        move_order(self.input.order_id, "APPROVAL_PENDING", "APPROVED")


class CancelOrder(Saga[int]):
    name = "ftgo.cancel_order"

    @step(**ORDERS)
    def begin_cancel(self) -> None:
        move_order(self.input, "APPROVED", "CANCEL_PENDING")

    @begin_cancel.undo
    def undo_begin_cancel(self) -> None:
        move_order(self.input, "CANCEL_PENDING", "APPROVED")

    @step(**KITCHEN)
    def begin_cancel_ticket(self) -> None:
        move_ticket(self.input, "AWAITING_ACCEPTANCE", "CANCEL_PENDING")

    @begin_cancel_ticket.undo
    def undo_begin_cancel_ticket(self) -> None:
        move_ticket(self.input, "CANCEL_PENDING", "AWAITING_ACCEPTANCE")

    @pivot(**ACCOUNTING)
    def reverse_authorization(self) -> None:
        authorize(Card.locked(authorization__order_id=self.input), self.input, Decimal(0))

    @retriable(**KITCHEN)
    def confirm_ticket_cancel(self) -> None:
        move_ticket(self.input, "CANCEL_PENDING", "CANCELLED")

    @retriable(**ORDERS)
    def confirm_order_cancel(self) -> None:
        move_order(self.input, "CANCEL_PENDING", "CANCELLED")


class ReviseOrder(Saga[Revision]):
    name = "ftgo.revise_order"

    @step(**ORDERS)
    def begin_revise(self) -> Decimal:
        order = move_order(self.input.order_id, "APPROVED", "REVISION_PENDING")
        return order.price * self.input.quantity

    @begin_revise.undo
    def undo_begin_revise(self) -> None:
        move_order(self.input.order_id, "REVISION_PENDING", "APPROVED")

    @step(**KITCHEN)
    def begin_revise_ticket(self) -> None:
        move_ticket(self.input.order_id, "AWAITING_ACCEPTANCE", "REVISION_PENDING")

    @begin_revise_ticket.undo
    def undo_begin_revise_ticket(self) -> None:
        move_ticket(self.input.order_id, "REVISION_PENDING", "AWAITING_ACCEPTANCE")

    @pivot(**ACCOUNTING)
    def revise_authorization(self) -> None:
        card = Card.locked(authorization__order_id=self.input.order_id)
        authorize(card, self.input.order_id, self.result(ReviseOrder.begin_revise))

    @retriable(**KITCHEN)
    def confirm_ticket_revision(self) -> None:
        ticket = move_ticket(self.input.order_id, "REVISION_PENDING", "AWAITING_ACCEPTANCE")
        ticket.change(quantity=self.input.quantity)

    @retriable(**ORDERS)
    def confirm_order_revision(self) -> None:
        order = move_order(self.input.order_id, "REVISION_PENDING", "APPROVED")
        order.change(quantity=self.input.quantity)


def move_order(order_id, source, target):
    return _move(MealOrder.locked(pk=order_id), source, target)


def move_ticket(order_id, source, target):
    return _move(Ticket.locked(order_id=order_id), source, target)


def _move(row, source, target):
    if row.state != source:
        raise Rejected("unsupported_transition", f"{row} is {row.state}")
    row.change(state=target)
    return row


def authorize(card, order_id, amount):
    faults.reach("accounting")
    if amount > card.limit:
        raise Rejected("card_declined")
    Authorization.objects.update_or_create(
        card=card, order_id=order_id, defaults={"amount": amount}
    )
