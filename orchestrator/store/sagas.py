"""Reading saga rows."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal
from uuid import UUID

import msgspec
from django.conf import settings
from django.utils import timezone

from orchestrator import formats
from orchestrator.authoring import registry
from orchestrator.conf import options
from orchestrator.core.state import State
from orchestrator.core.values import Status, bounded
from orchestrator.formats import conversion, old_state
from orchestrator.store import db

_STATE = msgspec.json.Decoder(tuple[Literal[2], State])

# Ids are text here: they only travel on, into messages, keys and JSON.
COLUMNS_AT = """
    s.id::text, coalesce(s.root_id, s.id)::text, s.name, s.version, s.shape, s.key, s.priority,
    s.input, s.state, s.status, s.pruned, date_part('epoch', s.created_at),
    date_part('epoch', {now} - s.created_at)
"""
COLUMNS = COLUMNS_AT.format(now="clock_timestamp()")


@dataclass(slots=True)
class Saga:
    """A saga's row as it was last read or written."""

    id: str
    root: str  # its own id, unless it is a child
    name: str
    version: int
    shape: int
    key: str
    priority: int
    input: str
    stored_state: str
    status: str
    pruned: bool
    started: float  # Unix time
    age: float  # on the database's clock, when read
    read_at: float = field(default_factory=time.monotonic)
    database: str = field(default_factory=lambda: options().database)

    def now(self) -> float:
        return round(self.age + time.monotonic() - self.read_at, 6)

    def moment(self, when: object) -> float | None:
        """A datetime in the saga's own time. A naive one counts only where Django's are naive."""
        if not isinstance(when, datetime) or (settings.USE_TZ and timezone.is_naive(when)):
            return None
        aware = timezone.make_aware(when) if timezone.is_naive(when) else when
        return bounded((aware - datetime.fromtimestamp(self.started, UTC)).total_seconds())

    def datetime_at(self, moment: float) -> datetime:
        aware = datetime.fromtimestamp(self.started, UTC) + timedelta(seconds=moment)
        return aware if settings.USE_TZ else timezone.make_naive(aware)

    @property
    def in_old_format(self) -> bool:
        return formats.is_old_state(self.stored_state)

    def state(self) -> State:
        if self.pruned:
            return State(self.id, status=Status(self.status))
        return decode_state(self.stored_state, self.shape)


def decode_state(stored: str, shape: int) -> State:
    if not formats.is_old_state(stored):
        return _STATE.decode(stored)[1]
    known = registry.runnable().get(shape)
    return conversion.convert(old_state.State(stored), known.plan if known else None)


def _select(where: str, params: dict[str, Any], source: str = "orchestrator_saga") -> list[Saga]:
    rows = db.fetch(f"SELECT {COLUMNS} FROM {source} s {where}", params)
    return [Saga(*row) for row in rows]


def by_key_hash(key_hash: UUID) -> Saga | None:
    return next(iter(_select("WHERE s.key_hash = %(hash)s", {"hash": key_hash})), None)


def by_id(saga_id: UUID | str) -> Saga | None:
    return next(iter(_select("WHERE s.id = %(id)s", {"id": saga_id})), None)


def everything() -> list[Saga]:
    return _select("WHERE NOT s.pruned ORDER BY s.created_at, s.id", {})


def by_ids(saga_ids: Collection[str]) -> list[Saga]:
    return _select("WHERE s.id = ANY(%(ids)s::uuid[]) ORDER BY s.id", {"ids": db.array(saga_ids)})


def by_key_hashes(hashes: Collection[UUID]) -> dict[UUID, Saga]:
    sql = f"SELECT key_hash, {COLUMNS} FROM orchestrator_saga s WHERE key_hash = ANY(%(all)s)"
    rows = db.fetch(sql, {"all": db.array(hashes)})
    return {key_hash: Saga(*row) for key_hash, *row in rows}


def children_of(saga: Saga) -> list[Saga]:
    where = "WHERE s.root_id = %(root)s AND s.parent_id = %(id)s ORDER BY s.created_at"
    return _select(where, {"root": saga.root, "id": saga.id})


def child_ids(saga: Saga) -> list[str]:
    rows = db.fetch(
        "SELECT id::text FROM orchestrator_saga "
        "WHERE root_id = %(root)s AND parent_id = %(id)s AND NOT pruned",
        {"root": saga.root, "id": saga.id},
    )
    return [child for (child,) in rows]


def unfinished_below(saga: Saga) -> list[Saga]:
    """Its children, and theirs, that have not ended."""
    below = """(
        WITH RECURSIVE family AS MATERIALIZED (
            SELECT * FROM orchestrator_saga WHERE root_id = %(root)s AND ended_at IS NULL
        ), below AS (
            SELECT * FROM family WHERE parent_id = %(id)s
            UNION ALL SELECT family.* FROM family JOIN below ON family.parent_id = below.id)
        SELECT * FROM below)"""
    return _select("ORDER BY s.id", {"root": saga.root, "id": saga.id}, source=below)


def descendants_of(root: Saga) -> list[Saga]:
    return _select("WHERE s.root_id = %(root)s ORDER BY s.created_at", {"root": root.id})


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


def hold_back_pruning(saga_id: str) -> bool:
    """Keep a saga from being pruned until this transaction ends. False if that is too late."""
    sql = "SELECT FROM orchestrator_saga WHERE id = %(id)s AND NOT pruned FOR KEY SHARE"
    return bool(db.run(sql, {"id": saga_id}))


def seconds_since_end(ids: Collection[str]) -> dict[str, float | None]:
    """None until both the saga and its root have ended. An unknown saga is left out."""
    return dict(
        db.fetch(
            """
            SELECT s.id::text, CASE WHEN s.ended_at IS NOT NULL AND root.ended_at IS NOT NULL THEN
                extract(epoch FROM statement_timestamp() - greatest(s.ended_at, root.ended_at))
                END::float8
            FROM orchestrator_saga s
            JOIN orchestrator_saga root ON root.id = coalesce(s.root_id, s.id)
            WHERE s.id = ANY(%(ids)s::uuid[])
            """,
            {"ids": db.array(ids)},
        )
    )
