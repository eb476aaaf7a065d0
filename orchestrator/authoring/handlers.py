"""What subscribers and participants share: a class of named methods with a database."""

import inspect
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypedDict, TypeVar, get_type_hints

from orchestrator.authoring.classes import (
    check_attributes,
    members,
    name_rule,
    refuse_hiding,
    refuse_misspelling,
    refuse_namesake,
)
from orchestrator.authoring.codec import Codec
from orchestrator.authoring.declarations import Declaration, refuse_losses
from orchestrator.authoring.names import first_line
from orchestrator.authoring.planning import DEFAULT_KEY_WINDOW, DEFAULT_TIMEOUT
from orchestrator.authoring.values import Breaker, Limit, is_name
from orchestrator.core.plan import Guard, Policy
from orchestrator.core.retry import Retry
from orchestrator.errors import DefinitionError

F = TypeVar("F", bound=Callable[..., Any])


class CommandOptions(TypedDict, total=False):
    external: bool
    timeout: timedelta
    key_window: timedelta


class HandlerOptions(CommandOptions, total=False):
    retry: Retry
    breaker: Breaker
    limits: Sequence[Limit]


class Declared(Declaration):
    """A handler or command, and the one method that may go with it."""

    def __init__(self, method: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(method.__name__)
        self.method = method
        self.options = options
        self.companion: Callable[..., Any] | None = None

    def companion_in(self, cls: type) -> Callable[..., Any] | None:
        """A subclass replaces it by its name."""
        return self.companion and getattr(cls, self.companion.__name__, self.companion)

    def _accompany(self, method: F, role: str) -> F:
        if self.companion is not None or method.__name__ == self.method.__name__:
            raise DefinitionError(
                f"{self.method.__qualname__} takes one {role}, with a name of its own."
            )
        self.companion = self._companions[method.__name__] = method
        return method


def check_service(cls: Any, base: type, kind: type[Declared]) -> None:
    refuse_losses(cls, kind)
    refuse_misspelling(cls, base)
    if not cls.name:
        return  # it is abstract
    check_attributes(
        cls,
        name=name_rule(cls.name),
        db=(is_name(cls.db), "the alias of the database that keeps its records"),
        queue=(isinstance(cls.queue, str), "a queue's name"),
    )
    declared = members(cls, kind)
    companions = (each.companion.__name__ for each in declared.values() if each.companion)
    refuse_hiding(cls, base, [*declared, *companions])


def policy_of(
    cls: Any, given: dict[str, Any], retry: Retry, guards: tuple[Guard, ...] = ()
) -> Policy:
    external = given.get("external", False)
    return Policy(
        db=None if external else cls.db,
        external=external,
        queue=cls.queue,
        retry=given.get("retry", retry),
        timeout=given.get("timeout", DEFAULT_TIMEOUT).total_seconds(),
        key_window=given.get("key_window", DEFAULT_KEY_WINDOW).total_seconds(),
        guards=guards,
    )


def hints_of(method: Callable[..., Any], *parameters: str, least: int | None = None) -> list[Any]:
    """The annotations of its parameters after `self`, and then that of its result."""
    taken = inspect.signature(method).parameters
    names, least = list(taken)[1:], len(parameters) if least is None else least
    positional = all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in taken.values())
    if not (positional and least < len(taken) <= len(parameters) + 1):
        raise DefinitionError(f"{method.__qualname__} must take (self, {', '.join(parameters)}).")
    if inspect.iscoroutinefunction(method) or inspect.isgeneratorfunction(method):
        raise DefinitionError(
            f"{method.__qualname__} would return before its body had run. Make it a plain def."
        )
    try:
        hints = get_type_hints(method, include_extras=True)
    except NameError as error:
        raise DefinitionError(
            f"The annotations of {method.__qualname__} must exist at run time: {error}."
        ) from None
    return [hints.get(name, Any) for name in (*names, "return")]


def codec_for(annotation: Any, method: Callable[..., Any]) -> Codec:
    try:
        return Codec(annotation)
    except Exception as error:
        raise DefinitionError(
            f"{method.__qualname__} uses a type that cannot travel as JSON ({first_line(error)})."
        ) from None


def register_once(classes: dict[str, Any], cls: Any) -> None:
    other = classes.get(cls.name, cls)
    refuse_namesake(cls, other, both=f"named {cls.name!r}", fix="another name")
    classes[cls.name] = cls
