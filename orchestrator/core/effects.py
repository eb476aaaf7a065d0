"""Writes that commit together with a decision's state and events."""

from orchestrator.core.state import Ref, Value


class Keep(Value, frozen=True):
    """Store a payload under a name, once."""

    name: str
    value: str


class AskForLocks(Value, frozen=True):
    step: str
    resources: tuple[str, ...]
    wait: bool


class StopWaitingForLocks(Value, frozen=True):
    pass


class FreeLocks(Value, frozen=True):
    pass


SideEffect = Keep | AskForLocks | StopWaitingForLocks | FreeLocks


def result_name(job: Ref) -> str:
    return f"{job.generation}:{job.step}:{job.item}:result"


def item_name(job: Ref) -> str:
    return f"{job.generation}:{job.step}:{job.item}:item"
