"""An order paid by bank transfer. The shop keeps exactly the total, or nothing."""

from dataclasses import dataclass
from datetime import timedelta

from orchestrator import Saga, pivot, retriable, step, wait_for
from payment import api as payment
from sagas_project.orders import repayments
from sagas_project.orders.sagas.checkout import PlaceOrder, TakeOrder
from sagas_project.orders.sagas.policies import BRISK, GATEWAY, PATIENT


class PayByTransfer(TakeOrder):
    name = "pay_by_transfer"

    def surplus(self, transfers: list[payment.Transfer]) -> int:
        return sum(each.pence for each in transfers) - self.input.total_pence

    def send_back(self, transfer: payment.Transfer, pence: int | None = None) -> None:
        key = f"{self.idempotency_key}:{transfer.id}"
        refund = payment.send_back(transfer, pence=pence, key=key, within=self.context.time_left)
        payment.record_refund(refund)

    # Whatever could refuse the order comes before the customer is asked for money.

    book_shipment = PlaceOrder.book_shipment
    cancel_shipment = PlaceOrder.cancel_shipment

    @step(external=True, queue="payment", retry=BRISK, breaker=GATEWAY, no_undo=True)
    def create_intent(self) -> payment.Intent:
        return payment.create_transfer_intent(
            self.input.number,
            self.input.total_pence,
            key=self.idempotency_key,
            within=self.context.time_left,
        )

    @step(db="payment", queue="payment")
    def record_intent(self) -> None:
        payment.record_intent(self.result(PayByTransfer.create_intent))

    @record_intent.undo(retry=PATIENT)
    def record_cancellation(self) -> None:
        intent = self.result(PayByTransfer.create_intent)
        payment.record_cancellation(intent, reason=self.failure.code)

    @step(external=True, queue="payment", retry=BRISK, breaker=GATEWAY, no_undo=True)
    def bank_details(self) -> payment.BankDetails:
        intent = self.result(PayByTransfer.create_intent)
        return payment.bank_details(intent, within=self.context.time_left)

    paid = wait_for(
        "transfer",
        payment.Transfer,
        until=lambda self, transfers: self.surplus(transfers) >= 0,
        timeout=timedelta(days=5),
        queue="payment",
    )

    @paid.undo(external=True, retry=PATIENT, breaker=GATEWAY)
    def send_all_back(self, transfers: list[payment.Transfer]) -> bool:
        for transfer in transfers:
            self.send_back(transfer)
        return bool(transfers)

    # Money after the expiry, a second payment, or parts that never made up the total.
    @paid.late(external=True, retry=PATIENT)
    def send_stray_back(self, transfer: payment.Transfer) -> None:
        self.send_back(transfer)

    # The point of no return.

    @pivot(external=True, queue="payment", retry=PATIENT, breaker=GATEWAY)
    def collect(self) -> payment.Charge:
        intent = self.result(PayByTransfer.create_intent)
        return payment.collect(intent, key=self.idempotency_key, within=self.context.time_left)

    @collect.check
    def collected(self) -> payment.Charge | None:
        intent, within = self.result(PayByTransfer.create_intent), self.context.time_left
        return payment.settle_collection(intent, key=self.idempotency_key, within=within)

    @retriable(db="payment", queue="payment", retry=PATIENT)
    def record_capture(self) -> None:
        payment.record_capture(self.result(PayByTransfer.collect))

    # The goods then go as they do for a card.

    commit_stock = PlaceOrder.commit_stock
    make_good = PlaceOrder.make_good
    dispatch = PlaceOrder.dispatch
    confirm_order = PlaceOrder.confirm_order

    # Beside the goods, so that neither waits for the other.
    @retriable(external=True, queue="payment", retry=PATIENT, breaker=GATEWAY, after=[collect])
    def send_surplus_back(self) -> None:
        transfers = self.result(PayByTransfer.paid)
        if surplus := self.surplus(transfers):
            self.send_back(transfers[-1], surplus)


@dataclass(frozen=True)
class Bounce:
    number: str
    pence: int


class OweTransfer(Saga[Bounce]):
    """The sender's bank refused money that was sent back, so a person must pay it."""

    name = "owe_transfer"

    @pivot(db="default", queue="orders", retry=PATIENT)
    def set_down(self) -> None:
        repayments.owe_bounced_transfer(self.input.number, self.input.pence)
