"""Subscribers' inboxes. Every change of a line's head is made under `serialize`."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct

from orchestrator.conf import options
from orchestrator.core.state import Tries
from orchestrator.core.values import Failure
from orchestrator.store import db

_LOCK_SPACE = int.from_bytes(b"inbx")
_COLUMNS = "id, record, subscriber, key, type, body, status, holder, received_at, tries"


class HandlerTries(Tries, frozen=True, kw_only=True):
    spent: Failure | None = None  # why the handler gave up, if its @failed method is to run
    limit_keys: dict[str, str] = {}
    held_since: float = 0.0  # its place in a gate's queue, until it has been let through


_TRIES = msgspec.json.Decoder(HandlerTries)


class Row(Struct):
    id: int
    record: str
    subscriber: str
    key: str
    type: str
    body: str
    status: str
    holder: str
    received_at: datetime
    tries: HandlerTries


class Update(Struct):
    """It applies only while the row still has the holder `held_by`."""

    id: int
    held_by: str
    status: str
    tries: HandlerTries
    due_in: float | None = None
    holder: str = ""


def _select(where: str, params: dict[str, object], using: str) -> list[Row]:
    rows = db.fetch(f"SELECT {_COLUMNS} FROM orchestrator_inbox {where}", params, using=using)
    return [Row(*row[:-1], tries=_TRIES.decode(row[-1])) for row in rows]  # type: ignore[misc]


def serialize(subscriber: str, *, using: str) -> None:
    sql = f"SELECT pg_advisory_xact_lock({_LOCK_SPACE}, hashtext(%(name)s))"
    db.run(sql, {"name": subscriber}, using=using)


def add(subscriber: str, events: Sequence[tuple[str, str, str, str]], *, using: str) -> None:
    """Each is (record key, key, type, body). One that was seen before is dropped."""
    # A repeat shows that its publisher may repeat it again, so its record starts to age anew.
    db.run(
        """
        WITH given AS (
            SELECT e->>0 AS record, e->>1 AS key, e->>2 AS type, e->>3 AS body, place
            FROM json_array_elements(%(events)s::json) WITH ORDINALITY AS given(e, place)
        ), handled AS (
            UPDATE orchestrator_idempotency_record SET created_at = statement_timestamp()
            WHERE key = ANY(ARRAY(SELECT record FROM given)) RETURNING key
        )
        INSERT INTO orchestrator_inbox (record, subscriber, key, type, body, status, received_at)
        SELECT record, %(subscriber)s, key, type, body, 'behind', statement_timestamp()
        FROM given WHERE record NOT IN (SELECT key FROM handled) ORDER BY place
        ON CONFLICT (record) DO NOTHING
        """,
        {"subscriber": subscriber, "events": db.as_json(events)},
        using=using,
    )


def advance(subscriber: str, keys: Collection[str], *, using: str) -> None:
    """Let the first in each of these lines go next."""
    # A range, where `=` would let Postgres walk the primary key whenever one key has most rows.
    if keys:
        db.run(
            """
            UPDATE orchestrator_inbox SET status = 'ready', due_at = statement_timestamp()
            WHERE status = 'behind' AND id = ANY(ARRAY(
                SELECT (SELECT id FROM orchestrator_inbox
                    WHERE (subscriber, key) >= (%(subscriber)s, line)
                      AND (subscriber, key) <= (%(subscriber)s, line)
                    ORDER BY subscriber, key, id LIMIT 1)
                FROM json_array_elements_text(%(keys)s::json) AS line))
            """,
            {"subscriber": subscriber, "keys": db.as_json(list(keys))},
            using=using,
        )


def due(
    subscriber: str, types: Collection[str], *, patience: timedelta, limit: int, using: str
) -> list[Row]:
    """Those that are ready, or whose lease has run out. Other types only after `patience`."""
    return _select(
        """
        WHERE subscriber = %(subscriber)s AND due_at <= statement_timestamp()
          AND (type = ANY(%(types)s) OR due_at <= statement_timestamp() - %(patience)s)
          AND (status = 'ready' OR pg_postmaster_start_time() + %(lease)s <= statement_timestamp())
        ORDER BY due_at, id LIMIT %(limit)s
        """,
        {
            "subscriber": subscriber,
            "types": list(types),
            "patience": patience,
            "lease": options().lease,
            "limit": limit,
        },
        using,
    )


def subscribers_due(names: Collection[str], *, using: str) -> list[str]:
    rows = db.fetch(
        """
        SELECT name FROM unnest(%(names)s::text[]) AS name WHERE statement_timestamp() >= (
            SELECT min(due_at) FROM orchestrator_inbox WHERE subscriber = name)
        """,
        {"names": list(names)},
        using=using,
    )
    return [name for (name,) in rows]


def update(updates: Sequence[Update], *, using: str) -> None:
    if updates:
        db.run(
            """
            UPDATE orchestrator_inbox i SET status = u.status, holder = u.holder, tries = u.tries,
                due_at = CASE WHEN u.status IN ('ready', 'running') THEN
                    coalesce(statement_timestamp() + u.due_in * interval '1s', i.received_at) END
            FROM json_to_recordset(%(updates)s::json) AS u(
                id bigint, held_by text, status text, tries text, due_in float8, holder text)
            WHERE i.id = u.id AND i.holder = u.held_by AND i.id = ANY(%(ids)s::bigint[])
            """,
            {"updates": db.as_json(updates), "ids": db.array(update.id for update in updates)},
            using=using,
        )


def release(records: Collection[str], *, using: str) -> None:
    """Those that a gate holds become due, ahead of whatever came after them."""
    db.run(
        "UPDATE orchestrator_inbox SET status = 'ready', due_at = received_at "
        "WHERE record = ANY(%(records)s) AND status = 'held'",
        {"records": list(records)},
        using=using,
    )


def remove(ids: Collection[int], *, using: str) -> dict[int, HandlerTries]:
    """Returns the tries that each had."""
    if not ids:
        return {}
    sql = "DELETE FROM orchestrator_inbox WHERE id = ANY(%(ids)s::bigint[]) RETURNING id, tries"
    rows = db.fetch(sql, {"ids": db.array(ids)}, using=using)
    return {row: _TRIES.decode(tries) for row, tries in rows}


def discard(subscriber: str, key: str, *, whole_line: bool = False, using: str) -> int:
    """Drop a line's dead letter. Its record shuts out a repeat, and an attempt still alive."""
    rows = db.fetch(
        """
        WITH dropped AS (
            DELETE FROM orchestrator_inbox
            WHERE subscriber = %(subscriber)s AND key = %(key)s AND (status = 'dead' OR %(all)s)
            RETURNING record
        ), sealed AS (
            INSERT INTO orchestrator_idempotency_record (key, outcome, value, created_at)
            SELECT record, 'abandoned', '', statement_timestamp() FROM dropped
            ON CONFLICT DO NOTHING)
        SELECT FROM dropped
        """,
        {"subscriber": subscriber, "key": key, "all": whole_line},
        using=using,
    )
    advance(subscriber, [key], using=using)
    return len(rows)


def dead_in_brief(*, limit: int, using: str) -> list[tuple[int, str, str, str]]:
    """(id, subscriber, type, error code)."""
    return db.fetch(
        "SELECT id, subscriber, type, tries::json->'error'->>'code' FROM orchestrator_inbox "
        "WHERE status = 'dead' ORDER BY id LIMIT %(limit)s",
        {"limit": limit},
        using=using,
    )


def dead(*, after: int = 0, limit: int, using: str) -> list[Row]:
    where = "WHERE status = 'dead' AND id > %(after)s ORDER BY id LIMIT %(limit)s"
    return _select(where, {"after": after, "limit": limit}, using)


def count_dead(*, using: str) -> int:
    """Late successes included."""
    sql = """
        SELECT (SELECT count(*) FROM orchestrator_inbox WHERE status = 'dead')
            + (SELECT count(*) FROM orchestrator_late_success)
    """
    return int(db.value(sql, using=using))


def count_behind(subscriber: str, key: str, row: int, *, using: str) -> int:
    rows = db.fetch(
        "SELECT count(*) FROM orchestrator_inbox "
        "WHERE subscriber = %(subscriber)s AND key = %(key)s AND id > %(id)s",
        {"subscriber": subscriber, "key": key, "id": row},
        using=using,
    )
    return int(rows[0][0])


def backlogs(*, using: str) -> list[tuple[str, int, float]]:
    """(subscriber, count, for how many seconds its most overdue event has been due)."""
    return db.fetch(
        """
        SELECT subscriber, count(*),
            greatest(extract(epoch FROM statement_timestamp() - min(due_at)), 0)::float8
        FROM orchestrator_inbox GROUP BY 1 ORDER BY 1
        """,
        using=using,
    )


def drop_for(subscriber: str, *, using: str) -> int:
    sql = "DELETE FROM orchestrator_inbox WHERE subscriber = %(name)s"
    return db.run(sql, {"name": subscriber}, using=using)
