"""Which types and versions of saga are stored, and how many of each."""

from orchestrator.core.values import ENDED, Status
from orchestrator.store import aftermath, db

UNFINISHED = [status.value for status in Status if status not in ENDED]

# Skips through the (status, name) index, where DISTINCT would read all of it.
_STATUSES_AND_NAMES = """
    WITH RECURSIVE pairs AS (
        (SELECT status, name FROM orchestrator_saga WHERE NOT pruned ORDER BY 1, 2 LIMIT 1)
        UNION ALL
        SELECT following.* FROM pairs, LATERAL (
            SELECT status, name FROM orchestrator_saga
            WHERE NOT pruned AND (status, name) > (pairs.status, pairs.name)
            ORDER BY 1, 2 LIMIT 1) AS following
    )
"""


def names() -> set[str]:
    """Of every saga that has been stored, those that this process does not define included."""
    counted = "SELECT name FROM orchestrator_statistic WHERE span = 0"
    return {
        name
        for (name,) in db.fetch(f"{_STATUSES_AND_NAMES} SELECT name FROM pairs UNION {counted}")
    }


def key_prefixes() -> dict[str, set[str]]:
    """For each name, how a sample of its keys begin, as "order:" does in "order:42"."""
    rows = db.fetch(
        f"""
        {_STATUSES_AND_NAMES}
        SELECT DISTINCT name, coalesce(prefix, '') FROM pairs, LATERAL (
            SELECT CASE WHEN root_id IS NULL THEN substring(key FROM '^[^:]{{1,40}}:') END AS prefix
            FROM orchestrator_saga
            WHERE NOT pruned AND (status, name) >= (pairs.status, pairs.name)
              AND (status, name) <= (pairs.status, pairs.name)
            ORDER BY status, name LIMIT 20) AS sample
        """
    )
    found: dict[str, set[str]] = {}
    for name, prefix in rows:
        found.setdefault(name, set()).add(prefix)
    return found


def count_by_status(name: str) -> dict[str, int]:
    return dict(
        db.fetch(
            "SELECT status, count(*) FROM orchestrator_saga "
            "WHERE name = %(name)s AND NOT pruned GROUP BY status",
            {"name": name},
        )
    )


def unfinished_by_shape() -> list[tuple[str, int, int, int]]:
    """Name, version, shape and count of the sagas that may still run code.

    That includes one that has ended but keeps watch or has a hold, and a completed child that
    its root may undo.
    """
    return db.fetch(
        f"""
        WITH open AS (
            SELECT id, name, version, shape FROM orchestrator_saga
            WHERE status = ANY(%(statuses)s) AND NOT pruned
            UNION SELECT id, name, version, shape FROM orchestrator_saga
            WHERE id = ANY(ARRAY({aftermath.CANDIDATES}))
        )
        SELECT name, version, shape, count(*) FROM (
            SELECT * FROM open
            UNION SELECT child.id, child.name, child.version, child.shape
            FROM open JOIN orchestrator_saga child ON child.root_id = open.id) AS needed
        GROUP BY name, version, shape ORDER BY name, version
        """,
        {"statuses": UNFINISHED},
    )
