"""Everything that can happen to a saga. Any trigger may be stale, repeated or out of order."""

from typing import Literal

from orchestrator.core.events.base import Tagged
from orchestrator.core.outcomes import Outcome
from orchestrator.core.plan import Plan
from orchestrator.core.state import Leftovers, Parent
from orchestrator.core.values import Failure, Lineage, Ref, Value


class Start(Value, frozen=True):
    id: str
    parent: Parent | None = None
    locks: dict[str, int] = {}
    deadline: float | None = None  # instead of the plan's
    lineage: Lineage | None = None


class Tick(Value, frozen=True):
    """Time has passed."""


class Claim(Value, frozen=True):
    job: Ref
    holder: str
    shared: bool = False
    gates: tuple[str, ...] = ()
    probe: bool = False
    crowded: bool = False


class WaitAtGate(Value, frozen=True):
    """A gate has no room for the job."""

    job: Ref
    gate: str
    reason: str = ""  # these two are a pause's
    actor: str = ""


class Upgrade(Value, frozen=True):
    """Move a saga from `source` to the plan that this trigger is decided with."""

    source: Plan
    renamed: dict[str, str] = {}
    skipped: tuple[str, ...] = ()
    reason: str = ""
    actor: str = ""


class Report(Value, frozen=True):
    job: Ref
    holder: str
    outcome: Outcome
    took: float | None = None


class Observe(Value, frozen=True):
    """One of a flow's events has come. `time` is its publisher's Unix time."""

    type: str
    id: str
    source: str
    causation: str
    time: float
    failure: Failure  # what it means if its type is one of the flow's failures


Answer = Literal["done", "unstorable", "refused", "absent", "try_again", "error", "gave_up"]


class Reply(Tagged, frozen=True):
    """From a remote participant or a callback.

    "refused" and "absent" are final: nothing has happened under the job's key, and nothing will.
    """

    job: Ref
    answer: Answer
    holder: str = ""
    seals: int = 0
    value: str | None = None
    error: Failure | None = None
    found: bool | None = None
    after: float | None = None


class Cancel(Tagged, frozen=True):
    reason: str = ""
    actor: str = ""


class Retry(Tagged, frozen=True, tag="resume"):
    """An operator gives what these holds stopped a new budget, and cuts any backoff short."""

    reason: str = ""
    actor: str = ""
    holds: tuple[int, ...] | None = None  # format 1 named none, and its holds have the number 0


class Pause(Tagged, frozen=True):
    """An operator pauses the saga or, with `paused` false, lets it go on."""

    paused: bool
    reason: str = ""
    actor: str = ""


class Resolve(Tagged, frozen=True):
    """An operator answers a hold: as not done, or else as done, declined or dismissed."""

    job: Ref
    done: bool
    value: str | None = None
    reason: str = ""
    actor: str = ""
    hold: int = 0


class GrantLocks(Tagged, frozen=True):
    step: str
    tokens: dict[str, int]
    generation: int = 0


class DenyLocks(Tagged, frozen=True):
    step: str
    error: Failure
    generation: int = 0


class LoseLocks(Tagged, frozen=True):
    resources: tuple[str, ...]


class Signal(Tagged, frozen=True):
    name: str
    value: str
    id: str | None = None
    actor: str = ""
    choice: str = ""
    answers: Ref | None = None
    reason: str = ""


class Extend(Tagged, frozen=True):
    """Move a wait's deadline or, with no `step`, the saga's: `by` seconds, or else to `until`."""

    step: str | None = None
    by: float | None = None
    until: float | None = None
    reason: str = ""
    actor: str = ""
    id: str | None = None  # makes a repeat harmless


class Call(Tagged, frozen=True):
    """A gate has room for a job that it held."""

    job: str
    reason: str = ""  # these two are those of a pause's end
    actor: str = ""


class ChildEnded(Tagged, frozen=True):
    job: Ref
    failure: Failure | None = None
    seals: int = 0
    doubt: bool = False  # it has been undone, but an action that has no undo may have happened
    leftovers: Leftovers | None = None


class ChildSucceededLate(Tagged, frozen=True):
    """In a child that failed, an action that has no undo has succeeded after all."""

    job: Ref
    seals: int = 0


class ChildHalts(Tagged, frozen=True):
    job: Ref
    child: str
    halts: bool


class Halt(Tagged, frozen=True):
    """From the parent: whether the family is halted."""

    halted: bool


class Recall(Tagged, frozen=True):
    """From the parent: cancel this running child."""

    cause: Failure


class Unwind(Tagged, frozen=True):
    """From the parent: undo this child, which has ended."""

    cause: Failure


class Inherit(Tagged, frozen=True):
    """From the parent: take over from the child of its last try."""

    leftovers: Leftovers


class Replace(Tagged, frozen=True):
    """From the parent: its next try has no more use for this child."""

    signals: tuple[int, ...] = ()  # those that a successor takes over


# These wait in the saga's inbox, so that sending one never locks the saga's row.
Notice = (
    Cancel
    | Retry
    | Pause
    | Resolve
    | Signal
    | Extend
    | GrantLocks
    | DenyLocks
    | LoseLocks
    | Call
    | ChildEnded
    | ChildSucceededLate
    | ChildHalts
    | Halt
    | Recall
    | Unwind
    | Inherit
    | Replace
    | Reply
)

Trigger = Start | Tick | Claim | WaitAtGate | Report | Upgrade | Observe | Notice
