"""The codec takes every ordinary value, and never loses anything in silence."""

import enum
import uuid
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar
from zoneinfo import ZoneInfo

import pydantic
import pytest
from django.db.models import TextChoices
from django.utils.safestring import mark_safe
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field, SecretBytes, SecretStr
from pydantic.alias_generators import to_camel

from orchestrator import InvalidInput
from orchestrator.authoring.codec import Codec, Json

T = TypeVar("T")
LONDON = ZoneInfo("Europe/London")
NOW = datetime(2024, 2, 29, 23, 59, 59, 999_999, tzinfo=UTC)


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Mixed(enum.Enum):
    WORD = "word"
    NUMBER = 2


class Size(TextChoices):
    SMALL = "s"


@dataclass(frozen=True)
class Line:
    sku: str
    price: Decimal = Decimal(0)


@dataclass(frozen=True)
class GiftLine(Line):
    pass


@dataclass
class Card:
    number: SecretStr


@dataclass
class Tree:
    children: list["Tree"]


@dataclass
class Counted:
    count: pydantic.PositiveInt


@dataclass
class Weighed:
    weight: float | None = field(compare=False)


@dataclass
class Entity:
    id: int
    details: Any

    def __eq__(self, other):
        return self.id == other.id


@dataclass
class Stamped:
    id: uuid.UUID = field(default_factory=uuid.uuid4)


class Address(TypedDict):
    street: str
    since: NotRequired[date]


class Point(NamedTuple):
    x: int
    y: Decimal


class Customer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)
    first_name: str
    password: SecretStr = SecretStr("")
    internal: int = Field(default=0, exclude=True)

    @pydantic.field_validator("first_name")
    @classmethod
    def tidy(cls, name):
        return name.strip()

    @pydantic.computed_field
    @cached_property
    def initial(self) -> str:
        return self.first_name[:1]


class Upload(BaseModel):
    model_config = ConfigDict(strict=True)
    content: bytes
    signature: SecretBytes
    at: datetime
    sizes: tuple[Decimal, ...]


class Account(BaseModel):
    owners: list[Customer]
    lines: dict[int, Line]
    site: pydantic.HttpUrl
    tags: set[Colour]


class Rounded(BaseModel):
    price: Annotated[Decimal, pydantic.PlainSerializer(lambda price: f"{price:.2f}")]


class Embedded(BaseModel):
    numbers: pydantic.Json[list[int]]


class Box(BaseModel, Generic[T]):
    content: T


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class InPence(BaseModel):
    amount: Annotated[int, pydantic.AfterValidator(lambda pounds: pounds * 100)]


class Private(BaseModel):
    _note: str = ""


@pydantic.dataclasses.dataclass
class Validated:
    count: int = Field(gt=0)


def noted():
    value = Private()
    value._note = "kept out of the fields"
    return value


def reloaded(annotation, value):
    # By another codec, as in another process.
    return Codec(annotation).load(Codec(annotation).dump(value, what="It"))


ADA = Customer(firstName="Ada", password="hunter2", internal=7)
ORDINARY = [
    (None, None),
    (int, -(10**400)),
    (float, 5e-324),
    (str, "é🙂\u2028\\u0000"),
    (bytes, b"\x00\xff"),
    (Decimal, Decimal("0.10")),
    (Decimal, Decimal("1E+40")),
    (datetime, NOW),
    (datetime, NOW.replace(tzinfo=None)),
    (timedelta, timedelta(days=-1, microseconds=1)),
    (Colour, Colour.RED),
    (Mixed, Mixed.NUMBER),
    (Size, Size.SMALL),
    (Path, Path("/tmp/é")),
    (Literal["a", "b"], "b"),
    (set[int], {1, 10**30}),
    (frozenset[Line], frozenset({Line("a"), Line("b")})),
    (deque[int], deque([1, 2])),
    (tuple[int, str], (1, "a")),
    (Sequence[Line], [Line("a")]),
    (Mapping[Colour, int], {Colour.RED: 1}),
    (dict[uuid.UUID, date], {uuid.UUID(int=1): date.max}),
    (dict[str, Any], {"z": [1, 2.5, None], "a": {"__type__": "decimal", "__value__": "1"}}),
    (Tree, Tree([Tree([])])),
    (Point, Point(1, Decimal(2))),
    (Address, {"street": "Mall", "since": date.min}),
    (Card, Card(SecretStr("4242"))),
    (Line | Card, Card(SecretStr("4242"))),
    (Counted, Counted(1)),
    (Validated, Validated(1)),
    (Customer | None, ADA),
    (Customer | Rounded, Rounded(price="1.005")),
    (Rounded, Rounded(price="1.005")),
    (Embedded, Embedded(numbers="[1, 2]")),
    (Box[int], Box[int](content=10**30)),
    (Open, Open(anything=[1])),
    (pydantic.RootModel[list[Decimal]], pydantic.RootModel[list[Decimal]](["1.0"])),
    (SecretBytes, SecretBytes(b"\xff")),
    (Upload, Upload(content=b"\xff\x00", signature=SecretBytes(b"\x80"), at=NOW, sizes=())),
    (Account, Account(owners=[ADA], lines={1: Line("a")}, site="https://a.test", tags={"red"})),
]


@pytest.mark.parametrize(("annotation", "value"), ORDINARY)
def test_an_ordinary_value_comes_back_as_it_was(annotation, value):
    loaded = reloaded(annotation, value)

    assert loaded == value
    assert type(loaded) is type(value)


def test_what_equality_overlooks_is_kept_too():
    assert str(reloaded(Decimal, Decimal("1.50"))) == "1.50"
    assert list(reloaded(dict[str, int], {"z": 1, "a": 2})) == ["z", "a"]
    assert reloaded(Customer, ADA).password.get_secret_value() == "hunter2"


@pytest.mark.parametrize("fold", [0, 1])
def test_a_time_in_a_zone_keeps_its_instant_and_offset(fold):
    twice_that_night = datetime(2024, 10, 27, 1, 30, fold=fold, tzinfo=LONDON)

    (loaded,) = reloaded(list[datetime], [twice_that_night])

    assert loaded.isoformat() == twice_that_night.isoformat()


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (Line, {"sku": "a", "price": "1.5"}, Line("a", Decimal("1.5"))),
        (Line, Line("a", 2), Line("a", Decimal(2))),
        (list[int], (1, 2), [1, 2]),
        (set[int], [2, 1], {1, 2}),
        (dict[int, Colour], {"1": "red"}, {1: Colour.RED}),
        (str, mark_safe("a"), "a"),
        (str, Size.SMALL, "s"),
        (Customer, {"firstName": " Ada "}, Customer(firstName="Ada")),
        (Card, {"number": "4242"}, Card(SecretStr("4242"))),
        (Box[int], Box(content=1), Box[int](content=1)),
    ],
)
def test_plain_data_is_parsed_into_its_annotation(annotation, value, expected):
    loaded = reloaded(annotation, value)

    assert loaded == expected
    assert type(loaded) is type(expected)


def test_a_generated_default_is_the_same_for_every_step():
    codec = Codec(Stamped)
    stored = codec.dump({}, what="It")

    assert codec.load(stored) == codec.load(stored)


@pytest.mark.parametrize(
    ("annotation", "value", "reason"),
    [
        (Any, Decimal(1), "Decimal at `$` would come back as str"),
        (Any, {"at": NOW}, "datetime at `$.at` would come back as str"),
        (Any, {1: "a"}, "int at `$` would come back as str"),
        (Any, {1}, "set at `$` would come back as list"),
        (Any, b"a", "bytes at `$` would come back as str"),
        (Any, Colour.RED, "Colour at `$` would come back as str"),
        (Any, Line("a"), "Line at `$` would come back as dict"),
        (set[Any], {Decimal(1)}, "would not come back the same"),
        (Box, Box(content=Decimal(1)), "`$.content` would come back as str"),
        (Line, GiftLine("a"), "GiftLine at `$` would come back as Line"),
        (Line | GiftLine, GiftLine("a"), "would come back as Line"),
        (float, 2**53 + 1, "int at `$` would come back as float"),
        (bytes, "abcd", "str at `$` would come back as bytes"),
        (set[int], [1, 1], "repeated members"),
        (dict[int, str], {1: "a", "1": "b"}, "`$.1`"),
        (dict[Point, int], {Point(1, Decimal(2)): 3}, "cannot be a dict's key"),
        (datetime, datetime(1800, 1, 1, tzinfo=LONDON), "would not come back the same"),
        (Address, {"street": "Mall", "town": "London"}, "`$.town` is not in the annotation"),
        (Customer, {"firstName": "Ada", "pasword": "x"}, "`$.pasword` is not in the annotation"),
        (Weighed, Weighed(float("nan")), "must be finite"),
        (Entity, Entity(1, NOW), "`$.details` would come back as str"),
        (Counted, Counted(0), "greater than 0 (`count`)"),
        (Card, Card(SecretStr("\x00")), "NUL"),
        (InPence, InPence(amount=1), "Validators and __post_init__ run again"),
        (Private, noted(), "private attributes"),
    ],
)
def test_what_would_be_lost_is_refused(annotation, value, reason):
    with pytest.raises(InvalidInput) as refusal:
        Codec(annotation).dump(value, what="It")

    assert reason in str(refusal.value)


def test_a_refusal_does_not_quote_a_secret():
    with pytest.raises(InvalidInput, match="password") as refusal:
        Codec(Customer).dump({"firstName": "Ada", "password": 424242}, what="It")

    assert "424242" not in str(refusal.value)
    assert refusal.value.__context__ is None


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\x00"), max_size=8)
OFFSETS = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))
HASHABLE = {
    str: TEXT,
    int: st.integers() | st.integers(-(10**60), 10**60),
    Decimal: st.decimals(allow_nan=False, allow_infinity=False),
    uuid.UUID: st.uuids(),
    date: st.dates(),
    Colour: st.sampled_from(Colour),
}
LEAVES = HASHABLE | {
    bool: st.booleans(),
    float: st.floats(allow_nan=False, allow_infinity=False),
    bytes: st.binary(max_size=8),
    time: st.times(),
    timedelta: st.timedeltas(timedelta(days=-100_000), timedelta(days=100_000)),
    datetime: st.datetimes(
        datetime(1900, 1, 1, tzinfo=UTC).replace(tzinfo=None),
        datetime(2200, 1, 1, tzinfo=UTC).replace(tzinfo=None),
        timezones=st.none() | OFFSETS,
    ),
    SecretStr: TEXT.map(SecretStr),
    Line: st.builds(Line, TEXT, HASHABLE[Decimal]),
}


@dataclass
class Parcel(Generic[T]):
    content: T


@st.composite
def kinds(draw, depth=3):
    """An annotation, and a strategy for its values."""
    shapes = ["list", "tuple", "dict", "set", "optional", "dataclass", "model"] if depth else []
    shape = draw(st.sampled_from(["leaf", *shapes]))
    if shape == "leaf":
        return draw(st.sampled_from(list(LEAVES.items())))
    key, keys = draw(st.sampled_from(list(HASHABLE.items())))
    inner, values = draw(kinds(depth - 1))
    match shape:
        case "list":
            return list[inner], st.lists(values, max_size=3)
        case "tuple":
            return tuple[key, inner], st.tuples(keys, values)
        case "dict":
            return dict[key, inner], st.dictionaries(keys, values, max_size=3)
        case "set":
            return set[key], st.sets(keys, max_size=3)
        case "optional":
            return inner | None, st.none() | values
        case "dataclass":
            return Parcel[inner], values.map(Parcel)
    return Box[inner], values.map(lambda value: Box[inner](content=value))


REPEATABLE = settings(
    max_examples=250, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@seed(1)
@REPEATABLE
@given(kinds(), st.data())
def test_any_value_of_any_annotation_comes_back_equal(kind, data):
    annotation, values = kind
    value = data.draw(values)

    assert reloaded(annotation, value) == value


@seed(2)
@REPEATABLE
@given(kinds(), st.data())
def test_with_no_annotation_a_value_comes_back_equal_or_is_refused(kind, data):
    def listed(value):
        if isinstance(value, dict):
            return {key: listed(member) for key, member in value.items()}
        return [listed(member) for member in value] if isinstance(value, list | tuple) else value

    value = data.draw(kind[1])
    try:
        loaded = reloaded(Any, value)
    except InvalidInput:
        return

    assert loaded == listed(value)


@dataclass
class Crate:
    weights: dict[int, int]
    note: str = ""


def test_json_from_a_person_may_not_have_unknown_fields_but_a_services_may():
    codec, text = Codec(list[Crate]), '[{"weights": {"1": 2}, "ntoe": "fragile"}]'

    with pytest.raises(InvalidInput, match=r"no field `\$\[0\].ntoe`"):
        codec.dump(Json(text), what="It")
    assert codec.load(codec.dump(Json(text, tolerant=True), what="It")) == [Crate({1: 2})]
