"""Finding idempotency records in any database."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from orchestrator.api import masking
from orchestrator.api.operations import backlog, finding
from orchestrator.authoring import participants, registry
from orchestrator.authoring.codec import Codec
from orchestrator.authoring.names import storable
from orchestrator.conf import options
from orchestrator.core.outcomes import Done
from orchestrator.core.values import Failure
from orchestrator.models import SagaRun
from orchestrator.store import reach, record_search
from orchestrator.store.records import EVENT_PREFIX

LIMIT = 200
_NEWEST = 50
_STEP_KEY = re.compile(
    r"(?P<saga>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
    r":\d+:(?P<step>.+):(?P<item>\d{1,9}):(?P<op>[a-z]+)"
)


@dataclass(frozen=True, kw_only=True)
class Record:
    """`saga` is None if that is not stored here. A command's record has an `origin` queue."""

    database: str
    key: str
    outcome: str
    stored: str
    origin: str
    created_at: datetime
    saga: SagaRun | None = None
    step: str = ""
    op: str = ""
    item: int = 0

    @property
    def subscriber(self) -> str:
        of_event = self.key.startswith(EVENT_PREFIX)
        return self.key.removeprefix(EVENT_PREFIX).rpartition(":")[0] if of_event else ""

    @property
    def has_value(self) -> bool:
        return self.stored not in ("", "null")

    def shown(self) -> Any:
        """Its value as plain data, with secrets masked."""
        if self.outcome in ("calling", "called"):
            return {"calls that may have had an effect": int(self.stored)}
        if self.outcome == "refused":
            return str(msgspec.json.decode(self.stored, type=Failure))
        if self.outcome == "done_with_events":
            done = msgspec.json.decode(self.stored, type=Done)
            events = [masking.event(event.envelope)[0] for event in done.events]
            return {"result": self._result(done.value), "events": events}
        return self._result(self.stored)

    def _result(self, text: str | None) -> Any:
        if self.op == "undo" and text in ("true", "false"):
            return text == "true"
        return masking.value(text, self._codecs())[0] if text else None

    def _codecs(self) -> list[Codec]:
        # A command's record does not name its command, so it may be any of this database's.
        services = participants.known().values() if self.origin else ()
        found = [service.result for service in services if service.cls.db == self.database]
        definition = registry.runnable().get(self.saga.shape) if self.saga else None
        if definition and self.op == "do" and self.step in definition.code:
            return [definition.code[self.step].result, *found]
        return found


@dataclass(frozen=True)
class Found:
    records: list[Record]
    more: bool
    unreachable: list[str]


def search(text: str = "", *, database: str = "") -> Found:
    """By saga id, business key or the beginning of a record's key. With no text, the newest."""
    prefixes = [storable(text.strip()), *_saga_ids(text)] if text.strip() else []

    def read(alias: str) -> list[record_search.Row]:
        if prefixes:
            return record_search.beginning_with(prefixes, limit=LIMIT + 1, using=alias)
        return record_search.latest(limit=_NEWEST, using=alias)

    answers = reach.ask_each(read, among=[database] if database else None)
    rows = [(alias, row) for alias, found in answers.found.items() for row in found]
    rows.sort(key=lambda each: each[1][4], reverse=not prefixes)
    limit = LIMIT if prefixes else _NEWEST
    return Found(_records(rows[:limit]), len(rows) > limit, answers.unreachable)


def _saga_ids(text: str) -> list[str]:
    if not options().coordinates:
        return []
    found = list(finding.matching(search=text).values_list("id", flat=True)[:LIMIT])
    children = finding.matching().filter(root_id__in=found).values_list("id", flat=True)
    return [f"{saga_id}:" for saga_id in (*found, *children.order_by()[:LIMIT])]


def _records(rows: list[tuple[str, record_search.Row]]) -> list[Record]:
    parts = {row[0]: match for _, row in rows if (match := _STEP_KEY.match(row[0]))}
    sagas = {}
    if options().coordinates:
        stored = backlog.sagas_by_id(UUID(match["saga"]) for match in parts.values())
        sagas = {str(saga_id): saga for saga_id, saga in stored.items()}
    records = []
    for alias, (key, outcome, value, origin, created_at) in rows:
        job: dict[str, Any] = {}
        if match := parts.get(key):
            job = match.groupdict() | {"saga": sagas.get(match["saga"]), "item": int(match["item"])}
        records.append(
            Record(
                database=alias,
                key=key,
                outcome=outcome,
                stored=value,
                origin=origin,
                created_at=created_at,
                **job,
            )
        )
    return records
