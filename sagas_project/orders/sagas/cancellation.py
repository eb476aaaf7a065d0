"""Cancelling an order, or some of its lines, before the parcel leaves."""

from inventory import stock
from orchestrator import Saga, TryAgain, child, pivot, retriable, step, undo_only
from sagas_project.orders import adjustments, lifecycle
from sagas_project.orders.adjustments import Claim, Request
from sagas_project.orders.sagas.pay_back import Account, PayBack
from sagas_project.orders.sagas.policies import FOR_A_YEAR, ORDER_LOCK, PATIENT
from shipping import shipments


class CancelOrder(Saga[Request]):
    name = "cancel_order"

    def was_sold(self) -> bool:
        return self.result(CancelOrder.choose_units) is not None

    @undo_only(db="default", queue="orders", retry=PATIENT)
    def refuse(self) -> None:
        adjustments.refuse(self.input, self.failure)

    # Once the checkout has begun it has the order's lock, and the next step queues behind it.
    # A choreographed one holds no lock, so this step waits for its end.
    @step(db="default", queue="orders", retry=FOR_A_YEAR, no_undo=True)
    def let_checkout_begin(self) -> None:
        from sagas_project.orders import placing  # It imports this package.

        # One that was cancelled before its first step never will, and has not told the order.
        placing.reject_if_compensated(number := self.input.number)
        if lifecycle.is_waiting_to_start(number) or lifecycle.is_in_choreography(number):
            raise TryAgain

    @step(db="default", queue="orders", locks=ORDER_LOCK, no_undo=True)
    def choose_units(self) -> Claim | None:
        return adjustments.accept(self.input)

    # The point of no return: the parcel is either still here, or gone.

    @pivot(db="shipping", queue="shipping", when=was_sold)
    def unpack(self) -> dict[str, int]:
        claim = self.result(CancelOrder.choose_units)
        assert claim is not None
        shipments.take_out(self.input.number, claim.units, cancel=claim.empties_order)
        return claim.goods

    @retriable(db="inventory", queue="inventory", retry=PATIENT, when=was_sold)
    def restock(self) -> None:
        stock.restock(self.input.number, self.result(CancelOrder.unpack))

    @retriable(db="default", queue="orders", retry=PATIENT)
    def credit(self) -> int:
        return adjustments.credit(self.input)

    @child(PayBack, queue="orders", when=was_sold)
    def pay_back(self) -> Account:
        return Account(self.input.number)
