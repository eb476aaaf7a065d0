"""Finding what deserves an alert, and remembering what has had one."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from orchestrator.conf import options
from orchestrator.core.values import PAUSE
from orchestrator.store import aftermath, db

Kind = Literal["stuck", "compensating_too_long", "needs_person", "dead_letter", "undelivered"]
Flag = Literal["signalled", "mailed"]
Message = tuple[str, str, str, str, float]  # id, subscriber, type or queue, code, seconds ago

_LOCK = int.from_bytes(b"incident")

# Each gives (saga id, name, step, code, since).
_FOUND: dict[Kind, str] = {
    # A first attempt that is still within its time is slow, not stuck. A saga that keeps watch
    # has ended, and one that is halted waits for a person.
    "stuck": f"""
        SELECT DISTINCT ON (id) * FROM (
            SELECT s.id, s.name, j.step, split_part(j.error, ':', 1), j.since
            FROM orchestrator_step j JOIN orchestrator_saga s ON s.id = j.saga_id
            WHERE (j.status = 'ready'
                OR j.status = 'held' AND NOT starts_with(j.holder, '{PAUSE}')
                OR (j.status = 'running' OR j.status = 'sent')
                    AND (j.error <> '' OR j.due_at < statement_timestamp()))
              AND j.since < statement_timestamp() - %(stuck)s AND NOT s.paused
              AND (j.op = 'late' OR s.status NOT IN {aftermath.ENDED})
            UNION ALL
            SELECT id, name, '', 'overdue', updated_at FROM orchestrator_saga
            WHERE overdue AND status NOT IN ('failed', 'compensation_failed')
        ) AS found(id, name, step, code, since) ORDER BY id, since
    """,
    "compensating_too_long": """
        SELECT id, name, failure_step, failure_code, turned_at FROM orchestrator_saga
        WHERE status = 'compensating' AND NOT pruned
          AND turned_at < statement_timestamp() - %(compensating)s
          AND strpos(state, '"halted_by_parent":true') = 0
    """,
    "needs_person": """
        SELECT DISTINCT s.id, s.name, j.step, split_part(j.error, ':', 1) AS code, s.updated_at
        FROM orchestrator_step j JOIN orchestrator_saga s ON s.id = j.saga_id
        WHERE j.status = 'parked'
    """,
}

_SYNC = """
    WITH found(subject, saga_id, name, step, code, since) AS MATERIALIZED ({found}),
    over AS (
        DELETE FROM orchestrator_incident i
        WHERE kind = %(kind)s AND starts_with(subject, %(prefix)s)
          AND NOT EXISTS (SELECT FROM found WHERE found.subject = i.subject)
    )
    INSERT INTO orchestrator_incident AS i (kind, subject, saga_id, name, step, code, since)
    SELECT %(kind)s, * FROM found
    ON CONFLICT (kind, subject) DO UPDATE SET step = excluded.step, code = excluded.code
    WHERE (i.step, i.code) <> (excluded.step, excluded.code)
"""


def _sync(kind: Kind, found: str, params: dict[str, object]) -> None:
    with db.transaction():
        if db.value(f"SELECT pg_try_advisory_xact_lock({_LOCK})"):
            db.run(_SYNC.format(found=found), {"kind": kind, "prefix": "", **params})


def find_in_sagas() -> None:
    limits = {"stuck": options().stuck_after, "compensating": options().compensating_too_long}
    for kind, found in _FOUND.items():
        # Each reason for a person is an incident of its own, so that none hides a later one.
        subject = "concat_ws(':', id, step, code)" if kind == "needs_person" else "id::text"
        _sync(kind, f"SELECT {subject}, * FROM ({found}) AS sagas", dict(limits))


def note_messages(kind: Kind, database: str, messages: Sequence[Message]) -> None:
    """All of that kind in one database."""
    found = """
        SELECT m->>0, NULL::uuid, m->>1, m->>2, m->>3,
            statement_timestamp() - (m->>4)::float8 * interval '1s'
        FROM json_array_elements(%(messages)s::json) AS m
    """
    _sync(kind, found, {"prefix": f"{database}:", "messages": db.as_json(messages)})


def kinds_without(flag: Flag) -> list[Kind]:
    rows = db.fetch(f"SELECT DISTINCT kind FROM orchestrator_incident WHERE NOT {flag} ORDER BY 1")
    return [kind for (kind,) in rows]


def without(kind: Kind, flag: Flag) -> list[tuple[str, str, str, str, str, str, datetime]]:
    """(subject, the saga's or message's id, name, key, step, code, since)."""
    return db.fetch(
        f"""
        SELECT subject, coalesce(i.saga_id::text, subject), i.name, coalesce(s.key, ''), step,
            code, since
        FROM orchestrator_incident i LEFT JOIN orchestrator_saga s ON s.id = i.saga_id
        WHERE kind = %(kind)s AND NOT {flag} ORDER BY since, subject
        """,
        {"kind": kind},
    )


def set_flag(kind: Kind, flag: Flag, subjects: Sequence[str]) -> None:
    db.run(
        f"UPDATE orchestrator_incident SET {flag} = true WHERE kind = %(kind)s "
        "AND subject IN (SELECT json_array_elements_text(%(subjects)s::json))",
        {"kind": kind, "subjects": db.as_json(subjects)},
    )
