"""The queues for locks. Callers hold `locks.serialize()` round every change."""

from collections.abc import Collection, Iterable, Sequence

from orchestrator.core.lock_queue import Path, Request
from orchestrator.core.values import Value
from orchestrator.store import ancestry, db

QUEUE_ORDER = "ORDER BY holding DESC, rank, ticket"

# Whether each name on the ticket `r` is free, or held by its saga or an ancestor.
_COULD_RUN = """NOT EXISTS (
    SELECT FROM orchestrator_lock_request part, LATERAL (
        SELECT coalesce(child_id, saga_id) AS holder FROM orchestrator_lock
        WHERE resource = part.resource LIMIT 1) AS held
    WHERE part.ticket = r.ticket AND holder <> ALL(ARRAY(
        SELECT saga_id FROM orchestrator_lock_wait WHERE ticket = part.ticket
        UNION ALL SELECT part.owner_id))
    OFFSET 0)"""


class Ask(Value, frozen=True):
    saga: str
    root: str
    step: str
    generation: int
    rank: int
    started: float
    resources: tuple[str, ...]
    wait: bool


def enqueue(asks: Sequence[Ask]) -> list[int]:
    """Returns the tickets, in the order of the asks."""
    rows = db.fetch(
        """
        WITH asked AS MATERIALIZED (
            SELECT nextval(pg_get_serial_sequence('orchestrator_lock_request', 'id')) AS ticket,
                (SELECT saga_id = r.root FROM orchestrator_lock WHERE saga_id >= r.root
                 ORDER BY saga_id LIMIT 1) AS holding, r.*
            FROM json_to_recordset(%(asks)s::json) AS r(
                saga uuid, root uuid, step text, generation int, rank int, started float8,
                resources text[])
        ), queued AS (
            INSERT INTO orchestrator_lock_request (
                ticket, resource, saga_id, owner_id, step, generation, holding, rank,
                saga_started_at)
            SELECT ticket, unnest(resources), saga, root, step, generation, holding IS TRUE, rank,
                to_timestamp(started)
            FROM asked
        )
        SELECT ticket FROM asked ORDER BY ticket
        """,
        {"asks": db.as_json(asks)},
    )
    return [ticket for (ticket,) in rows]


def note_waits(requests: Iterable[Request]) -> None:
    """File requests that have to wait under their sagas and all their ancestors."""
    rows = [(saga, name, r.ticket) for r in requests for saga in r.path for name in r.resources]
    db.run(
        """
        INSERT INTO orchestrator_lock_wait (saga_id, resource, ticket)
        SELECT (w->>0)::uuid, w->>1, (w->>2)::bigint FROM json_array_elements(%(rows)s::json) AS w
        ON CONFLICT DO NOTHING
        """,
        {"rows": db.as_json(rows)},
    )


def read(tickets: Collection[int]) -> list[Request]:
    """In the order in which they are served."""
    rows = db.fetch(
        f"""
        SELECT ticket, saga_id::text, owner_id::text, step, generation, array_agg(resource),
            extract(epoch FROM saga_started_at)::float8, holding
        FROM orchestrator_lock_request WHERE ticket = ANY(%(tickets)s::bigint[])
        GROUP BY ticket, saga_id, owner_id, step, generation, saga_started_at, holding, rank
        {QUEUE_ORDER}
        """,
        {"tickets": db.array(tickets)},
    )
    paths = ancestry.paths({saga: root for _, saga, root, *_ in rows})
    return [Request(ticket, paths[saga], *rest) for ticket, saga, _, *rest in rows]


def promote(roots: Collection[str]) -> set[int]:
    """Move the requests of families that have come to hold a lock ahead. Returns their tickets."""
    rows = db.fetch(
        "UPDATE orchestrator_lock_request SET holding = true "
        "WHERE owner_id = ANY(%(roots)s::uuid[]) AND NOT holding RETURNING ticket",
        {"roots": db.array(roots)},
    )
    return {ticket for (ticket,) in rows}


def next_in_line(resources: Collection[str]) -> set[int]:
    """For a free resource: its queue's head, and the first that may pass it and could run.

    For a held one: the first of its holder and their descendants that could run. They all have
    one priority.
    """
    rows = db.fetch(
        f"""
        SELECT ticket FROM unnest(%(resources)s::text[]) AS name LEFT JOIN LATERAL (
            SELECT coalesce(child_id, saga_id) AS saga FROM orchestrator_lock
            WHERE resource = name LIMIT 1
        ) AS owner ON true, LATERAL (
            (SELECT ticket FROM orchestrator_lock_request
             WHERE owner.saga IS NULL AND resource = name {QUEUE_ORDER} LIMIT 1)
            UNION ALL
            (SELECT ticket FROM orchestrator_lock_request r
             WHERE owner.saga IS NULL AND resource = name AND holding AND {_COULD_RUN}
             {QUEUE_ORDER} LIMIT 1)
            UNION ALL
            (SELECT ticket FROM orchestrator_lock_wait r
             WHERE saga_id = owner.saga AND resource = name AND {_COULD_RUN}
             ORDER BY ticket LIMIT 1)) AS next
        """,
        {"resources": list(resources)},
    )
    return {ticket for (ticket,) in rows}


def contested(holdings: Sequence[tuple[Path, str]]) -> set[Path]:
    """Of sagas, each with a lock in its subtree, those whose lock a sibling's subtree wants.

    A family that holds nothing is left out, since nobody can be waiting for it in turn.
    """
    # Arrays, since the planner takes JSON for a hundred rows, and would stop to compile this.
    rows = db.fetch(
        """
        SELECT place FROM unnest(%(parents)s::uuid[], %(sagas)s::uuid[], %(names)s::text[])
            WITH ORDINALITY AS h(parent, saga, name, place)
        WHERE CASE WHEN parent IS NULL THEN (
            SELECT true FROM orchestrator_lock_request
            WHERE resource = name AND holding AND owner_id <> saga ORDER BY rank, ticket LIMIT 1
        ) ELSE (
            SELECT true FROM orchestrator_lock_wait w
            WHERE saga_id = parent AND resource = name AND saga <> ALL(ARRAY(
                SELECT saga_id FROM orchestrator_lock_wait WHERE ticket = w.ticket))
            ORDER BY ticket LIMIT 1
        ) END
        """,
        {
            "parents": [path[-2] if len(path) > 1 else None for path, _ in holdings],
            "sagas": [path[-1] for path, _ in holdings],
            "names": [name for _, name in holdings],
        },
    )
    return {holdings[place - 1][0] for (place,) in rows}


def wanted_under(sagas: Collection[str]) -> list[tuple[str, str]]:
    """(saga, resource) for what each saga or any of its descendants waits for."""
    # It steps from one resource to the next, however many wait for each.
    return db.fetch(
        """
        WITH RECURSIVE wanted(saga, name) AS (
            SELECT saga, '' COLLATE "C" FROM unnest(%(sagas)s::uuid[]) AS saga
            UNION ALL
            SELECT saga, resource FROM wanted, LATERAL (
                SELECT resource FROM orchestrator_lock_wait
                WHERE saga_id = saga AND resource > name ORDER BY resource LIMIT 1) AS next
        )
        SELECT saga::text, name FROM wanted WHERE name <> ''
        """,
        {"sagas": db.array(sagas)},
    )


def under(saga: str, resources: Collection[str]) -> set[int]:
    """The tickets with which a saga or its descendants wait for any of these."""
    rows = db.fetch(
        "SELECT ticket FROM orchestrator_lock_wait "
        "WHERE saga_id = %(saga)s AND resource = ANY(%(resources)s)",
        {"saga": saga, "resources": list(resources)},
    )
    return {ticket for (ticket,) in rows}


def of_sagas(sagas: Collection[str]) -> set[int]:
    """The tickets with which these sagas themselves wait."""
    rows = db.fetch(
        """
        SELECT ticket FROM orchestrator_lock_wait w WHERE saga_id = ANY(%(sagas)s::uuid[])
        AND saga_id = (
            SELECT saga_id FROM orchestrator_lock_request WHERE ticket = w.ticket LIMIT 1)
        """,
        {"sagas": db.array(sagas)},
    )
    return {ticket for (ticket,) in rows}


def withdraw(*, tickets: Collection[int] = (), roots: Collection[str] = ()) -> set[str]:
    """Leave queues. Returns the resources whose queues changed."""
    rows = db.fetch(
        """
        DELETE FROM orchestrator_lock_request
        WHERE ticket = ANY(%(tickets)s::bigint[]) OR owner_id = ANY(%(roots)s::uuid[])
        RETURNING ticket, resource
        """,
        {"tickets": db.array(tickets), "roots": db.array(roots)},
    )
    if rows:
        db.run(
            "DELETE FROM orchestrator_lock_wait WHERE ticket = ANY(%(tickets)s::bigint[])",
            {"tickets": db.array({ticket for ticket, _ in rows})},
        )
    return {resource for _, resource in rows}
