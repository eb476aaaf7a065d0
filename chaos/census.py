"""What the engine's tables still hold, read with plain SQL."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from chaos.findings import Finding
from chaos.rig.database import NAME, NAMES, Database

ENDED = ("completed", "compensated")
STOPPED = ("failed", "compensation_failed")
HISTORIES = 30

# Each gives a subject and a detail for every row that a settled shop does not have. A saga
# that only keeps watch has settled, and one that is listed for a person has not.
_UNENDED_SAGAS = """
    SELECT 'saga ' || key, concat_ws(' ', name, 'is', status, nullif(failure_code, ''), (
        SELECT '(' || string_agg(concat_ws(' ', job, status, nullif(error, '')), '; ') || ')'
        FROM orchestrator_step WHERE saga_id = s.id AND status NOT IN ('succeeded', 'withdrawn')))
    FROM orchestrator_saga s
    WHERE status NOT IN ('completed', 'compensated') OR late_signals > 0
       OR id IN (SELECT saga_id FROM orchestrator_step WHERE status = 'parked')
"""
_LOCKS = """
    SELECT resource, 'held by saga ' || saga_id FROM orchestrator_lock UNION ALL
    SELECT resource, 'wanted by saga ' || saga_id FROM orchestrator_lock_request
"""
_NOTICES = "SELECT 'saga ' || saga_id, 'a notice is unread' FROM orchestrator_notice"
_MESSAGES = """
    SELECT key, 'in the outbox ' || error FROM orchestrator_outbox UNION ALL
    SELECT key, 'not delivered to ' || subscriber FROM orchestrator_delivery UNION ALL
    SELECT key, type || ' is ' || status || ' for ' || subscriber FROM orchestrator_inbox
"""
_LEFTOVERS = [
    *(("message_unfinished", _MESSAGES, name) for name in NAMES),
    ("message_unfinished", _NOTICES, NAME),
    ("saga_unfinished", _UNENDED_SAGAS, NAME),
    ("lock_left", _LOCKS, NAME),
]


def sagas_by(column: str, database: Database) -> Counter[str]:
    rows = database.query(f"SELECT {column}, count(*) FROM orchestrator_saga GROUP BY 1 ORDER BY 1")
    return Counter(dict(rows))


def leftovers(database: Database) -> Iterator[Finding]:
    for kind, sql, name in _LEFTOVERS:
        yield from (Finding(kind, *row) for row in database.query(sql, on=name))


def save_histories(database: Database, findings: Iterable[Finding], path: Path) -> None:
    """The databases go with the run, so keep what the first orders at fault went through."""
    named = (re.search(r"order[: ](\d+)", str(finding)) for finding in findings)
    numbers = list(dict.fromkeys(match[1] for match in named if match))[:HISTORIES]
    rows = database.query(
        """
        WITH roots AS (SELECT id FROM orchestrator_saga WHERE split_part(key, ':', 2) = ANY(%s))
        SELECT s.key, s.name, h.at::time, h.events
        FROM orchestrator_saga s JOIN orchestrator_history h ON h.saga_id = s.id
        WHERE coalesce(s.root_id, s.id) IN (SELECT id FROM roots) ORDER BY s.key, s.id, h.revision
        """,
        numbers,
    )
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
