"""How one execution of a job can end. A `value` is a payload in its stored form."""

from orchestrator.core.values import Failure, Value


class Outgoing(Value, frozen=True):
    """An event, ready for an outbox."""

    type: str
    key: str
    id: str
    envelope: str


class Done(Value, frozen=True):
    value: str | None = None
    found: bool | None = None  # from an undo: whether there was something to reverse
    events: tuple[Outgoing, ...] = ()  # from a database action: to publish if the saga completes


class Send(Value, frozen=True):
    """A remote participant is to carry out this command."""

    name: str
    data: str


class AwaitCallback(Value, frozen=True):
    """Another service has taken the job on, and reports within so many seconds."""

    within: float


class Unstorable(Value, frozen=True):
    """The code returned, but its result cannot be stored. A database step was rolled back."""

    error: Failure


class Planned(Value, frozen=True):
    skip: bool = False
    items: tuple[str, ...] | None = None
    locks: tuple[str, ...] = ()
    until: float | None = None
    limit_keys: dict[str, str] = {}


class Spawn(Value, frozen=True):
    """Start a child saga with this id and input."""

    child: str
    input: str


class Unmet(Value, frozen=True):
    """The signals that a wait has collected are not enough yet."""


class Refused(Value, frozen=True):
    error: Failure


class NotYet(Value, frozen=True):
    error: Failure
    after: float | None = None


class Errored(Value, frozen=True):
    """An exception or a timeout: an external effect may have happened."""

    error: Failure


class GaveUp(Value, frozen=True):
    """Like `Errored`, but with no further attempt."""

    error: Failure


class Expired(Value, frozen=True):
    """It was not run: it is in doubt, and the other service may have forgotten its key."""


class Absent(Value, frozen=True):
    """A sealed record or the author's check says that the job had no effect."""


class Lost(Value, frozen=True):
    """The lease ran out or, with an `error`, the batch that it ran in was lost in another way."""

    error: Failure | None = None


class Disrupted(Value, frozen=True):
    """A database that the engine needs was out of reach, which is not the step's fault."""

    error: Failure
    began: bool = False  # user code had started


class Unreached(Value, frozen=True):
    """The job was claimed but never started."""


Outcome = (
    Done
    | Unstorable
    | Planned
    | Spawn
    | Send
    | AwaitCallback
    | Unmet
    | Refused
    | NotYet
    | Errored
    | GaveUp
    | Expired
    | Absent
    | Lost
    | Disrupted
    | Unreached
)
