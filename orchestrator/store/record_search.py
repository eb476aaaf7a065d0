"""Idempotency records, for people. Each query is a range of the primary key."""

from collections.abc import Sequence
from datetime import datetime

from orchestrator.store import db
from orchestrator.store.records import EVENT_PREFIX

#: Key, outcome, value, origin and time.
Row = tuple[str, str, str, str, datetime]

_SELECT = "SELECT key, outcome, value, origin, created_at FROM orchestrator_idempotency_record"


def beginning_with(prefixes: Sequence[str], *, limit: int, using: str) -> list[Row]:
    return db.fetch(
        f"""
        SELECT DISTINCT found.* FROM unnest(%(prefixes)s::text[]) AS prefix, LATERAL (
            {_SELECT} WHERE key >= prefix AND key < prefix || chr(1114111)
            ORDER BY key LIMIT %(limit)s) AS found
        ORDER BY key LIMIT %(limit)s
        """,
        {"prefixes": list(prefixes), "limit": limit},
        using=using,
    )


def latest(*, limit: int, using: str) -> list[Row]:
    """Those of the newest sagas, whose ids rise with time, and of the newest events."""
    return db.fetch(
        f"""
        ({_SELECT} WHERE key < '{EVENT_PREFIX}' ORDER BY key DESC LIMIT %(limit)s) UNION ALL
        ({_SELECT} WHERE key > '{EVENT_PREFIX}' AND key < 'event;'
            ORDER BY created_at DESC LIMIT %(limit)s)
        """,
        {"limit": limit},
        using=using,
    )
