"""What the payment service returns. Money is whole pence, and nothing here is secret."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Intent:
    """A payment that the gateway knows of. It holds no money until it is authorized."""

    id: str
    order: str
    pence: int


@dataclass(frozen=True, kw_only=True)
class Hold:
    intent_id: str
    pence: int


@dataclass(frozen=True, kw_only=True)
class Charge:
    intent_id: str
    pence: int


@dataclass(frozen=True, kw_only=True)
class Refund:
    id: str
    intent_id: str
    pence: int
    pending: bool


@dataclass(frozen=True, kw_only=True)
class LedgerEntry:
    """One intent as the gateway sees it. `order` is empty if this service did not create it."""

    intent_id: str
    order: str
    status: str
    pence: int
    held_pence: int
    captured_pence: int
    refunded_pence: int


@dataclass(frozen=True, kw_only=True)
class PaymentRecord:
    """One intent as this service's own database sees it: "open", "captured" or "cancelled"."""

    intent_id: str
    order: str
    status: str
    pence: int
    captured_pence: int
    refunded_pence: int
