"""A run's history, for people."""

from dataclasses import dataclass
from datetime import datetime

from orchestrator.core.events import Event
from orchestrator.core.state import Op, Status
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
    }
)


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    seq: int
    at: datetime
    kind: str
    step: str | None
    text: str
    event: Event

    @property
    def routine(self) -> bool:
        """Whether it is bookkeeping that a summary can leave out."""
        job = getattr(self.event, "job", None)
        prepared = self.kind == "succeeded" and job is not None and job.op is Op.PREPARE
        resumed = getattr(self.event, "status", None) is Status.RUNNING
        return self.kind in _ROUTINE or prepared or resumed


def entries(saga_id: str, *, last: int | None = None) -> list[Entry]:
    return [
        Entry(
            seq=seq,
            at=at,
            kind=event.kind,
            step=wording.step_of(event),
            text=wording.describe(event),
            event=event,
        )
        for seq, at, event in history.read(saga_id, last=last)
    ]


def timeline(found: list[Entry]) -> str:
    return "\n".join(
        f"{(entry.at - found[0].at).total_seconds():9.3f}s  {wording.printable(entry.text)}"
        for entry in found
        if not entry.routine
    )
