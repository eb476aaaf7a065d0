"""Counts of what is unfinished. Each goes by an index that leaves out what has ended."""

from orchestrator.store import aftermath, census, db, statistics

_AGE = "greatest(extract(epoch FROM statement_timestamp() - min({})), 0)::float8"


def unfinished() -> list[tuple[str, str, int]]:
    return db.fetch(
        "SELECT name, status, count(*) FROM orchestrator_saga "
        "WHERE status = ANY(%(statuses)s) AND NOT pruned GROUP BY 1, 2 ORDER BY 1, 2",
        {"statuses": census.UNFINISHED},
    )


def piles() -> list[tuple[str, str, str, str, int, float]]:
    return db.fetch(
        f"""
        SELECT name, step, op, pile.status, sum(count)::bigint, {_AGE.format("since")} FROM (
            SELECT shape, step, op, status, count(*), min(since) AS since,
                min(saga_id::text) AS sample
            FROM orchestrator_step
            WHERE (status = 'ready' OR status = 'running' OR status = 'held'
               OR status IN ('sent', 'waiting', 'parked')) AND NOT {aftermath.IS_WATCH}
            GROUP BY 1, 2, 3, 4
        ) AS pile JOIN orchestrator_saga s ON s.id = sample::uuid
        GROUP BY 1, 2, 3, 4 ORDER BY 5 DESC, 1, 2
        """
    )


def queues() -> list[tuple[str, int, float]]:
    return db.fetch(
        f"SELECT queue, count(*), {_AGE.format('due_at')} FROM orchestrator_step "
        "WHERE status = 'ready' AND due_at <= statement_timestamp() GROUP BY 1"
    )


def troubles() -> list[tuple[str, str, int, float]]:
    return db.fetch(
        "SELECT kind, name, count(DISTINCT coalesce(saga_id::text, subject)), "
        f"{_AGE.format('since')} FROM orchestrator_incident GROUP BY 1, 2 ORDER BY 1, 2"
    )


def held_at(gate: str) -> int:
    sql = "SELECT count(*) FROM orchestrator_step WHERE status = 'held' AND holder = %(gate)s"
    return int(db.value(sql, {"gate": gate}))


def lock_waits() -> tuple[int, int, float]:
    rows = db.fetch(
        "SELECT (SELECT count(*) FROM orchestrator_lock), count(DISTINCT ticket), "
        f"{_AGE.format('asked_at')} FROM orchestrator_lock_request"
    )
    return rows[0]  # type: ignore[no-any-return]


def held_by_gate() -> dict[str, int]:
    sql = "SELECT holder, count(*) FROM orchestrator_step WHERE status = 'held' GROUP BY 1"
    return dict(db.fetch(sql))


def series(span: int, *, since: float) -> list[statistics.Row]:
    """Periods longer than an hour are summed from the hours."""
    rows = db.fetch(
        """
        SELECT extract(epoch FROM start)::float8, measure, name, '', bucket, total, seconds FROM (
            SELECT date_bin(%(span)s * interval '1s', period, 'epoch') AS start, measure, name,
                bucket, sum(count)::bigint AS total, sum(seconds) AS seconds
            FROM orchestrator_statistic
            WHERE span = %(stored)s AND period >= to_timestamp(%(since)s) GROUP BY 1, 2, 3, 4
        ) AS summed ORDER BY 1
        """,
        {"span": span, "stored": min(span, statistics.HOUR), "since": since},
    )
    return [statistics.Row(*row) for row in rows]


def sagas_held_at(gate: str) -> int:
    sql = (
        "SELECT count(DISTINCT saga_id) FROM orchestrator_step "
        "WHERE status = 'held' AND holder = %(gate)s"
    )
    return int(db.value(sql, {"gate": gate}))


def sagas_on_queues(queues: list[str]) -> int:
    sql = (
        "SELECT count(DISTINCT saga_id) FROM orchestrator_step WHERE queue = ANY(%(queues)s) "
        "AND (status = 'ready' OR status = 'running' OR status = 'held')"
    )
    return int(db.value(sql, {"queues": queues}))


def busiest_gates(prefix: str, *, limit: int) -> list[tuple[str, str, float]]:
    """(name, state, the time). Those with a queue come first."""
    return db.fetch(
        "SELECT name, state, extract(epoch FROM statement_timestamp())::float8 "
        "FROM orchestrator_gate WHERE starts_with(name, %(prefix)s) "
        "ORDER BY state::json->>'queued' IS NULL, name LIMIT %(limit)s",
        {"prefix": prefix, "limit": limit},
    )
