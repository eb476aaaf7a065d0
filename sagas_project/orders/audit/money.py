"""The gateway's ledger against the payment service's rows, and against the orders."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from payment.api import LedgerEntry, PaymentRecord
from sagas_project.orders.audit.orders import Orders, standing, was_sold
from sagas_project.orders.audit.report import Violation
from sagas_project.orders.models import Chargeback, ManualRefund, Order

BOUNCED = ManualRefund.Reason.TRANSFER_BOUNCED

Faults = Iterator[tuple[str, str]]
"""The kind and detail of each violation."""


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
        if entry.captured_pence or entry.received_pence:
            detail = f"not recorded, but the gateway has {_terms(entry)}"
            yield Violation("payment_record", f"payment {entry.intent_id}", detail)


def check_charges(orders: Orders, ledger: Sequence[LedgerEntry]) -> Iterator[Violation]:
    charges = defaultdict(list)
    for entry in ledger:
        if entry.held_pence:
            detail = f"{entry.held_pence}p is still held under {entry.intent_id}"
            yield Violation("hold_left", f"order {entry.order}", detail)
        # An undone checkout may have refunded its charge. A sale's refunds are checked below.
        undone = 0 if was_sold(orders, entry.order) else entry.refunded_pence
        if charged := entry.captured_pence - undone:
            charges[entry.order].append(charged)
    for number in sorted({*orders, *charges}):
        due = orders[number].total_pence if was_sold(orders, number) else 0
        if charges[number] != ([due] if due else []):
            found = " and ".join(f"{pence}p" for pence in charges[number]) or "nothing"
            detail = f"it is {standing(orders, number)} and owes {due}p, but was charged {found}"
            yield Violation("amount_charged", f"order {number}", detail)


def check_repayments(orders: Orders, ledger: Sequence[LedgerEntry]) -> Iterator[Violation]:
    """Each customer has had back what they were credited, and any money sent in vain: once."""
    entries, manual, chargebacks = defaultdict(list), defaultdict(list), defaultdict(list)
    for entry in ledger:
        entries[entry.order].append(entry)
    for refund in ManualRefund.objects.all():
        manual[refund.order_id].append(refund)
    for chargeback in Chargeback.objects.all():
        chargebacks[chargeback.order_id].append(chargeback)
    for number, order in orders.items():
        by_hand, cases = manual[order.pk], chargebacks[order.pk]
        faults = [
            *_check_manual_refunds(by_hand),
            *_check_transfers(entries[number], by_hand),
            *_check_chargebacks(entries[number], cases),
        ]
        if was_sold(orders, number):
            faults += _check_refunds(order, entries[number], by_hand, cases)
        yield from (Violation(kind, f"order {number}", detail) for kind, detail in faults)


def _check_manual_refunds(manual: list[ManualRefund]) -> Faults:
    if unpaid := sum(each.pence for each in manual if not each.paid_at):
        yield "manual_refund_unpaid", f"{unpaid}p is waiting to be paid by hand"


def _check_transfers(entries: list[LedgerEntry], manual: list[ManualRefund]) -> Faults:
    left = sum(each.unapplied_pence for each in entries)
    by_hand = sum(each.pence for each in manual if each.reason == BOUNCED)
    if left != by_hand:
        yield "transfer_left", f"{left}p was neither collected nor sent back; by hand: {by_hand}p"


def _check_chargebacks(entries: list[LedgerEntry], cases: list[Chargeback]) -> Faults:
    taken, lost = sum(e.disputed_pence for e in entries), sum(c.lost_pence for c in cases)
    if any(each.open_disputes for each in entries):
        yield "chargeback_open", f"the gateway has an open dispute, and holds back {taken}p"
    elif taken != lost:
        yield "chargeback_record", f"disputes took {taken}p, but {lost}p is recorded as lost"


def _check_refunds(
    order: Order, entries: list[LedgerEntry], manual: list[ManualRefund], cases: list[Chargeback]
) -> Faults:
    manual = [each for each in manual if each.reason != BOUNCED]
    refunded = sum(e.refunded_pence for e in entries) + sum(each.pence for each in manual)
    taken, credited = sum(each.disputed_pence for each in entries), order.credited_pence
    detail = f"it was credited {credited}p; {refunded}p was refunded and disputes took {taken}p"
    if not credited - taken <= refunded <= credited:
        yield "amount_refunded", detail
    # The gateway refunds nothing once a dispute is open, so only a payment by hand can follow one.
    elif refunded + taken > credited and any(
        case.lost_pence and (each.paid_at is None or each.paid_at > case.opened_at)
        for case in cases
        for each in manual
    ):
        yield "paid_back_twice", detail


def _terms(payment: PaymentRecord | LedgerEntry) -> str:
    return (
        f"{payment.pence}p for order {payment.order!r} ({payment.captured_pence}p captured, "
        f"{payment.refunded_pence}p refunded, {payment.disputed_pence}p disputed, "
        f"{payment.received_pence}p transferred, {payment.returned_pence}p sent back)"
    )
