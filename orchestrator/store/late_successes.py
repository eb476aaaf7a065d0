"""Dead letters about calls that succeeded after all. They are in no line, and hold nothing up."""

from collections.abc import Collection
from datetime import datetime

from msgspec import Struct

from orchestrator.store import db

CODE = "late_success"


class LateSuccess(Struct):
    record: str  # the call's idempotency key
    subscriber: str
    key: str
    type: str
    body: str
    advice: str


def add(late: LateSuccess, *, using: str) -> bool:
    """False if another attempt under its key has been reported already."""
    return bool(
        db.run(
            """
            INSERT INTO orchestrator_late_success (
                record, subscriber, key, type, body, advice, created_at)
            VALUES (%(record)s, %(subscriber)s, %(key)s, %(type)s, %(body)s, %(advice)s,
                statement_timestamp())
            ON CONFLICT (record) DO NOTHING
            """,
            {name: getattr(late, name) for name in late.__struct_fields__},
            using=using,
        )
    )


def after(row: int, *, limit: int, using: str) -> list[tuple[int, datetime, LateSuccess]]:
    rows = db.fetch(
        "SELECT id, created_at, record, subscriber, key, type, body, advice "
        "FROM orchestrator_late_success WHERE id > %(row)s ORDER BY id LIMIT %(limit)s",
        {"row": row, "limit": limit},
        using=using,
    )
    return [(number, at, LateSuccess(*rest)) for number, at, *rest in rows]


def among(rows: Collection[int], *, using: str) -> list[int]:
    sql = "SELECT id FROM orchestrator_late_success WHERE id = ANY(%(ids)s::bigint[])"
    return [row for (row,) in db.fetch(sql, {"ids": db.array(rows)}, using=using)]


def remove(row: int, *, using: str) -> bool:
    sql = "DELETE FROM orchestrator_late_success WHERE id = %(id)s"
    return bool(db.run(sql, {"id": row}, using=using))


def erase(key: str, *, using: str) -> int:
    sql = "DELETE FROM orchestrator_late_success WHERE key = %(key)s"
    return db.run(sql, {"key": key}, using=using)
