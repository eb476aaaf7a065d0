"""Semantic locks and their queues. Callers hold `serialize()` round every change."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from orchestrator.conf import options
from orchestrator.core.lock_queue import Request
from orchestrator.store import db

_MUTEX = int.from_bytes(b"sagalock")
_QUEUE_ORDER = "ORDER BY holding DESC, rank, ticket"


def serialize() -> None:
    """Wait for other changes to locks, so that grants and cycle checks see the whole picture."""
    db.run(f"SELECT pg_advisory_xact_lock({_MUTEX})")


def enqueue(requests: Sequence[Mapping[str, Any]]) -> list[int]:
    """Returns the tickets, in the order of the requests."""
    rows = db.fetch(
        """
        WITH asked AS MATERIALIZED (
            SELECT nextval(pg_get_serial_sequence('orchestrator_lock_request', 'id')) AS ticket,
                (SELECT true FROM orchestrator_lock WHERE saga_id = r.owner LIMIT 1) AS holding, r.*
            FROM json_to_recordset(%(requests)s::json) AS r(
                saga uuid, owner uuid, step text, generation int, rank int, started float8,
                resources text[])
        ), queued AS (
            INSERT INTO orchestrator_lock_request (
                ticket, resource, saga_id, owner_id, step, generation, holding, rank,
                saga_started_at)
            SELECT ticket, unnest(resources), saga, owner, step, generation, holding IS TRUE, rank,
                to_timestamp(started)
            FROM asked
        )
        SELECT ticket FROM asked ORDER BY ticket
        """,
        {"requests": db.as_json(requests)},
    )
    return [ticket for (ticket,) in rows]


def requests(*, tickets: Collection[int] = (), owners: Collection[str] = ()) -> list[Request]:
    """Those with one of the tickets or owners, in the order in which they are served."""
    rows = db.fetch(
        f"""
        SELECT ticket, saga_id::text, owner_id::text, step, generation, array_agg(resource),
            extract(epoch FROM saga_started_at)::float8, holding
        FROM orchestrator_lock_request
        WHERE ticket = ANY(%(tickets)s::bigint[]) OR owner_id = ANY(%(owners)s::uuid[])
        GROUP BY ticket, saga_id, owner_id, step, generation, saga_started_at, holding, rank
        {_QUEUE_ORDER}
        """,
        {"tickets": db.array(tickets), "owners": db.array(owners)},
    )
    return [Request(*row) for row in rows]


def next_in_line(resources: Collection[str]) -> set[int]:
    """For each free resource: its queue's head, and the first that may pass it and could run."""
    rows = db.fetch(
        f"""
        SELECT ticket FROM unnest(%(resources)s::text[]) AS name, LATERAL (
            (SELECT ticket FROM orchestrator_lock_request WHERE resource = name
             {_QUEUE_ORDER} LIMIT 1)
            UNION ALL
            (SELECT ticket FROM orchestrator_lock_request r
             WHERE resource = name AND holding AND NOT EXISTS (
                SELECT FROM orchestrator_lock_request part JOIN orchestrator_lock l USING (resource)
                WHERE part.ticket = r.ticket AND l.saga_id <> r.owner_id OFFSET 0)
             {_QUEUE_ORDER} LIMIT 1)) AS next
        WHERE (SELECT token FROM orchestrator_lock WHERE resource = name) IS NULL
        """,
        {"resources": list(resources)},
    )
    return {ticket for (ticket,) in rows}


def holders_and_heads(resources: Collection[str]) -> tuple[dict[str, str], dict[str, int]]:
    rows = db.fetch(
        f"""
        SELECT name, (SELECT saga_id::text FROM orchestrator_lock WHERE resource = name),
            (SELECT ticket FROM orchestrator_lock_request WHERE resource = name
             {_QUEUE_ORDER} LIMIT 1)
        FROM unnest(%(resources)s::text[]) AS name
        """,
        {"resources": list(resources)},
    )
    return {r: holder for r, holder, _ in rows if holder}, {r: head for r, _, head in rows if head}


def grant(tickets: Collection[int], owners: Collection[str]) -> dict[str, int]:
    """Turn requests into locks. Returns the token of each resource."""
    rows = db.fetch(
        """
        WITH served AS (
            DELETE FROM orchestrator_lock_request WHERE ticket = ANY(%(tickets)s::bigint[])
            RETURNING resource, owner_id
        ), others AS (
            UPDATE orchestrator_lock_request SET holding = true
            WHERE owner_id = ANY(%(owners)s::uuid[]) AND ticket <> ALL(%(tickets)s::bigint[])
        )
        INSERT INTO orchestrator_lock (resource, saga_id, expires_at)
        SELECT DISTINCT resource, owner_id, statement_timestamp() + %(ttl)s FROM served
        ON CONFLICT (resource) DO UPDATE SET expires_at = excluded.expires_at
        RETURNING resource, token
        """,
        {"tickets": db.array(tickets), "owners": db.array(owners), "ttl": options().lock_ttl},
    )
    return dict(rows)


def withdraw(*, tickets: Collection[int] = (), owners: Collection[str] = ()) -> set[str]:
    """Leave queues. Returns the resources whose queues changed."""
    rows = db.fetch(
        """
        DELETE FROM orchestrator_lock_request
        WHERE ticket = ANY(%(tickets)s::bigint[]) OR owner_id = ANY(%(owners)s::uuid[])
        RETURNING resource
        """,
        {"tickets": db.array(tickets), "owners": db.array(owners)},
    )
    return {resource for (resource,) in rows}


def free(owners: Collection[str]) -> set[str]:
    # By owner and never by name, so that a former holder cannot free its successor's lock.
    rows = db.fetch(
        "DELETE FROM orchestrator_lock WHERE saga_id = ANY(%(owners)s::uuid[]) RETURNING resource",
        {"owners": db.array(owners)},
    )
    return {resource for (resource,) in rows}
