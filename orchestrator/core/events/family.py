"""What passes between a parent and its children."""

from orchestrator.core import edits
from orchestrator.core.events.base import Fact
from orchestrator.core.state import Leftovers, Mode, State
from orchestrator.core.values import Ref


class ChildStarted(Fact, frozen=True):
    job: Ref
    child: str

    def apply(self, state: State) -> None:
        edits.change_job(state, self.job, holder=None, mode=Mode.WAIT)
        state.asked_for_locks = True  # whatever the child locks passes to it
        state.holds_events = True


class ChildRecalled(Fact, frozen=True):
    job: Ref

    def apply(self, state: State) -> None:
        edits.change_job(state, self.job, recalled=True)


class ChildHalted(Fact, frozen=True):
    """A child has begun, or ceased, to halt the family."""

    started_by: Ref
    child: str
    halted: bool

    def apply(self, state: State) -> None:
        others = {child: job for child, job in state.halted_by.items() if child != self.child}
        state.halted_by = others | {self.child: self.started_by} if self.halted else others


class ParentHalted(Fact, frozen=True):
    halted: bool

    def apply(self, state: State) -> None:
        state.halted_by_parent = self.halted


class LeftoversKept(Fact, frozen=True):
    leftovers: Leftovers

    def apply(self, state: State) -> None:
        state.leftovers += (self.leftovers,)


class LeftoversDropped(Fact, frozen=True):
    child: str

    def apply(self, state: State) -> None:
        state.leftovers = tuple(left for left in state.leftovers if left.child != self.child)


class Inherited(Fact, frozen=True):
    leftovers: Leftovers

    def apply(self, state: State) -> None:
        left = self.leftovers
        state.held_signals, state.signal_count = left.signals, left.signal_count
        state.signal_ids, state.passed_before = left.signal_ids, left.passed
        state.leftovers = left.below


class Replaced(Fact, frozen=True):
    signals: tuple[int, ...] = ()  # those that its successor has taken over

    def apply(self, state: State) -> None:
        state.replaced, state.leftovers = True, ()
        for number in self.signals:
            edits.release_signal(state, number)
