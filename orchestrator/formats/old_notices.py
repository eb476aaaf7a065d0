"""Notices that name a job as format 1 did. They may come long after their saga's conversion."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from orchestrator.core import events as e
from orchestrator.core import evidence, interventions
from orchestrator.core import triggers as t
from orchestrator.core.decide import decide
from orchestrator.core.decision import Decision
from orchestrator.core.plan import Plan
from orchestrator.core.reconcile import reconcile
from orchestrator.core.records import Hold, Response
from orchestrator.core.state import State
from orchestrator.core.values import HALT, Op
from orchestrator.formats.conversion import without_round


def decide_notice(plan: Plan, state: State, notice: t.Trigger, now: float) -> Decision:
    """`decide`, for a notice that either format may have written."""
    converted = tuple(hold for hold in state.holds if not hold.number)
    match notice:
        case t.Resolve(hold=0):
            decision = Decision(plan, state, now)
            named = without_round(notice.job)
            if hold := next((x for x in converted if without_round(x.job) == named), None):
                _answer(decision, hold, notice)
            elif notice.done and notice.job.op is Op.UNDO:
                _close_held_undo(decision, notice)
        case t.Retry(holds=numbers) if converted and (numbers is None or set(numbers) == {0}):
            decision = Decision(plan, state, now)
            with _seeing_only(decision.state, converted):
                interventions.retry(decision, notice)
        case _:
            return decide(plan, state, _aimed(state, notice), now)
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
    with _seeing_only(decision.state, (hold,)):
        if answer.done or Response.NOT_DONE in hold.answers:
            interventions.resolve(decision, replace(answer, job=hold.job))
        else:  # where "not done" is no answer any more, it ran the job again
            interventions.retry(decision, t.Retry(answer.reason, answer.actor, (0,)))


@contextmanager
def _seeing_only(state: State, shown: tuple[Hold, ...]) -> Iterator[None]:
    """Format 1 took answers in any order and halted no family, so nothing else makes one wait."""
    holds, halted = state.holds, state.halted_by_parent
    state.holds, state.halted_by_parent = shown, False
    yield
    state.holds = tuple(hold for hold in holds if hold in state.holds or hold not in shown)
    state.halted_by_parent = halted


def _close_held_undo(decision: Decision, answer: t.Resolve) -> None:
    """An undo that a late success held back could be carried out by hand. It must not run too."""
    job = decision.state.jobs.get(answer.job.id)
    if job is not None and job.held == HALT:
        action = f"resolve undo of {job.ref.step} as done"
        decision.emit(e.Intervened(action, answer.reason, answer.actor))
        evidence.drop(decision, job)
        decision.emit(e.Answered(job.ref, Response.DONE))
