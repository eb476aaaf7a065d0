"""How one step of a saga stands, read from its holds, its jobs and the ledger."""

from collections import Counter
from dataclasses import dataclass

from orchestrator.api.operations.inspection.snapshot import Snapshot
from orchestrator.core import ledger
from orchestrator.core.plan import StepPlan
from orchestrator.core.records import Evidence, Hold, HoldKind, Record, Response
from orchestrator.core.state import Job, Mode, Phase, Progress, State
from orchestrator.core.values import Op

# A step takes the state of its job that comes first here.
_PRESSING = ("retrying", "running", "held", "waiting", "queued")
_HOLD_NOTES = {
    HoldKind.IN_DOUBT: "in doubt",
    HoldKind.LATE_SUCCESS: "late outcome",
    HoldKind.HELD_BACK: "held back",
    HoldKind.CHILD: "in its child",
    HoldKind.UNCONFIRMED: "unconfirmed",
}
_UNDONE, _UNDONE_BY_HAND, _NOT_FOUND = "undone", "undone by hand", "undo found nothing"
_BY_HAND, _NOT_DONE = "done by hand", "marked as not done"
_DECLINED, _DISMISSED = "declined", "dismissed"
_WORDS = {
    Response.DONE: _BY_HAND,
    Response.NOT_DONE: _NOT_DONE,
    Response.DECLINE: _DECLINED,
    Response.DISMISS: _DISMISSED,
}


@dataclass(frozen=True, kw_only=True)
class Items:
    """`succeeded` and `undone` count what code did, and the last four what a person said."""

    total: int
    succeeded: int
    failed: int
    undone: int
    done_by_hand: int = 0
    undone_by_hand: int = 0
    declined: int = 0
    dismissed: int = 0

    def __str__(self) -> str:
        counts = {
            _BY_HAND: self.done_by_hand,
            "failed": self.failed,
            _DECLINED: self.declined,
            _UNDONE: self.undone,
            _UNDONE_BY_HAND: self.undone_by_hand,
            _DISMISSED: self.dismissed,
        }
        rest = "".join(f", {count:,} {word}" for word, count in counts.items() if count)
        return f"{self.succeeded:,} of {self.total:,} done{rest}"


def of(seen: Snapshot, step: StepPlan) -> tuple[str, str, Items | None]:
    """Its state, a note on that and, if it has items, their counts."""
    state, progress = seen.state, seen.state.steps.get(step.name)
    holds = [hold for hold in seen.holds.get(step.name, ()) if hold.job.op is not Op.LATE]
    if progress is None:
        return (*_held(holds), None) if holds else ("not_reached", "", None)
    jobs = [job for job in seen.jobs.get(step.name, ()) if job.ref.op is not Op.LATE]
    working = [job for job in jobs if not ledger.is_watch(state, job.ref)]
    listed = seen.actions.get(step.name, [])
    fates = Counter(fate for action in listed for fate in _fates(state, action))
    items = _items(progress, listed, jobs, fates)
    if holds:
        name, note = _held(holds)
    elif working:
        name, note = _open(working)
    else:
        name, note = _closed(seen, step, items, fates)
        note = ", ".join(filter(None, (note, "watched" if jobs else "")))
    counted = step.fans_out and progress.phase in (Phase.ACTING, Phase.LOCKING, Phase.DECLINED)
    return name, note, items if counted else None


def _fates(state: State, action: Record) -> set[str]:
    """What a person said of the action, and what came of its undo."""
    overruled = action.evidence is Evidence.CONFIRMED and action.word is not Response.DISMISS
    found = {_WORDS[action.word]} if action.word and not overruled else set()
    if not (keys := ledger.undo_keys(state, action.ref)):
        return found
    last = keys[-1]
    if last.word is Response.DONE:
        return found | {_UNDONE_BY_HAND}
    if last.word is Response.DISMISS:
        return found | {_DISMISSED}
    if ledger.is_reversed(state, action.ref):
        return found | {_UNDONE}
    return found | {_NOT_FOUND} if last.evidence is Evidence.NOTHING else found


def _items(progress: Progress, listed: list[Record], jobs: list[Job], fates: Counter[str]) -> Items:
    revived = {action.ref.item for action in listed if action.succeeded}
    given_up = len(progress.written_off.keys() - revived)
    # An item that plainly succeeded, and was as plainly undone, has no entry in the ledger.
    first = progress.begun if progress.undone_from is None else progress.undone_from
    unusual = {*progress.written_off, *(a.ref.item for a in listed), *(j.ref.item for j in jobs)}
    plainly_undone = progress.begun - first - sum(item >= first for item in unusual)
    return Items(
        total=progress.count,
        succeeded=progress.begun - progress.open - given_up - fates[_BY_HAND],
        failed=max(given_up - fates[_DECLINED] - _withdrawn(progress, listed), 0),
        undone=plainly_undone + fates[_UNDONE],
        done_by_hand=fates[_BY_HAND],
        undone_by_hand=fates[_UNDONE_BY_HAND],
        declined=fates[_DECLINED],
        dismissed=fates[_DISMISSED],
    )


def _withdrawn(progress: Progress, listed: list[Record]) -> int:
    declined = {action.ref.item for action in listed if action.word is Response.DECLINE}
    unsent = {item for item, shown in progress.written_off.items() if shown is Evidence.UNSENT}
    return len(unsent - declined)


def _held(holds: list[Hold]) -> tuple[str, str]:
    hold = min(holds, key=lambda each: each.urgency)
    if hold.job.op is Op.UNDO and hold.kind in (HoldKind.FAILED, HoldKind.IN_DOUBT):
        return "parked", "undo"
    return "parked", _HOLD_NOTES.get(hold.kind, "")


def _job_state(job: Job) -> str:
    if job.mode is Mode.WAIT or job.sent or job.polling:
        return "waiting"
    if job.holder is not None:
        return "running"
    if job.held is not None:
        return "held"
    return "retrying" if job.error else "queued"


def _open(jobs: list[Job]) -> tuple[str, str]:
    job = min(jobs, key=lambda each: _PRESSING.index(_job_state(each)))
    state = _job_state(job)
    if job.ref.op is Op.UNDO:
        return "undoing", "" if state == "running" else state
    if job.ref.op is Op.CHECK:
        return state, "its check"
    return state, f"{job.attempts} failed" if state == "retrying" and job.attempts else ""


def _closed(seen: Snapshot, step: StepPlan, items: Items, fates: Counter[str]) -> tuple[str, str]:
    failure, progress = seen.state.failure, seen.state.steps[step.name]
    done, undone = items.succeeded + items.done_by_hand, items.undone + items.undone_by_hand
    if progress.phase is Phase.SKIPPED:
        return "skipped", ""
    if progress.phase is Phase.LOCKING and failure is None:
        return "waiting", "for a lock"
    if (progress.phase is Phase.DECLINED or items.declined) and not undone:
        return "declined", ""
    to_blame = failure is not None and failure.step == step.name
    if to_blame or (items.failed and not (done or undone)):
        doubt = any(action.in_doubt for action in seen.actions.get(step.name, ()))
        notes = (
            fate for fate in (_UNDONE_BY_HAND, _DISMISSED, _NOT_FOUND, _NOT_DONE) if fates[fate]
        )
        note = next(notes, _UNDONE if undone else "")
        return "in_doubt" if doubt and not (undone or fates[_NOT_FOUND]) else "failed", note
    if undone:
        return "undone", "by hand" if items.undone_by_hand else ""
    if not done and (progress.count or progress.phase is not Phase.ACTING):
        return "withdrawn", ""
    name = "done_by_hand" if items.done_by_hand and not items.succeeded else "succeeded"
    if items.dismissed:
        return name, _DISMISSED
    if step.wait and step.wait.signal and not (progress.signals or items.done_by_hand):
        return name, "no signal"
    if failure is not None and step.undo is not None and progress.count:
        return name, "undo to come"
    return name, progress.signals[0].choice if progress.signals else ""
