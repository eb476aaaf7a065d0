"""The objects in the account. Their fields are named as in Stripe's API."""

import secrets
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from payment.gateway.params import OnIntent, Page
from payment.gateway.replies import Json, missing

MovementKind = Literal["hold", "release", "capture", "refund", "refund_failed"]


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


@dataclass(frozen=True)
class Movement:
    """A line in the ledger. `order` is the intent's `metadata["order"]`."""

    kind: MovementKind
    intent_id: str
    order: str
    pence: int


@dataclass(kw_only=True)
class Refund:
    id: str = field(default_factory=lambda: new_id("re"))
    created: int
    payment_intent: str
    amount: int
    status: str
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
    amount_capturable: int = 0
    amount_received: int = 0
    cancellation_reason: str | None = None
    last_payment_error: Json | None = None
    latest_charge: Json | None = None

    def render(self, params: OnIntent | None = None) -> Json:
        content = {**vars(self), "object": "payment_intent", "currency": "gbp", "livemode": False}
        if self.latest_charge and not (params and params.expand):
            content["latest_charge"] = self.latest_charge["id"]
        return content


Item = TypeVar("Item", Intent, Refund)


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

    def page(self, page: Page) -> Json:
        """Newest first, as Stripe lists them."""
        end = len(self.items)
        if page.starting_after is not None:
            end = self._places[self.get(page.starting_after, param="starting_after").id]
        start = max(0, end - page.limit)
        return {
            "object": "list",
            "url": f"/v1/{self._kind}s",
            "has_more": start > 0,
            "data": [item.render() for item in reversed(self.items[start:end])],
        }
