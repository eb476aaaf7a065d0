"""News from the gateway, sent inside the transaction on the payment database that records it.

A receiver that starts or signals a saga passes `using="payment"`, so that both happen or neither.
If a receiver raises, nothing is recorded and the gateway sends the event again.
"""

from django.dispatch import Signal

#: `transfer: Transfer`. Once for each transfer, also when its payment is no longer open.
transfer_received = Signal()

#: `dispute: Dispute` and `previous: Dispute | None`. The first news may be that it has closed.
dispute_changed = Signal()

#: `refund: Refund`, `order: str` and `reason: str`. Once. The customer is still owed the money.
refund_failed = Signal()
