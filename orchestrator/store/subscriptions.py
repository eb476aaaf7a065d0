"""The subscribers in other code bases that a database's events go to."""

from collections.abc import Sequence
from datetime import datetime

from orchestrator.store import db


def renew(subscriber: str, queue: str, types: Sequence[str], *, using: str) -> None:
    # During a deploy, old and new workers announce different types, so one goes only after a while.
    db.run(
        """
        WITH dropped AS (
            DELETE FROM orchestrator_subscription
            WHERE subscriber = %(name)s AND type <> ALL(%(types)s::text[])
              AND seen_at < statement_timestamp() - interval '2 minutes')
        INSERT INTO orchestrator_subscription (type, queue, subscriber, seen_at)
        SELECT unnest(%(types)s::text[]), %(queue)s, %(name)s, statement_timestamp()
        ON CONFLICT (type, subscriber) DO UPDATE
        SET seen_at = excluded.seen_at, queue = excluded.queue
        """,
        {"name": subscriber, "queue": queue, "types": sorted(set(types))},
        using=using,
    )


def listed(*, using: str) -> list[tuple[str, str, list[str], datetime]]:
    """(subscriber, queue, types, when it last announced itself)."""
    return db.fetch(
        "SELECT subscriber, (array_agg(queue ORDER BY seen_at DESC))[1], "
        "array_agg(type ORDER BY type), max(seen_at) "
        "FROM orchestrator_subscription GROUP BY 1 ORDER BY 1",
        using=using,
    )


def remove(subscriber: str, *, using: str) -> int:
    sql = "DELETE FROM orchestrator_subscription WHERE subscriber = %(name)s"
    return db.run(sql, {"name": subscriber}, using=using)
