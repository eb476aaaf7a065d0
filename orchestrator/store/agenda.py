"""All that is due, or will be next. It is for the test kit, whose tables are small."""

from collections.abc import Collection

from orchestrator.store import db

_KNOWN = "shape = ANY(%(shapes)s::bigint[])"
_IN = "extract(epoch FROM {} - statement_timestamp())::float8"


def due_jobs(shapes: Collection[int]) -> list[tuple[str, str, int, str, str, int, bool, float]]:
    """(saga id, job id, shape, key, step, item, whether it has run before, due time)."""
    return db.fetch(
        f"""
        SELECT saga_id::text, job, j.shape, key, step, item, started_at IS NOT NULL,
            extract(epoch FROM due_at)::float8
        FROM orchestrator_step j JOIN orchestrator_saga s ON s.id = j.saga_id
        WHERE j.status = 'ready' AND due_at <= statement_timestamp() AND j.{_KNOWN}
        """,
        {"shapes": db.array(shapes)},
    )


def due_events(
    subscribers: Collection[str], *, using: str
) -> list[tuple[int, str, str, bool, float]]:
    """(id, subscriber, key, whether it has run before, due time)."""
    return db.fetch(
        """
        SELECT id, subscriber, key, tries <> '{}', extract(epoch FROM due_at)::float8
        FROM orchestrator_inbox WHERE status = 'ready' AND due_at <= statement_timestamp()
          AND subscriber = ANY(%(names)s)
        """,
        {"names": list(subscribers)},
        using=using,
    )


def has_messages(*, using: str) -> bool:
    sql = """
        SELECT EXISTS (SELECT FROM orchestrator_outbox WHERE error = '')
            OR EXISTS (SELECT FROM orchestrator_delivery) OR EXISTS (SELECT FROM orchestrator_inbox)
    """
    return bool(db.value(sql, using=using))


def needs_recovery(shapes: Collection[int]) -> bool:
    """Whether a notice, a timer, a gate or the end of a pause is due."""
    sql = f"""
        SELECT EXISTS (
                SELECT FROM orchestrator_notice JOIN orchestrator_saga s ON s.id = saga_id
                WHERE {_KNOWN} AND NOT pruned)
            OR EXISTS (
                SELECT FROM orchestrator_saga WHERE wake_at <= statement_timestamp() AND {_KNOWN})
            OR EXISTS (SELECT FROM orchestrator_gate WHERE wake_at <= statement_timestamp())
            OR EXISTS (
                SELECT FROM orchestrator_step WHERE status = 'held' AND {_KNOWN} AND holder IN (
                    SELECT gate FROM orchestrator_pause GROUP BY 1
                    HAVING bool_and(resumed_at IS NOT NULL)))
    """
    return bool(db.value(sql, {"shapes": db.array(shapes)}))


def next_message(*, using: str) -> float | None:
    """Seconds until a message is repeated or a handler retried."""
    first = """least(
        (SELECT min(due_at) FROM orchestrator_delivery),
        (SELECT min(due_at) FROM orchestrator_inbox WHERE status = 'ready'))"""
    return db.value(f"SELECT {_IN.format(first)}", using=using)  # type: ignore[no-any-return]


def next_call() -> float | None:
    """Seconds until time makes room at a gate that holds an event."""
    first = """(SELECT min(wake_at) FROM orchestrator_gate WHERE name IN (
        SELECT gate FROM orchestrator_gate_ticket WHERE status = 'held'))"""
    return db.value(f"SELECT {_IN.format(first)}")  # type: ignore[no-any-return]


def next_times(shapes: Collection[int]) -> tuple[float | None, float | None]:
    """Seconds until the next backoff ends, and until the next timer or poll."""
    steps = f"SELECT min(due_at) FROM orchestrator_step WHERE {_KNOWN} AND status = 'ready'"
    pause = f"""least(
        ({steps} AND since < due_at),
        (SELECT min(wake_at) FROM orchestrator_gate WHERE name IN (
            SELECT holder FROM orchestrator_step WHERE status = 'held')))"""
    timer = f"least(({steps}), (SELECT min(wake_at) FROM orchestrator_saga WHERE {_KNOWN}))"
    rows = db.fetch(
        f"SELECT {_IN.format(pause)}, {_IN.format(timer)}", {"shapes": db.array(shapes)}
    )
    return rows[0][0], rows[0][1]
