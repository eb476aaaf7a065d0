"""A service database's outbox."""

from collections.abc import Collection

from orchestrator.store import db


def add(body: str, *, using: str) -> int:
    sql = (
        "INSERT INTO orchestrator_outbox (body, created_at) "
        "VALUES (%(body)s, statement_timestamp()) RETURNING id"
    )
    return int(db.fetch(sql, {"body": body}, using=using)[0][0])


def pending(*, after: int, limit: int, using: str) -> list[tuple[int, str]]:
    return db.fetch(
        "SELECT id, body FROM orchestrator_outbox WHERE error = '' AND id > %(after)s "
        "ORDER BY id LIMIT %(limit)s",
        {"after": after, "limit": limit},
        using=using,
    )


def lock(message_id: int, *, using: str) -> bool:
    sql = "SELECT FROM orchestrator_outbox WHERE id = %(id)s AND error = '' FOR UPDATE SKIP LOCKED"
    return bool(db.run(sql, {"id": message_id}, using=using))


def delete(ids: Collection[int], *, using: str) -> None:
    sql = "DELETE FROM orchestrator_outbox WHERE id = ANY(%(ids)s::bigint[])"
    db.run(sql, {"ids": db.array(ids)}, using=using)


def bury(message_id: int, error: str, *, using: str) -> None:
    sql = "UPDATE orchestrator_outbox SET error = %(error)s WHERE id = %(id)s"
    db.run(sql, {"id": message_id, "error": error}, using=using)


def count_dead(*, using: str) -> int:
    sql = "SELECT count(*) FROM orchestrator_outbox WHERE error <> ''"
    return int(db.fetch(sql, using=using)[0][0])


def exists(*, using: str) -> bool:
    """Whether the database has the engine's service tables, and is not a replica."""
    sql = "SELECT to_regclass('orchestrator_outbox') IS NOT NULL AND NOT pg_is_in_recovery()"
    return bool(db.fetch(sql, using=using)[0][0])
