"""How far steps have come, and their signals and locks."""

from orchestrator.core import edits
from orchestrator.core.events.base import Fact
from orchestrator.core.state import HeldSignal, Phase, State
from orchestrator.core.values import Ref


class Prepared(Fact, frozen=True):
    step: str
    count: int = 1
    locks: tuple[str, ...] = ()
    until: float | None = None
    limit_keys: dict[str, str] = {}
    lasts: float | None = None

    def apply(self, state: State) -> None:
        phase = Phase.LOCKING if self.locks else Phase.ACTING
        edits.change_step(
            state,
            self.step,
            phase=phase,
            count=self.count,
            until=self.until,
            limit_keys=self.limit_keys,
            lasts=self.lasts,
        )
        state.asked_for_locks |= bool(self.locks)


class Skipped(Fact, frozen=True):
    step: str

    def apply(self, state: State) -> None:
        edits.change_step(state, self.step, phase=Phase.SKIPPED)


class Curtailed(Fact, frozen=True):
    """The items of a declined remedy that have not begun never will."""

    step: str

    def apply(self, state: State) -> None:
        edits.change_step(state, self.step, phase=Phase.DECLINED)


class Passed(Fact, frozen=True):
    """A step with no action was reached."""

    step: str

    def apply(self, state: State) -> None:
        edits.change_step(state, self.step, begun=1)


class EventsHeld(Fact, frozen=True):
    """They are published if the saga completes."""

    step: str
    types: tuple[str, ...]

    def apply(self, state: State) -> None:
        state.holds_events = True


class SignalReceived(Fact, frozen=True):
    name: str
    id: str | None = None
    actor: str = ""
    choice: str = ""
    answers: Ref | None = None
    reason: str = ""

    def apply(self, state: State) -> None:
        state.held_signals += (
            HeldSignal(self.name, state.signal_count, self.choice, self.answers),
        )
        state.signal_count += 1
        if self.id is not None:
            state.signal_ids += (f"{self.name}:{self.id}",)


class SignalTaken(Fact, frozen=True):
    job: Ref
    number: int

    def apply(self, state: State) -> None:
        step = self.job.step
        signals = state.steps[step].signals + edits.release_signal(state, self.number)
        edits.change_step(state, step, signals=signals)


class Extended(Fact, frozen=True):
    until: float
    job: Ref | None = None  # a wait; without one, the saga's deadline
    id: str | None = None

    def apply(self, state: State) -> None:
        if self.id is not None:
            state.extension_ids += (self.id,)
        if self.job is None:
            state.deadline = self.until
        else:
            edits.change_job(state, self.job, until=self.until)


class LocksTaken(Fact, frozen=True):
    step: str
    tokens: dict[str, int]

    def apply(self, state: State) -> None:
        edits.change_step(state, self.step, phase=Phase.ACTING)
        state.locks = state.locks | self.tokens


class LocksLost(Fact, frozen=True):
    resources: tuple[str, ...]

    def apply(self, state: State) -> None:
        state.lost_locks += self.resources


class LocksFreed(Fact, frozen=True):
    def apply(self, state: State) -> None:
        state.asked_for_locks, state.locks, state.lost_locks = False, {}, ()
