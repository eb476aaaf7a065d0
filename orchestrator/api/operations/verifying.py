"""Checking what is stored of a saga against its history. It needs none of the saga's code."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

import msgspec
from msgspec.structs import asdict

from orchestrator.core import events as e
from orchestrator.core import evolve
from orchestrator.core.effects import SideEffect
from orchestrator.core.state import Ref, State
from orchestrator.core.tally import Entry
from orchestrator.store import rows, sagas, snapshots
from orchestrator.store.snapshots import Snapshot, StepRow
from orchestrator.sweeps.passes import in_batches

_BATCH = 100
_EVENTS = msgspec.json.Decoder(list[e.Event])


@dataclass(frozen=True, kw_only=True)
class Report:
    """The `faults` quote no payload or error text."""

    id: UUID
    name: str
    key: str
    faults: list[str]


class _BrokenHistory(Exception):
    pass


@dataclass
class _Transition:
    saga: sagas.Saga
    state: State
    events: list[e.Event]
    now: float = 0.0
    effects: list[SideEffect] = field(default_factory=list)

    def follows_up(self, job: Ref) -> bool:
        return False  # it moves only a step's rank, which is not compared

    def tally(self) -> list[Entry]:
        return []


def verify(saga_ids: Iterable[UUID | str]) -> Iterator[Report]:
    """A report for each saga that has not been pruned. It takes no lock."""
    for batch in in_batches(map(str, saga_ids), _BATCH):
        for snapshot in snapshots.read(batch):
            saga, faults = snapshot.saga, list(_faults(snapshot))
            yield Report(id=UUID(saga.id), name=saga.name, key=saga.key, faults=faults)


def _faults(snapshot: Snapshot) -> Iterator[str]:
    try:
        state, columns, steps = _replay(snapshot)
    except _BrokenHistory as error:
        yield str(error)
        return
    try:
        stored = snapshot.saga.state()
    except msgspec.DecodeError:
        yield "The stored state cannot be read."
    else:
        parts = State.__struct_fields__
        if differing := [part for part in parts if getattr(stored, part) != getattr(state, part)]:
            yield f"The stored state differs from the history in: {', '.join(differing)}."
    for name, value in snapshot.columns.items():
        if not _agree(value, columns[name]):
            yield f"The saga's row has {name} = {value}, and its history gives {columns[name]}."
    for job in sorted(steps.keys() | snapshot.steps.keys()):
        yield from _step_faults(job, snapshot.steps.get(job), steps.get(job))


def _replay(snapshot: Snapshot) -> tuple[State, dict[str, Any], dict[str, StepRow]]:
    """The state, the saga's columns and the step rows that the history should have left."""
    if not snapshot.history:
        raise _BrokenHistory("It has no history.")
    state = State()
    steps: dict[str, StepRow] = {}
    for revision, stored in snapshot.history:
        seen = state.events
        try:
            events = _EVENTS.decode(stored)
            if seen + len(events) != revision:
                raise _BrokenHistory(f"The history has a gap or an overlap after event {seen}.")
            for event in events:
                evolve.apply(state, event)
        except (msgspec.DecodeError, LookupError) as error:
            raise _BrokenHistory(f"The history cannot be replayed after event {seen}.") from error
        if any(isinstance(event, e.Upgraded) for event in events):
            steps = {job: row for job, row in steps.items() if row.status != "waiting"}
        columns = asdict(rows.of_change(_Transition(snapshot.saga, state, events)))
        for row in columns["steps"]:
            queue = row.queue or (steps[row.job].queue if row.job in steps else "")
            steps[row.job] = StepRow(row.status, queue, row.holder, row.due is not None)
    return state, columns, steps


def _agree(stored: object, expected: object) -> bool:
    if isinstance(stored, int | float) and isinstance(expected, float):
        return math.isclose(stored, expected, rel_tol=0, abs_tol=0.001)  # Postgres rounds times
    return stored == expected


def _step_faults(job: str, stored: StepRow | None, expected: StepRow | None) -> Iterator[str]:
    if stored is None:
        yield f"The step row {job} is missing."
    elif expected is None:
        yield f"The step row {job} is not in the history."
    else:
        for name, value, wanted in zip(StepRow._fields, stored, expected, strict=True):
            if value != wanted:
                yield f"The step row {job} has {name} = {value}, and the history gives {wanted}."
