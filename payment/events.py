"""The parts of Stripe's events that the service reads. Other fields are passed over."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field, PlainValidator, TypeAdapter, ValidationError

_SECONDS: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(strict=True, ge=0, lt=2**37)])

Id = Annotated[str, Field(pattern=r"^[!-~]{1,255}$")]
Pence = Annotated[int, Field(strict=True, gt=-(10**15), lt=10**15)]
Moment = Annotated[
    datetime, PlainValidator(lambda raw: datetime.fromtimestamp(_SECONDS.validate_python(raw), UTC))
]
# Postgres cannot store a NUL, and money must not be turned away for what its sender typed.
Text = Annotated[str, AfterValidator(lambda text: text.replace("\0", "\N{REPLACEMENT CHARACTER}"))]


class Data(BaseModel):
    object: dict[str, Any]


class Event(BaseModel):
    id: Id
    type: Id
    created: Moment
    data: Data


class Refund(BaseModel):
    id: Id
    amount: Annotated[Pence, Field(ge=0)]
    status: Id | None = None
    payment_intent: Id | None = None
    customer: Id | None = None
    failure_reason: Text | None = None


class Adjustment(BaseModel):
    amount: Pence


class Dispute(BaseModel):
    id: Id
    amount: Annotated[Pence, Field(ge=0)]
    status: Id
    reason: Text
    payment_intent: Id | None = None
    balance_transactions: list[Adjustment]


class Sender(BaseModel):
    reference: Text | None = None


class Funded(BaseModel):
    bank_transfer: Sender


class BalanceChange(BaseModel):
    id: Id
    type: Id
    created: Moment
    customer: Id
    currency: Id
    net_amount: Pence
    funded: Funded | None = None


class Malformed(ValueError):
    """The message names the field, and quotes none of the event."""


Shape = TypeVar("Shape", bound=BaseModel)


def read(shape: type[Shape], content: bytes | dict[str, Any]) -> Shape:
    try:
        if isinstance(content, bytes):
            return shape.model_validate_json(content)
        return shape.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, [shape.__name__, *fault["loc"]]))
        raise Malformed(f"{where}: {fault['msg']}") from None
