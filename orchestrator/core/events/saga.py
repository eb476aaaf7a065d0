"""What happens to a saga or flow as a whole."""

from typing import TypeVar

from msgspec.structs import replace

from orchestrator.core import edits
from orchestrator.core.events.base import Fact
from orchestrator.core.records import Record
from orchestrator.core.state import Generation, Job, Parent, Progress, State
from orchestrator.core.values import ENDED, Failure, Lineage, Ref, Status

Keyed = TypeVar("Keyed", Job, Record)


class Started(Fact, frozen=True):
    id: str
    deadline: float | None = None
    parent: Parent | None = None
    locks: dict[str, int] = {}  # its parent's
    lineage: Lineage | None = None

    def apply(self, state: State) -> None:
        state.id, state.deadline = self.id, self.deadline
        state.parent, state.locks = self.parent, self.locks
        state.lineage = self.lineage


class Converted(Fact, frozen=True):
    """An earlier format stored the saga until now. Replay goes on from this state."""

    state: State
    moved: tuple[Ref, ...] = ()  # the keys that were open in another way, or under another name

    def apply(self, state: State) -> None:
        for part in State.__struct_fields__:
            setattr(state, part, getattr(self.state, part))
        state.steps, state.jobs = state.steps.copy(), state.jobs.copy()
        state.events += 1


class Committed(Fact, frozen=True):
    """The saga has passed its pivot."""

    def apply(self, state: State) -> None:
        state.committed = True


class Interrupted(Fact, frozen=True):
    """A cancel, deadline or lost lock must wait for the pivot's outcome."""

    cause: Failure

    def apply(self, state: State) -> None:
        state.interruption, state.deadline = self.cause, None


class TooLate(Fact, frozen=True):
    """A cancel, deadline or lost lock came when nothing can be undone any more."""

    cause: Failure

    def apply(self, state: State) -> None:
        if state.interruption == self.cause:
            state.interruption = None
        if self.cause.code == "deadline":
            state.deadline, state.overdue = None, state.status not in ENDED


class Turned(Fact, frozen=True):
    """The saga began to compensate."""

    cause: Failure
    recalled: bool = False

    def apply(self, state: State) -> None:
        state.failure, state.interruption, state.recalled = self.cause, None, self.recalled
        if self.recalled or not self.cause.restart:
            state.deadline = None


class Rewound(Fact, frozen=True):
    """What this try leaves for the next."""

    waits: tuple[str, ...] = ()  # those that give their signals back
    passed: tuple[str, ...] = ()  # the undo-only steps that any try has come to

    def apply(self, state: State) -> None:
        for step in reversed(self.waits):
            edits.return_signals(state, step)
        state.passed_before = self.passed


class StartedOver(Fact, frozen=True):
    not_before: float

    def apply(self, state: State) -> None:
        assert state.failure is not None
        state.earlier += (Generation(state.steps, replace(state.failure, traceback="")),)
        state.steps, state.failure, state.not_before = {}, None, self.not_before


class Upgraded(Fact, frozen=True):
    version: int
    names: dict[str, str]  # the new name of each step that is kept
    passed_before: tuple[str, ...] = ()  # the state's, under their new names

    def apply(self, state: State) -> None:
        names = self.names

        def moved(steps: dict[str, Progress]) -> dict[str, Progress]:
            kept = {old: steps[old].stored_as or old for old in steps if old in names}
            return {
                names[old]: replace(steps[old], stored_as=None if stored == names[old] else stored)
                for old, stored in kept.items()
            }

        def renamed(entries: dict[str, Keyed]) -> dict[str, Keyed]:
            kept = (entry for entry in entries.values() if entry.ref.step in names)
            refs = ((replace(entry.ref, step=names[entry.ref.step]), entry) for entry in kept)
            return {ref.id: replace(entry, ref=ref) for ref, entry in refs}

        state.dropped += tuple(x.stored_as or n for n, x in state.steps.items() if n not in names)
        state.steps = moved(state.steps)
        state.earlier = tuple(replace(each, steps=moved(each.steps)) for each in state.earlier)
        state.jobs, state.ledger = renamed(state.jobs), renamed(state.ledger)
        state.questioned = tuple(names.get(name, name) for name in state.questioned)
        state.leftovers = tuple(replace(x, step=names.get(x.step, x.step)) for x in state.leftovers)
        state.passed_before = self.passed_before


class Intervened(Fact, frozen=True):
    action: str
    reason: str = ""
    actor: str = ""


class PauseChanged(Fact, frozen=True):
    paused: bool

    def apply(self, state: State) -> None:
        state.paused = self.paused


class StatusChanged(Fact, frozen=True):
    status: Status

    def apply(self, state: State) -> None:
        state.status = self.status
        if self.status in ENDED:
            state.deadline, state.overdue = None, False
        if self.status is Status.COMPLETED:
            state.failure = None  # a flow may get there although it had timed out


class Observed(Fact, frozen=True):
    """One of a flow's events. The flow goes quiet if no other has come by `next_by`."""

    type: str
    id: str
    source: str
    time: float
    causation: str = ""
    next_by: float | None = None
    failure: Failure | None = None

    def apply(self, state: State) -> None:
        state.seen = tuple(dict.fromkeys((*state.seen, self.type)))
        state.deadline, state.overdue = self.next_by, False
        state.failure = state.failure or self.failure


class WentQuiet(Fact, frozen=True):
    def apply(self, state: State) -> None:
        state.deadline, state.overdue = None, True


class TimeoutPublished(Fact, frozen=True):
    type: str
    cause: Failure

    def apply(self, state: State) -> None:
        state.timed_out, state.failure = True, state.failure or self.cause
