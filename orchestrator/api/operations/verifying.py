"""Checking what is stored of a saga against its history. It needs none of the saga's code."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

import msgspec
from msgspec.structs import asdict

from orchestrator import formats
from orchestrator.core import events as e
from orchestrator.core import evolve
from orchestrator.core.effects import SideEffect
from orchestrator.core.state import State
from orchestrator.core.tally import Entry
from orchestrator.core.values import Ref
from orchestrator.formats import old_audit, old_state
from orchestrator.store import history, rows, sagas, snapshots
from orchestrator.store.snapshots import Snapshot, StepRow
from orchestrator.sweeps.passes import in_batches

_BATCH = 100
_UNREADABLE = "The stored state cannot be read."
# The parts in which the stored state differs from the history, and the columns that it should have.
_Findings = tuple[list[str], dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Report:
    """The `faults` quote no payload or error text."""

    id: UUID
    name: str
    key: str
    faults: list[str]


class _Broken(Exception):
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
        past, transitions = _read(snapshot)
        steps = _old_rows(snapshot, past)
        if transitions:
            differing, columns = _replay(snapshot.saga, transitions, steps)
        else:
            differing, columns = _audit(snapshot.saga, past, steps)
    except _Broken as error:
        yield str(error)
        return
    if differing:
        yield f"The stored state differs from the history in: {', '.join(differing)}."
    for name, value in snapshot.columns.items():
        if not _agree(value, columns[name]):
            yield f"The saga's row has {name} = {value}, and its history gives {columns[name]}."
    for job in sorted(steps.keys() | snapshot.steps.keys()):
        yield from _step_faults(job, snapshot.steps.get(job), steps.get(job))


def _read(snapshot: Snapshot) -> tuple[list[e.Event], list[list[e.Event]]]:
    """The events that format 1 stored, and each transition since."""
    if not snapshot.history:
        raise _Broken("It has no history.")
    past: list[e.Event] = []
    transitions: list[list[e.Event]] = []
    seen = 0
    for revision, stored in snapshot.history:
        try:
            events = [told.event for told in history.decode(stored)]
        except msgspec.DecodeError as error:
            raise _Broken(f"The history cannot be replayed after event {seen}.") from error
        if seen + len(events) != revision:
            raise _Broken(f"The history has a gap or an overlap after event {seen}.")
        if formats.are_old_events(stored) and not transitions:
            past += events
        else:
            transitions.append(events)
        seen = revision
    return past, transitions


def _old_rows(snapshot: Snapshot, past: list[e.Event]) -> dict[str, StepRow]:
    """Those that are open are filled in from the state."""
    return {
        job: StepRow(status, snapshot.steps[job].queue if job in snapshot.steps else "", "", False)
        for job, status in old_audit.step_statuses(past).items()
    }


def _audit(saga: sagas.Saga, past: list[e.Event], steps: dict[str, StepRow]) -> _Findings:
    """Format 1's rules are not kept, so its history is held against the state's main parts."""
    try:
        was = old_state.State(saga.stored_state)
    except msgspec.DecodeError as error:
        raise _Broken(_UNREADABLE) from error
    for id, job in was.jobs.items():
        status, holder, has_due_time = old_audit.step_row(job)
        queue = job.queue or (steps[id].queue if id in steps else "")
        steps[id] = StepRow(status, queue, holder, has_due_time)
    return old_audit.differences(was, past), old_audit.columns(was)


def _replay(
    saga: sagas.Saga, transitions: list[list[e.Event]], steps: dict[str, StepRow]
) -> _Findings:
    """It brings `steps` to what the history should have left."""
    state = State()
    for events in transitions:
        seen = state.events
        try:
            for event in events:
                evolve.apply(state, event)
        except LookupError as error:
            raise _Broken(f"The history cannot be replayed after event {seen}.") from error
        if isinstance(first := events[0], e.Converted):
            then = first.state
            refs = (*(job.ref for job in then.jobs.values()), *(hold.job for hold in then.holds))
            _write(_Transition(saga, then, [e.Converted(then, refs)]), steps)
        if any(isinstance(event, e.Upgraded) for event in events):
            for job in [job for job, row in steps.items() if row.status == "waiting"]:
                del steps[job]
        columns = _write(_Transition(saga, state, events), steps)
    try:
        stored = saga.state()
    except msgspec.DecodeError as error:
        raise _Broken(_UNREADABLE) from error
    parts = State.__struct_fields__
    return [part for part in parts if getattr(stored, part) != getattr(state, part)], columns


def _write(transition: _Transition, steps: dict[str, StepRow]) -> dict[str, Any]:
    """Returns the saga's columns."""
    columns = asdict(rows.of_change(transition))
    for row in columns["steps"]:
        queue = row.queue or (steps[row.job].queue if row.job in steps else "")
        steps[row.job] = StepRow(row.status, queue, row.holder, row.due is not None)
    return columns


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
