"""Leases and due work, on the step rows."""

from collections.abc import Collection, Iterable
from datetime import timedelta

from orchestrator.conf import options
from orchestrator.store import db


def renew(leases: Iterable[tuple[str, str, str]]) -> None:
    """Extend the leases given as (saga id, job id, holder)."""
    # A worker that stalled past its lease must not extend one that another worker now holds.
    db.run(
        """
        UPDATE orchestrator_step j SET due_at = clock_timestamp() + %(lease)s
        FROM json_array_elements(%(leases)s::json) AS lease, LATERAL (
            SELECT saga_id, job FROM orchestrator_step
            WHERE saga_id = (lease->>0)::uuid AND job = lease->>1 AND holder = lease->>2
            FOR NO KEY UPDATE SKIP LOCKED) AS held
        WHERE j.saga_id = held.saga_id AND j.job = held.job
        """,
        {"leases": db.as_json(list(leases)), "lease": options().lease},
    )


def postpone(saga_ids: Collection[str]) -> None:
    """Move damaged sagas' work away from the front of its queue for a while."""
    if saga_ids:
        db.run(
            "UPDATE orchestrator_step SET due_at = statement_timestamp() + interval '1 minute' "
            "WHERE saga_id = ANY(%(ids)s::uuid[]) AND status = 'ready'",
            {"ids": db.array(saga_ids)},
        )


def expired(
    shapes: Collection[int], *, limit: int, among: Collection[str] | None = None
) -> list[tuple[str, str, str]]:
    """(saga id, job id, holder) of the leases that have run out."""
    # No worker could renew while Postgres was down, so after a restart each gets one more lease.
    return db.fetch(
        """
        SELECT saga_id::text, job, holder FROM orchestrator_step
        WHERE status = 'running' AND due_at <= statement_timestamp()
          AND shape = ANY(%(shapes)s::bigint[])
          AND (%(among)s::uuid[] IS NULL OR saga_id = ANY(%(among)s::uuid[]))
          AND pg_postmaster_start_time() + %(lease)s <= statement_timestamp()
        ORDER BY due_at LIMIT %(limit)s
        """,
        {
            "shapes": db.array(shapes),
            "lease": options().lease,
            "limit": limit,
            "among": None if among is None else db.array(among),
        },
    )


def queues_with_due_work(*, overdue: timedelta = timedelta(0)) -> list[str]:
    # Skips through the index from queue to queue, so a long backlog costs no more than a short one.
    rows = db.fetch(
        """
        WITH RECURSIVE queues AS (
            SELECT min(queue) AS name FROM orchestrator_step WHERE status = 'ready'
            UNION ALL
            SELECT (
                SELECT min(queue) FROM orchestrator_step WHERE status = 'ready' AND queue > name)
            FROM queues WHERE name IS NOT NULL
        )
        SELECT name FROM queues, LATERAL (
            SELECT FROM orchestrator_step
            WHERE status = 'ready' AND queue = name
              AND due_at <= statement_timestamp() - %(overdue)s
            ORDER BY rank, due_at LIMIT 1) AS due
        """,
        {"overdue": overdue},
    )
    return [name for (name,) in rows]
