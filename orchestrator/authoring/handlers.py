"""What subscribers and participants share: a class of named methods with a database."""

import inspect
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypedDict, TypeVar, get_type_hints

from orchestrator.authoring.codec import Codec
from orchestrator.authoring.planning import DEFAULT_KEY_WINDOW, DEFAULT_TIMEOUT
from orchestrator.core.plan import Policy
from orchestrator.core.retry import Retry
from orchestrator.errors import DefinitionError

M = TypeVar("M")

NAME = re.compile(r"[A-Za-z0-9_.:-]{1,100}")


class CommandOptions(TypedDict, total=False):
    external: bool
    timeout: timedelta
    key_window: timedelta


class HandlerOptions(CommandOptions, total=False):
    retry: Retry


def check_service(cls: Any, base: type, methods: list[str]) -> None:
    """For a class that has a name. One without is abstract."""
    expected = {
        "name": "up to 100 ASCII letters, digits and _.:-",
        "db": "the alias of the database that keeps its records",
    }
    if not (isinstance(cls.name, str) and NAME.fullmatch(cls.name)):
        raise DefinitionError(f"{cls.__name__}.name is {cls.name!r}, not {expected['name']}.")
    if not (isinstance(cls.db, str) and cls.db):
        raise DefinitionError(f"{cls.__name__}.db is {cls.db!r}, not {expected['db']}.")
    if not isinstance(cls.queue, str):
        raise DefinitionError(f"{cls.__name__}.queue is {cls.queue!r}, not a queue's name.")
    for name in filter(lambda name: hasattr(base, name), methods):
        raise DefinitionError(
            f"{cls.__name__}.{name} would hide {base.__name__}.{name}. Give it another name."
        )


def members(cls: type, kind: type[M]) -> dict[str, M]:
    found = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}
    return {name: value for name, value in found.items() if isinstance(value, kind)}


def as_overridden(cls: type, method: Callable[..., Any] | None) -> Callable[..., Any] | None:
    """A subclass replaces an undo or a @refused method by its name."""
    return None if method is None else getattr(cls, method.__name__, method)


def policy_of(cls: Any, given: dict[str, Any], retry: Retry) -> Policy:
    external = given.get("external", False)
    return Policy(
        db=None if external else cls.db,
        external=external,
        queue=cls.queue,
        retry=given.get("retry", retry),
        timeout=given.get("timeout", DEFAULT_TIMEOUT).total_seconds(),
        key_window=given.get("key_window", DEFAULT_KEY_WINDOW).total_seconds(),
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
            f"{method.__qualname__} uses a type that cannot travel as JSON "
            f"({str(error).partition(chr(10))[0]})."
        ) from None


def register_once(classes: dict[str, Any], cls: Any) -> None:
    other = classes.get(cls.name, cls)
    if (other.__module__, other.__qualname__) != (cls.__module__, cls.__qualname__):
        raise DefinitionError(
            f"{cls.__module__}.{cls.__qualname__} and {other.__module__}.{other.__qualname__} are "
            f"both named {cls.name!r}. Give one another name."
        )
    classes[cls.name] = cls
