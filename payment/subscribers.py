"""Payment's part in a choreographed checkout. It decides every race between going on and stopping.

A subscriber gets one event of an order at a time. There are two, so that a stop does not queue
behind the very call that hangs.
"""

from datetime import timedelta

from orchestrator import Failure, Retry, Subscriber, on, publish
from payment import cards, checkouts
from payment.checkouts import Stage
from payment.models import DATABASE
from shop_events import (
    InventoryReserved,
    OrderTimedOut,
    OrderWithdrawn,
    PaymentAuthorized,
    PaymentFailed,
    ShipmentCreated,
    ShipmentRefused,
    order_number,
)

# Over two hours, so that the flow's timeout ends an order's wait before its attempts run out.
THROUGH_AN_OUTAGE = Retry(attempts=1000, max_backoff=timedelta(seconds=15))


class Charging(Subscriber):
    name = "shop.payment"
    db = DATABASE
    queue = "payment"

    @on(external=True, retry=THROUGH_AN_OUTAGE)
    def authorize(self, event: InventoryReserved) -> None:
        checkout, key = checkouts.find(event.number), self.idempotency_key
        if event.total_pence and not (checkout.intent_id or checkout.stop_code):
            intent = cards.create_intent(
                event.number,
                event.total_pence,
                key=f"{key}:intent",
                within=self.context.time_left,
            )
            checkout = checkouts.attach(intent)
        if checkout.intent_id and checkouts.may_go_on(checkout, Stage.OPEN):
            intent = checkouts.intent_of(checkout)
            cards.authorize(intent, key=key, within=self.context.time_left)
        checkouts.announce_hold(PaymentAuthorized(event.number, event.country, event.units))

    @on(external=True, retry=THROUGH_AN_OUTAGE)
    def capture(self, event: ShipmentCreated) -> None:
        if (checkout := checkouts.begin_capture(event.number)) is None:
            return
        charge = None
        if checkout.intent_id:
            hold, within = checkouts.hold_of(checkout), self.context.time_left
            charge = cards.capture(hold, key=self.idempotency_key, within=within)
        checkouts.settle_as_paid(event.number, charge)

    @authorize.failed
    @capture.failed
    def fail(self, event: InventoryReserved | ShipmentCreated, failure: Failure) -> None:
        # `Stopping` settles any call in doubt.
        # After a stop, the gateway refuses because the intent was cancelled. That is no news.
        if not checkouts.find(event.number).stop_code:
            publish(PaymentFailed(event.number, failure.code, failure.message))


class Stopping(Subscriber):
    name = "shop.payment.stop"
    db = DATABASE
    queue = "payment"

    @on(external=True, retry=THROUGH_AN_OUTAGE)
    def stop(self, event: PaymentFailed | ShipmentRefused | OrderWithdrawn | OrderTimedOut) -> None:
        """Cancelling the intent shuts out any call still on its way, or shows that it has won."""
        number = order_number(self.context.key)
        checkout = checkouts.stop(number, event.code, event.message)
        if checkout.stage == Stage.SETTLED:
            return
        key, within, charge = self.idempotency_key, self.context.time_left, None
        if checkout.intent_id and checkout.stage == Stage.CAPTURING:
            charge = cards.settle_capture(checkouts.hold_of(checkout), key=key, within=within)
        elif checkout.intent_id:
            cards.void(checkouts.intent_of(checkout), key=key, within=within)
        if charge:
            checkouts.settle_as_paid(number, charge)
        else:
            checkouts.settle_as_cancelled(number)
