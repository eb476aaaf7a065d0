"""The one entry to the state machine. A trigger adds facts, and `reconcile` does the rest."""

from orchestrator.core import (
    children,
    flows,
    interventions,
    jobs,
    locking,
    replies,
    turning,
    upgrades,
    waits,
)
from orchestrator.core import events as e
from orchestrator.core import triggers as t
from orchestrator.core.decision import Decision
from orchestrator.core.plan import Plan
from orchestrator.core.reconcile import reconcile
from orchestrator.core.state import State


def decide(plan: Plan, state: State, trigger: t.Trigger, now: float) -> Decision:
    """The events and effects that follow from a trigger. A stale trigger leads to none."""
    decision = Decision(plan, state, now)
    if isinstance(trigger, t.Start) and not state.events:
        deadline = trigger.deadline or plan.deadline
        decision.emit(
            e.Started(trigger.id, deadline, trigger.parent, trigger.locks, trigger.lineage)
        )
    if plan.tracking is not None:
        flows.track(decision, plan.tracking, trigger)
        return decision
    match trigger:
        case t.Claim():
            # No attempt may start on the strength of a deadline that has not been looked at.
            if (wake_at := state.wake_at) is not None and wake_at <= now:
                reconcile(decision)
            jobs.claim(decision, trigger)
            return decision
        case t.Report():
            jobs.report(decision, trigger)
        case t.Reply():
            replies.take(decision, trigger)
        case t.WaitAtGate():
            jobs.wait_at_gate(decision, trigger)
        case t.Call():
            jobs.call(decision, trigger)
        case t.Signal():
            waits.receive(decision, trigger)
        case t.ChildEnded():
            children.take_ending(decision, trigger)
        case t.ChildSucceededLate():
            children.take_late_success(decision, trigger)
        case t.ChildHalts():
            children.take_halt(decision, trigger)
        case t.Halt(halted):
            decision.emit(e.ParentHalted(halted))
        case t.Recall(cause):
            turning.interrupt(decision, cause)
        case t.Unwind():
            children.unwind(decision, trigger)
        case t.Inherit(leftovers):
            decision.emit(e.Inherited(leftovers))
        case t.Replace(signals):
            decision.emit(e.Replaced(signals))
        case t.GrantLocks() | t.DenyLocks():
            locking.answer(decision, trigger)
        case t.LoseLocks():
            locking.lose(decision, trigger)
        case t.Cancel():
            interventions.cancel(decision, trigger)
        case t.Extend():
            interventions.extend(decision, trigger)
        case t.Pause():
            interventions.pause(decision, trigger)
        case t.Retry():
            interventions.retry(decision, trigger)
        case t.Resolve():
            interventions.resolve(decision, trigger)
        case t.Upgrade():
            upgrades.upgrade(decision, trigger)
    reconcile(decision, thorough=isinstance(trigger, t.Tick))
    return decision
