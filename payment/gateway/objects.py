"""The objects in the account. Their fields are named as in Stripe's API."""

import secrets
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Generic, Literal, Protocol, TypeVar

from payment.gateway.params import OnIntent, Page
from payment.gateway.replies import Json, missing

MovementKind = Literal[
    "hold",
    "release",
    "capture",
    "refund",
    "refund_failed",
    "transfer",
    "collect",
    "send_back",
    "send_back_failed",
    "dispute",
    "dispute_reversed",
]


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


@dataclass(frozen=True)
class Movement:
    """A line in the ledger. `order` is from the metadata. A change to a balance has no intent."""

    kind: MovementKind
    intent_id: str
    order: str
    pence: int


@dataclass(kw_only=True)
class Refund:
    id: str = field(default_factory=lambda: new_id("re"))
    created: int
    payment_intent: str | None
    customer: str | None
    amount: int
    status: str
    failure_reason: str | None = None
    metadata: dict[str, str]

    def render(self) -> Json:
        return {**vars(self), "object": "refund", "currency": "gbp"}


@dataclass(kw_only=True)
class Intent:
    id: str = field(default_factory=lambda: new_id("pi"))
    client_secret: str = field(default_factory=lambda: new_id("pi_secret"))
    created: int
    amount: int
    capture_method: str
    status: str
    payment_method: str | None
    metadata: dict[str, str]
    customer: str | None = None
    charged_back: bool = False
    amount_capturable: int = 0
    amount_received: int = 0
    cancellation_reason: str | None = None
    last_payment_error: Json | None = None
    latest_charge: Json | None = None

    def render(self, params: OnIntent | None = None) -> Json:
        content = {**vars(self), "object": "payment_intent", "currency": "gbp", "livemode": False}
        del content["charged_back"]
        if self.latest_charge and not (params and params.expand):
            content["latest_charge"] = self.latest_charge["id"]
        return content


@dataclass(kw_only=True)
class Dispute:
    id: str = field(default_factory=lambda: new_id("du"))
    created: int
    payment_intent: str
    amount: int
    reason: str
    status: str = "needs_response"
    is_charge_refundable: bool = False
    balance_transactions: list[Json] = field(default_factory=list)

    def render(self) -> Json:
        return {**vars(self), "object": "dispute", "currency": "gbp"}


@dataclass(kw_only=True)
class BalanceChange:
    id: str = field(default_factory=lambda: new_id("ccsbtxn"))
    created: int
    customer: str
    type: str
    net_amount: int
    ending_balance: int
    funded: Json | None

    def render(self) -> Json:
        return {**vars(self), "object": "customer_cash_balance_transaction", "currency": "gbp"}


@dataclass(kw_only=True)
class Customer:
    id: str = field(default_factory=lambda: new_id("cus"))
    created: int
    email: str | None
    metadata: dict[str, str]
    account_number: str = ""
    available: int = 0
    intents: list[Intent] = field(default_factory=list)
    changes: "Table[BalanceChange]" = field(
        default_factory=lambda: Table("cash_balance_transaction")
    )

    @property
    def order(self) -> str:
        return self.metadata.get("order", "")

    def render(self) -> Json:
        shown = {name: getattr(self, name) for name in ("id", "created", "email", "metadata")}
        return {**shown, "object": "customer"}


class Stored(Protocol):
    id: str
    created: int

    def render(self) -> Json: ...


Item = TypeVar("Item", bound=Stored)


class Table(Generic[Item]):
    """Objects of one kind, in the order of their creation."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self.items: list[Item] = []
        self._places: dict[str, int] = {}

    def add(self, item: Item) -> None:
        self._places[item.id] = len(self.items)
        self.items.append(item)

    def find(self, id: str) -> Item | None:
        return self.items[self._places[id]] if id in self._places else None

    def get(self, id: str, *, param: str = "id") -> Item:
        if (item := self.find(id)) is None:
            raise missing(self._kind, id, param=param, status=404 if param == "id" else 400)
        return item

    def place(self, id: str) -> int:
        return self._places[id]

    def page(self, page: Page, *, since: int = 0) -> Json:
        """Newest first, as Stripe lists them."""
        end = len(self.items)
        if page.starting_after is not None:
            end = self._places[self.get(page.starting_after, param="starting_after").id]
        first = bisect_left(self.items, since, key=lambda item: item.created)
        start = max(first, end - page.limit)
        return {
            "object": "list",
            "url": f"/v1/{self._kind}s",
            "has_more": start > first,
            "data": [item.render() for item in reversed(self.items[start:end])],
        }
