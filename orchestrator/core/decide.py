"""The one entry to the state machine."""

from orchestrator.core import (
    attempts,
    children,
    flows,
    interventions,
    locking,
    progress,
    replies,
    upgrades,
    waits,
)
from orchestrator.core import events as e
from orchestrator.core import triggers as t
from orchestrator.core.decision import Decision
from orchestrator.core.plan import Plan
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
            if state.wake_at is not None and state.wake_at <= now:
                progress.advance(decision)
            attempts.claim(decision, trigger)
            return decision
        case t.Report():
            attempts.report(decision, trigger)
        case t.Reply():
            replies.take(decision, trigger)
        case t.Hold():
            attempts.hold(decision, trigger)
        case t.Call():
            attempts.call(decision, trigger)
        case t.Signal():
            waits.receive(decision, trigger)
        case t.Extend():
            interventions.extend(decision, trigger)
        case t.ChildEnded():
            children.take_ending(decision, trigger)
        case t.Unwind():
            children.unwind(decision, trigger)
        case t.Upgrade():
            upgrades.upgrade(decision, trigger)
        case t.Cancel():
            interventions.cancel(decision, trigger)
        case t.Resume():
            interventions.resume(decision, trigger)
        case t.Pause():
            interventions.pause(decision, trigger)
        case t.Resolve():
            interventions.resolve(decision, trigger)
        case t.GrantLocks() | t.DenyLocks():
            locking.answer(decision, trigger)
        case t.LoseLocks():
            locking.lose(decision, trigger)
    progress.advance(decision)
    return decision
