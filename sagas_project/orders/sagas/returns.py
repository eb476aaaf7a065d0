"""Goods coming back after dispatch. The sale stands: this is new business, not an undo."""

from datetime import timedelta

from inventory import stock
from orchestrator import Saga, child, pivot, retriable, step, undo_only, wait_for
from sagas_project.orders import adjustments
from sagas_project.orders.adjustments import Inspection, Received, Request
from sagas_project.orders.sagas.pay_back import Account, PayBack
from sagas_project.orders.sagas.policies import ORDER_LOCK, PATIENT
from shipping import labels


class ReturnGoods(Saga[Request]):
    name = "return_goods"

    @undo_only(db="default", queue="orders", retry=PATIENT)
    def refuse(self) -> None:
        adjustments.refuse(self.input, self.failure)

    @step(db="shipping", queue="shipping")
    def issue_label(self) -> labels.Label:
        return labels.issue(self.input.number)

    @issue_label.undo(retry=PATIENT)
    def cancel_label(self, label: labels.Label) -> None:
        labels.cancel(label)

    @step(db="default", queue="orders", no_undo=True)
    def choose_units(self) -> None:
        adjustments.accept(self.input)

    parcel = wait_for("parcel", Inspection, timeout=timedelta(days=30))

    # The lock is taken only now, so that a parcel in the post holds nothing up.

    @pivot(db="default", queue="orders", retry=PATIENT, locks=ORDER_LOCK)
    def credit(self) -> Received:
        return adjustments.credit_return(self.input, self.result(ReturnGoods.parcel))

    @retriable(db="shipping", queue="shipping", retry=PATIENT)
    def close_label(self) -> None:
        labels.receive(self.result(ReturnGoods.issue_label), self.result(ReturnGoods.credit).units)

    @retriable(db="inventory", queue="inventory", retry=PATIENT)
    def restock(self) -> None:
        stock.restock(self.input.number, self.result(ReturnGoods.credit).resaleable)

    @child(PayBack, queue="orders")
    def pay_back(self) -> Account:
        return Account(self.input.number)
