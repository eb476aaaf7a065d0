"""Reading results and items."""

from collections.abc import Collection

from orchestrator.store import db


def read(wanted: Collection[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Values by (saga id, name). A result of None is not stored, and so is not found."""
    if not wanted:
        return {}
    rows = db.fetch(
        """
        SELECT p.saga_id::text, p.name, p.value
        FROM json_array_elements(%(wanted)s::json) AS wanted, LATERAL (
            SELECT * FROM orchestrator_payload
            WHERE saga_id = (wanted->>0)::uuid AND name = wanted->>1 LIMIT 1) AS p
        """,
        {"wanted": db.as_json(list(wanted))},
    )
    return {(saga_id, name): value for saga_id, name, value in rows}
