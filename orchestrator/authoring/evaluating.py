"""Working out the options that are functions of a saga or a subscriber."""

from collections.abc import Callable, Iterator, Mapping
from inspect import isawaitable, iscoroutine, isroutine

from orchestrator.authoring.names import checked_name
from orchestrator.authoring.steps import Step
from orchestrator.authoring.values import Limit
from orchestrator.errors import DefinitionError, InvalidInput, Rejected


def evaluate(option: str, function: Callable[..., object], *arguments: object) -> object:
    """For an option that would take any value, even one that was never worked out."""
    value = function(*arguments)
    if iscoroutine(value):
        value.close()
    if isinstance(value, Step):
        raise DefinitionError(
            f"{option}= gave the step {value.name!r}. Use self.result(...) on it."
        )
    if isawaitable(value) or isroutine(value) or isinstance(value, Iterator):
        raise DefinitionError(
            f"{option}= gave a {type(value).__name__}. It must work out its answer itself, and "
            "cannot await."
        )
    return value


def limit_keys(limits: Mapping[str, Limit], owner: object) -> dict[str, str]:
    """By the name of each limit that has a key."""
    keys = {name: evaluate("key", limit.key, owner) for name, limit in limits.items() if limit.key}
    try:
        return {name: checked_name(str(key), what="A limit's key") for name, key in keys.items()}
    except InvalidInput as error:
        raise Rejected("invalid_limit_key", str(error)) from None
