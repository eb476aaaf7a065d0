"""Searching the dead letters of every database, and acting on many. None of it waits for long."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import msgspec
from django.db import Error

from orchestrator.api.dead_letters import SAGAS, DeadLetter, database_of, dead_letter, row_of
from orchestrator.authoring.names import storable
from orchestrator.core.state import Tries
from orchestrator.errors import RunNotFound, WrongStatus
from orchestrator.models import InboxMessage, OutboxMessage
from orchestrator.store import db, late_successes, parked, reach


@dataclass(frozen=True)
class Found:
    """`causes` counts all the letters, matching or not, by subscriber and error code."""

    ids: list[str]
    total: int
    causes: Counter[tuple[str, str]]
    unreachable: list[str]


@dataclass(frozen=True)
class Parked:
    letter: DeadLetter  # masked
    holding_up: int


def search(
    *, database: str = "", subscriber: str = "", code: str = "", key: str = "", limit: int
) -> Found:
    """The oldest first."""
    given = {"subscriber": storable(subscriber), "code": storable(code), "key": storable(key)}

    def read(alias: str) -> tuple[list[tuple[datetime, int, str, int]], list[tuple[str, str, int]]]:
        rows = parked.oldest(sagas=SAGAS, limit=limit, using=alias, **given)
        return rows, parked.causes(sagas=SAGAS, using=alias)

    answers = reach.ask_each(read, among=[database] if database else None)
    found, total, causes = [], 0, Counter[tuple[str, str]]()
    for alias, (rows, counts) in answers.found.items():
        found += [(at, row, f"{alias}:{box}:{row}") for at, row, box, _ in rows]
        total += rows[0][3] if rows else 0
        causes += Counter({(name, cause): count for name, cause, count in counts})
    return Found([id for _, _, id in sorted(found)[:limit]], total, causes, answers.unreachable)


def load(ids: Sequence[str]) -> tuple[list[Parked], list[str]]:
    """Those that are still dead letters, and the databases that did not answer."""

    def read(alias: str) -> dict[str, Parked]:
        found = {}
        for id in (id for id in ids if database_of(id) == alias):
            with suppress(RunNotFound):
                letter = dead_letter(id)
                found[id] = Parked(letter.masked(), letter.holding_up)
        return found

    answers = reach.ask_each(read, among={database_of(id) for id in ids})
    by_id = {id: each for found in answers.found.values() for id, each in found.items()}
    return [by_id[id] for id in ids if id in by_id], answers.unreachable


def marks(ids: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Of those that are dead letters, and the databases that did not answer.

    A letter keeps its id when it is replayed and parked again, but not its mark.
    """

    def read(alias: str) -> dict[str, str]:
        inbox = InboxMessage.objects.using(alias).filter(status="dead", id__in=_rows(ids))
        outbox = OutboxMessage.objects.using(alias).exclude(error="").filter(id__in=_rows(ids))
        late = late_successes.among(_rows(ids), using=alias)
        return (
            {f"{alias}:late:{row}": "0" for row in late}
            | {
                f"{alias}:inbox:{row}": str(msgspec.json.decode(tries, type=Tries).executions)
                for row, tries in inbox.values_list("id", "tries")
            }
            | {f"{alias}:outbox:{row}": "0" for row in outbox.values_list("id", flat=True)}
        )

    answers = reach.ask_each(read, among={database_of(id) for id in ids})
    by_id = {id: mark for found in answers.found.values() for id, mark in found.items()}
    return {id: by_id[id] for id in ids if id in by_id}, answers.unreachable


def _rows(ids: Sequence[str]) -> list[int]:
    return [row for id in ids if (row := row_of(id)) is not None]


def act_on(seen: Mapping[str, str], action: Callable[[DeadLetter], None]) -> Iterator[DeadLetter]:
    """Yields each letter that it has acted on. `seen` has a preview's marks, by id.

    It passes over those that are gone, out of reach, or have run again since.
    """
    usable = set(reach.ask_each(str, among={database_of(id) for id in seen}).found)
    for id, mark in seen.items():
        if database_of(id) not in usable:
            continue
        try:
            letter = dead_letter(id)
            if str(letter.executions) != mark:
                continue
            action(letter)
        except (RunNotFound, WrongStatus):
            continue
        except Error:
            db.drop_broken_connections()
            usable.remove(database_of(id))
        else:
            yield letter
