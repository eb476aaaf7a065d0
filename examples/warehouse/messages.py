"""What the warehouse hears and says. The shop has classes of its own for the same JSON."""

from dataclasses import dataclass

from pydantic import BaseModel, PositiveInt

from orchestrator import event


class Line(BaseModel):
    code: str
    quantity: PositiveInt


@dataclass(frozen=True)
class Reservation:
    parcel: int
    lines: list[Line]


@event("shop.goods.returned")
@dataclass(frozen=True)
class GoodsReturned:
    lines: list[Line]


@event("warehouse.goods.restocked")
@dataclass(frozen=True)
class GoodsRestocked:
    quantity: int


@event("warehouse.parcel.dispatched")
@dataclass(frozen=True)
class ParcelDispatched:
    parcel: int
