"""Events and commands on their way out. Rows are found by due time, never by a cursor, so one
that commits late is not skipped.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from orchestrator.store import db

# A message holds the front of a key's line, from its oldest unanswered event on. Whichever
# messages are lost, doubled or overtaken, a subscriber thus meets each key's events in order.
_WINDOW = 16
_RELAY_LOCK = int.from_bytes(b"relay")

#: The `subscriber` of a participant's reply that is repeated until it is acknowledged.
REPLIES = "(replies)"

# A range, where `=` would let Postgres walk the primary key whenever one key has most rows.
_FRONT = f"""
    SELECT id, due_at FROM orchestrator_delivery
    WHERE (key, subscriber) >= (line.key, line.subscriber)
      AND (key, subscriber) <= (line.key, line.subscriber)
    ORDER BY key, subscriber, id LIMIT {_WINDOW}
"""


class Row(NamedTuple):
    id: int
    subscriber: str
    key: str
    message_id: str
    body: str


def add_event(
    *,
    type: str,
    key: str,
    message_id: str,
    body: str,
    subscribers: Sequence[tuple[str, str]],
    take_turn: bool,
    using: str,
) -> int:
    """A row for each of these (queue, subscriber), and for each subscriber from elsewhere."""
    # The ids are drawn only once the key is locked, so that their order is that of the commits.
    return db.run(
        """
        WITH turn AS (
            INSERT INTO orchestrator_stream (key) SELECT %(key)s WHERE %(take_turn)s
            ON CONFLICT (key) DO UPDATE SET key = excluded.key RETURNING key)
        INSERT INTO orchestrator_delivery (
            queue, subscriber, key, message_id, body, created_at, due_at)
        SELECT queue, subscriber, %(key)s, %(id)s, %(body)s, clock_timestamp(), clock_timestamp()
        FROM (
            SELECT pair->>0, pair->>1 FROM json_array_elements(%(local)s::json) AS pair
            UNION SELECT queue, subscriber FROM orchestrator_subscription WHERE type = %(type)s
        ) AS target(queue, subscriber)
        WHERE (SELECT count(*) FROM turn) >= 0
        """,
        {
            "type": type,
            "key": key,
            "id": message_id,
            "body": body,
            "local": db.as_json(subscribers),
            "take_turn": take_turn,
        },
        using=using,
    )


def add_commands(commands: Sequence[tuple[str, str, str]]) -> None:
    """Each is (queue, reply token, body)."""
    db.run(
        """
        INSERT INTO orchestrator_delivery (
            queue, subscriber, key, message_id, body, created_at, due_at)
        SELECT c->>0, '', c->>1, '', c->>2, statement_timestamp(), statement_timestamp()
        FROM json_array_elements(%(commands)s::json) AS c
        """,
        {"commands": db.as_json(commands)},
    )


def add_reply(queue: str, reply_id: str, body: str, *, using: str) -> None:
    db.run(
        f"""
        INSERT INTO orchestrator_delivery (
            queue, subscriber, key, message_id, body, created_at, due_at)
        VALUES (%(queue)s, '{REPLIES}', %(id)s, %(id)s, %(body)s, now(), now())
        """,
        {"queue": queue, "id": reply_id, "body": body},
        using=using,
    )


def move(subscriber: str, queue: str, *, using: str) -> None:
    """Follow a subscriber to its new queue."""
    with db.transaction(using):
        serialize(using=using)
        db.run(
            "UPDATE orchestrator_delivery SET queue = %(queue)s, sends = 0 "
            "WHERE subscriber = %(name)s AND queue <> %(queue)s",
            {"name": subscriber, "queue": queue},
            using=using,
        )


def remove_commands(reply_tokens: Sequence[str]) -> None:
    serialize(using=None)
    sql = "DELETE FROM orchestrator_delivery WHERE subscriber = '' AND key = ANY(%(keys)s)"
    db.run(sql, {"keys": list(reply_tokens)})


def serialize(*, using: str | None) -> None:
    """Relays and acknowledgements take turns, for a statement or two. Publishers never wait."""
    db.run(f"SELECT pg_advisory_xact_lock({_RELAY_LOCK})", using=using)


def queues_due(*, using: str) -> list[str]:
    rows = db.fetch(
        """
        WITH RECURSIVE queues AS (
            (SELECT queue, due_at FROM orchestrator_delivery WHERE due_at IS NOT NULL
             ORDER BY 1, 2 LIMIT 1)
            UNION ALL
            SELECT following.* FROM queues, LATERAL (
                SELECT queue, due_at FROM orchestrator_delivery
                WHERE due_at IS NOT NULL AND queue > queues.queue ORDER BY 1, 2 LIMIT 1
            ) AS following
        )
        SELECT queue FROM queues WHERE due_at <= statement_timestamp()
        """,
        using=using,
    )
    return [queue for (queue,) in rows]


def take_due(queue: str, *, limit: int, resend_after: float, using: str) -> list[Row]:
    """What to send now, oldest first. It falls due again unless it is answered.

    After eight sends that is seldom, so that a subscriber that is gone slows no other.
    """
    with db.transaction(using):
        serialize(using=using)
        rows = db.fetch(
            f"""
            WITH due AS (
                SELECT id, subscriber, key FROM orchestrator_delivery
                WHERE queue = %(queue)s AND due_at <= statement_timestamp()
                ORDER BY due_at LIMIT %(limit)s
            ), front AS (
                SELECT f.id, bool_or(f.due_at <= statement_timestamp())
                    OVER (PARTITION BY line.subscriber, line.key) AS wanted
                FROM (SELECT DISTINCT subscriber, key FROM due) AS line,
                    LATERAL ({_FRONT}) AS f
            ), resting AS (
                UPDATE orchestrator_delivery SET due_at = NULL
                WHERE id = ANY(ARRAY(SELECT id FROM due EXCEPT SELECT id FROM front))
            )
            UPDATE orchestrator_delivery SET sends = sends + 1,
                due_at = statement_timestamp() + %(pause)s * interval '1s'
                    * CASE WHEN sends < 8 THEN least(sends + 1, 2) ELSE 15 END
            WHERE id = ANY(ARRAY(SELECT id FROM front WHERE wanted))
            RETURNING id, subscriber, key, message_id, body
            """,
            {"queue": queue, "limit": limit, "pause": resend_after},
            using=using,
        )
    return sorted(Row(*row) for row in rows)


def acknowledge(rows: Iterable[tuple[int, str]], *, using: str) -> int:
    """Remove rows, given as (id, event id). Returns how many have moved up and are now due."""
    with db.transaction(using):
        serialize(using=using)
        lines = db.fetch(
            """
            DELETE FROM orchestrator_delivery d USING json_array_elements(%(rows)s::json) AS r
            WHERE d.id = (r->>0)::bigint AND d.message_id = r->>1 AND d.subscriber <> ''
            RETURNING subscriber, key
            """,
            {"rows": db.as_json(list(rows))},
            using=using,
        )
        return db.run(
            f"""
            UPDATE orchestrator_delivery SET due_at = statement_timestamp() WHERE id = ANY(ARRAY(
                SELECT f.id FROM (
                    SELECT l->>0, l->>1 FROM json_array_elements(%(lines)s::json) AS l
                ) AS line(subscriber, key), LATERAL ({_FRONT}) AS f
                WHERE f.due_at IS NULL))
            """,
            {"lines": db.as_json(list(set(lines)))},
            using=using,
        )


def backlogs(*, using: str) -> list[tuple[str, str, int, float]]:
    """(queue, subscriber, count, the oldest's age in seconds). Commands have no subscriber."""
    return db.fetch(
        """
        SELECT queue, subscriber, count(*),
            extract(epoch FROM statement_timestamp() - min(created_at))::float8
        FROM orchestrator_delivery GROUP BY 1, 2 ORDER BY 1, 2
        """,
        using=using,
    )


def drop_for(subscriber: str, *, using: str) -> int:
    serialize(using=using)
    sql = "DELETE FROM orchestrator_delivery WHERE subscriber = %(name)s AND subscriber <> ''"
    return db.run(sql, {"name": subscriber}, using=using)


def forget_streams(*, limit: int, using: str) -> int:
    return db.run(
        "DELETE FROM orchestrator_stream WHERE key = ANY(ARRAY("
        "SELECT key FROM orchestrator_stream LIMIT %(limit)s FOR UPDATE SKIP LOCKED))",
        {"limit": limit},
        using=using,
    )
