"""From a request to a cart. Pydantic checks the shape, and the cart its own rules."""

import base64
import hashlib
import re
from dataclasses import replace
from decimal import Decimal
from typing import Annotated, Any, TypeVar

from django.http import HttpRequest
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sagas_project.api.errors import Refusal, invalid
from sagas_project.orders.cart import MAX_LINES, Cart, InvalidCart, Line

MAX_BODY_BYTES = 2 * 1024 * 1024

_KEY = re.compile(r"[ -~]{1,255}")
_GOOD_LINE = Line("A", 1, Decimal(1))
_GOOD_CART = Cart("1", "France", (_GOOD_LINE,))

Part = TypeVar("Part", Line, Cart)


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class LineBody(Strict):
    code: str
    quantity: int
    # Text, because a JSON number passes through a float in most clients.
    unit_price: Annotated[str, Field(pattern=r"^-?[0-9]{1,12}(\.[0-9]{1,12})?$")]
    description: str = ""


class OrderBody(Strict):
    country: str
    customer: str = ""
    lines: Annotated[list[LineBody], Field(min_length=1, max_length=MAX_LINES, fail_fast=True)]


def read_cart(request: HttpRequest) -> Cart:
    number = _number(request.headers.get("Idempotency-Key", ""))
    body = _body(request)
    lines = tuple(
        _build(
            _GOOD_LINE, f"lines[{place}].", vars(line) | {"unit_price": Decimal(line.unit_price)}
        )
        for place, line in enumerate(body.lines)
    )
    return _build(_GOOD_CART, "", vars(body) | {"number": number, "lines": lines})


def _number(key: str) -> str:
    if not _KEY.fullmatch(key) or key.isspace():
        raise invalid("Idempotency-Key", "Send a key of 1 to 255 printable ASCII characters.")
    return "API-" + base64.b32encode(hashlib.sha256(key.encode()).digest()).decode()[:28]


def _body(request: HttpRequest) -> OrderBody:
    if request.content_type != "application/json":
        raise Refusal(415, "unsupported_type", "Content-Type", "Send application/json.")
    raw = request.read(MAX_BODY_BYTES + 1)
    if len(raw) > MAX_BODY_BYTES:
        raise Refusal(413, "too_large", "body", f"The limit is {MAX_BODY_BYTES:,} bytes.")
    try:
        return OrderBody.model_validate_json(raw)
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        path = "".join(f"[{at}]" if isinstance(at, int) else f".{at[:64]}" for at in fault["loc"])
        message = fault["msg"]
        if fault["type"] != "missing" and fault["loc"][2:] == ("unit_price",):
            message = 'Input should be pounds in a string, such as "2.55"'
        raise invalid(path[1:] or "body", message) from None


def _build(good: Part, path: str, fields: dict[str, Any]) -> Part:
    try:
        return replace(good, **fields)
    except InvalidCart:
        # The cart's errors are sentences. Trying each value alone tells which field is at fault.
        for name, value in fields.items():
            try:
                replace(good, **{name: value})
            except InvalidCart as error:
                raise invalid(path + name, str(error)) from None
        raise
