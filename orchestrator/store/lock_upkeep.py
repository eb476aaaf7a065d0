"""Finding locks that are near their TTL or disagree with their saga."""

from collections.abc import Collection, Mapping

from orchestrator.conf import options
from orchestrator.core.lock_queue import Path
from orchestrator.store import db


def ageing(*, limit: int) -> list[tuple[int, str, bool]]:
    """(token, root, whether the root is alive) of the locks with under half their TTL left."""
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


def ended_owners(*, limit: int) -> dict[str, str]:
    """Sagas that hold or wait for a lock although they have ended, each with its root."""
    rows = db.fetch(
        """
        SELECT owner::text, root::text FROM (
            SELECT saga_id AS owner, saga_id AS root FROM orchestrator_lock
            UNION SELECT saga_id, root_id FROM orchestrator_child_lock
            UNION SELECT owner_id, owner_id FROM orchestrator_lock_request
            UNION SELECT saga_id, owner_id FROM orchestrator_lock_request) AS owners
        WHERE (SELECT ended_at IS NOT NULL FROM orchestrator_saga WHERE id = owner)
        LIMIT %(limit)s
        """,
        {"limit": limit},
    )
    return dict(rows)


def sagas_missing_locks(*, limit: int) -> list[str]:
    """Roots that lack a lock which they asked for themselves."""
    rows = db.fetch(
        """
        SELECT id::text FROM orchestrator_saga s WHERE lock_count > 0 AND root_id IS NULL
          AND lock_count > (
            SELECT count(*) FROM orchestrator_lock WHERE saga_id = s.id AND root_asked)
        LIMIT %(limit)s
        """,
        {"limit": limit},
    )
    return [saga_id for (saga_id,) in rows]


_MISSING = """NOT EXISTS (
    SELECT FROM orchestrator_lock l WHERE l.token = c.token AND l.saga_id = c.root_id)"""


def missing_child_locks(*, limit: int) -> list[tuple[str, str]]:
    """(saga, resource) for the locks that a child took, and that its family no longer has."""
    return db.fetch(
        "SELECT saga_id::text, resource FROM orchestrator_child_lock c "
        f"WHERE {_MISSING} LIMIT %(limit)s",
        {"limit": limit},
    )


def former_holders(resources: Collection[str]) -> list[tuple[str, str, str, int]]:
    """(saga, root, resource, token) for each that should have one of these through a child."""
    return db.fetch(
        "SELECT saga_id::text, root_id::text, resource, token FROM orchestrator_child_lock c "
        f"WHERE resource = ANY(%(resources)s) AND {_MISSING}",
        {"resources": list(resources)},
    )


def restore(holder: Path, tokens: Mapping[str, int], *, root_asked: bool) -> set[str]:
    """Put back, under their old tokens, the locks that nobody holds.

    Returns those that the holder's family now has under these tokens.
    """
    rows = db.fetch(
        """
        INSERT INTO orchestrator_lock AS l (
            token, resource, saga_id, child_id, root_asked, expires_at)
        SELECT value::bigint, key, %(root)s, nullif(%(holder)s::uuid, %(root)s), %(root_asked)s,
            statement_timestamp() + %(ttl)s
        FROM json_each_text(%(tokens)s::json)
        WHERE NOT EXISTS (
            SELECT FROM orchestrator_lock WHERE token = value::bigint AND resource <> key)
        ON CONFLICT (resource) DO UPDATE SET root_asked = l.root_asked OR excluded.root_asked
        WHERE (l.token, l.saga_id) = (excluded.token, excluded.saga_id)
        RETURNING resource
        """,
        {
            "root": holder[0],
            "holder": holder[-1],
            "root_asked": root_asked,
            "tokens": db.as_json(tokens),
            "ttl": options().lock_ttl,
        },
    )
    return {resource for (resource,) in rows}


def forget(saga: str, resources: Collection[str]) -> None:
    db.run(
        "DELETE FROM orchestrator_child_lock "
        "WHERE saga_id = %(saga)s AND resource = ANY(%(resources)s)",
        {"saga": saga, "resources": list(resources)},
    )


def waiting_for(resources: Collection[str]) -> set[int]:
    rows = db.fetch(
        "SELECT ticket FROM orchestrator_lock_request WHERE resource = ANY(%(resources)s)",
        {"resources": list(resources)},
    )
    return {ticket for (ticket,) in rows}


def misfiled(*, limit: int) -> set[int]:
    """Tickets that have a request and no waits, or the reverse."""
    rows = db.fetch(
        """
        SELECT ticket FROM (SELECT DISTINCT ticket FROM orchestrator_lock_request) AS r
        FULL JOIN (SELECT DISTINCT ticket FROM orchestrator_lock_wait) AS w USING (ticket)
        WHERE r.ticket IS NULL OR w.ticket IS NULL LIMIT %(limit)s
        """,
        {"limit": limit},
    )
    return {ticket for (ticket,) in rows}


def drop_stale_waits(tickets: Collection[int]) -> None:
    db.run(
        """
        DELETE FROM orchestrator_lock_wait w WHERE ticket = ANY(%(tickets)s::bigint[])
        AND NOT EXISTS (SELECT FROM orchestrator_lock_request WHERE ticket = w.ticket)
        """,
        {"tickets": db.array(tickets)},
    )


def unserved(*, limit: int) -> list[str]:
    """Resources that have a queue but no holder, or a holder that a waiter may take over from."""
    rows = db.fetch(
        """
        SELECT resource FROM orchestrator_lock_request r
        WHERE NOT EXISTS (SELECT FROM orchestrator_lock l WHERE l.resource = r.resource)
        UNION
        SELECT resource FROM orchestrator_lock l JOIN orchestrator_lock_wait w USING (resource)
        WHERE w.saga_id = coalesce(l.child_id, l.saga_id)
        LIMIT %(limit)s
        """,
        {"limit": limit},
    )
    return [resource for (resource,) in rows]
