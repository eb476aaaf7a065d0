"""Reading a saga's history."""

from datetime import datetime
from typing import Literal

import msgspec

from orchestrator import formats
from orchestrator.core.events import Event
from orchestrator.formats import old_history
from orchestrator.formats.old_history import Told
from orchestrator.store import db

_EVENTS = msgspec.json.Decoder(tuple[Literal[2], list[Event]])
_NO_LIMIT = 2**31 - 1


def decode(stored: str) -> list[Told]:
    """One transition's events."""
    if formats.are_old_events(stored):
        return old_history.decode(stored)
    return [Told(event, event.kind) for event in _EVENTS.decode(stored)[1]]


def read(
    saga_id: str, *, first: int = 1, last: int = _NO_LIMIT
) -> list[tuple[int, datetime, Event]]:
    """The events with these numbers, each with its number and time."""
    return [(seq, at, told.event) for seq, at, told in read_as_told(saga_id, first, last)]


def read_as_told(
    saga_id: str, first: int = 1, last: int = _NO_LIMIT
) -> list[tuple[int, datetime, Told]]:
    rows = db.fetch(
        "SELECT revision, at, events FROM orchestrator_history "
        "WHERE saga_id = %(id)s AND revision >= %(first)s ORDER BY revision LIMIT %(rows)s",
        {"id": saga_id, "first": first, "rows": max(last - first + 1, 0)},
    )
    found = []
    for revision, at, stored in rows:
        events = decode(stored)
        numbered = enumerate(events, start=revision - len(events) + 1)
        found += [(seq, at, event) for seq, event in numbered if first <= seq <= last]
        if revision >= last:
            break
    return found
