"""Pauses of saga types and queues."""

from orchestrator.store import db


def begin(gate: str, reason: str, actor: str) -> bool:
    return bool(
        db.run(
            "INSERT INTO orchestrator_pause (gate, paused_at, paused_by, pause_reason) "
            "VALUES (%(gate)s, statement_timestamp(), %(actor)s, %(reason)s) "
            "ON CONFLICT DO NOTHING",
            {"gate": gate, "reason": reason, "actor": actor},
        )
    )


def end(gate: str, reason: str, actor: str) -> bool:
    return bool(
        db.run(
            "UPDATE orchestrator_pause SET resumed_at = statement_timestamp(), "
            "resumed_by = %(actor)s, resume_reason = %(reason)s "
            "WHERE gate = %(gate)s AND resumed_at IS NULL",
            {"gate": gate, "reason": reason, "actor": actor},
        )
    )


def in_force() -> dict[str, tuple[str, str]]:
    """The reason and actor, by gate."""
    sql = "SELECT gate, pause_reason, paused_by FROM orchestrator_pause WHERE resumed_at IS NULL"
    return {gate: (reason, actor) for gate, reason, actor in db.fetch(sql)}


def still_held(shapes: list[int], *, limit: int) -> list[tuple[str, str, str, str]]:
    """(saga id, job id, reason, actor) of the jobs held by a pause that is over."""
    return db.fetch(
        """
        SELECT saga_id::text, job, resume_reason, resumed_by FROM (
            SELECT DISTINCT ON (gate) * FROM orchestrator_pause ORDER BY gate, id DESC) AS latest,
        LATERAL (
            SELECT saga_id, job FROM orchestrator_step
            WHERE status = 'held' AND holder = latest.gate AND shape = ANY(%(shapes)s::bigint[])
            ORDER BY rank, due_at LIMIT %(limit)s) AS held
        WHERE resumed_at IS NOT NULL LIMIT %(limit)s
        """,
        {"shapes": db.array(shapes), "limit": limit},
    )
