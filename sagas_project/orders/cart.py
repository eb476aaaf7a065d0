"""What a customer asks for, and what it comes to. Nothing here needs a database."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

MAX_LINES = 5_000
MAX_QUANTITY = 1_000_000
MAX_UNIT_PRICE = Decimal(1_000_000)
PRICE_PLACES = 4

FEE_CODES = frozenset(
    {"AMAZONFEE", "B", "BANK CHARGES", "C2", "C3", "CRUK", "D", "DOT", "M", "PADS", "POST", "S"}
)
FEE_PREFIXES = ("ADJUST", "GIFT_")

ORDER_NUMBER = re.compile(r"[A-Z0-9][A-Z0-9_/-]{0,31}")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class InvalidCart(ValueError):
    """The shop cannot take this order. The message names the value and the rule."""


@dataclass(frozen=True)
class Line:
    code: str
    quantity: int
    unit_price: Decimal
    description: str = ""

    def __post_init__(self) -> None:
        check_text("stock code", self.code.upper(), longest=32, required=True)
        check_text("description", self.description, longest=200)
        if not isinstance(self.quantity, int) or not 1 <= self.quantity <= MAX_QUANTITY:
            raise InvalidCart(f"the quantity {self.quantity} is not from 1 to {MAX_QUANTITY:,}")
        price = self.unit_price
        if not isinstance(price, Decimal) or not price.is_finite():
            raise InvalidCart(f"the unit price {price!r} is not a finite Decimal")
        if abs(price) > MAX_UNIT_PRICE:
            raise InvalidCart(f"the unit price {price} is beyond {MAX_UNIT_PRICE:,}")
        if price != round(price, PRICE_PLACES):
            raise InvalidCart(f"the unit price {price} has more than {PRICE_PLACES} decimal places")

    @property
    def is_fee(self) -> bool:
        """Postage, fees, vouchers and adjustments are charged but hold no stock."""
        code = self.code.upper()
        return code in FEE_CODES or code.startswith(FEE_PREFIXES)


@dataclass(frozen=True)
class Cart:
    number: str
    country: str
    lines: tuple[Line, ...]
    customer: str = ""

    def __post_init__(self) -> None:
        if not ORDER_NUMBER.fullmatch(self.number):
            raise InvalidCart(
                f"the order number {self.number[:40]!r} is not 1 to 32 capitals, digits or -_/"
            )
        check_text("country", self.country, longest=64, required=True)
        check_text("customer", self.customer, longest=32)
        if not 1 <= len(self.lines) <= MAX_LINES:
            raise InvalidCart(
                f"order {self.number} has {len(self.lines):,} lines, not 1 to {MAX_LINES:,}"
            )

    @property
    def total_pence(self) -> int:
        return sum_in_pence(line.quantity * line.unit_price for line in self.lines)

    @property
    def goods(self) -> dict[str, int]:
        """Units by stock code, without the fees."""
        units: Counter[str] = Counter()
        for line in self.lines:
            if not line.is_fee:
                units[line.code.upper()] += line.quantity
        return dict(sorted(units.items()))

    @property
    def fingerprint(self) -> str:
        """Equal for two carts that differ only in line order, letter case or descriptions."""
        lines = sorted(
            (line.code.upper(), line.quantity, int(line.unit_price.scaleb(PRICE_PLACES)))
            for line in self.lines
        )
        content = [self.number, self.country.casefold(), self.customer.casefold(), lines]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def sum_in_pence(amounts: Iterable[Decimal]) -> int:
    """The exact sum of amounts in pounds, rounded once to the nearest penny, halves upwards."""
    return int((sum(amounts, Decimal(0)) * 100).to_integral_value(ROUND_HALF_UP))


def check_text(name: str, text: str, *, longest: int, required: bool = False) -> None:
    if required and not text.strip():
        raise InvalidCart(f"the {name} is empty")
    if len(text) > longest:
        raise InvalidCart(f"the {name} {text[:20]!r}... is longer than {longest} characters")
    if CONTROL.search(text):
        raise InvalidCart(f"the {name} {text!r} holds a control character")


def pounds(pence: int) -> str:
    return f"£{Decimal(pence).scaleb(-2):,}"
