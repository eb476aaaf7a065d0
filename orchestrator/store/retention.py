"""Removing what finished sagas no longer need."""

from datetime import timedelta
from hashlib import sha256
from typing import Any

import msgspec

from orchestrator.store import db

_OLD = "FROM orchestrator_saga WHERE ended_at < statement_timestamp() - %(age)s AND NOT pruned"


def count_older(age: timedelta) -> int:
    return int(db.fetch(f"SELECT count(*) {_OLD}", {"age": age})[0][0])


def prune_older(age: timedelta, *, limit: int) -> int:
    """Leave of each saga only its name, status, times and the hashes of its key and input."""
    with db.transaction():
        rows = db.fetch(
            f"SELECT id::text, input {_OLD} ORDER BY ended_at LIMIT %(limit)s "
            "FOR NO KEY UPDATE SKIP LOCKED",
            {"age": age, "limit": limit},
        )
        if rows:
            db.run(
                """
                WITH steps AS (DELETE FROM orchestrator_step WHERE saga_id = ANY(%(ids)s::uuid[])),
                history AS (DELETE FROM orchestrator_history WHERE saga_id = ANY(%(ids)s::uuid[])),
                payloads AS (DELETE FROM orchestrator_payload WHERE saga_id = ANY(%(ids)s::uuid[])),
                notices AS (DELETE FROM orchestrator_notice WHERE saga_id = ANY(%(ids)s::uuid[]))
                UPDATE orchestrator_saga s
                SET pruned = true, key = '', state = '', input = digest.value, revision = -1
                FROM json_each_text(%(digests)s::json) AS digest
                WHERE s.id = digest.key::uuid AND s.id = ANY(%(ids)s::uuid[])
                """,
                {
                    "ids": db.array(saga_id for saga_id, _ in rows),
                    "digests": db.as_json({saga_id: digest(text) for saga_id, text in rows}),
                },
            )
    return len(rows)


def digest(stored_input: str) -> str:
    """A hash that ignores order, because a set is stored as a list in no particular order."""
    return sha256(_canonical(msgspec.json.decode(stored_input))).hexdigest()[:32]


def _canonical(value: Any) -> bytes:
    if isinstance(value, dict):
        members = (msgspec.json.encode(key) + b":" + _canonical(v) for key, v in value.items())
        return b"{" + b",".join(sorted(members)) + b"}"
    if isinstance(value, list):
        return b"[" + b",".join(sorted(map(_canonical, value))) + b"]"
    return msgspec.json.encode(value)
