"""A customer's bank takes a payment back, and months later says who keeps it."""

from dataclasses import dataclass

from orchestrator import Saga, child, pivot, retriable, wait_for
from payment import api as payment
from sagas_project.orders import adjustments, repayments
from sagas_project.orders.models import Adjustment, Order
from sagas_project.orders.sagas.cancellation import CancelOrder
from sagas_project.orders.sagas.pay_back import Account, PayBack
from sagas_project.orders.sagas.policies import PATIENT
from shipping import shipments


@dataclass(frozen=True)
class Case:
    number: str
    dispute_id: str


class HandleChargeback(Saga[Case]):
    name = "handle_chargeback"

    def lost_pence(self) -> int:
        dispute = self.result(HandleChargeback.verdict)
        return dispute.pence if dispute.lost else 0

    # From here until the case is closed, nothing is refunded and no parcel leaves.

    @pivot(db="default", queue="orders", retry=PATIENT)
    def open_case(self) -> None:
        repayments.open_chargeback(self.input.number, self.input.dispute_id)

    verdict = wait_for("verdict", payment.Dispute)

    @retriable(db="shipping", queue="shipping", retry=PATIENT, when=lost_pence)
    def look_for_parcel(self) -> bool:
        return shipments.is_waiting(self.input.number)

    @retriable(
        db="default",
        queue="orders",
        retry=PATIENT,
        when=lambda self: self.result_or_none(HandleChargeback.look_for_parcel),
    )
    def cancel_if_unpaid(self) -> None:
        order = Order.objects.get(number=self.input.number)
        if self.lost_pence() >= order.price_pence > 0:
            kind = Adjustment.Kind.CANCELLATION
            request = adjustments.request(order, kind, reference=self.input.dispute_id)
            CancelOrder.start(request, key=request.key)

    @retriable(db="default", queue="orders", retry=PATIENT)
    def close_case(self) -> None:
        repayments.close_chargeback(self.input.dispute_id, self.lost_pence())

    @child(PayBack, queue="orders")
    def pay_what_was_withheld(self) -> Account:
        return Account(self.input.number)
