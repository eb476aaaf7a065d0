"""Declaring the types of events."""

import re
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from orchestrator.authoring.codec import Codec
from orchestrator.errors import DefinitionError

T = TypeVar("T")

_TYPE = re.compile(r"[A-Za-z0-9_.:-]{1,200}")
_types: dict[type, str] = {}


def event(type_name: str) -> Callable[[type[T]], type[T]]:
    """Make a dataclass or pydantic model an event. Services share its name, not its class."""
    if not isinstance(type_name, str) or not _TYPE.fullmatch(type_name):
        raise DefinitionError(
            f"@event takes a name of up to 200 ASCII letters, digits and _.:- as in "
            f"@event('shop.order.created'), not {type_name!r}."
        )

    def declare(cls: type[T]) -> type[T]:
        _types[cls] = type_name
        return cls

    return declare


def type_of(cls: object) -> str:
    if not isinstance(cls, type) or cls not in _types:
        raise DefinitionError(
            f"{getattr(cls, '__name__', cls)} is not an event. Put @event('some.name') on a "
            "dataclass or pydantic model, above its other decorators."
        )
    return _types[cls]


@cache
def codec_of(cls: type) -> Codec:
    return Codec(cls)
