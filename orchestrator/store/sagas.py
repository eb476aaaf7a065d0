"""Reading saga rows."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from orchestrator.core.state import State, Status
from orchestrator.store import db

_STATE = msgspec.json.Decoder(State)

# Ids are text here: they only travel on, into messages, keys and JSON.
_COLUMNS = """
    s.id::text, s.name, s.version, s.shape, s.key, s.priority, s.input, s.state, s.status, s.pruned,
    s.created_at, extract(epoch FROM clock_timestamp() - s.created_at)::float8
"""


@dataclass(slots=True)
class Saga:
    """A saga's row as it was last read or written."""

    id: str
    name: str
    version: int
    shape: int
    key: str
    priority: int
    input: str
    stored_state: str
    status: str
    pruned: bool
    created_at: datetime
    age: float  # on the database's clock, when read
    read_at: float = field(default_factory=time.monotonic)

    def now(self) -> float:
        return round(self.age + time.monotonic() - self.read_at, 6)

    def state(self) -> State:
        if self.pruned:
            return State(self.id, status=Status(self.status))
        return _STATE.decode(self.stored_state)


def _select(where: str, params: dict[str, Any], source: str = "orchestrator_saga") -> list[Saga]:
    rows = db.fetch(f"SELECT {_COLUMNS} FROM {source} s {where}", params)
    return [Saga(*row) for row in rows]


def lock(ids: Collection[str]) -> list[Saga]:
    # In one order everywhere, so that two batches cannot deadlock.
    # The subquery makes the clock be read after any wait for the lock.
    locked = """(
        SELECT * FROM orchestrator_saga WHERE id = ANY(%(ids)s::uuid[])
        ORDER BY id FOR NO KEY UPDATE)"""
    return _select("", {"ids": db.array(ids)}, source=locked) if ids else []


def lock_ready(
    queue: str, shapes: Collection[int], *, besides: Collection[str], limit: int
) -> list[Saga]:
    """The sagas whose jobs are next on a queue, passing over those that another link is taking."""
    found = _select(
        """
        JOIN orchestrator_step j ON j.saga_id = s.id
        WHERE j.status = 'ready' AND j.queue = %(queue)s AND j.due_at <= statement_timestamp()
          AND j.shape = ANY(%(shapes)s::bigint[]) AND j.saga_id <> ALL(%(besides)s::uuid[])
        ORDER BY j.rank, j.due_at LIMIT %(limit)s
        FOR NO KEY UPDATE OF s SKIP LOCKED
        """,
        {"queue": queue, "shapes": db.array(shapes), "besides": db.array(besides), "limit": limit},
    )
    return list({saga.id: saga for saga in found}.values())


def by_key_hash(key_hash: UUID) -> Saga | None:
    return next(iter(_select("WHERE s.key_hash = %(hash)s", {"hash": key_hash})), None)


def by_id(saga_id: UUID | str) -> Saga | None:
    return next(iter(_select("WHERE s.id = %(id)s", {"id": saga_id})), None)


def is_stale(saga_id: str, revision: int) -> bool:
    """Whether the saga has a notice waiting, or has moved on from `revision`."""
    rows = db.fetch(
        """
        SELECT FROM orchestrator_saga s WHERE id = %(id)s AND (revision <> %(revision)s
            OR EXISTS (SELECT FROM orchestrator_notice WHERE saga_id = s.id))
        """,
        {"id": saga_id, "revision": revision},
    )
    return bool(rows)


def page(name: str, status: str | None, *, after: str, limit: int) -> list[Saga]:
    return _select(
        """
        WHERE s.name = %(name)s AND s.status = coalesce(%(status)s, s.status) AND NOT s.pruned
          AND s.id > %(after)s ORDER BY s.id LIMIT %(limit)s
        """,
        {"name": name, "status": status, "after": after, "limit": limit},
    )


def count_by_status(name: str) -> dict[str, int]:
    return dict(
        db.fetch(
            "SELECT status, count(*) FROM orchestrator_saga "
            "WHERE name = %(name)s AND NOT pruned GROUP BY status",
            {"name": name},
        )
    )


def due(shapes: Collection[int], *, limit: int) -> list[str]:
    """Sagas whose deadline or timer has passed."""
    rows = db.fetch(
        """
        SELECT id::text FROM orchestrator_saga
        WHERE wake_at <= statement_timestamp() AND shape = ANY(%(shapes)s::bigint[])
        ORDER BY wake_at LIMIT %(limit)s
        """,
        {"shapes": db.array(shapes), "limit": limit},
    )
    return [saga_id for (saga_id,) in rows]


def stranded(shapes: Collection[int]) -> list[tuple[str, int, int]]:
    """Name, version and count of the unfinished sagas that have none of these shapes."""
    return db.fetch(
        """
        SELECT name, version, count(*) FROM orchestrator_saga
        WHERE status = ANY(%(statuses)s) AND NOT pruned AND shape <> ALL(%(shapes)s::bigint[])
        GROUP BY name, version ORDER BY name, version
        """,
        {"statuses": UNFINISHED, "shapes": db.array(shapes)},
    )


def seconds_since_end(ids: Collection[str]) -> dict[str, float | None]:
    """None for a saga that has not ended. One that is not known is left out."""
    return dict(
        db.fetch(
            """
            SELECT id::text, extract(epoch FROM statement_timestamp() - ended_at)::float8
            FROM orchestrator_saga WHERE id = ANY(%(ids)s::uuid[])
            """,
            {"ids": db.array(ids)},
        )
    )


UNFINISHED = [s.value for s in Status if s not in (Status.COMPLETED, Status.COMPENSATED)]
