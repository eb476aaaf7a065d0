"""The gateway's own books, read over its API."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import stripe

from payment.client import Gateway
from payment.values import LedgerEntry

Item = TypeVar("Item", stripe.PaymentIntent, stripe.Refund)

PAGE_SIZE = 100


def gateway_ledger() -> list[LedgerEntry]:
    """For the audit: every intent in the gateway's account, oldest first.

    An entry that holds and has captured nothing is harmless, and may have no `PaymentRecord`.
    Raises `TryAgain` if the gateway cannot be read.
    """
    gateway = Gateway()
    refunded: Counter[str] = Counter()
    for refund in refunds_of(gateway, None):
        refunded[str(refund.payment_intent)] += refund.amount
    intents = _pages(gateway, lambda client, page: client.v1.payment_intents.list(page))
    return [
        LedgerEntry(
            intent_id=intent.id,
            order=getattr(intent.metadata, "order", ""),
            status=intent.status,
            pence=intent.amount,
            held_pence=intent.amount_capturable,
            captured_pence=intent.amount_received,
            refunded_pence=refunded[intent.id],
        )
        for intent in intents
    ][::-1]


def refunds_of(
    gateway: Gateway, intent_id: str | None, *, failed_too: bool = False
) -> list[stripe.Refund]:
    """The refunds of one intent, or of all of them."""
    only = {} if intent_id is None else {"payment_intent": intent_id}
    refunds = _pages(gateway, lambda client, page: client.v1.refunds.list(page | only))
    return [each for each in refunds if failed_too or each.status not in ("failed", "canceled")]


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
