"""Child sagas, from the parent's side and from the child's."""

from msgspec.structs import replace

from orchestrator.core import endings
from orchestrator.core import events as e
from orchestrator.core import triggers as t
from orchestrator.core.decision import Decision
from orchestrator.core.effects import NotifyChild, NotifyParent, StartChild, payload_name
from orchestrator.core.outcomes import Spawn
from orchestrator.core.state import Effect, Failure, Job, Mode, Op, Ref, Status


def start(decision: Decision, job: Job, spawn: Spawn) -> None:
    state, ref = decision.state, job.ref
    if state.failure is not None or state.interruption is not None:
        decision.emit(e.Withdrawn(ref, Effect.NONE))
        if state.interruption is not None:
            decision.turn(state.interruption)
        return
    decision.emit(e.ChildStarted(ref, spawn.child))
    decision.keep(ref, f'"{spawn.child}"')
    key = f"{state.id}:{ref.id}" + (f"#{job.seals}" if job.seals else "")
    decision.effects.append(StartChild(ref, spawn.child, key, spawn.input, job.seals))


def recall(decision: Decision, job: Job, cause: Failure) -> None:
    """Cancel a running child. If it completes all the same, it is undone in its turn."""
    if not job.recalled:
        decision.emit(e.ChildRecalled(job.ref))
        _notify_child(decision, job.ref, t.Cancel(f"its parent is being undone ({cause.code})"))


def undo(decision: Decision, ref: Ref) -> None:
    assert decision.state.failure is not None
    decision.emit(e.Waiting(ref))
    cause = replace(decision.state.failure, traceback="", restart=False)
    _notify_child(decision, ref, t.Unwind(cause))


def take_ending(decision: Decision, ended: t.ChildEnded) -> None:
    # The child knows its step by the name that it had before any upgrade of the parent.
    jobs, job = decision.state.jobs, decision.state.current(ended.job)
    action, undoing = jobs.get(job.id), replace(job, op=Op.UNDO)
    if action is not None and action.mode is Mode.WAIT and action.seals == ended.seals:
        if ended.failure is None:
            decision.emit(e.Succeeded(action.ref))
        else:
            endings.fail(
                decision, action.ref, decision.locate(action.ref, ended.failure), Effect.REFUSED
            )
    elif ended.failure is not None and undoing.id in jobs:
        decision.emit(e.Succeeded(undoing))


def unwind(decision: Decision, trigger: t.Unwind) -> None:
    if decision.state.status is Status.COMPENSATED:
        tell_parent(decision)
    elif not decision.past_pivot:
        decision.turn(trigger.cause)


def tell_parent(decision: Decision) -> None:
    state = decision.state
    if state.parent is not None:
        notice = t.ChildEnded(state.parent.job, state.failure, state.parent.seals)
        decision.effects.append(NotifyParent(state.parent.id, notice))


def _notify_child(decision: Decision, ref: Ref, notice: t.Notice) -> None:
    decision.effects.append(NotifyChild(payload_name(decision.state, ref, "result"), notice))
