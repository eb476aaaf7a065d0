"""The one codec for inputs, results and payloads: JSON by annotation, and never lossy."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache, cached_property, partial
from itertools import accumulate
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

import msgspec
from pydantic import BaseModel
from pydantic.dataclasses import is_pydantic_dataclass

from orchestrator import scope
from orchestrator.authoring import json_forms, secrets
from orchestrator.authoring.losses import refuse_losses
from orchestrator.authoring.names import storable
from orchestrator.conf import options
from orchestrator.core.masking import masked
from orchestrator.errors import InvalidInput

MAX_NESTING = 100

_LONGEST_REASON = 500
_REFUSALS = (msgspec.MsgspecError, TypeError, ValueError, ArithmeticError)
# Signs of a NUL or a Decimal that is not finite, which come back equal and are refused anyway.
_SUSPECT = re.compile(rb'\\u0000|Infinity"|NaN"')
_ALL_BUT_BRACKETS = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[^"\[\]{}]+')


class Json(NamedTuple):
    """JSON text from outside, to be read as whatever type it is stored for."""

    text: str
    #: Another service may add fields. From a person, an unknown field is a slip.
    tolerant: bool = False


class Codec:
    def __init__(self, annotation: Any) -> None:
        """Raises if values of this type cannot be stored."""
        self.annotation = annotation
        self.has_secrets = secrets.has_secrets(annotation)
        parts = list(_parts(annotation, set()))
        native = None if any(map(_has_pydantic_rules, parts)) else _native_decoder(annotation)
        self._decode = native or json_forms.pydantic_decoder(annotation)
        encode = partial(json_forms.encode, for_pydantic=native is None)
        self._trusts_equality = not any(map(_equality_may_overlook, parts))
        has_sets = any(_is_a(part, (set, frozenset)) for part in parts)
        self._encoders: list[Callable[[Any], bytes]] = [
            encode if has_sets or native is None else json_forms.encode_directly
        ]
        if any(_is_a(part, BaseModel) for part in parts):
            # A model's serializers may round or leave out fields, so they are the second choice.
            self._encoders.append(partial(encode, serializers=True))

    def dump(self, value: Any, *, what: str) -> str:
        """The stored form, once it is proven to load as the value again."""
        if type(value) is Json:
            value = self._parse(value, what)
        if self.has_secrets:
            _entrust(partial(secrets.secrets_in, value, self.annotation))
        reasons = []
        for encode in self._encoders:
            try:
                text, loaded, same = self._round_trip(value, encode)
                if not same:
                    # It was parsed. Storing the outcome fixes defaults such as a new id.
                    text, _, _ = self._round_trip(loaded, encode, exact=True)
                return text.decode()
            except RecursionError:
                raise InvalidInput(f"{what} is nested more than {MAX_NESTING} deep.") from None
            except UnicodeEncodeError:
                reasons.append("its text holds a lone surrogate, which is not valid Unicode.")
            except _REFUSALS as error:
                reasons.append(str(error))
        known = secrets.secrets_in(value, self.annotation) if self.has_secrets else ()
        reason = storable(masked(reasons[0], known)[:_LONGEST_REASON])
        raise InvalidInput(f"{what} cannot be stored: {reason}")

    def load(self, text: str | None) -> Any:
        if self.has_secrets:
            self.entrust(text)
        return self._decode(text or "null")

    def entrust(self, text: str | None) -> None:
        """Have the running attempt mask this stored value's secrets in its errors and logs."""
        if text and self.has_secrets:
            _entrust(partial(self._secrets_of, text))

    def _secrets_of(self, text: str) -> set[str]:
        """As written too, since a validator may quote a value that it refuses."""
        found: set[str] = set()
        for decode in (msgspec.json.decode, self._decode) if self.has_secrets else ():
            with suppress(*_REFUSALS, RecursionError):
                found |= secrets.secrets_in(decode(text), self.annotation)
        return found

    def shown(self, text: str | None) -> Any:
        """A stored value as plain data for people, with its secrets masked."""
        if not self.has_secrets:
            return msgspec.json.decode(text or "null")
        return secrets.shown(self.load(text), self.annotation)

    def _parse(self, given: Json, what: str) -> Any:
        text = given.text
        try:
            _check_size(text.encode())
            value = self._decode(text)
            if not given.tolerant:
                for path in _dropped(msgspec.json.decode(text), value, "$"):
                    raise ValueError(f"it has no field `{path}`")
            return value
        except RecursionError:
            raise InvalidInput(f"{what} is nested more than {MAX_NESTING} deep.") from None
        except _REFUSALS as error:
            reason = storable(masked(str(error), self._secrets_of(text))[:_LONGEST_REASON])
            raise InvalidInput(f"{what} is not valid: {reason}") from None

    @cached_property
    def admits_none(self) -> bool:
        try:
            self.load(None)
        except _REFUSALS:
            return False
        return True

    def _round_trip(
        self, value: Any, encode: Callable[[Any], bytes], *, exact: bool = False
    ) -> tuple[bytes, Any, bool]:
        text = encode(value)
        _check_size(text)
        try:
            loaded = self._decode(text)
        except _REFUSALS:
            refuse_losses(value, value)  # "expected float, got null" would hide a NaN
            raise
        if not self._trusts_equality or _SUSPECT.search(text) or loaded != value:
            refuse_losses(value, loaded, exact=exact)
            return text, loaded, loaded == value
        return text, loaded, True


def dump_untyped(value: Any, *, what: str) -> str:
    """For a value whose type only its reader knows."""
    try:
        text = json_forms.encode(value, for_pydantic=False)
        _check_size(text)
        refuse_losses(value, value)
        return text.decode()
    except RecursionError:
        raise InvalidInput(f"{what} is nested more than {MAX_NESTING} deep.") from None
    except _REFUSALS as error:
        reason = storable(str(error)[:_LONGEST_REASON])
        raise InvalidInput(f"{what} cannot be sent: {reason}") from None


def _entrust(find: Callable[[], set[str]]) -> None:
    if (work := scope.current.get()) is not None:
        work.secrets += (cache(find),)


def _dropped(given: Any, value: Any, path: str) -> Iterator[str]:
    """The fields that a dataclass lacks. A pydantic model has its own rule for those."""
    if isinstance(given, list) and isinstance(value, list | tuple):
        for place, (part, loaded) in enumerate(zip(given, value, strict=False)):
            yield from _dropped(part, loaded, f"{path}[{place}]")
    elif isinstance(given, dict) and (is_dataclass(value) or isinstance(value, dict)):
        kept: Any = value if isinstance(value, dict) else json_forms.fields_of(value)
        for name, part in given.items():
            if name in kept:
                yield from _dropped(part, kept[name], f"{path}.{name}")
            elif all(type(key) is str for key in kept):  # other keys are only spelled otherwise
                yield f"{path}.{name}"


def _native_decoder(annotation: Any) -> Callable[[str | bytes], Any] | None:
    """None for what only pydantic can load, such as a union of two dataclasses."""
    try:
        return json_forms.msgspec_decoder(annotation)
    except TypeError:
        return None


def _parts(annotation: Any, seen: set[type]) -> Iterator[Any]:
    """The annotation and all that it is made of, down to any pydantic model."""
    yield annotation
    inner = list(get_args(annotation))
    cls = get_origin(annotation) or annotation
    if (is_dataclass(cls) or _is_a(cls, (dict, tuple))) and cls not in seen:
        seen.add(cls)
        inner += get_type_hints(cls, include_extras=True).values()
    for part in inner:
        yield from _parts(part, seen)


def _is_a(annotation: Any, kinds: type | tuple[type, ...]) -> bool:
    cls = get_origin(annotation) or annotation
    return isinstance(cls, type) and issubclass(cls, kinds)


def _has_pydantic_rules(annotation: Any) -> bool:
    """Constraints such as PositiveInt, which msgspec would pass over in silence."""
    if get_origin(annotation) is Annotated:
        return not all(isinstance(note, str | msgspec.Meta) for note in get_args(annotation)[1:])
    return isinstance(annotation, type) and is_pydantic_dataclass(annotation)


def _equality_may_overlook(annotation: Any) -> bool:
    cls = get_origin(annotation) or annotation
    if not is_dataclass(cls):
        return _is_a(cls, BaseModel)  # its parts are not looked into
    code = getattr(cls.__eq__, "__code__", None)
    generated = code is not None and code.co_filename == "<string>"
    return not (generated and all(field.compare for field in fields(cls)))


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
