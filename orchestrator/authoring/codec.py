"""The one codec for inputs, results and payloads: JSON by annotation, and never lossy."""

import dataclasses
import math
import re
from decimal import Decimal
from enum import Enum
from functools import cache, cached_property
from itertools import accumulate
from typing import Any

import msgspec
from pydantic import BaseModel, Secret, SecretBytes, SecretStr, TypeAdapter
from pydantic_core import to_jsonable_python

from orchestrator.conf import options
from orchestrator.errors import InvalidInput

MAX_NESTING = 100

_SECRETS = (Secret, SecretStr, SecretBytes)
_PLAIN = (dict, list, str, int, float, bool, type(None))
_SUSPECT = re.compile(rb'\\u0000|Infinity"|NaN"|"[-+]?(?i:inf|nan)')
_ALL_BUT_BRACKETS = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[^"\[\]{}]+')


class Codec:
    def __init__(self, annotation: Any) -> None:
        """Raises if values of this type cannot be stored."""
        self.annotation = annotation
        self._decoder = msgspec.json.Decoder(annotation, dec_hook=_from_json)
        msgspec.json.schema(annotation, schema_hook=_describe)

    def dump(self, value: Any, *, what: str) -> str:
        """The stored form, once it is proven to load as the value again."""
        try:
            text = _ENCODER.encode(value)
            _check_size(text)
            try:
                loaded = self._decoder.decode(text)
            except msgspec.ValidationError:
                _compare(value, value, "$", exact=False)  # NaN is encoded as null: name the cause
                raise
            if loaded != value or _SUSPECT.search(text):
                _compare(value, loaded, "$", exact=False)
        except RecursionError:
            raise InvalidInput(f"{what} is nested more than {MAX_NESTING} deep.") from None
        except (msgspec.MsgspecError, TypeError, ValueError, ArithmeticError) as error:
            raise InvalidInput(f"{what} cannot be stored: {error}") from None
        return text.decode()

    def load(self, text: str | None) -> Any:
        return self._decoder.decode(text or "null")

    @cached_property
    def admits_none(self) -> bool:
        try:
            self.load(None)
        except msgspec.ValidationError:
            return False
        return True


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


def _describe(annotation: type) -> dict[str, Any]:
    return {"title": _adapter(annotation).core_schema["type"]}


def _from_json(annotation: type, value: Any) -> Any:
    return _adapter(annotation).validate_json(msgspec.json.encode(value), by_name=True)


def _to_json(value: Any) -> Any:
    if isinstance(value, _SECRETS):
        return _to_json(value.get_secret_value())
    if isinstance(value, BaseModel):
        fields = value.model_dump(by_alias=False, round_trip=True)
        value = msgspec.to_builtins(fields, builtin_types=(bytes,), enc_hook=_to_json)
    return to_jsonable_python(value)


_ENCODER = msgspec.json.Encoder(enc_hook=_to_json)


def _check_size(text: bytes) -> None:
    if len(text) > (limit := options().max_payload_bytes):
        raise ValueError(
            f"it takes {len(text):,} bytes, and SAGAS['MAX_PAYLOAD_BYTES'] is {limit:,}. "
            "Keep large data in your own tables and pass its id."
        )
    if text.count(b"[") + text.count(b"{") > MAX_NESTING:
        brackets = _ALL_BUT_BRACKETS.sub(b"", text)
        if max(accumulate(1 if b in b"[{" else -1 for b in brackets), default=0) > MAX_NESTING:
            raise RecursionError


def _members(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, BaseModel):
        return dict(value)
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if isinstance(value, _SECRETS):
        return {"secret": value.get_secret_value()}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _compare(given: Any, loaded: Any, path: str, *, exact: bool) -> None:
    """Raise for what storing would lose. Parsing plain data into its annotation loses nothing."""
    for value in (given, loaded):
        _check_leaf(value, path)
    flattened = type(loaded) in _PLAIN and not isinstance(given, (*_PLAIN, tuple, Enum))
    if flattened or (isinstance(loaded, str) and not isinstance(given, str | Enum)):
        raise ValueError(
            f"the {type(given).__name__} at `{path}` would come back as a "
            f"{type(loaded).__name__}. Give it a precise annotation."
        )
    before, after = _members(given), _members(loaded)
    if before is None or after is None:
        if exact and given != loaded and (type(given) is type(loaded) or loaded is None):
            raise ValueError(f"the value at `{path}` would not come back the same.")
    elif isinstance(given, dict) and isinstance(loaded, dict) and len(given) == len(loaded):
        for (key, member), (new_key, new) in zip(given.items(), loaded.items(), strict=True):
            _compare(key, new_key, path, exact=exact)
            _compare(member, new, f"{path}.{key}", exact=exact)
    else:
        parsed = isinstance(given, _PLAIN) and not isinstance(loaded, _PLAIN)
        for key, member in before.items():
            if key not in after and not (parsed and isinstance(loaded, (BaseModel, *_SECRETS))):
                raise ValueError(f"`{path}.{key}` is not in the annotation and would be dropped.")
            _compare(member, after.get(key, member), f"{path}.{key}", exact=not parsed)


def _check_leaf(value: Any, path: str) -> None:
    if isinstance(value, set | frozenset):
        for member in value:
            _compare(member, member, path, exact=False)
    elif isinstance(value, str) and "\x00" in value:
        raise ValueError(f"the text at `{path}` holds a NUL character.")
    elif (isinstance(value, float) and not math.isfinite(value)) or (
        isinstance(value, Decimal) and not value.is_finite()
    ):
        raise ValueError(f"the number at `{path}` is {value}, and must be finite.")
