"""One record for each idempotency key. Its first writer wins."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from psycopg.types.json import Jsonb

from .database import Connection


class Answer(NamedTuple):
    kind: str
    data: Any = None


ABSENT = Answer("absent")


def once(db: Connection, key: str, sender: str, decide: Callable[[], Answer]) -> Answer:
    """The key's recorded answer. Only if it has none is `decide` run, in this transaction."""
    # While another transaction holds the key, this waits to see whether that one commits.
    first = db.execute(
        "INSERT INTO record (key, sender, answer) VALUES (%s, %s, '') ON CONFLICT DO NOTHING",
        (key, sender),
    ).rowcount
    if not first:
        [recorded] = db.execute("SELECT answer, data FROM record WHERE key = %s", (key,))
        return Answer(*recorded)
    answer = decide()
    db.execute(
        "UPDATE record SET answer = %s, data = %s WHERE key = %s",
        (answer.kind, Jsonb(answer.data), key),
    )
    return answer


def sagas_by_sender(db: Connection, *, older_than: timedelta) -> dict[str, list[str]]:
    rows = db.execute(
        "SELECT sender, array_agg(DISTINCT saga) FROM record "
        "WHERE created_at < now() - %s GROUP BY sender",
        (older_than,),
    )
    return dict(rows.fetchall())


def forget(db: Connection, sagas: list[str]) -> None:
    db.execute("DELETE FROM record WHERE saga = ANY(%s)", (sagas,))
