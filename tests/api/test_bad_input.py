"""Bad input is refused at `start`, clearly and before anything is written."""

import itertools
import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from orchestrator import InvalidInput
from orchestrator.models import Notice, SagaRun
from tests.api.tools import saga_taking
from tests.lab.models import Effect

pytestmark = pytest.mark.django_db
MIB = 1024 * 1024


@dataclass
class Line:
    sku: str
    count: int


@dataclass
class Order:
    lines: list[Line]
    total: Decimal = Decimal(1)
    weight: float = 1.0
    discount: float | None = None
    extra: Any = field(default=None)


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def cyclic():
    value = []
    value.append(value)
    return value


BAD_INPUTS = {
    "none": (lambda: None, "Expected `object`, got `null`"),
    "wrong shape": (lambda: [1], "Expected `object`, got `array`"),
    "another class": (lambda: Line("a", 1), "missing required field `lines`"),
    "missing field": (lambda: {"lines": [{"sku": "a"}]}, "`count` - at `$.lines[0]`"),
    "extra field": (lambda: {"lines": [], "totl": 1}, "`$.totl` is not in the annotation"),
    "deep extra field": (
        lambda: {"lines": [{"sku": "a", "count": 1, "size": 9}]},
        "`$.lines.0.size` is not in the annotation",
    ),
    "text for a number": (lambda: Order([Line("a", "1")]), "`$.lines[0].count`"),
    "bool for a number": (lambda: Order([Line("a", True)]), "got `bool`"),
    "fraction for a count": (lambda: Order([Line("a", 1.5)]), "got `float`"),
    "nan": (lambda: Order([], weight=float("nan")), "`$.weight` is nan"),
    "optional nan": (lambda: Order([], discount=float("nan")), "`$.discount` is nan"),
    "infinity": (lambda: Order([], weight=float("-inf")), "`$.weight` is -inf"),
    "untyped infinity": (lambda: Order([], extra=[float("inf")]), "`$.extra.0` is inf"),
    "decimal nan": (lambda: Order([], Decimal("NaN")), "`$.total` is NaN"),
    "signalling nan": (lambda: Order([], Decimal("sNaN")), "`$.total` is sNaN"),
    "decimal infinity": (lambda: Order([], Decimal("Infinity")), "must be finite"),
    "infinity as text": (lambda: {"lines": [], "total": "inf"}, "must be finite"),
    "nul": (lambda: Order([Line("a\x00", 1)]), "`$.lines.0.sku` holds a NUL"),
    "nul in a key": (lambda: Order([], extra={"\x00": 1}), "holds a NUL"),
    "lone surrogate": (lambda: Order([Line("\ud800", 1)]), "lone surrogate"),
    "model instance": (lambda: Order([], extra=Effect()), "pass its id"),
    "endless iterator": (lambda: Order(itertools.repeat(Line("a", 1))), "Make it a list"),
    "too large": (lambda: Order([], extra="x" * 2 * MIB), "MAX_PAYLOAD_BYTES'] is 2,097,152"),
    "too many": (lambda: Order([], extra=[0] * 2_000_000), "MAX_PAYLOAD_BYTES"),
    "too deep": (lambda: Order([], extra=nested(100)), "nested more than 100 deep"),
    "far too deep": (lambda: Order([], extra=nested(50_000)), "nested more than 100 deep"),
    "cyclic": (lambda: Order([], extra=cyclic()), "nested more than 100 deep"),
    "endless digits": (lambda: Order([Line("a", 10**5000)]), "4300 digits"),
    "huge extra field": (lambda: {"lines": [], "x" * MIB: 1}, "`$.xxx"),
}


@pytest.mark.parametrize("case", BAD_INPUTS)
def test_a_bad_input(case):
    make, reason = BAD_INPUTS[case]
    saga, value, began = saga_taking(Order), make(), time.process_time()

    with CaptureQueriesContext(connection) as statements, pytest.raises(InvalidInput) as refusal:
        saga.start(value, key="k")

    assert time.process_time() - began < 1
    assert str(refusal.value).startswith("The input of taking ")
    assert reason in str(refusal.value)
    assert len(str(refusal.value)) < 600
    assert len(statements) == 0


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        ("", "is empty"),
        (" \t\n", "is empty"),
        (None, "must be a str, not NoneType"),
        (42, "must be a str, not int"),
        (b"k", "must be a str, not bytes"),
        ("k\x00", "NUL"),
        pytest.param("\udc80", "surrogate", id="surrogate"),
        pytest.param("k" * 256, "the limit is 255", id="long"),
    ],
)
def test_a_bad_key(key, reason):
    saga = saga_taking(Order)

    with pytest.raises(InvalidInput, match=f"^The key .*{reason}"):
        saga.start(Order([]), key=key)
    with pytest.raises(InvalidInput, match=reason):
        saga.get(key=key)
    assert not SagaRun.objects.exists()


@pytest.mark.parametrize("reason", [None, "\x00", "x" * 2001], ids=["none", "nul", "long"])
def test_a_bad_reason_to_cancel(reason):
    run = saga_taking(Order).start(Order([]), key="k")

    with pytest.raises(InvalidInput, match=r"^The reason"):
        run.cancel(reason=reason)
    assert not Notice.objects.exists()


@pytest.mark.parametrize(
    "extra",
    ["x" * MIB, nested(99), "[" * 500, '\\u0000 "NaN" null %s'],
    ids=["a mebibyte", "the deepest", "brackets in text", "text that only looks bad"],
)
def test_what_is_within_the_limits_is_stored_whole(extra):
    saga = saga_taking(Order)

    saga.start(Order([], extra=extra), key="k")

    assert not saga.start(Order([], extra=extra), key="k").created


def test_the_size_limit_is_a_setting_and_counts_bytes(settings):
    settings.SAGAS = {"MAX_PAYLOAD_BYTES": 10}
    saga = saga_taking(str)

    assert saga.start("é" * 4, key="fits").created
    with pytest.raises(ValueError, match="takes 12 bytes"):
        saga.start("é" * 5, key="does not")
