"""The decorators that declare steps."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, Generic, NotRequired, TypedDict, TypeVar, Unpack, overload

from orchestrator.core.plan import Kind
from orchestrator.core.retry import Retry
from orchestrator.errors import DefinitionError

R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Locks:
    """The resources that a saga holds from here until it ends. They are taken together.

    When another saga holds one, this saga waits its turn, or with `wait=False` is refused.
    """

    resources: Callable[[Any], str | Iterable[str]]
    _: KW_ONLY
    wait: bool = True

    def __post_init__(self) -> None:
        if not callable(self.resources):
            raise DefinitionError(
                "Locks takes a function of the saga: Locks(lambda self: f'order:{self.input.id}')."
            )


class UndoOptions(TypedDict, total=False):
    queue: str
    retry: Retry
    timeout: timedelta


class PivotOptions(UndoOptions, total=False):
    db: str
    external: bool
    after: Sequence["Step[Any]"]
    when: Callable[[Any], object]
    locks: Locks
    settle: timedelta


class StepOptions(PivotOptions, total=False):
    no_undo: bool


class FanOut(TypedDict):
    for_each: Callable[[Any], Iterable[Any]]
    concurrency: NotRequired[int]


class FanOutStepOptions(StepOptions, FanOut):
    pass


class FanOutRetriableOptions(PivotOptions, FanOut):
    pass


class Step(Generic[R_co]):
    """A step of a saga class. `R_co` is the type of its result."""

    def __init__(self, kind: Kind, action: Callable[..., Any] | None, options: dict[str, Any]):
        self.kind = kind
        self.action = action
        self.options = options
        self.name = getattr(action, "__name__", "")
        self.owner: type | None = None
        self.undo_name: str | None = None
        self.undo_options: UndoOptions = {}
        self.check_name: str | None = None

    def __set_name__(self, owner: type, name: str) -> None:
        if self.owner is None:
            self.owner, self.name = owner, name

    def __repr__(self) -> str:
        return f"<step {self.name}>"

    @overload
    def undo(self, method: F, /) -> F: ...
    @overload
    def undo(self, /, **options: Unpack[UndoOptions]) -> Callable[[F], F]: ...
    def undo(self, method: Any = None, /, **options: Unpack[UndoOptions]) -> Any:
        """Declare the method that reverses this step."""
        _check_options(f"the undo of {self.name!r}", dict(options), UndoOptions)

        def declare(method: F) -> F:
            if self.kind is not Kind.COMPENSABLE:
                raise DefinitionError(
                    f"Step {self.name!r} is a @{self.kind}, so its undo {method.__name__!r} could "
                    "never run. Remove the undo, or make the step a @step before the pivot."
                )
            self.undo_name = self._attach(method, "undo", self.undo_name)
            self.undo_options = options
            return method

        return declare if method is None else declare(method)

    def check(self, method: F) -> F:
        """Declare the method that finds out whether an external pivot in doubt happened."""
        if self.kind is not Kind.PIVOT or not self.options.get("external"):
            raise DefinitionError(
                f"Step {self.name!r} cannot have a check: only a @pivot(external=True) needs one."
            )
        self.check_name = self._attach(method, "check", self.check_name)
        return method

    def _attach(self, method: Callable[..., Any], role: str, existing: str | None) -> str:
        if self.owner is not None:
            raise DefinitionError(
                f"Step {self.name!r} belongs to {self.owner.__name__}, so a new {role} would "
                f"change that saga too. Override its {role} by name, or declare the step again."
            )
        if existing is not None:
            raise DefinitionError(f"Step {self.name!r} already has the {role} {existing!r}.")
        if method.__name__ == self.name:
            raise DefinitionError(
                f"The {role} of {self.name!r} has the step's own name and would replace it. "
                "Give it another."
            )
        return method.__name__


@overload
def step(
    **options: Unpack[FanOutStepOptions],
) -> Callable[[Callable[[Any, Any], R]], Step[list[R]]]: ...
@overload
def step(**options: Unpack[StepOptions]) -> Callable[[Callable[[Any], R]], Step[R]]: ...
def step(*bare: Any, **options: Any) -> Any:
    """A step that is undone if the saga fails later."""
    return _declare(Kind.COMPENSABLE, bare, options, FanOutStepOptions)


def pivot(*bare: Any, **options: Unpack[PivotOptions]) -> Callable[[Callable[[Any], R]], Step[R]]:
    """The point of no return: once it has succeeded, nothing is undone."""
    return _declare(Kind.PIVOT, bare, dict(options), PivotOptions)


@overload
def retriable(
    **options: Unpack[FanOutRetriableOptions],
) -> Callable[[Callable[[Any, Any], R]], Step[list[R]]]: ...
@overload
def retriable(**options: Unpack[PivotOptions]) -> Callable[[Callable[[Any], R]], Step[R]]: ...
def retriable(*bare: Any, **options: Any) -> Any:
    """A step after the pivot. If it cannot succeed, the saga stops for a person."""
    return _declare(Kind.RETRIABLE, bare, options, FanOutRetriableOptions)


def _declare(
    kind: Kind, bare: tuple[Any, ...], options: dict[str, Any], allowed: type
) -> Callable[[Callable[..., Any]], Step[Any]]:
    def declare(method: Callable[..., Any]) -> Step[Any]:
        what = f"step {getattr(method, '__name__', method)!r}"
        _check_options(what, options, allowed)
        if ("db" in options) == bool(options.get("external")):
            raise DefinitionError(
                f"The {what} must say either db=<alias> or external=True. Use db= when all its "
                "effects are writes to that database: it then runs in a transaction and takes "
                "effect at most once. Use external=True when it calls anything else: it then runs "
                "at least once, and must pass on self.idempotency_key."
            )
        return Step(kind, method, options)

    if bare:
        declare(bare[0])
        raise DefinitionError("A step's options are keyword arguments.")
    return declare


def _is_name(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def is_duration(value: object) -> bool:
    return isinstance(value, timedelta) and value > timedelta(0)


_EXPECTED: dict[str, tuple[Callable[[Any], bool], str]] = {
    "db": (_is_name, "a database alias"),
    "queue": (_is_name, "a queue name"),
    "retry": (lambda value: isinstance(value, Retry), "a Retry(...)"),
    "timeout": (is_duration, "a positive timedelta"),
    "settle": (is_duration, "a positive timedelta"),
    "when": (callable, "a function of the saga"),
    "for_each": (callable, "a function of the saga"),
    "concurrency": (lambda value: isinstance(value, int) and value > 0, "a whole number from 1"),
    "locks": (lambda value: isinstance(value, Locks), "a Locks(...)"),
    "after": (
        lambda value: isinstance(value, list | tuple) and all(isinstance(v, Step) for v in value),
        "a list of steps declared above it",
    ),
}


def _check_options(what: str, options: dict[str, Any], allowed: type) -> None:
    for name, value in options.items():
        if name not in allowed.__annotations__:
            known = ", ".join(sorted(allowed.__annotations__))
            raise DefinitionError(f"The {what} cannot take {name}=. Its options are {known}.")
        valid, expected = _EXPECTED.get(name, (lambda v: isinstance(v, bool), "True or False"))
        if not valid(value):
            raise DefinitionError(f"The {what} has {name}={value!r}, which must be {expected}.")
