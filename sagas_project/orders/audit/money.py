"""The gateway's ledger against the payment service's rows, and against the orders."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from payment.api import LedgerEntry, PaymentRecord
from sagas_project.orders.audit.orders import Orders, is_confirmed, standing
from sagas_project.orders.audit.report import Violation


def check_payments(
    records: Sequence[PaymentRecord], ledger: Sequence[LedgerEntry]
) -> Iterator[Violation]:
    entries = {entry.intent_id: entry for entry in ledger}
    for record in records:
        subject = f"payment {record.intent_id}"
        if record.status == "open":
            yield Violation("payment_unfinished", subject, f"still open for order {record.order}")
        entry = entries.pop(record.intent_id, None)
        if entry is None:
            yield Violation("payment_record", subject, "the gateway does not know it")
        elif _terms(record) != _terms(entry):
            detail = f"recorded as {_terms(record)}, but the gateway has {_terms(entry)}"
            yield Violation("payment_record", subject, detail)
    # An intent whose reply was lost has no row. That is harmless until money moves under it.
    for entry in entries.values():
        if entry.captured_pence:
            detail = f"not recorded, but the gateway has {_terms(entry)}"
            yield Violation("payment_record", f"payment {entry.intent_id}", detail)


def check_charges(orders: Orders, ledger: Sequence[LedgerEntry]) -> Iterator[Violation]:
    charges = defaultdict(list)
    for entry in ledger:
        if entry.held_pence:
            detail = f"{entry.held_pence}p is still held under {entry.intent_id}"
            yield Violation("hold_left", f"order {entry.order}", detail)
        if kept := entry.captured_pence - entry.refunded_pence:
            charges[entry.order].append(kept)
    for number in sorted({*orders, *charges}):
        due = orders[number].total_pence if is_confirmed(orders, number) else 0
        if charges[number] != ([due] if due else []):
            charged = " and ".join(f"{pence}p" for pence in charges[number]) or "nothing"
            detail = f"it is {standing(orders, number)} and owes {due}p, but was charged {charged}"
            yield Violation("amount_charged", f"order {number}", detail)


def _terms(payment: PaymentRecord | LedgerEntry) -> str:
    return (
        f"{payment.pence}p for order {payment.order!r} "
        f"({payment.captured_pence}p captured, {payment.refunded_pence}p refunded)"
    )
