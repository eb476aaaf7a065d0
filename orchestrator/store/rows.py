"""What a transition writes, as rows. Postgres parses them as JSON, so defaults are left out."""

from collections.abc import Iterable
from typing import Protocol
from uuid import UUID

from msgspec import Struct

from orchestrator.conf import options
from orchestrator.core import events as e
from orchestrator.core import ledger
from orchestrator.core.effects import Keep, SideEffect
from orchestrator.core.records import Evidence, HoldKind
from orchestrator.core.state import Job, Mode, State
from orchestrator.core.tally import Entry
from orchestrator.core.values import ENDED, HALT, Op, Ref, Status, bounded
from orchestrator.formats import FORMAT
from orchestrator.store.sagas import Saga

# An undo goes ahead of any new work, whatever its saga's priority.
_UNDO_RANK = -100_000
# A follow-up goes ahead only this far, so that no fan-out, poll or retry can keep new sagas out.
_ITEMS_AHEAD, _ATTEMPTS_AHEAD = 100, 3
_CLOSED = {
    e.Succeeded: "succeeded",
    e.SucceededLate: "succeeded",
    e.FoundNothing: "succeeded",
    e.Failed: "failed",
    e.Withdrawn: "withdrawn",
    e.TimedOut: "withdrawn",
    e.Answered: "answered",
    e.Acknowledged: "answered",
}
_ENDINGS = {
    Evidence.CONFIRMED: "succeeded",
    Evidence.NOTHING: "succeeded",
    Evidence.UNSENT: "withdrawn",
}
_WITH_ERROR = frozenset({e.AttemptFailed, e.Failed})


class Written(Protocol):
    saga: Saga
    state: State
    now: float
    events: list[e.Event]
    effects: list[SideEffect]

    def follows_up(self, job: Ref) -> bool: ...

    def tally(self) -> list[Entry]: ...


class _Row(Struct, omit_defaults=True, gc=False):
    pass


class StepRow(_Row):
    job: str
    step: str
    op: Op
    item: int = 0
    rank: int = 0
    queue: str = ""
    status: str = ""
    attempts: int = 0  # 0 on a job that has run before leaves the row's count as it is
    holder: str = ""
    error: str = ""
    due: float | None = None
    rests: float | None = None  # until then it waits on purpose, and so is not stuck


class NewSaga(_Row):
    id: str
    key_hash: UUID
    key: str
    name: str
    version: int
    shape: int
    input: str
    status: Status
    revision: int
    state: tuple[int, State]
    events: tuple[int, list[e.Event]]
    steps: list[StepRow]
    priority: int = 0
    parent: str | None = None
    root: str | None = None
    correlation: str = ""
    wake: float | None = None
    tally: list[Entry] | None = None


class ChangedSaga(_Row):
    id: str
    seen: int  # the revision that the change was decided on
    revision: int
    status: Status
    now: float
    state: tuple[int, State]
    events: tuple[int, list[e.Event]]
    steps: list[StepRow]
    ended: bool = False
    wake: float | None = None
    paused: bool = False
    overdue: bool = False
    tally: list[Entry] | None = None
    failure_code: str = ""
    failure_step: str = ""
    lock_count: int = 0
    late_signals: int = 0


class Payload(_Row):
    saga: str
    name: str
    value: str


def rank(saga: Saga, job: Ref) -> int:
    """The lowest is served first. The odd ranks between are for follow-ups."""
    return (_UNDO_RANK if job.op is Op.UNDO else 0) - 2 * saga.priority


def of_draft(change: Written, key_hash: UUID) -> NewSaga:
    saga, state = change.saga, change.state
    return NewSaga(
        id=saga.id,
        key_hash=key_hash,
        key=saga.key,
        name=saga.name,
        version=saga.version,
        shape=saga.shape,
        input=saga.input,
        status=state.status,
        revision=state.events,
        state=(FORMAT, state),
        events=(FORMAT, change.events),
        steps=_step_rows(change),
        priority=saga.priority,
        parent=state.parent.id if state.parent else None,
        root=saga.root if state.parent else None,
        correlation=state.lineage.correlation if state.lineage else "",
        wake=state.wake_at,
        tally=change.tally() or None,
    )


def of_change(change: Written) -> ChangedSaga:
    state = change.state
    row = ChangedSaga(
        id=change.saga.id,
        seen=state.events - len(change.events),
        revision=state.events,
        status=state.status,
        now=change.now,
        state=(FORMAT, state),
        events=(FORMAT, change.events),
        steps=_step_rows(change),
        ended=not (state.jobs or state.holds) and state.status in ENDED,
        wake=state.wake_at,
        paused=state.paused,
        overdue=state.overdue,
        tally=change.tally() or None,
    )
    if failure := state.cause:
        row.failure_code, row.failure_step = failure.code, failure.step or ""
    if state.locks and not state.parent:
        row.lock_count = len(state.locks.keys() - set(state.lost_locks))
    if state.signal_count:
        refs = (*(job.ref for job in state.jobs.values()), *(hold.job for hold in state.holds))
        row.late_signals = sum(ref.op is Op.LATE for ref in refs)
    return row


def payloads(changes: Iterable[Written]) -> list[Payload]:
    """Of two under one name, the later stands."""
    kept = {(c.saga.id, k.name): k.value for c in changes for k in c.effects if isinstance(k, Keep)}
    return [Payload(*key, value) for key, value in kept.items()]


def _step_rows(change: Written) -> list[StepRow]:
    """A key's row shows its job, or else why it needs a person, or else how it ended."""
    state = change.state
    rows: dict[Ref, StepRow] = {}
    for event in change.events:
        if (ref := getattr(event, "job", None)) is None:
            if type(event) is e.Converted:
                rows = {ref: _moved_row(change.saga, event.state, ref) for ref in event.moved}
            continue
        if (row := rows.get(ref)) is None:
            row = rows[ref] = StepRow(ref.id, ref.step, ref.op, ref.item, rank(change.saga, ref))
        if (kind := type(event)) in _CLOSED:
            row.status = _CLOSED[kind]
        elif kind is e.HoldClosed and not row.status:
            row.status = "succeeded" if state.record(ref).took_effect else "withdrawn"
        if kind in _WITH_ERROR:
            row.error = str(event.error)  # type: ignore[union-attr]
    holds = {hold.job: hold for hold in state.holds if hold.kind is not HoldKind.CHILD}
    for ref, row in rows.items():
        job = state.jobs.get(row.job)
        if ref in holds and (job is None or job.held == HALT or job.mode is Mode.WAIT):
            row.status, row.error = "parked", str(holds[ref].error)
            row.holder = HoldKind.UNCONFIRMED if holds[ref].kind is HoldKind.UNCONFIRMED else ""
        elif job is not None:
            _show_live(row, job, change)
    return [row for row in rows.values() if row.status]


def _moved_row(saga: Saga, state: State, ref: Ref) -> StepRow:
    evidence = state.ledger[ref.id].evidence if ref.id in state.ledger else Evidence.UNSENT
    status = _ENDINGS.get(evidence, "failed")
    return StepRow(ref.id, ref.step, ref.op, ref.item, rank(saga, ref), status=status)


def _goes_ahead(job: Job, change: Written) -> bool:
    """A saga waits out a queue's backlog once, and not again while it holds stock or money."""
    early = job.ref.item < _ITEMS_AHEAD and job.executions < _ATTEMPTS_AHEAD
    return early and (job.executions > 0 or change.follows_up(job.ref))


def _show_live(row: StepRow, job: Job, change: Written) -> None:
    now, state = change.now, change.state
    row.queue = job.queue
    row.attempts = job.attempts if job.mode is Mode.RUN else 0
    row.error = str(job.error) if job.error else row.error
    if job.sent:
        row.status, row.due = "sent", job.reply_by
    elif job.holder is not None:
        row.status, row.holder = "running", job.holder
        row.due = now + options().lease.total_seconds()
    elif job.mode is Mode.WAIT:
        row.status, row.due = "waiting", job.until
    elif job.held is not None:
        row.status, row.holder, row.due = "held", job.held, job.ready_at
    else:
        row.status, row.due = "ready", bounded(job.ready_at)
        row.rank -= _goes_ahead(job, change)
        told_to = job.error is not None and job.error.code == "try_again"
        long_told = told_to and row.due - now > options().stuck_after.total_seconds()
        watches = state.ledger and not job.executions and ledger.is_watch(state, job.ref)
        if job.polling or long_told or watches:
            row.rests = row.due
