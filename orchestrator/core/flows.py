"""A choreography's status, from its events. Different services' events may come in any order."""

from orchestrator.core import events as e
from orchestrator.core import interventions
from orchestrator.core import triggers as t
from orchestrator.core.decision import Decision
from orchestrator.core.effects import PublishTimeout
from orchestrator.core.plan import Tracking
from orchestrator.core.state import State
from orchestrator.core.values import ENDED, Failure, Status, bounded


def track(decision: Decision, tracking: Tracking, trigger: t.Trigger) -> None:
    state = decision.state
    match trigger:
        case t.Observe():
            _observe(decision, tracking, trigger)
        case t.Cancel() if state.status in ENDED or _past_pivot(state, tracking):
            decision.emit(e.TooLate(Failure("cancelled", trigger.reason)))
        case t.Cancel():
            decision.emit(e.Intervened("cancel", trigger.reason, trigger.actor))
            _publish_timeout(decision, tracking, Failure("cancelled", trigger.reason))
        case t.Extend() if state.deadline is not None:
            interventions.extend(decision, trigger)
    if state.deadline is not None and state.deadline <= decision.now:
        decision.emit(e.WentQuiet())
        if state.failure is None and not _past_pivot(state, tracking):
            why = f"no event came for {tracking.quiet_after:g} s"
            _publish_timeout(decision, tracking, Failure("timeout", why))
    if (status := _status(state, tracking)) is not state.status:
        decision.emit(e.StatusChanged(status))


def _observe(decision: Decision, tracking: Tracking, event: t.Observe) -> None:
    state = decision.state
    failed = event.type in tracking.failures and state.status is not Status.COMPLETED
    decision.emit(
        e.Observed(
            event.type,
            event.id,
            event.source,
            event.time,
            event.causation,
            next_by=None if state.status in ENDED else bounded(decision.now + tracking.quiet_after),
            failure=event.failure if failed else None,
        )
    )


def _publish_timeout(decision: Decision, tracking: Tracking, cause: Failure) -> None:
    if tracking.timeout_event is not None and not decision.state.timed_out:
        decision.emit(e.TimeoutPublished(tracking.timeout_event[0], cause))
        decision.effects.append(PublishTimeout(*tracking.timeout_event, cause))


def _past_pivot(state: State, tracking: Tracking) -> bool:
    return not tracking.pivot.isdisjoint(state.seen)


def _status(state: State, tracking: Tracking) -> Status:
    if any(ending.issubset(state.seen) for ending in tracking.compensated):
        return Status.COMPENSATED
    if any(ending.issubset(state.seen) for ending in tracking.completed):
        return Status.COMPLETED
    if state.failure is not None and not _past_pivot(state, tracking):
        return Status.COMPENSATING
    return Status.RUNNING if state.seen else Status.PENDING
