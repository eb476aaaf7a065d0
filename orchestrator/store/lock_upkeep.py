"""Finding locks that are near their TTL or disagree with their saga."""

from collections.abc import Collection, Mapping

from orchestrator.conf import options
from orchestrator.store import db


def ageing(*, limit: int) -> list[tuple[int, str, bool]]:
    """(token, owner, whether the owner is alive) of the locks with under half their TTL left."""
    return db.fetch(
        """
        SELECT token, saga_id::text,
            (SELECT ended_at IS NULL FROM orchestrator_saga WHERE id = saga_id) IS TRUE
        FROM orchestrator_lock WHERE expires_at <= statement_timestamp() + %(ttl)s / 2
        ORDER BY expires_at LIMIT %(limit)s
        """,
        {"ttl": options().lock_ttl, "limit": limit},
    )


def renew(tokens: Collection[int]) -> None:
    db.run(
        "UPDATE orchestrator_lock SET expires_at = statement_timestamp() + %(ttl)s "
        "WHERE token = ANY(%(tokens)s::bigint[])",
        {"tokens": db.array(tokens), "ttl": options().lock_ttl},
    )


def ended_owners(*, limit: int) -> list[str]:
    """Sagas that hold or wait for a lock although they have ended."""
    rows = db.fetch(
        """
        SELECT owner::text FROM (
            SELECT saga_id AS owner FROM orchestrator_lock
            UNION SELECT owner_id FROM orchestrator_lock_request) AS owners
        WHERE (SELECT ended_at IS NOT NULL FROM orchestrator_saga WHERE id = owner)
        LIMIT %(limit)s
        """,
        {"limit": limit},
    )
    return [owner for (owner,) in rows]


def sagas_missing_locks(*, limit: int) -> list[str]:
    rows = db.fetch(
        """
        SELECT id::text FROM orchestrator_saga s WHERE lock_count > 0
          AND lock_count > (SELECT count(*) FROM orchestrator_lock WHERE saga_id = s.id)
        LIMIT %(limit)s
        """,
        {"limit": limit},
    )
    return [saga_id for (saga_id,) in rows]


def restore(owner: str, tokens: Mapping[str, int]) -> None:
    """Put back, under their old tokens, those of an owner's locks that nobody holds."""
    db.run(
        """
        INSERT INTO orchestrator_lock (token, resource, saga_id, expires_at)
        SELECT value::bigint, key, %(owner)s, statement_timestamp() + %(ttl)s
        FROM json_each_text(%(tokens)s::json) ON CONFLICT DO NOTHING
        """,
        {"owner": owner, "tokens": db.as_json(tokens), "ttl": options().lock_ttl},
    )


def unserved(*, limit: int) -> list[str]:
    """Resources that have a queue but no holder."""
    rows = db.fetch(
        """
        SELECT DISTINCT resource FROM orchestrator_lock_request r
        WHERE NOT EXISTS (SELECT FROM orchestrator_lock l WHERE l.resource = r.resource)
        LIMIT %(limit)s
        """,
        {"limit": limit},
    )
    return [resource for (resource,) in rows]
