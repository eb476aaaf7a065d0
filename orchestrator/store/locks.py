"""Semantic locks and their holders. Callers hold `serialize()` round every change."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from orchestrator.conf import options
from orchestrator.core.lock_queue import Path, Request
from orchestrator.store import ancestry, db
from orchestrator.store.lock_requests import QUEUE_ORDER

_MUTEX = int.from_bytes(b"sagalock")


class Granted(NamedTuple):
    tokens: dict[str, int]  # by resource
    wanted: set[str]  # the resources that still have a queue


def serialize() -> None:
    """Wait for other changes to locks, so that grants and cycle checks see the whole picture."""
    db.run(f"SELECT pg_advisory_xact_lock({_MUTEX})")


def holders_and_heads(resources: Collection[str]) -> tuple[dict[str, Path], dict[str, int]]:
    rows = db.fetch(
        f"""
        SELECT name, coalesce(child_id, saga_id)::text, saga_id::text,
            (SELECT ticket FROM orchestrator_lock_request WHERE resource = name
             {QUEUE_ORDER} LIMIT 1)
        FROM unnest(%(resources)s::text[]) AS name LEFT JOIN LATERAL (
            SELECT child_id, saga_id FROM orchestrator_lock WHERE resource = name LIMIT 1
        ) AS held ON true
        """,
        {"resources": list(resources)},
    )
    paths = ancestry.paths({holder: root for _, holder, root, _ in rows if holder})
    return (
        {name: paths[holder] for name, holder, _, _ in rows if holder},
        {name: head for name, _, _, head in rows if head},
    )


def grant(requests: Sequence[Request]) -> Granted:
    """Turn requests into locks. Where several name one resource, the last is its holder."""
    holders = {name: request.path for request in requests for name in request.resources}
    by_root = {name for r in requests if len(r.path) == 1 for name in r.resources}
    taken = [(name, path[0], path[-1], name in by_root) for name, path in holders.items()]
    # A lock keeps its token within a family: a new one would fence out the holder's ancestors.
    rows = db.fetch(
        f"""
        WITH served AS (
            DELETE FROM orchestrator_lock_request WHERE ticket = ANY(%(tickets)s::bigint[])
        ), waits AS (DELETE FROM orchestrator_lock_wait WHERE ticket = ANY(%(tickets)s::bigint[]))
        INSERT INTO orchestrator_lock AS l (resource, saga_id, child_id, root_asked, expires_at)
        SELECT t->>0, (t->>1)::uuid, nullif(t->>2, t->>1)::uuid, (t->>3)::bool,
            statement_timestamp() + %(ttl)s
        FROM json_array_elements(%(taken)s::json) AS t
        ON CONFLICT (resource) DO UPDATE SET expires_at = excluded.expires_at,
            child_id = excluded.child_id, root_asked = l.root_asked OR excluded.root_asked
        RETURNING resource, token, (
            SELECT true FROM orchestrator_lock_request r
            WHERE r.resource = l.resource AND ticket <> ALL(%(tickets)s::bigint[])
            {QUEUE_ORDER} LIMIT 1)
        """,
        {
            "tickets": db.array(request.ticket for request in requests),
            "taken": db.as_json(taken),
            "ttl": options().lock_ttl,
        },
    )
    tokens = {name: token for name, token, _ in rows}
    if by_children := [request for request in requests if len(request.path) > 1]:
        _note_child_locks(by_children, tokens)
    return Granted(tokens, {name for name, _, wanted in rows if wanted})


def _note_child_locks(requests: Sequence[Request], tokens: Mapping[str, int]) -> None:
    rows = {(r.saga, name, r.path[0], tokens[name]) for r in requests for name in r.resources}
    db.run(
        """
        INSERT INTO orchestrator_child_lock (saga_id, resource, root_id, token)
        SELECT (t->>0)::uuid, t->>1, (t->>2)::uuid, (t->>3)::bigint
        FROM json_array_elements(%(rows)s::json) AS t
        ON CONFLICT (saga_id, resource) DO UPDATE SET token = excluded.token
        """,
        {"rows": db.as_json(rows)},
    )


def pass_up(heirs: Mapping[str, str]) -> set[str]:
    """Give each of these children's locks to its heir. Returns the resources."""
    params = {"children": db.array(heirs), "heirs": db.as_json(heirs)}
    given = db.fetch(
        """
        WITH given AS (
            DELETE FROM orchestrator_child_lock WHERE saga_id = ANY(%(children)s::uuid[])
            RETURNING *, (%(heirs)s::jsonb ->> saga_id::text)::uuid AS heir
        ), inherited AS (
            INSERT INTO orchestrator_child_lock AS c (saga_id, resource, root_id, token)
            SELECT heir, resource, root_id, max(token) FROM given GROUP BY 1, 2, 3
            ON CONFLICT (saga_id, resource) DO UPDATE SET token = excluded.token
            WHERE c.token < excluded.token
        )
        SELECT DISTINCT resource FROM given
        """,
        params,
    )
    if not given:
        return set()
    rows = db.fetch(
        """
        UPDATE orchestrator_lock
        SET child_id = nullif((%(heirs)s::jsonb ->> child_id::text)::uuid, saga_id)
        WHERE resource = ANY(%(resources)s) AND child_id = ANY(%(children)s::uuid[])
        RETURNING resource
        """,
        params | {"resources": [resource for (resource,) in given]},
    )
    return {resource for (resource,) in rows}


def free(roots: Collection[str]) -> set[str]:
    # By family and never by name, so that a former holder cannot free its successor's lock.
    rows = db.fetch(
        """
        WITH notes AS (DELETE FROM orchestrator_child_lock WHERE root_id = ANY(%(roots)s::uuid[]))
        DELETE FROM orchestrator_lock WHERE saga_id = ANY(%(roots)s::uuid[]) RETURNING resource
        """,
        {"roots": db.array(roots)},
    )
    return {resource for (resource,) in rows}
