"""Declaring the commands that a service carries out for other code bases' sagas."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar, Unpack, get_type_hints, overload

from orchestrator.authoring import handlers, hints
from orchestrator.authoring.classes import members
from orchestrator.authoring.codec import Codec
from orchestrator.authoring.handlers import CommandOptions
from orchestrator.authoring.options import check_options
from orchestrator.core.plan import Policy
from orchestrator.core.retry import Retry
from orchestrator.errors import DefinitionError

F = TypeVar("F", bound=Callable[..., Any])


class CommandMethod(handlers.Declared):
    _noun, _home = "command", "Participant"

    def undo(self, method: F) -> F:
        """Declare the command that reverses this one. It gets the result, and then its own data."""
        return self._accompany(method, "undo")


@overload
def command(method: Callable[..., object], /) -> CommandMethod: ...
@overload
def command(
    **options: Unpack[CommandOptions],
) -> Callable[[Callable[..., object]], CommandMethod]: ...
def command(method: Any = None, /, **options: Any) -> Any:
    """Carry out the command that has the method's name."""

    def declare(method: Callable[..., Any]) -> CommandMethod:
        if not callable(method):
            raise DefinitionError("@command takes the command's name from its method.")
        check_options(f"command {method.__name__!r}", options, CommandOptions)
        return CommandMethod(method, options)

    return declare if method is None else declare(method)


@dataclass(frozen=True, kw_only=True, slots=True)
class Service:
    """One command. For an undo, `result` is the codec of its action's result."""

    cls: Any
    method: Callable[..., Any]
    policy: Policy
    data: Codec | None
    result: Codec
    is_undo: bool = False
    takes_result: bool = False
    answers: bool = False  # an undo that is declared to say whether it found an effect


_classes: dict[str, Any] = {}


def register(cls: Any) -> None:
    handlers.register_once(_classes, cls)
    known.cache_clear()


@cache
def known() -> dict[tuple[str, str], Service]:
    """By queue and command."""
    found: dict[tuple[str, str], Service] = {}
    for cls in _classes.values():
        for declared in members(cls, CommandMethod).values():
            for service in _compile(cls, declared):
                place = (cls.queue, service.method.__name__)
                if place in found:
                    raise DefinitionError(
                        f"The queue {place[0]!r} has two commands named {place[1]!r}. Rename one."
                    )
                found[place] = service
    return found


def _compile(cls: Any, declared: CommandMethod) -> list[Service]:
    method, undo = declared.method, declared.companion_in(cls)
    *data, result = (
        handlers.codec_for(hint, method) for hint in handlers.hints_of(method, "data", least=0)
    )
    # The saga's step has the budget of attempts.
    policy = handlers.policy_of(cls, declared.options, Retry())
    services = [
        Service(cls=cls, method=method, policy=policy, data=next(iter(data), None), result=result)
    ]
    if undo is not None:
        *given, _ = handlers.hints_of(undo, "result", "data", least=0)
        services.append(
            Service(
                cls=cls,
                method=undo,
                policy=policy,
                data=handlers.codec_for(given[1], undo) if len(given) > 1 else None,
                result=result,
                is_undo=True,
                takes_result=bool(given),
                answers=bool in hints.alternatives(get_type_hints(undo).get("return")),
            )
        )
    return services
