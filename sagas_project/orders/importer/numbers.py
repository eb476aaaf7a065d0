"""Numbers as spreadsheets write them. One decimal mark holds for a whole file."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

MARK_NAMES = {".": "point", ",": "comma"}


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[0-9]{{1,15}}|[1-9][0-9]{{0,2}}(?:[{grouping} '][0-9]{{3}}){{1,4}}"
    fraction = rf"[{mark}][0-9]{{1,20}}"
    scientific = rf"[0-9](?:{fraction})?[eE][+-]?0?[0-9]"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:{fraction})?|{fraction}|{scientific})")


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def decimal_mark(prices: Iterable[str]) -> str | None:
    """The mark that most prices use, of those that can be read in only one way."""
    readings = (_readings(price) for price in prices)
    votes = Counter(next(iter(marks)) for marks in readings if len(marks) == 1)
    return votes.most_common(1)[0][0] if votes else None


def read_number(column: str, text: str, mark: str | None) -> Decimal:
    """With no mark known, only a number that reads the same under both is accepted."""
    if not text:
        raise ValueError(f"{column} is empty")
    readings = _readings(text)
    if not readings:
        raise ValueError(f"{column} {text[:40]!r} is not a number")
    if mark is None:
        if len(set(readings.values())) > 1:
            small, large = sorted(readings.values(), key=abs)
            raise ValueError(
                f"{column} {text!r} could be {small} or {large}: write {small}0 or {large}"
            )
        return next(iter(readings.values()))
    if mark not in readings:
        raise ValueError(
            f"{column} {text!r} does not use the decimal {MARK_NAMES[mark]} of the other prices"
        )
    return readings[mark]


def identifier(text: str) -> str:
    """13026.0, 13026,00 and 13,026 are all 13026 after a trip through a spreadsheet."""
    if grouped := re.fullmatch(r"([1-9][0-9]{0,2}(?:[.,' ][0-9]{3})+)(?:[.,]00?)?", text):
        return re.sub(r"\D", "", grouped[1])
    return re.sub(r"^([0-9]+)[.,]0+$", r"\1", text)


def _readings(text: str) -> dict[str, Decimal]:
    """What the text means under each decimal mark that fits it."""
    text = re.sub(r" ?(?:£|GBP) ?", "", text).replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"^\((.+)\)$", r"-\1", text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    return {
        mark: Decimal(re.sub(rf"[^0-9eE{mark}-]", "", text).replace(mark, "."))
        for mark, pattern in PATTERNS.items()
        if pattern.fullmatch(text)
    }
