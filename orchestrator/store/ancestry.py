"""Sagas' places in their families."""

from collections.abc import Mapping

from orchestrator.core.lock_queue import Path
from orchestrator.store import db


def paths(roots: Mapping[str, str], *, using: str | None = None) -> dict[str, Path]:
    """The path of each saga, given its root. Roots themselves cost no query."""
    found: dict[str, Path] = {
        saga: (root,) if saga == root else (root, saga) for saga, root in roots.items()
    }
    if children := [saga for saga, root in roots.items() if saga != root]:
        rows = db.fetch(
            """
            WITH RECURSIVE up(path) AS (
                SELECT ARRAY[id] FROM unnest(%(children)s::uuid[]) AS id
                UNION ALL
                SELECT (SELECT parent_id FROM orchestrator_saga WHERE id = path[1]) || path
                FROM up WHERE path[1] IS NOT NULL
            )
            SELECT path[3:]::text[] FROM up WHERE path[1] IS NULL AND cardinality(path) > 2
            """,
            {"children": db.array(children)},
            using=using,
        )
        found |= {below[-1]: (roots[below[-1]], *below) for (below,) in rows}
    return found
