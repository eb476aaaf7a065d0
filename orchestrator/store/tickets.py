"""Handlers' places at gates. They are beside the gates, since an inbox may be in another database.

A ticket is "held" in a gate's queue, "called" until its subscriber has heard, or "running".
"""

from collections.abc import Collection, Sequence

from msgspec import Struct

from orchestrator.conf import options
from orchestrator.store import db


class Held(Struct):
    name: str
    gate: str
    since: float


def hold(held: Sequence[Held], *, subscriber: str, queue: str) -> None:
    if held:
        db.run(
            """
            INSERT INTO orchestrator_gate_ticket (name, subscriber, queue, status, gate, due_at)
            SELECT name, %(subscriber)s, %(queue)s, 'held', gate, to_timestamp(since)
            FROM json_to_recordset(%(held)s::json) AS h(name text, gate text, since float8)
            ON CONFLICT (name) DO UPDATE
            SET status = 'held', queue = excluded.queue, gate = excluded.gate,
                due_at = excluded.due_at
            """,
            {"held": db.as_json(held), "subscriber": subscriber, "queue": queue},
        )


def call(names: Collection[str]) -> None:
    if names:
        db.run(
            "UPDATE orchestrator_gate_ticket SET status = 'called', due_at = clock_timestamp() "
            "WHERE name = ANY(%(names)s) AND status = 'held'",
            {"names": list(names)},
        )


def called(subscriber: str, *, limit: int) -> dict[str, str]:
    """Each with the time of its call."""
    rows = db.fetch(
        "SELECT name, due_at::text FROM orchestrator_gate_ticket "
        "WHERE status = 'called' AND subscriber = %(subscriber)s LIMIT %(limit)s",
        {"subscriber": subscriber, "limit": limit},
    )
    return dict(rows)


def forget_calls(calls: dict[str, str]) -> None:
    # One that has been held and called again meanwhile has yet to be heard. A locked one is
    # being held again.
    db.run(
        """
        DELETE FROM orchestrator_gate_ticket WHERE name = ANY(ARRAY(
            SELECT name FROM orchestrator_gate_ticket JOIN json_each_text(%(calls)s::json)
                ON name = key AND due_at = value::timestamptz
            WHERE status = 'called' FOR UPDATE OF orchestrator_gate_ticket SKIP LOCKED))
        """,
        {"calls": db.as_json(calls)},
    )


def subscribers_called() -> list[str]:
    sql = "SELECT DISTINCT subscriber FROM orchestrator_gate_ticket WHERE status = 'called'"
    return [name for (name,) in db.fetch(sql)]


def start(entered: dict[str, list[str]], *, subscriber: str) -> None:
    """Each with the gates that it is in."""
    if entered:
        db.run(
            """
            INSERT INTO orchestrator_gate_ticket (name, subscriber, status, entered, due_at)
            SELECT key, %(subscriber)s, 'running', value, statement_timestamp() + %(lease)s
            FROM json_each_text(%(entered)s::json)
            """,
            {"entered": db.as_json(entered), "subscriber": subscriber, "lease": options().lease},
        )


def renew(names: Collection[str]) -> None:
    db.run(
        "UPDATE orchestrator_gate_ticket SET due_at = statement_timestamp() + %(lease)s "
        "WHERE name = ANY(%(names)s)",
        {"names": list(names), "lease": options().lease},
    )


def expired(*, limit: int) -> dict[str, list[str]]:
    """Each with the gates that it is in. After a restart, workers get a lease's time to renew."""
    rows = db.fetch(
        """
        SELECT name, entered::json FROM orchestrator_gate_ticket
        WHERE status = 'running' AND due_at <= statement_timestamp()
          AND pg_postmaster_start_time() + %(lease)s <= statement_timestamp() LIMIT %(limit)s
        """,
        {"lease": options().lease, "limit": limit},
    )
    return dict(rows)


def remove(names: Collection[str]) -> None:
    if names:
        sql = "DELETE FROM orchestrator_gate_ticket WHERE name = ANY(%(names)s)"
        db.run(sql, {"names": list(names)})


def drop_for(subscriber: str, *, using: str) -> None:
    """Running ones stay until they expire, which takes them out of their gates."""
    sql = "DELETE FROM orchestrator_gate_ticket WHERE subscriber = %(name)s AND status <> 'running'"
    db.run(sql, {"name": subscriber}, using=using)


def held_by_gate() -> dict[str, int]:
    sql = "SELECT gate, count(*) FROM orchestrator_gate_ticket WHERE status = 'held' GROUP BY 1"
    return dict(db.fetch(sql))
