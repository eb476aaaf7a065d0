"""A participant's external calls. Beside a command's idempotency record, a second row counts the
calls under its key that may have had an effect, and says whether one is under way. A third says
that its saga has been told that they are in doubt.
"""

from orchestrator.conf import options
from orchestrator.store import db


def _row(key: str) -> str:
    return f"{key}!calls"


def begin(key: str, origin: str, *, using: str) -> bool:
    """False while another call holds the lease."""
    return bool(
        db.run(
            """
            INSERT INTO orchestrator_idempotency_record AS r (
                key, outcome, value, origin, created_at)
            VALUES (%(key)s, 'calling', '1', %(origin)s, statement_timestamp())
            ON CONFLICT (key) DO UPDATE
            SET outcome = 'calling', value = r.value::int + 1, created_at = excluded.created_at
            WHERE r.outcome <> 'calling' OR r.created_at < excluded.created_at - %(lease)s
            """,
            {"key": _row(key), "origin": origin, "lease": options().lease},
            using=using,
        )
    )


def renew(key: str, *, using: str) -> None:
    db.run(
        "UPDATE orchestrator_idempotency_record SET created_at = statement_timestamp() "
        "WHERE key = %(key)s",
        {"key": _row(key)},
        using=using,
    )


def end(key: str, *, harmless: bool, using: str) -> int:
    """Returns how many calls may have had an effect."""
    rows = db.fetch(
        "UPDATE orchestrator_idempotency_record SET outcome = 'called', "
        "value = value::int - %(less)s, created_at = statement_timestamp() "
        "WHERE key = %(key)s RETURNING value::int",
        {"key": _row(key), "less": int(harmless)},
        using=using,
    )
    return int(rows[0][0])


def doubts(key: str, *, using: str) -> int:
    sql = "SELECT value::int FROM orchestrator_idempotency_record WHERE key = %(key)s"
    return sum(count for (count,) in db.fetch(sql, {"key": _row(key)}, using=using))


def seconds_since(key: str, *, using: str) -> float:
    """Since a call under this key ended, or was last known to be under way."""
    sql = (
        "SELECT extract(epoch FROM statement_timestamp() - created_at) "
        "FROM orchestrator_idempotency_record WHERE key = %(key)s"
    )
    return float(db.value(sql, {"key": _row(key)}, using=using))


def note_check(key: str, *, using: str) -> None:
    # Locking the calls' row makes a call that is ending either see this, or be seen afterwards.
    db.run(
        """
        INSERT INTO orchestrator_idempotency_record (key, outcome, value, origin, created_at)
        SELECT %(checked)s, 'checked', '', origin, statement_timestamp()
        FROM orchestrator_idempotency_record WHERE key = %(key)s FOR UPDATE
        ON CONFLICT DO NOTHING
        """,
        {"key": _row(key), "checked": f"{key}!checked"},
        using=using,
    )


def was_checked(key: str, *, using: str) -> bool:
    sql = "SELECT FROM orchestrator_idempotency_record WHERE key = %(key)s"
    return bool(db.run(sql, {"key": f"{key}!checked"}, using=using))
