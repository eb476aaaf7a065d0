"""The payment service's steps. An order saga wires them like this, all on the "payment" queue:

    @step(external=True, no_undo=True, when=has_total)
    def create_intent(self) -> Intent:
        return api.create_intent(number, pence, key=self.idempotency_key, within=time_left)

    @step(db="payment", when=has_total)
    def record_intent(self) -> None:
        api.record_intent(self.result(Cls.create_intent))

    @record_intent.undo
    def record_cancellation(self, _: None) -> None:
        api.record_cancellation(self.result(Cls.create_intent), reason=self.failure.code)

    @step(external=True, when=has_total)
    def authorize(self) -> Hold:
        return api.authorize(self.result(Cls.create_intent), key=..., within=...)

    @authorize.undo
    def void(self, hold: Hold | None) -> bool:
        return api.void(self.result(Cls.create_intent), key=..., within=...)

    @pivot(external=True, when=has_total)
    def capture(self) -> Charge:
        return api.capture(self.result(Cls.authorize), key=..., within=...)

    @capture.check
    def captured(self) -> Charge | None:
        return api.settle_capture(self.result(Cls.authorize), key=..., within=...)

    @retriable(db="payment", when=has_total)
    def record_capture(self) -> None:
        api.record_capture(self.result(Cls.capture))

A bank transfer has `create_transfer_intent` in place of `create_intent`, `bank_details` and a wait
for `Transfer`s in place of `authorize`, and `collect` with `settle_collection` as its pivot.

`key` is always `self.idempotency_key`, and `within` is `self.context.time_left`: the calls then
end before the step's timeout. A total of zero must skip every step, as the gateway refuses it.

A call raises `Rejected` for a refusal, `TryAgain` when the gateway did not start on it, and
`InDoubt` when it may have taken effect. Only a cancel is ever repeated under a new key.
"""

from payment.cards import TEST_CARD, authorize, capture, create_intent, settle_capture, void
from payment.client import InDoubt
from payment.ledger import gateway_ledger
from payment.records import (
    charge_for,
    payment_for,
    payment_records,
    record_cancellation,
    record_capture,
    record_intent,
    record_refund,
)
from payment.refunds import await_refund, refund, send_back
from payment.signals import dispute_changed, refund_failed, transfer_received
from payment.transfers import bank_details, collect, create_transfer_intent, settle_collection
from payment.values import (
    BankDetails,
    Charge,
    Dispute,
    Hold,
    Intent,
    LedgerEntry,
    PaymentRecord,
    Refund,
    Transfer,
)

__all__ = [
    "TEST_CARD",
    "BankDetails",
    "Charge",
    "Dispute",
    "Hold",
    "InDoubt",
    "Intent",
    "LedgerEntry",
    "PaymentRecord",
    "Refund",
    "Transfer",
    "authorize",
    "await_refund",
    "bank_details",
    "capture",
    "charge_for",
    "collect",
    "create_intent",
    "create_transfer_intent",
    "dispute_changed",
    "gateway_ledger",
    "payment_for",
    "payment_records",
    "record_cancellation",
    "record_capture",
    "record_intent",
    "record_refund",
    "refund",
    "refund_failed",
    "send_back",
    "settle_capture",
    "settle_collection",
    "transfer_received",
    "void",
]
