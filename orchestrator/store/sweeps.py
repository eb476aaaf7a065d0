"""When each sweep last ran."""

from datetime import timedelta

from orchestrator.store import db


def begin(name: str, *, unless_within: timedelta) -> bool:
    """Note a pass, unless one began only lately. Of two that race, one gets True."""
    return bool(
        db.run(
            """
            INSERT INTO orchestrator_sweep AS sweep VALUES (%(name)s, statement_timestamp())
            ON CONFLICT (name) DO UPDATE SET ran_at = excluded.ran_at
            WHERE excluded.ran_at NOT BETWEEN sweep.ran_at AND sweep.ran_at + %(gap)s
            """,
            {"name": name, "gap": unless_within},
        )
    )


def ages() -> dict[str, timedelta]:
    return dict(db.fetch("SELECT name, statement_timestamp() - ran_at FROM orchestrator_sweep"))
