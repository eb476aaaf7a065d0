"""Reading JSON and JSON Lines, with the line on which each value begins."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.authoring.codec import MAX_NESTING, Json
from orchestrator.errors import InvalidInput

MAX_BYTES = 256 * 2**20

_SPACE = re.compile(r"[ \t\r\n]*")
_GAP = re.compile(r"[ \t\r\n,]*")


class Document(NamedTuple):
    """`text` is as it was written, so that no number is rounded on its way to the codec."""

    line: int
    text: str


def read(path: str) -> str:
    """A file's text or, for "-", that of the standard input."""
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InvalidInput(f"The input is over {MAX_BYTES // 2**20} MiB. Split it.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line}: This is not UTF-8. Save the file as UTF-8.") from None


def documents(text: str, *, unpack: bool) -> Iterator[Document]:
    """The values, one after another. With `unpack`, an array stands for its elements."""
    line, counted_to = 1, 0
    for start, end in _spans(text, unpack):
        line += text.count("\n", counted_to, start)
        counted_to = start
        yield Document(line, text[start:end])


def argument(given: str | None, *, what: str) -> Json | None:
    """One value: JSON itself, or "@FILE", or "@-" for the standard input."""
    if given is None:
        return None
    try:
        found = list(documents(read(given[1:]) if given[:1] == "@" else given, unpack=False))
    except InvalidInput as error:
        raise InvalidInput(f"{what}: {error} Write JSON, with text in double quotes.") from None
    if len(found) != 1:
        raise InvalidInput(f"{what} takes one JSON value, not {len(found)}.")
    return Json(found[0].text)


def _spans(text: str, unpack: bool) -> Iterator[tuple[int, int]]:
    at = _past(_SPACE, text, 0)
    while at < len(text):
        if unpack and text[at] == "[":
            end = _end_of(text, at, _SYNTAX)
            while (at := _past(_GAP, text, at + (text[at] == "["))) < end - 1:
                yield at, (at := _end_of(text, at, _STRICT))
        else:
            yield at, (end := _end_of(text, at, _STRICT))
        at = _past(_SPACE, text, end)


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _end_of(text: str, start: int, decoder: json.JSONDecoder) -> int:
    try:
        return decoder.raw_decode(text, start)[1]
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        reason = f"This is not JSON: {error.msg.removesuffix(' at')} at {place}."
    except InvalidInput as error:
        reason = str(error)
    except RecursionError:
        reason = f"It is nested more than {MAX_NESTING} deep."
    line = text.count("\n", 0, start) + 1
    raise InvalidInput(f"line {line}: {reason}")


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise InvalidInput(f"The field {name!r} is given twice.")


def _refuse_constant(word: str) -> None:
    raise InvalidInput(f"{word} is not a JSON number.")


_SYNTAX = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=lambda pairs: None)
_STRICT = json.JSONDecoder(
    parse_int=str,
    parse_float=str,
    parse_constant=_refuse_constant,
    object_pairs_hook=_refuse_repeats,
)
