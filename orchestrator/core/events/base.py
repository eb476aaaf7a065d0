"""What all events, and the notices that are stored, have in common."""

from orchestrator.core.state import State
from orchestrator.core.values import Value


def _snake_case(name: str) -> str:
    return "".join(f"_{char.lower()}" if char.isupper() else char for char in name).lstrip("_")


class Tagged(Value, frozen=True, tag=_snake_case, tag_field="kind"):
    """Stored under its class name in snake case, so renaming a subclass changes the format."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Fact(Tagged, frozen=True):
    def apply(self, state: State) -> None:
        """Change the caller's own copy. It needs no plan, so any history can be replayed."""
