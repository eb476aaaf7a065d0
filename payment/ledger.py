"""The gateway's own books, read over its API."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, TypeVar

import stripe

from payment.client import Gateway
from payment.values import CLOSED_DISPUTE, FAILED_REFUND, LedgerEntry

Item = TypeVar(
    "Item",
    stripe.PaymentIntent,
    stripe.Refund,
    stripe.Dispute,
    stripe.CustomerCashBalanceTransaction,
)

PAGE_SIZE = 100


def gateway_ledger() -> list[LedgerEntry]:
    """For the audit: every intent in the gateway's account, oldest first.

    An entry that holds and has captured nothing is harmless, and may have no `PaymentRecord`.
    Raises `TryAgain` if the gateway cannot be read.
    """
    gateway = Gateway()
    refunds, disputes = defaultdict(list), defaultdict(list)
    for refund in refunds_of(gateway, None, failed_too=True):
        source = getattr(refund, "payment_intent", None) or getattr(refund, "customer", None)
        refunds[str(source)].append(refund)
    for dispute in _pages(gateway, lambda client, page: client.v1.disputes.list(page)):
        disputes[str(dispute.payment_intent)].append(dispute)

    entries = []
    for intent in _pages(gateway, lambda client, page: client.v1.payment_intents.list(page)):
        account = getattr(intent, "customer", None)
        refunded, returned = refunds[intent.id], refunds[account] if account else []
        both, disputed = refunded + returned, disputes[intent.id]
        entries.append(
            LedgerEntry(
                intent_id=intent.id,
                order=getattr(intent.metadata, "order", ""),
                status=intent.status,
                pence=intent.amount,
                held_pence=intent.amount_capturable,
                captured_pence=intent.amount_received,
                refunded_pence=_total_except(refunded, *FAILED_REFUND),
                by_transfer=bool(account),
                received_pence=_received(gateway, account) if account else 0,
                returned_pence=_total_except(returned, *FAILED_REFUND),
                pending_refund_pence=_total_except(both, "succeeded", *FAILED_REFUND),
                failed_refund_pence=sum(r.amount for r in both if r.status in FAILED_REFUND),
                disputed_pence=-sum(t.amount for d in disputed for t in d.balance_transactions),
                open_disputes=sum(each.status not in CLOSED_DISPUTE for each in disputed),
            )
        )
    return entries[::-1]


def refunds_of(
    gateway: Gateway, intent_id: str | None, *, failed_too: bool = False
) -> list[stripe.Refund]:
    """The refunds of one intent, or all refunds."""
    only = {} if intent_id is None else {"payment_intent": intent_id}
    refunds = _pages(gateway, lambda client, page: client.v1.refunds.list(page | only))
    return [each for each in refunds if failed_too or each.status not in FAILED_REFUND]


def refunds_since(gateway: Gateway, moment: datetime) -> Iterator[stripe.Refund]:
    """Newest first. `moment` must come from the gateway's own clock."""
    since = {"created": {"gte": int(moment.timestamp())}}
    return _pages(gateway, lambda client, page: client.v1.refunds.list(page | since))


def _total_except(refunds: list[stripe.Refund], *statuses: str) -> int:
    return sum(each.amount for each in refunds if each.status not in statuses)


def _received(gateway: Gateway, account_id: str) -> int:
    changes = _pages(
        gateway,
        lambda client, page: client.v1.customers.cash_balance_transactions.list(account_id, page),
    )
    return sum(c.net_amount for c in changes if c.type == "funded" and c.currency == "gbp")


def _pages(
    gateway: Gateway, fetch: Callable[[stripe.StripeClient, Any], stripe.ListObject[Item]]
) -> Iterator[Item]:
    # The library's own paging would give every page the first one's timeout.
    params: dict[str, int | str] = {"limit": PAGE_SIZE}
    while True:
        page = gateway.read(lambda client: fetch(client, params))
        yield from page.data
        if not page.has_more:
            return
        params["starting_after"] = page.data[-1].id
