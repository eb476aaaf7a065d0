"""A decision in the making: the events so far, and the state that they lead to."""

from orchestrator.core import events as e
from orchestrator.core.effects import SideEffect, StopWaitingForLocks
from orchestrator.core.evolve import apply, copy
from orchestrator.core.plan import Plan, Policy
from orchestrator.core.state import Failure, Op, Phase, Ref, State


class Decision:
    __slots__ = ("effects", "events", "now", "plan", "state")

    def __init__(self, plan: Plan, state: State, now: float) -> None:
        self.plan = plan
        self.state = copy(state)
        self.now = now
        self.events: list[e.Event] = []
        self.effects: list[SideEffect] = []

    def emit(self, event: e.Event) -> None:
        apply(self.state, event)
        self.events.append(event)

    def queue(self, job: Ref) -> None:
        self.emit(e.Queued(job, policy_of(self.plan, job).queue, self.now))

    def turn(self, cause: Failure) -> None:
        """Begin to compensate. The first cause stands."""
        if self.state.failure is None:
            self.emit(e.Turned(cause))
            if any(step.phase is Phase.LOCKING for step in self.state.steps.values()):
                self.effects.append(StopWaitingForLocks())

    @property
    def past_pivot(self) -> bool:
        if self.plan.pivot is None or self.state.failure is not None:
            return False
        progress = self.state.steps.get(self.plan.pivot.name)
        return progress is not None and progress.over


def policy_of(plan: Plan, job: Ref) -> Policy:
    step = plan.by_name[job.step]
    return step.undo if job.op is Op.UNDO and step.undo else step.policy
