"""Sagas that have ended but are not at rest: they keep watch, or are listed for a person."""

from collections.abc import Collection

from orchestrator.store import db

ENDED = "('completed', 'compensated')"

# Whether a step row is one of the later looks of a saga that has ended.
IS_WATCH = f"""(
    op IN ('undo', 'check') AND status <> 'parked'
    AND (SELECT owner.status IN {ENDED} FROM orchestrator_saga owner WHERE owner.id = saga_id))"""

# Their ids, among those of some unfinished sagas. Each arm goes by an index of open steps.
CANDIDATES = """
    SELECT saga_id FROM orchestrator_step
    WHERE status = 'parked' OR op IN ('undo', 'check', 'late') AND (
        status = 'ready' OR status = 'running' OR status = 'held' OR status IN ('sent', 'waiting'))
"""


def ids() -> list[str]:
    sql = f"""
        SELECT id::text FROM orchestrator_saga
        WHERE id = ANY(ARRAY({CANDIDATES})) AND (status IN {ENDED}) IS TRUE
    """
    return [saga_id for (saga_id,) in db.fetch(sql)]


def have_ended(saga_ids: Collection[str]) -> dict[str, bool]:
    """Whether both the saga and its root have, with no late signal left. Omits unknown ones."""
    return dict(
        db.fetch(
            f"""
            SELECT s.id::text, s.status IN {ENDED} AND root.status IN {ENDED}
                AND s.late_signals = 0 AND root.late_signals = 0
            FROM orchestrator_saga s
            JOIN orchestrator_saga root ON root.id = coalesce(s.root_id, s.id)
            WHERE s.id = ANY(%(ids)s::uuid[])
            """,
            {"ids": db.array(saga_ids)},
        )
    )
