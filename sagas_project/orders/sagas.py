"""Placing an order, across four databases and a card gateway."""

from dataclasses import dataclass
from datetime import timedelta

from inventory import stock
from orchestrator import Breaker, Locks, Retry, Saga, pivot, retriable, step
from payment import api as payment
from sagas_project.orders import lifecycle
from shipping import shipments

# A customer waits for the steps before the pivot. Undos and later steps can take their time.
BRISK = Retry(attempts=6, max_backoff=timedelta(seconds=4))
PATIENT = Retry(attempts=30)
# While the gateway is down, orders wait for it instead of using up their attempts.
GATEWAY = Breaker("gateway")


@dataclass(frozen=True)
class Checkout:
    number: str
    country: str
    goods: dict[str, int]
    total_pence: int


class PlaceOrder(Saga[Checkout]):
    name = "place_order"
    version = 1
    deadline = timedelta(hours=1)
    locks = Locks(lambda self: f"order:{self.input.number}")

    def has_total(self) -> bool:
        return self.input.total_pence > 0

    # Until the money is taken, everything can be undone.

    @step(db="default", queue="orders")
    def take_up_order(self) -> None:
        lifecycle.take_up(self.input.number, self.context.saga_id)

    @take_up_order.undo(retry=PATIENT)
    def reject_order(self, _: None) -> None:
        failure = self.failure
        lifecycle.reject(self.input.number, self.context.saga_id, failure.code, failure.message)

    @step(db="inventory", queue="inventory")
    def reserve_stock(self) -> stock.Reserved:
        return stock.reserve(self.input.number, self.input.goods, saga_id=self.context.saga_id)

    @reserve_stock.undo(retry=PATIENT)
    def release_stock(self, reserved: stock.Reserved) -> None:
        stock.release(reserved.reservation_id)

    # An intent holds no money. With its id stored first, even a hold in doubt can be voided.
    @step(
        external=True, queue="payment", when=has_total, retry=BRISK, breaker=GATEWAY, no_undo=True
    )
    def create_intent(self) -> payment.Intent:
        return payment.create_intent(
            self.input.number,
            self.input.total_pence,
            key=self.idempotency_key,
            within=self.context.time_left,
        )

    @step(db="payment", queue="payment", when=has_total)
    def record_intent(self) -> None:
        payment.record_intent(self.result(PlaceOrder.create_intent))

    @record_intent.undo(retry=PATIENT)
    def record_cancellation(self, _: None) -> None:
        payment.record_cancellation(self.result(PlaceOrder.create_intent), reason=self.failure.code)

    @step(external=True, queue="payment", when=has_total, retry=BRISK, breaker=GATEWAY)
    def authorize(self) -> payment.Hold:
        intent = self.result(PlaceOrder.create_intent)
        return payment.authorize(intent, key=self.idempotency_key, within=self.context.time_left)

    @authorize.undo(retry=PATIENT)
    def void(self, hold: payment.Hold | None) -> bool:
        intent = self.result(PlaceOrder.create_intent)
        return payment.void(intent, key=self.idempotency_key, within=self.context.time_left)

    @step(db="shipping", queue="shipping")
    def book_shipment(self) -> shipments.Booking:
        units = self.result(PlaceOrder.reserve_stock).units
        return shipments.book(self.input.number, self.input.country, units)

    @book_shipment.undo(retry=PATIENT)
    def cancel_shipment(self, booking: shipments.Booking) -> None:
        shipments.cancel(booking.shipment_id)

    # The point of no return.

    @pivot(external=True, queue="payment", when=has_total, retry=BRISK, breaker=GATEWAY)
    def capture(self) -> payment.Charge:
        hold = self.result(PlaceOrder.authorize)
        return payment.capture(hold, key=self.idempotency_key, within=self.context.time_left)

    @capture.check
    def captured(self) -> payment.Charge | None:
        hold = self.result(PlaceOrder.authorize)
        return payment.settle_capture(hold, key=self.idempotency_key, within=self.context.time_left)

    # From here on, the order only goes forward.

    @retriable(db="payment", queue="payment", when=has_total, retry=PATIENT)
    def record_capture(self) -> None:
        payment.record_capture(self.result(PlaceOrder.capture))

    @retriable(db="inventory", queue="inventory", retry=PATIENT)
    def commit_stock(self) -> None:
        stock.commit(self.result(PlaceOrder.reserve_stock).reservation_id)

    @retriable(db="shipping", queue="shipping", retry=PATIENT)
    def dispatch(self) -> None:
        shipments.dispatch(self.result(PlaceOrder.book_shipment).shipment_id)

    @retriable(db="default", queue="orders", retry=PATIENT)
    def confirm_order(self) -> None:
        lifecycle.confirm(self.input.number, self.context.saga_id)
