"""Writes that commit together with a decision's state and events."""

from typing import Literal

from orchestrator.core.state import Job, Parent, State
from orchestrator.core.triggers import Notice
from orchestrator.core.values import Failure, Ref, Value


class Keep(Value, frozen=True):
    """Store a payload under a name."""

    name: str
    value: str


class AskForLocks(Value, frozen=True):
    step: str
    resources: tuple[str, ...]
    wait: bool


class StopWaitingForLocks(Value, frozen=True):
    pass


class FreeLocks(Value, frozen=True):
    """A child's pass to its parent."""


class StartChild(Value, frozen=True):
    parent: Parent  # the runtime adds the business key
    step: str
    child: str
    key: str
    input: str


class CopyPayloads(Value, frozen=True):
    source: str
    target: str
    names: tuple[str, ...]


class Notify(Value, frozen=True):
    saga: str
    notice: Notice


class NotifyChild(Value, frozen=True):
    id_payload: str  # the payload that holds the child's id
    notice: Notice


class NotifyChildren(Value, frozen=True):
    """All that it has ever started."""

    notice: Notice


class LeaveGates(Value, frozen=True):
    job: str
    gates: tuple[str, ...]
    healthy: bool | None  # what the attempt showed of the service behind them, if anything


class StirGates(Value, frozen=True):
    """These gates may have room for jobs that they hold."""

    gates: tuple[str, ...]


class SendCommand(Value, frozen=True):
    """Send it again and again, until `StopCommand`."""

    job: Job
    name: str
    data: str


class StopCommand(Value, frozen=True):
    job: Job


class PublishHeld(Value, frozen=True):
    """Publish what this saga and its children kept for its success."""


class PublishTimeout(Value, frozen=True):
    type: str
    data: str
    cause: Failure


SideEffect = (
    Keep
    | SendCommand
    | StopCommand
    | PublishHeld
    | PublishTimeout
    | AskForLocks
    | StopWaitingForLocks
    | FreeLocks
    | StartChild
    | CopyPayloads
    | Notify
    | NotifyChild
    | NotifyChildren
    | LeaveGates
    | StirGates
)


def payload_name(state: State, job: Ref, part: Literal["result", "item", "failure"]) -> str:
    return f"{job.generation}:{state.stored(job).step}:{job.item}:{part}"


def signal_name(number: int) -> str:
    return f"signal:{number}"


def held_events_prefix(generation: int) -> str:
    return f"events:{generation}:"
