"""Writing decisions: state, step rows, history and payloads go in one statement."""

import time
from collections.abc import Sequence
from uuid import UUID

from msgspec.json import encode

from orchestrator.core.values import PAUSE
from orchestrator.store import db, routines, rows
from orchestrator.store.routines import Routine
from orchestrator.store.rows import Written
from orchestrator.store.sagas import Saga

_STEP_ROWS = """
    INSERT INTO orchestrator_step AS old (
        saga_id, job, step, op, item, queue, shape, rank, status, attempts, holder, error,
        queued_at, since, due_at, started_at, finished_at)
    SELECT saved.id, j.job, j.step, j.op, coalesce(j.item, 0), coalesce(j.queue, ''), saved.shape,
        coalesce(j.rank, 0), j.status, greatest(j.attempts, 0), coalesce(j.holder, ''),
        coalesce(j.error, ''), saved.at,
        greatest(saved.created_at + j.rests * interval '1s', saved.at),
        saved.created_at + j.due * interval '1s',
        CASE WHEN j.status = 'running' THEN saved.at END,
        CASE WHEN j.status IN ('succeeded', 'failed', 'withdrawn', 'answered') THEN saved.at END
    FROM saved, json_to_recordset(saved.steps) AS j(
        job text, step text, op text, item int, queue text, rank int, status text, attempts int,
        holder text, error text, due float8, rests float8)
"""

_HISTORY_ROWS = """
    INSERT INTO orchestrator_history (saga_id, revision, at, events)
    SELECT id, revision, at, events FROM saved
"""

_SUMS = "ids text; tallies text; latest timestamptz;"
_SUM_UP = """
    SELECT string_agg(id::text, ' '), string_agg(tally, ','), max(at) INTO ids, tallies, latest
    FROM saved;
    IF tallies IS NOT NULL THEN
        INSERT INTO orchestrator_tally (at, entries) VALUES (latest, '[' || tallies || ']');
    END IF
"""

_CREATE = Routine(
    "create",
    "drafts json, now timestamptz",
    variables=_SUMS,
    returns="text",  # the time, and the ids of the sagas that it stored
    body=f"""
    WITH draft AS MATERIALIZED (
        SELECT * FROM json_to_recordset(drafts) AS d(
            id uuid, key_hash uuid, key text, name text, version int, shape bigint, priority int,
            status text, revision int, input text, state text, parent uuid, root uuid,
            correlation text, wake float8, steps json, events text, tally text)
    ), inserted AS (
        INSERT INTO orchestrator_saga (
            id, key_hash, key, name, version, shape, priority, status, revision, input, state,
            parent_id, root_id, correlation_id, created_at, updated_at, wake_at)
        SELECT id, key_hash, key, name, version, shape, coalesce(priority, 0), status, revision,
            input, state, parent, root, coalesce(correlation, ''), now, now,
            now + wake * interval '1s'
        FROM draft ON CONFLICT DO NOTHING RETURNING id
    ), saved AS MATERIALIZED (
        SELECT id, shape, now AS created_at, now AS at, revision, steps, events, tally
        FROM draft WHERE (id IN (SELECT id FROM inserted)) IS TRUE  -- hashed, and so not a join
    ), steps AS ({_STEP_ROWS}), history AS ({_HISTORY_ROWS})
    {_SUM_UP};
    RETURN concat(date_part('epoch', now), ' ', ids)
    """,
)

_SAVE = Routine(
    "save",
    "changes json, payloads json, is_locked bool",
    variables=_SUMS,
    returns="text",  # the ids of the sagas that it wrote
    body=f"""
    WITH free AS (
        SELECT c.* FROM json_to_recordset(changes) AS c(
            id uuid, seen int, revision int, status text, state text, failure_code text,
            lock_count int, late_signals int, now float8, wake float8, ended bool, steps json,
            events text, tally text, failure_step text, paused bool, overdue bool)
        WHERE is_locked OR (
            SELECT (SELECT true FROM orchestrator_notice n WHERE n.saga_id = c.id LIMIT 1) IS NULL
            FROM orchestrator_saga s WHERE s.id = c.id AND s.revision = c.seen
            FOR NO KEY UPDATE SKIP LOCKED)
        OFFSET 0
    ), saved AS (
        UPDATE orchestrator_saga s SET
            revision = c.revision, status = c.status, state = c.state,
            failure_code = coalesce(c.failure_code, ''), lock_count = coalesce(c.lock_count, 0),
            failure_step = coalesce(c.failure_step, ''), late_signals = coalesce(c.late_signals, 0),
            paused = c.paused IS TRUE, overdue = c.overdue IS TRUE,
            turned_at = CASE WHEN c.status = 'compensating'
                THEN coalesce(s.turned_at, s.created_at + c.now * interval '1s') END,
            updated_at = s.created_at + c.now * interval '1s',
            wake_at = s.created_at + c.wake * interval '1s',
            ended_at = CASE WHEN c.ended
                THEN coalesce(s.ended_at, s.created_at + c.now * interval '1s') END
        -- Written as a join, it would read every saga if it was planned while there was only one.
        FROM free c WHERE s.id = ANY(ARRAY[c.id]) AND s.revision = c.seen
        RETURNING s.id, s.shape, s.created_at, s.updated_at AS at, c.revision, c.steps, c.events,
            c.tally
    ), steps AS (
        {_STEP_ROWS}
        ON CONFLICT (saga_id, job) DO UPDATE SET
            status = excluded.status, shape = excluded.shape, holder = excluded.holder,
            due_at = excluded.due_at, rank = excluded.rank,
            queue = coalesce(nullif(excluded.queue, ''), old.queue),
            since = CASE WHEN excluded.since > excluded.queued_at
                OR old.status IN ('waiting', 'parked')
                OR old.status = 'held' AND starts_with(old.holder, '{PAUSE}')
                THEN excluded.since ELSE old.since END,
            attempts = CASE WHEN excluded.attempts > 0 OR excluded.error = '' AND
                excluded.status = 'ready' THEN excluded.attempts ELSE old.attempts END,
            error = coalesce(nullif(excluded.error, ''), old.error),
            started_at = coalesce(old.started_at, excluded.started_at),
            finished_at = excluded.finished_at
    ), history AS ({_HISTORY_ROWS})
    {_SUM_UP};
    IF payloads IS NOT NULL THEN
        INSERT INTO orchestrator_payload (saga_id, name, value)
        SELECT * FROM json_to_recordset(payloads) AS p(saga uuid, name text, value text)
        WHERE (saga IN (SELECT string_to_table(ids, ' ')::uuid)) IS TRUE
        ON CONFLICT (saga_id, name) DO UPDATE SET value = excluded.value;
    END IF;
    RETURN ids
    """,
)


def create(drafts: Sequence[tuple[Written, UUID]]) -> set[str]:
    """Insert the new sagas whose key hashes are not taken, and return their ids."""
    ((answer,),) = routines.fetch(
        f"SELECT {_CREATE.name}(%(drafts)s, statement_timestamp())",
        {"drafts": db.as_json([rows.of_draft(*draft) for draft in drafts])},
    )
    (started, *created), read_at = answer.split(), time.monotonic()
    for change, _ in drafts:
        change.saga.started, change.saga.read_at = float(started), read_at
    return set(created)


def save(changes: Sequence[Written], *, locked: bool) -> set[str]:
    """Write each change whose saga is still as it was read, and return those sagas' ids.

    Unless the caller has `locked` the rows and read their notices, a saga that is busy or has a
    notice waiting is passed over. So this never waits, and never overtakes a committed cancel.
    """
    if not changes:
        return set()
    payloads = rows.payloads(changes)
    saved = routines.call_at_once(
        f"SELECT {_SAVE.name}($1, $2, {locked})",
        encode([*map(rows.of_change, changes)]),
        encode(payloads) if payloads else None,
    )
    return set(saved.split())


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
