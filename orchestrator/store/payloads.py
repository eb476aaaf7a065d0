"""Results, items and the other values that a saga keeps by name."""

from collections.abc import Collection, Sequence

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


def keep_first(saga_id: str, name: str, value: str) -> str:
    """Store a value unless the name has one, and return the one that stands."""
    rows = db.fetch(
        """
        INSERT INTO orchestrator_payload AS p (saga_id, name, value)
        VALUES (%(id)s, %(name)s, %(value)s)
        ON CONFLICT (saga_id, name) DO UPDATE SET value = p.value RETURNING value
        """,
        {"id": saga_id, "name": name, "value": value},
    )
    return str(rows[0][0])


def copy(names: Collection[str], *, source: str, target: str) -> None:
    db.run(
        """
        INSERT INTO orchestrator_payload (saga_id, name, value)
        SELECT %(target)s::uuid, name, value FROM orchestrator_payload
        WHERE saga_id = %(source)s AND name = ANY(%(names)s::text[])
        """,
        {"names": list(names), "source": source, "target": target},
    )


def take(wanted: Sequence[tuple[str, str]]) -> list[list[str]]:
    """Remove and return the values for each (saga id, prefix of the name), in order of name."""
    rows = db.fetch(
        """
        DELETE FROM orchestrator_payload p
        USING json_array_elements(%(wanted)s::json) WITH ORDINALITY AS w(pair, place)
        WHERE p.saga_id = (pair->>0)::uuid AND p.saga_id = ANY(%(ids)s::uuid[])
          AND starts_with(p.name, pair->>1)
        RETURNING place, name, value
        """,
        {"wanted": db.as_json(wanted), "ids": db.array(saga_id for saga_id, _ in wanted)},
    )
    found: list[list[str]] = [[] for _ in wanted]
    for place, _, value in sorted(rows):
        found[place - 1].append(value)
    return found
