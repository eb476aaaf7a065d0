"""The state of breakers and limits. A gate with nothing to remember has no row."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec

from orchestrator.conf import options
from orchestrator.core.gates import Gate
from orchestrator.store import db

_GATE = msgspec.json.Decoder(Gate)
_LOCK_SPACE = int.from_bytes(b"gate")
# However many keys a limit has, a transaction then takes only so many of Postgres's lock slots.
_LOCK_SLOTS = 64

# A handler ranks with a step of the default priority.
_HELD_HANDLERS = """
    SELECT name, queue, subscriber, '', '', 0 AS rank, due_at FROM orchestrator_gate_ticket
    WHERE status = 'held' AND gate = %(name)s ORDER BY due_at LIMIT %(limit)s
"""
_HELD_STEPS = """
    SELECT saga_id || ' ' || job, queue, '', saga_id::text, job, rank, due_at FROM orchestrator_step
    WHERE status = 'held' AND holder = %(name)s ORDER BY rank, due_at LIMIT %(limit)s
"""


class Waiter(NamedTuple):
    """A subscriber's event, or else a saga's job."""

    ticket: str
    queue: str
    subscriber: str
    saga_id: str
    job: str


def lock(names: Collection[str]) -> tuple[dict[str, Gate], float]:
    """The gates that have a row, and the time. A lock on a row could not cover a missing one."""
    params = {"names": list(names)}
    db.run(
        f"""
        SELECT pg_advisory_xact_lock({_LOCK_SPACE}, slot) FROM (
            SELECT DISTINCT hashtext(name) & {_LOCK_SLOTS - 1} AS slot
            FROM unnest(%(names)s::text[]) AS name ORDER BY slot) AS slots
        """,
        params,
    )
    rows = db.fetch(
        """
        SELECT extract(epoch FROM statement_timestamp())::float8, name, state
        FROM (SELECT) AS clock LEFT JOIN orchestrator_gate ON name = ANY(%(names)s)
        """,
        params,
    )
    return {name: _GATE.decode(state) for _, name, state in rows if name}, rows[0][0]


def any_stored(names: Collection[str]) -> bool:
    return bool(db.run("SELECT FROM orchestrator_gate WHERE name = ANY(%(a)s)", {"a": list(names)}))


def read(*, prefix: str) -> tuple[dict[str, Gate], float]:
    """For display: the gates whose names begin so, and the time."""
    rows = db.fetch(
        """
        SELECT extract(epoch FROM statement_timestamp())::float8, name, state
        FROM (SELECT) AS clock LEFT JOIN orchestrator_gate ON starts_with(name, %(prefix)s)
        """,
        {"prefix": prefix},
    )
    return {name: _GATE.decode(state) for _, name, state in rows if name}, rows[0][0]


def save(changed: Mapping[str, tuple[str, float | None]], *, remove: Collection[str]) -> None:
    if changed or remove:
        db.run(
            """
            WITH removed AS (DELETE FROM orchestrator_gate WHERE name = ANY(%(remove)s::text[]))
            INSERT INTO orchestrator_gate (name, state, wake_at)
            SELECT key, value->>0, to_timestamp((value->>1)::float8) FROM json_each(%(rows)s::json)
            ON CONFLICT (name) DO UPDATE SET state = excluded.state, wake_at = excluded.wake_at
            """,
            {"rows": db.as_json(changed), "remove": list(remove)},
        )


def held_at(name: str, *, limit: int) -> list[Waiter]:
    """From the front of a gate's queue."""
    sql = _HELD_HANDLERS
    if options().coordinates:
        sql = f"({sql}) UNION ALL ({_HELD_STEPS}) ORDER BY rank, due_at LIMIT %(limit)s"
    return [Waiter(*row[:5]) for row in db.fetch(sql, {"name": name, "limit": limit})]


def due(*, limit: int) -> list[str]:
    rows = db.fetch(
        "SELECT name FROM orchestrator_gate WHERE wake_at <= statement_timestamp() "
        "ORDER BY wake_at LIMIT %(limit)s",
        {"limit": limit},
    )
    return [name for (name,) in rows]
