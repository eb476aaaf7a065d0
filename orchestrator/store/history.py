"""Reading a saga's history."""

from datetime import datetime

import msgspec

from orchestrator.core.events import Event
from orchestrator.store import db

_EVENTS = msgspec.json.Decoder(list[Event])
_NO_LIMIT = 2**31 - 1


def read(
    saga_id: str, *, first: int = 1, last: int = _NO_LIMIT
) -> list[tuple[int, datetime, Event]]:
    """The events with these numbers, each with its number and time."""
    rows = db.fetch(
        "SELECT revision, at, events FROM orchestrator_history "
        "WHERE saga_id = %(id)s AND revision >= %(first)s ORDER BY revision LIMIT %(rows)s",
        {"id": saga_id, "first": first, "rows": max(last - first + 1, 0)},
    )
    found = []
    for revision, at, stored in rows:
        events = _EVENTS.decode(stored)
        numbered = enumerate(events, start=revision - len(events) + 1)
        found += [(seq, at, event) for seq, event in numbered if first <= seq <= last]
        if revision >= last:
            break
    return found
