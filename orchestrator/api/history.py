"""A run's history, for people."""

from dataclasses import dataclass, replace
from datetime import datetime

from orchestrator.authoring import registry
from orchestrator.core.events import Event, Observed
from orchestrator.core.values import Op, Ref, Status
from orchestrator.formats.old_history import Told
from orchestrator.observability import wording
from orchestrator.store import history

_ROUTINE = frozenset(
    {
        "queued",
        "attempt_started",
        "handed_back",
        "prepared",
        "passed",
        "called",
        "signal_taken",
        "still_pending",
        "committed",
        "converted",
        "written_off",
        "hold_closed",
        "rewound",
        "leftovers_kept",
        "leftovers_dropped",
    }
)


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    """One event. If it is about a job, `op` says which: do, check, undo, late or prepare."""

    seq: int
    at: datetime
    kind: str
    step: str | None
    op: Op | None
    item: int | None
    method: str | None  # the name of the action, undo or handler, if this process has the saga
    text: str
    event: Event

    @property
    def routine(self) -> bool:
        """Whether it is bookkeeping that a summary can leave out."""
        prepared = self.kind == "succeeded" and self.op is Op.PREPARE
        resumed = getattr(self.event, "status", None) is Status.RUNNING
        return (
            (self.kind in _ROUTINE and not getattr(self.event, "actor", "")) or prepared or resumed
        )


def entries(saga_id: str, shape: int, **numbers: int) -> list[Entry]:
    found = [_entry(*each, shape) for each in history.read_as_told(saga_id, **numbers)]
    # Different services' events reach a flow in any order, so they go by their publishers' times.
    places = [place for place, entry in enumerate(found) if isinstance(entry.event, Observed)]
    for place, entry in zip(places, sorted((found[p] for p in places), key=_happened), strict=True):
        found[place] = replace(entry, at=found[place].at)
    return found


def _happened(entry: Entry) -> float:
    assert isinstance(entry.event, Observed)
    return entry.event.time


def _entry(seq: int, at: datetime, told: Told, shape: int) -> Entry:
    event = told.event
    job: Ref | None = getattr(event, "job", None)
    method = _method(job, shape) if job else None
    return Entry(
        seq=seq,
        at=at,
        kind=told.kind,
        step=job.step if job else getattr(event, "step", None),
        op=job.op if job else None,
        item=job.item if job else None,
        method=method,
        text=wording.describe(event, method, told.words),
        event=event,
    )


def _method(job: Ref, shape: int) -> str | None:
    definition = registry.runnable().get(shape)
    if definition is None or job.step not in definition.code:
        return None
    step = definition.code[job.step].step
    names = {Op.CHECK: step.check_name, Op.UNDO: step.undo_name, Op.LATE: step.late_name}
    return step.name if job.op is Op.DO else names.get(job.op)


def timeline(found: list[Entry]) -> str:
    return "\n".join(
        f"{(entry.at - found[0].at).total_seconds():9.3f}s  {wording.printable(entry.text)}"
        for entry in found
        if not entry.routine
    )
