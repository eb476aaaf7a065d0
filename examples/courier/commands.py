"""The three operations: do, undo and check.

Each effect commits together with its record, so none is ever in doubt here. An undo therefore
answers `true` or `absent`, and never `false` or `null`.
"""

from typing import Any

from . import bookings, records
from .database import Connection
from .records import ABSENT, Answer

ACTIONS = {"book": bookings.book}
UNDOS = {"cancel": bookings.cancel}


def carry_out(db: Connection, command: dict[str, Any]) -> Answer:
    name, key, sender = command["type"], command["idempotencykey"], command["replyto"]
    match command["operation"]:
        case "do" if name in ACTIONS:
            return records.once(db, key, sender, lambda: _act(db, command))
        case "undo" if name in UNDOS:
            action = records.once(db, command["actionkey"], sender, lambda: ABSENT)
            if action.kind != "done":
                return ABSENT
            return records.once(db, key, sender, lambda: _reverse(db, name, action.data))
        case "check":  # of a pivot, or of a step whose undo runs elsewhere
            return records.once(db, key, sender, lambda: ABSENT)
    why = f"the courier has no command {name!r}"
    return Answer("error", {"code": "unknown_command", "message": why})


def _act(db: Connection, command: dict[str, Any]) -> Answer:
    action = ACTIONS[command["type"]]
    try:
        with db.transaction():  # a savepoint: a refusal keeps its record and none of its writes
            return Answer("done", action(db, command["subject"], command.get("data")))
    except bookings.Refused as refusal:
        return Answer("refused", {"code": refusal.code, "message": str(refusal)})


def _reverse(db: Connection, name: str, result: Any) -> Answer:
    UNDOS[name](db, result)
    return Answer("done", True)
