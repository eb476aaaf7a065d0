"""The rules of CloudEvents 1.0 for an event in its JSON format."""

import re

_NAME = re.compile(r"[a-z0-9]{1,20}")
_STRING = re.compile(r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]*")
_FORMS = {
    "specversion": r"1\.0",
    "id": r".+",
    "type": r".+",
    "source": r"([\w.~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})+",  # RFC 3986
    "subject": r".+",
    "time": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)",  # RFC 3339
    "datacontenttype": r"[\w.+-]+/([\w.+-]+\+)?json",
}


def faults(event):
    """The attributes that are missing or break a rule. A null one counts as absent."""
    given = {name: value for name, value in event.items() if name != "data" and value is not None}
    missing = {"specversion", "id", "source", "type"} - given.keys()
    return sorted(missing | {name for name in given if not _is_valid(name, given[name])})


def _is_valid(name, value):
    if not _NAME.fullmatch(name):
        return False
    if not isinstance(value, str):
        return name not in _FORMS and isinstance(value, int) and -(2**31) <= value < 2**31
    return bool(_STRING.fullmatch(value) and re.fullmatch(_FORMS.get(name, ".*"), value, re.ASCII))
