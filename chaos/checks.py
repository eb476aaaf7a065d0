"""The journal and the gateway's movements against the services' rows. It asks the engine nothing.

The shop's audit compares sums. These checks count, so an effect that happened twice shows even
if it was then undone.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from chaos.findings import Finding
from chaos.journal import Journal
from chaos.load import REFUSALS, Load, number_of
from payment.gateway.objects import Movement

# No fault explains these, unless the order's own story calls for one.
BUSINESS_REFUSALS = {*REFUSALS.values(), "not_open"}
_TWICE = {"hold": "held_twice", "capture": "charged_twice", "refund": "refunded_twice"}
_ADJUSTMENTS = {"cancellation": "cancellation", "return": "return", "parcel": "return"}


def check_accepted(
    journal: Journal, load: Load, orders: Mapping[str, tuple[str, str]]
) -> Iterator[Finding]:
    """`orders` has each order's status and rejection code."""
    for index in range(journal.accepted):
        number, story = number_of(index), load.story(index)
        if number not in orders:
            yield Finding("order_lost", f"order {number}", "it was accepted, and has no row")
            continue
        (status, code), refusal = orders[number], REFUSALS.get(story)
        if (refusal and status == "confirmed") or code in BUSINESS_REFUSALS - {refusal}:
            detail = f"it was to be {story}, but is {status} {code}".rstrip()
            yield Finding("wrong_outcome", f"order {number}", detail)
    for number in sorted(orders.keys() - set(map(number_of, range(journal.offered)))):
        yield Finding("order_invented", f"order {number}", "it was never placed")


def check_requests(journal: Journal, adjustments: Iterable[tuple[str, str]]) -> Iterator[Finding]:
    """`adjustments` has the order number and the kind of each."""
    found = set(adjustments)
    for index, request in journal.requests.items():
        if (kind := _ADJUSTMENTS.get(request)) and (number_of(index), kind) not in found:
            detail = f"its {kind} was accepted, and has no row"
            yield Finding("request_lost", f"order {number_of(index)}", detail)


def check_movements(ledger: Sequence[Movement]) -> Iterator[Finding]:
    """No order in the load is held, charged or refunded more than once."""
    for movement, kind in _TWICE.items():
        yield from check_once(kind, (each.order for each in ledger if each.kind == movement))


def check_once(kind: str, numbers: Iterable[str]) -> Iterator[Finding]:
    for number, times in Counter(numbers).items():
        if times > 1:
            yield Finding(kind, f"order {number}", f"it happened {times} times")
