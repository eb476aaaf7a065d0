"""All that is stored of a saga, read in one statement and so as of one moment."""

from collections.abc import Collection
from typing import Any, NamedTuple

from orchestrator.store import db, sagas


class StepRow(NamedTuple):
    status: str
    queue: str
    holder: str
    has_due_time: bool


class Snapshot(NamedTuple):
    """`columns` has the names under which a transition writes them."""

    saga: sagas.Saga
    columns: dict[str, Any]
    history: list[tuple[int, str]]  # each transition's revision and events
    steps: dict[str, StepRow]


def read(saga_ids: Collection[str]) -> list[Snapshot]:
    rows = db.fetch(
        """
        SELECT id::text, coalesce(root_id, id)::text, name, version, shape, key, priority, '',
            state, status, pruned, extract(epoch FROM created_at)::float8, 0::float8,
            json_build_object(
                'status', status, 'revision', revision, 'failure_code', failure_code,
                'failure_step', failure_step, 'paused', paused, 'overdue', overdue,
                'lock_count', lock_count, 'late_signals', late_signals,
                'ended', ended_at IS NOT NULL,
                'wake', extract(epoch FROM wake_at - created_at)::float8),
            (SELECT coalesce(json_agg(json_build_array(revision, events) ORDER BY revision), '[]')
             FROM orchestrator_history WHERE saga_id = s.id),
            (SELECT coalesce(json_object_agg(
                job, json_build_array(status, queue, holder, due_at IS NOT NULL)), '{}')
             FROM orchestrator_step WHERE saga_id = s.id)
        FROM orchestrator_saga s WHERE id = ANY(%(ids)s::uuid[]) AND NOT pruned ORDER BY id DESC
        """,
        {"ids": db.array(saga_ids)},
    )
    return [
        Snapshot(sagas.Saga(*saga), columns, history, {j: StepRow(*r) for j, r in steps.items()})
        for *saga, columns, history, steps in rows
    ]
