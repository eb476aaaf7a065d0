"""Reading a saga's history."""

from datetime import datetime

import msgspec

from orchestrator.core.events import Event
from orchestrator.store import db

_EVENT: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def read(saga_id: str) -> list[tuple[int, datetime, Event]]:
    sql = "SELECT seq, at, event FROM orchestrator_history WHERE saga_id = %(id)s ORDER BY seq"
    return [(seq, at, _EVENT.decode(event)) for seq, at, event in db.fetch(sql, {"id": saga_id})]
