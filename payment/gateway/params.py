"""The parameters of each operation. Those that the stand-in does not act on are refused."""

import re
from typing import Annotated, Literal, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from payment.gateway.cards import CARDS
from payment.gateway.replies import ApiError, Json, missing

MINIMUM_PENCE = 30
MAXIMUM_PENCE = 99_999_999

Metadata = Annotated[
    dict[Annotated[str, Field(max_length=40)], Annotated[str, Field(max_length=500)]],
    Field(max_length=50),
]


class Params(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class OnIntent(Params):
    expand: list[Literal["latest_charge"]] = []


class Confirm(OnIntent):
    payment_method: str | None = None
    error_on_requires_action: bool = False

    @model_validator(mode="after")
    def _known_card(self) -> "Confirm":
        if self.payment_method is not None and self.payment_method not in CARDS:
            raise missing("PaymentMethod", self.payment_method, param="payment_method")
        return self


class Create(Confirm):
    amount: PositiveInt
    currency: Literal["gbp"]
    capture_method: Literal["automatic", "manual"] = "automatic"
    allowed_payment_method_types: list[Literal["card"]] = ["card"]
    confirm: bool = False
    metadata: Metadata = {}

    @model_validator(mode="after")
    def _chargeable(self) -> "Create":
        if self.amount < MINIMUM_PENCE:
            message = "Amount must be at least £0.30 gbp"
            raise ApiError(400, message, code="amount_too_small", param="amount")
        if self.amount > MAXIMUM_PENCE:
            message = "Amount must be no more than £999,999.99"
            raise ApiError(400, message, code="amount_too_large", param="amount")
        if self.confirm and self.payment_method is None:
            message = "confirm=true needs a payment_method."
            raise ApiError(400, message, code="parameter_missing", param="payment_method")
        return self


class Capture(OnIntent):
    amount_to_capture: PositiveInt | None = None


class Cancel(OnIntent):
    cancellation_reason: (
        Literal["abandoned", "duplicate", "fraudulent", "requested_by_customer"] | None
    ) = None


class CreateRefund(Params):
    payment_intent: str
    amount: PositiveInt | None = None
    metadata: Metadata = {}


class Page(Params):
    limit: Annotated[int, Field(ge=1, le=100)] = 10
    starting_after: str | None = None


class RefundPage(Page):
    payment_intent: str | None = None


P = TypeVar("P", bound=Params)

_NESTED = re.compile(r"(\w+)\[([^\[\]]*)\]")
_CODES = {"missing": "parameter_missing", "extra_forbidden": "parameter_unknown"}


def parse(shape: type[P], form: bytes) -> P:
    try:
        pairs = parse_qsl(form.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise ApiError(400, "The parameters are not valid UTF-8.") from None
    try:
        return shape.model_validate(_nest(pairs))
    except ValidationError as error:
        fault = error.errors()[0]
        param = str(fault["loc"][0])
        code = _CODES.get(fault["type"])
        raise ApiError(400, f"{param}: {fault['msg']}", code=code, param=param) from None


def _nest(pairs: list[tuple[str, str]]) -> Json:
    """Reads `metadata[order]=1` as a mapping, and any other `name[0]=x` as a list."""
    plain: Json = {}
    metadata: dict[str, str] = {}
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        if (nested := _NESTED.fullmatch(name)) is None:
            plain[name] = value
        elif nested[1] == "metadata":
            metadata[nested[2]] = value
        else:
            lists.setdefault(nested[1], []).append(value)
    return ({"metadata": metadata} if metadata else {}) | lists | plain
