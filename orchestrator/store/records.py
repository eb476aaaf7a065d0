"""Idempotency records and fences, in a service's database."""

from collections.abc import Collection, Mapping

from django.db import IntegrityError
from psycopg.errors import UniqueViolation

from orchestrator.store import db
from orchestrator.store.transactions import Series

_TABLE = "orchestrator_idempotency_record"


class Taken(Exception):
    """Another attempt has written the record first. The transaction must roll back."""


def commit_with(series: Series, key: str, outcome: str, value: str) -> None:
    """Write a record as the last statement of the open transaction."""
    try:
        series.finish(
            b"INSERT INTO orchestrator_idempotency_record (key, outcome, value, created_at) "
            b"VALUES (%s, %s, %s, now())",
            *(key, outcome, value),
        )
    except IntegrityError as error:
        # The step's own deferred constraints fail here too.
        cause = error.__cause__
        if isinstance(cause, UniqueViolation) and cause.diag.table_name == _TABLE:
            raise Taken from None
        raise


def read(key: str, *, using: str) -> tuple[str, str] | None:
    sql = "SELECT outcome, value FROM orchestrator_idempotency_record WHERE key = %(key)s"
    return next(iter(db.fetch(sql, {"key": key}, using=using)), None)


def keys_between(after: str, before: str, *, limit: int, using: str) -> list[str]:
    rows = db.fetch(
        "SELECT key FROM orchestrator_idempotency_record "
        "WHERE key > %(after)s AND key < %(before)s ORDER BY key LIMIT %(limit)s",
        {"after": after, "before": before, "limit": limit},
        using=using,
    )
    return [key for (key,) in rows]


def delete(keys: list[str], saga_ids: Collection[str], *, using: str) -> int:
    """Remove records, and the fences that their sagas raised."""
    return db.run(
        """
        WITH fences AS (DELETE FROM orchestrator_fence WHERE saga_id = ANY(%(sagas)s::uuid[]))
        DELETE FROM orchestrator_idempotency_record WHERE key = ANY(%(keys)s)
        """,
        {"keys": keys, "sagas": db.array(saga_ids)},
        using=using,
    )


def raise_fences(tokens: Mapping[str, int], saga_id: str, *, using: str) -> None:
    """Shut out the locks' former holders, waiting for any step of theirs that is in flight."""
    db.run(
        """
        INSERT INTO orchestrator_fence AS fence (resource, token, saga_id)
        SELECT mine.key, mine.value::bigint, %(saga)s FROM json_each_text(%(tokens)s::json) mine
        WHERE coalesce((SELECT token FROM orchestrator_fence WHERE resource = mine.key), 0)
            < mine.value::bigint
        ORDER BY mine.key
        ON CONFLICT (resource) DO UPDATE SET token = excluded.token, saga_id = excluded.saga_id
        WHERE fence.token < excluded.token
        """,
        {"tokens": db.as_json(tokens), "saga": saga_id},
        using=using,
    )


def hold_fences(tokens: Mapping[str, int], *, using: str) -> bool:
    """Whether these tokens are the newest. If so they stay so until this transaction ends."""
    rows = db.fetch(
        "SELECT resource, token FROM orchestrator_fence WHERE resource = ANY(%(resources)s) "
        "ORDER BY resource FOR SHARE",
        {"resources": list(tokens)},
        using=using,
    )
    return dict(rows) == tokens
