"""Notices that name a job as format 1 did. They may come long after their saga's conversion."""

from msgspec.structs import replace

from orchestrator.core import events as e
from orchestrator.core import evidence, interventions
from orchestrator.core import triggers as t
from orchestrator.core.decide import decide
from orchestrator.core.decision import Decision
from orchestrator.core.plan import Plan
from orchestrator.core.reconcile import reconcile
from orchestrator.core.state import HALT, Hold, Op, Response, State
from orchestrator.formats.conversion import subject


def decide_notice(plan: Plan, state: State, notice: t.Trigger, now: float) -> Decision:
    """`decide`, for a notice that either format may have written."""
    if not isinstance(notice, t.Resolve) or notice.hold:
        return decide(plan, state, _aimed(state, notice), now)
    decision = Decision(plan, state, now)
    named = (x for x in state.holds if not x.number and subject(x.job) == subject(notice.job))
    if hold := next(named, None):
        _answer(decision, hold, notice)
    elif notice.done and notice.job.op is Op.UNDO:
        _close_held_undo(decision, notice)
    reconcile(decision)
    return decision


def _aimed(state: State, notice: t.Trigger) -> t.Trigger:
    match notice:
        case t.Reply(job=ref, holder=holder) if ref.op is Op.DO and holder:
            check = state.jobs.get(ref.check.id)
            return replace(notice, job=check.ref) if check and check.holder == holder else notice
        case t.Call(job=job_id) if job_id not in state.jobs:
            for ref in (job.ref for job in state.jobs.values() if job.held):
                was_check = ref.op is Op.CHECK and ref.action.id == job_id
                if was_check or (ref.round and ref.undo(ref.round - 1).id == job_id):
                    return replace(notice, job=ref.id)
    return notice


def _answer(decision: Decision, hold: Hold, answer: t.Resolve) -> None:
    """Format 1 took answers in any order, so no other hold and no halt makes this one wait."""
    state = decision.state
    holds, halted = state.holds, state.halted_by_parent
    state.holds, state.halted_by_parent = (hold,), False
    if answer.done or Response.NOT_DONE in hold.answers:
        interventions.resolve(decision, replace(answer, job=hold.job))
    else:  # where "not done" is no answer any more, it ran the job again
        interventions.retry(decision, t.Retry(answer.reason, answer.actor, (0,)))
    state.holds = tuple(other for other in holds if other != hold or state.holds)
    state.halted_by_parent = halted


def _close_held_undo(decision: Decision, answer: t.Resolve) -> None:
    """An undo that a late success held back could be carried out by hand. It must not run too."""
    job = decision.state.jobs.get(answer.job.id)
    if job is not None and job.held == HALT:
        action = f"resolve undo of {job.ref.step} as done"
        decision.emit(e.Intervened(action, answer.reason, answer.actor))
        evidence.drop(decision, job)
        decision.emit(e.Answered(job.ref, Response.DONE))
