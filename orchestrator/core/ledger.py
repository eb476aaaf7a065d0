"""Reading the ledger: what each action needs next, given all that is known about it.

These functions change nothing. `reconcile` turns their answers into jobs, and `holds` into holds.
"""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import count, takewhile

from orchestrator.core.plan import Kind, Plan, StepPlan
from orchestrator.core.records import Evidence, Record, Response
from orchestrator.core.state import Direction, Job, State
from orchestrator.core.values import Op, Ref

# The first look is at once and the second after the settling period. Then the saga may end.
_LOOKS_BEFORE_ENDING = 2
_FIRST_WATCH, _WATCH_GROWTH = 60.0, 4
_UNSURE = (Evidence.PERHAPS, Evidence.DENIED)


class Need(Enum):
    NOTHING = auto()
    LOOK = auto()  # a check, or an undo that has found nothing, looks for the effect
    WRITE_OFF = auto()  # the saga goes on without the action
    TURN = auto()  # the same, and it begins to compensate
    COUNT = auto()
    UNDO = auto()  # in its turn among the undos
    UNDO_AGAIN = auto()  # under a new key
    # These take a person:
    STUCK = auto()
    UNCONFIRMED = auto()
    MISSED = auto()  # the action stands, and its undo may have come too early


def actions(state: State) -> list[Record]:
    """Those that have an entry."""
    return [record for record in state.ledger.values() if record.ref.op is Op.DO]


def undo_keys(state: State, action: Ref) -> list[Record]:
    """The records of its undo, oldest first."""
    refs = takewhile(lambda ref: ref.id in state.ledger, map(action.undo, count()))
    return [state.ledger[ref.id] for ref in refs]


def undo_job(state: State, action: Ref) -> Job | None:
    refs = map(action.undo, range(len(undo_keys(state, action)) + 1))
    return next((state.jobs[ref.id] for ref in refs if ref.id in state.jobs), None)


def is_reversed(state: State, action: Ref) -> bool:
    return any(is_done(key) and not key.blind for key in undo_keys(state, action))


def is_done(undo: Record) -> bool:
    """Whether it has run, or a person has seen to it. If it was blind, that may not be enough."""
    if undo.word is None:
        return undo.evidence is Evidence.CONFIRMED
    return undo.word is not Response.NOT_DONE


def is_undoing(state: State, ref: Ref) -> bool:
    return state.direction(ref.generation) is Direction.UNDOING


def action_needs(plan: Plan, state: State, action: Record) -> Need:
    """What it takes to conclude an action or, once it is written off, to keep watch on it."""
    ref, step = action.ref, plan.by_name[action.ref.step]
    if ref.id in state.jobs or ref.check.id in state.jobs:
        return Need.NOTHING
    is_open = state.is_open(ref)
    if step.is_checked and action.in_doubt:
        return _check_needs(step, action, state.record(ref.check), is_open)
    if not is_open:
        if action.in_doubt and step.kind is not Kind.COMPENSABLE:
            return Need.UNCONFIRMED
        progress = state.progress(ref)
        relied_on = progress.over or action.word or is_undoing(state, ref)
        revived = action.evidence is Evidence.CONFIRMED and ref.item in progress.written_off
        return Need.COUNT if revived and not relied_on else Need.NOTHING
    may_stand = action.in_doubt or action.took_effect
    if is_undoing(state, ref) or action.word is Response.DECLINE:
        return Need.WRITE_OFF
    if step.name in plan.remedied and not action.took_effect:
        return Need.WRITE_OFF
    # Partial success needs to know which items count, so an item in doubt is a real failure.
    if step.partial and not (may_stand or (action.error and action.error.restart)):
        return Need.WRITE_OFF
    stuck = step.kind is Kind.RETRIABLE or (step.kind is Kind.PIVOT and may_stand)
    return Need.STUCK if stuck else Need.TURN


def _check_needs(step: StepPlan, action: Record, check: Record, is_open: bool) -> Need:
    if check.evidence not in (Evidence.UNSENT, Evidence.NOTHING):
        return Need.STUCK if is_open else Need.UNCONFIRMED
    if is_open:
        return Need.LOOK if check.looks < _LOOKS_BEFORE_ENDING else Need.TURN
    return _watch_needs(step, action, check)


def undo_needs(plan: Plan, state: State, action: Record) -> Need:
    """An undo is owed for each effect that no undo covers, in a generation that is undoing."""
    ref, step = action.ref, plan.by_name[action.ref.step]
    if step.undo is None or not is_undoing(state, ref) or is_reversed(state, ref):
        return Need.NOTHING
    if step.child and not action.stands:
        return Need.NOTHING  # a child that has failed has undone itself
    attempted = step.undo_refused and action.evidence is not Evidence.UNSENT
    if not (action.stands or action.in_doubt or attempted):
        return Need.NOTHING
    if not (keys := undo_keys(state, ref)):
        return Need.UNDO
    last = keys[-1]
    if is_done(last):
        if action.stands:
            return Need.MISSED
        return Need.UNCONFIRMED if action.in_doubt and not last.word else Need.NOTHING
    # A provider replays a key's first answer, so another look takes a new key. That is safe only
    # if every earlier one surely reversed nothing, or a person says so.
    if last.word is Response.NOT_DONE or (last.evidence is Evidence.NOTHING and action.stands):
        return Need.UNDO_AGAIN
    if last.evidence is Evidence.NOTHING:
        return _watch_needs(step, action, last) if action.in_doubt else Need.NOTHING
    return Need.UNCONFIRMED if last.evidence is Evidence.DENIED else Need.STUCK


def _watch_needs(step: StepPlan, action: Record, look: Record) -> Need:
    if look.at < _window_end(step, action):
        return Need.LOOK
    return Need.UNCONFIRMED if look.lapsed else Need.NOTHING


def next_look(step: StepPlan, action: Record, looks: int, now: float) -> float:
    """A request that timed out may land at any time until its service has forgotten the key."""
    if looks < _LOOKS_BEFORE_ENDING:
        return now + looks * step.settle
    pause: float = _FIRST_WATCH * _WATCH_GROWTH ** (looks - _LOOKS_BEFORE_ENDING)
    return min(now + max(pause, step.settle), _window_end(step, action))


def _window_end(step: StepPlan, action: Record) -> float:
    return action.at + step.policy.key_window


def is_watch(state: State, job: Ref) -> bool:
    """Whether it is one of the later looks, for which its saga does not wait."""
    if job.op is Op.CHECK:
        return not state.is_open(job.action)
    return job.round >= _LOOKS_BEFORE_ENDING and state.record(job.action).in_doubt


def sees_doubt(step: StepPlan, state: State, job: Job) -> bool:
    """What the job's code is told: of its action or, in a remedy, of the step that it is for."""
    ref = job.ref
    if ref.op in (Op.UNDO, Op.CHECK):
        about = [state.record(ref.action)]
    elif step.remedies is None or ref.op is Op.LATE:
        return job.doubt
    elif not (about := failures(state, step.remedies, ref.generation)):
        return True  # with nothing left to remedy, the step has succeeded late
    unsaid = (x for x in about if x.word not in (Response.DONE, Response.NOT_DONE))
    return any(x.evidence in (Evidence.PERHAPS, Evidence.UNSTORED) for x in unsaid)


def is_contradicted(plan: Plan, state: State, record: Record) -> bool:
    """Whether late evidence has upset something that no undo puts right."""
    ref = record.ref
    undone = plan.by_name[ref.step].kind is Kind.COMPENSABLE and is_undoing(state, ref)
    return record.late and not (ref.op is Op.DO and undone and record.word is not Response.DONE)


def may_hear_late(state: State) -> bool:
    """Whether something that the saga has given up could yet take effect."""
    return any(not is_reversed(state, ref) if ref.op is Op.DO else True for ref in _unsure(state))


def _unsure(state: State) -> Iterator[Ref]:
    """The keys under which a success may yet be reported, whatever a person has said."""
    records = (record for record in state.ledger.values() if record.ref.op is not Op.CHECK)
    yield from (record.ref for record in records if record.evidence in _UNSURE)
    for generation in range(state.generation + 1):
        for step in state.steps_of(generation):
            failed = failures(state, step, generation)
            yield from (record.ref for record in failed if record.evidence in _UNSURE)


def failures(state: State, step: str, generation: int) -> list[Record]:
    """The step's actions that were written off, and have not succeeded since."""
    items = sorted(state.progress(Ref(step, generation=generation)).written_off)
    records = (state.record(Ref(step, Op.DO, item, generation)) for item in items)
    return [record for record in records if not record.succeeded]
