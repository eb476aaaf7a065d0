"""The base class of every saga."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, ClassVar, Generic, TypeVar, overload

from orchestrator.api.caching import cached_property
from orchestrator.api.run import Run
from orchestrator.api.starts import PRIORITIES, Start, is_priority
from orchestrator.api.stored import Stored, name_of
from orchestrator.authoring import classes, declarations, registry
from orchestrator.authoring.steps import Step
from orchestrator.authoring.values import Locks, Upgrade, is_duration
from orchestrator.conf import in_database, options
from orchestrator.core.values import Failure
from orchestrator.errors import DefinitionError
from orchestrator.execution.attempt import Attempt, Context

Input = TypeVar("Input")
R = TypeVar("R")

# A step's name goes into idempotency keys, which travel in HTTP headers of at most 255 characters.
_STEP_NAME = re.compile(r"[A-Za-z0-9_]{1,100}")


class Saga(Stored, Generic[Input]):
    """Subclass it in an app's `sagas.py`. The engine makes a new instance for every attempt.

    A subclass with no `name` is abstract: it can hold steps for other sagas to inherit.
    """

    version: ClassVar[int] = 1
    deadline: ClassVar[timedelta | None] = None
    locks: ClassVar[Locks | None] = None
    priority: ClassVar[int] = 0
    restarts: ClassVar[int] = 3
    upgrades: ClassVar[Sequence[Upgrade]] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # An inherited mapping would lead to the base class's steps, not to this version's.
        cls.upgrades = vars(cls).get("upgrades", ())
        _check_class(cls)
        if cls.name:
            registry.register(cls)

    def __init__(self, attempt: Attempt) -> None:
        self.__attempt = attempt

    @classmethod
    def start(
        cls,
        input: Input,
        *,
        key: str,
        using: str | None = None,
        priority: int | None = None,
        deadline: timedelta | None = None,
        first_step_now: bool = False,
        inline: timedelta | None = None,
        correlation_id: str | None = None,
    ) -> Run:
        """Start a saga as part of the caller's transaction, or return the one that has this key.

        With `inline`, this process carries out its steps for up to that long once it has committed.
        """
        with in_database(options().database_of(name_of(cls))):
            start = Start(cls.name, using, priority, deadline, correlation_id, call="start")
            return start.one(key, input, first_step_now=first_step_now, inline=inline)

    @classmethod
    def start_many(
        cls,
        inputs: Mapping[str, Input] | Iterable[tuple[str, Input]],
        *,
        using: str | None = None,
        priority: int | None = None,
        deadline: timedelta | None = None,
        correlation_id: str | None = None,
    ) -> list[Run]:
        """`start` for each key and its input: all of them, or none if any is refused."""
        with in_database(options().database_of(name_of(cls))):
            start = Start(cls.name, using, priority, deadline, correlation_id, call="start_many")
            return start.many(inputs.items() if isinstance(inputs, Mapping) else inputs)

    @cached_property
    def input(self) -> Input:
        loaded: Input = self.__attempt.input()
        return loaded

    @cached_property
    def context(self) -> Context:
        return Context(self.__attempt)

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt of this action or undo, and unique to it."""
        return self.__attempt.key(self.__attempt.job.ref)

    @property
    def action_key(self) -> str:
        """In an undo or check: the idempotency key that the action ran under."""
        return self.__attempt.key(self.__attempt.job.ref.action)

    @property
    def failure(self) -> Failure:
        """In an undo: why the saga is being undone. In a remedy: why the remedied step failed."""
        if (failure := self.__attempt.failure) is None:
            raise AttributeError("self.failure can only be read in an undo or a remedy.")
        return failure

    @property
    def in_doubt(self) -> bool:
        """Whether the action may or may not have had its effect."""
        return self.__attempt.in_doubt

    @overload
    def result(self, step: Step[R]) -> R: ...
    @overload
    def result(self, step: str) -> Any: ...
    def result(self, step: Step[Any] | str) -> Any:
        with self.__attempt.reading(name := self.__attempt.name_of(step)) as results:
            return results.read(name)

    @overload
    def result_or_none(self, step: Step[R]) -> R | None: ...
    @overload
    def result_or_none(self, step: str) -> Any: ...
    def result_or_none(self, step: Step[Any] | str) -> Any:
        """None for a step that was skipped or did not succeed."""
        with self.__attempt.reading(name := self.__attempt.name_of(step)) as results:
            return results.read(name) if results.has_succeeded(name) else None


def _check_class(cls: type[Saga[Any]]) -> None:
    declarations.refuse_losses(cls, Step)
    classes.refuse_misspelling(cls, Saga)
    for attribute, step in classes.members(cls, Step).items():
        if attribute != step.name:
            raise DefinitionError(
                f"{cls.__name__}.{attribute} is the step {step.name!r} under another name. "
                "Keep its name, or declare a new step."
            )
        methods = (step.name, step.undo_name, step.check_name, step.late_name)
        classes.refuse_hiding(cls, Saga, filter(None, methods))
        if not _STEP_NAME.fullmatch(step.name):
            raise DefinitionError(
                f"{cls.__name__}.{step.name}: a step's name is up to 100 ASCII letters, digits "
                "and underscores."
            )
    listed = isinstance(cls.upgrades, Sequence) and all(
        isinstance(u, Upgrade) for u in cls.upgrades
    )
    classes.check_attributes(
        cls,
        name=classes.name_rule(cls.name),
        version=classes.version_rule(cls.version),
        deadline=(cls.deadline is None or is_duration(cls.deadline), "a positive timedelta"),
        priority=(is_priority(cls.priority), PRIORITIES),
        restarts=(type(cls.restarts) is int and cls.restarts >= 0, "a whole number from 0"),
        upgrades=(listed, "a list of Upgrade(...)"),
        locks=(cls.locks is None or isinstance(cls.locks, Locks), "a Locks(...)"),
    )
