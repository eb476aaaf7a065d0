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


class Funding(Params):
    funding_type: Literal["bank_transfer"]
    bank_transfer: dict[Literal["type"], Literal["gb_bank_transfer"]]


class Instructions(Funding):
    currency: Literal["gbp"]


class CreateCustomer(Params):
    email: str | None = None
    cash_balance: dict[
        Literal["settings"], dict[Literal["reconciliation_mode"], Literal["automatic"]]
    ] = {}
    metadata: Metadata = {}


class OnIntent(Params):
    expand: list[Literal["latest_charge"]] = []


class Confirm(OnIntent):
    payment_method: str | None = None
    error_on_requires_action: bool = False
    payment_method_data: dict[Literal["type"], Literal["customer_balance"]] = {}
    payment_method_options: dict[Literal["customer_balance"], Funding] = {}

    @model_validator(mode="after")
    def _known_card(self) -> "Confirm":
        if self.payment_method is not None and self.payment_method not in CARDS:
            raise missing("PaymentMethod", self.payment_method, param="payment_method")
        return self


class Create(Confirm):
    amount: PositiveInt
    currency: Literal["gbp"]
    capture_method: Literal["automatic", "manual"] = "automatic"
    allowed_payment_method_types: list[Literal["card", "customer_balance"]] = ["card"]
    customer: str | None = None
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
        if ("customer_balance" in self.allowed_payment_method_types) != bool(self.customer):
            raise ApiError(400, "A customer goes with customer_balance.", param="customer")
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
    payment_intent: str | None = None
    origin: Literal["customer_balance"] | None = None
    customer: str | None = None
    currency: Literal["gbp"] | None = None
    amount: PositiveInt | None = None
    metadata: Metadata = {}

    @model_validator(mode="after")
    def _one_source(self) -> "CreateRefund":
        if (self.origin and self.payment_intent) or (self.customer and not self.origin):
            raise ApiError(400, "Refund either a payment or a balance.", param="origin")
        for name in ("customer", "currency", "amount") if self.origin else ("payment_intent",):
            if getattr(self, name) is None:
                raise ApiError(400, f"{name} is required.", code="parameter_missing", param=name)
        return self


class Page(Params):
    limit: Annotated[int, Field(ge=1, le=100)] = 10
    starting_after: str | None = None


class RefundPage(Page):
    payment_intent: str | None = None
    created: dict[Literal["gte"], int] = {}


P = TypeVar("P", bound=Params)

_NESTED = re.compile(r"(\w+)((?:\[[^\[\]]*\]){1,3})")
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
    """Reads `name[0]=x` as a list, and `metadata[0]=x` or `name[key][key]=x` as mappings."""
    plain: Json = {}
    mappings: Json = {}
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        if (nested := _NESTED.fullmatch(name)) is None:
            plain[name] = value
            continue
        path = [nested[1], *nested[2][1:-1].split("][")]
        last = path.pop()
        if path != ["metadata"] and (not last or last.isdecimal()):
            lists.setdefault(nested[1], []).append(value)
            continue
        holder = mappings
        for key in path:
            if not isinstance(holder := holder.setdefault(key, {}), dict):
                raise ApiError(400, f"{name} is inside a plain value.", param=nested[1])
        holder[last] = value
    return mappings | lists | plain
