"""The remedy for stock that is found missing when the customer has already paid."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from inventory import stock
from orchestrator import Answer, Saga, Step, ask, child, pivot, publish, retriable
from sagas_project.orders import shortages
from sagas_project.orders.adjustments import Claim
from sagas_project.orders.models import Order
from sagas_project.orders.sagas.pay_back import Account, PayBack
from sagas_project.orders.sagas.policies import ORDER_LOCK, PATIENT
from shipping import shipments
from shop_events import OrderEmptied, OrderMadeGood


@dataclass(frozen=True)
class Picking:
    number: str
    reservation_id: int


def ask_about_shortage(*, when: Callable[[Any], bool]) -> Step[Answer]:
    return ask(
        "shortage",
        choices=["substitute", "refund"],
        permission="orders.decide_shortage",
        timeout=timedelta(hours=24),
        fallback="refund",
        queue="orders",
        when=when,
    )


class MakeGood(Saga[Picking]):
    """A child of the checkout or of `RescueOrder`, whose lock it shares."""

    name = "make_good"

    def is_short(self) -> bool:
        return bool(self.result(MakeGood.pack_what_is_there))

    def chose_substitutes(self) -> bool:
        answer = self.result_or_none(MakeGood.naming) or self.result_or_none(MakeGood.decision)
        return answer is not None and answer.choice == "substitute"

    def named_no_goods(self) -> bool:
        answer = self.result_or_none(MakeGood.decision)
        wanted = answer is not None and answer.choice == "substitute"
        return wanted and not shortages.has_substitutes(self.input.number)

    @pivot(db="inventory", queue="inventory", retry=PATIENT)
    def pack_what_is_there(self) -> dict[str, int]:
        return stock.commit_found(self.input.reservation_id)

    @retriable(db="default", queue="orders", retry=PATIENT, when=is_short)
    def report(self) -> None:
        missing = self.result(MakeGood.pack_what_is_there)
        shortages.report(self.input.number, missing, saga_key=self.context.key)

    decision = ask_about_shortage(when=is_short)
    # The inbox of decisions offers the choice, but only the shortage's own page can name goods.
    naming = ask_about_shortage(when=named_no_goods)

    @retriable(db="inventory", queue="inventory", retry=PATIENT, when=chose_substitutes)
    def pack_substitutes(self) -> None:
        stock.sell(self.input.number, shortages.chosen_goods(self.input.number))

    @retriable(db="default", queue="orders", retry=PATIENT, remedies=pack_substitutes)
    def refund_instead(self) -> None:
        shortages.note(self.input.number, self.failure.message)

    @retriable(db="default", queue="orders", retry=PATIENT, when=is_short)
    def amend_order(self) -> Claim | None:
        substituted = self.context.succeeded(MakeGood.pack_substitutes)
        return shortages.settle(self.input.number, substituted=substituted)

    @retriable(db="shipping", queue="shipping", retry=PATIENT)
    def amend_shipment(self) -> None:
        if claim := self.result_or_none(MakeGood.amend_order):
            shipments.take_out(self.input.number, claim.units, cancel=claim.empties_order)

    @child(PayBack, queue="orders", when=lambda self: self.result_or_none(MakeGood.amend_order))
    def pay_back(self) -> Account:
        return Account(self.input.number)


class RescueOrder(Saga[Picking]):
    """Takes a choreographed order whose goods are missing, and hands it back with an event."""

    name = "rescue_order"

    @pivot(db="default", queue="orders")
    def take_over(self) -> None:
        """The customer has paid, so it must never just be undone. Start it with first_step_now."""

    @child(MakeGood, queue="inventory", locks=ORDER_LOCK)
    def make_good(self) -> Picking:
        return self.input

    @retriable(db="default", queue="orders", retry=PATIENT)
    def hand_back(self) -> None:
        order = Order.objects.get(number=self.input.number)
        outcome = OrderEmptied if order.status == Order.Status.CANCELLED else OrderMadeGood
        publish(outcome(order.number), on_success=True)
