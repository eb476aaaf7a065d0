"""Which requests go wrong, and how. The caller holds the gateway's lock."""

import random
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

Kind = Literal[
    "down",
    "lost_request",
    "unavailable",
    "rate_limit",
    "unauthorized",
    "forbidden",
    "delay_before",
    "error_before",
    "processing",
    "error_after",
    "delay_after",
    "lost_reply",
]
Write = Literal[
    "create", "confirm", "capture", "cancel", "refund", "create_customer", "bank_details"
]
Operation = Literal[
    Write,
    "retrieve",
    "list",
    "retrieve_refund",
    "list_refunds",
    "list_disputes",
    "list_customers",
    "list_transfers",
]
Seconds = Annotated[float, Field(ge=0, le=3600)]


class Fault(BaseModel):
    """Strikes the next `times` matching requests, or all of them if that is None."""

    model_config = ConfigDict(extra="forbid")

    kind: Kind
    on: Operation | None = None
    order: str | None = None
    times: PositiveInt | None = 1
    seconds: Seconds = 1


class Faults:
    def __init__(
        self, rates: Mapping[Kind, float] | None = None, *, seed: int = 0, seconds: float = 1
    ) -> None:
        self._rates = dict(rates or {})
        self._random = random.Random(seed)
        self._seconds = seconds
        self._injected: list[Fault] = []
        self.struck: Counter[str] = Counter()

    def inject(self, fault: Fault) -> None:
        self._injected.append(fault)

    def clear(self) -> None:
        self._injected.clear()
        self._rates.clear()

    def draw(
        self, kind: Kind, operation: Operation, order: str | None, write: bool
    ) -> Fault | None:
        fault = self._take(kind, operation, order)
        # Rates spare reads, so that an audit can run against a gateway that is misbehaving.
        rate = self._rates.get(kind) if write else None
        if fault is None and rate and self._random.random() < rate:
            fault = Fault(kind=kind, seconds=self._seconds)
        if fault is not None:
            self.struck[kind] += 1
        return fault

    def _take(self, kind: Kind, operation: Operation, order: str | None) -> Fault | None:
        for place, fault in enumerate(self._injected):
            if (
                fault.kind == kind
                and fault.on in (None, operation)
                and fault.order in (None, order)
            ):
                if fault.times == 1:
                    del self._injected[place]
                elif fault.times is not None:
                    fault.times -= 1
                return fault
        return None
