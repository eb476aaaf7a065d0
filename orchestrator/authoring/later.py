"""What a step returns when its result comes later, from another service."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Generic, TypeVar

from orchestrator.authoring.names import checked_name
from orchestrator.authoring.values import is_duration
from orchestrator.errors import InvalidInput

R_co = TypeVar("R_co", covariant=True)


class Later(Generic[R_co]):
    """`R_co` is the type of the step's result."""


@dataclass(frozen=True)
class Command(Later[R_co]):
    """Returned by a `remote=` step or undo: what its participant is to do."""

    name: str
    data: object = None

    def __post_init__(self) -> None:
        checked_name(self.name, what="A command's name")


@dataclass(frozen=True, kw_only=True)
class Callback(Later[R_co]):
    """Returned by an external step that has handed out `self.context.callback_token`."""

    within: timedelta

    def __post_init__(self) -> None:
        if not is_duration(self.within):
            raise InvalidInput(f"Callback(within={self.within!r}) needs a positive timedelta.")
