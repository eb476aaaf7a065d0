"""Child sagas, from the parent's side and from the child's.

A child is a step whose evidence comes from its own ledger.
"""

from hashlib import blake2b

from msgspec.structs import replace

from orchestrator.core import events as e
from orchestrator.core import evidence, ledger
from orchestrator.core import triggers as t
from orchestrator.core.decision import Decision
from orchestrator.core.effects import (
    CopyPayloads,
    Notify,
    NotifyChild,
    NotifyChildren,
    StartChild,
    payload_name,
    signal_name,
)
from orchestrator.core.outcomes import Done, Spawn
from orchestrator.core.plan import Kind
from orchestrator.core.records import Evidence
from orchestrator.core.state import Job, Leftovers, Mode, Parent
from orchestrator.core.values import Failure, Ref


def start(decision: Decision, job: Job, spawn: Spawn) -> None:
    state, ref = decision.state, job.ref
    decision.emit(e.ChildStarted(ref, spawn.child))
    decision.keep(ref, f'"{spawn.child}"')
    key = f"{state.id}:{ref.id}" + (f"#{job.seals}" if job.seals else "")
    # After a restart the list of items may differ, so an item's child is known by its input.
    by_input = decision.plan.by_name[ref.step].fans_out
    fingerprint = blake2b(spawn.input.encode(), digest_size=8).hexdigest() if by_input else ""
    parent = Parent(state.id, state.stored(ref), job.seals, fingerprint=fingerprint)
    decision.effects.append(StartChild(parent, ref.step, spawn.child, key, spawn.input))
    same = (x for x in state.leftovers if (x.step, x.fingerprint) == (ref.step, fingerprint))
    if (left := next(same, None)) is not None:
        numbers = tuple(signal.number for signal in left.signals)
        decision.emit(e.LeftoversDropped(left.child))
        decision.effects += [
            CopyPayloads(left.child, spawn.child, tuple(map(signal_name, numbers))),
            Notify(spawn.child, t.Inherit(left)),
            Notify(left.child, t.Replace(numbers)),
        ]


def recall(decision: Decision, job: Job, cause: Failure) -> None:
    """Cancel a running child. If it completes all the same, it is undone in its turn."""
    if not job.recalled:
        decision.emit(e.ChildRecalled(job.ref))
        why = f"its parent is being undone ({cause.code})"
        _notify_child(decision, job.ref, t.Recall(Failure("cancelled", why, restart=cause.restart)))


def undo(decision: Decision, ref: Ref) -> None:
    decision.emit(e.Waiting(ref))
    _notify_child(decision, ref, _unwinding(decision))


def close_leftovers(decision: Decision) -> None:
    """No further try will come for the children that were undone only for one."""
    for left in decision.state.leftovers:
        decision.emit(e.LeftoversDropped(left.child))
        if decision.lost_cause:
            decision.effects.append(Notify(left.child, _unwinding(decision)))
        else:
            _replace(decision, left)


def _replace(decision: Decision, left: Leftovers) -> None:
    decision.effects.append(Notify(left.child, t.Replace()))
    for below in left.below:
        _replace(decision, below)


def _unwinding(decision: Decision) -> t.Unwind:
    assert decision.state.failure is not None
    return t.Unwind(replace(decision.state.failure, traceback=""))


def _notify_child(decision: Decision, ref: Ref, notice: t.Notice) -> None:
    decision.effects.append(NotifyChild(payload_name(decision.state, ref, "result"), notice))


def take_ending(decision: Decision, ended: t.ChildEnded) -> None:
    # The child knows its step by the name that it had before any upgrade of the parent.
    state, ref = decision.state, decision.state.current(ended.job)
    if _is_running(decision, ref, ended.seals) and ended.failure is None:
        evidence.confirm(decision, ref, Done())
    elif ended.failure is None:
        return
    elif _is_running(decision, ref, ended.seals):
        # A child's own pivot rules have settled whether the point of no return was passed.
        doubt = ended.doubt and decision.plan.by_name[ref.step].kind is not Kind.PIVOT
        said = Evidence.PERHAPS if doubt else Evidence.REFUSED
        evidence.fail(decision, ref, decision.locate(ref, ended.failure), said)
    elif ref.undo().id in state.jobs:
        decision.emit(e.Succeeded(ref.undo()))
    else:
        return
    if ended.leftovers is not None:
        decision.emit(e.LeftoversKept(replace(ended.leftovers, step=ref.step)))


def take_late_success(decision: Decision, late: t.ChildSucceededLate) -> None:
    """One that comes while the child is still running is part of its ending."""
    state, ref = decision.state, decision.state.current(late.job)
    if ref.step not in decision.plan.by_name or _is_running(decision, ref, late.seals):
        return
    if not (ledger.is_undoing(state, ref) and state.record(ref).stands):
        evidence.contradict(decision, ref)


def take_halt(decision: Decision, halt: t.ChildHalts) -> None:
    """The child has the hold, but what stands in it bears on the parent's remedies too."""
    ref = decision.state.current(halt.job)
    decision.emit(e.ChildHalted(ref, halt.child, halt.halts))
    if halt.halts and ref.step in decision.plan.remedied:
        evidence.question_remedies(decision, ref)


def _is_running(decision: Decision, ref: Ref, seals: int) -> bool:
    job = decision.state.jobs.get(ref.id)
    return job is not None and job.mode is Mode.WAIT and job.seals == seals


def unwind(decision: Decision, trigger: t.Unwind) -> None:
    if not decision.state.committed:
        decision.turn(trigger.cause, recalled=trigger.cause.restart)


def tell_of_halt(decision: Decision) -> None:
    """A halt goes up to the root, and from each saga that it reaches down to all its children."""
    before, state = decision.before, decision.state
    if state.parent is not None and state.halts != before.halts:
        notice = t.ChildHalts(state.parent.job, state.id, state.halts)
        decision.effects.append(Notify(state.parent.id, notice))
    if state.halted != before.halted and decision.plan.has_children:
        decision.effects.append(NotifyChildren(t.Halt(state.halted)))


def tell_of_ending(decision: Decision) -> None:
    state = decision.state
    if (parent := state.parent) is None:
        return
    doubt = state.failure is not None and any(
        action.in_doubt or action.late or action.evidence is Evidence.UNSTORED
        for action in ledger.actions(state)
        if evidence.outlives_undoing(decision.plan.by_name[action.ref.step])
    )
    leftovers = _leftovers(decision, parent) if state.recalled else None
    notice = t.ChildEnded(parent.job, state.failure, parent.seals, doubt, leftovers)
    decision.effects.append(Notify(parent.id, notice))


def _leftovers(decision: Decision, parent: Parent) -> Leftovers | None:
    """None if it has no waits or undo-only steps, here or below, that its successor could miss."""
    state = decision.state
    if not (decision.plan.waits or state.passed_before or state.leftovers):
        return None
    return Leftovers(
        child=state.id,
        step=parent.job.step,
        fingerprint=parent.fingerprint,
        signals=tuple(signal for signal in state.held_signals if signal.answers is None),
        signal_count=state.signal_count,
        signal_ids=state.signal_ids,
        passed=state.passed_before,
        below=state.leftovers,
    )
