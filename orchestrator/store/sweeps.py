"""When each sweep last ran."""

from datetime import timedelta

from orchestrator.store import db


def begin(name: str, *, unless_within: timedelta, outage: timedelta) -> timedelta | None:
    """Note a pass, unless one began only lately. Of two that race, one gets None.

    Returns how long the sweep has now been running with no gap as long as `outage`.
    """
    rows = db.fetch(
        """
        INSERT INTO orchestrator_sweep AS sweep (name, ran_at, steady_since)
        VALUES (%(name)s, statement_timestamp(), statement_timestamp())
        ON CONFLICT (name) DO UPDATE SET ran_at = excluded.ran_at, steady_since = CASE
            WHEN excluded.ran_at > sweep.ran_at + %(outage)s THEN excluded.ran_at
            ELSE least(sweep.steady_since, excluded.ran_at) END
        WHERE excluded.ran_at NOT BETWEEN sweep.ran_at - %(gap)s AND sweep.ran_at + %(gap)s
        RETURNING ran_at - steady_since
        """,
        {"name": name, "gap": unless_within, "outage": outage},
    )
    return rows[0][0] if rows else None


def forget_older(age: timedelta) -> None:
    db.run("DELETE FROM orchestrator_sweep WHERE ran_at < now() - %(age)s", {"age": age})


def ages() -> dict[str, timedelta]:
    return dict(db.fetch("SELECT name, statement_timestamp() - ran_at FROM orchestrator_sweep"))
