"""A database's dead letters, of every kind, without their bodies."""

from datetime import datetime

from orchestrator.store import db

_PARKED = """
    SELECT 'inbox' AS box, id, subscriber, key, received_at,
        coalesce(tries::json->'error'->>'code', 'unknown') AS code
    FROM orchestrator_inbox WHERE status = 'dead'
    UNION ALL
    SELECT 'outbox', id, %(sagas)s, key, created_at, 'undeliverable'
    FROM orchestrator_outbox WHERE error <> ''
    UNION ALL
    SELECT 'late', id, subscriber, key, created_at, 'late_success' FROM orchestrator_late_success
"""


def oldest(
    *, sagas: str, subscriber: str, code: str, key: str, limit: int, using: str
) -> list[tuple[datetime, int, str, int]]:
    """(when, row, box, how many match in all). `sagas` is the outbox's subscriber."""
    return db.fetch(
        f"""
        SELECT received_at, id, box, count(*) OVER () FROM ({_PARKED}) AS parked
        WHERE %(subscriber)s IN ('', subscriber) AND %(code)s IN ('', code)
          AND %(key)s IN ('', key)
        ORDER BY 1, 2, 3 LIMIT %(limit)s
        """,
        {"sagas": sagas, "subscriber": subscriber, "code": code, "key": key, "limit": limit},
        using=using,
    )


def causes(*, sagas: str, using: str) -> list[tuple[str, str, int]]:
    """(subscriber, error code, count)."""
    sql = f"SELECT subscriber, code, count(*) FROM ({_PARKED}) AS parked GROUP BY 1, 2"
    return db.fetch(sql, {"sagas": sagas}, using=using)
