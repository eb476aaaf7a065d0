"""Everything that can happen to a saga. Any trigger may be stale, repeated or out of order."""

from orchestrator.core.events import Tagged
from orchestrator.core.outcomes import Outcome
from orchestrator.core.state import Failure, Ref, Value


class Start(Value, frozen=True):
    id: str


class Tick(Value, frozen=True):
    """Time has passed."""


class Claim(Value, frozen=True):
    job: Ref
    holder: str
    shared: bool = False


class Report(Value, frozen=True):
    job: Ref
    holder: str
    outcome: Outcome


class Cancel(Tagged, frozen=True):
    reason: str = ""
    actor: str = ""


class Resume(Tagged, frozen=True):
    """An operator gives the parked jobs a new budget."""

    reason: str = ""
    actor: str = ""


class Resolve(Tagged, frozen=True):
    """An operator says whether a parked action or undo has been carried out."""

    job: Ref
    done: bool
    value: str | None = None
    reason: str = ""
    actor: str = ""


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


# These wait in the saga's inbox, so that sending one never locks the saga's row.
Notice = Cancel | Resume | Resolve | GrantLocks | DenyLocks | LoseLocks

Trigger = Start | Tick | Claim | Report | Notice
