"""Turning a state of format 1 into today's, for reading it and for its first write."""

import msgspec
from msgspec.structs import replace

from orchestrator.core import events as e
from orchestrator.core import holds
from orchestrator.core.decision import Decision
from orchestrator.core.effects import LeaveGates, StopCommand
from orchestrator.core.plan import Kind, Plan, Policy, StepPlan
from orchestrator.core.reconcile import reconcile
from orchestrator.core.records import Hold
from orchestrator.core.state import State
from orchestrator.core.values import HALT, Op, Ref
from orchestrator.formats import old_state as old
from orchestrator.formats.old_history import Grounds
from orchestrator.formats.old_ledger import Rebuilding


def convert(was: old.State, plan: Plan | None, grounds: Grounds | None = None) -> State:
    """The plan settles which answers a hold takes, and whether the pivot has been passed."""
    try:
        return _convert(was, plan or _stand_in(was), grounds or Grounds())
    except (LookupError, AssertionError) as error:
        raise msgspec.ValidationError(f"A state of format 1 is inconsistent: {error}") from error


def needs_grounds(was: old.State, plan: Plan) -> bool:
    """From the pivot on, a call that looks like a plain success may have been done by hand."""
    steps = (plan.by_name[name] for name in was.steps)
    late_calls = (step.policy.external and step.kind is not Kind.COMPENSABLE for step in steps)
    return any(progress.unusual for progress in was.steps.values()) or any(late_calls)


def adopt(was: old.State, plan: Plan, grounds: Grounds) -> Decision:
    """What comes before all else in the saga's first write.

    It is decided as of the write before, so that nothing times out ahead of an unread notice.
    """
    state = convert(was, plan, grounds)
    decision = Decision(plan, was.frame, grounds.last_at)
    decision.emit(e.Converted(state, _moved(was, state)))
    for job in (job for id, job in was.jobs.items() if job.holder and id not in state.jobs):
        if job.sent and job.mode != "check":  # a check's command stays on its way
            decision.effects.append(StopCommand(job.today()))
        if job.gates:
            decision.effects.append(LeaveGates(job.ref.id, job.gates, None))
    if plan.tracking is None:
        reconcile(decision, thorough=True)  # the frame has no holds, so any halt is news to it
    return decision


def _convert(was: old.State, plan: Plan, grounds: Grounds) -> State:
    state = Rebuilding(was, plan, grounds).state()
    if plan.pivot and state.failure is None and plan.pivot.name in state.steps:
        state.committed = state.steps[plan.pivot.name].over
    held_back = [job.ref for job in was.jobs.values() if job.is_parked_for(old.HELD_BACK)]
    remedies = {ref.step for ref in held_back if ref.op is Op.DO}
    state.questioned = tuple(
        name
        for name, progress in was.steps.items()
        if (progress.halted or name in remedies) and not state.steps[name].over
    )
    state.holds = _holds(was, plan, state)
    for ref in held_back:
        if state.halts and ref.id in state.jobs:
            state.jobs[ref.id] = replace(state.jobs[ref.id], held=HALT)
    return state


def _holds(was: old.State, plan: Plan, state: State) -> tuple[Hold, ...]:
    """The core's own for what was parked, so that it keeps them, and with them their number, 0.

    Any others are news, and are opened by the first write.
    """
    if not (parked := {without_round(job.ref) for job in was.jobs.values() if job.parked}):
        return ()
    decision = Decision(plan, state, 0.0)
    holds.update(
        decision, list(dict.fromkeys(record.ref.subject for record in state.ledger.values()))
    )
    kept = (hold for hold in decision.state.holds if without_round(hold.job) in parked)
    return tuple(replace(hold, number=0) for hold in kept)


def without_round(ref: Ref) -> Ref:
    """Format 1 may have parked an undo under another round than its hold has."""
    return replace(ref, round=0)


def _moved(was: old.State, state: State) -> tuple[Ref, ...]:
    """The keys that are no longer open, or not in the same way."""
    before = {job.ref: None if job.parked else job.ready_at for job in was.jobs.values()}
    after: dict[Ref, float | None] = {job.ref: job.ready_at for job in state.jobs.values()}
    after |= {hold.job: None for hold in state.holds}
    return tuple(ref for ref in before | after if before.get(ref, ()) != after.get(ref, ()))


def _stand_in(was: old.State) -> Plan:
    """For a saga whose class is gone: the least plan that explains its state."""
    parked = [job for job in was.jobs.values() if job.parked]
    stopped = {job.ref.step for job in parked if job.ref.op in (Op.PREPARE, Op.DO)}
    unhandled = {job.ref.step for job in parked if job.is_parked_for("late_signal")}
    steps = tuple(
        StepPlan(
            name=name,
            kind=Kind.RETRIABLE if name in stopped else Kind.COMPENSABLE,
            undo=None if name not in was.steps or was.steps[name].undone_from is None else Policy(),
            undo_answers=True,
            fans_out=name in was.steps and was.steps[name].count > 1,
            late=None if name in unhandled else Policy(),
        )
        for name in dict.fromkeys((*was.steps, *(job.ref.step for job in was.jobs.values())))
    )
    return Plan(name="", version=0, steps=steps)
