"""Writing decisions: state, step rows, history and payloads go in one statement."""

import time
from collections.abc import Sequence
from typing import Any, Protocol
from uuid import UUID

import msgspec

from orchestrator.conf import options
from orchestrator.core import events as e
from orchestrator.core.effects import Keep, SideEffect
from orchestrator.core.state import ENDED, PAUSE, Job, Mode, Op, Ref, State, bounded
from orchestrator.core.tally import Entry
from orchestrator.store import db, routines
from orchestrator.store.routines import Routine
from orchestrator.store.sagas import Saga

# An undo goes ahead of any new work, whatever its saga's priority.
_UNDO_RANK = -100_000
_CLOSED = {
    e.Succeeded: "succeeded",
    e.Failed: "failed",
    e.Withdrawn: "withdrawn",
    e.TimedOut: "withdrawn",
}
_WITH_ERROR = (e.AttemptFailed, e.Failed, e.Parked)


class Written(Protocol):
    saga: Saga
    state: State
    now: float
    events: list[e.Event]
    effects: list[SideEffect]

    def tally(self) -> list[Entry]: ...


_STEP_ROWS = """
    INSERT INTO orchestrator_step AS old (
        saga_id, job, step, op, item, queue, shape, rank, status, attempts, holder, error,
        queued_at, since, due_at, started_at, finished_at)
    SELECT saved.id, j.job, j.step, j.op, j.item, j.queue, saved.shape, j.rank, j.status,
        greatest(j.attempts, 0), j.holder, j.error, saved.at,
        greatest(saved.created_at + j.rests * interval '1s', saved.at),
        saved.created_at + j.due * interval '1s',
        CASE WHEN j.status = 'running' THEN saved.at END,
        CASE WHEN j.status IN ('succeeded', 'failed', 'withdrawn') THEN saved.at END
    FROM saved, json_to_recordset(saved.steps) AS j(
        job text, step text, op text, item int, queue text, rank int, status text, attempts int,
        holder text, error text, due float8, rests float8)
"""

_HISTORY_ROWS = """
    INSERT INTO orchestrator_history (saga_id, revision, at, events)
    SELECT id, revision, at, events FROM saved
"""

_TALLY_ROW = """
    INSERT INTO orchestrator_tally (at, entries)
    SELECT max(at), json_agg(tally)::text FROM saved WHERE tally IS NOT NULL HAVING count(*) > 0
"""

_CREATE = Routine(
    "create",
    "drafts json, now timestamptz",
    returns="TABLE (id text, started float8)",
    body=f"""
    RETURN QUERY WITH draft AS MATERIALIZED (
        SELECT * FROM json_to_recordset(drafts) AS d(
            id uuid, key_hash uuid, key text, name text, version int, shape bigint, priority int,
            status text, revision int, input text, state text, parent uuid, root uuid,
            correlation text, wake float8, steps json, events text, tally json)
    ), inserted AS (
        INSERT INTO orchestrator_saga (
            id, key_hash, key, name, version, shape, priority, status, revision, input, state,
            parent_id, root_id, correlation_id, created_at, updated_at, wake_at)
        SELECT id, key_hash, key, name, version, shape, priority, status, revision, input, state,
            parent, root, correlation, now, now, now + wake * interval '1s'
        FROM draft ON CONFLICT DO NOTHING RETURNING id
    ), saved AS MATERIALIZED (
        SELECT id, shape, now AS created_at, now AS at, revision, steps, events, tally
        FROM draft WHERE (id IN (SELECT id FROM inserted)) IS TRUE  -- hashed, and so not a join
    ), steps AS ({_STEP_ROWS}), history AS ({_HISTORY_ROWS}), tally AS ({_TALLY_ROW})
    SELECT id::text, extract(epoch FROM now)::float8 FROM saved
    """,
)

_SAVE = Routine(
    "save",
    "changes json, is_locked bool",
    returns="SETOF text",
    body=f"""
    RETURN QUERY WITH free AS (
        SELECT c.* FROM json_to_recordset(changes) AS c(
            id uuid, seen int, revision int, status text, state text, failure_code text,
            lock_count int, late_signals int, now float8, wake float8, ended bool, steps json,
            events text, payloads json, tally json, failure_step text, paused bool, overdue bool)
        WHERE is_locked OR (
            SELECT (SELECT true FROM orchestrator_notice n WHERE n.saga_id = c.id LIMIT 1) IS NULL
            FROM orchestrator_saga s WHERE s.id = c.id AND s.revision = c.seen
            FOR NO KEY UPDATE SKIP LOCKED)
        OFFSET 0
    ), saved AS (
        UPDATE orchestrator_saga s SET
            revision = c.revision, status = c.status, state = c.state,
            failure_code = c.failure_code, lock_count = c.lock_count,
            late_signals = c.late_signals, failure_step = c.failure_step, paused = c.paused,
            overdue = c.overdue, turned_at = CASE WHEN c.status = 'compensating'
                THEN coalesce(s.turned_at, s.created_at + c.now * interval '1s') END,
            updated_at = s.created_at + c.now * interval '1s',
            wake_at = s.created_at + c.wake * interval '1s',
            ended_at = CASE WHEN c.ended
                THEN coalesce(s.ended_at, s.created_at + c.now * interval '1s') END
        -- Written as a join, it would read every saga if it was planned while there was only one.
        FROM free c WHERE s.id = ANY(ARRAY[c.id]) AND s.revision = c.seen
        RETURNING s.id, s.shape, s.created_at, s.updated_at AS at, c.revision, c.steps, c.events,
            c.payloads, c.tally
    ), steps AS (
        {_STEP_ROWS}
        ON CONFLICT (saga_id, job) DO UPDATE SET
            status = excluded.status, shape = excluded.shape, holder = excluded.holder,
            due_at = excluded.due_at,
            since = CASE WHEN excluded.since > excluded.queued_at
                OR old.status IN ('waiting', 'parked')
                OR old.status = 'held' AND starts_with(old.holder, '{PAUSE}')
                THEN excluded.since ELSE old.since END,
            attempts = CASE WHEN excluded.attempts > 0 OR excluded.error = '' AND
                excluded.status = 'ready' THEN excluded.attempts ELSE old.attempts END,
            error = coalesce(nullif(excluded.error, ''), old.error),
            started_at = coalesce(old.started_at, excluded.started_at),
            finished_at = excluded.finished_at
    ), history AS ({_HISTORY_ROWS}), tally AS ({_TALLY_ROW}), payloads AS (
        INSERT INTO orchestrator_payload (saga_id, name, value)
        SELECT saved.id, p.key, p.value FROM saved, json_each_text(saved.payloads) AS p
        ON CONFLICT (saga_id, name) DO UPDATE SET value = excluded.value
    )
    SELECT id::text FROM saved
    """,
)


def create(drafts: Sequence[tuple[Written, UUID]]) -> set[str]:
    """Insert the new sagas whose key hashes are not taken, and return their ids."""
    rows = routines.fetch(
        f"SELECT * FROM {_CREATE.name}(%(drafts)s, statement_timestamp())",
        {"drafts": db.as_json([_new_row(*draft) for draft in drafts])},
    )
    if rows:
        read_at = time.monotonic()
        for change, _ in drafts:
            change.saga.started, change.saga.read_at = rows[0][1], read_at
    return {saga_id for saga_id, _ in rows}


def _new_row(change: Written, key_hash: UUID) -> dict[str, Any]:
    saga, state = change.saga, change.state
    return {
        "id": saga.id,
        "key_hash": key_hash,
        "key": saga.key,
        "name": saga.name,
        "version": saga.version,
        "shape": saga.shape,
        "priority": saga.priority,
        "input": saga.input,
        "parent": state.parent and state.parent.id,
        "root": state.parent and saga.root,
        "correlation": state.lineage.correlation if state.lineage else "",
        "status": state.status,
        "revision": state.events,
        "state": state,
        "wake": state.wake_at,
        "steps": _step_rows(change),
        "events": change.events,
        "tally": change.tally() or None,
    }


def save(changes: Sequence[Written], *, locked: bool) -> set[str]:
    """Write each change whose saga is still as it was read, and return those sagas' ids.

    Unless the caller has `locked` the rows and read their notices, a saga that is busy or has a
    notice waiting is passed over. So this never waits, and never overtakes a committed cancel.
    """
    if not changes:
        return set()
    rows = routines.fetch(
        f"SELECT * FROM {_SAVE.name}(%(changes)s, %(locked)s)",
        {"changes": db.as_json([saga_row(change) for change in changes]), "locked": locked},
    )
    return {saga_id for (saga_id,) in rows}


def redefine(saga: Saga) -> None:
    """Put a locked saga on another version. Saving its upgrade writes its waits' rows anew."""
    db.run(
        """
        WITH waits AS (DELETE FROM orchestrator_step WHERE saga_id = %(id)s AND status = 'waiting')
        UPDATE orchestrator_saga SET version = %(version)s, shape = %(shape)s, input = %(input)s
        WHERE id = %(id)s
        """,
        {"id": saga.id, "version": saga.version, "shape": saga.shape, "input": saga.input},
    )


def rank(saga: Saga, job: Ref) -> int:
    """The lowest is served first."""
    return (_UNDO_RANK if job.op is Op.UNDO else 0) - saga.priority


def saga_row(change: Written) -> dict[str, Any]:
    state = change.state
    failure = state.failure or state.blocker
    return {
        "id": change.saga.id,
        "seen": state.events - len(change.events),
        "revision": state.events,
        "status": state.status,
        "state": state,
        "failure_code": failure.code if failure else "",
        "failure_step": (failure and failure.step) or "",
        "paused": state.paused,
        "overdue": state.overdue,
        "tally": change.tally() or None,
        "lock_count": 0 if state.parent else len(state.locks) - len(state.lost_locks),
        "late_signals": state.signal_count
        and sum(j.ref.op is Op.LATE for j in state.jobs.values()),
        "now": change.now,
        "wake": state.wake_at,
        "ended": state.status in ENDED and not state.jobs,
        "steps": _step_rows(change),
        "events": change.events,
        "payloads": {e.name: e.value for e in change.effects if isinstance(e, Keep)} or None,
    }


class _StepRow(msgspec.Struct):
    job: str
    step: str
    op: Op
    item: int
    rank: int
    queue: str = ""
    status: str = ""
    attempts: int = 0  # 0 on a job that has run before leaves the row's count as it is
    holder: str = ""
    error: str = ""
    due: float | None = None
    rests: float | None = None  # until then it waits on purpose, and so is not stuck


def _step_rows(change: Written) -> list[_StepRow]:
    rows: dict[Ref, _StepRow] = {}
    for event in change.events:
        if (ref := getattr(event, "job", None)) is None:
            continue
        if (row := rows.get(ref)) is None:
            row = rows[ref] = _StepRow(ref.id, ref.step, ref.op, ref.item, rank(change.saga, ref))
            if (job := change.state.jobs.get(row.job)) is not None:
                _show_live(row, job, change.now)
        if not row.status:
            row.status = _CLOSED.get(type(event), "")
        if isinstance(event, _WITH_ERROR):
            row.error = str(event.error)
    return [row for row in rows.values() if row.status]


def _show_live(row: _StepRow, job: Job, now: float) -> None:
    row.queue = job.queue
    row.attempts = job.attempts if job.mode is Mode.RUN else 0
    row.error = str(job.error) if job.error else ""
    if job.sent:
        row.status, row.due = "sent", job.reply_by
    elif job.holder is not None:
        row.status, row.holder = "running", job.holder
        row.due = now + options().lease.total_seconds()
    elif job.mode is Mode.PARKED:
        row.status = "parked"
    elif job.mode is Mode.WAIT:
        row.status, row.due = "waiting", job.until
    elif job.held is not None:
        row.status, row.holder, row.due = "held", job.held, job.ready_at
    else:
        row.status, row.due = "ready", bounded(job.ready_at)
        told_to = job.error is not None and job.error.code == "try_again"
        if job.polling or (told_to and row.due - now > options().stuck_after.total_seconds()):
            row.rests = row.due
