"""Giving back whatever the shop holds beyond an order's price.

It is not told an amount. So it can run after any change, a second run pays nothing, and what a
chargeback made it withhold is paid by the run that follows the verdict.
"""

from dataclasses import dataclass

from orchestrator import Rejected, Saga, pivot, retriable
from payment import api as payment
from sagas_project.orders import repayments
from sagas_project.orders.sagas.policies import GATEWAY, ORDER_LOCK, PATIENT


@dataclass(frozen=True)
class Account:
    number: str


class PayBack(Saga[Account]):
    name = "pay_back"
    locks = ORDER_LOCK

    @pivot(db="payment", queue="payment", retry=PATIENT)
    def find_payment(self) -> payment.PaymentRecord | None:
        return payment.payment_for(self.input.number)

    @retriable(db="default", queue="orders", retry=PATIENT)
    def work_out_refund(self) -> int:
        paid = self.result(PayBack.find_payment)
        return repayments.due_by_gateway(paid) if paid else 0

    @retriable(external=True, queue="payment", retry=PATIENT, breaker=GATEWAY)
    def refund(self) -> payment.Refund | None:
        paid, pence = self.result(PayBack.find_payment), self.result(PayBack.work_out_refund)
        if not (paid and pence):
            return None
        charge = payment.Charge(intent_id=paid.intent_id, pence=paid.captured_pence)
        try:
            return payment.refund(
                charge, pence=pence, key=self.idempotency_key, within=self.context.time_left
            )
        except Rejected as refusal:
            # A dispute whose webhook is still on its way. Its verdict starts another run.
            if refusal.code == "charge_disputed":
                return None
            raise

    @retriable(db="payment", queue="payment", retry=PATIENT)
    def record_refund(self) -> None:
        if refund := self.result(PayBack.refund):
            payment.record_refund(refund)
