"""What the sweeps should have dealt with by now."""

from orchestrator.store import db


def timers() -> tuple[int, float]:
    """How many timers, deadlines and leases have run out, and how long ago the first did."""
    rows = db.fetch(
        """
        SELECT count(*), greatest(extract(epoch FROM statement_timestamp() - min(at)), 0)::float8
        FROM (
            SELECT wake_at FROM orchestrator_saga WHERE wake_at <= statement_timestamp()
            UNION ALL
            SELECT due_at FROM orchestrator_step
            WHERE status = 'running' AND due_at <= statement_timestamp()) AS due(at)
        """
    )
    return rows[0][0], rows[0][1]


def needing_a_person() -> dict[str, int]:
    """By saga type: those with a hold of their own, whether or not it has stopped them."""
    return dict(
        db.fetch(
            """
            SELECT name, count(*) FROM orchestrator_saga WHERE id = ANY(ARRAY(
                SELECT saga_id FROM orchestrator_step WHERE status = 'parked'))
            GROUP BY 1 ORDER BY 1
            """
        )
    )
