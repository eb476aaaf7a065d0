"""An order that reserves its customer's credit, after Eventuate Tram's "customers and orders"."""

from dataclasses import dataclass
from decimal import Decimal

from orchestrator import Rejected, Saga, pivot, retriable, step
from tests.processes.models.eventuate import CreditOrder, Customer


@dataclass
class OrderDetails:
    customer_id: int
    total: Decimal


def create_order(details, *, request_id):
    """Returns the new order itself, before any worker has seen the saga."""
    run = CreateOrder.start(details, key=request_id, first_step_now=True)
    return CreditOrder.objects.get(pk=run.result(CreateOrder.create))


class CreateOrder(Saga[OrderDetails]):
    name = "eventuate.create_order"

    @step(db="default")
    def create(self) -> int:
        details = self.input
        return CreditOrder.objects.create(customer_id=details.customer_id, total=details.total).pk

    @create.undo
    def reject(self, order_id: int) -> None:
        CreditOrder.locked(pk=order_id).change(state="REJECTED", rejection_reason=self.failure.code)

    @pivot(db="payment", queue="payment")
    def reserve_credit(self) -> None:
        try:
            customer = Customer.locked(pk=self.input.customer_id)
        except Customer.DoesNotExist:
            raise Rejected("UNKNOWN_CUSTOMER") from None
        reserved = sum(reservation.amount for reservation in customer.reservations.all())
        if reserved + self.input.total > customer.credit_limit:
            raise Rejected("INSUFFICIENT_CREDIT")
        order_id = self.result(CreateOrder.create)
        customer.reservations.create(order_id=order_id, amount=self.input.total)

    @retriable(db="default")
    def approve(self) -> None:
        CreditOrder.locked(pk=self.result(CreateOrder.create)).change(state="APPROVED")
