"""A decision in the making: the events so far, and the state that they lead to."""

from msgspec.structs import replace

from orchestrator.core import events as e
from orchestrator.core.effects import Keep, SideEffect, StopWaitingForLocks, payload_name
from orchestrator.core.evolve import apply, copy
from orchestrator.core.plan import Plan
from orchestrator.core.state import Phase, State
from orchestrator.core.values import PAUSE, Failure, Op, Ref


class Decision:
    __slots__ = ("before", "effects", "events", "health", "now", "plan", "state")

    def __init__(self, plan: Plan, state: State, now: float) -> None:
        self.plan = plan
        self.before = state
        self.state = copy(state)
        self.now = now
        self.events: list[e.Event] = []
        self.effects: list[SideEffect] = []
        self.health: dict[Ref, bool | None] = {}  # what attempts have shown of their services

    def emit(self, event: e.Event) -> None:
        apply(self.state, event)
        self.events.append(event)

    def queue(self, job: Ref, at: float = 0.0) -> None:
        step = self.plan.by_name[job.step]
        ready_at = max(self.now, at)
        until = ready_at + step.poll[1] if step.poll and job.op is Op.DO else None
        self.emit(e.Queued(job, step.policies[job.op].queue, ready_at, until))

    def resume(self, job: Ref, until: float | None = None, *, vouched: bool = False) -> None:
        self.emit(e.Resumed(job, self.plan.policy(job).queue, self.now, until, vouched))

    def keep(self, job: Ref, value: str | None) -> None:
        if value is not None:
            self.effects.append(Keep(payload_name(self.state, job, "result"), value))

    def set_paused(self, paused: bool) -> None:
        self.emit(e.PauseChanged(paused))
        for job in [job for job in self.state.jobs.values() if job.held == PAUSE]:
            self.emit(e.Called(job.ref))

    def in_plan(self, job: Ref) -> Ref | None:
        """The job that a report is about, which may have begun before an upgrade.

        An upgrade drops a step only if no success can still come.
        """
        job = job if job.step in self.plan.by_name else self.state.current(job)
        return job if job.step in self.plan.by_name else None

    def locate(self, job: Ref, error: Failure) -> Failure:
        has_item = self.plan.by_name[job.step].fans_out and job.op is not Op.PREPARE
        return replace(error, step=job.step, item=job.item if has_item else None)

    def turn(self, cause: Failure, *, recalled: bool = False) -> None:
        """Begin to compensate. The first cause stands, unless all it asked for was a restart.

        With `recalled`, the restart is the parent's.
        """
        state = self.state
        if cause.restart and not recalled and state.generation >= self.plan.restarts:
            cause = replace(cause, restart=False)
        if state.failure is None or (state.failure.restart and (recalled or not cause.restart)):
            self.emit(e.Turned(cause, recalled))
            if any(step.phase is Phase.LOCKING for step in state.steps.values()):
                self.effects.append(StopWaitingForLocks())

    @property
    def lost_cause(self) -> bool:
        """Whether the saga is being undone for good."""
        return self.state.failure is not None and not self.state.failure.restart

    @property
    def all_done(self) -> bool:
        """Whether every step is over, going forward."""
        steps = self.state.steps
        begun = len(steps) == len(self.plan.steps) and self.state.failure is None
        return begun and all(step.over for step in steps.values())
