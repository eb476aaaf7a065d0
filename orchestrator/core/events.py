"""The facts that make up a saga's history. They hold no inputs or results."""

from orchestrator.core.state import (
    Evidence,
    Failure,
    Hold,
    Leftovers,
    Lineage,
    Mode,
    Parent,
    Ref,
    Response,
    State,
    Status,
    Value,
)


def _snake_case(name: str) -> str:
    return "".join(f"_{char.lower()}" if char.isupper() else char for char in name).lstrip("_")


class Tagged(Value, frozen=True, tag=_snake_case, tag_field="kind"):
    """Stored under its class name in snake case, so renaming a subclass changes the format."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Started(Tagged, frozen=True):
    id: str
    deadline: float | None = None
    parent: Parent | None = None
    locks: dict[str, int] = {}  # its parent's
    lineage: Lineage | None = None


class Converted(Tagged, frozen=True):
    """An earlier format stored the saga until now. Replay goes on from this state."""

    state: State
    moved: tuple[Ref, ...] = ()  # the keys that were open in another way, or under another name


class Queued(Tagged, frozen=True):
    job: Ref
    queue: str = ""
    ready_at: float = 0.0
    until: float | None = None


class AttemptStarted(Tagged, frozen=True):
    job: Ref
    holder: str
    shared: bool = False
    gates: tuple[str, ...] = ()
    probe: bool = False
    at: float = 0.0  # only for an external job
    crowded: bool = False
    blind: bool = False


class CommandSent(Tagged, frozen=True):
    job: Ref
    name: str
    reply_by: float


class AwaitingCallback(Tagged, frozen=True):
    job: Ref
    until: float


class EventsHeld(Tagged, frozen=True):
    """They are published if the saga completes."""

    step: str
    types: tuple[str, ...]


class Observed(Tagged, frozen=True):
    """One of a flow's events. The flow goes quiet if no other has come by `next_by`."""

    type: str
    id: str
    source: str
    time: float
    causation: str = ""
    next_by: float | None = None
    failure: Failure | None = None


class WentQuiet(Tagged, frozen=True):
    pass


class TimeoutPublished(Tagged, frozen=True):
    type: str
    cause: Failure


class HandedBack(Tagged, frozen=True):
    job: Ref


class AttemptFailed(Tagged, frozen=True):
    job: Ref
    error: Failure
    counted: bool = True
    doubt: bool = False
    alone: bool = False


class Rescheduled(Tagged, frozen=True):
    job: Ref
    ready_at: float
    mode: Mode = Mode.RUN


class FoundNothing(Tagged, frozen=True):
    """An undo or check surely saw no trace of its action."""

    job: Ref


class Succeeded(Tagged, frozen=True):
    job: Ref
    blind: bool = False  # an undo whose answer does not show whether it reversed the action


class SucceededLate(Tagged, frozen=True):
    """It succeeded after the saga or a person had concluded otherwise."""

    job: Ref
    evidence: Evidence = Evidence.CONFIRMED
    blind: bool = False


class Failed(Tagged, frozen=True):
    job: Ref
    error: Failure
    evidence: Evidence
    at: float
    sealed: bool = False  # its idempotency record is closed, so further attempts need a new one


class Withdrawn(Tagged, frozen=True):
    job: Ref
    evidence: Evidence = Evidence.UNSENT
    at: float = 0.0


class Contradicted(Tagged, frozen=True):
    """An action that a person gave as done was refused, or a failed child has had an effect."""

    job: Ref


class WrittenOff(Tagged, frozen=True):
    """The saga goes on, forward or back, taking the action as failed."""

    job: Ref


class Counted(Tagged, frozen=True):
    """A late success came before anything had relied on its failure."""

    job: Ref


class Questioned(Tagged, frozen=True):
    """Whether these remedies wait for a person, since their step has succeeded after all."""

    remedies: tuple[str, ...]
    questioned: bool = True


class HoldOpened(Tagged, frozen=True):
    hold: Hold

    @property
    def job(self) -> Ref:
        return self.hold.job


class HoldClosed(Tagged, frozen=True):
    job: Ref
    number: int


class Answered(Tagged, frozen=True):
    """A person's word on a key."""

    job: Ref
    word: Response


class Acknowledged(Tagged, frozen=True):
    """A person has put right what late evidence contradicted."""

    job: Ref


class Resumed(Tagged, frozen=True):
    """It runs again under the same key, with a new budget."""

    job: Ref
    queue: str
    ready_at: float
    until: float | None = None
    vouched: bool = False  # a person says that no attempt so far had an effect


class StillPending(Tagged, frozen=True):
    job: Ref
    ready_at: float
    taken_on: bool = False  # by another service, which may finish it unasked


class Held(Tagged, frozen=True):
    job: Ref
    gate: str
    reason: str = ""
    actor: str = ""


class Called(Tagged, frozen=True):
    job: Ref
    reason: str = ""
    actor: str = ""


class Hurried(Tagged, frozen=True):
    job: Ref
    ready_at: float


class PauseChanged(Tagged, frozen=True):
    paused: bool


class Waiting(Tagged, frozen=True):
    job: Ref
    until: float | None = None


class TimedOut(Tagged, frozen=True):
    """A wait gave up, and its saga goes on with the fallback."""

    job: Ref


class SignalReceived(Tagged, frozen=True):
    name: str
    id: str | None = None
    actor: str = ""
    choice: str = ""
    answers: Ref | None = None
    reason: str = ""


class SignalTaken(Tagged, frozen=True):
    job: Ref
    number: int


class Extended(Tagged, frozen=True):
    until: float
    job: Ref | None = None  # a wait; without one, the saga's deadline
    id: str | None = None


class ChildStarted(Tagged, frozen=True):
    job: Ref
    child: str


class ChildRecalled(Tagged, frozen=True):
    job: Ref


class ChildHalted(Tagged, frozen=True):
    """A child has begun, or ceased, to halt the family."""

    started_by: Ref
    child: str
    halted: bool


class ParentHalted(Tagged, frozen=True):
    halted: bool


class LeftoversKept(Tagged, frozen=True):
    leftovers: Leftovers


class LeftoversDropped(Tagged, frozen=True):
    child: str


class Inherited(Tagged, frozen=True):
    leftovers: Leftovers


class Replaced(Tagged, frozen=True):
    signals: tuple[int, ...] = ()  # those that its successor has taken over


class Rewound(Tagged, frozen=True):
    """What this try leaves for the next."""

    waits: tuple[str, ...] = ()  # those that give their signals back
    passed: tuple[str, ...] = ()  # the undo-only steps that any try has come to


class StartedOver(Tagged, frozen=True):
    not_before: float


class Upgraded(Tagged, frozen=True):
    version: int
    names: dict[str, str]  # the new name of each step that is kept
    passed_before: tuple[str, ...] = ()  # the state's, under their new names


class Prepared(Tagged, frozen=True):
    step: str
    count: int = 1
    locks: tuple[str, ...] = ()
    until: float | None = None
    limit_keys: dict[str, str] = {}
    lasts: float | None = None


class Skipped(Tagged, frozen=True):
    step: str


class Curtailed(Tagged, frozen=True):
    """The items of a declined remedy that have not begun never will."""

    step: str


class Passed(Tagged, frozen=True):
    """A step with no action was reached."""

    step: str


class LocksTaken(Tagged, frozen=True):
    step: str
    tokens: dict[str, int]


class LocksLost(Tagged, frozen=True):
    resources: tuple[str, ...]


class LocksFreed(Tagged, frozen=True):
    pass


class Interrupted(Tagged, frozen=True):
    """A cancel, deadline or lost lock must wait for the pivot's outcome."""

    cause: Failure


class TooLate(Tagged, frozen=True):
    """A cancel, deadline or lost lock came when nothing can be undone any more."""

    cause: Failure


class Turned(Tagged, frozen=True):
    """The saga began to compensate."""

    cause: Failure
    recalled: bool = False


class Committed(Tagged, frozen=True):
    """The saga has passed its pivot."""


class Intervened(Tagged, frozen=True):
    action: str
    reason: str = ""
    actor: str = ""


class StatusChanged(Tagged, frozen=True):
    status: Status


Event = (
    Started
    | Converted
    | Queued
    | AttemptStarted
    | CommandSent
    | AwaitingCallback
    | EventsHeld
    | Observed
    | WentQuiet
    | TimeoutPublished
    | HandedBack
    | AttemptFailed
    | Rescheduled
    | FoundNothing
    | Succeeded
    | Failed
    | Withdrawn
    | SucceededLate
    | Contradicted
    | WrittenOff
    | Counted
    | Questioned
    | HoldOpened
    | HoldClosed
    | Answered
    | Acknowledged
    | Resumed
    | StillPending
    | Held
    | Called
    | Hurried
    | PauseChanged
    | Waiting
    | TimedOut
    | SignalReceived
    | SignalTaken
    | Extended
    | ChildStarted
    | ChildRecalled
    | ChildHalted
    | ParentHalted
    | LeftoversKept
    | LeftoversDropped
    | Inherited
    | Replaced
    | Rewound
    | StartedOver
    | Upgraded
    | Prepared
    | Skipped
    | Curtailed
    | Passed
    | LocksTaken
    | LocksLost
    | LocksFreed
    | Interrupted
    | TooLate
    | Turned
    | Committed
    | Intervened
    | StatusChanged
)
