"""How each event changes a state. It needs no plan, so any history can be replayed."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, get_type_hints

from msgspec.structs import replace

from orchestrator.core import events as e
from orchestrator.core import tries
from orchestrator.core.state import (
    ENDED,
    UNTOUCHED,
    Evidence,
    Generation,
    HeldSignal,
    Job,
    Mode,
    Op,
    Phase,
    Progress,
    Record,
    Ref,
    Response,
    State,
    Status,
)

E = TypeVar("E")
Keyed = TypeVar("Keyed", Job, Record)
_RULES: dict[type, Callable[[State, Any], None]] = {}


def evolve(state: State, event: e.Event) -> State:
    state = copy(state)
    apply(state, event)
    return state


def replay(history: Iterable[e.Event]) -> State:
    state = State()
    for event in history:
        apply(state, event)
    return state


def copy(state: State) -> State:
    """The other collections are never changed in place."""
    return replace(state, steps=state.steps.copy(), jobs=state.jobs.copy())


def apply(state: State, event: e.Event) -> None:
    """`evolve` in place, for a caller that owns a copy."""
    state.events += 1
    _RULES[type(event)](state, event)


def _rule(function: Callable[[State, E], None]) -> Callable[[State, E], None]:
    _RULES[get_type_hints(function)["event"]] = function
    return function


def _change(state: State, ref: Ref, **changes: Any) -> None:
    state.jobs[ref.id] = replace(state.jobs[ref.id], **changes)


def _change_step(state: State, step: str, **changes: Any) -> None:
    state.steps[step] = replace(state.steps.get(step, UNTOUCHED), **changes)


def _write(state: State, ref: Ref, **changes: Any) -> None:
    """End the key's job, if it has one, and put what is now known in the ledger."""
    record = state.record(ref)
    if (job := state.jobs.pop(ref.id, None)) is not None:
        record = replace(
            record,
            blind=job.blind,
            error=job.error,
            executions=job.executions,
            key_used_at=job.key_used_at,
        )
    state.ledger = {**state.ledger, ref.id: replace(record, **changes)}


def _amend(state: State, ref: Ref, **changes: Any) -> None:
    state.ledger = {**state.ledger, ref.id: replace(state.record(ref), **changes)}


def _leave_out(state: State, ref: Ref) -> None:
    """For a key whose record would say no more than the steps do."""
    if ref.id in state.ledger:
        state.ledger = {id: record for id, record in state.ledger.items() if id != ref.id}


def _conclude(state: State, ref: Ref) -> None:
    if ref.op is Op.DO and state.is_open(ref):
        progress = state.steps[ref.step]
        state.steps[ref.step] = replace(progress, open=progress.open - 1)


def _return_signals(state: State, step: str) -> None:
    if taken := state.steps[step].signals:
        state.held_signals = taken + state.held_signals
        _change_step(state, step, signals=())


def _release_signal(state: State, number: int) -> tuple[HeldSignal, ...]:
    found = tuple(signal for signal in state.held_signals if signal.number == number)
    state.held_signals = tuple(signal for signal in state.held_signals if signal not in found)
    return found


@_rule
def _started(state: State, event: e.Started) -> None:
    state.id, state.deadline = event.id, event.deadline
    state.parent, state.locks = event.parent, event.locks
    state.lineage = event.lineage


@_rule
def _converted(state: State, event: e.Converted) -> None:
    given = copy(event.state)
    for part in State.__struct_fields__:
        setattr(state, part, getattr(given, part))
    state.events += 1


@_rule
def _command_sent(state: State, event: e.CommandSent) -> None:
    # The broker may keep a copy for any time, so only a final reply clears the doubt.
    _change(state, event.job, reply_by=event.reply_by, doubt=True)


@_rule
def _awaiting_callback(state: State, event: e.AwaitingCallback) -> None:
    _change(state, event.job, holder=None, mode=Mode.WAIT, until=event.until, doubt=True)


@_rule
def _events_held(state: State, event: e.EventsHeld) -> None:
    state.holds_events = True


@_rule
def _observed(state: State, event: e.Observed) -> None:
    state.seen = tuple(dict.fromkeys((*state.seen, event.type)))
    state.deadline, state.overdue = event.next_by, False
    state.failure = state.failure or event.failure


@_rule
def _went_quiet(state: State, event: e.WentQuiet) -> None:
    state.deadline, state.overdue = None, True


@_rule
def _timeout_published(state: State, event: e.TimeoutPublished) -> None:
    state.timed_out, state.failure = True, state.failure or event.cause


@_rule
def _prepared(state: State, event: e.Prepared) -> None:
    phase = Phase.LOCKING if event.locks else Phase.ACTING
    _change_step(
        state,
        event.step,
        phase=phase,
        count=event.count,
        until=event.until,
        limit_keys=event.limit_keys,
        lasts=event.lasts,
    )
    state.asked_for_locks |= bool(event.locks)


@_rule
def _passed(state: State, event: e.Passed) -> None:
    _change_step(state, event.step, begun=1)


@_rule
def _locks_taken(state: State, event: e.LocksTaken) -> None:
    _change_step(state, event.step, phase=Phase.ACTING)
    state.locks = state.locks | event.tokens


@_rule
def _locks_lost(state: State, event: e.LocksLost) -> None:
    state.lost_locks += event.resources


@_rule
def _locks_freed(state: State, event: e.LocksFreed) -> None:
    state.asked_for_locks, state.locks, state.lost_locks = False, {}, ()


@_rule
def _interrupted(state: State, event: e.Interrupted) -> None:
    state.interruption, state.deadline = event.cause, None


@_rule
def _intervened(state: State, event: e.Intervened) -> None:
    pass


@_rule
def _status_changed(state: State, event: e.StatusChanged) -> None:
    state.status = event.status
    if event.status in ENDED:
        state.deadline, state.overdue = None, False
    if event.status is Status.COMPLETED:
        state.failure = None  # a flow may get there although it had timed out


@_rule
def _still_pending(state: State, event: e.StillPending) -> None:
    _change(
        state,
        event.job,
        holder=None,
        ready_at=event.ready_at,
        attempts=0,
        polling=True,
        taken_on=event.taken_on,
    )


@_rule
def _held(state: State, event: e.Held) -> None:
    _change(state, event.job, held=event.gate, called=False)


@_rule
def _called(state: State, event: e.Called) -> None:
    _change(state, event.job, held=None, called=True)


@_rule
def _hurried(state: State, event: e.Hurried) -> None:
    _change(state, event.job, ready_at=event.ready_at)


@_rule
def _pause_changed(state: State, event: e.PauseChanged) -> None:
    state.paused = event.paused


@_rule
def _waiting(state: State, event: e.Waiting) -> None:
    _change(state, event.job, holder=None, mode=Mode.WAIT, until=event.until, attempts=0)


@_rule
def _signal_received(state: State, event: e.SignalReceived) -> None:
    state.held_signals += (HeldSignal(event.name, state.signal_count, event.choice, event.answers),)
    state.signal_count += 1
    if event.id is not None:
        state.signal_ids += (f"{event.name}:{event.id}",)


@_rule
def _signal_taken(state: State, event: e.SignalTaken) -> None:
    step = event.job.step
    signals = state.steps[step].signals + _release_signal(state, event.number)
    _change_step(state, step, signals=signals)


@_rule
def _extended(state: State, event: e.Extended) -> None:
    if event.id is not None:
        state.extension_ids += (event.id,)
    if event.job is None:
        state.deadline = event.until
    else:
        _change(state, event.job, until=event.until)


@_rule
def _child_started(state: State, event: e.ChildStarted) -> None:
    _change(state, event.job, holder=None, mode=Mode.WAIT)
    state.asked_for_locks = True  # whatever the child locks passes to it
    state.holds_events = True


@_rule
def _child_recalled(state: State, event: e.ChildRecalled) -> None:
    _change(state, event.job, recalled=True)


@_rule
def _queued(state: State, event: e.Queued) -> None:
    ref = event.job
    state.jobs[ref.id] = Job(ref, event.queue, event.ready_at, until=event.until)
    if ref.op is Op.DO:
        progress = state.steps.get(ref.step, UNTOUCHED)
        state.steps[ref.step] = replace(progress, open=progress.open + 1, begun=ref.item + 1)
    elif ref.op is Op.PREPARE:
        _change_step(state, ref.step, phase=Phase.PREPARING)
    elif ref.op is Op.LATE:
        _release_signal(state, ref.item)
    elif ref.op is Op.UNDO and not ref.round and ref.action.id not in state.ledger:
        _change_step(state, ref.step, undone_from=ref.item)


@_rule
def _resumed(state: State, event: e.Resumed) -> None:
    ref, record = event.job, state.record(event.job)
    state.jobs[ref.id] = Job(
        ref,
        event.queue,
        event.ready_at,
        until=event.until,
        blind=record.blind,
        seals=record.seals,
        doubt=record.evidence in (Evidence.PERHAPS, Evidence.UNSTORED),
        error=record.error,
        executions=record.executions,
        key_used_at=event.ready_at if event.vouched else record.key_used_at,
    )
    _leave_out(state, ref.check)


@_rule
def _attempt_started(state: State, event: e.AttemptStarted) -> None:
    job_id = event.job.id
    job = tries.begin(
        state.jobs[job_id],
        now=event.at,
        shared=event.shared,
        crowded=event.crowded,
        probe=event.probe,
    )
    state.jobs[job_id] = replace(
        job,
        holder=event.holder,
        gates=event.gates,
        blind=event.blind,
        called=False,
        polling=False,
        reply_by=None,
    )
    if state.status in (Status.PENDING, Status.WAITING) and event.job.op is not Op.LATE:
        state.status = Status.RUNNING


@_rule
def _handed_back(state: State, event: e.HandedBack) -> None:
    state.jobs[event.job.id] = replace(tries.hand_back(state.jobs[event.job.id]), holder=None)


@_rule
def _attempt_failed(state: State, event: e.AttemptFailed) -> None:
    job = state.jobs[event.job.id]
    # While settling, the error to report is still the one that led there.
    error = job.error or event.error if job.mode is Mode.SETTLE else event.error
    setback = tries.Setback(error, event.counted, event.doubt, event.alone)
    state.jobs[event.job.id] = replace(tries.after(job, setback), holder=None)


@_rule
def _rescheduled(state: State, event: e.Rescheduled) -> None:
    _change(state, event.job, ready_at=event.ready_at, mode=event.mode, held=None)


@_rule
def _succeeded(state: State, event: e.Succeeded) -> None:
    ref = event.job
    _conclude(state, ref)
    if ref.op is Op.UNDO:
        plain = ref.action.id not in state.ledger
        plain &= ref.item not in state.progress(ref).written_off
    else:
        plain = not (state.ledger and state.record(ref).late)
    if plain:
        state.jobs.pop(ref.id, None)
        _leave_out(state, ref)
    else:
        _write(state, ref, evidence=Evidence.CONFIRMED, blind=event.blind, error=None)


@_rule
def _succeeded_late(state: State, event: e.SucceededLate) -> None:
    ref, record = event.job, state.record(event.job)
    _conclude(state, ref)
    late = record.late or ref.op is not Op.DO or not record.took_effect
    word = None if record.word is Response.NOT_DONE else record.word
    _write(state, ref, evidence=event.evidence, blind=event.blind, late=late, word=word)


@_rule
def _found_nothing(state: State, event: e.FoundNothing) -> None:
    ref = event.job
    job, looks = state.jobs[ref.id], state.record(ref).looks + 1
    # A later attempt may have been given the answer to an earlier one.
    at = job.key_used_at if job.executions == 1 else 0.0
    _write(state, ref, evidence=Evidence.NOTHING, at=at, looks=looks, error=None)


@_rule
def _failed(state: State, event: e.Failed) -> None:
    seals = state.record(event.job).seals + event.sealed
    _write(state, event.job, evidence=event.evidence, at=event.at, error=event.error, seals=seals)


@_rule
def _withdrawn(state: State, event: e.Withdrawn) -> None:
    ref = event.job
    if ref.op is Op.DO or event.evidence is not Evidence.UNSENT:
        _write(state, ref, evidence=event.evidence, at=event.at)
    else:
        del state.jobs[ref.id]


@_rule
def _timed_out(state: State, event: e.TimedOut) -> None:
    _succeeded(state, e.Succeeded(event.job))
    _return_signals(state, event.job.step)


@_rule
def _contradicted(state: State, event: e.Contradicted) -> None:
    _amend(state, event.job, late=True)


@_rule
def _written_off(state: State, event: e.WrittenOff) -> None:
    ref, record = event.job, state.record(event.job)
    _conclude(state, ref)
    written_off = {**state.steps[ref.step].written_off, ref.item: record.evidence}
    _change_step(state, ref.step, written_off=written_off)
    _return_signals(state, ref.step)
    if record.evidence in (Evidence.PERHAPS, Evidence.UNSTORED) or record.word or record.late:
        _amend(state, ref, error=None)
    else:
        _leave_out(state, ref)


@_rule
def _counted(state: State, event: e.Counted) -> None:
    ref = event.job
    written_off = state.steps[ref.step].written_off.copy()
    del written_off[ref.item]
    _change_step(state, ref.step, written_off=written_off)
    _leave_out(state, ref)


@_rule
def _questioned(state: State, event: e.Questioned) -> None:
    others = tuple(name for name in state.questioned if name not in event.remedies)
    state.questioned = others + event.remedies * event.questioned


@_rule
def _hold_opened(state: State, event: e.HoldOpened) -> None:
    state.holds += (event.hold,)


@_rule
def _hold_closed(state: State, event: e.HoldClosed) -> None:
    named = (event.number, event.job)
    state.holds = tuple(hold for hold in state.holds if (hold.number, hold.job) != named)


@_rule
def _answered(state: State, event: e.Answered) -> None:
    ref = event.job
    if ref.op is Op.DO and event.word is Response.DONE:
        _conclude(state, ref)
        _return_signals(state, ref.step)
    # A person, like an undo, can have seen only what had happened by then.
    blind = ref.op is Op.UNDO and not state.record(ref.action).stands
    _amend(state, ref, word=event.word, blind=blind)


@_rule
def _acknowledged(state: State, event: e.Acknowledged) -> None:
    _amend(state, event.job, late=False)


@_rule
def _skipped(state: State, event: e.Skipped) -> None:
    _change_step(state, event.step, phase=Phase.SKIPPED)


@_rule
def _curtailed(state: State, event: e.Curtailed) -> None:
    _change_step(state, event.step, phase=Phase.DECLINED)


@_rule
def _too_late(state: State, event: e.TooLate) -> None:
    if state.interruption == event.cause:
        state.interruption = None
    if event.cause.code == "deadline":
        state.deadline, state.overdue = None, state.status not in ENDED


@_rule
def _turned(state: State, event: e.Turned) -> None:
    state.failure, state.interruption, state.recalled = event.cause, None, event.recalled
    if event.recalled or not event.cause.restart:
        state.deadline = None


@_rule
def _committed(state: State, event: e.Committed) -> None:
    state.committed = True


@_rule
def _child_halted(state: State, event: e.ChildHalted) -> None:
    others = {child: job for child, job in state.halted_by.items() if child != event.child}
    state.halted_by = others | {event.child: event.started_by} if event.halted else others


@_rule
def _parent_halted(state: State, event: e.ParentHalted) -> None:
    state.halted_by_parent = event.halted


@_rule
def _leftovers_kept(state: State, event: e.LeftoversKept) -> None:
    state.leftovers += (event.leftovers,)


@_rule
def _leftovers_dropped(state: State, event: e.LeftoversDropped) -> None:
    state.leftovers = tuple(left for left in state.leftovers if left.child != event.child)


@_rule
def _inherited(state: State, event: e.Inherited) -> None:
    left = event.leftovers
    state.held_signals, state.signal_count = left.signals, left.signal_count
    state.signal_ids, state.passed_before = left.signal_ids, left.passed
    state.leftovers = left.below


@_rule
def _replaced(state: State, event: e.Replaced) -> None:
    state.replaced, state.leftovers = True, ()
    for number in event.signals:
        _release_signal(state, number)


@_rule
def _rewound(state: State, event: e.Rewound) -> None:
    for step in reversed(event.waits):
        _return_signals(state, step)
    state.passed_before = event.passed


@_rule
def _started_over(state: State, event: e.StartedOver) -> None:
    assert state.failure is not None
    state.earlier += (Generation(state.steps, replace(state.failure, traceback="")),)
    state.steps, state.failure, state.not_before = {}, None, event.not_before


@_rule
def _upgraded(state: State, event: e.Upgraded) -> None:
    names = event.names

    def moved(steps: dict[str, Progress]) -> dict[str, Progress]:
        kept = {old: steps[old].stored_as or old for old in steps if old in names}
        return {
            names[old]: replace(steps[old], stored_as=None if stored == names[old] else stored)
            for old, stored in kept.items()
        }

    def renamed(entries: dict[str, Keyed]) -> dict[str, Keyed]:
        kept = (entry for entry in entries.values() if entry.ref.step in names)
        refs = ((replace(entry.ref, step=names[entry.ref.step]), entry) for entry in kept)
        return {ref.id: replace(entry, ref=ref) for ref, entry in refs}

    state.steps = moved(state.steps)
    state.earlier = tuple(replace(each, steps=moved(each.steps)) for each in state.earlier)
    state.jobs, state.ledger = renamed(state.jobs), renamed(state.ledger)
    state.questioned = tuple(names.get(name, name) for name in state.questioned)
    state.leftovers = tuple(replace(x, step=names.get(x.step, x.step)) for x in state.leftovers)
    state.passed_before = event.passed_before
