"""What format 1 should have stored beside a saga's state and history."""

from collections.abc import Iterable
from typing import Any

from orchestrator.core import events as e
from orchestrator.core.values import ENDED, Op, Status
from orchestrator.formats import old_state as old

OPEN = "open"
_CLOSED = {
    e.Succeeded: "succeeded",
    e.Failed: "failed",
    e.Withdrawn: "withdrawn",
    e.TimedOut: "withdrawn",
}


def step_statuses(history: Iterable[e.Event]) -> dict[str, str]:
    """By job, how it ended, or else `OPEN`."""
    found: dict[str, str] = {}
    for event in history:
        if isinstance(event, e.Upgraded):  # its waits are opened again under their new names
            found = {job: status for job, status in found.items() if status != OPEN}
        elif (ref := getattr(event, "job", None)) and not isinstance(event, e.SucceededLate):
            found[ref.id] = _CLOSED.get(type(event), OPEN)
    return found


def differences(was: old.State, history: list[e.Event]) -> list[str]:
    """The parts of the state that the history does not bear out."""
    state, status, failure, signals, generation = was.frame, Status.PENDING, None, 0, 0
    for event in history:
        match event:
            case e.StatusChanged():
                status = event.status
            case e.AttemptStarted(ref) if status in (Status.PENDING, Status.WAITING):
                status = status if ref.op is Op.LATE else Status.RUNNING
            case e.Turned():
                failure = event.cause
            case e.StartedOver():
                failure, generation = None, generation + 1
            case e.SignalReceived():
                signals += 1
    still_open = {job for job, status in step_statuses(history).items() if status == OPEN}
    agree = {
        "events": state.events == len(history),
        "status": state.status is status,
        "generation": was.generation == generation,
        "jobs": was.jobs.keys() == still_open,
        "failure": state.failure == failure or bool(state.seen),  # a flow has no turn
        "signal_count": state.signal_count == signals,
    }
    return [part for part, agrees in agree.items() if not agrees]


def columns(was: old.State) -> dict[str, Any]:
    state, jobs = was.frame, was.jobs.values()
    errors = [job.error for job in jobs if job.parked and job.error and job.ref.op is not Op.LATE]
    late = (error for error in errors if error.code == old.LATE_SUCCESS)
    cause = next(late, None) or state.failure or next(iter(errors), None)
    ends = (job.until if job.mode == "wait" else job.holder and job.reply_by for job in jobs)
    return {
        "status": state.status,
        "revision": state.events,
        "failure_code": cause.code if cause else "",
        "failure_step": (cause and cause.step) or "",
        "paused": state.paused,
        "overdue": state.overdue,
        "lock_count": 0 if state.parent else len(state.locks) - len(state.lost_locks),
        "late_signals": len(was.jobs_of(Op.LATE)),
        "ended": state.status in ENDED and not jobs,
        "wake": min((at for at in (state.deadline, *ends) if isinstance(at, float)), default=None),
    }


def step_row(job: old.Job) -> tuple[str, str, bool]:
    """Its status, its holder, and whether it has a due time."""
    if job.sent:
        return "sent", "", True
    if job.holder is not None:
        return "running", job.holder, True
    if job.parked:
        return "parked", "", False
    if job.mode == "wait":
        return "waiting", "", job.until is not None
    return "held" if job.held else "ready", job.held or "", True
