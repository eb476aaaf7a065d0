"""Messages that were parked, and what a person can do with them."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from orchestrator.api import masking
from orchestrator.core.values import Failure
from orchestrator.errors import InvalidInput, RunNotFound, WrongStatus
from orchestrator.execution import handover
from orchestrator.store import db, inboxes, late_successes, outbox

_PAGE = 200
#: The `subscriber` of a start or notice that could not be handed to the saga database.
SAGAS = "(sagas)"


@dataclass(frozen=True, kw_only=True)
class DeadLetter:
    """`body` is the message as it was stored, with its payload."""

    id: str
    database: str
    subscriber: str
    type: str
    key: str
    failure: Failure
    attempts: int
    received_at: datetime
    body: str
    #: Whether an external handler's attempt may have had its effect.
    in_doubt: bool = False
    #: How often its handler has run, over all replays.
    executions: int = 0

    def masked(self) -> "DeadLetter":
        """A copy for people to see: its `body` is JSON, and secrets in it and in its `failure`
        are masked. Where no class here tells which fields are secret, every value is.
        """
        show = masking.outbox_message if self.subscriber == SAGAS else masking.event
        data, secrets = show(self.body)
        failure = masking.failure(self.failure, secrets)
        return dataclasses.replace(self, body=masking.as_text(data), failure=failure)

    @property
    def replayable(self) -> bool:
        """False for a late success, whose call must not be made a second time."""
        return self.id.rsplit(":", 2)[1] != "late"

    @property
    def holding_up(self) -> int:
        """How many later events of its key wait behind it."""
        if self.subscriber == SAGAS or not self.replayable:
            return 0
        return inboxes.count_behind(self.subscriber, self.key, self._row, using=self.database)

    def replay(self, *, not_done: bool = False) -> None:
        """Try it again, with a new budget of attempts.

        An external handler in doubt runs past its key's window only if you vouch for `not_done`.
        """
        if not self.replayable:
            raise WrongStatus(
                f"{self.id} is a late success, so its call has been made. Do what its failure's "
                "message says, and discard it."
            )
        using = self.database
        with db.transaction(using):
            if self.subscriber == SAGAS:
                self._require(outbox.revive(self._row, using=using))
            else:
                row = self._lock()
                if not_done and row.tries.executions != self.executions:
                    raise WrongStatus(f"{self.id} has run again since it was read. Look again.")
                tries = replace(row.tries, attempts=0, doubt=row.tries.doubt and not not_done)
                inboxes.update([inboxes.Update(row.id, "", "ready", tries, 0.0)], using=using)

    def discard(self) -> None:
        """Drop it for good, and let the events behind it go on."""
        using = self.database
        with db.transaction(using):
            if self.subscriber == SAGAS:
                self._require(outbox.revive(self._row, using=using))
                outbox.delete([self._row], using=using)
            elif not self.replayable:
                self._require(late_successes.remove(self._row, using=using))
            else:
                self._lock()
                inboxes.discard(self.subscriber, self.key, using=using)

    @property
    def _row(self) -> int:
        return int(self.id.rpartition(":")[2])

    def _lock(self) -> inboxes.Row:
        inboxes.serialize(self.subscriber, using=self.database)
        rows = inboxes.dead(after=self._row - 1, limit=1, using=self.database)
        self._require(bool(rows) and rows[0].id == self._row)
        return rows[0]

    def _require(self, still_dead: bool) -> None:
        if not still_dead:
            raise WrongStatus(f"{self.id} is no longer a dead letter.")


def dead_letters(*, using: str | None = None) -> Iterator[DeadLetter]:
    """Those of one database, or of all."""
    if using is not None:
        check_database(using)
    return _in_databases([using] if using else db.aliases())


def check_database(alias: str) -> None:
    if alias not in (known := db.aliases()):
        raise InvalidInput(
            f"{alias!r} can hold no dead letters. The databases are {', '.join(known)}."
        )


def _in_databases(aliases: list[str]) -> Iterator[DeadLetter]:
    for alias in outbox.databases(aliases):
        for read in _BOXES.values():
            after = 0
            while page := read(alias, after, _PAGE):
                yield from page
                after = page[-1]._row


def database_of(id: str) -> str:
    return id.rsplit(":", 2)[0]


def row_of(id: str) -> int | None:
    number = id.rpartition(":")[2]
    return int(number) if number.isdecimal() and len(number) < 19 else None


def dead_letter(id: str) -> DeadLetter:
    alias, box = [*id.rsplit(":", 2), ""][:2]
    if alias in db.aliases() and box in _BOXES and (row := row_of(id)) is not None:
        for letter in _BOXES[box](alias, row - 1, 1):
            if letter.id == id:
                return letter
    raise RunNotFound(f"There is no dead letter {id!r}.")


def _in_inbox(alias: str, after: int, limit: int) -> list[DeadLetter]:
    return [
        DeadLetter(
            id=f"{alias}:inbox:{row.id}",
            database=alias,
            subscriber=row.subscriber,
            type=row.type,
            key=row.key,
            failure=row.tries.error or Failure("unknown"),
            attempts=row.tries.attempts,
            received_at=row.received_at,
            body=row.body,
            in_doubt=row.tries.doubt,
            executions=row.tries.executions,
        )
        for row in inboxes.dead(after=after, limit=limit, using=alias)
    ]


def _in_outbox(alias: str, after: int, limit: int) -> list[DeadLetter]:
    return [
        DeadLetter(
            id=f"{alias}:outbox:{number}",
            database=alias,
            subscriber=SAGAS,
            type=handover.describe(body),
            key=key,
            failure=Failure("undeliverable", error),
            attempts=1,
            received_at=created_at,
            body=body,
        )
        for number, key, body, error, created_at in outbox.dead(after, limit=limit, using=alias)
    ]


def _late(alias: str, after: int, limit: int) -> list[DeadLetter]:
    return [
        DeadLetter(
            id=f"{alias}:late:{number}",
            database=alias,
            subscriber=late.subscriber,
            type=late.type,
            key=late.key,
            failure=Failure(late_successes.CODE, late.advice),
            attempts=1,
            received_at=created_at,
            body=late.body,
        )
        for number, created_at, late in late_successes.after(after, limit=limit, using=alias)
    ]


_BOXES = {"inbox": _in_inbox, "outbox": _in_outbox, "late": _late}
