"""Which values the indexed columns have, and between which ids.

Postgres takes matching rows to be spread evenly. To find the newest sagas of a version that was
retired last month, it would read all that have come since. These bounds tell it where to look.
"""

from typing import NamedTuple
from uuid import UUID

from orchestrator.store import db


class Kind(NamedTuple):
    status: str
    name: str
    version: int
    first: UUID
    last: UUID


class Cause(NamedTuple):
    code: str
    step: str
    first: UUID
    last: UUID


def kinds() -> list[Kind]:
    return [Kind(*row) for row in db.fetch(_skipping("NOT pruned", "status", "name", "version"))]


def causes(*, limit: int) -> list[Cause] | None:
    """None if there are more than `limit`, as when the codes hold order numbers."""
    sql = _skipping("failure_code <> '' AND NOT pruned", "failure_code", "failure_step")
    rows = db.fetch(f"{sql} LIMIT {limit + 1}")
    return [Cause(*row) for row in rows] if len(rows) <= limit else None


def _skipping(condition: str, *columns: str) -> str:
    """Two probes for each group, of the index on these columns and the id."""
    own, found = ", ".join(columns), ", ".join(f"found.{column}" for column in columns)
    backwards = ", ".join(f"{column} DESC" for column in columns)
    rows = f"FROM orchestrator_saga WHERE {condition}"
    return f"""
        WITH RECURSIVE found AS (
            (SELECT {own}, id {rows} ORDER BY {own}, id LIMIT 1)
            UNION ALL
            SELECT following.* FROM found, LATERAL (
                SELECT {own}, id {rows} AND ({own}) > ({found})
                ORDER BY {own}, id LIMIT 1) AS following
        )
        SELECT found.*, (
            SELECT id {rows} AND ({own}) <= ({found}) ORDER BY {backwards}, id DESC LIMIT 1)
        FROM found
    """
